"""Read bait sets and other gene sets from files, lists and mappings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet
from distfish.io.columns import ID_HEADER, OTHER_ID_HEADER, SYMBOL_HEADER, normalize_header
from distfish.io.gene_sets.pasted import parse_gene_list
from distfish.io.tabular import Row, as_text, find_delimiter, read_rows, read_table, split_lines
from distfish.system.files import (
    EXCEL,
    is_path,
    locate_uri,
    open_atomic,
    open_text,
    split_name,
    translate_errors,
)

CHOLESTEROL = BaitSet(
    "cholesterol",
    (
        ("CYP51A1", "ENSG00000001630"),
        ("DHCR24", "ENSG00000116133"),
        ("DHCR7", "ENSG00000172893"),
        ("EBP", "ENSG00000147155"),
        ("FDFT1", "ENSG00000079459"),
        ("FDPS", "ENSG00000160752"),
        ("HMGCR", "ENSG00000113161"),
        ("HMGCS1", "ENSG00000112972"),
        ("HSD17B7", "ENSG00000132196"),
        ("IDI1", "ENSG00000067064"),
        ("INSIG1", "ENSG00000186480"),
        ("LDLR", "ENSG00000130164"),
        ("LSS", "ENSG00000160285"),
        ("MSMO1", "ENSG00000052802"),
        ("MVD", "ENSG00000167508"),
        ("MVK", "ENSG00000110921"),
        ("NSDHL", "ENSG00000147383"),
        ("SC5D", "ENSG00000109929"),
        ("SQLE", "ENSG00000104549"),
        ("SREBF2", "ENSG00000198911"),
        ("TM7SF2", "ENSG00000149809"),
    ),
)
"""The bait of Liu et al. 2019."""

_DEFAULT_NAME = "bait"
_GENE_NAME = re.compile(r"(?=.*[A-Z\d])[\w-]+(\.\d+)?")
"""A single word that is not a file and does not match this is probably a mistyped file name."""
_LIST_HEADER = re.compile(r"x|id|baits?(genes?)?|genelist")
_SET_HEADER = re.compile(r"(bait|gene)?set(name)?|gsname|term|pathway")
_GMT_WEIGHT = re.compile(r",(?!(?<=\d,)[2-9]$).*")
"""The weight that Enrichr appends to each gene, as in ``HMGCR,1.0``."""


def read_baits(bait: Any) -> dict[str, BaitSet]:
    """Return the gene sets in ``bait`` by name, without checking their sizes.

    ``bait`` is a file of genes, a GMT, a comma-separated list, ``"cholesterol"``, a list or table
    of genes, a mapping from names to genes, or a list of several of these.

    >>> list(read_baits(["cholesterol", "ACLY,FASN,SCD"]))
    ['cholesterol', 'bait']
    """
    sets: dict[str, BaitSet] = {}
    for gene_set in _iter_sets(bait):
        name = gene_set.name
        suffix = 1
        while gene_set.name == _DEFAULT_NAME and sets.get(name, gene_set).genes != gene_set.genes:
            suffix += 1
            name = f"{_DEFAULT_NAME}_{suffix}"
        if name in sets and set(sets[name].genes) != set(gene_set.genes):
            raise InputError(f"Two different gene sets are named {name!r}; rename one.")
        sets[name] = replace(gene_set, name=name)
    if not any(sets.values()):
        raise InputError(f"There are no genes in {bait!r}.")
    return sets


def write_gmt(sets: Mapping[str, BaitSet] | Iterable[BaitSet], uri: Any) -> None:
    """Write ``sets`` to ``uri`` as a GMT file, with the first spelling of each gene."""
    with open_atomic(uri) as file:
        for bait in sets.values() if isinstance(sets, Mapping) else sets:
            cells = [bait.name, "", *(gene[0] for gene in bait.genes)]
            file.write("\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in cells).encode() + b"\n")


def _iter_sets(bait: Any) -> Iterator[BaitSet]:
    """Yield the gene sets in any ``bait`` that :func:`read_baits` accepts. Names may repeat."""
    if isinstance(bait, BaitSet):
        yield bait
    elif is_path(bait):
        yield from _read_sets_from_string_or_path(bait)
    elif isinstance(bait, pd.DataFrame):
        table = read_table(bait)
        yield from _parse_rows(_DEFAULT_NAME, [list(table.columns), *table.to_numpy().tolist()])
    elif isinstance(bait, Mapping):
        for name, genes in bait.items():
            yield _merge_sets(as_text(name), list(_iter_sets(genes)))
    elif isinstance(bait, Iterable):
        items = sorted(bait, key=str) if isinstance(bait, set | frozenset) else list(bait)
        are_files = (isinstance(item, str) and _is_file(item) for item in items)
        if all(map(_is_single_gene, items)) and not all(are_files):
            yield BaitSet.from_names(_DEFAULT_NAME, map(as_text, items))
        else:
            for item in items:
                yield from _iter_sets(item)
    else:
        raise InputError(f"The bait must be a file, a list of genes or a mapping; got {bait!r}.")


def _merge_sets(name: str, sets: list[BaitSet]) -> BaitSet:
    """Return the union of ``sets``, in order of first appearance, as the set ``name``."""
    genes = dict.fromkeys(gene for gene_set in sets for gene in gene_set.genes)
    return BaitSet(
        name, tuple(genes), tuple(word for part in sets for word in part.ambiguous_tokens)
    )


def _is_single_gene(item: Any) -> bool:
    """Return whether ``item`` can be one gene, and is not a list, file name or built-in set."""
    if not isinstance(item, str):
        return bool(pd.api.types.is_scalar(item))
    is_list = "," in item and parse_gene_list("", [item], _is_header).genes != ((item.strip(),),)
    return not (item == CHOLESTEROL.name or is_list or "://" in item or split_name(item)[1])


def _is_file(uri: Any) -> bool:
    filesystem, path = locate_uri(uri)
    return bool(filesystem.isfile(path))


def _read_sets_from_string_or_path(source: Any) -> list[BaitSet]:
    """Return the gene sets of ``source``: "cholesterol", comma-separated genes, a gene or a file.

    Raise ``InputError`` if it is none of these, or if the file contains no genes.
    """
    if source == CHOLESTEROL.name:
        return [CHOLESTEROL]
    is_string = isinstance(source, str)
    if is_string and "," in source and not split_name(source)[1] and not _is_file(source):
        return [parse_gene_list(_DEFAULT_NAME, source.splitlines(), is_header=lambda _: False)]
    if not _is_file(source):
        if is_string and _is_single_gene(source) and _GENE_NAME.fullmatch(source):
            return [BaitSet.from_names(_DEFAULT_NAME, [source])]
        raise InputError(
            f"There is no file {str(source)!r}. A bait is a file of genes, a GMT, a "
            f"comma-separated list of genes, or {CHOLESTEROL.name}."
        )
    name, extension = split_name(source)
    with translate_errors(source):
        if extension == "gmt":
            sets = _read_gmt(source)
        elif extension in EXCEL:
            sets = _parse_rows(name, read_rows(source))
        else:
            with open_text(source) as file:
                lines = file.read().splitlines()
            delimiter = find_delimiter(lines, ";,")
            rows = [row for line in lines for row in split_lines([line], delimiter)]
            sets = _parse_rows(name, rows, lines)
        if not any(sets):
            raise InputError("it contains no genes.")
    return sets


def _read_gmt(uri: Any) -> list[BaitSet]:
    """Return one set for each line of the GMT file at ``uri``."""
    with open_text(uri) as file:
        rows = [[cell.strip().strip('"') for cell in line.split("\t")] for line in file]
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    for row in rows:
        if len(row) < 2:
            raise InputError(
                f"the line {row[0][:60]!r} is not a tab-separated name, description and genes."
            )
    return [
        BaitSet.from_names(row[0], (_GMT_WEIGHT.sub("", cell) for cell in row[2:])) for row in rows
    ]


def _is_header(cell: str) -> bool:
    """Return whether ``cell`` is a usual header of a column of genes, such as ``Gene symbol``."""
    return any(
        regex.fullmatch(normalize_header(cell))
        for regex in (SYMBOL_HEADER, ID_HEADER, OTHER_ID_HEADER, _LIST_HEADER)
    )


def _parse_rows(name: str, rows: list[Row], lines: list[str] | None = None) -> list[BaitSet]:
    """Return the gene sets in ``rows``, the cells of a table: normally one set, named ``name``.

    A table with a header has one gene per row, and gives one set per value of a column such as
    ``pathway`` if it has one. Anything else is parsed as free text, from the original ``lines`` if
    there are any.
    """
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    start = next((index for index, row in enumerate(rows[:5]) if any(map(_is_header, row))), None)
    if (
        start is None
        or start == len(rows) - 1
        or sum(map(bool, rows[start])) + (not rows[start][0]) < 2
        # Only titles can precede a header, and they are narrower than the table.
        or any(sum(map(bool, row)) >= sum(map(bool, rows[start])) > 1 for row in rows[:start])
    ):
        return [parse_gene_list(name, lines or map("\t".join, rows), _is_header)]
    header = rows[start]
    body = [row for row in rows[start + 1 :] if row != header]
    if header[0] and all(len(row) == len(header) + 1 and row[-1] for row in body):
        header = ["", *header]  # R writes no header cell for the row names.
    body = [row + [""] * len(header) for row in body]
    columns = [index for index, cell in enumerate(header) if _is_header(cell)]
    # If there is a better column, "x" and "id" are row numbers, which would match Entrez ids.
    columns = [
        i for i in columns if not _LIST_HEADER.fullmatch(normalize_header(header[i]))
    ] or columns
    # A column called "name" often contains descriptions, most of which have spaces.
    columns = [i for i in columns if 2 * sum(" " in row[i] for row in body) <= len(body)] or columns
    set_columns = [
        index for index, cell in enumerate(header) if _SET_HEADER.fullmatch(normalize_header(cell))
    ]
    parts_by_set: dict[str, list[BaitSet]] = {}
    for row in body:
        parts = parts_by_set.setdefault(row[set_columns[0]] if set_columns else name, [])
        spellings = tuple(row[index] for index in columns if row[index] not in ("", "NA"))
        if len(columns) == 1:
            parts.append(parse_gene_list(name, [row[columns[0]]], _is_header))
        elif spellings:
            parts.append(BaitSet(name, (spellings,)))
    return [_merge_sets(set_name, parts) for set_name, parts in parts_by_set.items()]
