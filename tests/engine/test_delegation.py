"""On a large cluster whole plans run in tasks, which write partitions if they reach the store."""

import math
from types import SimpleNamespace

import pandas as pd
import pytest

import distfish
from distfish.engine.base import Capacity
from distfish.engine.delegation import choose_batch_size
from distfish.store.encoding import EncodedResults
from distfish.store.grants import WriteGrant
from distfish.store.pending import PartitionWriter
from tests.support import assert_tables_equal


@pytest.mark.parametrize(
    ("plan_count", "core_count", "can_grow", "expected"),
    [
        (300_000, 2000, True, 32),
        (300_000, 1, True, 32),
        (300_000, 64, False, None),
        (500, 8, True, None),
        (500, 200, True, 1),
        (50, 2000, True, None),
    ],
)
def test_a_cluster_that_starts_small_still_gets_whole_plans(
    plan_count, core_count, can_grow, expected
):
    capacity = Capacity(core_count, core_count, 1e9, math.inf if can_grow else 1e9)
    assert (
        choose_batch_size(plan_count, lambda: SimpleNamespace(get_capacity=lambda: capacity))
        == expected
    )


@pytest.mark.slow
@pytest.mark.parametrize("pool", [{}, {"pool": "no"}], ids=["pooled", "unpooled"])
@pytest.mark.parametrize("is_reachable", [True, False])
def test_tables_are_equal_whether_tasks_or_the_driver_write(
    truth, monkeypatch, tmp_path, pool, is_reachable
):
    other_genes = list(truth.tissues["tissue_1"].index.difference(truth.bait + truth.planted))
    baits = {"01": truth.bait} | {f"random_{n}": other_genes[n::300] for n in range(3)}
    options = {"bait": baits, "rounds": 20, "whole_bait": True} | pool
    expected = distfish.fish(truth.tissues, **options)

    driver_writes, write = [], PartitionWriter.write

    def record_write(writer, encoded: EncodedResults):
        if writer.schemas:  # Only the driver's writer has schemas.
            sent = (part for tables in encoded.partitions.values() for part in tables.values())
            driver_writes.extend(part for part in sent if isinstance(part, bytes))
        return write(writer, encoded)

    monkeypatch.setattr(PartitionWriter, "write", record_write)
    monkeypatch.setattr("distfish.pipeline.stages.choose_batch_size", lambda *_: 4)
    if not is_reachable:
        monkeypatch.setattr(WriteGrant, "open_directory", lambda _: None)
    distfish.fish(dict(list(truth.tissues.items())[:2]), out=tmp_path, **options)
    results = distfish.fish(truth.tissues, out=tmp_path, **options)
    assert_tables_equal(results, expected, expected.tables)
    assert bool(driver_writes) != is_reachable
    assert len(pd.read_parquet(tmp_path / "cfr")) == len(expected.cfr)
    assert len(list(tmp_path.glob("cfr/*/*/part.parquet"))) < len(baits) * len(truth.tissues)
