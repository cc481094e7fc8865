"""Score the genes of each tissue, then combine the tissues and test the bait."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.common import coherence, consensus, recall
from distfish.analyses.common.score_tables import (
    SIGNED_METHODS,
    build_ranking_table,
    build_support_table,
)
from distfish.analyses.ranking.builders import correlate_activity
from distfish.analyses.ranking.registry import Method, make_method, plan_scores
from distfish.analyses.ranking.tables import (
    OVERALL_METHODS,
    build_coherence_summary_row,
    combine_support,
)
from distfish.core.errors import InputError
from distfish.core.limits import MIN_BAIT
from distfish.core.schemas import OVERALL
from distfish.core.tasks import Plan, Tables, Task, TissueInfo, derive_seed

type Scores = dict[str, np.ndarray]
"""By method, a score for each gene."""


def tabulate_ranking(_bait_set: str, tissue: str, genes: pd.DataFrame, scores: Scores) -> Tables:
    """Return the table ``ranking`` of `genes` by each method's `scores`.

    Unless `tissue` is `OVERALL`, the methods that combine tissues (such as ``consensus``) are
    omitted. If no method remains, no table is returned.
    """
    if tissue != OVERALL:
        scores = {name: values for name, values in scores.items() if name not in OVERALL_METHODS}
    return {"ranking": build_ranking_table(genes, scores)} if scores else {}


@dataclass(frozen=True)
class RankParameters:
    """The inputs of `plan_tissue` and `aggregate_tissues` that the options determine."""

    options: Any
    reported: list[str]
    """The methods whose scores are stored."""
    fused: set[str]
    """The methods whose scores are inputs of ``fusion``."""
    user_rankings: list[pd.Series]
    network: pd.DataFrame | None
    """The network's scores, as genes × bait sets."""
    tabulate: Callable[[str, str, pd.DataFrame, Scores], Tables] = tabulate_ranking
    """``tabulate(bait_set, tissue, candidates, scores)`` returns the tables of genes to store."""

    @property
    def needs_directions(self) -> bool:
        """Whether each gene's direction (with or against the bait) must be computed separately.

        That is so if a reported method is not ``consensus``, whose scores have a sign.
        """
        return not set(self.reported) <= set(SIGNED_METHODS)

    def get_methods(self) -> dict[str, Method]:
        """Return each reported method, and each input method of ``fusion``, by name.

        ``fusion`` itself is excluded, because it only combines the rankings of other methods.
        """
        names = sorted({*self.reported, *self.fused} - {"fusion"})
        return {name: make_method(name, self.options, self.network) for name in names}


def plan_tissue(
    parameters: RankParameters, info: TissueInfo, bait_set: str, _aggregated: Tables
) -> Plan[Tables]:
    """Score one tissue's genes for `bait_set` by each method, and return the tables to store.

    Also test the bait's coherence: whether its genes correlate more than random genes do. The
    tables have the tissue's status, its rankings and the inputs of `aggregate_tissues`. Raise
    `InputError` if no method scores any gene.
    """
    bait_indices = info.bait_sets[bait_set].indices
    scores = yield from plan_scores(info, bait_set, parameters.get_methods(), parameters.fused)
    tasks = []
    if len(bait_indices) > 1:
        seed = derive_seed(parameters.options.seed, info.tissue, bait_set, "matched")
        tasks.append(Task("coherence", coherence.measure_bait_coherence, (bait_indices, seed)))
    if parameters.needs_directions:
        tasks.append(Task("signed", correlate_activity, (bait_indices,)))
    results = yield tasks
    z_scores, p_value = results.get("coherence", (None, np.nan))
    is_coherent = p_value <= coherence.MAX_P_VALUE
    status: dict[str, Any] = {"reason": "", "coherence_p_value": p_value, "coherent": is_coherent}
    tables = {}
    if "consensus" in parameters.reported and len(bait_indices) >= MIN_BAIT:
        support = scores["consensus"][bait_indices]
        status["bait_support"] = support.mean()
        bait_genes = info.genes.iloc[bait_indices].reset_index(drop=True)
        tables["left_out_support"] = bait_genes.assign(support=support)
    is_candidate = np.ones(len(info.genes), bool)
    is_candidate[bait_indices] = False
    columns = {name: column.array[is_candidate] for name, column in info.genes.items()}
    genes = pd.DataFrame(columns, copy=False)
    if parameters.needs_directions:
        genes["activity_correlation"] = results["signed"][is_candidate]
    scores = {name: scores[name][is_candidate] for name in parameters.reported}
    empty_methods = [name for name, values in scores.items() if np.isnan(values).all()]
    if empty_methods:
        status["reason"] = (
            f"No gene has a score from {' or '.join(empty_methods)}. Every method needs genes "
            "outside the bait; wgcna also needs a module, and network a bait gene with an edge."
        )
        if empty_methods == parameters.reported:
            raise InputError(status["reason"])
    tables["tissues"] = pd.DataFrame([status])
    if z_scores is not None:
        replicates = np.arange(len(z_scores), dtype=np.int16)
        tables["coherence"] = pd.DataFrame({"replicate": replicates, "z_score": z_scores})
    overall_scores = {name: scores[name] for name in OVERALL_METHODS if name in scores}
    if overall_scores:
        tables["support"] = build_support_table(genes, overall_scores)
    genes["coherent"] = is_coherent
    return tables | parameters.tabulate(bait_set, info.tissue, genes, scores)


def aggregate_tissues(
    parameters: RankParameters, bait_set: str, tissues: Mapping[str, Tables]
) -> Tables:
    """Combine the tables of each tissue in `tissues` into the overall tables of `bait_set`.

    These always include ``bait_sets``, which says whether the bait's genes correlate more than
    random genes do. Methods that combine tissues, such as ``consensus``, add their ranking.
    """

    def get_status_column(column: str) -> np.ndarray:
        """Return each tissue's value of `column` in its row of the status table ``tissues``."""
        return np.array([inputs["tissues"][column].iat[0] for inputs in tissues.values()])

    def collect_tables(name: str) -> list[pd.DataFrame]:
        """Return the table `name` of each tissue that has it."""
        return [inputs[name] for inputs in tissues.values() if name in inputs]

    sample_counts = get_status_column("samples")
    support = collect_tables("support")
    scores: Scores = {}
    tables: Tables = {}
    consensus_tables: dict[str, recall.Columns] = {}
    if support:
        sizes = sample_counts[["support" in inputs for inputs in tissues.values()]]
        genes, scores, tables = combine_support(support, sizes, parameters.user_rankings)
    if "consensus" in scores:
        left_out = _join_left_out_support(collect_tables("left_out_support"))
        scores["consensus"], consensus_tables = consensus.assemble_consensus(
            scores["consensus"], get_status_column("bait_support"), sample_counts, left_out=left_out
        )
        consensus_tables["weights"]["tissue"] = list(tissues)
    tables |= {name: pd.DataFrame(columns) for name, columns in consensus_tables.items()}
    z_scores = [table["z_score"].to_numpy() for table in collect_tables("coherence")]
    is_coherent = get_status_column("coherent")
    row = build_coherence_summary_row(
        z_scores, sample_counts, is_coherent, consensus_tables.get("recall")
    )
    tables["bait_sets"] = pd.DataFrame([row])
    if not support:
        return tables
    genes["coherent"] = row["coherent"]
    return tables | parameters.tabulate(bait_set, OVERALL, genes, scores)


def _join_left_out_support(parts: list[pd.DataFrame]) -> tuple[recall.Columns, np.ndarray] | None:
    """Return the bait genes' ids and symbols, and their leave-one-out scores as genes × tissues.

    `parts` has a table for each tissue, whose column ``support`` scores each bait gene against the
    rest of the bait. Return None if `parts` is empty.
    """
    if not parts:
        return None
    rows = pd.concat(parts, keys=range(len(parts)), names=["tissue"]).reset_index(0)
    genes = rows.groupby("gene", as_index=False)["symbol"].first()
    support = rows.pivot(index="gene", columns="tissue", values="support").to_numpy()
    return {str(name): column.array for name, column in genes.items()}, support
