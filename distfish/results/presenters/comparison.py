"""The presenter of `compare`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from distfish.analyses.comparison import statistics
from distfish.analyses.comparison.tables import CHANGES, MAX_OTHER_TISSUES, REST, add_directions
from distfish.core.genes import get_directed_names
from distfish.core.schemas import KEYS
from distfish.core.statistics import RANK_VARIANCE
from distfish.results.formatting import (
    format_by_modality,
    format_count,
    format_list,
    read_bait_rows,
)
from distfish.results.presenters.base import Presenter, Section
from distfish.store.reader import ResultReader

PAPER = "Fieller EC et al. (1957), Biometrika 44:470–481, for the variance of Fisher's z."
_MAX_CONTRASTS = 8
_MAX_LISTED_GENES = 8
_COLUMNS = "bait_set tissue other tightness other_tightness p_value tested gained lost reversed"


class ComparePresenter(Presenter):
    title = "Differences between tissues"
    sort_columns = ("changed", "tightness_evidence", "coherent")

    def read_status(self, bait: str | None) -> pd.DataFrame:
        """Return the rows of `tissues` for `bait` (None for all), with two columns to sort by.

        `changed` counts the genes whose correlation with the bait differs in the compared tissue.
        `tightness_evidence` is minus the p-value of a difference in the bait genes' mean
        correlation. Both are absent if nothing was compared.
        """
        status = super().read_status(bait)
        if "contrasts" not in self.reader.tables:
            return status
        contrasts = self.reader.read("contrasts", bait=bait)
        verdicts = contrasts[list(KEYS)].assign(
            changed=contrasts[list(CHANGES)].sum(axis=1), tightness_evidence=-contrasts["p_value"]
        )
        return status.merge(verdicts, how="left")

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return a paragraph per comparison of tissues, and tables of all and of changed genes.

        The paragraphs cover the `len(baits)` bait sets with the most changed genes in a comparison,
        up to `_MAX_CONTRASTS` each. `status` is unused.
        """
        if "contrasts" not in self.reader.tables:
            return [Section("Nothing was compared: that takes a result on both sides.")]
        contrasts = self.reader.read("contrasts")
        contrasts = contrasts.assign(changed=contrasts[list(CHANGES)].sum(axis=1))
        contrasts = contrasts.sort_values(["changed", "p_value"], ascending=[False, True])
        changed_genes, sections = [], []
        for bait in contrasts["bait_set"].unique()[: len(baits)]:
            genes = read_bait_rows(self.reader, "differences", [bait])
            if len(genes):
                genes = add_directions(genes[genes["change"] != ""])
            changed_genes.append(genes)
            rows = contrasts[contrasts["bait_set"] == bait].head(_MAX_CONTRASTS)
            sections += [
                Section(_format_contrast(row, genes), bait=bait) for row in rows.itertuples()
            ]
        genes = pd.concat([rows for rows in changed_genes if len(rows)] or [pd.DataFrame()])
        if len(contrasts) > 1:
            note = "The p-value is that of tightness."
            sections.append(Section("Contrasts.", contrasts[_COLUMNS.split()], note=note))
        if len(genes):
            caption = (
                "Genes that differ, with their correlation with the bait's activity on each side."
            )
            sections.append(Section(caption, genes.sort_values(["q_value", "p_value"])))
        return sections

    def format_methods(self) -> str:
        """Return the methods sentences on which tissues were compared, and by which tests."""
        parameters = self.reader.manifest["parameters"]
        others = (
            self.reader.read("contrasts", columns=["other"])["other"]
            if "contrasts" in self.reader.tables
            else []
        )
        references = sorted(set(others) - {REST})
        sentences = []
        if references:
            sentences.append(f"Tissues were compared with {' or '.join(references)}.")
        if REST in set(others):
            sentences.append(_describe_rest(self.reader))
        cell_remark = (
            ", widened where a correlation rested on few cells"
            if format_by_modality(self.reader, "", "-")
            else ""
        )
        sentences.append(
            "The bait's activity was the mean of the standardised "
            f"{format_by_modality(self.reader, 'ranks', 'residuals')} of the bait genes that both "
            "sides had, with those that opposed the others turned alike on both. Each gene's "
            f"correlations with it were compared by Fisher's z, with a variance of {RANK_VARIANCE} "
            f"/ (samples − dimensions removed − 3){cell_remark}, and a weighted Benjamini–Hochberg "
            f"adjustment within each contrast (q ≤ {parameters['fdr']:g}): half of the weight was "
            "spread over all genes, and half over those whose mean on the two sides lay over "
            f"{statistics.PARTNER_Z:g} standard errors from 0. A gene that differed was called "
            "reversed if its correlations had opposite signs (each p ≤ 0.01), and otherwise gained "
            "or lost as the absolute correlation rose or fell. Genes were tested only where the "
            f"mean correlation among the bait's genes beat that of {statistics.RANDOM_BAIT_COUNT} "
            f"random baits matched for expression (p ≤ {statistics.MAX_P_VALUE}) on both sides. "
            f"That mean was compared by a jackknife over up to {statistics.MAX_JACKKNIFE_GROUPS} "
            "groups of samples, with and without hidden factors; the larger p-value was kept, or 1 "
            "if the differences disagreed in sign."
        )
        return " ".join(sentences)

    def list_citations(self) -> list[str]:
        return [PAPER]


def _format_contrast(row: Any, genes: pd.DataFrame) -> str:
    """Return a paragraph on how a bait's co-expression differs between a tissue and another.

    `row` is a row of `contrasts`, and `genes` has the rows of `differences` for the genes whose
    correlation with the bait changed. The paragraph lists those genes, and compares the mean
    correlation among the bait genes.
    """
    other = "the rest" if row.other == REST else row.other
    prefix = f"“{row.bait_set}” in {row.tissue}, against {other}:"
    if row.reason:
        partners = f"no partners were compared, as {row.reason}."
    elif not row.changed:
        partners = f"none of {format_count(row.tested, 'gene')} differs clearly as a partner."
    else:
        pair_genes = genes[(genes["bait_set"] == row.bait_set) & (genes["tissue"] == row.tissue)]
        partners = f"the partners differ in {row.changed:,} of {format_count(row.tested, 'gene')}."
        partners += "".join(
            f" {change.capitalize()}: "
            f"{format_list(get_directed_names(rows).tolist(), _MAX_LISTED_GENES)}."
            for change, rows in pair_genes.groupby("change")
        )
    bait_genes = describe_bait_genes(row)
    if pd.isna(row.p_value):
        return f"{prefix} {partners} {bait_genes}".rstrip()
    return (
        f"{prefix} {partners} The bait itself is {describe_tightness(row)} in {row.tissue} (mean "
        f"correlation {row.tightness:.2f} against {row.other_tightness:.2f}, "
        f"p = {row.p_value:.2g}). {bait_genes}"
    ).rstrip()


def describe_tightness(contrast: Any) -> str:
    """Return "tighter", "looser" or, if not significant, "not clearly tighter or looser".

    This compares the mean correlation among the bait genes in a tissue with that in the other.
    `contrast` is a row of `contrasts` whose `p_value` is not missing.
    """
    if contrast.p_value > statistics.MAX_P_VALUE:
        return "not clearly tighter or looser"
    return "tighter" if contrast.tightness > contrast.other_tightness else "looser"


def describe_bait_genes(contrast: Any) -> str:
    """Return sentences that name the bait genes that a comparison omitted or negated, or "".

    `contrast` is a row of `contrasts`. A gene is omitted if either side does not express it, and
    negated ("turned over") if it is anticorrelated with the other bait genes.
    """
    labels = {
        "left_out": "Bait genes left out, as a side lacks or does not express them",
        "turned": "Bait genes turned over, as they oppose the others",
    }
    names = {label: getattr(contrast, column, "") for column, label in labels.items()}
    return " ".join(
        f"{label}: {format_list(genes.split(', '), _MAX_LISTED_GENES)}."
        for label, genes in names.items()
        if genes
    )


def _describe_rest(reader: ResultReader) -> str:
    """Return the methods sentences on comparing each tissue with all the others."""
    text = (
        "Each tissue was compared with a weighted mean of the other tissues in which the bait was "
        "coherent (or of all others, if there was none), less any whose missing genes would have "
        "halved the bait."
    )
    if (
        reader.manifest["format_version"] >= 3
        and len(reader.manifest["tissues"]) > MAX_OTHER_TISSUES
    ):
        text += (
            f" Where the bait was coherent in more than {MAX_OTHER_TISSUES} tissues, these shared "
            "one choice of bait genes and signs, and a tissue that lacked one of those genes was "
            f"compared with at most {MAX_OTHER_TISSUES} of them."
        )
    return text
