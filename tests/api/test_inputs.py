"""Reading tissues through a shared cache, and from GCT files that cmapPy wrote."""

import numpy as np

from distfish.atlas import cache
from distfish.atlas.opening import read_tissues
from distfish.options.reading import ReadOptions


def test_concurrent_readers_of_an_empty_cache_do_not_remove_each_others_files(
    tissue_files, tmp_path, monkeypatch
):
    arguments = (tissue_files[0] / "tissue_1.tsv", ReadOptions(cache=str(tmp_path)), [])
    with read_tissues(*arguments) as (first,):
        # Simulate a race: both readers miss the cache before either has written to it.
        monkeypatch.setattr(cache, "_SOURCE", "_unseen.json")
        with read_tissues(*arguments) as (second,):
            assert first.load_expression().values.identical(second.load_expression().values)


def test_the_gct_sentinel_666_is_read_as_a_missing_annotation(tmp_path):
    rows = [
        "#1.3",
        "2 4 1 2",
        "id symbol a b c d",
        "organ -666 liver liver liver -666",
        "age -666 30 -666.0 50 60",
        "g1 ABC 1 2 3 4",
        "g2 -666 5 6 7 9",
    ]
    path = tmp_path / "cmap.gct"
    path.write_text("\n".join(rows).replace(" ", "\t") + "\n")
    with read_tissues(path, ReadOptions(tissue_column="organ"), []) as tissues:
        assert [tissue.name for tissue in tissues] == ["liver"]
        assert tissues[0].genes["symbol"].tolist() == ["ABC", None]
    with read_tissues(path, ReadOptions(covariates=["age"]), []) as (tissue,):
        np.testing.assert_array_equal(tissue.covariates["age"], [30, np.nan, 50, 60])
