"""Probe verdicts that distinguish the result of a bait's core from that of the whole bait."""

import numpy as np
import pandas as pd

from distfish.core.genes import get_gene_names
from distfish.core.schemas import BAIT_SETS, KEYS, STATUS, TableReader


def read_verdicts(reader: TableReader, table: str, bait_set: str | None = None) -> pd.DataFrame:
    """Read the probe results of `bait_set` (None for all), normalised across storage formats.

    `table` is `tissues` or `bait_sets`. A core is a tightly co-expressed subset that is fished
    instead of the whole bait. `fishable` is True only where the whole bait passed the probe, and
    `has_result` where it or its core did. `core` names the genes of the core, and is empty for a
    whole bait. With `find_bait`, a bait that has a core was not probed whole, so its `jaccard` is
    missing.
    """
    rows = reader.read(table, bait=bait_set)
    if "core" not in rows:
        rows = _add_core_columns(reader, table, rows, bait_set)
    has_core = rows["core"] != ""
    rows["has_result"] = rows["fishable"] | has_core
    is_verdict_of_core = rows["fishable"] & has_core
    rows["fishable"] &= ~has_core
    for column in rows.columns.intersection(["jaccard", "tightness", "probe_p_value"]):
        rows[column] = rows[column].mask(is_verdict_of_core)
    if table == STATUS:
        rows["status"] = rows["status"].mask(has_core, "core")
    return rows


def select_comparable_tissues(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `verdicts` whose discoveries may be counted together.

    `verdicts` has the probe result of each bait set and tissue. For each bait set, the tissues in
    which the whole bait was fished are selected or, if there are none, the tissues in which a
    tightly co-expressed subset of it (a core) was.
    """
    is_whole = verdicts["fishable"] & (verdicts["core"] == "")
    has_whole = is_whole.groupby(verdicts["bait_set"]).transform("any")
    return verdicts[is_whole | (~has_whole & (verdicts["core"] != ""))]


def _add_core_columns(
    reader: TableReader, table: str, rows: pd.DataFrame, bait_set: str | None
) -> pd.DataFrame:
    """Return `rows` of `table` with the `core` columns, which storage formats 1 and 2 lack.

    A core is a subset of the bait that was fished instead of the whole. Those formats show it only
    as a fishable row with fewer bait genes used than found. Its gene names are read from the stored
    table of bait genes for `bait_set` (None for all).
    """
    has_core = rows["fishable"] & (rows["baits_used"] < rows["baits_found"])
    rows = rows.assign(core="", core_jaccard=rows["jaccard"].where(has_core), core_module_genes=0)
    if not has_core.any():
        return rows
    bait_table = "pooled_bait" if table == BAIT_SETS and "pooled_bait" in reader.tables else "bait"
    keys = ["bait_set"] if table == BAIT_SETS else list(KEYS)
    used = reader.read(bait_table, bait=bait_set).query("status == 'used'")
    names = used.assign(names=get_gene_names(used)).groupby(keys)["names"].agg(", ".join)
    rows["core"] = np.where(has_core, rows[keys].join(names, on=keys)["names"].fillna("?"), "")
    return rows
