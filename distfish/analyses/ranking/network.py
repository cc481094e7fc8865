"""Scores as in GIANT (Greene et al. 2015), in one pass over a network's edges."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex, format_examples

CITATION = "Greene CS et al. (2015), Nature Genetics 47:569–576, for GIANT."


def score_network(
    edges: Iterable[pd.DataFrame], genes: pd.DataFrame, baits: Mapping[str, BaitSet]
) -> pd.DataFrame:
    """Return scores with a row for each gene and a column for each of `baits`.

    A score is the mean edge weight to the bait, divided by the mean weight to all other nodes.
    ``edges`` are undirected, and come in tables with the categories ``first`` and ``second``, and
    ``weight``. An edge that is not listed has weight 0. Genes outside the network get NaN.
    """
    # Bait genes that the matrix lacks count too, so scores do not depend on the other tissues.
    index = GeneIndex(genes)
    missing = (
        item for bait in baits.values() for item in index.match_bait(bait).missing_genes.items()
    )
    absent = {gene for gene, reason in missing if reason == "absent"}
    genes = pd.concat([genes, pd.DataFrame({"gene": sorted(absent)})], ignore_index=True)
    index = GeneIndex(genes)
    gene_count = len(genes)
    membership = sparse.lil_array((gene_count + 1, len(baits)))
    for column, bait in enumerate(baits.values()):
        membership[index.match_bait(bait).rows, column] = 1
    membership = membership.tocsr()
    node_rows: dict[str, int] = {}

    def locate_nodes(nodes: pd.Series) -> np.ndarray:
        """Return each node's row in `genes`. All unknown nodes share the row `gene_count`."""
        names = nodes.cat.categories.tolist()
        new_names = [name for name in names if name not in node_rows]
        matches = index.match_bait(BaitSet.from_names("nodes", new_names)).gene_rows
        node_rows.update((name, matches.get(name.strip(), gene_count)) for name in new_names)
        return np.asarray(np.array([node_rows[name] for name in names], np.int32)[nodes.cat.codes])

    bait_sums, degrees = np.zeros(membership.shape), np.zeros(gene_count + 1)
    for chunk in edges:
        first, second = locate_nodes(chunk["first"]), locate_nodes(chunk["second"])
        weights = np.where(first == second, 0.0, chunk["weight"])
        for ends in ((first, second), (second, first)):
            adjacency = sparse.coo_array((weights, ends), shape=(gene_count + 1, gene_count + 1))
            degrees += adjacency.sum(axis=1)
            bait_sums += (adjacency @ membership).toarray()

    bait_node_counts = (degrees[:-1] > 0) @ membership[:gene_count]
    if not bait_node_counts.any():
        raise InputError(
            f"No bait gene is in the network. It has ids like {format_examples(node_rows)}, and "
            f"the matrix has {format_examples(genes['gene'])}.",
            "Translate the network's ids with --network-ids.",
        )
    with np.errstate(invalid="ignore"):
        ratios = bait_sums[:-1] / bait_node_counts / (degrees[:-1, None] / (len(node_rows) - 1))
    return pd.DataFrame(ratios, index=genes["gene"], columns=list(baits))
