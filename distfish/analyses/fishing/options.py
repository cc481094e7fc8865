"""Options of ``fish``, ``sweep`` and ``probe``."""

from typing import Literal

from pydantic import Field

from distfish.core.limits import MAX_ROUNDS, MAX_SUBPOOL
from distfish.options.inputs import BaitOptions, Genes, Location, OutputOptions, SeedOptions
from distfish.options.study import StudyOptions

DEFAULT_ROUND_COUNT = 1000
"""The default number of rounds for a gene that can still become a discovery."""
INITIAL_ROUND_COUNT = 100
"""The default minimum number of rounds for every gene."""


class SubpoolOptions(SeedOptions):
    """The size of a sub-pool, and its spectral clustering with the bait."""

    alpha: float = Field(default=5, ge=1, le=1000)
    """Number of candidate genes in a sub-pool, as a multiple of the number of bait genes."""
    subpool_size: int | None = Field(default=None, ge=5, le=MAX_SUBPOOL)
    """Number of candidate genes in a sub-pool. Overrides --alpha."""
    eigenvectors: int = Field(default=2, ge=1, le=20)
    """Number of eigenvectors in the spectral embedding of a sub-pool."""
    clusters: int = Field(default=2, ge=2, le=20)
    """Number of k-means clusters in a sub-pool."""
    correlation: Literal["spearman", "pearson", "cosine"] = "spearman"
    """Measure of co-expression. Genes are clustered by its absolute value."""
    find_bait: bool = False
    """Treat the bait as a whole pathway, and use only its most tightly co-expressed subset that is
    fishable (its core)."""


class FishingMethodOptions(SubpoolOptions):
    """The rounds, the criteria of a discovery, and the stability analysis."""

    rounds: int | None = Field(
        default=None,
        ge=1,
        le=MAX_ROUNDS,
        description="Number of rounds for every gene. By default, every gene gets "
        f"{INITIAL_ROUND_COUNT}, and up to {DEFAULT_ROUND_COUNT:,} while it may be a discovery.",
    )
    cutoff: float = Field(default=0.99, gt=0, le=1)
    """Minimum capture frequency rate (CFR) of a discovery: the fraction of rounds in which the gene
    clusters with the bait."""
    fdr: float = Field(default=0.05, gt=0, le=1)
    """False discovery rate: the maximum q-value of a discovery."""
    permutations: int = Field(default=100, ge=1, le=1000)
    """Number of randomisations of the bait's activity in the null distribution of the p-values."""
    whole_bait: bool = False
    """Do not fall back to a tightly co-expressed subset (a core) if the bait is not fishable."""
    pool: Literal["also", "only", "no"] = "also"
    """Whether to fish in all tissues pooled together: in addition to each tissue ('also'), instead
    of each tissue ('only'), or not at all ('no')."""
    force: bool = False
    """Compute CFRs even where the bait is not fishable. No discoveries are reported there."""
    iterate: int = Field(default=0, ge=0, le=50)
    """Maximum number of times to add the discoveries to the bait and fish again."""
    stability: bool = False
    """Repeat the fishing with perturbed baits and samples, to measure how stable the result is."""
    replicates: int = Field(default=5, ge=1, le=100)
    """Number of replicates of each stability scenario."""
    stability_rounds: int = Field(default=250, ge=1, le=MAX_ROUNDS)
    """Number of rounds in each stability replicate."""
    bait_noise: float = Field(default=0.25, gt=0, le=2)
    """Number of random genes added in the scenario 'bait_noise', as a fraction of the bait size."""
    bait_subset: float = Field(default=0.75, gt=0, lt=1)
    """Fraction of the bait genes retained in the scenario 'bait_subset'."""
    sample_subsample: float = Field(default=0.8, gt=0, lt=1)
    """Fraction of the samples retained in the scenario 'sample_subsample'."""


class ProbeCallOptions(SubpoolOptions, OutputOptions):
    """The options of ``probe`` that may differ between the calls of a session."""

    gmt: Location | None = None
    """GMT file to which the fishable subsets of the bait are written."""


class FishCallOptions(FishingMethodOptions, OutputOptions):
    """The options of ``fish`` and ``sweep`` that may differ between the calls of a session."""

    known: Genes | None = None
    """Known members of the process, as a GMT file or a file of genes. Each discovery is then
    labelled as known or new."""


class SessionOptions(StudyOptions, FishingMethodOptions):
    """The options of a ``Session``. The fishing options are defaults for its calls."""


class ProbeOptions(StudyOptions, ProbeCallOptions, BaitOptions):
    """Test whether the bait, or a subset of it, is co-expressed enough for fishing.

    A bait is fishable if it forms its own cluster among random genes.
    """


class FishOptions(StudyOptions, FishCallOptions, BaitOptions):
    """Find genes that are co-expressed with the bait, using GeneFishing.

    The bait is probed first, and is fished only in tissues where it forms its own cluster.
    """


class SweepOptions(FishOptions):
    """Run GeneFishing for many bait sets and tissues on Ray.

    Results are stored as they finish. If one tissue fails, the others continue.
    """
