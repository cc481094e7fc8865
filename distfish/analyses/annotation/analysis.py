"""The specification of annotation: score genes against every gene set, then combine the tissues.

The query genes serve as the bait set, so thousands of gene sets make no more (bait set, tissue)
pairs than one does.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from distfish.analyses.annotation import statistics
from distfish.analyses.annotation.options import AnnotateOptions
from distfish.analyses.annotation.schemas import STATUS_DEFAULTS, TABLES
from distfish.analyses.annotation.tables import build_annotations
from distfish.analyses.common import consensus
from distfish.analyses.gene_ids import check_shared_gene_ids
from distfish.analyses.serialization import pack_rows
from distfish.analyses.specification import AnalysisInputs, AnalysisSpec, Stage, Workflow
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, GeneIndex, format_examples
from distfish.core.schemas import STATUS
from distfish.core.tasks import Plan, Tables, Task, TissueInfo, derive_seed
from distfish.io.gene_names import add_approved_symbols
from distfish.io.gene_sets.baits import read_baits
from distfish.io.gene_sets.library import read_gene_sets
from distfish.options.preparation import PreparationOptions

_SETS_PER_TASK = 250


class Parameters(NamedTuple):
    """What both stages need: the options, and the gene sets in the order of their names."""

    options: AnnotateOptions
    gene_sets: dict[str, BaitSet]

    def match_gene_sets(self, index: GeneIndex) -> list[np.ndarray]:
        """Return the indices of each gene set's members in a tissue's gene ``index``.

        A set with fewer than ``min_size`` or more than ``max_size`` matches gets an empty array.
        """
        sizes = range(self.options.min_size, self.options.max_size + 1)
        matches = (index.match_bait(members).rows for members in self.gene_sets.values())
        return [indices if len(indices) in sizes else indices[:0] for indices in matches]

    def build_no_sets_error(self, genes: pd.DataFrame) -> InputError:
        """Return the error for a tissue whose ``genes`` match no gene set of an allowed size."""
        name, largest = max(self.gene_sets.items(), key=lambda item: len(item[1]))
        return InputError(
            f"No gene set has {self.options.min_size:,} to {self.options.max_size:,} genes that "
            f"can be used. The set {name!r} has {format_examples(largest.spellings)}, and the "
            f"matrix {format_examples(genes['gene'])}. Give both the same kind of id, or change "
            "--min-size or --max-size."
        )


def build_workflow(options: AnnotateOptions, inputs: AnalysisInputs) -> Workflow[Parameters]:
    """Read the gene sets, check that some tissue can use one, and return the two stages."""
    check_shared_gene_ids(inputs, "scores")
    sets = add_approved_symbols(
        read_gene_sets(options.gene_sets, options.ontology), options.gene_names
    )
    sets = dict(sorted(sets.items()))
    parameters = Parameters(options.model_copy(update={"genes": None, "gene_sets": None}), sets)
    matches = (parameters.match_gene_sets(tissue.index) for tissue in inputs.tissues)
    if not any(len(indices) for tissue_sets in matches for indices in tissue_sets):
        raise parameters.build_no_sets_error(inputs.tissues[0].genes)
    fingerprint = derive_seed(*((name, sorted(members.genes)) for name, members in sets.items()))
    return Workflow(
        get_parameters=lambda _: parameters,
        tissue_stage=Stage(
            consensus.make_builder(options.select_group(PreparationOptions)), plan=plan_tissue
        ),
        overall_stage=Stage(inputs={"scores": None}, aggregate=aggregate_tissues),
        fingerprints={"gene_sets": fingerprint, "genes": "as in bait_sets"},
    )


def plan_tissue(
    parameters: Parameters, info: TissueInfo, bait_set: str, _aggregated: Tables
) -> Plan[Tables]:
    """Return a plan that scores genes' co-expression with each gene set in one tissue.

    It scores the genes to annotate, which are ``bait_set``, and random control genes. Its output is
    the status row, the table ``scores``, and ``left_out`` if the tissue lacks some of the genes. It
    raises ``InputError`` if no gene set has an allowed size in the tissue.
    """
    options = parameters.options
    query_indices, missing_genes = info.bait_sets[bait_set]
    sets = parameters.match_gene_sets(GeneIndex(info.genes))
    usable_count = sum(len(indices) > 0 for indices in sets)
    if usable_count == 0:
        raise parameters.build_no_sets_error(info.genes)
    gene_ids = info.genes["gene"].to_numpy()
    control_indices = statistics.sample_controls(gene_ids, options.controls, options.seed)
    starts = range(0, len(sets), _SETS_PER_TASK)
    tasks = [Task("levels", statistics.compute_levels, ())]
    for start in starts:
        arguments = (query_indices, control_indices, sets[start : start + _SETS_PER_TASK])
        tasks.append(Task(start, statistics.compute_support, arguments, 1 / len(starts)))
    results = yield tasks

    indices = np.r_[query_indices, control_indices]
    scores = info.genes.iloc[indices].assign(
        asked=np.arange(len(indices)) < len(query_indices),
        level=results["levels"][indices],
        support=pack_rows(np.hstack([results[start] for start in starts])),
    )
    tables = {STATUS: pd.DataFrame({"gene_sets": [usable_count]}), "scores": scores}
    if missing_genes:
        tables["left_out"] = pd.DataFrame(list(missing_genes.items()), columns=["gene", "reason"])
    return tables


def aggregate_tissues(
    parameters: Parameters, _bait_set: str, tissues: Mapping[str, Tables]
) -> Tables:
    """Combine the tissues' stored ``scores`` into a ranking of the gene sets for each gene.

    Return it as the table ``annotations``, with the best sets' scores by tissue in ``evidence``.
    """
    return build_annotations(tissues, list(parameters.gene_sets))


ANNOTATE = AnalysisSpec(
    "annotate",
    TABLES,
    build_workflow,
    STATUS_DEFAULTS,
    lambda options: read_baits(options.genes),
    presenter="annotation:AnnotatePresenter",
)
