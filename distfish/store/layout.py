"""The paths of a table's files in a result directory."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from distfish.core.errors import InputError

REPORT = "report.html"
PLACEHOLDER = "bait_set=none/tissue=none/empty.parquet"
"""Parquet readers infer the type of a partition key from its values, and would convert "01" to 1.
One empty partition with a non-numeric key makes them infer strings."""

_MAX_NAME_LENGTH = 240
_HIVE_NULL_NAME = "__HIVE_DEFAULT_PARTITION__"
_MAYBE_TYPED = re.compile(r"[^a-z]|(true|false|null|nan|inf|infinity|epoch)\b", re.IGNORECASE)
_PARTITION_PATH = re.compile(r"bait_set=([^/]+)/tissue=([^/]+)/(?:part|empty)\.parquet")
_SHARED_PATH = re.compile(r"\w+\.\d+\.[\da-f]{8}\.parquet")


def _quote_name(name: str) -> str:
    """Percent-encode ``name`` for use in a directory name."""
    return quote(name, safe=" ,()'+")


def check_names(kind: str, names: Iterable[str]) -> None:
    """Raise ``InputError`` if ``names`` are invalid or collide as directory names.

    ``kind`` is "tissue" or "bait set".
    """
    seen: dict[str, str] = {}
    for name in names:
        if not 0 < len(_quote_name(name)) <= _MAX_NAME_LENGTH:
            raise InputError(f"The {kind} name {name!r} is empty or too long for a directory.")
        if name == _HIVE_NULL_NAME:
            raise InputError(f"Parquet readers take the {kind} {name!r} for missing. Rename it.")
        if seen.setdefault(name.lower(), name) != name:
            raise InputError(
                f"The {kind}s {seen[name.lower()]!r} and {name!r} differ only in letter case, "
                "and would share a directory on some disks. Rename one."
            )


def is_placeholder_needed(*names: str) -> bool:
    """Return whether a Parquet reader might parse one of ``names`` as a number, date or boolean.

    They are bait set and tissue names in partition paths. If so, the table needs an empty
    placeholder partition with textual keys, which makes readers infer strings.
    """
    return any(map(_MAYBE_TYPED.match, names))


def get_bait_directory(dataset: str, bait_set: str) -> str:
    """Return the relative directory of the table ``dataset``'s partitions for ``bait_set``."""
    return f"{dataset}/bait_set={_quote_name(bait_set)}"


def get_partition_path(dataset: str, bait_set: str, tissue: str) -> str:
    """Return the relative path of the table ``dataset``'s file for ``bait_set`` and ``tissue``."""
    return f"{get_bait_directory(dataset, bait_set)}/tissue={_quote_name(tissue)}/part.parquet"


def parse_partition_path(path: str) -> tuple[str, str] | None:
    """Return the (bait set, tissue) of a partition's ``path`` within its table, or else None."""
    match = _PARTITION_PATH.fullmatch(path)
    return (unquote(match[1]), unquote(match[2])) if match else None


def is_managed_path(path: str) -> bool:
    """Return whether ``path``, relative to a table's directory, is named like a distfish file.

    Cleanup removes only such files, so that the user's files are preserved.
    """
    return bool(_PARTITION_PATH.fullmatch(path) or _SHARED_PATH.fullmatch(path))
