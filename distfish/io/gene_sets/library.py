"""Reading of a gene set library: any form of bait, or Gene Ontology annotations."""

from typing import Any

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet
from distfish.io.gene_sets.baits import read_baits
from distfish.io.gene_sets.ontology import read_go
from distfish.system.files import is_path


def read_gene_sets(gene_sets: Any, ontology: Any) -> dict[str, BaitSet]:
    """Return the gene sets in `gene_sets`, which has any form that a bait can have, by name.

    With the OBO file `ontology`, `gene_sets` must be one GAF file, and each GO term gives a set.
    """
    items = list(gene_sets) if isinstance(gene_sets, list | tuple) else [gene_sets]
    if ontology is not None:
        if len(items) != 1 or not is_path(items[0]):
            raise InputError("With --ontology, --gene-sets must be one GAF file.")
        return read_go(items[0], ontology)
    paths = [str(item).lower() for item in items if is_path(item)]
    if any({"gaf", "obo"}.intersection(path.split(".")[-2:]) for path in paths):
        raise InputError("For GO, give both files: the GAF as --gene-sets, the OBO as --ontology.")
    return read_baits(gene_sets)
