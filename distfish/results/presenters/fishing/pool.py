"""The result of fishing in the pooled tissues: its genes and its paragraph."""

import pandas as pd

from distfish.analyses.fishing.cores import read_verdicts
from distfish.core.diagnostics import make_diagnostic
from distfish.core.schemas import BAIT_SETS
from distfish.results.formatting import MAX_LISTED, format_count, format_gene_names, read_bait_rows
from distfish.results.presenters.fishing.cores import (
    format_core,
    format_larger_module_warning,
    format_whole_bait_failure,
)
from distfish.store.reader import ResultReader


def read_pooled_genes(reader: ResultReader, bait: str, top: int) -> pd.DataFrame:
    """Return the first `top` discoveries of the bait set `bait` in the pooled tissues.

    The added column `from_core` says whether only a core of the bait was fished. Without
    discoveries, return the `top` rows of the table `ranking` instead, which may be empty.
    """
    genes = read_bait_rows(reader, "pooled", [bait], where="discovery").head(top)
    if genes.empty:
        return read_bait_rows(reader, "ranking", [bait], top=top)
    is_core = (read_verdicts(reader, BAIT_SETS, bait)["core"] != "").any()
    return genes.assign(method="fishing", from_core=is_core)


def format_pool_result(reader: ResultReader, bait: str) -> str:
    """Return the summary's paragraph on the result of the bait set `bait` in the pooled tissues.

    It names the discoveries, or else the top ranked genes, or says why there are neither. It is ""
    if the run has no such result, or if that would only repeat the result of a single tissue.
    """
    rows = read_verdicts(reader, BAIT_SETS, bait) if BAIT_SETS in reader.tables else pd.DataFrame()
    if rows.empty:
        return ""
    row, genes = rows.iloc[0], read_pooled_genes(reader, bait, MAX_LISTED)
    subject = f"Over {row['tissues']} tissues pooled, “{bait}”"
    left_out = ""
    if row["unpooled_tissues"]:
        left_out = make_diagnostic("not_pooled", tissues=row["unpooled_tissues"]).render()
    if not row["has_result"]:
        prefix = f"{subject} is not fishable. " if row["tissues"] > 1 else ""
        if genes.empty:
            return (
                f"{prefix}The genes of “{bait}” are no more coherent than random ones "
                f"(p = {row['p_value']:.2g}), so there is no ranking either. {left_out}"
            )
        return (
            f"{prefix}The genes of “{bait}” are more coherent than random ones "
            f"(p = {row['p_value']:.2g}), so others were ranked by how closely they follow. These "
            f"are leads, not discoveries: {format_gene_names(genes)}. {left_out}"
        )
    if row["tissues"] == 1:
        return left_out
    result = "is fishable, but no gene is a discovery"
    if row["discoveries"]:
        result = (
            f"caught {format_count(row['discoveries'], 'gene')}, led by {format_gene_names(genes)}"
        )
    if row["core"]:
        result = f"{format_whole_bait_failure(reader)}, and {format_core(row)} {result}"
    sentences = [f"{subject} {result}.", format_larger_module_warning(row)]
    stability = read_bait_rows(reader, "pooled_stability_summary", [bait])
    if row["discoveries"] and len(stability):
        share = stability["discoveries_kept"][stability["scenario"] != "reseed"].mean()
        sentences.append(f"With the bait or the samples perturbed, {share:.1%} of the genes hold.")
    if row.get("copied_samples"):
        sentences.append(
            f"Another tissue has a copy of {format_count(row['copied_samples'], 'sample')}, and "
            "the pool's q-values count each once."
        )
    return " ".join(filter(None, [*sentences, left_out]))
