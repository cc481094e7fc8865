"""Registering an analysis provides its function, command, report, export and reference page.

The example, `variance`, computes a central moment of each bait gene: by default its variance.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pydantic import Field
from ray import cloudpickle

import distfish
from distfish.analyses.registry import REGISTRY, Entry
from distfish.analyses.specification import AnalysisSpec, Stage, Workflow
from distfish.cli import main
from distfish.cli.reference import generate_reference_lines
from distfish.core.schemas import TableSchema
from distfish.core.tasks import await_task
from distfish.options.inputs import BaitOptions, OutputOptions
from distfish.options.preparation import PreparationOptions
from distfish.options.study import StudyOptions
from distfish.results.presenters import Presenter, Section


class VarianceOptions(StudyOptions, BaitOptions, OutputOptions):
    """Compute the variance of the bait's genes."""

    power: int = Field(default=2, description="Exponent of the residuals.")


@dataclass(frozen=True)
class ResidualsBuilder:
    preparation: PreparationOptions

    def __call__(self, expression):
        return expression.get_prepared(self.preparation)[["residuals"]]


def compute_moments(arrays, indices, power):
    return (arrays["residuals"][indices] ** power).mean(axis=1)


def plan_tissue(power, info, bait_set, _aggregated):
    indices = info.bait_sets[bait_set].indices
    moments = yield from await_task(compute_moments, indices, power)
    return {"moments": info.genes.iloc[indices][["gene"]].assign(moment=moments)}


def find_maximum(_power, _bait_set, tissues):
    means = pd.Series(
        {name: tables["moments"]["moment"].mean() for name, tables in tissues.items()}
    )
    return {"maximum": pd.DataFrame({"tissue_name": [means.idxmax()], "moment": means.max()})}


def build_workflow(options, _inputs):
    return Workflow(
        get_parameters=lambda _: options.power,
        tissue_stage=Stage(
            ResidualsBuilder(options.select_group(PreparationOptions)), plan=plan_tissue
        ),
        overall_stage=Stage(inputs={"moments": ["moment"]}, aggregate=find_maximum),
    )


class VariancePresenter(Presenter):
    title = "Variance of the bait"

    def build_summary(self, status, baits):
        return [
            Section(f"Highest variance in {self.reader.read('maximum')['tissue_name'].item()}.")
        ]

    def format_methods(self):
        return f"Residuals were raised to the power {self.reader.manifest['parameters']['power']}."

    def list_citations(self):
        return ["Nobody."]


TABLES = (
    TableSchema("moments", "bait gene", "gene: string, moment: float32", partitioned=True),
    TableSchema("maximum", "bait set", "tissue_name: string, moment: float64"),
)
ENTRY = Entry(
    VarianceOptions, AnalysisSpec("variance", TABLES, build_workflow, presenter=VariancePresenter)
)


@pytest.fixture
def registered(request):
    REGISTRY["variance"] = ENTRY
    cloudpickle.register_pickle_by_value(request.module)  # Ray's workers cannot import a test.
    yield
    del REGISTRY["variance"]


def test_the_function_runs_both_stages(registered, truth, engine, tmp_path):
    tissues = truth.tissues | {"tissue_2": 3 * truth.tissues["tissue_2"] - 20}
    options = {"bait": truth.bait, "factors": 0, "engine": engine}
    results = distfish.variance(tissues, out=tmp_path, **options)
    expected = tissues["tissue_2"].loc[truth.bait].var(axis=1, ddof=0)
    stored = pd.read_parquet(tmp_path / "moments").query("tissue == 'tissue_2'")
    np.testing.assert_allclose(stored["moment"], expected, rtol=1e-4)
    assert results.maximum["moment"].item() == pytest.approx(expected.mean(), 1e-4)
    assert "Highest variance in tissue_2." in repr(results)


def test_the_command_report_export_session_and_reference_are_generated(
    registered, tissue_files, tmp_path
):
    arguments = [
        "variance",
        str(tissue_files[0]),
        "--bait",
        tissue_files[1],
        "--out",
        str(tmp_path),
    ]
    assert "Highest variance in" in CliRunner().invoke(main, [*arguments, "--power", "4"]).stdout
    help_text = CliRunner().invoke(main, ["--help"]).stdout
    assert "Compute the variance of the bait's genes." in help_text
    report = Path(distfish.report(tmp_path)).read_text()
    for text in ("Variance of the bait", "Highest variance in", "the power 4", "Cite: Nobody."):
        assert text in report
    distfish.export(tmp_path, tmp_path / "moments.tsv", table="moments")
    assert len(pd.read_csv(tmp_path / "moments.tsv", sep="\t")) == 60
    with distfish.Session(tissue_files[0]) as session:
        assert session.variance(tissue_files[1], power=4).maximum.equals(
            distfish.open_results(tmp_path).maximum
        )
    assert (
        "| `moments` | bait gene | `gene` (string), `moment` (float) |  |"
        in generate_reference_lines()
    )


def test_a_run_of_an_unknown_analysis_still_opens(truth, tmp_path):
    REGISTRY["variance"] = ENTRY
    distfish.variance(truth.tissues, bait=truth.bait, out=tmp_path)
    del REGISTRY["variance"]
    assert "Tables: maximum, moments, tissues" in repr(distfish.open_results(tmp_path))
    assert "tissue_2" in Path(distfish.report(tmp_path)).read_text()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (
            "fish",
            {
                "rounds": 9,
                "stability": True,
                "stability_rounds": 1,
                "iterate": 1,
                "find_bait": True,
            },
        ),
        ("probe", {}),
        ("recommend", {"random_queries": 2}),
        ("rank", {"method": ["consensus", "fusion"]}),
        ("compare", {}),
        ("annotate", {"gene_sets": [f"G{n:04}" for n in range(99)]}),
        (
            "evaluate",
            {"method": ["consensus", "fusion"], "gene_sets": [f"G{n:04}" for n in range(99)]},
        ),
    ],
)
def test_stored_tables_and_columns_match_the_declaration(truth, name, options):
    inputs = {"genes": [*truth.bait, "absent"]} if name == "annotate" else {"bait": truth.bait}
    if name == "fish":  # A second set, too weak to be fished, which is ranked instead.
        others = truth.tissues["tissue_1"].index.difference([*truth.bait, *truth.planted])
        weak = [*truth.bait[:2], *others[:4]]
        inputs = {"bait": {"bait": truth.bait, "weak": weak}, "known": truth.bait}
    results = getattr(distfish, name)(truth.tissues, **inputs, **options)
    single_cell_columns = {"donors_tested", "holds_in_donors", "inflation"}
    declared = {
        table.name: set(table.schema.names) - single_cell_columns
        for table in results.presenter.schemas
    }
    stored = {n: set(results.table(n)) - {"bait_set", "tissue"} for n in results.tables}
    assert stored.pop("tissues") >= set(REGISTRY[results.run["command"]].analysis.status)
    assert stored == declared
