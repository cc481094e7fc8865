"""Tables that compare each discovery across the tissues of a fishing run."""

import numpy as np
import pandas as pd

from distfish.analyses.fishing.cores import read_verdicts, select_comparable_tissues
from distfish.analyses.fishing.differences import Pattern
from distfish.core.schemas import KEYS, STATUS, TableReader

_GENE_KEYS = ["bait_set", "gene"]


def read_discoveries(
    reader: TableReader, bait_set: str | None = None, columns: list[str] | None = None
) -> pd.DataFrame:
    """Return the rows of `cfr` that are discoveries, for `bait_set` (None for all).

    Only the partitions that have a discovery are opened.
    """
    table = reader.require_table("cfr")
    status = reader.read(STATUS, bait=bait_set, columns=["discoveries"])
    pairs = set(status[status["discoveries"] > 0].set_index(list(KEYS)).index)
    return reader.read(table, bait=bait_set, columns=columns, where="discovery", pairs=pairs)


def rank_discoveries(reader: TableReader, bait_set: str) -> pd.DataFrame:
    """Return one row for each gene that `bait_set` discovered in any tissue, best first.

    Genes are sorted by descending number of tissues that found them, and then by mean rank.
    """
    genes = aggregate_discoveries(reader, bait_set)
    return genes.sort_values(["found_in", "rank"], ascending=[False, True], kind="stable")


def aggregate_discoveries(reader: TableReader, bait_set: str | None) -> pd.DataFrame:
    """Return one row for each bait set and discovered gene, summarised over the tissues.

    `bait_set` is None for all. A row has the tissues that found the gene, its mean rank, its
    direction, and its `pattern`: shared, specific to a tissue, or undecided. Discoveries made with
    a subset of the bait count only if the whole bait is fishable in no tissue, and have
    `from_core`. Without the table `patterns`, as in an incomplete run, no gene is specific.
    """
    # The `cfr` table of early runs has no `direction`.
    schema = reader.read(reader.require_table("cfr"), pairs=()).columns
    columns = [name for name in ("gene", "symbol", "rank", "direction") if name in schema]
    rows = read_discoveries(reader, bait_set, columns)
    tissues = select_comparable_tissues(read_verdicts(reader, STATUS, bait_set))
    rows = rows.merge(tissues[list(KEYS)].assign(from_core=~tissues["fishable"]))
    genes = rows.groupby(_GENE_KEYS).agg(
        symbol=("symbol", "first"),
        found_in=("tissue", "size"),
        tissues=("tissue", ", ".join),
        rank=("rank", "mean"),
        from_core=("from_core", "any"),
    )
    patterns = np.where(genes["found_in"] > 1, Pattern.SHARED, Pattern.UNDECIDED)
    genes.insert(2, "pattern", patterns.astype(object))
    if "direction" in columns:
        genes["direction"] = np.sign(rows.groupby(_GENE_KEYS)["direction"].sum()).astype(np.int8)
    if "patterns" in reader.tables:
        tests = reader.read("patterns", bait=bait_set).set_index(_GENE_KEYS)
        genes["pattern"] = tests["pattern"].reindex(genes.index).fillna(genes["pattern"])
        genes["difference_q_value"] = tests["q_value"]
    return genes.reset_index()


def build_across_tissues_table(reader: TableReader, bait_set: str | None) -> pd.DataFrame:
    """Return one row for each discovery of `bait_set` (None for all), with its CFR by tissue.

    Besides the tissues that found the gene, there is a column `cfr:<tissue>` for each tissue in
    which the whole bait was fished or, if there is none, in which a subset of it was.
    """
    genes = aggregate_discoveries(reader, bait_set).drop(columns="rank")
    if len(genes):
        gene_ids = genes["gene"].unique()
        cfr = reader.read("cfr", bait=bait_set, columns=["gene", "cfr"], genes=gene_ids)
        tissues = select_comparable_tissues(read_verdicts(reader, STATUS, bait_set))
        cfr = cfr.merge(tissues[list(KEYS)]).pivot(index=_GENE_KEYS, columns="tissue", values="cfr")
        genes = genes.join(cfr.add_prefix("cfr:"), on=_GENE_KEYS)
    sort_keys = ["bait_set", "found_in", "tissues"]
    return genes.sort_values(sort_keys, ascending=[True, False, True], ignore_index=True)
