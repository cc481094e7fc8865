"""The methods sentence of enrichment, which extends a run of another analysis."""

import os

from distfish.results.formatting import format_list
from distfish.store.reader import ResultReader


def format_enrichment_methods(reader: ResultReader) -> str:
    """Return the sentence that describes how the table `enrichment` of `reader` was computed."""
    test = "by the hypergeometric test, with Benjamini–Hochberg q-values in each tissue"
    provenance = reader.manifest["derived"].get("enrich")
    if provenance is None:
        return f"Gene sets were tested for over-representation {test}."
    file_names = format_list([os.path.basename(uri) for uri in provenance["gene_sets"]])
    source, options = f" ({file_names})" if file_names else "", provenance["options"]
    return (
        f"Of {provenance['sets']:,} gene sets{source}, those with {options['min_size']:,} to "
        f"{options['max_size']:,} candidates were tested for over-representation among the "
        f"{provenance['chosen']}, for each direction apart, {test}."
    )
