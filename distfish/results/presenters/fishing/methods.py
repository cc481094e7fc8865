"""The sentences of a methods paragraph that describe what a fishing run did."""

from collections.abc import Mapping
from typing import Any

from distfish.analyses.common import coherence
from distfish.analyses.fishing.differences import MIN_BAIT_JACCARD
from distfish.analyses.fishing.gene_test import (
    MAX_OUTLIER_SHARE,
    MIN_OUTLIER_SHARE,
    MODULE_SHARE,
    OUTLIER_Z,
)
from distfish.analyses.fishing.iteration import MIN_AGREEMENT
from distfish.analyses.fishing.options import DEFAULT_ROUND_COUNT, INITIAL_ROUND_COUNT
from distfish.analyses.fishing.pathways import known
from distfish.analyses.fishing.probe import MAX_P_VALUE, MIN_JACCARD, RANDOM_BAIT_COUNT
from distfish.analyses.fishing.subsets import MAX_CORE_P_VALUE, RANDOM_LIST_COUNT
from distfish.preparation.profiles import MAX_FACTOR_SHARE
from distfish.preparation.related import MIN_SIMILARITY
from distfish.results.formatting import format_by_modality
from distfish.store.reader import ResultReader

_ACTIVITY_TEST_FORMAT = 3
"""The first results format whose p-values test the correlation with the bait's activity."""


def format_methods(reader: ResultReader) -> str:
    """Return the paragraph on the probe, the rounds and the tests of the run of `reader`."""
    parameters = reader.manifest["parameters"]
    sentences = [*_describe_probe(reader, parameters), *_describe_cores(reader, parameters)]
    if "rounds" not in parameters:
        return " ".join([*sentences, "No tissue was fished."])
    sentences += _describe_rounds(reader, parameters)
    sentences += _describe_gene_test(reader, parameters)
    sentences += _describe_stability_and_iteration(reader, parameters)
    sentences += _describe_patterns(reader, parameters)
    sentences += _describe_pool(reader, parameters)
    sentences += _describe_known(reader)
    return " ".join(sentences)


def _describe_probe(reader: ResultReader, parameters: Mapping[str, Any]) -> list[str]:
    """Return the methods sentences on the clustering, and on when a bait counts as fishable."""
    measure = format_by_modality(reader, parameters["correlation"].title(), "Pearson")
    size = parameters["subpool_size"] or f"{parameters['alpha']:g} times as many"
    sentences = [
        f"The bait genes were clustered with random sub-pools of about {size} candidates, by "
        f"k-means (k = {parameters['clusters']}) on {parameters['eigenvectors']} spectral "
        f"coordinates of their absolute {measure} correlations (seed {parameters['seed']})."
    ]
    if "Spearman" in measure and reader.manifest["format_version"] >= _ACTIVITY_TEST_FORMAT:
        sentences.append(
            "A gene's residuals were left unranked if ranking would have returned over "
            f"{MAX_FACTOR_SHARE:.0%} of their variance to the removed covariates and factors."
        )
    sentences.append(
        "A bait was fishable in a tissue if the median Jaccard index of the bait and its cluster "
        f"was at least {MIN_JACCARD}, with p ≤ {MAX_P_VALUE} against {RANDOM_BAIT_COUNT} random "
        "baits."
    )
    return sentences


def _describe_cores(reader: ResultReader, parameters: Mapping[str, Any]) -> list[str]:
    """Return the methods sentences on the search for a bait's core; none if it was disabled."""
    if parameters["find_bait"]:
        sentences = ["The tightest fishable subset of a gene set, its core, replaced the set."]
    elif not (parameters.get("whole_bait", True) or parameters["force"]):
        sentences = [
            "Where a bait was not fishable, its tightest fishable subset (its core), if it had "
            "one, was fished and reported separately."
        ]
    else:
        return []
    if reader.manifest["format_version"] > 1:
        sentences.append(
            f"A core had to be denser than the densest subsets of {RANDOM_LIST_COUNT} random "
            f"lists, matched to the gene set in size and expression (p ≤ {MAX_CORE_P_VALUE})."
        )
    return sentences


def _describe_rounds(reader: ResultReader, parameters: Mapping[str, Any]) -> list[str]:
    """Return the methods sentences that define the CFR and give each gene's number of rounds."""
    definition = (
        "A gene's capture frequency rate (CFR) is the share of its rounds in which it clustered "
        "with the bait."
    )
    sentences = [
        definition,
        f"Every gene had {parameters['rounds'] or DEFAULT_ROUND_COUNT:,} rounds.",
    ]
    if not parameters["rounds"]:
        sentences[1] = (
            f"Every gene had {INITIAL_ROUND_COUNT} rounds, and up to {DEFAULT_ROUND_COUNT:,} "
            "while it could still be a discovery."
        )
    if format_by_modality(reader, "", "cells"):
        sentences.append("Among single cells, genes that oppose the bait were listed last.")
    return sentences


def _describe_gene_test(reader: ResultReader, parameters: Mapping[str, Any]) -> list[str]:
    """Return the methods sentences on the genes' p-values and the thresholds for a discovery.

    They describe the test that was used in the run's format version.
    """
    rule = (
        f"Discoveries have a CFR of at least {parameters['cutoff']:g} and a Benjamini–Hochberg "
        f"q-value of at most {parameters['fdr']:g}."
    )
    if reader.manifest["format_version"] < _ACTIVITY_TEST_FORMAT:
        null_model = f"{parameters['permutations']} permutations of the bait's samples"
        return [
            f"P-values compared each gene's captures with those in 25 rounds of {null_model}.",
            rule,
        ]
    randomization = format_by_modality(
        reader, "each donor's value had a random sign", "values were permuted within each sample"
    )
    sentences = [
        "The bait's activity is the mean of its genes' standardised profiles, with opposing genes "
        "inverted; for the test, the removed covariates and factors were regressed out of it.",
        "Two-sided p-values compared each gene's correlation with the activity to all genes' "
        f"correlations with {parameters['permutations']} randomised activities, in which "
        f"{randomization}; the far tail of that null was extrapolated as an exponential.",
    ]
    if format_by_modality(reader, "bulk", ""):
        sentences.append(
            "Bulk samples counted as one donor's if their ids or the sample table said so, or if "
            f"their residual profiles had a cosine of at least {MIN_SIMILARITY} that stood out "
            "from those of other pairs."
        )
        condition = ""
        if parameters["correlation"] == "spearman":
            condition = f", where they were at least {MIN_OUTLIER_SHARE:.0%} of it"
        sentences.append(
            f"The test left out samples that lay over {OUTLIER_Z:g} robust standard deviations "
            f"from the median in the mean of the bait, or of the {MODULE_SHARE:.0%} of genes "
            f"closest to it: up to {MAX_OUTLIER_SHARE:.0%} of a bulk tissue{condition}."
        )
    return [*sentences, rule]


def _describe_stability_and_iteration(
    reader: ResultReader, parameters: Mapping[str, Any]
) -> list[str]:
    """Return the methods sentences on the options `stability` and `iterate`, if they were used.

    The first repeats fishing with a perturbed bait or samples. The second adds discoveries to the
    bait.
    """
    sentences = []
    if parameters["stability"]:
        sentences.append(
            f"Stability was tested in {parameters['replicates']} replicates of "
            f"{parameters['stability_rounds']} rounds each: with another seed, with "
            f"{parameters['bait_noise']:.0%} random genes added to the bait, with "
            f"{parameters['bait_subset']:.0%} of the bait, and with "
            f"{parameters['sample_subsample']:.0%} of the samples."
        )
    if parameters["iterate"]:
        sentences.append(
            f"Discoveries joined the bait in up to {parameters['iterate']} iterations, while its "
            f"first principal component correlated at least {MIN_AGREEMENT} with the first bait's."
        )
        if reader.manifest["format_version"] >= _ACTIVITY_TEST_FORMAT:
            sentences.append("Every iteration used the q-values of the first bait.")
    return sentences


def _describe_patterns(reader: ResultReader, parameters: Mapping[str, Any]) -> list[str]:
    """Return the methods sentences on when a discovery is shared by tissues or specific to one.

    The list is empty if the run has one tissue, or lacks the table `patterns`.
    """
    if "patterns" not in reader.tables or len(reader.manifest["tissues"]) < 2:
        return []
    return [
        "A gene was called shared if it was a discovery in two or more tissues, in one direction.",
        "It was called specific to a tissue if it was a discovery there alone, had a q-value of at "
        f"most {parameters['fdr']:g} in the same direction in no other tissue, and correlated "
        "with the bait's activity more strongly there than in the other fished tissues whose bait "
        f"genes overlapped by a Jaccard index of at least {MIN_BAIT_JACCARD} (Fisher's z, q ≤ "
        f"{parameters['fdr']:g} over all genes).",
    ]


def _describe_pool(reader: ResultReader, parameters: Mapping[str, Any]) -> list[str]:
    """Return the methods sentences on pooling tissues, and on ranking genes for unfishable baits.

    Each step is described only if the run has its table, `pooled` or `ranking`.
    """
    sentences = []
    if "pooled" in reader.tables:
        sentences.append(
            "For the pooled analysis, signed correlations were averaged over tissues, weighted by "
            "their samples and, for correlations with the bait, by its coherence in each; they "
            "were then probed and fished as those of one tissue."
        )
        sentences += _describe_pooled_null(reader)
        if parameters["pool"] == "only":
            sentences.append("No tissue was fished alone.")
    if "ranking" in reader.tables:
        sentences.append(
            "A bait set that was not fishable and had no core was given a consensus ranking, and "
            "no discoveries, if its whitened correlations beat those of "
            f"{coherence.RANDOM_BAIT_COUNT} random baits matched for expression "
            f"(p ≤ {coherence.MAX_P_VALUE})."
        )
    return sentences


def _describe_pooled_null(reader: ResultReader) -> list[str]:
    """Return the methods sentence on the random signs of the pool's null distribution.

    The list is empty for single cells alone, except in a run of an early format version.
    """
    if reader.manifest["format_version"] < _ACTIVITY_TEST_FORMAT:
        unit = format_by_modality(reader, "donor", "cell")
        return [f"The pool's null gave each {unit}'s bait values one random sign in all tissues."]
    if not format_by_modality(reader, "bulk", ""):
        return []
    return ["In the pool's null, a donor had the same sign in all tissues."]


def _describe_known(reader: ResultReader) -> list[str]:
    """Return the methods sentence on when a discovery counts as known, if the run marks any."""
    if "known" not in reader.tables:
        return []
    prefix = "A discovery was called known if it was listed in"
    if reader.manifest["format_version"] < _ACTIVITY_TEST_FORMAT:
        return [f"{prefix} the given set of its bait's name or, without one, in any given set."]
    return [
        f"{prefix} the given gene set that matched its bait: the set of the same name, the only "
        f"set, or else the set of up to {known.MAX_SET_SIZE} genes with the most significant "
        f"overlap (hypergeometric test, Bonferroni-adjusted p ≤ {known.MAX_P_VALUE})."
    ]
