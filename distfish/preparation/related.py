"""Find samples that are too alike to be independent: copies, and samples of one unnamed donor.

Such samples keep their values. The test of single genes gives each group one random sign.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np

from distfish.preparation.duplicate_samples import MAX_COPY_COUNT
from distfish.preparation.ranks import MAD_TO_STANDARD_DEVIATION, normalize_rows

GENE_COUNT, MIN_GENE_COUNT = 2000, 200
"""Samples are compared in this many genes, and not compared in fewer than the minimum."""
MIN_SIMILARITY, MIN_Z_SCORE = 0.2, 6.0
"""The minimum cosine of related samples, and its minimum z-score among the cosines of all pairs.
A false match only makes the test slightly conservative."""
COPY_SIMILARITY = 0.7
"""Two samples with at least this cosine are copies, regardless of the other pairs' cosines."""
_BLOCK_SIZE = 512


def group_related_samples(profiles: np.ndarray) -> np.ndarray:
    """Return a group index for each column of one tissue's genes × samples `profiles`.

    Samples share an index if their cosine is so high that they are copies or come from one donor. A
    group of over `MAX_COPY_COUNT` + 1 samples is taken to be a biological condition, and its
    samples stay separate. With fewer than `MIN_GENE_COUNT` genes, no samples are grouped.
    """
    sample_count = profiles.shape[1]
    groups = np.arange(sample_count)
    if len(profiles) < MIN_GENE_COUNT:
        return groups
    columns = _normalize_columns(profiles[_shuffle_genes(len(profiles))[:GENE_COUNT]])
    for start in range(0, sample_count, _BLOCK_SIZE):
        similarity = columns[:, start : start + _BLOCK_SIZE].T @ columns
        is_related = similarity >= _choose_threshold(similarity)
        counts = is_related.sum(axis=1)  # Each sample counts itself.
        for row in np.flatnonzero((counts > 1) & (counts <= MAX_COPY_COUNT + 1)):
            groups[np.isin(groups, groups[is_related[row]])] = groups[start + row]
    is_condition = np.bincount(groups)[groups] > MAX_COPY_COUNT + 1
    groups[is_condition] = sample_count + np.flatnonzero(is_condition)
    return np.unique(groups, return_inverse=True)[1]


def match_across_tissues(
    profiles: np.ndarray,
    squared_norms: np.ndarray,
    edges: np.ndarray,
    donor_ids: np.ndarray,
    bulk_tissues: Sequence[int],
) -> tuple[np.ndarray, np.ndarray]:
    """Find samples of different tissues that are so similar as to be copies or of one donor.

    Return their column indices, shape (pair_count, 2), and their cosines. `profiles` is genes ×
    samples of all tissues, with tissue i in the columns `edges[i]:edges[i + 1]`. `squared_norms`,
    genes × tissues, is positive where a tissue has the gene. `donor_ids` has each column's donor.

    Only pairs of the tissue indices `bulk_tissues` are searched, and only those with no donor id in
    common: the others name their donors alike.
    """
    columns = [slice(*bounds) for bounds in pairwise(edges)]
    tissue_donors = [set(donor_ids[tissue_columns].tolist()) for tissue_columns in columns]
    genes = _shuffle_genes(len(profiles))
    genes = genes[
        np.argsort(-np.count_nonzero(squared_norms[genes], axis=1), kind="stable")[:GENE_COUNT]
    ]
    is_measured = squared_norms[genes] > 0

    @lru_cache(len(columns))  # Most pairs of tissues have all of these genes in common.
    def select_columns(tissue_index: int, common_mask: bytes) -> np.ndarray:
        """Return one tissue's samples as unit-length columns over the selected genes.

        `common_mask` is a boolean mask of `genes`, as bytes so that the result can be cached.
        """
        common = genes[np.frombuffer(common_mask, bool)]
        return _normalize_columns(profiles[common, columns[tissue_index]])

    pairs, cosines = [np.empty((0, 2), int)], [np.empty(0)]
    for first, second in combinations(bulk_tissues, 2):
        if not tissue_donors[first].isdisjoint(tissue_donors[second]):
            continue
        is_common = is_measured[:, first] & is_measured[:, second]
        if is_common.sum() >= MIN_GENE_COUNT:
            blocks = (select_columns(tissue, is_common.tobytes()) for tissue in (first, second))
            neighbors, similarities = _find_mutual_neighbors(*blocks)
            pairs.append(neighbors + edges[[first, second]])
            cosines.append(similarities)
    return np.vstack(pairs), np.concatenate(cosines)


def merge_groups(labels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return consecutive group indices, equal where `labels` are or where `pairs` link positions.

    >>> merge_groups(np.array([7, 8, 7, 9, 5]), np.array([[2, 3]])).tolist()
    [1, 2, 1, 1, 0]
    """
    groups = labels.copy()
    for first, second in pairs:
        groups[groups == groups[second]] = groups[first]
    return np.unique(groups, return_inverse=True)[1]


def _find_mutual_neighbors(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index pairs and cosines of samples that are each other's nearest neighbour.

    `first` and `second` have two tissues' samples as unit-length columns. A pair is returned only
    if its cosine is far above those of typical pairs.
    """
    similarity = first.T @ second
    nearest = similarity.argmax(axis=1)
    rows = np.flatnonzero(similarity.argmax(axis=0)[nearest] == np.arange(len(nearest)))
    rows = rows[similarity[rows, nearest[rows]] >= _choose_threshold(similarity)]
    return np.column_stack([rows, nearest[rows]]), similarity[rows, nearest[rows]]


def _choose_threshold(similarity: np.ndarray) -> float:
    """Return the cosine from which two samples count as copies or as samples of one donor.

    It is `MIN_Z_SCORE` robust standard deviations of `similarity`, the cosines of all pairs,
    clipped to between `MIN_SIMILARITY` and `COPY_SIMILARITY`.
    """
    spread = MAD_TO_STANDARD_DEVIATION * np.median(np.abs(similarity))
    return float(np.clip(MIN_Z_SCORE * spread, MIN_SIMILARITY, COPY_SIMILARITY))


def _shuffle_genes(gene_count: int) -> np.ndarray:
    """Return a fixed pseudorandom permutation of `range(gene_count)`."""
    return np.random.default_rng(0).permutation(gene_count)


def _normalize_columns(values: np.ndarray) -> np.ndarray:
    """Return `values` as float32 columns of unit length, without centring them."""
    return normalize_rows(values.T, "cosine").T
