"""Start a run in a directory, or resume the one that is there."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from distfish.core.errors import StoreError
from distfish.core.schemas import TableSchema
from distfish.store.directory import StorageDirectory
from distfish.store.layout import check_names
from distfish.store.manifest import FORMAT_VERSION, read_manifest
from distfish.store.writer import ResultWriter, open_writer


@contextmanager
def open_run(
    directory: StorageDirectory,
    manifest: dict[str, Any],
    schemas: Collection[TableSchema],
    before_resume: Callable[[ResultWriter], None] = lambda writer: None,
) -> Iterator[ResultWriter]:
    """Yield the writer of a new run, or resume the run in ``directory`` if ``manifest`` agrees.

    Tables are checked against their ``schemas``. ``before_resume`` is called with the earlier
    run before it changes, and can refuse it by raising.
    """
    pairs = product(manifest["bait_sets"], manifest["tissues"])
    check_names("tissue", manifest["tissues"])
    check_names("bait set", manifest["bait_sets"])
    # Checked before the lease too, so that no file is written to an unrelated directory.
    _check_resumable(directory.uri, read_manifest(directory), manifest["command"])
    with open_writer(directory, schemas) as writer:
        _check_resumable(directory.uri, writer.manifest, manifest["command"])
        # A run without results can be replaced, as when a wrong option made every tissue fail.
        is_new = not (writer.manifest and writer.has_results)
        if not is_new:
            manifest = _merge_manifests(writer, dict(manifest))
            before_resume(writer)
        writer.begin_run(manifest, pairs, is_new)
        yield writer
        writer.finish_run()


def _check_resumable(uri: str, earlier: Mapping[str, Any] | None, command: str) -> None:
    """Raise ``StoreError`` if the manifest ``earlier`` has another ``command`` or format."""
    advice = "Choose another directory."
    if earlier and earlier["command"] != command:
        raise StoreError(f"{uri} holds the results of `{earlier['command']}`. {advice}")
    if earlier and earlier["format_version"] != FORMAT_VERSION:
        raise StoreError(
            f"{uri} was made by an earlier distfish, and can be read but not continued. {advice}"
        )


def _merge_manifests(writer: ResultWriter, manifest: dict[str, Any]) -> dict[str, Any]:
    """Add the bait sets, tissues and sources of ``writer``'s stored run to ``manifest``; return it.

    Raise ``StoreError`` if the parameters, the version, or an input of a finished pair differ.
    """
    earlier = writer.manifest
    changes = [
        f"{name} was {earlier['parameters'].get(name)!r} and is now {value!r}"
        for name, value in manifest["parameters"].items()
        if earlier["parameters"].get(name) != value
    ]
    if earlier["versions"]["distfish"] != manifest["versions"]["distfish"]:
        changes.append(f"it was made by distfish {earlier['versions']['distfish']}")
    for index, (key, kind) in enumerate([("bait_sets", "bait set"), ("tissues", "tissue")]):
        used = {pair[index] for pair in writer.completed_pairs}
        changes += [
            f"the {kind} {name!r} has changed"
            for name, value in manifest[key].items()
            if name in used and earlier[key][name] != value
        ]
        manifest[key] = earlier[key] | manifest[key]
        check_names(kind, manifest[key])
    if "sources" in manifest:
        sources = earlier.get("sources", {})
        # A tissue that is passed again from memory keeps its recorded source.
        manifest["sources"] = sources | {
            name: source or sources.get(name) for name, source in manifest["sources"].items()
        }
    if changes:
        raise StoreError(
            f"{writer.directory.uri} holds a different run: {'; '.join(changes[:10])}. "
            "Give the same inputs and options to continue it, or choose another directory."
        )
    return manifest
