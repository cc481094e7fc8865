"""Hypergeometric tests of gene sets among chosen genes, and clustering of tissues by the result."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from distfish.core.genes import BaitSet, GeneIndex, get_gene_names
from distfish.core.statistics import compute_q_values

MAX_Q_VALUE = 0.05
"""Tissues are clustered by the gene sets that reach this q-value."""
MAX_CLUSTER_DISTANCE = 0.5
"""Tissues that join at up to this cosine distance share a cluster."""


class GeneSets:
    """Many gene sets as one sparse matrix, so that each distinct gene is looked up only once."""

    def __init__(self, sets: Collection[BaitSet]) -> None:
        """Store `sets` as their names, their distinct genes and a sparse set × gene matrix."""
        columns: dict[tuple[str, ...], int] = {}
        indices = [columns.setdefault(gene, len(columns)) for item in sets for gene in item.genes]
        offsets = np.cumsum([0, *map(len, sets)])
        self.names = np.array([gene_set.name for gene_set in sets], object)
        self.genes = BaitSet("gene sets", tuple(columns))
        self._membership = sparse.csr_array((np.ones(len(indices), bool), indices, offsets))

    def build_membership(self, genes: pd.DataFrame) -> sparse.csc_array:
        """Return whether each set has each row of `genes`, shape (set_count, len(genes)).

        Genes are matched by `gene` and `symbol`, in the same way as bait genes.
        """
        row_by_name = GeneIndex(genes).match_bait(self.genes).gene_rows
        rows = np.array([row_by_name.get(gene[0], -1) for gene in self.genes.genes])
        matched = np.flatnonzero(rows >= 0)
        entries = (np.ones(len(matched), bool), (matched, rows[matched]))
        return (self._membership @ sparse.csr_array(entries, (len(rows), len(genes)))).tocsc()


def compute_tissue_enrichment(
    candidates: pd.DataFrame, genes: pd.DataFrame, sets: GeneSets, top: int | None, sizes: range
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield (bait set, table of gene set enrichment tests) for one tissue, omitting empty tables.

    `candidates` has the scored non-bait genes of each bait set and method, sorted by rank, and
    `genes` has each of those genes once. The `top` genes of each method, or the discoveries if
    `top` is None, are tested against all its candidates. One of `sets` is tested if its number of
    candidates is in `sizes`.
    """
    membership = sets.build_membership(genes)
    candidates = candidates.assign(column=pd.Index(genes["gene"]).get_indexer(candidates["gene"]))
    for bait_set, bait_rows in candidates.groupby("bait_set"):
        tables = []
        for method, rows in bait_rows.groupby("method"):
            is_chosen = np.arange(len(rows)) < top if top else rows["discovery"].to_numpy()
            chosen = np.full(len(rows), None)
            chosen[is_chosen] = get_gene_names(rows[is_chosen]).to_numpy()
            if pd.notna(chosen).any():
                submatrix = membership[:, rows["column"]]
                table = _test_directions(submatrix, sets.names, chosen, rows, sizes)
                tables.append(table.assign(method=method))
        if any(map(len, tables)):
            yield bait_set, pd.concat(tables)


def compute_enrichment(
    membership: sparse.csc_array, set_names: np.ndarray, chosen: np.ndarray, sizes: range
) -> pd.DataFrame:
    """Test each gene set whose number of tested genes is in `sizes`, and sort the rows by p-value.

    `membership` is boolean, shape (set_count, gene_count), and `set_names` names its rows. `chosen`
    has shape (gene_count,): the name of each chosen gene, and None for the other tested genes.

    With N tested genes, n chosen and K in the set, of which k are chosen, p = P(X ≥ k) for
    X ~ Hypergeometric(N, K, n); q is Benjamini and Hochberg's.
    """
    chosen_indices = np.flatnonzero(pd.notna(chosen))
    chosen_count = len(chosen_indices)
    size = membership.sum(axis=1).astype(np.int64)
    set_indices = np.flatnonzero((size >= sizes.start) & (size < sizes.stop))
    size = size[set_indices]
    hits = membership[:, chosen_indices].tocsr()[set_indices]
    overlap = np.diff(hits.indptr).astype(np.int64)

    # Thousands of sets share a few hundred (size, overlap) pairs, and each tail is slow to sum.
    _, first, inverse = np.unique(size * (chosen_count + 1) + overlap, True, True)
    p_values = stats.hypergeom.sf(overlap[first] - 1, len(chosen), size[first], chosen_count)
    genes = chosen[chosen_indices][hits.indices].tolist()
    columns = {
        "gene_set": pd.array(set_names[set_indices], "str"),
        "overlap": overlap,
        "size": size,
        "chosen": chosen_count,
        "tested": len(chosen),
        "fold": overlap * len(chosen) / (size * max(chosen_count, 1)),
        "p_value": p_values[inverse],
        "q_value": compute_q_values(p_values[inverse]),
        "genes": pd.array([" ".join(genes[i:j]) for i, j in pairwise(hits.indptr)], "str"),
    }
    return _rank_sets(pd.DataFrame(columns))


def _test_directions(
    membership: sparse.csc_array,
    set_names: np.ndarray,
    chosen: np.ndarray,
    genes: pd.DataFrame,
    sizes: range,
) -> pd.DataFrame:
    """Test gene sets for enrichment among the chosen genes of each direction, with joint q-values.

    `membership` is boolean, shape (set_count, gene_count), with rows named `set_names` and a row of
    `genes` for each column. `chosen` has each chosen gene's name, and None for the other genes. The
    `direction` of `genes` is 1 with the bait and −1 against it, or 0 if that column is absent.
    Return a ranked row for each direction and each set whose size is in `sizes`.
    """
    directions = genes["direction"].to_numpy() if "direction" in genes else np.zeros(len(genes))
    tables = []
    for direction in np.unique(directions[pd.notna(chosen)])[::-1]:
        subset = np.where(directions == direction, chosen, np.array(None))
        table = compute_enrichment(membership, set_names, subset, sizes)
        tables.append(table.assign(direction=np.int8(direction)))
    table = pd.concat(tables)
    return _rank_sets(table.assign(q_value=compute_q_values(table["p_value"].to_numpy())))


def _rank_sets(tests: pd.DataFrame) -> pd.DataFrame:
    """Return `tests` sorted by `p_value` and `gene_set`, with a column `rank` that starts at 1."""
    tests = tests.sort_values(["p_value", "gene_set"], ignore_index=True, kind="stable")
    return tests.assign(rank=tests.index + 1)


def cluster_by_method(tests: pd.DataFrame) -> pd.DataFrame:
    """Cluster the tissues by their enriched gene sets, separately for each ranking method.

    `tests` has rows of the table `enrichment`. Return a row for each method and each tissue that
    has a significant set, with its position and height in the dendrogram, and its cluster number.
    """
    groups = list(tests.groupby("method")) or [("", tests)]
    return pd.concat(cluster_tissues(rows).assign(method=method) for method, rows in groups)


def cluster_tissues(tests: pd.DataFrame) -> pd.DataFrame:
    """Cluster the tissues that have a significant gene set in `tests`, rows of `enrichment`.

    A tissue's profile is −log10 p over the sets that are significant in any tissue. Profiles are
    joined by average linkage of cosine distances. The returned rows are the tree's leaves from left
    to right, each with the `height` at which it joins the previous one, which defines the tree.
    """
    if "direction" in tests:
        tests = tests.assign(gene_set=tests["gene_set"] + tests["direction"].astype(str))
    significant = tests[tests["q_value"] <= MAX_Q_VALUE]
    tests = tests[tests["gene_set"].isin(significant["gene_set"].unique())]
    tests = tests[tests["tissue"].isin(significant["tissue"].unique())]
    p_values = tests.pivot(index="tissue", columns="gene_set", values="p_value").fillna(1)
    leaves = positions = np.arange(len(p_values))
    heights = np.full(len(p_values), np.nan)
    if len(p_values) > 1:
        profiles = -np.log10(p_values.to_numpy().clip(min=np.finfo(float).tiny))
        tree = hierarchy.linkage(pdist(profiles, "cosine"), "average", optimal_ordering=True)
        leaves = hierarchy.leaves_list(tree)
        heights[1:] = squareform(hierarchy.cophenet(tree))[leaves[:-1], leaves[1:]]
    clusters = 1 + np.cumsum(heights > MAX_CLUSTER_DISTANCE, dtype=np.int64)
    table = pd.DataFrame({"tissue": p_values.index[leaves]})
    return table.assign(position=positions, height=heights, cluster=clusters)
