"""The setup of the rounds of fishing, and the tasks that run them."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from distfish.analyses.fishing import profiles
from distfish.analyses.fishing.options import SubpoolOptions
from distfish.analyses.fishing.profiles import PROFILES, SAMPLE_GROUP, to_profiles
from distfish.analyses.fishing.sample_blocks import SampleBlock
from distfish.core.errors import InputError
from distfish.core.limits import MAX_SUBPOOL
from distfish.core.tasks import Arrays, Plan, Task, TissueInfo, derive_seed
from distfish.core.variables import BASIS, STRATUM
from distfish.preparation.ranks import choose_correlation

if TYPE_CHECKING:
    from distfish.analyses.fishing.kernel import LastSubpool, RoundCounts

type GeneSelection = np.ndarray | None
"""Gene indices, or None for all genes."""

TARGET_TASK_SECONDS = 0.25
MAX_EXTRA_SECONDS = 2
"""Limits how far `--batch-rounds` can lengthen a task, because the kernel cannot be interrupted."""
SUBPOOL_BATCH_SIZE = 8
"""The kernel solves this many sub-pools in the time of one."""
_SHUFFLE_SECONDS = 4e-9
"""The time of the shuffle, per gene and round."""
NOT_A_CANDIDATE = -1
"""The capture count of a bait gene, or of one that is constant in the subsample.

Its sum over tasks stays negative.
"""


@dataclass(frozen=True)
class RoundSetup:
    """Everything that determines the captures of one bait, possibly perturbed, in one tissue."""

    bait_indices: np.ndarray
    """The rows of the bait genes in the profiles."""
    gene_count: int
    sample_count: int
    options: SubpoolOptions
    seed_keys: tuple[object, ...]
    """The names of the tissue, the bait set and the perturbation, which seed the rounds."""
    subsample: np.ndarray | None = None
    """The indices of the samples to use, or None for all."""

    @classmethod
    def from_info(cls, info: TissueInfo, bait_set: str, options: SubpoolOptions) -> Self:
        """Return the setup for fishing with all genes of `bait_set` and all samples of `info`.

        The correlation measure of `options` is adapted to the kind of data in the tissue.
        """
        correlation = choose_correlation(info.attributes, options.correlation)
        options = options.select_group(SubpoolOptions).model_copy(
            update={"correlation": correlation}
        )
        shape = len(info.genes), len(info.samples)
        return cls(info.bait_sets[bait_set].indices, *shape, options, (info.tissue, bait_set))

    @property
    def bait_size(self) -> int:
        return len(self.bait_indices)

    @property
    def seed(self) -> int:
        """The random seed, derived from the user's seed and the tissue, bait set and replicate."""
        return derive_seed(self.options.seed, *self.seed_keys)

    def make_generator(self, *keys: object) -> np.random.Generator:
        """Return a random generator that depends only on this setup's seed and on `keys`."""
        return np.random.default_rng(derive_seed(self.seed, *keys))

    def count_subpools(self, candidate_count: int | None = None) -> int:
        """Return the number of random groups (sub-pools) into which a round splits the candidates.

        Their size is about `subpool_size`, or else `alpha` times the bait size. `candidate_count`
        defaults to all genes outside the bait. Raise InputError if the bait has more genes than
        that, or if a sub-pool with the bait would exceed `MAX_SUBPOOL` genes.
        """
        if candidate_count is None:
            candidate_count = self.gene_count - self.bait_size
        if candidate_count < self.bait_size:
            raise InputError(
                f"The bait has {self.bait_size} of only {self.bait_size + candidate_count} genes. "
                "Fishing needs the whole expression matrix, not the pathway alone."
            )
        target_size = self.options.subpool_size or self.options.alpha * self.bait_size
        subpool_count = max(1, round(candidate_count / target_size))
        if self.bait_size + candidate_count / subpool_count > MAX_SUBPOOL:
            size = self.bait_size + candidate_count // subpool_count
            raise InputError(
                f"Sub-pools of {size} genes exceed the limit of {MAX_SUBPOOL}.",
                "Lower --alpha, or use --find-bait on a whole pathway.",
            )
        return subpool_count

    def estimate_subpool_seconds(self) -> float:
        """Return the approximate seconds to cluster one sub-pool on one core, for sizing tasks."""
        size = self.bait_size + (self.gene_count - self.bait_size) / self.count_subpools()
        return 2e-6 + size**2 * (0.9e-9 + 3e-12 * self.column_count)

    @property
    def column_count(self) -> int:
        """The number of samples that the kernel reads: those in `subsample`, or else all."""
        return self.sample_count if self.subsample is None else len(self.subsample)

    def estimate_padding_seconds(self) -> float:
        """Return the seconds to add to a task's target duration to amortise its start-up."""
        return (2e-8 if self.subsample is None else 1e-7) * self.gene_count * self.sample_count

    def get_sample_blocks(self, arrays: Arrays) -> list[SampleBlock]:
        """Return a list of one block: the tissue's columns, removed factors and sample groups."""
        donors = arrays.get(SAMPLE_GROUP, np.arange(self.sample_count))
        return [SampleBlock(slice(self.sample_count), arrays[BASIS], donors, arrays.get(STRATUM))]

    def correlate_rows(
        self, arrays: Arrays, rows: np.ndarray, targets: np.ndarray, indices: GeneSelection = None
    ) -> np.ndarray:
        """Return the correlations of `rows[indices]` with `targets`, shape (genes, targets).

        `rows` has a row for every gene, and `indices` is None for all. The rows of both matrices
        are vectors over the samples with the length `SCALE`. Only subclasses use `arrays`.
        """
        return profiles.compute_correlations(rows, targets, indices)

    def correlate_with_bait(self, arrays: Arrays, indices: GeneSelection = None) -> np.ndarray:
        """Return the correlations of the genes `indices` (None for all) with each bait gene.

        The shape is (genes, bait genes).
        """
        rows = arrays[PROFILES]
        return self.correlate_rows(arrays, rows, rows[self.bait_indices], indices)

    def cache_correlations(self) -> Plan[Self]:
        """Return this setup unchanged, from a plan that runs no task.

        The subclass for pooled tissues caches the correlations with the bait here, so callers must
        not replace the bait or the subsample of the result.
        """
        yield []
        return self

    def apply_subsample(self, arrays: Arrays) -> tuple[Arrays, np.ndarray]:
        """Return `arrays` with the gene profiles recomputed from the samples in `subsample`.

        Also return a mask of the genes that are not constant in those samples. Without a subsample,
        `arrays` is unchanged and the mask is all True.
        """
        if self.subsample is None:
            return arrays, np.ones(self.gene_count, bool)
        rows = to_profiles(arrays[PROFILES].take(self.subsample, 1), self.options.correlation)
        return {**arrays, PROFILES: rows}, rows.any(axis=1)

    def get_background(self, arrays: Arrays) -> tuple[np.ndarray, float]:
        """Return the profiles from which candidates are correlated with each other, and a factor.

        The factor scales correlations with the bait to match those. For a single tissue, these are
        the ordinary gene profiles and 1.
        """
        return arrays[PROFILES], 1.0


class RoundSampler:
    """The candidates of `setup` in the kernel's layout, ready for any number of rounds.

    With `max_subpools`, it holds only a random sample of candidates that fills that many sub-pools.
    """

    def __init__(self, arrays: Arrays, setup: RoundSetup, max_subpools: int | None = None) -> None:
        """Select the candidate genes, and build the kernel's table of profiles and affinities.

        Candidates are the genes outside the bait that are not constant in the subsample. With
        `max_subpools`, only a random sample of them that fills that many sub-pools is used.
        """
        from distfish.analyses.fishing.kernel import GeneTable  # A cluster's driver needs no Numba.

        arrays, is_candidate = setup.apply_subsample(arrays)
        is_candidate[setup.bait_indices] = False
        candidates = np.flatnonzero(is_candidate)
        self.subpool_count = setup.count_subpools(len(candidates))
        if max_subpools and max_subpools < self.subpool_count:
            size = len(candidates) * max_subpools // self.subpool_count
            candidates = setup.make_generator("few").choice(candidates, size, replace=False)
            self.subpool_count = max_subpools
        self.setup = setup
        self.candidate_indices = candidates
        background, scale = setup.get_background(arrays)
        indices = np.r_[setup.bait_indices, candidates]
        affinities = np.abs(setup.correlate_with_bait(arrays, indices)) * scale
        # Uncentred profiles differ by less than a step of the coarse quantization.
        is_coarse = setup.options.correlation != "cosine"
        self._table = GeneTable.from_profiles(
            background, candidates, affinities, setup.column_count, is_coarse
        )

    def run_rounds(
        self, rounds: range, max_subpools: int | None = None, mask: np.ndarray | None = None
    ) -> tuple[RoundCounts, LastSubpool]:
        """Run the fishing rounds numbered `rounds`. Return their counts and the last clustering.

        A round splits the candidates into random sub-pools, and clusters each with the bait. The
        counts say how often each gene was in the bait's cluster. Each round clusters only its first
        `max_subpools` sub-pools, and skips those that contain no candidate in `mask`, which has a
        boolean for each of `candidate_indices`.
        """
        from distfish.analyses.fishing.kernel import run_rounds

        return run_rounds(
            self._table,
            rounds=rounds,
            seed=self.setup.seed,
            subpool_count=self.subpool_count,
            max_subpools=max_subpools,
            mask=mask,
            eigenvector_count=self.setup.options.eigenvectors,
            cluster_count=self.setup.options.clusters,
        )


def build_round_tasks(
    setup: RoundSetup,
    rounds: int | range,
    key: Hashable,
    batch_size: int | None,
    progress_fraction: float,
    candidate_indices: GeneSelection = None,
) -> list[Task]:
    """Split `rounds` (a count or a range) into tasks that count each gene's captures.

    A gene is captured in a round if it clusters with the bait. The tasks' results are summed under
    `key`. `batch_size` is the requested number of rounds per task (None for automatic), and has no
    effect on any count. The tasks together advance the progress by `progress_fraction`. With
    `candidate_indices`, only those genes are counted, which is faster.
    """
    rounds = range(rounds) if isinstance(rounds, int) else rounds
    task_seconds = TARGET_TASK_SECONDS + setup.estimate_padding_seconds()
    max_subpools = setup.gene_count if candidate_indices is None else len(candidate_indices)
    subpool_count = min(setup.count_subpools(), max_subpools)
    shuffle_seconds = _SHUFFLE_SECONDS * setup.gene_count
    round_seconds = subpool_count * setup.estimate_subpool_seconds() + shuffle_seconds
    size = batch_size or math.ceil(task_seconds / round_seconds)
    size = min(size, math.ceil((task_seconds + MAX_EXTRA_SECONDS) / round_seconds))
    size = max(size, math.ceil(SUBPOOL_BATCH_SIZE / subpool_count))
    tasks = []
    for start in range(0, len(rounds), size):
        batch = rounds[start : start + size]
        fraction = progress_fraction * len(batch) / len(rounds)
        tasks.append(Task(key, count_captures, (setup, batch, candidate_indices), fraction))
    return tasks


def compute_cfr(captures: np.ndarray, round_counts: int | np.ndarray) -> np.ndarray:
    """Return each gene's capture frequency rate (CFR): `captures` divided by `round_counts`.

    A negative count marks a gene that was not a candidate, such as a bait gene, and gives NaN.
    """
    return np.where(captures < 0, np.nan, captures / round_counts)


def count_captures(
    arrays: Arrays, setup: RoundSetup, rounds: range, candidate_indices: GeneSelection = None
) -> np.ndarray:
    """Run `rounds`, and return for each gene the number in which it clustered with the bait.

    With `candidate_indices`, the result has only those genes. A bait gene, or a gene that is
    constant in the subsample, gets the negative value `NOT_A_CANDIDATE`.
    """
    sampler = RoundSampler(arrays, setup)
    indices = sampler.candidate_indices
    mask = None if candidate_indices is None else np.isin(indices, candidate_indices)
    captures = np.full(setup.gene_count, NOT_A_CANDIDATE, np.int32)
    captures[indices] = sampler.run_rounds(rounds, mask=mask)[0].captures
    return captures if candidate_indices is None else captures[candidate_indices]
