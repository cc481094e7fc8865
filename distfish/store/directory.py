"""A directory on disk or in an object store, whose files are written atomically."""

import os
import shutil
import uuid
import weakref
from contextlib import AbstractContextManager, ExitStack, suppress

from fsspec.implementations.local import LocalFileSystem

from distfish.core.errors import StoreError
from distfish.system.files import DISK_FULL_ERRNOS, locate_uri, replace_atomically, translate_errors
from distfish.system.temporary import create_temporary_directory

SCRATCH_PREFIX = "_scratch"
"""The name prefix of temporary files, which can be removed after their writer was killed."""


class StorageDirectory:
    """The directory at ``uri``. Names are relative to it, and failures raise ``StoreError``."""

    def __init__(self, uri: str | os.PathLike[str]) -> None:
        """Resolve ``uri``, a local path or fsspec URL, without creating the directory."""
        self.uri = os.fspath(uri)
        with self.wrap_errors("open"):
            self.fs, root = locate_uri(self.uri)
        self.root = root.rstrip("/")
        self.is_local = isinstance(self.fs, LocalFileSystem)
        self.is_persistent = True
        """Whether the directory outlives this process. If so, writes are synced to disk."""

    @classmethod
    def temporary(cls) -> StorageDirectory:
        """Return a temporary directory that is removed when this object is garbage-collected."""
        stack = ExitStack()
        directory = cls(os.path.join(stack.enter_context(create_temporary_directory()), "run"))
        weakref.finalize(directory, stack.close)
        directory.is_persistent = False
        return directory

    def get_path(self, name: str) -> str:
        """Return the full path of the relative ``name`` in the fsspec file system ``fs``."""
        return f"{self.root}/{name}"

    def list_names(self, subdirectory: str = "") -> set[str]:
        """Return the current entries of ``subdirectory``, or none if it does not exist."""
        self.fs.invalidate_cache()
        path = self.get_path(subdirectory) if subdirectory else self.root
        with self.wrap_errors("list"):
            if not self.fs.exists(path):
                return set()
            if not self.fs.isdir(path):
                location = f"{self.uri}/{subdirectory}" if subdirectory else self.uri
                raise StoreError(f"{location} is a file, not a directory.")
            if self.is_local:  # fsspec would also stat each file, which may be gone by then.
                return set(os.listdir(path))
            return {name.rsplit("/", 1)[-1] for name in self.fs.ls(path, detail=False)} - {""}

    def list_sizes(self, subdirectory: str) -> dict[str, int]:
        """Return the size of each file below ``subdirectory``, by its path relative to that."""
        self.fs.invalidate_cache()
        prefix = f"{self.get_path(subdirectory)}/"
        with self.wrap_errors("list"):
            files = self.fs.find(prefix, detail=True).items()
        return {key[len(prefix) :]: info["size"] for key, info in files if key.startswith(prefix)}

    def get_modification_time(self, name: str) -> float:
        """Return the modification time of the file ``name``, in seconds since the epoch."""
        with self.wrap_errors("read from"):
            return float(self.fs.modified(self.get_path(name)).timestamp())

    def read(self, name: str) -> bytes | None:
        """Return the content of the file ``name``, or None if it does not exist."""
        with self.wrap_errors("read from"), suppress(FileNotFoundError):
            return bytes(self.fs.cat_file(self.get_path(name)))
        return None

    def write(self, name: str, content: bytes) -> None:
        """Create or replace the file ``name`` atomically."""
        path = self.get_path(name)
        with self.wrap_errors("write to"):
            if not self.is_local:  # An object appears only when its upload is complete.
                self.fs.pipe_file(path, content)
                return
            scratch = self.get_path(f"{SCRATCH_PREFIX}-{uuid.uuid4().hex}")
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with replace_atomically(path, scratch, self.is_persistent), open(scratch, "wb") as file:
                file.write(content)

    def move_path(self, name: str, new_name: str) -> None:
        """Rename a file or, on a local disk, a directory."""
        with self.wrap_errors("write to"):
            if self.is_local:
                os.makedirs(os.path.dirname(self.get_path(new_name)), exist_ok=True)
                os.replace(self.get_path(name), self.get_path(new_name))
            else:
                self.fs.cp_file(self.get_path(name), self.get_path(new_name))
                self.fs.rm_file(self.get_path(name))

    def prune_directories(self, name: str) -> None:
        """Remove the empty directories at and below ``name``. An object store has none."""
        for path, _, files in os.walk(self.get_path(name), topdown=False) if self.is_local else ():
            if not files:
                with suppress(OSError):
                    os.rmdir(path)

    def create_exclusive(self, name: str, content: bytes) -> bool:
        """Write the small file ``name`` unless it exists, and return whether it was written."""
        with self.wrap_errors("write to"):
            if self.is_local:
                os.makedirs(self.root, exist_ok=True)
            try:
                with self.fs.open(self.get_path(name), "xb") as file:
                    file.write(content)
            except FileExistsError:
                return False
            except OSError as error:
                if error.errno in DISK_FULL_ERRNOS:  # The file exists, but is empty.
                    self.remove_path(name)
                raise
        return True

    def remove_path(self, name: str) -> None:
        """Remove a file or directory if it exists. ``fs.rm`` would treat the path as a glob."""
        path = self.get_path(name)
        with self.wrap_errors("write to"), suppress(FileNotFoundError):
            if self.is_local and os.path.isdir(path):
                shutil.rmtree(path)
            else:
                self.fs.invalidate_cache()
                for file in self.fs.find(path):
                    self.fs.rm_file(file)

    def wrap_errors(self, action: str) -> AbstractContextManager[None]:
        """Return a context that converts errors to a ``StoreError``: "Cannot ``action`` uri"."""
        return translate_errors(self.uri, action, StoreError)
