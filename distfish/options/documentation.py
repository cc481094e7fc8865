"""The headings and types under which ``--help``, docstrings and the reference list options."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args, get_origin

from distfish.options.execution import ExecutionOptions
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions

COMMON_HEADING = "Common options"
_DEFAULT_HEADING = "Method options"

# An option is listed under the first heading that names it, or else under the default heading.
OPTIONS_BY_HEADING = {
    COMMON_HEADING: (
        *("bait", "genes", "gene_sets", "ontology", "out", "table", "method", "reference"),
        *("samples", "tissue_column", "tissues", "covariates", "seed", "workers"),
        *("config", "dry_run", "help"),
    ),
    _DEFAULT_HEADING: (),
    "Stability analysis": (
        *("stability", "replicates", "stability_rounds"),
        *("bait_noise", "bait_subset", "sample_subsample"),
    ),
    "Preparation": ("prepare", *PreparationOptions.model_fields),
    "Samples": ("sample_column", "donor_column", "merge_samples", "min_samples"),
    "Single cells": ("cells", "within", "across_samples", "subset", "min_detection", "metacells"),
    "Execution": (*ExecutionOptions.model_fields, "cache"),
    "Input format": tuple(ReadOptions.model_fields),
}


def group_options(names: Iterable[str]) -> dict[str, list[str]]:
    """Return the option ``names`` by heading, in display order and without empty headings.

    >>> group_options(["rounds", "out", "bait"])
    {'Common options': ['bait', 'out'], 'Method options': ['rounds']}
    """
    remaining = list(dict.fromkeys(names))
    groups = {}
    for heading, members in OPTIONS_BY_HEADING.items():
        groups[heading] = [name for name in members if name in remaining]
        remaining = [name for name in remaining if name not in members]
    groups[_DEFAULT_HEADING] = remaining
    return {heading: members for heading, members in groups.items() if members}


def flatten_annotation(annotation: Any) -> list[Any]:
    """Return the distinct literal values, types and generic origins in ``annotation``.

    >>> flatten_annotation(Literal["auto"] | Annotated[int, "metadata"])[1:]
    ['auto', <class 'int'>]
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        return [annotation]
    if origin is Literal:
        return list(arguments)
    if origin is Annotated:
        return flatten_annotation(arguments[0])
    parts = [part for argument in arguments for part in flatten_annotation(argument)]
    return list(dict.fromkeys([origin, *parts]))
