"""Atomic writes, error translation and the redaction of URIs."""

import errno
import gzip
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from distfish import InputError, StoreError
from distfish.store.directory import StorageDirectory
from distfish.system.files import open_atomic, redact_value, translate_errors


def test_credentials_in_a_uri_are_not_recorded():
    assert (
        redact_value("https://me:secret@host/samples.tsv?token=secret")
        == "https://host/samples.tsv"
    )
    assert (
        redact_value("zip://a.tsv::ftp://me:secret@host/b.zip") == "zip://a.tsv::ftp://host/b.zip"
    )


def test_a_replaced_file_is_compressed_and_preserves_its_mode(tmp_path):
    path = tmp_path / "genes.tsv.gz"
    path.touch(0o600)
    with open_atomic(path) as file:
        file.write(b"new")
    assert gzip.decompress(path.read_bytes()) == b"new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert os.listdir(tmp_path) == [path.name]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "genes.tsv"
    path.write_bytes(b"earlier")
    with pytest.raises(InputError, match=r"Cannot write .*genes\.tsv"), open_atomic(path):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_pipe_is_written_directly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        content = pool.submit((tmp_path / "pipe").read_bytes)
        with open_atomic(tmp_path / "pipe") as file:
            file.write(b"rows")
    assert content.result() == b"rows"


def test_an_object_is_uploaded_when_it_is_complete():
    file_system = fsspec.filesystem("memory")
    with open_atomic("memory://upload-test/genes.tsv") as file:
        file.write(b"rows")
        assert not file_system.exists("upload-test/genes.tsv")
    assert file_system.cat_file("upload-test/genes.tsv") == b"rows"


@pytest.mark.parametrize("is_durable", [True, False])
def test_only_a_persistent_store_syncs_its_files(tmp_path, monkeypatch, is_durable):
    directory = StorageDirectory(tmp_path) if is_durable else StorageDirectory.temporary()
    synced_sizes = []
    monkeypatch.setattr(os, "fsync", lambda file: synced_sizes.append(os.fstat(file).st_size))
    directory.write("table/file", b"rows")
    assert synced_sizes == ([4] if is_durable else [])
    assert directory.list_names() == {"table"}


@pytest.mark.parametrize(
    ("error", "arguments", "expected_type", "message"),
    [
        (FileNotFoundError(), (), InputError, "a.tsv: there is no such file"),
        (EOFError(), (), InputError, "a.tsv cannot be read: EOFError"),
        (InputError("No genes."), (), InputError, "a.tsv: No genes"),
        (MemoryError("large"), (), MemoryError, "large"),
        (OSError("denied"), ("list", StoreError), StoreError, "Cannot list a.tsv: denied"),
        (OSError(errno.ENOSPC, ""), ("write to", StoreError), StoreError, "a.tsv is full"),
    ],
)
def test_errors_are_translated(error, arguments, expected_type, message):
    with pytest.raises(expected_type, match=message), translate_errors("a.tsv", *arguments):
        raise error
