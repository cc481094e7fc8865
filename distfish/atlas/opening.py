"""Read files, in-memory objects and atlases into a list of tissues."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from distfish.atlas.cache import UNSTORED_OPTIONS, read_cached
from distfish.atlas.naming import apply_approved_symbols
from distfish.atlas.sources import Source, describe_source, get_input_uri, list_values
from distfish.atlas.storage import Atlas, get_atlas_source, is_atlas
from distfish.core.diagnostics import Severity, make_diagnostic, render_diagnostics
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.core.schemas import Status
from distfish.core.tissue import ReadResult, Tissue, TissueFailure
from distfish.io.matrices.sample_tables import hash_sample_tables, read_sample_tables
from distfish.io.reader import Input, Reader, list_inputs
from distfish.options.base import format_flag
from distfish.options.preparation import PreparationOptions
from distfish.options.reading import ReadOptions
from distfish.store.directory import StorageDirectory
from distfish.system.files import is_path, redact_value
from distfish.system.signals import exit_on_termination_signal
from distfish.system.temporary import create_temporary_directory

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InputListing:
    """The inputs of a `matrix` argument, listed once. It is accepted in place of `matrix`."""

    inputs: list[Input]
    sources: dict[str, Source | None] = field(default_factory=dict)
    """The source of each tissue, by name. `read_tissues` fills this in."""

    @classmethod
    def from_matrix(cls, matrix: Any, reading: ReadOptions) -> InputListing:
        """List the files, atlases and objects in `matrix`, the user's expression input.

        If `matrix` already is a listing, return it unchanged.
        """
        return matrix if isinstance(matrix, cls) else cls(list_inputs(matrix, reading, is_atlas))

    @property
    def uris(self) -> list[str]:
        """The absolute paths or URIs of the inputs, omitting objects in memory."""
        return [uri for uri in map(get_input_uri, self.inputs) if uri is not None]

    @property
    def atlases(self) -> list[Atlas]:
        """A read-only `Atlas` for each input that is an atlas directory."""
        return [
            Atlas(StorageDirectory(origin.content)) for origin in self.inputs if origin.is_atlas
        ]


def apply_atlas_preparation[OptionsType: PreparationOptions](
    options: OptionsType, atlases: Collection[Atlas]
) -> OptionsType:
    """Return `options` updated with the preparation options that `atlases` store.

    Raises `InputError` if an explicitly set option contradicts an atlas.
    """
    for atlas in atlases:
        stored = (atlas.read_manifest() or {}).get("preparation") or {}
        explicit = {name: getattr(options, name) for name in options.model_fields_set - {"preset"}}
        _check_agreement(atlas, "prepared", stored, explicit)
        options = options.model_copy(update=stored) if stored else options
    return options


def _check_agreement(
    atlas: Atlas, step: str, stored: Mapping[str, Any], explicit: Mapping[str, Any]
) -> None:
    """Raise `InputError` if an `explicit` option differs from the value `stored` in `atlas`.

    `step` is the verb for the message: "read" or "prepared".
    """
    for name in sorted(stored.keys() & explicit.keys()):
        # Only the type name of an in-memory table is stored, so it cannot be compared.
        is_in_memory = any(str(value).startswith("<") for value in list_values(stored[name]))
        if stored[name] != redact_value(explicit[name]) or is_in_memory:
            raise InputError(
                f"The atlas {atlas.directory.uri} was {step} with {format_flag(name)} as "
                f"{stored[name]!r}, not {redact_value(explicit[name])!r}. Omit the option, or "
                "prepare another atlas."
            )


@contextmanager
def open_tissues(
    matrix: Any, options: ReadOptions, bait_genes: Collection[str]
) -> Iterator[list[ReadResult]]:
    """Parse the expression input `matrix`, and yield its tissues, loadable until the context exits.

    A tissue below `options.min_samples` becomes a skipped failure. `bait_genes` help to detect
    whether genes are in rows. Logs diagnostics, and raises `InputError` if no tissue is usable.
    """
    with read_tissues(matrix, options, bait_genes) as tissues:
        log_diagnostics(tissues)
        yield skip_small_tissues(tissues, options.min_samples)


@contextmanager
def read_tissues(
    matrix: Any, options: ReadOptions, bait_genes: Collection[str]
) -> Iterator[list[ReadResult]]:
    """Parse each input once and yield the tissues, which can be loaded until the context exits.

    `matrix` is a path, directory or URI; an atlas; a DataFrame, DataArray, Dataset or AnnData; a
    mapping from tissue names to those; or a list of any of these. `bait_genes` has every spelling
    of every bait gene, and is used to detect whether genes are in rows or in columns.
    """
    listing = InputListing.from_matrix(matrix, options)
    has_only_atlases = all(origin.is_atlas for origin in listing.inputs)
    with exit_on_termination_signal(), create_temporary_directory() as directory:
        # With only atlases, the tables that the options name need not exist any more.
        overrides = {"samples": None, "id_map": None} if has_only_atlases else {}
        reader = Reader(options.model_copy(update=overrides), bait_genes, directory)
        reader.input_names.update(origin.name for origin in listing.inputs)
        tissues: list[ReadResult] = []
        for origin in listing.inputs:
            first_index = len(tissues)
            if origin.is_atlas:
                atlas = Atlas(StorageDirectory(origin.content))
                tissues += _read_atlas(atlas, reader, options, has_only_atlases)
            elif options.cache is not None and is_path(origin.content):
                tissues += read_cached(options.cache, reader, origin.name, origin.content)
            else:
                tissues += reader.read(origin.name, origin.content)
            for tissue in tissues[first_index:]:
                listing.sources[tissue.name] = describe_source(tissue, origin, options)
        _check_names(tissues, options, reader.seen_names)
        yield apply_approved_symbols(tissues, reader.gene_names) if reader.gene_names else tissues


def _read_atlas(
    atlas: Atlas, reader: Reader, options: ReadOptions, has_only_atlases: bool
) -> list[ReadResult]:
    """Return the tissues of `atlas` that pass the `--tissues` filter of `reader`.

    Raises `InputError` if the atlas is empty or, when all inputs are atlases (`has_only_atlases`),
    if an explicitly set option in `options` differs from the one that the tissues were read with.
    """
    atlas.read_manifest()
    stored = atlas.list_tissues()
    if not stored:
        raise InputError(f"The atlas {atlas.directory.uri} contains no tissue yet.")
    selected = [tissue for tissue in stored if reader.select_tissue(tissue.name)]
    if has_only_atlases:
        explicit = {k: v for k, v in options if k in options.model_fields_set - UNSTORED_OPTIONS}
        for tissue in selected:
            _check_agreement(atlas, "read", get_atlas_source(tissue).read_options, explicit)
        _check_sample_tables(atlas, selected, options.samples)
    return list(selected)


def _check_sample_tables(atlas: Atlas, tissues: Collection[Tissue], samples: Any) -> None:
    """Raise `InputError` if the tables `samples` differ from those `tissues` were read with.

    Tables that cannot be read are accepted, since the files need not exist any more.
    """
    try:
        digest = hash_sample_tables(read_sample_tables(samples))
    except InputError:
        return
    if digest and any(tissue.provenance.tables_digest not in ("", digest) for tissue in tissues):
        raise InputError(
            f"The atlas {atlas.directory.uri} was read with other content in --samples. Omit the "
            "option, or prepare another atlas."
        )


def _check_names(
    tissues: list[ReadResult], options: ReadOptions, input_names: Collection[str]
) -> None:
    """Raise `InputError` for duplicate or unknown tissue names, or if the only tissue failed.

    `input_names` are the names of all tissues in the inputs, including unselected ones.
    """
    failures = [tissue for tissue in tissues if isinstance(tissue, TissueFailure)]
    if len(tissues) == 1 and failures and failures[0].status == Status.FAILED:
        raise InputError(failures[0].reason.render())
    duplicates = [name for name, count in Counter(t.name for t in tissues).items() if count > 1]
    if duplicates:
        raise InputError(
            f"Several inputs hold a tissue named {format_examples(duplicates)}. Rename the files, "
            "or from Python pass a mapping of names to matrices."
        )
    unknown = sorted(set(options.tissues) - {tissue.name for tissue in tissues})
    if unknown:
        reasons = render_diagnostics(failure.reason for failure in failures)
        raise InputError(
            f"There is no tissue {format_examples(unknown)} among "
            f"{format_examples(sorted(input_names), 60) or 'the inputs'}. {reasons}".strip()
        )


def apply_min_samples(tissue: ReadResult, min_samples: int) -> ReadResult:
    """Return `tissue`, or a failure with status skipped if it has fewer than `min_samples`."""
    if isinstance(tissue, TissueFailure) or tissue.sample_count >= min_samples:
        return tissue
    count, total = tissue.sample_count, len(tissue.provenance.groups)
    code = "too_few_merged_samples" if total else "too_few_samples"
    noun = "cells" if tissue.modality.is_single_cell else "samples"
    reason = make_diagnostic(code, count=count, total=total, noun=noun, minimum=min_samples)
    return TissueFailure(tissue.name, reason, Status.SKIPPED, tissue.diagnostics, tissue)


def skip_small_tissues(tissues: Sequence[ReadResult], min_samples: int) -> list[ReadResult]:
    """Return `tissues` with those below `min_samples` replaced by failures of status skipped.

    Logs a warning for every failure, and raises `InputError` if no usable tissue remains.
    """
    tissues = [apply_min_samples(tissue, min_samples) for tissue in tissues]
    failures = [tissue for tissue in tissues if isinstance(tissue, TissueFailure)]
    if len(failures) == len(tissues):
        reasons = [f"{failure.name}: {failure.reason.render()}" for failure in failures[:5]]
        raise InputError("No tissue can be used. " + " ".join(reasons))
    for failure in failures:
        log.warning("%s %s: %s", failure.name, failure.status, failure.reason.render())
    return tissues


def group_diagnostics(tissues: Sequence[ReadResult]) -> dict[tuple[Severity, str], list[str]]:
    """Return the names of the tissues that have each diagnostic, by its severity and full text."""
    names: dict[tuple[Severity, str], list[str]] = {}
    for tissue in tissues:
        for diagnostic in tissue.diagnostics:
            names.setdefault((diagnostic.severity, diagnostic.render()), []).append(tissue.name)
    return names


def log_diagnostics(tissues: Sequence[ReadResult]) -> None:
    """Log each distinct diagnostic of `tissues` once, with its tissue's name or their count."""
    for (severity, text), names in group_diagnostics(tissues).items():
        level = logging.INFO if severity == Severity.INFO else logging.WARNING
        log.log(level, "%s: %s", names[0] if len(names) == 1 else f"{len(names)} tissues", text)
