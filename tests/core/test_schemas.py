"""Table schemas parse their definitions, check tables and make empty ones."""

import math
from dataclasses import replace
from importlib import import_module

import pandas as pd
import pyarrow as pa
import pytest

from distfish.core.schemas import GENE, TableSchema, define_columns
from distfish.store.encoding import encode_results
from distfish.store.memory import MemoryStore

SCORES = TableSchema("scores", "gene", f"{GENE}, rank: int32, stability?: float64")


def make_table(**columns):
    """Return a one-row table that conforms to `SCORES`, with `columns` added or replaced."""
    return pa.table({"gene": ["a"], "symbol": ["A"], "rank": pa.array([1], pa.int32())} | columns)


def test_conform_returns_a_matching_table_without_a_copy():
    table = make_table(bait_set=["set"], tissue=["liver"])
    assert SCORES.conform(table) is table


def test_conform_casts_columns_and_keeps_their_order():
    table = SCORES.conform(make_table(rank=[1], stability=[1]).select([3, 2, 1, 0]))
    assert table.schema.names == ["stability", "rank", "symbol", "gene"]
    assert table.schema.types == [pa.float64(), pa.int32(), pa.string(), pa.string()]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (make_table(extra=[1]), "extra"),
        (make_table().drop_columns("rank"), "rank"),
        (make_table(rank=[1.5]), "truncated"),
    ],
)
def test_conform_rejects_an_invalid_table(table, message):
    with pytest.raises(ValueError, match=message):
        SCORES.conform(table)


def test_empty_table_has_only_the_requested_optional_columns():
    assert list(SCORES.make_empty_table()) == ["gene", "symbol", "rank"]
    table = SCORES.make_empty_table(["stability"])
    assert table.empty
    assert list(map(str, table.dtypes)) == ["str", "str", "int32", "float64"]


def test_define_columns_uses_the_types_of_defaults():
    definition = define_columns({"count": 0, "p_value": math.nan, "passed": False, "reason": ""})
    types = TableSchema("status", "pair", definition).schema.types
    assert types == [pa.int64(), pa.float64(), pa.bool_(), pa.string()]
    assert not TableSchema("status", "pair", define_columns({})).schema.names


def test_a_column_without_a_type_is_rejected():
    with pytest.raises(ValueError, match="unpack"):
        _ = TableSchema("scores", "gene", "gene: string, rank").schema


@pytest.mark.parametrize(
    "package",
    ["annotation", "comparison", "enrichment", "evaluation", "fishing", "ranking", "recommender"],
)
def test_declared_tables_have_unique_columns(package):
    for table in import_module(f"distfish.analyses.{package}.schemas").TABLES:
        assert len(set(table.schema.names)) == len(table.schema) > 0


@pytest.mark.parametrize("partitioned", [False, True])
def test_encoding_rejects_an_undeclared_column(partitioned):
    results = {("set", "liver"): {"scores": make_table(extra=[1]).to_pandas()}}
    with pytest.raises(ValueError, match="extra"):
        encode_results(results, [replace(SCORES, partitioned=partitioned)])


def test_memory_store_returns_declared_types():
    store = MemoryStore({}, [SCORES])
    scores = pd.DataFrame({"gene": ["a"], "symbol": ["A"], "rank": [1]})
    store.commit("overall", {("set", "all"): {"scores": scores}})
    assert store.read("scores")["rank"].dtype == "int32"
