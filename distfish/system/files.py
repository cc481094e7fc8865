"""Open, name and write paths and URIs, and translate the errors of file systems."""

import errno
import importlib
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import IO, Any, cast

import fsspec
from bs4 import UnicodeDammit

from distfish.core.errors import DistfishError, InputError, StoreError
from distfish.system.temporary import create_temporary_directory

COMPRESSION = {"gz": "gzip", "bgz": "gzip", "bz2": "bz2", "xz": "xz", "zip": "zip"}
EXCEL = {"xlsx", "xlsm", "xls", "ods"}
PARQUET = {"parquet", "pq"}
NETCDF = {"nc", "nc4", "netcdf"}
R_DATA = {"rds", "rdata", "rda"}
TEXT = {"txt", "tsv", "csv", "tab", "gct", "bed", "pcl", "cdt", "gmt", "grp"}
FORMATS = {"h5ad", "h5", *EXCEL, *PARQUET, *NETCDF, *R_DATA, *TEXT}
SNIFF_BYTES = 1 << 24
"""The length of the prefix from which a text encoding is detected."""
DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_MISSING_EXTRA = '{} needs an extra: run pip install ".[{}]" in the distfish checkout.'


def is_path(value: object) -> bool:
    """Return whether ``value`` is a path or URI, as opposed to an object in memory."""
    return isinstance(value, str | os.PathLike)


def redact_value(value: Any) -> Any:
    """Return an option's ``value`` in a form that a manifest can store.

    URIs lose their credentials and query string. Objects in memory become their type name.
    """
    if isinstance(value, str | os.PathLike):
        return re.sub(r"(://[^?]*).*", r"\1", re.sub(r"://[^/?]*@", "://", os.fspath(value)))
    if isinstance(value, tuple | list):
        return [redact_value(item) for item in value]
    is_scalar = value is None or isinstance(value, int | float)
    return value if is_scalar else f"<{type(value).__name__}>"


def resolve_uri(uri: Any) -> str:
    """Return ``uri`` without credentials, or the absolute path if it is local."""
    text: str = redact_value(uri)
    if "::" in text or fsspec.core.split_protocol(text)[0] not in (None, "file", "local"):
        return text
    return locate_uri(text)[1]


def is_trusted_uri(uri: Any, user_uris: Iterable[str]) -> bool:
    """Return whether ``uri``, from a run's untrusted manifest, is safe to open.

    It is if it is a local path, or has the scheme and the bucket or host of one of ``user_uris``,
    which the user gave. Only strings are compared, since some file systems connect when they are
    created.
    """
    if not isinstance(uri, str) or "::" in uri:  # fsspec chains file systems with "::".
        return False
    if "://" not in uri:
        is_network_share = uri.replace("\\", "/").startswith("//")
        return not is_network_share and fsspec.core.split_protocol(uri)[0] is None
    return any(uri.split("/")[:3] == redact_value(other).split("/")[:3] for other in user_uris)


def import_optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Import ``module``, or raise an ``InputError`` that says ``purpose`` needs ``extra``."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(_MISSING_EXTRA.format(purpose, extra)) from None


def locate_uri(uri: Any) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return the file system of a path or URI, and the path within that file system."""
    uri = os.fspath(uri)
    try:
        file_system, path = fsspec.url_to_fs(uri)
    except (ImportError, ValueError) as error:
        extra = _EXTRAS.get(uri.partition("://")[0])
        if extra:
            raise InputError(_MISSING_EXTRA.format(uri, extra)) from None
        raise InputError(f"Cannot open {uri}: {error}") from None
    file_system.invalidate_cache()  # fsspec caches listings and ETags for the process's lifetime.
    return file_system, path


def split_name(uri: Any) -> tuple[str, str]:
    """Return a file's stem and format (or ""), such as ``("liver", "gct")`` for liver.gct.gz."""
    parts = os.path.basename(os.fspath(uri).rstrip("/")).split(".")
    extensions = []
    while len(parts) > 1 and parts[-1].lower() in FORMATS | COMPRESSION.keys():
        extensions.append(parts.pop().lower())
    return ".".join(parts), next((suffix for suffix in extensions if suffix in FORMATS), "")


@contextmanager
def translate_errors(
    source: Any, action: str = "read", error_type: type[DistfishError] = InputError
) -> Iterator[None]:
    """Convert any exception in this block to an ``error_type`` whose message names ``source``.

    The libraries for gzip, HDF5, Excel, R and cloud stores share no exception type. ``action``
    completes "Cannot ... source"; the default is for reading a user's input. A ``DistfishError``
    keeps its type, and so does a ``MemoryError`` outside a store.
    """
    try:
        yield
    except DistfishError as error:
        if not isinstance(error, InputError) or str(source) in error.message:
            raise
        raise InputError(f"{source}: {error.message}") from None
    except Exception as error:
        if isinstance(error, MemoryError) and error_type is InputError:
            raise
        reason = str(error) or type(error).__name__
        if error_type is StoreError and getattr(error, "errno", None) in DISK_FULL_ERRNOS:
            message = f"The disk that holds {source} is full. Finished results are safe: "
            message += "free some space, and run the same command to continue."
        elif action != "read":
            message = f"Cannot {action} {source}: {reason}"
        elif isinstance(error, FileNotFoundError):
            message = f"{source}: there is no such file."
        elif isinstance(error, UnicodeDecodeError):
            message = (
                f"{source} is not text in one encoding. Save it as UTF-8 (in Excel, CSV UTF-8); "
                "or, if it is compressed or not text, give it the extension of its format."
            )
        else:
            message = f"{source} cannot be read: {reason}"
        raise error_type(message) from error


def open_file(uri: Any, mode: str = "rb", **text_options: str) -> IO[Any]:
    """Open a path or URI, with the compression that its extension implies."""
    file_system, path = locate_uri(uri)
    compression = COMPRESSION.get(path.rpartition(".")[2].lower())
    # Unlike fsspec.open, this does not treat brackets and stars in a name as a glob.
    file: IO[Any] = fsspec.core.OpenFile(file_system, path, mode, compression, **text_options)
    return file


@contextmanager
def open_text(uri: Any, sniff_bytes: int | None = None) -> Iterator[IO[str]]:
    """Open a text file with any line endings. Its first ``sniff_bytes`` decide the encoding."""
    with (
        open_file(uri) as file,
        io.BufferedReader(cast(io.RawIOBase, file), sniff_bytes or SNIFF_BYTES) as stream,
    ):
        head = stream.peek().rstrip(bytes(range(128, 256)))  # It may end within a character.
        detection = UnicodeDammit(head, user_encodings=["utf-8", "windows-1252"])
        stream.read(len(head) - len(detection.markup))  # The byte-order mark.
        text = io.TextIOWrapper(stream, detection.original_encoding)
        del head, detection
        yield text


@contextmanager
def replace_atomically(path: str, temporary_path: str, is_durable: bool = False) -> Iterator[None]:
    """Rename ``temporary_path``, which the block writes, to ``path`` on the same local disk.

    An existing file is unchanged if the block fails. With ``is_durable`` the
    content is synced first, so that a power failure cannot leave the name without the content.
    """
    try:
        yield
        if is_durable:
            with open(temporary_path, "r+b", buffering=0) as file:
                os.fsync(file.fileno())
        os.replace(temporary_path, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.remove(temporary_path)
        raise


@contextmanager
def open_atomic(uri: Any) -> Iterator[IO[bytes]]:
    """Open ``uri`` for writing, so that it is replaced completely or not at all.

    Parent directories are created, the extension selects the compression, and a pipe or device is
    written directly.
    """
    file_system, path = locate_uri(uri)
    is_local = "file" in file_system.protocol
    with translate_errors(uri, "write"), ExitStack() as stack:
        if is_local and os.path.exists(path) and not os.path.isfile(path):
            yield stack.enter_context(open_file(uri, "wb"))
            return
        parent = os.path.dirname(os.path.realpath(path)) if is_local else None
        if parent:
            os.makedirs(parent, exist_ok=True)
        directory = stack.enter_context(create_temporary_directory(".distfish-", parent))
        # The base name is preserved: it selects the compression, and archives record it.
        temporary_path = os.path.join(directory, os.path.basename(path))
        if is_local:
            stack.enter_context(replace_atomically(os.path.realpath(path), temporary_path))
        with open_file(temporary_path, "wb") as file:
            yield file
        if is_local and os.path.exists(path):
            shutil.copymode(path, temporary_path)
        if not is_local:  # An object appears only when its upload is complete.
            file_system.put_file(temporary_path, path)


def list_files(uri: Any) -> list[str]:
    """Return ``[uri]`` for a file, or the sorted data files of a directory."""
    file_system, path = locate_uri(uri)
    with translate_errors(uri):
        if file_system.info(path)["type"] != "directory":
            return [os.fspath(uri)]
        entries = file_system.ls(path, detail=True)
    names = [os.path.basename(entry["name"]) for entry in entries if entry["type"] != "directory"]
    if any(split_name(name)[1] not in ("", "h5") for name in names):
        # Many programs write auxiliary .h5 files beside their tables.
        names = [name for name in names if split_name(name)[1] != "h5"]
    files = [
        f"{os.fspath(uri).rstrip('/')}/{name}"
        for name in sorted(names)
        if split_name(name)[0] != name and not name.startswith((".", "~$"))
    ]
    if not files:
        raise InputError(f"{uri} holds no file that ends in .{', .'.join(sorted(FORMATS))}.")
    return files
