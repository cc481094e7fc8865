"""The methods paragraph of a run, with its parameters, and the papers to cite."""

from functools import partial
from typing import Any

import pandas as pd

from distfish.analyses.enrichment.schemas import TESTS
from distfish.core.genes import ENSEMBL_ID
from distfish.core.modality import Modality
from distfish.core.schemas import STATUS
from distfish.preparation.counts import MAX_RESIDUAL, OVERDISPERSION
from distfish.results.formatting import format_list
from distfish.results.presenters import get_presenter
from distfish.results.presenters.enrichment import format_enrichment_methods
from distfish.store.reader import ResultReader

_PEER_CITATION = "Stegle O et al. (2012), Nature Protocols 7:500–507, for PEER."
_QUESTIONS = {
    "across_samples": "which genes vary together over all cells, be it from cell to cell or "
    "between donors, samples and conditions",
    "within_samples": "which genes vary together among cells of the same {}",
    "between_cells": "which genes vary together from cell to cell",
}
_format_names = partial(format_list, limit=60)


def format_methods_and_citations(reader: ResultReader) -> list[str]:
    """Return the methods paragraph of the run of `reader`, followed by a line for each citation."""
    manifest = reader.manifest
    sentences = [f"The data were analysed with distfish {manifest['versions']['distfish']}."]
    status = reader.read(STATUS).query("genes > 0") if STATUS in reader.tables else pd.DataFrame()
    if len(status):
        sentences.append(_describe_inputs(manifest, status))
        # The options alone do not determine the preparation, so it is read from `status`.
        tissues = status.drop_duplicates("tissue")
        for is_single_cell, rows in tissues.groupby(tissues["modality"] != Modality.BULK):
            describe = _describe_cell_preparation if is_single_cell else _describe_bulk_preparation
            sentences.append(describe(manifest, rows))
    presenter = get_presenter(reader)
    papers = presenter.list_citations()
    sentences.append(presenter.format_methods())
    if TESTS in reader.tables:
        sentences.append(format_enrichment_methods(reader))
    if manifest["parameters"]["factor_model"] == "peer":
        papers.append(_PEER_CITATION)
    return [" ".join(filter(None, sentences)), *(f"Cite: {paper}" for paper in papers)]


def _format_range(counts: pd.Series) -> str:
    """Return the minimum and maximum of `counts`, as in "90 to 120", or their only value."""
    low, high = counts.min(), counts.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _describe_inputs(manifest: dict[str, Any], status: pd.DataFrame) -> str:
    """Return the methods sentences that list the tissues, with their sizes, and the bait sets.

    `status` has rows of the table `tissues`, and `manifest` is the run's `_run.json`.
    """
    tissues = status.drop_duplicates("tissue")
    sizes = [
        f"{row.tissue} ({row.samples:,} {Modality(row.modality).column_noun})"
        for row in tissues.itertuples()
    ]
    text = f"The tissues were {_format_names(sizes)}. "
    if tissues["merged_samples"].any():
        text += "Copies of a sample, and samples of one donor, were averaged and count as one. "
    bait_sets = manifest["bait_sets"]
    if manifest["command"] == "annotate":  # Its bait sets are the genes to annotate.
        genes = sorted({gene for spellings in bait_sets.values() for gene in spellings})
        return f"{text}The genes in question were {_format_names(genes)}."
    if len(bait_sets) == 1:
        ((name, genes),) = bait_sets.items()
        symbols = [gene for gene in genes if not ENSEMBL_ID.match(gene)] or genes
        text += f"The bait was “{name}” ({_format_names(symbols)})"
    else:
        names = _format_names([f"“{name}”" for name in bait_sets])
        text += f"The {len(bait_sets):,} bait sets were {names}"
    return f"{text}, with {_format_range(status['baits_found'])} usable genes in a tissue."


def _describe_gene_counts(tissues: pd.DataFrame) -> str:
    """Return a sentence on how many genes preparation retained and dropped in `tissues`."""
    retained, dropped = _format_range(tissues["genes"]), _format_range(tissues["genes_dropped"])
    return f"This left {retained} genes in a tissue, and dropped {dropped}."


def _describe_cell_preparation(manifest: dict[str, Any], tissues: pd.DataFrame) -> str:
    """Return the methods sentences on how single cells were filtered, normalised and adjusted.

    `tissues` has one row of the table `tissues` for each cell type.
    """
    designs = zip(tissues["cell_question"], tissues["cell_strata"], strict=True)
    questions = sorted({_QUESTIONS[question].format(strata) for question, strata in designs})
    thresholds = sorted({f"{100 * fraction:g}%" for fraction in tissues["min_detection"]})
    transformation = (
        "Logarithms lost their sample's mean"
        if tissues["cell_logarithms"].all()
        else "Counts became Pearson residuals about each cell's depth and its sample's mean "
        f"(θ = {OVERDISPERSION}, clipped at ±{MAX_RESIDUAL})"
    )
    text = (
        f"In single cells, the question was {'; or '.join(questions)}. "
        f"Genes detected in under {' or '.join(thresholds)} of a type's cells were dropped. "
        f"{_describe_gene_counts(tissues)} {transformation}, and log depth was regressed out."
    )
    if (tissues["modality"] == Modality.METACELLS).any():
        text += " Large types were pooled into disjoint metacells within each sample."
    return (
        f"{text} {_describe_adjustment(manifest, tissues)} "
        "Values were never ranked, so every correlation was Pearson's, and no null mixed "
        "samples. P-values take cells as independent, and do not speak for other donors."
    )


def _describe_bulk_preparation(manifest: dict[str, Any], tissues: pd.DataFrame) -> str:
    """Return the methods sentences on how bulk values were filtered, transformed and adjusted.

    `tissues` has one row of the table `tissues` for each bulk tissue.
    """
    options = manifest["parameters"]
    gene_counts = _describe_gene_counts(tissues)
    if not options.get("prepare", True):
        return f"Values were taken as given, without the constant genes. {gene_counts}"
    log_step = (
        f"genes with a median below {options['min_expression']:g} were dropped, "
        f"and log2(x + {options['pseudocount']:g}) was taken"
    )
    steps = {
        "counts": f"Counts became CPM, with library sizes from medians of ratios; {log_step}",
        "linear": f"Values were linear; {log_step}",
        "proportions": f"Proportions became parts per million; {log_step}",
        "log": "Values were logarithms; genes whose median equalled their minimum were dropped",
    }
    sentences = [
        f"Constant genes, and those that lacked over {options['max_missing']:.0%} of their values, "
        "were dropped; any other missing value was set to its gene's mean."
    ]
    for units, names in tissues.groupby("units")["tissue"]:
        scope = f" ({_format_names(list(names))})" if len(names) < len(tissues) else ""
        sentences.append(f"{steps[units]}{scope}.")
    return " ".join([*sentences, gene_counts, _describe_adjustment(manifest, tissues)])


def _describe_adjustment(manifest: dict[str, Any], tissues: pd.DataFrame) -> str:
    """Return sentences on the covariates and hidden factors that were removed from `tissues`."""
    options = manifest["parameters"]
    covariates = ", ".join(map(str, manifest["context"]["covariates"]))
    text = f"Covariates were regressed out ({covariates}). " if covariates else ""
    if not tissues["factors"].any():
        return f"{text}No hidden factors were removed."
    model = "PEER factors" if options["factor_model"] == "peer" else "principal components"
    text += f"In each tissue, {_format_range(tissues['factors'])} {model} were removed"
    if options["factors"] == "auto":
        text += ", as many as stood clear of noise and affected most genes"
        if "consensus" in options.get("method", ()):
            text += " (but not for the consensus)"
    return f"{text}."
