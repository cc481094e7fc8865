"""Split gene sets into a bait and the held-out genes that a method should recover."""

import logging
from collections.abc import Mapping

from distfish.core.errors import InputError
from distfish.core.genes import BaitSet, format_examples
from distfish.core.limits import MIN_BAIT
from distfish.core.tasks import derive_seed

log = logging.getLogger(__name__)


def draw_baits(gene_sets: Mapping[str, BaitSet], size: int, seed: int) -> dict[str, BaitSet]:
    """Return a bait of `size` random members of each gene set, but at most half of the set.

    A draw depends neither on the order of members nor on other sets. A set whose bait would have
    fewer than `MIN_BAIT` genes is skipped with a warning. Raise `InputError` if all are skipped.
    """
    baits = {}
    for name, members in gene_sets.items():
        shuffled = sorted(members.genes, key=lambda gene: derive_seed(seed, name, gene[0]))
        drawn = shuffled[: min(size, len(members) // 2)]
        if len(drawn) >= MIN_BAIT:
            baits[name] = BaitSet(name, tuple(drawn))
    if not baits:
        raise InputError(f"A gene set needs {2 * MIN_BAIT} genes: half as bait, half held out.")
    skipped = [name for name in gene_sets if name not in baits]
    if skipped:
        log.warning(
            "Skipped sets of fewer than %d genes: %s.", 2 * MIN_BAIT, format_examples(skipped)
        )
    return baits


def match_gene_sets(
    baits: Mapping[str, BaitSet], gene_sets: Mapping[str, BaitSet]
) -> dict[str, BaitSet]:
    """Return the gene set for each of `baits`: the only one, or else that of the same name.

    Raise `InputError` if there are several gene sets and none has the name of a bait.
    """
    if len(gene_sets) == 1:
        return dict.fromkeys(baits, *gene_sets.values())
    unpaired = [name for name in baits if name not in gene_sets]
    if unpaired:
        raise InputError(
            f"No gene set is named {format_examples(unpaired)}; there are "
            f"{format_examples(gene_sets)}. Name each bait set after its gene set, or give only "
            "one gene set."
        )
    return {name: gene_sets[name] for name in baits}
