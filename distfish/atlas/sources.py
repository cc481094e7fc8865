"""Where a run's tissues were read from, as `_run.json` records it under `sources`.

A run is meant to be shared, so a source holds no credential and no sample or donor id.
"""

import re
from collections.abc import Mapping
from typing import Any, TypedDict

from distfish.core.tissue import ReadResult, Tissue
from distfish.io.matrices.per_sample import SampleDirectory
from distfish.io.reader import Input
from distfish.io.single_cell.tenx import TenxDirectory
from distfish.options.reading import ReadOptions
from distfish.preparation.duplicate_samples import parse_donors
from distfish.system.files import is_path, redact_value, resolve_uri

SELECTION_OPTIONS = ("subset", "columns", "ignore_columns", "rows", "ignore_rows")
"""The options whose values can name samples or donors. A run never records these values."""
PATH_OPTIONS = ("samples", "id_map", "gene_names")
RUNTIME_OPTIONS = ("cache", "min_samples")
"""The read options that change no tissue, and are not part of a source."""
REDACTED = "<redacted>"
_KNOWN_DONOR_ID = re.compile(r"(GTEX-[A-Z0-9]{4,5}|TCGA-[A-Z0-9]{2}-[A-Z0-9]{4})(?![A-Za-z0-9])")
_MIN_ID_LENGTH = 4
"""Shorter ids, such as `1` or `S2`, occur in paths by chance."""


class Source(TypedDict):
    uri: str
    """The absolute path or URI of the file, directory or atlas."""
    name: str
    """The name of the input, from which its tissues can take theirs."""
    options: dict[str, Any]
    """The read options that differ from their defaults."""
    unrecorded_options: list[str]
    """The names of further options whose values are selections or in-memory tables."""


def get_input_uri(origin: Input) -> str | None:
    """Return the absolute path or URI of an input, or None for an object in memory."""
    if isinstance(origin.content, SampleDirectory | TenxDirectory):
        return resolve_uri(origin.content.uri)
    return resolve_uri(origin.content) if is_path(origin.content) else None


def describe_source(tissue: ReadResult, origin: Input, read_options: ReadOptions) -> Source | None:
    """Return the record from which a run can read `tissue` again: its URI and non-default options.

    `origin` is the input that it came from. Options that can name samples are recorded by name
    only. Return None if the input is in memory, or its path contains a sample or donor id.
    """
    uri = get_input_uri(origin)
    if uri is None or _contains_sample_id(f"{uri} {origin.name}", tissue):
        return None
    options, unrecorded_options = {}, []
    for name, value in read_options:
        if name in RUNTIME_OPTIONS or (origin.is_atlas and name != "gene_names"):
            continue
        if redact_value(value) == redact_value(ReadOptions.model_fields[name].default):
            continue
        if name in PATH_OPTIONS and all(map(is_path, list_values(value))):
            paths = [resolve_uri(path) for path in list_values(value)]
            options[name] = paths[0] if is_path(value) else paths
        elif name in PATH_OPTIONS or name in SELECTION_OPTIONS:
            unrecorded_options.append(name)
        else:
            options[name] = redact_value(value)
    return Source(uri=uri, name=origin.name, options=options, unrecorded_options=unrecorded_options)


def redact_selections(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` with a placeholder for each value of the row, column and subset filters.

    Those values can name samples or donors. `subset` keeps the COLUMN of each COLUMN=VALUE.
    """
    redacted = {name: [REDACTED] * len(options[name]) for name in SELECTION_OPTIONS}
    redacted["subset"] = [f"{label.partition('=')[0]}={REDACTED}" for label in options["subset"]]
    return {**options, **redacted}


def list_values(value: Any) -> list[Any]:
    """Return a list or tuple `value` as a list, and any other `value` as `[value]`."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _contains_sample_id(text: str, tissue: ReadResult) -> bool:
    """Return whether `text` has a GTEx or TCGA donor id, or a sample or donor id of `tissue`.

    Ids of `tissue` must be whole words of at least `_MIN_ID_LENGTH` characters.
    """
    if _KNOWN_DONOR_ID.search(text):  # A file of single cells may name its donor nowhere else.
        return True
    if not isinstance(tissue, Tissue):
        return False
    ids = {*tissue.samples, *tissue.donors, *parse_donors(tissue.samples)}
    return any(
        re.search(rf"(?<![^\W_]){re.escape(identifier)}(?![^\W_])", text)
        for identifier in ids
        if len(identifier) >= _MIN_ID_LENGTH and identifier in text
    )
