"""The presenter of `annotate`."""

from collections.abc import Sequence

import pandas as pd

from distfish.analyses.annotation import statistics
from distfish.analyses.annotation.tables import MAX_P_VALUE
from distfish.core.genes import get_gene_names
from distfish.results.formatting import MAX_LISTED, format_count, format_list, read_bait_rows
from distfish.results.presenters.base import Presenter, Section

_MAX_GENES = 6
_MAX_SETS = 3
_ALPHA = 0.01
"""The largest p-value at which the summary says that a gene follows a set."""


class AnnotatePresenter(Presenter):
    title = "Gene sets that a gene follows"

    def build_summary(self, status: pd.DataFrame, baits: Sequence[str]) -> list[Section]:
        """Return paragraphs and a table on the gene sets that each gene is most co-expressed with.

        `baits` names the lists of genes to annotate. Up to `_MAX_GENES` genes, those with the
        lowest p-values, get a paragraph each. A caveat on multiple testing follows.
        """
        best = read_bait_rows(self.reader, "annotations", baits, top=MAX_LISTED)
        if best.empty:
            return [Section("No gene was scored against any gene set.")]
        genes = best[best["rank"] == 1].drop_duplicates("gene")
        genes = genes.sort_values(["p_value", "score"], ascending=[True, False])
        top_genes = genes["gene"].head(_MAX_GENES).tolist()
        evidence = read_bait_rows(self.reader, "evidence", baits, genes=top_genes)
        evidence = evidence.drop_duplicates(["gene", "gene_set", "tissue"])
        best = best.drop_duplicates(["gene", "gene_set"])
        lines = [
            _format_gene(best[best["gene"] == gene].head(_MAX_SETS), evidence) for gene in top_genes
        ]
        if len(genes) > len(top_genes):
            lines.append(
                f"These are the clearest {len(top_genes)} of {format_count(len(genes), 'gene')}."
            )
        set_count = status["gene_sets"].max()
        caveat = (
            f"{format_count(set_count, 'gene set')} could be scored. An average gene reaches p ≤ "
            f"{_ALPHA} for {set_count * _ALPHA:.2g} of them, so a p-value alone is a lead and no "
            "discovery."
        )
        rows = best[best["rank"] <= max(1, MAX_LISTED // len(genes))]
        rows = rows.set_index("gene").loc[genes["gene"]].reset_index()
        missing = read_bait_rows(self.reader, "left_out", baits)
        return [
            *map(Section, lines),
            Section(caveat + _format_unscored_genes(missing, status)),
            Section("The best gene sets for each gene.", rows.drop(columns=["bait_set", "tissue"])),
        ]

    def format_methods(self) -> str:
        """Return the methods sentences on how genes were scored and tested against gene sets."""
        parameters = self.reader.manifest["parameters"]
        whitening = ""
        if parameters["factors"] == "auto":
            whitening = "; whitening took the place of hidden factors"
        return (
            "The genes that were asked about were scored against the gene sets that had "
            f"{parameters['min_size']:,} to {parameters['max_size']:,} genes in a tissue, each "
            "gene being left out of any set that held it. In a tissue, the score was the sum of "
            f"exp({statistics.SHARPNESS:g} r) over the gene's whitened correlations r with the "
            "set's genes, less its trend with expression, as a z-score among up to "
            f"{parameters['controls']:,} random genes outside the set{whitening}. Tissues were "
            "averaged with weights √samples, and one that lacked the gene or the set counted as 0. "
            "A p-value is the share of genes that scored as high, among the gene itself and those "
            f"of the {statistics.MATCHED_FRACTION:.0%} of random genes (at least "
            f"{statistics.MIN_MATCHED_CONTROLS}) closest to it in expression that lay outside the "
            "set; it was not adjusted for the number of sets."
        )


def _format_gene(best: pd.DataFrame, evidence: pd.DataFrame) -> str:
    """Return a sentence that names the gene sets with which one gene is co-expressed.

    `best` has the gene's top rows of `annotations`. If none has p ≤ `_ALPHA`, the first is named as
    the closest. `evidence` has p-values by tissue, which select the tissues to name for each set.
    """
    name = get_gene_names(best).iat[0]
    is_support = (evidence["gene"] == best["gene"].iat[0]) & (evidence["p_value"] <= MAX_P_VALUE)
    significant = best[best["p_value"] <= _ALPHA]
    if significant.empty:
        closest = _format_gene_set(best.iloc[0], evidence[is_support])
        return f"{name} follows no set clearly. The closest is {closest}."
    labels = [_format_gene_set(row, evidence[is_support]) for _, row in significant.iterrows()]
    return f"{name} follows {', then '.join(labels)}."


def _format_gene_set(row: pd.Series, support: pd.DataFrame) -> str:
    """Return a label such as "SET (p = 0.001; in liver, lung)" for a `row` of `annotations`.

    `support` has the gene's significant rows of `evidence`, by gene set and tissue. The tissues
    with the highest scores are named first.
    """
    rows = support[support["gene_set"] == row["gene_set"]].sort_values("support", ascending=False)
    tissues = f"; in {format_list(rows['tissue'].tolist(), 6)}" if len(rows) else ""
    return f"{row['gene_set']} (p = {row['p_value']:.2g}{tissues})"


def _format_unscored_genes(missing: pd.DataFrame, status: pd.DataFrame) -> str:
    """Return " Scored in no tissue: ..." with each such gene and its reason, or "" if none is.

    `missing` has rows of the table `left_out`, one for each gene that a tissue could not score.
    `status` is from `Presenter.rank_pairs`.
    """
    if missing.empty:
        return ""
    usable_counts = missing["bait_set"].map(status.groupby("bait_set")["usable"].sum())
    missing_counts = missing.groupby(["bait_set", "gene"])["tissue"].transform("size")
    unscored = missing[missing_counts == usable_counts].drop_duplicates("gene")
    labels = [f"{row.gene} ({row.reason})" for row in unscored.itertuples()]
    return f" Scored in no tissue: {format_list(labels)}." if labels else ""
