"""The manifest ``_run.json``, which describes the run in a result directory."""

import functools
import json
import platform
from contextlib import suppress
from importlib import metadata
from typing import Any

from distfish.core.errors import StoreError
from distfish.store.directory import SCRATCH_PREFIX, StorageDirectory
from distfish.store.lease import LEASE

FORMAT_VERSION = 4
MANIFEST_FILE = "_run.json"
_IGNORED_PREFIXES = (LEASE, SCRATCH_PREFIX, ".DS_Store")


def list_contents(directory: StorageDirectory) -> set[str]:
    """Return the entries of ``directory``, except those a killed writer or file manager leaves."""
    return {name for name in directory.list_names() if not name.startswith(_IGNORED_PREFIXES)}


def read_manifest(directory: StorageDirectory) -> dict[str, Any] | None:
    """Return the parsed ``_run.json`` of ``directory``, or None if the directory is empty.

    Raise ``StoreError`` if it holds anything but a run, or a run of a newer format.
    """
    names = list_contents(directory)
    if not names:
        return None
    manifest = None
    with suppress(ValueError):
        manifest = json.loads(directory.read(MANIFEST_FILE) or "null")
    if not isinstance(manifest, dict) or manifest.get("format") != "distfish":
        raise StoreError(
            f"{directory.uri} holds something other than distfish results (such as {min(names)}), "
            "and is left as it is. Choose a new or empty directory."
        )
    if manifest["format_version"] > FORMAT_VERSION:
        raise StoreError(f"{directory.uri} was written by a newer distfish; upgrade to open it.")
    return manifest


def build_manifest(command: str, **sections: Any) -> dict[str, Any]:
    """Return the manifest of a new run of ``command``, as it would be read back from JSON.

    ``sections`` are the ``parameters`` that decide results, the ``context`` of other options, a
    fingerprint for each of the ``tissues``, the ``bait_sets``, and the tissues' ``sources``.
    """
    head = {"format": "distfish", "format_version": FORMAT_VERSION, "command": command}
    head |= {"complete": False, "versions": get_versions()}
    return dict(json.loads(json.dumps(head | sections)))


@functools.cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that affect results."""
    versions = {"python": platform.python_version()}
    for package in ("distfish", "numpy", "numba", "scipy", "pandas", "pyarrow", "xarray", "ray"):
        versions[package] = "unknown"  # Source that Ray ships as py_modules has no metadata.
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
