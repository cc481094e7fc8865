"""The outcome of each bait set of a fishing run: discoveries, a core's, leads or nothing."""

from typing import Any

import pandas as pd

from distfish.analyses.fishing.cores import read_verdicts
from distfish.core.schemas import BAIT_SETS, Status
from distfish.store.reader import ResultReader


def summarize_bait_sets(reader: ResultReader, status: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each bait set of `status`, which is the result of `Presenter.rank_pairs`.

    `result` labels the outcome, or why there is none. `pooled_discoveries`, `fishable_tissues`
    and `discoveries` count the whole bait only, and a count is missing where nothing was fished.
    """
    is_fished = "discoveries" in status
    counts = status["discoveries"] if is_fished else pd.Series(0, status.index)
    sets = (
        status.assign(is_core=status["core"] != "", is_skipped=status["status"] == Status.SKIPPED)
        .groupby("bait_set", sort=False)
        .agg(
            fishable_tissues=("fishable", "sum"),
            core_tissues=("is_core", "sum"),
            best_jaccard=("jaccard", "max"),
            usable_tissues=("usable", "sum"),
            is_skipped=("is_skipped", "all"),
            baits_found=("baits_found", "max"),
        )
    )
    sets["discoveries"] = counts[status["fishable"]].groupby(status["bait_set"]).sum()
    pools = pd.DataFrame(columns=["fishable", "core", "coherent", "discoveries"])
    if BAIT_SETS in reader.tables:
        pools = read_verdicts(reader, BAIT_SETS).set_index("bait_set")
    pools = pools.reindex(sets.index)
    sets["pooled_discoveries"] = pools["discoveries"].where(pools["fishable"].eq(True))
    sets["pooled_core_discoveries"] = pools["discoveries"].where(pools["core"].fillna("") != "")
    sets["coherent"] = pools["coherent"]
    sets["result"] = [_describe_result(row, is_fished) for row in sets.itertuples()]

    columns = ["result"]
    if "pooled" in reader.tables:
        columns.append("pooled_discoveries")
    if not (status["status"] == Status.POOLED).any():
        columns += ["fishable_tissues", "discoveries", "core_tissues", "best_jaccard"]
    table = sets.astype(dict.fromkeys(["discoveries", "pooled_discoveries"], "Int64"))
    table = table[columns].reset_index()
    return table if is_fished else table.drop(columns="discoveries")


def _describe_result(row: Any, is_fished: bool) -> str:
    """Return a short label for one bait set's outcome, such as "discoveries" or "not fishable".

    `row` has its counts over all tissues, from `summarize_bait_sets`. `is_fished` is False for a
    run that only probed whether the bait is fishable.
    """
    if row.is_skipped:
        return f"skipped: {row.baits_found} usable genes"
    if not row.usable_tissues:
        return "failed"
    if row.pooled_discoveries > 0 or (is_fished and row.discoveries > 0):
        return "discoveries"
    if row.pooled_core_discoveries >= 0 or row.core_tissues:
        return "core only"
    if row.pooled_discoveries == 0 or row.fishable_tissues:
        return "no discovery" if is_fished else "fishable"
    if pd.isna(row.coherent):
        return "not fishable"
    return "leads only" if row.coherent else "not coherent"
