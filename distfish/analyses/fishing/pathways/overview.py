"""The table `overview`: discoveries by bait set and tissue, with bait sets grouped into modules."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from distfish.analyses.fishing import across
from distfish.analyses.fishing.cores import read_verdicts
from distfish.core.schemas import BAIT_SETS, KEYS, OVERALL, STATUS, TableReader

MIN_MODULE_SIMILARITY = 0.5
"""The mean Dice coefficient at which two groups of bait sets are merged into one module."""
_VERDICT_COLUMNS = ["fishable", "core", "baits_used", "discoveries"]


def read_pool_and_tissue_discoveries(reader: TableReader) -> pd.DataFrame:
    """Return the `gene`, `symbol` and `rank` of the pool's discoveries, then of each tissue's."""
    columns = ["gene", "symbol", "rank"]
    tables = [_drop_shadowed_tissue(reader, across.read_discoveries(reader, columns=columns))]
    if "pooled" in reader.tables:
        bait_sets = reader.read(BAIT_SETS).query("discoveries > 0")["bait_set"]
        pairs = {(bait_set, OVERALL) for bait_set in bait_sets}
        tables.insert(0, reader.read("pooled", columns=columns, where="discovery", pairs=pairs))
    return pd.concat([rows for rows in tables if len(rows)] or tables[:1], ignore_index=True)


def load_overview(reader: TableReader) -> pd.DataFrame:
    """Return the table `overview`: the probe result and discovery count by bait set and tissue.

    It also groups bait sets into modules by the overlap of their used bait genes and discoveries.
    The stored table is returned, unless it is missing or has an old format; then it is computed.
    """
    if "overview" in reader.tables:
        stored = reader.read("overview")
        if "core" in stored:  # The table of format 2 counts a core as its whole bait set.
            return stored
    pairs = read_verdicts(reader, STATUS).query("status != 'pooled'")
    gene_tables = [read_pool_and_tissue_discoveries(reader)]
    if "pooled" in reader.tables:
        pools = read_verdicts(reader, BAIT_SETS).query("tissues > 1")
        pools = pools[["bait_set", *_VERDICT_COLUMNS]].assign(tissue=OVERALL)
        pairs = pd.concat([pools, _drop_shadowed_tissue(reader, pairs)])
    for name in {"bait", "pooled_bait"} & set(reader.tables):
        used = reader.read(name, columns=["gene", "status"]).query("status == 'used'")
        gene_tables.append(_drop_shadowed_tissue(reader, used) if name == "bait" else used)
    genes = pd.concat(rows[[*KEYS, "gene"]] for rows in gene_tables)
    records = []
    for tissue, rows in genes.merge(pairs.query("discoveries > 0")).groupby("tissue"):
        gene_sets = {bait_set: set(ids) for bait_set, ids in rows.groupby("bait_set")["gene"]}
        for bait_set, (module, similarity) in assign_modules(gene_sets).items():
            records.append((bait_set, tissue, module, similarity))
    members = pd.DataFrame(records, columns=[*KEYS, "module", "similarity"])
    members["module_sets"] = members.groupby(["tissue", "module"])["module"].transform("size")
    table = pairs[[*KEYS, *_VERDICT_COLUMNS]].merge(members, how="left")
    table = table.astype({"similarity": float, "module_sets": float})
    table = table.fillna({"module": "", "module_sets": 0}).astype({"module_sets": int})
    return table.sort_values(list(KEYS), ignore_index=True)


def _drop_shadowed_tissue(reader: TableReader, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the per-tissue `rows` without those of a real tissue named `all`, if the run pools.

    The pool's results are stored under that name, so the two would be confused.
    """
    return rows[rows["tissue"] != OVERALL] if "pooled" in reader.tables else rows


def assign_modules(gene_sets: Mapping[str, set[str]]) -> dict[str, tuple[str, float]]:
    """Cluster `gene_sets` by Dice coefficient, and return each set's module and similarity.

    A module is named after its largest set. A set's similarity is its mean coefficient with the
    module's other sets, or NaN if there are none. Average linkage keeps a chain of pairwise similar
    sets from becoming one module.

    >>> assign_modules({"a": set("ABCDEF"), "b": set("CDEF"), "c": set("FXY")})
    {'a': ('a', 0.8), 'b': ('a', 0.8), 'c': ('c', nan)}
    """
    names = sorted(gene_sets, key=lambda name: (-len(gene_sets[name]), name))
    if len(names) < 2:
        return {name: (name, math.nan) for name in names}
    from scipy import sparse  # SciPy is slow to import.
    from scipy.cluster import hierarchy

    sizes = np.array([len(gene_sets[name]) for name in names])
    columns = np.unique_inverse([gene for name in names for gene in gene_sets[name]])[1]
    membership = sparse.csr_array((np.ones(len(columns)), columns, np.r_[0, sizes.cumsum()]))
    dice = 2 * (membership @ membership.T).toarray() / np.add.outer(sizes, sizes)
    tree = hierarchy.average(1 - dice[np.triu_indices(len(names), 1)])
    labels = hierarchy.fcluster(tree, 1 - MIN_MODULE_SIMILARITY, "distance")
    modules = {}
    for index, name in enumerate(names):
        members = np.flatnonzero(labels == labels[index])
        others = dice[index, members[members != index]]
        modules[name] = (names[members[0]], float(others.mean()) if len(others) else math.nan)
    return modules
