"""Identify the genes of a matrix: ids, symbols, id maps and duplicates."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from distfish.core.diagnostics import make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import DATE_PATTERN, extract_symbol, format_examples, normalize_gene_name
from distfish.io import columns
from distfish.io.matrices.grid import Grid
from distfish.io.tabular import MISSING, Row, read_table

type IdMap = Mapping[str, str] | None
"""Symbols by normalized id, or None without --id-map."""

_PCL_ROWS = {"EWEIGHT", "EORDER", "AID"}
_HTSEQ_ROWS = {"__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned"}
_HTSEQ_ROWS |= {"__alignment_not_unique"}
_STAR_ROWS = {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}
NON_GENES = frozenset(["", "Total", "TOTAL", "total", *_PCL_ROWS, *_HTSEQ_ROWS, *_STAR_ROWS])
"""The ids of summary and annotation rows."""
_NO_SYMBOL = frozenset([*MISSING, "---", "-"]) - {"nan"}


def read_id_map(source: Any) -> dict[str, str]:
    """Return the symbols by normalized id, from a path, data frame or mapping `source`.

    An id with several different symbols is omitted.
    """
    if isinstance(source, Mapping):
        source = pd.Series(source).rename_axis("id")
    table = read_table(source)
    table = table.loc[:, (table != "").any().to_numpy()]
    header = list(table.columns)
    if len(header) < 2:
        raise InputError(f"--id-map needs a column of ids and one of symbols; it has {header}.")
    symbol_index = columns.find_symbol_column(header)
    if symbol_index is None or (symbol_index == 0 and header[0].casefold() in ("gene", "name")):
        symbol_index = 1 + (columns.find_symbol_column(header[1:]) or 0)
    rows = table.to_numpy().tolist()
    if not any(map(columns.is_label_name, header)):
        rows.append(header)  # There is no header, and this is the first pair.
    row_numbers = [str(n + 1) for n in range(len(table))]
    keys = [n for n, name in enumerate(header) if name or table.iloc[:, n].tolist() != row_numbers]
    keys = [n for n in keys if n != symbol_index]
    # The first id column takes precedence. The others add ids, so a map may list several kinds.
    mapping: dict[str, str] = {}
    for key in reversed([n for n in keys if n == keys[0] or columns.is_label_name(header[n])]):
        symbols: dict[str, set[str]] = {}
        for row in rows:
            if row[key] and row[symbol_index] not in _NO_SYMBOL:
                symbols.setdefault(normalize_gene_name(row[key]), set()).add(row[symbol_index])
        mapping |= {name: min(s) if len(s) == 1 else "" for name, s in symbols.items()}
    return {name: symbol for name, symbol in mapping.items() if symbol and "///" not in symbol}


def get_row_ids(grid: Grid, labels: np.ndarray) -> np.ndarray:
    """Return the id of each row, given `labels`, the annotation cells of some rows of `grid`.

    An id that is blank, or is 'NA' in several rows, is taken from another id column if possible, as
    cBioPortal's files require.
    """
    ids = labels[:, grid.id_index].copy()
    for column, name in enumerate(grid.label_names):
        is_id = columns.matches_header(name, columns.ID_HEADER, columns.OTHER_ID_HEADER)
        if is_id and column != grid.id_index:
            is_blank = (ids == "") | (ids == "NA") & (np.count_nonzero(ids == "NA") > 1)
            is_blank[is_blank] = [cell not in _NO_SYMBOL for cell in labels[is_blank, column]]
            ids[is_blank] = labels[is_blank, column]
    return ids


def _find_matches(names: Sequence[str | None], pattern: str) -> list[int]:
    """Return the indices of the `names` that match the regular expression `pattern` anywhere."""
    matches = pc.match_substring_regex(pa.array(names, pa.string()), pattern)
    return list(pc.indices_nonzero(matches).to_pylist())


def _find_dates(names: Sequence[Any]) -> list[int]:
    """Return the indices of the `names` that a spreadsheet has converted to dates."""
    return [
        n for n in _find_matches(names, r"^\d+[-/.]|^...-\d\d$") if DATE_PATTERN.fullmatch(names[n])
    ]


def build_gene_table(grid: Grid, ids: Row, labels: np.ndarray, id_map: IdMap) -> pd.DataFrame:
    """Return a table with the columns `gene` (the id), `symbol` and `key`, a row for each of `ids`.

    Symbols come from `id_map`, from a column of the annotation cells `labels`, or from the ids.
    Rows of the same gene share a `key`: the symbol from `id_map`, or else the id. Diagnostics are
    appended to `grid.diagnostics`. Raise InputError if `id_map` is given and has none of `ids`.
    """
    label_names = [name if n != grid.id_index else "" for n, name in enumerate(grid.label_names)]
    column = columns.find_symbol_column(label_names)
    symbols = None if column is None else _parse_symbols(labels[:, column].tolist())
    if column is not None and symbols is not None:
        grid.diagnostics.append(make_diagnostic("symbol_column", column=grid.label_names[column]))
        label_names[column] = ""
    ignored = [name for name in label_names if name]
    if ignored:
        names = format_examples(ignored, 12)
        grid.diagnostics.append(
            make_diagnostic("annotation_columns", names=names, count=len(ignored))
        )
    date_rows = _find_dates(ids)
    dates = [ids[n] for n in date_rows]
    dates += [str(symbols[n]) for n in _find_dates(symbols)] if symbols else []
    if dates:
        grid.diagnostics.append(
            make_diagnostic("date_names", count=len(dates), names=format_examples(dates))
        )
    ids = list(ids)
    totals, seen = Counter(ids[n] for n in date_rows), Counter[str]()
    for row in date_rows:  # MARC1 and MARCH1 both become 1-Mar, and are still two genes.
        date = ids[row]
        if totals[date] > 1:
            seen[date] += 1
            ids[row] = f"{date}#{seen[date]}"
    keys = ids
    shared = _find_shared_symbols(ids, symbols) if symbols and id_map is None else []
    if symbols is None:
        symbols = [None] * len(ids)
        for row in _find_matches(ids, r"[|(]|ENS.*[_: ]|[_: ]ENS"):
            symbols[row] = extract_symbol(ids[row])
    if id_map is not None:
        mapped = [id_map.get(normalize_gene_name(name)) for name in ids]
        count = sum(map(bool, mapped))
        if not count:
            raise InputError(
                f"none of its ids ({format_examples(ids)}) is in --id-map "
                f"({format_examples(id_map)})."
            )
        grid.diagnostics.append(make_diagnostic("ids_mapped", count=count, total=len(ids)))
        symbols = [new or old for new, old in zip(mapped, symbols, strict=True)]
        # No id contains a line break, so these keys cannot collide with an id that has no symbol.
        keys = [f"{new}\n" if new else name for new, name in zip(mapped, ids, strict=True)]
    elif shared:
        names = format_examples(shared)
        grid.diagnostics.append(make_diagnostic("shared_symbols", count=len(shared), names=names))
    return pd.DataFrame({"gene": ids, "symbol": symbols, "key": keys}, dtype=object)


def _parse_symbols(cells: Row) -> list[str | None] | None:
    """Return the gene symbol in each of `cells`, with None for a missing one.

    Text after `||`, as in PCL files, is dropped. Return None instead of a list if at least half of
    the non-missing cells contain spaces, and so are descriptions.
    """
    names = [cell.partition("||")[0].strip() for cell in cells]
    filled = [name for name in names if name not in _NO_SYMBOL]
    if 2 * sum(" " in name for name in filled) >= len(filled):
        return None
    return [None if name in _NO_SYMBOL else name for name in names]


def _find_shared_symbols(ids: Row, symbols: list[str | None]) -> Row:
    """Return the sorted `symbols` that belong to more than one of `ids`."""
    first_ids: dict[str, str] = {}
    shared = {
        symbol
        for name, symbol in zip(ids, symbols, strict=True)
        if symbol and not name.endswith("_PAR_Y") and first_ids.setdefault(symbol, name) != name
    }
    return sorted(shared)


def select_best_rows(genes: pd.DataFrame, get_values: Callable[[int], np.ndarray]) -> np.ndarray:
    """Deduplicate `genes`: return the index of the row with the highest mean for each `key`.

    Rows of the same gene share a value in the column `key`, and `get_values(row)` returns a row's
    expression values. Keys are in order of first appearance. Ties are broken by id, symbol and
    values, so the order of the rows does not affect the choice.
    """
    codes = pd.factorize(genes["key"])[0]
    best = np.unique(codes, return_index=True)[1]
    ids, symbols = genes["gene"].tolist(), genes["symbol"].tolist()

    def score_row(row: int) -> tuple[float, str, str, bytes]:
        """Return the sort key of `row`: its mean without NaN, id, symbol and raw values."""
        row_values = get_values(row)
        present = np.sort(row_values[~np.isnan(row_values)])
        mean = present.mean(dtype=np.float64) if len(present) else -np.inf
        return mean, ids[row], symbols[row] or "", row_values.tobytes()

    for row in np.flatnonzero(genes["key"].duplicated()).tolist():
        best[codes[row]] = max(int(best[codes[row]]), row, key=score_row)
    return best
