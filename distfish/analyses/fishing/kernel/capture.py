"""Rounds of fishing: shuffle the candidates, split them into sub-pools, embed, cluster, count."""

from typing import Any, NamedTuple

import numpy as np

from distfish.analyses.fishing.alignment import make_aligned_zeros
from distfish.analyses.fishing.kernel import affinity, kmeans, spectral
from distfish.analyses.fishing.kernel.affinity import GeneTable
from distfish.analyses.fishing.kernel.lanes import (
    LANES,
    fma,
    is_any_gt,
    load,
    select_eq,
    select_gt,
    splat,
    store,
)
from distfish.analyses.fishing.kernel.products import ROWS
from distfish.analyses.fishing.kernel.random import draw_uniform, reseed_state
from distfish.analyses.jit import compile_cached, compile_inline

_NO_CLUSTER = -2.0


class RoundCounts(NamedTuple):
    """The counts and statistics of a range of rounds."""

    captures: np.ndarray
    """Shape (candidate_count,): the number of rounds in which each was in the bait's cluster."""
    bait_captures: np.ndarray
    """Shape (bait_count,): the number of sub-pools in which each bait gene was in that cluster."""
    jaccard: np.ndarray
    """Shape (round_count, subpool_count): the Jaccard index of the bait and its cluster."""
    tightness: np.ndarray
    """Shape (round_count, subpool_count): that cluster's sum of squares divided by the total."""


class LastSubpool(NamedTuple):
    """The embedding and clusters of the last sub-pool that was solved, with the bait first."""

    points: np.ndarray
    """Shape (eigenvector_count, gene_count): the embedding."""
    labels: np.ndarray
    """Shape (gene_count,): each gene's cluster, or -1 if it has no affinity to any other gene."""
    members: np.ndarray
    """Shape (gene_count,): indices into the bait followed by the candidates."""


class _Batch(NamedTuple):
    """The sub-pools that are solved together, one in each lane, and their working memory."""

    members: np.ndarray
    """Shape (width, LANES): row indices of `GeneTable.table`."""
    origins: np.ndarray
    """Shape (LANES, 2): each lane's round index and sub-pool index."""
    states: np.ndarray
    """Shape (LANES + 1, 1): the random state of each lane, and then that of the shuffle."""
    points: np.ndarray
    """Shape (row_count, width, LANES): the embeddings, as `kmeans` describes them."""
    statistics: np.ndarray
    """Shape (3, LANES): the label of the bait's cluster, its Jaccard index and its tightness."""
    matrices: affinity.Buffers
    lanczos: spectral.Buffers
    clustering: kmeans.Buffers


def run_rounds(
    genes: GeneTable,
    *,
    rounds: range,
    seed: int,
    subpool_count: int,
    max_subpools: int | None = None,
    mask: np.ndarray | None = None,
    eigenvector_count: int = 2,
    cluster_count: int = 2,
) -> tuple[RoundCounts, LastSubpool]:
    """Run the fishing `rounds`, and return the capture counts and the last sub-pool's clustering.

    Each round shuffles the candidates (the genes outside the bait) and splits them into
    `subpool_count` sub-pools of near-equal size. The first `max_subpools` (by default, all) are
    each embedded with the bait on `eigenvector_count` eigenvectors, and split into `cluster_count`
    clusters. A gene is captured if it is in the cluster with the most bait genes. A round's random
    numbers depend only on `seed` and on its index.

    With `mask`, shape (candidate_count,), sub-pools without a selected candidate are skipped. That
    does not change the counts of the selected candidates.
    """
    padding = len(genes.table) - 1
    candidate_count = padding - genes.bait_count
    if not 1 <= subpool_count <= candidate_count:
        raise ValueError(f"subpool_count must be from 1 to {candidate_count}, not {subpool_count}.")
    if mask is not None and len(mask) != candidate_count:
        raise ValueError(f"mask has {len(mask)} entries for {candidate_count} candidates.")
    size = genes.bait_count + -(-candidate_count // subpool_count)
    width = size + -size % ROWS
    shape = (len(rounds), min(max_subpools or subpool_count, subpool_count))
    captures = np.zeros(padding + 1, np.int32)
    jaccard, tightness = np.zeros(shape, np.float32), np.ones(shape, np.float32)
    counts = RoundCounts(captures, captures, jaccard, tightness)
    row_count = eigenvector_count + 1
    points = make_aligned_zeros(row_count + -row_count % kmeans.UNROLL, width, LANES)
    batch = _Batch(
        np.tile(np.arange(width, dtype=np.int32).clip(max=padding)[:, None], LANES),
        np.zeros((LANES, 2), np.int64),
        np.zeros((LANES + 1, 1), np.uint64),
        points,
        make_aligned_zeros(3, LANES),
        affinity.Buffers.allocate(width, genes),
        spectral.Buffers.allocate(width, eigenvector_count),
        kmeans.Buffers.allocate(points, cluster_count),
    )
    is_needed = np.zeros(padding, bool)
    is_needed[genes.bait_count :] = True if mask is None else mask
    order = np.empty(candidate_count, np.int32)
    plan = (seed, rounds.start, subpool_count)
    lane = _run_subpools(genes, plan, order, is_needed, batch, counts)
    is_gene = batch.members[:, lane] < padding
    embedding = points[1:row_count, is_gene, lane]
    labels = batch.clustering.result[is_gene, lane]
    bait, captures = np.split(captures[:padding], [genes.bait_count])
    counts = counts._replace(captures=captures, bait_captures=bait)
    return counts, LastSubpool(embedding, labels, batch.members[is_gene, lane])


@compile_inline
def _count_label(labels: np.ndarray, gene_count: int, label: Any) -> Any:
    """Return the number of genes among `labels[:gene_count]` that have `label`, in each lane."""
    count = splat(0.0)
    for gene in range(gene_count):
        count = count + select_eq(load(labels, gene), label, 1.0, 0.0)
    return count


@compile_inline
def _find_bait_cluster(labels: np.ndarray, bait_count: int, cluster_count: int) -> Any:
    """Return the label of the cluster with the most bait genes, in each lane.

    `labels` has shape (width, LANES), with the bait first. The smaller cluster wins a tie. If the
    sizes tie too, the label is `_NO_CLUSTER`.
    """
    best, max_hits, best_size = splat(_NO_CLUSTER), splat(0.0), splat(0.0)
    for index in range(cluster_count):
        label = splat(np.float32(index))
        hits = _count_label(labels, bait_count, label)
        size = _count_label(labels, len(labels), label)
        if_tied = select_gt(best_size, size, label, select_eq(best_size, size, _NO_CLUSTER, best))
        best = select_gt(hits, max_hits, label, select_eq(hits, max_hits, if_tied, best))
        best_size = select_eq(best, label, size, best_size)
        max_hits = select_gt(hits, max_hits, hits, max_hits)
    return best


@compile_inline
def _sum_squares(points: np.ndarray, labels: np.ndarray, label: Any) -> Any:
    """Return the sum of squared distances of the genes with `label` from their mean, in each lane.

    `points` has shape (row_count, width, LANES), with the coordinates from row 1 on. `labels` has
    shape (width, LANES).
    """
    scatter, size = splat(0.0), _count_label(labels, len(labels), label)
    for axis in range(1, len(points)):
        sums = squares = splat(0.0)
        for gene in range(len(labels)):
            value = select_eq(load(labels, gene), label, load(points[axis], gene), 0.0)
            sums, squares = sums + value, fma(value, value, squares)
        scatter = scatter + squares - sums * sums / size
    return select_gt(scatter, 0.0, scatter, 0.0)


@compile_inline
def _solve_batch(genes: GeneTable, batch: _Batch, lane_count: int, counts: RoundCounts) -> None:
    """Embed and cluster the sub-pools in the first `lane_count` lanes of `batch`; update `counts`.

    Each gene in the cluster with the most bait genes gains one capture. That cluster's Jaccard
    index with the bait and its tightness (its fraction of the total sum of squares) are recorded
    too.
    """
    members, points, labels = batch.members, batch.points, batch.clustering.result
    # Unused lanes repeat lane 0, so they converge when it does and add no iterations.
    for lane in range(lane_count, LANES):
        batch.states[lane, 0] = batch.states[0, 0]
        for gene in range(len(members)):
            members[gene, lane] = members[gene, 0]
    affinity.fill_affinities(batch.matrices, genes, members)
    is_embedded = spectral.embed_subpools(batch.matrices.bands, points, batch.lanczos, batch.states)
    kmeans.cluster_points(points, len(batch.lanczos.weights), batch.clustering, batch.states)
    label = _find_bait_cluster(labels, genes.bait_count, len(batch.clustering.centres))
    label = select_gt(is_embedded, 0.0, label, _NO_CLUSTER)

    overlap = _count_label(labels, genes.bait_count, label)
    union = _count_label(labels, len(labels), label) - overlap + splat(np.float32(genes.bait_count))
    tightness = _sum_squares(points, labels, label) / _sum_squares(points, points[0], splat(1.0))
    statistics = batch.statistics
    for row, values in enumerate((label, overlap / union, tightness)):
        store(statistics, row, values)
    for lane in range(lane_count):
        if statistics[0, lane] != _NO_CLUSTER:
            round_index, subpool = batch.origins[lane, 0], batch.origins[lane, 1]
            counts.jaccard[round_index, subpool] = statistics[1, lane]
            counts.tightness[round_index, subpool] = statistics[2, lane]
    for gene in range(len(labels)):
        is_captured = is_any_gt(_count_label(labels[gene:], 1, label), 0.0)
        for lane in range(lane_count if is_captured else 0):
            counts.captures[members[gene, lane]] += labels[gene, lane] == statistics[0, lane]


@compile_cached
def _run_subpools(
    genes: GeneTable,
    plan: tuple[int, int, int],
    order: np.ndarray,
    is_needed: np.ndarray,
    batch: _Batch,
    counts: RoundCounts,
) -> int:
    """Run rounds of fishing, eight sub-pools at a time, and add their results to `counts`.

    `plan` is `(seed, first_round, subpool_count)`. The shape of `counts.jaccard` gives the number
    of rounds, and of sub-pools to cluster in each. A sub-pool is skipped unless `is_needed`,
    shape (bait_count + candidate_count,), marks one of its candidates. `order`,
    shape (candidate_count,), is scratch space for the shuffle. Return the lane of `batch` that
    holds the last sub-pool.
    """
    seed, first_round, subpool_count = plan
    bait_count, size, state = genes.bait_count, len(order), batch.states[LANES]
    round_count, limit = counts.jaccard.shape
    round_index, subpool, last_lane, round_seed = -1, limit, 0, 0
    while True:
        lane = 0
        while lane < LANES and (subpool < limit or round_index + 1 < round_count):
            if subpool == limit:
                round_index, subpool = round_index + 1, 0
                reseed_state(state, seed, first_round + round_index)
                _shuffle_prefix(order, bait_count, limit * size // subpool_count, state)
                round_seed = int(np.int64(state[0] >> np.uint64(1)))
            start, stop = subpool * size // subpool_count, (subpool + 1) * size // subpool_count
            if _has_needed_gene(order[start:stop], is_needed):
                reseed_state(batch.states[lane], round_seed, subpool)
                batch.origins[lane, 0], batch.origins[lane, 1] = round_index, subpool
                for gene in range(bait_count, len(batch.members)):
                    index = start + gene - bait_count
                    batch.members[gene, lane] = order[index] if index < stop else bait_count + size
                last_lane, lane = lane, lane + 1
            subpool += 1
        if not lane:
            return last_lane
        _solve_batch(genes, batch, lane, counts)


@compile_inline
def _shuffle_prefix(order: np.ndarray, first: int, count: int, state: np.ndarray) -> None:
    """Fill `order` with consecutive integers from `first`, and shuffle it partially.

    After `count` Fisher–Yates steps with the random `state`, `order[:count]` is a uniform random
    sample of these integers.
    """
    for index in range(len(order)):
        order[index] = first + index
    for index in range(count):
        other = index + int(draw_uniform(state) * (len(order) - index))
        order[index], order[other] = order[other], order[index]


@compile_inline
def _has_needed_gene(gene_indices: np.ndarray, is_needed: np.ndarray) -> bool:
    """Return `is_needed[gene_indices].any()`, without allocating."""
    result = False
    for index in range(len(gene_indices)):
        result |= is_needed[gene_indices[index]]
    return result
