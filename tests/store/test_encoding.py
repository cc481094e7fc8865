"""The conversion of pairs' tables to partitions and shared Arrow tables."""

import numpy as np
import pandas as pd

from distfish.core.schemas import TableSchema
from distfish.store.encoding import encode_results

SCHEMAS = [TableSchema("cfr", "gene", "gene: string", partitioned=True)]
GENES = pd.DataFrame({"gene": ["A", "B"]})


def test_mappings_and_frames_give_the_same_shared_table():
    rows = {"weight": np.array([0.5, 1.5]), "method": "mean"}
    pairs = [("a", "liver"), ("b", "lung")]
    actual = encode_results({pair: {"weights": rows} for pair in pairs}, ())
    expected = encode_results({pair: {"weights": pd.DataFrame(rows)} for pair in pairs}, ())
    assert actual.shared["weights"].equals(expected.shared["weights"])
    assert actual.shared["weights"].column_names == ["bait_set", "tissue", "weight", "method"]


def test_only_the_first_pair_gets_an_empty_partition():
    results = {("a", "x"): {"cfr": GENES[:0]}, ("b", "x"): {"cfr": GENES[:0]}}
    encoded = encode_results(results | {("c", "x"): {"cfr": GENES}}, SCHEMAS)
    assert [list(tables) for tables in encoded.partitions.values()] == [["cfr"], [], ["cfr"]]


def test_a_failed_pair_stores_only_its_status_with_a_fingerprint():
    results = {
        (bait_set, "x"): {"tissues": {"status": "failed", "reason": reason}, "cfr": GENES}
        for bait_set, reason in [("a", "disk"), ("b", "disk"), ("c", "memory")]
    }
    encoded = encode_results(results, SCHEMAS)
    assert encoded.datasets == {"tissues"}
    first, same, different = encoded.unfinished.values()
    assert first == same != different
    remainder = encoded.exclude_pairs({("b", "x")})
    assert list(remainder.partitions) == [("a", "x"), ("c", "x")]
    assert remainder.shared["tissues"]["bait_set"].to_pylist() == ["a", "c"]
