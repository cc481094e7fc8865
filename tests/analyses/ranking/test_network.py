import gzip

import numpy as np
import pandas as pd
import pytest

from distfish.analyses.ranking.network import score_network
from distfish.core.errors import InputError
from distfish.core.genes import BaitSet
from distfish.io.gene_sets import network

NODES = np.array(["NA", *(f"g{number}" for number in range(1, 30))])
GENES = pd.DataFrame({"gene": [*NODES[:25], "absent"], "symbol": None})
BAITS = {
    "a": BaitSet.from_names("a", [*NODES[:3], "absent"]),
    "b": BaitSet.from_names("b", NODES[2:9]),
}


@pytest.mark.parametrize(
    ("header", "line_format"),
    [("", "{}\t{}\t{}\n"), ("from\tto\tw\n", "{}\t{}\t{}\n"), ("", "{}\t{}\t1\t{}\n")],
)
def test_streamed_scores_equal_those_of_the_dense_matrix(
    tmp_path, monkeypatch, header, line_format
):
    rng = np.random.default_rng(0)
    upper_triangle = np.triu(rng.random((30, 30)) * (rng.random((30, 30)) < 0.6))
    edges = [
        line_format.format(NODES[i], NODES[j], upper_triangle[i, j])
        for i, j in np.argwhere(upper_triangle)
    ]
    (tmp_path / "edges.gz").write_bytes(gzip.compress((header + "".join(edges)).encode()))
    monkeypatch.setattr(network, "_MAX_CHUNK_EDGES", 37)
    scores = score_network(network.EdgeList(tmp_path / "edges.gz"), GENES, BAITS)

    dense = np.triu(upper_triangle, 1) + np.triu(upper_triangle, 1).T
    for name, bait in (("a", slice(3)), ("b", slice(2, 9))):
        expected = dense[:25, bait].mean(axis=1) / (dense[:25].sum(axis=1) / 29)
        np.testing.assert_allclose(scores[name], [*expected, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "two ids and a weight"),
        ("g1 g2 0.5\n", "two ids and a weight"),
        ("g1\tg2\t-0.5\n", "not negative"),
        ("g1\tg2\t0.5\ng1\tg3\n", "cannot be read"),
        ("g1\tg2\t0.5\ng1\tg3\thigh\n", "cannot be read"),
    ],
)
def test_a_malformed_edge_list_is_rejected(tmp_path, text, message):
    (tmp_path / "edges.tsv").write_text(text)
    with pytest.raises(InputError, match=message):
        list(network.EdgeList(tmp_path / "edges.tsv"))
