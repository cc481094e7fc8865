"""Enrichment as a step on a finished run: read its gene lists, test them, and store the tables."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.enrichment.candidates import select_candidates
from distfish.analyses.enrichment.options import DEFAULT_TOP_GENE_COUNT, EnrichOptions
from distfish.analyses.enrichment.schemas import CLUSTERS, TABLES, TESTS
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, format_examples
from distfish.core.schemas import OVERALL
from distfish.io.gene_names import GeneNames, read_gene_names
from distfish.io.gene_sets.library import read_gene_sets
from distfish.io.gene_sets.ontology import read_release
from distfish.io.matrices.split import hash_json
from distfish.results.presenters import Presenter, get_presenter
from distfish.store.reader import ResultReader
from distfish.system.files import is_path, is_trusted_uri, redact_value

log = logging.getLogger(__name__)

_PROFILE_COLUMNS = ["method", "gene_set", "direction", "p_value", "q_value"]


def add_enrichment(reader: ResultReader, options: EnrichOptions) -> None:
    """Test a run's gene lists for enrichment in the gene sets of `options`, and store the results.

    The tables `enrichment` and `enrichment_clusters` replace any earlier ones in `reader`'s run.
    """
    from distfish.analyses.enrichment.statistics import cluster_by_method  # Imports SciPy.

    presenter = get_presenter(reader)
    top = options.top or (None if presenter.gene_table == "cfr" else DEFAULT_TOP_GENE_COUNT)
    tissues = _select_tissues(presenter, top)
    gene_sets = read_gene_sets(options.gene_sets, options.ontology)
    name_uris = options.gene_names or reader.manifest.get("context", {}).get("gene_names", ())
    try:
        if not options.gene_names:
            _check_recorded_uris(reader, name_uris)
        names = read_gene_names(name_uris)
    except InputError as error:
        raise InputError(f"{error.message} Give its table of names with --gene-names.") from None
    gene_set_uris = _list_gene_set_uris(options.gene_sets, gene_sets)
    if names:
        gene_sets = names.translate_sets(gene_sets)
    go_uris: dict[str, Any] = {}
    if options.ontology:
        go_uris = {"annotations": options.gene_sets, "ontology": options.ontology}
    provenance = {
        "gene_sets": gene_set_uris,
        "gene_names": redact_value(name_uris),
        "releases": {kind: read_release(np.ravel(uri)[0]) for kind, uri in go_uris.items()},
        "ontology": redact_value(options.ontology),
        "sets": len(gene_sets),
        "fingerprint": hash_json({name: sorted(gene_sets[name].genes) for name in gene_sets}),
        "options": options.model_dump(exclude={"gene_sets", "ontology", "gene_names"}),
        "chosen": f"top {top}" if top else "discoveries",
    }
    if TESTS in reader.tables:
        log.info("Replacing the run's earlier enrichment.")
    with reader.derive_tables("enrich", provenance, TABLES) as sink:
        profiles = defaultdict(list)
        tests = _test_pairs(presenter, tissues, top, gene_sets, names, options)
        for bait_set, tissue, table in tests:
            sink({(bait_set, tissue): {TESTS: table}})
            # A set without overlap has p = 1, which is also the default for a missing row.
            profile = table[table["overlap"] > 0].filter(_PROFILE_COLUMNS)
            profiles[bait_set].append(profile.assign(tissue=tissue))
        for bait_set, tables in profiles.items():
            sink({(bait_set, OVERALL): {CLUSTERS: cluster_by_method(pd.concat(tables))}})


def _check_recorded_uris(reader: ResultReader, uris: Sequence[Any]) -> None:
    """Raise `InputError` if one of `uris` is remote and not in the run's own bucket or host.

    They come from the run's manifest, which is untrusted. In-memory and temporary runs are exempt.
    """
    if reader.directory is None or not reader.directory.is_persistent:
        return
    for uri in uris:
        if not is_trusted_uri(uri, [reader.directory.uri]):
            raise InputError(f"The run names {uri}, which is neither local nor in the run's store.")


def _select_tissues(presenter: Presenter, top: int | None) -> list[str]:
    """Return the tissues whose gene lists can be tested for enrichment, or raise `InputError`.

    If `top` (the number of best genes to test) is None, they are those with discoveries. Otherwise
    they are those with a ranking whose bait was not judged to be as weak as random genes.
    """
    complete_tables = {schema.name for schema in presenter.schemas if schema.partitioned}
    if presenter.gene_table in complete_tables.intersection(presenter.reader.tables):
        if not top:
            discoveries = presenter.read_gene_lists(where="discovery", columns=["rank"])
            if len(discoveries):
                return list(discoveries["tissue"].unique())
        best_genes = presenter.read_gene_lists(top=1)
        if len(best_genes):
            if not top:
                raise InputError("The run has no discoveries. --top tests its best genes instead.")
            best_genes = presenter.filter_reportable(best_genes)
            if best_genes.empty:
                raise InputError(
                    "No bait of this run did better than random genes, so its rankings are not "
                    "reliable, and there is nothing to test."
                )
            return list(best_genes["tissue"].unique())
    raise InputError(
        "This run has no CFRs and no full ranking to test. Give a run that fished a tissue, or "
        "one of rank or recommend."
    )


def _list_gene_set_uris(sources: Any, gene_sets: Mapping[str, BaitSet]) -> list[str]:
    """Return the file paths and URLs among `sources`, with credentials redacted.

    `sources` is the user's input from which `gene_sets` were read. Gene names in it are excluded.
    """
    items = sources if isinstance(sources, list | tuple) else [sources]
    genes = {spelling for gene_set in gene_sets.values() for spelling in gene_set.spellings}
    return [redact_value(item) for item in items if is_path(item) and item not in genes]


def _test_pairs(
    presenter: Presenter,
    tissues: list[str],
    top: int | None,
    gene_sets: Mapping[str, BaitSet],
    names: GeneNames | None,
    options: EnrichOptions,
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each bait set, tissue and non-empty `enrichment` table, one tissue at a time.

    The `top` genes of each list are tested, or the discoveries if `top` is None. `names` supplies
    approved symbols. Warn if no gene set is testable in some of `tissues`, and raise `InputError`
    if that holds for all.
    """
    from distfish.analyses.enrichment.statistics import GeneSets, compute_tissue_enrichment

    matrix = GeneSets(gene_sets.values())
    sizes = range(options.min_size, options.max_size + 1)
    untested_tissues = dict.fromkeys(tissues)
    for tissue in tissues:
        gene_lists = presenter.filter_reportable(presenter.read_gene_lists(tissue=tissue))
        candidates = select_candidates(gene_lists)
        genes = candidates.drop_duplicates("gene")
        if names:
            genes = genes.assign(symbol=names.translate_genes(genes)[0]["symbol"])
        for bait_set, table in compute_tissue_enrichment(candidates, genes, matrix, top, sizes):
            untested_tissues.pop(tissue, None)
            yield bait_set, tissue, table
    if untested_tissues:
        message = (
            f"No gene set has {options.min_size} to {options.max_size} of the genes tested in "
            f"{format_examples(untested_tissues)}. The sets have "
            f"{format_examples(matrix.genes.spellings)}; the run has "
            f"{format_examples(genes['gene'])}. Check their ids and species, and --min-size and "
            "--max-size."
        )
        if len(untested_tissues) == len(tissues):
            raise InputError(message)
        log.warning(message)
