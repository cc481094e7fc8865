import pandas as pd
import pytest


@pytest.fixture(scope="session")
def yeast(data_directory):
    """The yeast expression matrix of Gasch et al. (2000), with missing values."""
    return pd.read_csv(data_directory / "yeast/gasch2000.tsv.gz", sep="\t", index_col=0)


@pytest.fixture(scope="session")
def reference(data_directory):
    """Bioconductor's results, by query: a row for each of its genes."""
    table = pd.read_csv(
        data_directory / "reference/recommender_queries.tsv", sep="\t", index_col="gene"
    )
    return dict(list(table.groupby("query")))
