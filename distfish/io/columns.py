"""Classify the columns of a matrix as values, ids, symbols or other annotation."""

import re
from collections.abc import Sequence
from fnmatch import translate
from typing import NamedTuple

import numpy as np

from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.io.tabular import MISSING, Row, is_numeric
from distfish.options.reading import ReadOptions

# These patterns match column names after `normalize_header`.
SYMBOL_HEADER = re.compile(
    r"(pr|hugo|hgnc|mgi|official|approved|external)?(gene)?symbols?|(external)?genenames?"
    r"|featurename|hugo|hgnc"
)
ID_HEADER = re.compile(
    r"genes?(ids?)?|name|idref|y?orf|(target|phenotype|feature|tracking|probe|probeset)id|probes?"
    r"|ensembl(gene)?(id)?(version)?|ensg|genestableid|sample(id|name)?|sampid"
)
OTHER_ID_HEADER = re.compile(r"(entrez|ncbi)(gene)?(ids?)?|pr(gene)?id|gid|pid|uid|transcriptids?")
ID_PATTERNS = (SYMBOL_HEADER, ID_HEADER, OTHER_ID_HEADER)
_ROW_NUMBERS = re.compile(r"|id|index|unnamed0|x|v1|row|no")
_POSITIONS = re.compile(r"chr|chrom|chromosome(name)?|seqnames?|(chrom|gene)?(start|end)|strand")
_METADATA = re.compile(
    r"(gene|effective|exon|transcript)?length|width|gc(content)?|gweight|gorder|description"
    r"|(gene)?(bio)?type|locus|notes?|comments?|basemean|log2foldchange|logfc|pvalue|padj"
    r"|id|mean|median|average|sum|total"
)


class Columns(NamedTuple):
    """The indices of the columns of a header, by role."""

    id_index: int
    """The column that names the rows."""
    labels: list[int]
    """The annotation columns, including the id column."""
    values: list[int]


def normalize_header(name: str) -> str:
    """Return the column name `name` in lower case, with letters and digits only."""
    return re.sub(r"[\W_]", "", name.casefold())


def matches_header(name: str, *patterns: re.Pattern[str]) -> bool:
    """Return whether the column name `name`, once normalized, matches any of `patterns`."""
    normalized = normalize_header(name)
    return any(pattern.fullmatch(normalized) for pattern in patterns)


def is_text(cells: Sequence[str]) -> bool:
    """Return whether over half of the non-missing `cells` are non-numeric text.

    A malformed number, such as `12%`, counts as numeric.
    """
    filled = [cell for cell in cells if cell not in MISSING]
    words = [c for c in filled if not is_numeric(c) and not re.fullmatch(r"\W*\d[\W\d]*", c)]
    return 2 * len(words) > len(filled)


def match_names(names: Sequence[str], include: Sequence[str], exclude: Sequence[str]) -> np.ndarray:
    """Return a mask of the `names` that match `include`, if it has entries, and not `exclude`.

    Both hold literal names or glob patterns.
    """

    def match_patterns(patterns: Sequence[str]) -> np.ndarray:
        regex = re.compile("|".join(map(translate, patterns)))
        return np.array([name in patterns or bool(regex.match(name)) for name in names], bool)

    mask = match_patterns(include) if include else np.ones(len(names), bool)
    return mask & ~match_patterns(exclude) if exclude else mask


def assign_columns(
    header: Row, head: Sequence[Row], options: ReadOptions, label_count: int | None = None
) -> Columns:
    """Classify the columns of `header` as annotation or values, from the first rows `head`.

    Annotation columns are at the left or right edge, and have a known name or contain words. Words
    in any other column are an error, which is reported when that cell is parsed. `label_count` is
    the number of leading annotation columns, if the format declares it.
    """
    names = [normalize_header(name) for name in header]
    mask = match_names(header, options.columns, options.ignore_columns)
    if not mask.any():
        raise InputError(
            f"--columns and --ignore-columns leave none of {format_examples(header, 8)}."
        )
    excluded = {name for name, is_selected in zip(header, mask, strict=True) if not is_selected}
    named = (options.id_column, options.tissue_column, options.donor_column, *options.covariates)
    excluded |= set(filter(None, named))
    if options.id_column and options.id_column not in header:
        raise InputError(
            f"it has no column {options.id_column!r}, but {format_examples(header, 8)}."
        )

    def get_cells(column: int) -> list[str]:
        """Return the cells at index `column` of the first rows, skipping shorter rows."""
        return [row[column] for row in head if column < len(row)]

    def is_empty(column: int) -> bool:
        """Return whether `column` has neither a header nor a cell in the first rows."""
        return not (header[column] or any(get_cells(column)))

    def is_label(column: int) -> bool:
        """Return whether `column` is annotation rather than expression values.

        It is if the options exclude it or give it another role, if it has a known annotation name
        that --columns does not list, or if it is text or empty.
        """
        return (
            header[column] in excluded
            or (is_label_name(header[column]) and header[column] not in options.columns)
            or is_text(get_cells(column))
            or is_empty(column)
        )

    if label_count is None:
        label_count = 4 if _is_bed(names) else 1
        if not (is_label(0) or _ROW_NUMBERS.fullmatch(names[0])):
            label_count = 0 if options.id_column or _is_sample_column(header, get_cells(0)) else 1
    start, stop = label_count, len(header)
    while start < stop and is_label(start):
        start += 1
    while start < stop and is_label(stop - 1):
        stop -= 1
    values = [n for n in range(start, stop) if header[n] not in excluded and not is_empty(n)]
    if not values:
        raise InputError(f"it has no columns of numbers. Its header is {format_examples(header)}.")
    labels = sorted(set(range(len(header))) - set(values))
    if options.id_column:
        return Columns(header.index(options.id_column), labels, values)
    filled = {n: get_cells(n) for n in (labels if start else labels[::-1]) if any(get_cells(n))}
    id_index = 3 if _is_bed(names) and 3 in filled else _find_id_index(names, filled)
    return Columns(id_index, labels, values)


def is_label_name(name: str) -> bool:
    """Return whether `name` is a known annotation column header, such as 'symbol' or 'chr'."""
    return matches_header(name, *ID_PATTERNS, _POSITIONS, _METADATA)


def _is_sample_column(header: Row, cells: Row) -> bool:
    """Return whether a table's first column holds a sample's values rather than numeric row ids.

    `cells` are its first cells. Return True if any is a number other than a non-negative integer.
    Otherwise return False, or raise InputError if the last name in `header` is that of an id or
    symbol column, since either column could then name the rows.
    """
    if any(is_numeric(cell) and not re.fullmatch(r"\d+([.,]0)?", cell) for cell in cells):
        return True
    if matches_header(header[-1], ID_HEADER, SYMBOL_HEADER):
        raise InputError(
            f"either {header[0]!r} or {header[-1]!r} may name its rows. Choose with --id-column."
        )
    return False


def is_sample_name_missing(first_name: str, head: Sequence[Row]) -> bool:
    """Return whether a header that is one cell shorter than the rows lacks a sample's name.

    The alternative is R's convention of omitting the header of the row names. Return True if the
    header's `first_name` is that of an id column, such as 'gene', and the first data rows `head`
    have text in their first column but not in their second.
    """
    is_id = matches_header(first_name, ID_HEADER)
    return is_id and is_text([row[0] for row in head]) and not is_text([row[1] for row in head])


def _is_bed(names: Row) -> bool:
    """Return whether the normalized column `names` are those of a BED file."""
    if len(names) <= 4 or any(p.fullmatch(names[0]) for p in (*ID_PATTERNS, _ROW_NUMBERS)):
        return False
    return names[1].endswith("start") and names[2].endswith("end")


def _find_id_index(names: Row, labels: dict[int, list[str]]) -> int:
    """Return the index of the annotation column that names the rows.

    Choose the first one, but prefer a later one to genomic positions, row numbers and CDT leaf ids.
    `names` is the normalized header, and `labels` maps the index of each annotation column to its
    first cells. Raise InputError if `labels` is empty.
    """
    if not labels:
        raise InputError("its rows have no names. Add a first column of genes, or use --id-column.")
    first, *others = sorted(labels, key=lambda n: bool(_POSITIONS.fullmatch(names[n])))
    cells = labels[first]
    if others and all(re.fullmatch(r"GENE\d+X", cell) for cell in cells):  # The leaves of a CDT.
        return others[0]
    if not (_ROW_NUMBERS.fullmatch(names[first]) and all(cell.isdecimal() for cell in cells)):
        return first
    is_consecutive = (np.diff([float(cell) for cell in cells]) == 1).all()
    for column in others:
        is_distinct = 2 * len(set(labels[column])) > len(cells) and names[column] != "description"
        if ID_HEADER.fullmatch(names[column]) or (is_consecutive and is_distinct):
            return column
    return first


def find_symbol_column(names: Row) -> int | None:
    """Return the index in `names` of the column that may contain gene symbols, or None."""
    for pattern in (SYMBOL_HEADER, re.compile("description|name|gene")):
        for column, name in enumerate(names):
            if matches_header(name, pattern):
                return column
    return None
