"""Let tasks read and write the partitions of a result directory, bypassing the driver.

A task proves that it reaches the same directory by finding the driver's lease there. Only the
driver commits partitions to the ledger.
"""

import os
from contextlib import suppress
from typing import Any, NamedTuple, Self

from distfish.core.errors import DistfishError
from distfish.core.schemas import Pair
from distfish.store.directory import StorageDirectory
from distfish.store.encoding import EncodedResults
from distfish.store.lease import read_lease_token
from distfish.store.parquet import to_parquet
from distfish.store.pending import PartitionWriter
from distfish.system.files import redact_value

_unreachable_grants: set[WriteGrant] = set()
"""Cached, since a failed attempt can take as long as a connection timeout."""


class WriteGrant(NamedTuple):
    """A picklable permission to use the directory ``uri`` while its lease has ``token``."""

    uri: str
    token: str
    user_id: int | None
    """On a local disk, the driver's user id: it could not remove another user's files."""

    @classmethod
    def from_directory(cls, directory: StorageDirectory) -> Self | None:
        """Return a permission for tasks to use ``directory`` under its current write lease.

        Return None if there is no lease, or if the URI has credentials, which must stay on the
        driver.
        """
        uri = directory.root if directory.is_local else directory.uri
        token = read_lease_token(directory) if redact_value(uri) == uri else None
        user_id = _get_user_id() if directory.is_local else None
        return cls(uri, token, user_id) if token else None

    def open_directory(self) -> StorageDirectory | None:
        """Return the run's directory if this process finds the driver's lease there, or else None.

        On a local disk it must also run as the driver's user. A failure is cached for the process.
        """
        if self not in _unreachable_grants and self.user_id in (None, _get_user_id()):
            with suppress(DistfishError):
                directory = StorageDirectory(self.uri)
                if read_lease_token(directory) == self.token:
                    return directory
        _unreachable_grants.add(self)
        return None


def write_partitions(results: EncodedResults, grant: WriteGrant | None) -> EncodedResults:
    """In a task, write the partitions of ``results``; return a copy with file sizes instead.

    ``grant`` gives access to the run's directory. If it is None or the write fails, the copy has
    the partitions' Parquet bytes, for the driver to write.
    """
    has_partitions = any(results.partitions.values())
    directory = grant.open_directory() if grant and has_partitions else None
    if directory:
        with suppress(DistfishError):  # The driver will try, and report the error.
            entries = PartitionWriter(directory, ()).write(results)
            return results._replace(partitions={entry.pair: dict(entry.sizes) for entry in entries})
    encoded: dict[Pair, dict[str, Any]] = {
        pair: {name: to_parquet(table) for name, table in partitions.items()}
        for pair, partitions in results.partitions.items()
    }
    return EncodedResults(encoded, results.shared, results.unfinished)


def _get_user_id() -> int:
    """Return the user id of this process, or 0 on Windows."""
    return os.getuid() if hasattr(os, "getuid") else 0
