"""Optimised sorting and reading give the same rows as the naive methods."""

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

import distfish
from distfish.store.directory import StorageDirectory
from distfish.store.ledger import StoredFile
from distfish.store.parquet import read_file, sort_by_pair, to_parquet

NAMES = st.sampled_from(["a", "B", "ab", "é"])


@given(st.lists(st.tuples(NAMES, NAMES, st.integers(0, 3)), min_size=1))
def test_rows_are_sorted_by_pair_and_keep_their_order_within(runs):
    pairs = [(bait, tissue) for bait, tissue, length in runs for _ in range(length)]
    rows = pd.DataFrame(pairs, columns=["bait_set", "tissue"], dtype=str).reset_index()
    actual = sort_by_pair(pa.Table.from_pandas(rows))["index"].to_pylist()
    assert actual == sorted(range(len(pairs)), key=pairs.__getitem__)


@given(st.lists(st.booleans()))
def test_discoveries_are_read_without_the_rows_after_them(flags):
    content = to_parquet(pd.DataFrame({"discovery": flags}, dtype=bool).reset_index())
    directory = StorageDirectory.temporary()
    directory.write("part", content)
    file = StoredFile("part", len(content), ("bait", "liver"))
    assert read_file(directory, file)["discovery"].to_pylist() == flags
    row_count = max((index + 1 for index, flag in enumerate(flags) if flag), default=0)
    table = read_file(directory, file, ["index"], {"discovery": True})
    assert table["index"].to_pylist() == list(range(row_count))


def test_fished_and_unfishable_tissues_store_one_schema(truth, tmp_path):
    results = distfish.fish(truth.tissues, bait=truth.bait, rounds=5, pool="no", out=tmp_path)
    assert set(results.tissues["status"]) == {"fished", "unfishable"}
    first, *others = (results.table("cfr", tissue=name).dtypes for name in truth.tissues)
    assert all(first.equals(dtypes) for dtypes in others)
