"""Translate gene names to approved symbols with the HGNC, NCBI and MGI tables of --gene-names."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import pandas as pd

from distfish.core.errors import InputError
from distfish.core.genes import (
    NAME_SOURCES,
    BaitSet,
    format_examples,
    normalize_gene_name,
    split_gene_name,
)
from distfish.io.columns import normalize_header
from distfish.io.tabular import find_delimiter
from distfish.system.files import locate_uri, open_text, translate_errors

ID, APPROVED, MOUSE, FORMER, ALIAS = "id", "approved symbol", "mouse", "former symbol", "alias"
AMBIGUOUS = "ambiguous"
_PRIORITY = (ID, APPROVED, MOUSE, FORMER, ALIAS)
"""The kinds of name, from the most to the least reliable."""
_CASEFOLDED = "case-folded approved symbol"
_TRANSLATION_COLUMNS = ["name", "symbol", "by"]
_FIELDS = {
    "symbol": "symbol approvedsymbol markersymbol",
    "hgnc": "hgncid",
    "entrez": "entrezid geneid entrezgeneid ncbigeneid",
    "ensembl": "ensemblgeneid",
    "former": "prevsymbol previoussymbols",
    "aliases": "aliassymbol aliassymbols synonyms",
    "links": "dbxrefs",
    "mgi": "mgiaccessionid",
    "status": "status",
}
"""The normalised column names under which the three tables store each field."""
_FIELD_BY_COLUMN = {column: field for field in _FIELDS for column in _FIELDS[field].split()}


class Translation(NamedTuple):
    """The result of looking up one gene name."""

    symbol: str | None
    """The approved symbol, or None if the name matches several genes."""
    kind: str
    """The kind of name that matched, or ``AMBIGUOUS``."""


_AMBIGUOUS_TRANSLATION = Translation(None, AMBIGUOUS)


class GeneNames:
    """An index from every name of a gene in ``tables`` to the gene's approved symbol.

    A mouse gene with a one-to-one human orthologue gets that orthologue's symbol.
    """

    def __init__(self, tables: Iterable[pd.DataFrame]) -> None:
        """Index the gene names of ``tables``, in the order HGNC, NCBI, MGI.

        Each table has the keys of ``_FIELDS`` as columns; its non-blank columns identify its
        source.
        """
        self._indexes: dict[str, dict[str, str | None]] = {k: {} for k in (*_PRIORITY, _CASEFOLDED)}
        self._symbol_by_hgnc: dict[str, str] = {}
        # HGNC's symbols take precedence over NCBI's, and MGI's rows refer to both.
        for table in sorted(tables, key=lambda table: (table["mgi"].any(), table["links"].any())):
            add_table = self._add_mouse_genes if table["mgi"].any() else self._add_genes
            add_table(table)

    def _add_names(self, kind: str, names: Iterable[str], symbol: str) -> None:
        """Map ``names`` to the approved ``symbol``, in the index for their ``kind`` of name.

        ``kind`` is, for example, id or alias. A name that already maps to a different symbol there
        is set to None, which marks it as ambiguous.
        """
        index = self._indexes[kind]
        for name in names:
            if index.setdefault(name, symbol) != symbol:
                index[name] = None

    def _add_genes(self, table: pd.DataFrame) -> None:
        """Map the ids, symbols and aliases in an HGNC or NCBI ``table`` to approved symbols.

        Withdrawn genes are skipped, and ids from earlier tables keep their symbols.
        """
        earlier_ids = set(self._indexes[ID])
        for row in table.itertuples():
            if "withdrawn" in row.status.casefold() or not row.symbol:
                continue
            links = re.findall(r"HGNC:\d+|ENS[A-Z]*\d+", row.links)
            hgnc_id = next((name for name in (row.hgnc, *links) if name.startswith("HGNC:")), "")
            symbol = self._symbol_by_hgnc.setdefault(hgnc_id, row.symbol) if hgnc_id else row.symbol
            ids = map(normalize_gene_name, _split_values(row.hgnc, row.entrez, row.ensembl, *links))
            self._add_names(ID, (name for name in ids if name not in earlier_ids), symbol)
            self._add_names(APPROVED, [symbol], symbol)
            self._add_names(_CASEFOLDED, [symbol.casefold()], symbol)
            former_symbols = _split_values(row.former, row.symbol if row.symbol != symbol else "")
            self._add_names(FORMER, map(str.casefold, former_symbols), symbol)
            self._add_names(ALIAS, _split_values(row.aliases), symbol)

    def _add_mouse_genes(self, table: pd.DataFrame) -> None:
        """Map the mouse symbols and ids in an MGI ``table`` to their human orthologues' symbols.

        A gene without a known one-to-one orthologue maps to its mouse symbol.
        """
        orthologues: dict[str, set[str]] = {}
        for row in table.itertuples():
            orthologues.setdefault(row.mgi, set()).update(_split_values(row.hgnc))
        mouse_counts = Counter(hgnc_id for ids in orthologues.values() for hgnc_id in ids)
        for row in table.itertuples():
            hgnc_id, *other_ids = orthologues[row.mgi] or [""]
            is_one_to_one = not other_ids and mouse_counts[hgnc_id] <= 1
            symbol = self._symbol_by_hgnc.get(hgnc_id, row.symbol) if is_one_to_one else row.symbol
            ids = map(normalize_gene_name, _split_values(row.mgi, row.entrez, row.ensembl))
            self._add_names(MOUSE, [row.symbol, *ids], symbol)

    def translate_name(self, name: str, has_entrez_ids: bool = True) -> Translation | None:
        """Return the approved symbol of ``name`` and the kind of match, or None if unknown.

        The symbol is None if ``name`` matches several genes. A number is looked up only if
        ``has_entrez_ids``. A compound name, such as ``HMGCR|3156``, is looked up by its components,
        among which ids take precedence.
        """
        key = normalize_gene_name(name)
        if key.isdecimal() and not has_entrez_ids:
            return None
        mouse_key = key if key.isdecimal() or key.startswith(("ensmus", "mgi:")) else name
        keys = {ID: key, APPROVED: name, MOUSE: mouse_key, _CASEFOLDED: key, FORMER: key}
        for kind, spelling in (*keys.items(), (ALIAS, name)):
            if spelling in self._indexes[kind]:
                symbol = self._indexes[kind][spelling]
                reported_kind = APPROVED if kind == _CASEFOLDED else kind
                return Translation(symbol, reported_kind if symbol else AMBIGUOUS)
        name_parts = split_gene_name(name)
        matches = self._list_matches(name_parts) if len(name_parts) != 1 else []
        matches = [match for match in matches if match.kind == ID] or matches
        if len({match.symbol for match in matches}) > 1:
            return _AMBIGUOUS_TRANSLATION
        return matches[0] if matches else None

    def _list_matches(self, names: Iterable[str]) -> list[Translation]:
        """Return the translations of those ``names`` that are known and unambiguous."""
        return [match for match in map(self.translate_name, names) if match and match.symbol]

    def find_synonyms(self, names: Iterable[str]) -> set[str]:
        """Return all normalised ids and symbols, but no aliases, of the genes in ``names``."""
        symbols = {match.symbol for match in self._list_matches(names)}
        indexes = (self._indexes[kind] for kind in (ID, APPROVED, MOUSE, FORMER))
        return {
            normalize_gene_name(name)
            for index in indexes
            for name in index
            if index[name] in symbols
        }

    def translate_genes(self, genes: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Translate the columns ``gene`` and (optionally) ``symbol`` of a tissue's ``genes``.

        Return the translated table, and a table of the changes (``name``, ``symbol``, ``by``).
        The approved symbol also replaces the id in ``gene``, so that ids agree between tissues,
        unless several rows have that symbol.
        """
        ids = genes["gene"].tolist()
        symbols = [s if isinstance(s, str) and s else None for s in genes.get("symbol", ())]
        old_rows = list(zip_longest(ids, symbols))
        is_known = [self.translate_name(name) is not None for name in ids if name.isdecimal()]
        # Some probe or row numbers are Entrez ids by chance, so require a two-thirds majority.
        has_entrez_ids = 3 * sum(is_known) > 2 * len(is_known)
        matches = [self._translate_row(name, symbol, has_entrez_ids) for name, symbol in old_rows]
        matches = _resolve_conflicts(matches)
        row_counts = Counter(match.symbol for match in matches if match)
        existing_ids = set(ids)
        rows, changes = [], []
        for (name, symbol), match in zip(old_rows, matches, strict=True):
            approved = match.symbol if match else None
            is_renamed = approved and row_counts[approved] == 1 and approved not in existing_ids
            rows.append((approved if is_renamed else name, approved or symbol))
            if match and (is_renamed or approved != (symbol or name)):
                changes.append((name, *match))
        table = pd.DataFrame(rows, genes.index, ["gene", "symbol"], dtype=object)
        return table, pd.DataFrame(changes, columns=_TRANSLATION_COLUMNS, dtype=object)

    def _translate_row(self, name: str, symbol: str | None, is_entrez: bool) -> Translation | None:
        """Translate a row's id ``name``, or its ``symbol`` if the id has no reliable match.

        A numeric id is looked up only if ``is_entrez`` and the row has no symbol.
        """
        if name.endswith("_PAR_Y"):
            return None
        match = self.translate_name(name, is_entrez and not (symbol and name.isdecimal()))
        if symbol and not (match and match.kind in (ID, APPROVED, MOUSE)):
            return self.translate_name(symbol)
        return match

    def translate_sets(self, sets: Mapping[str, BaitSet]) -> dict[str, BaitSet]:
        """Return the bait ``sets`` with each gene's approved symbol as an alternative name."""

        @functools.cache
        def add_symbol(gene: tuple[str, ...]) -> tuple[str, ...]:
            """Return ``gene``, one gene's alternative names, with its approved symbol appended.

            Return it unchanged if no name has an unambiguous match, or if it has that symbol.
            """
            matches = self._list_matches(gene)
            best = min(matches, key=lambda match: match.kind in (FORMER, ALIAS), default=None)
            return gene if best is None or best.symbol in gene else (*gene, str(best.symbol))

        return {name: replace(s, genes=tuple(map(add_symbol, s.genes))) for name, s in sets.items()}

    def list_translations(self, bait: BaitSet) -> pd.DataFrame:
        """Return a row for each gene of ``bait`` that has another approved symbol or is ambiguous.

        The columns are the given ``name``, the approved ``symbol`` (None if ambiguous), and ``by``,
        the kind of name that matched, such as 'alias'.
        """
        matches = ((gene[0], self.translate_name(gene[0])) for gene in bait.genes)
        rows = [(name, *match) for name, match in matches if match and match.symbol != name]
        return pd.DataFrame(rows, columns=_TRANSLATION_COLUMNS, dtype=object)


def _resolve_conflicts(matches: list[Translation | None]) -> list[Translation | None]:
    """Return ``matches``, the translation of each matrix row, with conflicts marked as ambiguous.

    A match by former symbol or alias conflicts if another row matches the same gene by an equally
    or more reliable kind of name (id > approved > mouse > former symbol > alias).
    """
    counts = Counter(matches)

    def has_conflict(match: Translation) -> bool:
        kinds = _PRIORITY[: _PRIORITY.index(match.kind) + 1]
        return sum(counts[Translation(match.symbol, kind)] for kind in kinds) > 1

    conflicts = {m for m in counts if m and m.kind in (FORMER, ALIAS) and has_conflict(m)}
    return [_AMBIGUOUS_TRANSLATION if match in conflicts else match for match in matches]


def _split_values(*cells: str) -> Iterator[str]:
    """Yield the values in ``cells``, each of which is a list separated by ``|`` or commas."""
    for cell in cells:
        if cell not in ("", "-", "null"):
            yield from cell.replace(", ", "|").split("|")


def read_gene_names(uris: Sequence[Any]) -> GeneNames | None:
    """Return an index from gene names to approved symbols, or None if ``uris`` is empty.

    ``uris`` locate HGNC, NCBI or MGI tables. The last index is cached until a file changes.
    """
    versions = []
    for uri in uris:
        filesystem, path = locate_uri(uri)
        with translate_errors(uri):
            versions.append((str(uri), str(filesystem.ukey(path))))
    return _build_index(tuple(versions)) if versions else None


def add_approved_symbols(sets: Mapping[str, BaitSet], uris: Sequence[Any]) -> dict[str, BaitSet]:
    """Return the bait ``sets`` with each gene's approved symbol added to its alternative names.

    ``uris`` locate HGNC, NCBI or MGI tables. If it is empty, return a copy of ``sets``.
    """
    gene_names = read_gene_names(uris)
    return gene_names.translate_sets(sets) if gene_names else dict(sets)


@functools.lru_cache(1)
def _build_index(versions: tuple[tuple[str, str], ...]) -> GeneNames:
    """Read HGNC, NCBI or MGI tables, and return their index from gene names to approved symbols.

    ``versions`` has a ``(uri, checksum)`` pair for each table. The checksum is only a cache key.
    """
    return GeneNames(_read_name_table(uri) for uri, _ in versions)


def _read_name_table(uri: str) -> pd.DataFrame:
    """Read the HGNC, NCBI or MGI gene table at ``uri`` as text, with uniform column names.

    The columns are the keys of ``_FIELDS`` (symbol, hgnc, entrez, aliases and so on), and are ''
    where the file lacks them. Raise InputError unless it has symbols and one other known column.
    """
    with translate_errors(uri), open_text(uri) as file:
        line = file.readline()
        delimiter = find_delimiter([line], ";,")
        header = [_FIELD_BY_COLUMN.get(normalize_header(name)) for name in line.split(delimiter)]
        columns = {field: index for index, field in enumerate(header) if field}
        if "symbol" not in columns or len(columns) < 2:
            raise InputError(
                f"its columns ({format_examples(line.strip().split(delimiter))}) are not those of "
                f"a table for --gene-names: {NAME_SOURCES}. For a custom table, use --id-map."
            )
        options = {"sep": delimiter, "header": None, "dtype": object, "na_filter": False}
        table = pd.read_csv(file, usecols=list(columns.values()), **options)
    return pd.DataFrame({name: table[columns[name]] if name in columns else "" for name in _FIELDS})
