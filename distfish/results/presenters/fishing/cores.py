"""Phrases about a bait's core, shared by summaries, plots and the report."""

from typing import Any

from distfish.results.formatting import format_list
from distfish.store.reader import ResultReader

_MAX_LISTED_GENES = 8


def format_core(verdict: Any) -> str:
    """Return a phrase such as "a core of 3 of its 20 genes (A, B, C)".

    `verdict` is the row of `tissues` or `bait_sets` of a bait of which only a core was fished.
    """
    genes = format_list(verdict.core.split(", "), _MAX_LISTED_GENES)
    return f"a core of {verdict.baits_used} of its {verdict.baits_found} genes ({genes})"


def format_larger_module_warning(verdict: Any) -> str:
    """Return a warning if a bait's core is only a small part of a larger module, or else "".

    A module is a group of co-expressed genes. `verdict` is a row of `tissues` or `bait_sets`, whose
    `core_module_genes` is the size of that module, or 0.
    """
    if not verdict.core_module_genes:
        return ""
    return (
        f"That core is a slice of a module of {verdict.core_module_genes:,} genes, which says "
        f"little about “{verdict.bait_set}”."
    )


def format_whole_bait_failure(reader: ResultReader) -> str:
    """Return the phrase that says why a core was fished instead of the whole bait.

    It is "was not tested whole" if the run used the option `find_bait`, and else "is not fishable".
    """
    return (
        "was not tested whole" if reader.manifest["parameters"]["find_bait"] else "is not fishable"
    )
