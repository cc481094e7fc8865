"""Read a run's earlier tissues again from their recorded sources.

The run may come from someone else, so its manifest is untrusted: it can name only local files and
stores that the user has named too, and never a location to write to.
"""

import json
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from distfish.atlas.opening import read_tissues
from distfish.atlas.sources import PATH_OPTIONS, RUNTIME_OPTIONS, Source, list_values
from distfish.core.errors import InputError, StoreError
from distfish.core.genes import format_examples
from distfish.core.limits import MIN_SAMPLES
from distfish.core.tissue import Tissue, select_ready
from distfish.options.base import format_flag
from distfish.options.reading import ReadOptions
from distfish.system.files import is_trusted_uri

log = logging.getLogger(__name__)

_MAX_NAMES, _MAX_REASONS = 60, 5


@contextmanager
def reread_tissues(
    manifest: Mapping[str, Any],
    names: Collection[str],
    read_options: ReadOptions,
    user_uris: Collection[str],
) -> Iterator[list[Tissue]]:
    """Read the tissues `names` again from the inputs that a run's `manifest` records; yield them.

    `read_options` supplies `cache` and the options whose values a run does not record. A remote
    input is read only if it shares a bucket or host with `user_uris`, the locations that the user
    named. Raises `StoreError` if any tissue is unavailable or has changed.
    """
    names_by_source: dict[str, list[str]] = {}
    for name in sorted(names):
        names_by_source.setdefault(json.dumps(manifest["sources"][name]), []).append(name)
    tissues: list[Tissue] = []
    reasons: list[str] = []
    with ExitStack() as stack:
        for source_names in names_by_source.values():
            source = manifest["sources"][source_names[0]]
            try:
                options = _build_options(source, source_names, read_options, user_uris)
                tissues += _read_source(stack, manifest, source_names, options)
            except (InputError, StoreError) as error:
                reasons.append(f"{format_examples(source_names, _MAX_NAMES)}: {error.message}")
        if reasons:
            missing = sorted(set(names) - {tissue.name for tissue in tissues})
            raise StoreError(
                "Pooling needs the run's earlier tissues, and "
                f"{format_examples(missing, _MAX_NAMES)} cannot be read again. "
                f"{' '.join(reasons[:_MAX_REASONS])} Give them again beside the new tissues, or "
                "keep all in an atlas (`distfish prepare`) and give that. The run is unchanged, "
                "and finished pairs will not be computed again."
            )
        yield tissues


def _build_options(
    source: Source | None, names: list[str], read_options: ReadOptions, user_uris: Collection[str]
) -> ReadOptions:
    """Return the options to read the tissues `names` again from `source`, a run's recorded input.

    `read_options` supplies `cache` and the unrecorded options. Raises `InputError` if `source` is
    None, or names a missing local file or a remote bucket or host that none of `user_uris` has.
    """
    if source is None:
        raise InputError("the input was an object in memory, or its path names a sample or donor.")
    options = {k: v for k, v in source["options"].items() if k not in RUNTIME_OPTIONS}
    table_uris = [uri for name in PATH_OPTIONS for uri in list_values(options.get(name, []))]
    for uri in [source["uri"], *table_uris]:
        if not is_trusted_uri(uri, user_uris):
            raise InputError(f"{uri} is neither local nor in a store that this command names.")
        if "://" not in uri and not (os.path.isfile(uri) or os.path.isdir(uri)):
            raise InputError(f"{uri} no longer exists, or is not a regular file.")
    if options.get("tissues"):  # The recorded value can include tissues of other sources.
        options["tissues"] = names
    for name in ReadOptions.model_fields.keys() & {*source["unrecorded_options"], "cache"}:
        options[name] = getattr(read_options, name)
    return ReadOptions.parse(options | {"min_samples": MIN_SAMPLES})


def _read_source(
    stack: ExitStack, manifest: Mapping[str, Any], names: list[str], options: ReadOptions
) -> list[Tissue]:
    """Read the tissues `names` from the one input that the run's `manifest` records for them.

    They stay loadable until `stack` closes. Raises `InputError` if one is missing or has changed.
    """
    source: Source = manifest["sources"][names[0]]
    log.info("Reading %s again from %s, for pooling.", format_examples(names), source["uri"])
    bait_genes = {gene for genes in manifest["bait_sets"].values() for gene in genes}
    matrix = {source["name"]: source["uri"]}
    tissues = stack.enter_context(read_tissues(matrix, options, bait_genes))
    unchanged = [
        tissue
        for tissue in select_ready(tissues)
        if tissue.name in names and tissue.fingerprint == manifest["tissues"][tissue.name]
    ]
    if len(unchanged) == len(names):
        return unchanged
    reason = f"{source['uri']} or its sample table has changed"
    if source["unrecorded_options"]:
        flags = ", ".join(map(format_flag, source["unrecorded_options"]))
        reason += f", or this command does not repeat {flags}, whose values a run does not record"
    raise InputError(f"{reason}.")
