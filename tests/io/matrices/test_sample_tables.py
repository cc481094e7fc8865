"""Select and merge sample tables when each cohort has one."""

import pandas as pd
import pytest
from click.testing import CliRunner

import distfish
from distfish.cli import main
from tests.io.forms import make_frame, read_all_tissues


@pytest.fixture
def cohorts(tmp_path):
    """Two matrices, and tables that share neither the id column nor the tissue column."""
    first, second = (make_frame(sample_count=10).add_prefix(prefix) for prefix in "ab")
    first.to_csv(tmp_path / "first.csv")
    second.to_csv(tmp_path / "second.csv")
    tables = [
        pd.DataFrame({"SAMPID": first.columns, "SMTSD": "liver", "age": range(10), "sex": "F"}),
        pd.DataFrame({"age": range(20, 30), "run": second.columns, "tissue": "lung"}),
    ]
    paths = [tmp_path / "table_1.csv", tmp_path / "table_2.csv"]
    for table, path in zip(tables, paths, strict=True):
        table.to_csv(path, index=False)
    return first.join(second), tables, paths


def get_ages(matrix, **options):
    tissues = read_all_tissues(matrix, covariates="age", merge_samples=False, **options)
    return {name: array["covariate:age"].values.tolist() for name, (_, array) in tissues.items()}


def test_each_sample_gets_the_row_of_its_cohort(cohorts, tmp_path):
    joined, tables, paths = cohorts
    expected = {"liver": list(range(10)), "lung": list(range(20, 30))}
    assert get_ages(tmp_path, samples=paths) == expected
    assert get_ages(joined, samples=tables) == expected
    assert get_ages(joined, samples=[*tables, tables[0]], sample_column="run") == expected


def test_the_command_takes_both_tables(cohorts, tmp_path):
    arguments = f"inspect {tmp_path} --min-samples 4 --samples {cohorts[2][0]}"
    result = CliRunner().invoke(main, f"{arguments} --samples {cohorts[2][1]}")
    assert result.exit_code == 0
    assert [line.split()[:2] for line in result.stdout.splitlines()[1:3]] == [
        ["liver", "ready"],
        ["lung", "ready"],
    ]


def test_error_for_conflicting_values_names_the_sample(cohorts):
    joined, tables, _ = cohorts
    conflict = pd.DataFrame({"id": [joined.columns[3]], "age": [99]})
    with pytest.raises(
        distfish.InputError, match=f"'{joined.columns[3]}' different values of 'age'"
    ):
        get_ages(joined, samples=[*tables, conflict])
    with pytest.raises(distfish.InputError, match="not among the sample table's"):
        get_ages(joined.add_prefix("other"), samples=tables)


def test_tables_of_one_matrix_agree_by_value_and_must_all_have_a_covariate(cohorts):
    joined, tables, _ = cohorts
    same = pd.DataFrame({"id": [joined.columns[3]], "age": ["3.0"]})
    assert get_ages(joined, samples=[*tables, same])["liver"][3] == 3
    with pytest.raises(distfish.InputError, match="has no column 'age'"):
        get_ages(joined, samples=[tables[0], tables[1].rename(columns={"age": "AGE"})])


def test_a_changed_table_invalidates_the_cache(cohorts, tmp_path):
    _, tables, paths = cohorts
    options = {"samples": paths, "cache": tmp_path / "cache"}
    assert get_ages(tmp_path / "second.csv", **options)["lung"][0] == 20
    tables[1].assign(age=range(30, 40)).to_csv(paths[1], index=False)
    assert get_ages(tmp_path / "second.csv", **options)["lung"][0] == 30


def test_an_atlas_rejects_a_changed_table(truth, tmp_path):
    matrix = truth.tissues["tissue_1"].iloc[:, :40]
    atlas = tmp_path / "atlas"
    table = pd.DataFrame({"id": matrix.columns, "tissue": "liver"})
    paths = [tmp_path / "one.csv", tmp_path / "two.csv"]
    table[:20].to_csv(paths[0], index=False)
    table[20:].to_csv(paths[1], index=False)
    distfish.prepare(matrix, bait=truth.bait, samples=paths, out=atlas)
    assert distfish.inspect(atlas, samples=paths).tissues["samples"].tolist() == [40]
    with pytest.raises(distfish.InputError, match="was read with `samples` as"):
        distfish.inspect(atlas, samples=paths[0])
    table[25:].to_csv(paths[1], index=False)
    with pytest.raises(distfish.InputError, match="other content in `samples`"):
        distfish.inspect(atlas, samples=paths)
