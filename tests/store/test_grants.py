"""A task writes partitions only to the directory that holds its driver's lease."""

import pandas as pd

from distfish.core.schemas import TableSchema
from distfish.store.directory import StorageDirectory
from distfish.store.encoding import encode_results
from distfish.store.grants import WriteGrant, write_partitions
from distfish.store.lease import acquire_lease
from distfish.store.parquet import from_parquet

SCHEMAS = [TableSchema("cfr", "gene", "gene: string", partitioned=True)]
ENCODED = encode_results({("bait", "liver"): {"cfr": pd.DataFrame({"gene": ["A"]})}}, SCHEMAS)
UNWRITTEN = write_partitions(ENCODED, None)


def test_without_a_grant_partitions_become_parquet_bytes():
    assert from_parquet(UNWRITTEN.partitions["bait", "liver"]["cfr"]).to_pydict() == {"gene": ["A"]}


def test_a_directory_without_a_lease_gives_no_grant(tmp_path):
    assert WriteGrant.from_directory(StorageDirectory(tmp_path)) is None


def test_a_task_writes_only_beside_its_drivers_lease(tmp_path):
    directory = StorageDirectory(tmp_path)
    with acquire_lease(directory):
        expired = WriteGrant.from_directory(directory)
    with acquire_lease(directory):
        grant = WriteGrant.from_directory(directory)
        other_disk = grant._replace(uri=str(tmp_path / "another disk"))
        other_user = grant._replace(user_id=grant.user_id + 1)
        for invalid in (expired, other_disk, other_user):
            assert write_partitions(ENCODED, invalid) == UNWRITTEN
        assert [path.name for path in tmp_path.iterdir()] == ["_writer.json"]
        sizes = write_partitions(ENCODED, grant).partitions["bait", "liver"]
    assert sizes == {"cfr": next(tmp_path.glob("cfr/*/*/part.parquet")).stat().st_size}


def test_credentials_are_not_sent_to_tasks():
    directory = StorageDirectory("memory://run-of-a-test")
    with acquire_lease(directory):
        assert WriteGrant.from_directory(directory)
        directory.uri = "memory://name:secret@run-of-a-test"
        assert WriteGrant.from_directory(directory) is None
