"""Bait sets, gene names, and matching both to the rows of a tissue."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from distfish.core.limits import MAX_BAIT, MIN_BAIT

ENSEMBL_ID = re.compile(r"ENS[A-Z]*\d{11}", re.IGNORECASE)
_VERSIONED = re.compile(r"((?:ens[a-z]*|[nx][mr]_)\d+)\.\d+(_par_y)?")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DATE_PATTERN = re.compile(rf"\d\d?-{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d+([-/.])\d\d?\2\d+( 00:00:00)?")
"""The dates into which spreadsheets convert symbols such as MARCH1 or SEPT2."""
_ID_PATTERNS = {
    "Ensembl ids": re.compile(rf"{ENSEMBL_ID.pattern}.*"),
    "probe ids": re.compile(r".+_(at|st)|ILMN_\d+|A_\d+_P\d+"),
    "numbers (Entrez or probe ids)": re.compile(r"\d+"),
}
_SEPARATOR = re.compile(
    rf"\s*(?:///?|[|;]|,(?!\d\d?$))\s*|\s+\((?=[^()]+\)$)|[_: -]+(?={ENSEMBL_ID.pattern})"
)
_ENSEMBL_FIRST = re.compile(rf"({ENSEMBL_ID.pattern}(?:\.\d+)?)[_: -]+(?!PAR_Y|at$|\d+$)(.+)")
FORMER_SYMBOLS = {"CYP51A1": "cyp51", "HMGCS1": "hmgcs", "MSMO1": "sc4mol", "SC5D": "sc5dl"}
"""The former and mouse symbols of the built-in bait, where they differ in more than letter case."""
NAME_SOURCES = (
    "hgnc_complete_set.txt from genenames.org/download, Homo_sapiens.gene_info.gz from "
    "ftp.ncbi.nlm.nih.gov/gene/DATA/GENE_INFO, or for mouse orthologues, beside one of those, "
    "HGNC_AllianceHomology.rpt from informatics.jax.org/downloads/reports"
)
NAME_ADVICE = (
    f"To match former symbols, other ids or orthologues, give --gene-names: {NAME_SOURCES}."
)
_AMBIGUOUS = -1
TEXT_DTYPE = pd.StringDtype("pyarrow", na_value=np.nan)
DIRECTIONS = {1: "with", -1: "against", 0: "either"}


@dataclass(frozen=True)
class BaitSet:
    """A named set of genes."""

    name: str
    genes: tuple[tuple[str, ...], ...]
    """The spellings of each gene, such as symbol and Ensembl id. The first one names it."""
    ambiguous_tokens: tuple[tuple[str, tuple[str, ...]], ...] = field(default=(), compare=False)
    """Tokens of the source that the parser skipped or split, each with the resulting genes."""

    @classmethod
    def from_names(cls, name: str, genes: Iterable[str]) -> Self:
        """Return the set of ``genes``, with one spelling each, without blanks and duplicates."""
        stripped = dict.fromkeys(str(gene).strip() for gene in genes)
        return cls(name, tuple((gene,) for gene in stripped if gene))

    def resolve_tokens(self, is_gene: Callable[[str], bool]) -> Self:
        """Return a copy that restores words which the parser skipped or split, if they are genes.

        Each of ``ambiguous_tokens`` for which ``is_gene`` is true is added as a gene, and replaces
        the pieces that it was split into. The copy has no ``ambiguous_tokens``.
        """
        tokens = {token: pieces for token, pieces in self.ambiguous_tokens if is_gene(token)}
        replaced = {(piece,) for pieces in tokens.values() for piece in pieces}
        genes = [gene for gene in self.genes if gene not in replaced] + list(zip(tokens))
        return replace(self, genes=tuple(dict.fromkeys(genes)), ambiguous_tokens=())

    @property
    def spellings(self) -> tuple[str, ...]:
        """All names (symbols, ids and synonyms) of all genes, as one flat tuple."""
        return tuple(spelling for gene in self.genes for spelling in gene)

    def __len__(self) -> int:
        return len(self.genes)


class BaitMatch(NamedTuple):
    """The location of a bait set in one table of genes."""

    rows: np.ndarray
    """The row indices, unique and in ascending order."""
    missing_genes: dict[str, str]
    """The bait genes without a row, each ``absent`` or ``ambiguous``."""
    gene_rows: dict[str, int]
    """The other bait genes, each with its row index."""


class GeneIndex:
    """Finds genes in a table with the columns ``gene`` and ``symbol``.

    It tries in order: the id, the symbol, each of them without regard to version and letter case,
    and the parts of compound names. A spelling that occurs in several rows matches none of them.
    """

    def __init__(self, genes: pd.DataFrame) -> None:
        """Build lookups from id and from symbol to row index in the table ``genes``.

        It has the column ``gene`` and optionally ``symbol``. Symbols of ``_PAR_Y`` copies are
        ignored.
        """
        ids = genes["gene"].tolist()
        symbols = genes["symbol"].tolist() if "symbol" in genes else []
        self._ids = list(enumerate(ids))
        # GENCODE lists the pseudoautosomal genes twice, and assigns all reads to the copy on X.
        self._symbols = [
            (row, symbol)
            for row, symbol in enumerate(symbols)
            if isinstance(symbol, str) and symbol and not ids[row].endswith("_PAR_Y")
        ]
        self._exact = [_build_lookup(self._ids), _build_lookup(self._symbols)]

    @cached_property
    def _normalized(self) -> list[dict[str, int]]:
        """Three maps to row indices, ignoring letter case and id versions.

        Their keys are the ids, the symbols, and the pieces of names such as ``HMGCR|3156``.
        """
        entries = self._ids + self._symbols
        splits = ((row, split_gene_name(name)) for row, name in entries if not name.isalnum())
        pieces = ((row, piece) for row, split in splits if len(split) > 1 for piece in split)
        sources = (self._ids, self._symbols, pieces)
        return [
            _build_lookup((row, normalize_gene_name(name)) for row, name in names)
            for names in sources
        ]

    def match_bait(self, bait: BaitSet) -> BaitMatch:
        """Return the rows of the genes of ``bait``, and the reason for each gene without one."""
        gene_rows, missing = {}, {}
        for spellings in bait.genes:
            row = self._find_row(spellings)
            if row is None or row == _AMBIGUOUS:
                missing[spellings[0]] = "absent" if row is None else "ambiguous"
            else:
                gene_rows[spellings[0]] = row
        return BaitMatch(np.array(sorted(set(gene_rows.values())), np.intp), missing, gene_rows)

    def has_id(self, gene: str) -> bool:
        """Return whether a row has exactly the id ``gene``."""
        return gene in self._exact[0]

    def has_name(self, name: str) -> bool:
        """Return whether a row has exactly ``name`` as its id or symbol."""
        return any(name in table for table in self._exact)

    def _find_row(self, spellings: tuple[str, ...]) -> int | None:
        """Return the row index of the gene whose alternative names are ``spellings``, or None.

        Exact matches take precedence over those that ignore case and version. Return ``_AMBIGUOUS``
        if every matching name occurs in several rows.
        """
        row = self._exact[0].get(spellings[0], _AMBIGUOUS)
        if row != _AMBIGUOUS:
            return row
        rows = [table[name] for table in self._exact for name in spellings if name in table]
        if max(rows, default=_AMBIGUOUS) == _AMBIGUOUS:
            keys = [normalize_gene_name(name) for name in spellings]
            rows += [table[key] for table in self._normalized for key in keys if key in table]
        former = FORMER_SYMBOLS.get(spellings[0].upper())
        if not rows and former:
            rows = [table[former] for table in self._normalized if former in table]
        return next((row for row in rows if row != _AMBIGUOUS), _AMBIGUOUS if rows else None)


def _build_lookup(names: Iterable[tuple[int, str]]) -> dict[str, int]:
    """Map each name in the (row, name) pairs to its row, or to ``_AMBIGUOUS`` if it has several."""
    table: dict[str, int] = {}
    for row, name in names:
        if table.setdefault(name, row) != row:
            table[name] = _AMBIGUOUS
    return table


def normalize_gene_name(name: str) -> str:
    """Return ``name`` in lower case, and without the version of an Ensembl or RefSeq id."""
    name = name.strip().casefold()
    if "." not in name:
        return name
    if name.endswith(".0") and name[:-2].isdecimal():  # An Entrez id formatted as a float.
        return name[:-2]
    versioned = _VERSIONED.fullmatch(name)
    return versioned[1] + (versioned[2] or "") if versioned else name


def split_gene_name(name: str) -> list[str]:
    """Return the names within the compound ``name``, or ``[name]`` if it is not compound.

    >>> names = ("HMGCR (3156)", "ENSG00000113161.5_HMGCR", "A /// B", "ARG5,6")
    >>> [split_gene_name(name) for name in names]
    [['HMGCR', '3156'], ['ENSG00000113161.5', 'HMGCR'], ['A', 'B'], ['ARG5,6']]
    """
    if name.isalnum() or name.endswith("_PAR_Y"):
        return [name]
    pieces = _SEPARATOR.split(name)
    if len(pieces) == 1:
        match = _ENSEMBL_FIRST.fullmatch(name)
        return list(match.groups()) if match else pieces
    if pieces[-1].count(")") > pieces[-1].count("("):
        pieces[-1] = pieces[-1].removesuffix(")")
    return [piece for piece in pieces if piece] or [name]


def extract_symbol(name: str) -> str | None:
    """Return the only gene symbol in a compound ``name`` such as ``HMGCR|3156``, or else None.

    A plain symbol is not compound, so it also gives None.
    """
    pieces = split_gene_name(name)
    symbols = [n for n in pieces if not (n.isdecimal() or ENSEMBL_ID.match(n) or n == "?")]
    return symbols[0] if len(symbols) == 1 < len(pieces) else None


def count_genes(names: Iterable[str], known: Set[str]) -> int:
    """Count the distinct ``names`` that contain an Ensembl id or match a gene in ``known``.

    ``known`` has lower-case names without versions. One piece of a compound name is enough.
    """
    return sum(
        bool(ENSEMBL_ID.search(name))
        or not known.isdisjoint(map(normalize_gene_name, {name, *split_gene_name(name)}))
        for name in set(names)
    )


def classify_gene_ids(names: Iterable[str]) -> str:
    """Return the most common kind of the first 1,000 ``names``, such as "Ensembl ids"."""
    kinds = Counter(
        next((kind for kind, pattern in _ID_PATTERNS.items() if pattern.fullmatch(name)), "symbols")
        for name in islice(names, 1000)
    )
    return kinds.most_common(1)[0][0] if kinds else "none"


def format_examples(names: Collection[str], max_count: int = 4) -> str:
    """Return the first ``max_count`` of ``names``, quoted, and the number of the rest."""
    listed = ", ".join(repr(str(name)[:60]) for name in islice(names, max_count))
    return listed + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def get_gene_names(rows: pd.DataFrame) -> pd.Series:
    """Return the ``symbol`` of each of ``rows``, or its ``gene`` if that is missing."""
    return rows["symbol"].astype(object).where(rows["symbol"].notna(), rows["gene"].astype(object))


def get_directed_names(rows: pd.DataFrame) -> pd.Series:
    """Return each row's symbol or gene id, with " (against)" where ``direction`` is negative."""
    names = get_gene_names(rows)
    return names.mask(rows["direction"] < 0, names + " (against)") if "direction" in rows else names


def describe_mismatch(bait: BaitSet, genes: pd.DataFrame) -> str:
    """Return the message for a ``bait`` that matches too few ``genes``: examples and advice."""
    bait_ids = [gene[0] for gene in bait.genes]
    matrix_ids = genes["gene"].tolist()
    bait_kind, matrix_kind = classify_gene_ids(bait_ids), classify_gene_ids(matrix_ids)
    advice = "Give the bait in the matrix's ids, or translate those with --id-map."
    if bait_kind == matrix_kind:
        advice = "Check that both are of the same species."
    return (
        f"The bait {bait.name!r} has {bait_kind} ({format_examples(bait_ids)}); the matrix has "
        f"{matrix_kind} ({format_examples(matrix_ids)}). {advice} If the matrix's names are "
        f"samples, use --orientation. {NAME_ADVICE}"
    )


def describe_size(bait: BaitSet, min_size: int = MIN_BAIT) -> str:
    """Return the message for a ``bait`` with fewer than ``min_size`` genes, or too many."""
    names = format_examples([gene[0] for gene in bait.genes])
    noun = "gene" if len(bait) == 1 else "genes"
    message = f"The bait {bait.name!r} has {len(bait):,} {noun} ({names}); "
    message += f"a bait needs {min_size} to {MAX_BAIT:,}."
    if 0 < len(bait) < min_size:
        message += " For one or two, use `rank` with any method but fishing and recommender."
    return message
