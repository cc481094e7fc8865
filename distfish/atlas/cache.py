"""`--cache`: one atlas per input file and read options, valid until the file changes."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distfish.atlas.storage import Atlas, AtlasSource, CorruptAtlasError, get_atlas_source
from distfish.core.tissue import ReadResult, Tissue, select_ready
from distfish.io.matrices.split import ParsedFile, hash_json
from distfish.io.reader import Reader
from distfish.options.reading import ReadOptions
from distfish.store.directory import StorageDirectory
from distfish.store.manifest import get_versions
from distfish.system.files import locate_uri, redact_value, translate_errors

log = logging.getLogger(__name__)

UNSTORED_OPTIONS = {"tissues", "min_samples", "cache", "gene_names"}
"""The read options that do not affect a stored tissue."""
_OPTIONS_NOT_IN_KEY = ("samples", "id_map", "cache", "gene_names")
_SOURCE = "_source.json"
"""The file with the version stamp of the input and the names of its tissues."""


def read_cached(cache: Any, reader: Reader, name: str, uri: str) -> list[ReadResult]:
    """Return the tissues of the input `name` at `uri`, from the directory `cache` if current.

    Otherwise parse the input with `reader` and, unless a tissue failed or was skipped, store it in
    `cache` and delete any outdated copy.
    """
    filesystem, path = locate_uri(uri)
    options = {k: v for k, v in reader.options if k not in _OPTIONS_NOT_IN_KEY}
    options["min_samples"] = 0
    key_parts = [name, options, reader.tables_digest, reader.id_map, get_versions()["distfish"]]
    key = hash_json([filesystem.unstrip_protocol(path), *key_parts])
    atlas = Atlas(StorageDirectory(f"{os.fspath(cache).rstrip('/')}/{key}"), writable=True)
    with translate_errors(uri):  # Before the file is read, so that a concurrent change is detected.
        is_local = "file" in filesystem.protocol
        stamp = str(filesystem.ukey(os.path.realpath(path) if is_local else path))

    is_outdated = False
    with suppress(CorruptAtlasError):
        source = atlas.read_json(_SOURCE)
        cached = [atlas.read_tissue(name) for name in source["tissues"]]
        is_outdated = source["stamp"] != stamp or any(map(reader.is_transposed, cached))
        if not is_outdated:
            for tissue in cached:
                get_atlas_source(tissue).check_values(tissue)
            log.info("%s: using the copy in %s", uri, cache)
            reader.seen_names.update(source["tissues"])
            return list(cached)

    tissues = reader.read(name, uri)
    ready = select_ready(tissues)
    if not ready or len(ready) < len(tissues):
        return tissues
    atlas.make_private()
    atlas.write_manifest(None)
    cached = [move_to_atlas(atlas, tissue, reader.options) for tissue in ready]
    atlas.write_json(_SOURCE, {"stamp": stamp, "tissues": [tissue.name for tissue in cached]})
    if is_outdated:
        atlas.remove_unused(cached)
    return list(cached)


def move_to_atlas(atlas: Atlas, tissue: Tissue, read_options: ReadOptions) -> Tissue:
    """Store `tissue` in `atlas` with its `read_options`, and return the stored tissue.

    The temporary file that it was parsed into is removed.
    """
    options = {k: redact_value(v) for k, v in read_options if k not in UNSTORED_OPTIONS}
    source = tissue.source
    if isinstance(source, AtlasSource):
        options = dict(source.read_options)
    stored = atlas.add_tissue(tissue, options)
    if isinstance(source, ParsedFile):
        os.remove(source.path)
    provenance = stored.provenance._replace(translations=tissue.provenance.translations)
    return replace(stored, provenance=provenance)
