"""The check that tissues can be combined, because their gene ids are of one kind."""

from contextlib import suppress

from distfish.analyses.specification import AnalysisInputs
from distfish.core.errors import DistfishError, InputError
from distfish.core.genes import format_examples
from distfish.core.schemas import STATUS
from distfish.preparation.parts import MIN_SHARED_FRACTION

_SAMPLED_ID_COUNT = 100


def check_shared_gene_ids(inputs: AnalysisInputs, table_name: str) -> None:
    """Raise ``InputError`` if a tissue shares too few gene ids with the first to be combined.

    This detects different kinds of id, such as symbols and Ensembl ids. If the call continues an
    earlier run, one of its tissues is checked too, by the genes in its stored table ``table_name``.
    """
    gene_ids = {tissue.name: tissue.genes["gene"] for tissue in inputs.tissues}
    if inputs.earlier_run is not None:
        with suppress(DistfishError):  # A damaged run is repaired later.
            status = inputs.earlier_run.read(STATUS)
            for pair in status.query("status == 'done'").head(1).itertuples():
                rows = inputs.earlier_run.read(table_name, bait=pair.bait_set, tissue=pair.tissue)
                gene_ids.setdefault(pair.tissue, rows["gene"].drop_duplicates())
    first = inputs.tissues[0]
    first_ids = gene_ids[first.name]
    for name, ids in gene_ids.items():
        sample = ids.to_numpy()[:: 1 + len(ids) // _SAMPLED_ID_COUNT]
        shared_count = len(ids) * sum(map(first.index.has_id, sample)) / len(sample)
        if shared_count < MIN_SHARED_FRACTION * min(len(first_ids), len(ids)):
            raise InputError(
                f"Genes are matched between tissues by id, but {first.name} has "
                f"{format_examples(first_ids)} and {name} has {format_examples(ids)}. Give both "
                "the same kind of id; --id-column chooses the column."
            )
