"""The dataset of the pool.

The tissues' profiles are concatenated, so a dot product is the mean of their signed correlations.
"""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import xarray as xr

from distfish.analyses.common import consensus
from distfish.analyses.common.joined import build_joint_arrays
from distfish.analyses.fishing.alignment import make_aligned_zeros, pad_column_count
from distfish.analyses.fishing.pooling import variables
from distfish.analyses.fishing.pooling.weights import estimate_null_moments
from distfish.analyses.fishing.profiles import (
    NULL_QUANTILES,
    PROFILES,
    SAMPLE_GROUP,
    SCALE,
    UNADJUSTED_PROFILES,
    to_profiles,
)
from distfish.core.expression import Expression
from distfish.core.modality import Modality, get_modality
from distfish.core.tasks import Arrays, derive_seed
from distfish.core.variables import (
    BASIS,
    DONOR,
    MEAN,
    STRATUM,
    WHITENED,
    DatasetAttributes,
    DeclaredArrays,
    make_dataset,
)
from distfish.preparation.parts import TissueParts, get_part_modality
from distfish.preparation.ranks import normalize_rows, rank_rows
from distfish.preparation.related import COPY_SIMILARITY, match_across_tissues, merge_groups

SKETCH_COLUMN_COUNT = 512
RANDOM_PAIR_COUNT = 4096
NULL_GENE_COUNT = 1000
NULL_QUANTILE = 0.99
_MAX_THREADS = 8


def extract_part(
    arrays: Arrays, sample_count: int, modality: Modality, has_several_tissues: bool
) -> Arrays:
    """Return the arrays of one tissue that are needed to pool it, with the profiles as int8.

    The profiles (a row of expression for each gene) are cut to `sample_count` columns.
    `has_several_tissues` means that the run has several tissues. The result then also has the
    whitened profiles, so that tissues are whitened in parallel rather than serially by the pool.
    """
    names: tuple[str, ...] = (MEAN, BASIS, STRATUM, DONOR, SAMPLE_GROUP)
    part = {name: arrays[name] for name in names if name in arrays}
    for name in (PROFILES, UNADJUSTED_PROFILES):
        part[name] = _quantize_int8(arrays[name][:, :sample_count])
    return part | {WHITENED: _whiten_part(part, modality)} if has_several_tissues else part


def _quantize_int8(rows: np.ndarray) -> np.ndarray:
    """Return `rows` as int8, each scaled so that its largest absolute value is 127.

    The rounding changes a correlation by less than 0.002.
    """
    rows = rows.astype(np.float32)
    rows *= 127 / np.abs(rows).max(axis=1, keepdims=True).clip(1e-9)
    return np.rint(rows, out=rows).astype(np.int8)


def _whiten_part(part: Arrays, modality: Modality) -> np.ndarray:
    """Return one tissue's whitened profiles as int8, shape (genes, samples).

    Whitening reduces the weight of the dominant principal components. `part` has the tissue's
    arrays. If they include whitened profiles, those are returned; otherwise they are computed with
    the ridge penalty of `modality`.
    """
    if WHITENED in part:
        return part[WHITENED]
    return _quantize_int8(
        consensus.derive_arrays(part[UNADJUSTED_PROFILES], modality.ridge)[WHITENED]
    )


@dataclass(frozen=True)
class PoolBuilder:
    """Builds the dataset of the pool from the outputs of `extract_part`.

    A gene's profile is 0 in a tissue that lacks it, and has unit length over the others. So its
    null correlations are no larger than those of a gene that is measured everywhere.
    """

    seed: int
    thread_count: int = field(compare=False, repr=False)
    """All tasks wait for this dataset, so the build uses the cores that would be idle."""

    def __call__(self, expression: Expression) -> xr.Dataset:
        """Return the pooled dataset of the tissues in `expression`, built on a thread pool."""
        assert isinstance(expression, TissueParts)
        with ThreadPoolExecutor(min(self.thread_count, _MAX_THREADS), "distfish") as executor:
            return self._build_dataset(expression, executor)

    def _build_dataset(self, expression: TissueParts, executor: Executor) -> xr.Dataset:
        """Concatenate the samples of all tissues in `expression` into one dataset for fishing.

        Besides the gene profiles, it has a random projection of them, null statistics of random
        gene pairs, the donor of each sample, and per-tissue arrays for ranking and for the
        p-values. `executor` runs the work on the tissues in parallel.
        """
        genes = expression.values.get_index("gene")
        parts = list(expression.parts.values())
        gene_indices = [genes.get_indexer(part["gene"]) for part in parts]
        sample_counts = expression.attributes["samples"]
        edges = np.r_[0, sample_counts.cumsum()]
        squared_norms, mean_ranks = np.zeros((2, len(genes), len(parts)))
        for index, (part, rows) in enumerate(zip(parts, gene_indices, strict=True)):
            squared_norms[rows, index] = sample_counts[index]
            mean_ranks[rows, index] = rank_rows(part[MEAN][None])[0] / len(rows)
        squared_norms /= squared_norms.sum(axis=1, keepdims=True)

        def concatenate_profiles(name: str) -> np.ndarray:
            """Concatenate the array `name` of all tissues along the samples, as int16.

            The shape is (genes, padded samples). Each row has the length `SCALE`, which the tissues
            that have the gene share by sample count, and is 0 in the other tissues.
            """
            result = make_aligned_zeros(len(genes), pad_column_count(edges[-1]), dtype=np.int16)

            def write_block(index: int, rows: np.ndarray) -> None:
                """Normalise and weight the values of tissue `index`, and write them to `result`.

                `rows` has the row of `result` for each of the tissue's genes.
                """
                block = normalize_rows(parts[index][name], "cosine")
                block *= (SCALE * np.sqrt(squared_norms[rows, index, None])).astype(np.float32)
                result[rows, edges[index] : edges[index + 1]] = np.rint(block, out=block)

            list(executor.map(write_block, range(len(parts)), gene_indices))
            return result

        def build_tissue_arrays(index: int, part: Arrays) -> DeclaredArrays:
            """Return the arrays that the pool keeps separately for tissue `index`, named by it.

            `part` has the arrays extracted from that tissue. The result has the whitened profiles
            and gene indices for ranking, and the removed factors and cells' samples for the
            p-values.
            """
            whitened = normalize_rows(_whiten_part(part, get_part_modality(part)), "cosine")
            part = {**part, WHITENED: whitened}
            arrays = build_joint_arrays(index, part, gene_indices[index], len(genes), self.seed)
            return arrays | {v.for_tissue(index): part[v] for v in (BASIS, STRATUM) if v in part}

        generator = np.random.default_rng(derive_seed(self.seed, "pool"))
        profiles = concatenate_profiles(PROFILES)
        sketch = _sketch_columns(profiles, generator)
        pairs = generator.integers(len(genes), size=(2, RANDOM_PAIR_COUNT))
        pairs = pairs[:, pairs[0] != pairs[1]]
        pair_products = _compute_pair_products(profiles, pairs, edges)
        sketch_products = _compute_pair_products(sketch, pairs, np.array([0, sketch.shape[1]]))
        donors, copy_count = _assign_donors(parts, profiles, squared_norms, edges)
        arrays = {
            PROFILES: profiles,
            UNADJUSTED_PROFILES: concatenate_profiles(UNADJUSTED_PROFILES),
            variables.BACKGROUND: sketch,
            MEAN: mean_ranks.mean(axis=1),
            NULL_QUANTILES: _estimate_null_quantiles(profiles, generator, executor),
            variables.SQUARED_NORMS: squared_norms,
            variables.EDGES: edges,
            variables.DONOR_INDICES: donors,
            variables.PAIRS: pairs,
            variables.PAIR_PRODUCTS: pair_products,
            variables.NULL_MOMENTS: estimate_null_moments(squared_norms, pairs, pair_products),
            variables.BACKGROUND_PRODUCTS: sketch_products[:, 0],
        }
        for tissue_arrays in executor.map(build_tissue_arrays, range(len(parts)), parts):
            arrays |= tissue_arrays
        removed_counts = np.array([part[BASIS].shape[1] for part in parts])
        attributes: DatasetAttributes = {
            "freedom": sample_counts - removed_counts,
            "dimensions_removed": int(removed_counts.sum()),
            "copied_samples": copy_count,
        }
        if get_modality(expression.attributes).is_single_cell:
            arrays[DONOR] = np.hstack([part.get(DONOR, 0 * part["donors"]) for part in parts])
        coords = {**expression.values["gene"].coords, "sample": np.arange(edges[-1])}
        return make_dataset(arrays, coords, {**expression.attributes, **attributes})


def _assign_donors(
    parts: Sequence[Arrays], profiles: np.ndarray, squared_norms: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return a donor index for each pooled sample, and the count of copies between tissues.

    Samples share an index if they have the same donor id or, in bulk data, if their expression
    shows that they are related. `parts` has each tissue's arrays, `edges` the tissues' column
    boundaries in `profiles`, and `squared_norms` each gene's squared length in each tissue.
    """
    bulk_indices = [index for index, part in enumerate(parts) if SAMPLE_GROUP in part]
    donor_ids = np.hstack([part["donors"] for part in parts])
    pairs, cosines = match_across_tissues(profiles, squared_norms, edges, donor_ids, bulk_indices)
    copy_count = len(np.unique(pairs[cosines >= COPY_SIMILARITY, 1]))
    links = [pairs]
    for index in bulk_indices:
        groups = parts[index][SAMPLE_GROUP]
        first_indices = np.unique(groups, return_index=True)[1][groups]
        repeats = np.flatnonzero(first_indices != np.arange(len(groups)))
        links.append(edges[index] + np.column_stack([first_indices[repeats], repeats]))
    return merge_groups(donor_ids, np.vstack(links)), copy_count


def _sketch_columns(profiles: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return a random projection of `profiles` to at most `SKETCH_COLUMN_COUNT` columns.

    Each new column is a sum of randomly signed columns, and the rows are normalised again. That
    approximately preserves correlations, and makes the cost of a round independent of the number of
    tissues. Profiles that are narrow enough are returned unchanged.
    """
    if profiles.shape[1] <= SKETCH_COLUMN_COUNT:
        return profiles
    sums = np.zeros((len(profiles), SKETCH_COLUMN_COUNT), np.float32)
    signs = np.array([-1, 1], np.int16)
    for start in range(0, profiles.shape[1], SKETCH_COLUMN_COUNT):
        block = profiles[:, start : start + SKETCH_COLUMN_COUNT]
        sums[:, : block.shape[1]] += block * generator.choice(signs, block.shape[1])
    return to_profiles(sums, "cosine")


def _estimate_null_quantiles(
    profiles: np.ndarray, generator: np.random.Generator, executor: Executor
) -> np.ndarray:
    """Return the `NULL_QUANTILE` of each gene's absolute correlations with random genes.

    The search for tightly co-expressed subsets of a bait uses them as chance levels. Any long gene
    list overlaps one of the very large modules that pooling reveals. The genes of those modules get
    high levels, so that such an overlap does not outrank a specific subset.
    """
    random_indices = generator.permutation(len(profiles))[:NULL_GENE_COUNT]
    targets = profiles[random_indices].T / np.float32(SCALE**2)
    blocks = np.array_split(profiles, 1 + len(profiles) // 1024)
    rank = int(NULL_QUANTILE * (len(random_indices) - 1))
    quantiles = executor.map(lambda block: np.sort(np.abs(block @ targets))[:, rank], blocks)
    return np.hstack(list(quantiles))


def _compute_pair_products(
    profiles: np.ndarray, pairs: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return each tissue's contribution to the correlation of each pair, shape (pairs, tissues).

    `pairs` has gene indices, shape (2, pairs). `edges` has the column boundaries of the tissues.
    """
    sums = [
        np.einsum("ij,ij->i", *profiles[pairs, start:stop], dtype=np.int64)
        for start, stop in pairwise(edges)
    ]
    products: np.ndarray = np.column_stack(sums) / SCALE**2
    return products
