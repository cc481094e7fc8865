"""Lookup of the cores that replaced a bait, so that no figure or table credits the whole bait."""

from typing import Any

import pandas as pd

from distfish.analyses.fishing.cores import read_verdicts
from distfish.core.schemas import BAIT_SETS, OVERALL, STATUS
from distfish.results.presenters import get_presenter
from distfish.results.presenters.fishing.presenter import ProbePresenter
from distfish.store.reader import ResultReader


def read_tissue_cores(reader: ResultReader, bait_set: str) -> dict[str, Any]:
    """Return, by tissue name, the status rows of the tissues that used a core of `bait_set`.

    A core is a tightly co-expressed subset that replaces the whole bait. Each row is a named tuple
    whose `core` names those genes. The result is empty for an analysis that probes no bait.
    """
    if not isinstance(get_presenter(reader), ProbePresenter):
        return {}
    verdicts = read_verdicts(reader, STATUS, bait_set)
    return {row.tissue: row for row in verdicts.itertuples() if row.core}


def read_pool_core(reader: ResultReader, bait_set: str) -> Any | None:
    """Return the row of `bait_set` in `bait_sets` if the pooled tissues used a core, or else None.

    A core is a tightly co-expressed subset that replaces the whole bait. The row is a named tuple
    whose `core` names those genes.
    """
    if "pooled" not in reader.tables:
        return None
    verdicts = read_verdicts(reader, BAIT_SETS, bait_set)
    return next((row for row in verdicts.itertuples() if row.core), None)


def read_cores(reader: ResultReader, bait_set: str) -> dict[str, Any]:
    """Return the status rows in which a core replaced `bait_set`, by tissue ("all" for the pool).

    A core is a tightly co-expressed subset of the bait. Each row is a named tuple whose `core`
    names those genes.
    """
    cores = read_tissue_cores(reader, bait_set)
    pool_core = read_pool_core(reader, bait_set)
    return cores if pool_core is None else cores | {OVERALL: pool_core}


def add_core_column(reader: ResultReader, bait_set: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the column `core`: the subset of `bait_set` used in each row's `tissue`.

    It has comma-separated gene names, or "" where no subset replaced the whole bait.
    """
    cores = {tissue: row.core for tissue, row in read_cores(reader, bait_set).items()}
    return rows.assign(core=[cores.get(tissue, "") for tissue in rows["tissue"]])
