"""``distfish.enrich``: gene set enrichment among the genes that a run found."""

from typing import Any

from distfish.analyses.enrichment.options import EnrichOptions
from distfish.api.signatures import type_run_function
from distfish.options.inputs import Location
from distfish.pipeline.enrichment import add_enrichment
from distfish.results import Results, open_results


@type_run_function(EnrichOptions)
def enrich(run: Results | Location, **options: Any) -> Results:
    """Test which gene sets are over-represented among the genes that a run found.

    The run may come from `fish`, `sweep`, `rank` or `recommend`. Each gene set gets a
    hypergeometric p-value in each tissue, separately for genes that correlate positively and
    negatively with the bait, and a Benjamini–Hochberg q-value. Bait genes are excluded.

    Returns
    -------
    Results
        The run, with two tables added or replaced: ``enrichment`` has the tests, and
        ``enrichment_clusters`` groups the tissues by their enriched gene sets.

    Raises
    ------
    InputError
        If the gene sets cannot be read, the run has no gene list, or an option is invalid.
    StoreError
        If the run cannot be read or written.

    See Also
    --------
    annotate : Rank gene sets for a single gene.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=1000, samples=60)
    >>> results = distfish.rank(data.tissues, bait=data.bait)
    >>> results = distfish.enrich(results, gene_sets={"planted": data.planted})
    >>> results.enrichment.query("q_value <= 0.05")["gene_set"].tolist()
    ['planted']
    """
    settings = EnrichOptions.parse(options)
    results = open_results(run)
    add_enrichment(results.source, settings)
    return results
