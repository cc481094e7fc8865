"""No result depends on the wording of a diagnostic, and its redacted form names no sample."""

import ast
import pickle
from pathlib import Path
from string import Formatter
from types import SimpleNamespace

import pandas as pd
import pytest

import distfish
from distfish.core.diagnostics import (
    TEMPLATES,
    Severity,
    build_text_columns,
    make_diagnostic,
    read_diagnostics,
)
from distfish.results.methods import format_methods_and_citations


def list_fields(template):
    """Return the names of the replacement fields in the format string `template`."""
    return [name for _, name, _, _ in Formatter().parse(template) if name]


def test_every_call_passes_the_parameters_of_its_template():
    call_count = 0
    for path in Path(distfish.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            is_diagnostic_call = (
                isinstance(call, ast.Call) and getattr(call.func, "id", "") == "make_diagnostic"
            )
            if is_diagnostic_call and isinstance(call.args[0], ast.Constant):
                template = TEMPLATES[call.args[0].value]
                expected = list_fields(f"{template.text}{template.public}{template.advice}")
                assert {keyword.arg for keyword in call.keywords} == set(expected), path
                call_count += 1
    assert call_count > 40


def test_advice_is_separate_from_the_statement():
    diagnostic = make_diagnostic("too_many_cells", tissue="T", count=2000, limit=1000)
    assert diagnostic.severity == Severity.ERROR
    assert diagnostic.statement == "T has 2,000 cells; the limit is 1,000."
    assert diagnostic.render() == f"{diagnostic.statement} {diagnostic.advice}"
    inline = make_diagnostic("layer_selected", layer="X", layers="X, raw")
    assert inline.statement == "Read X."
    assert inline.render() == inline.advice == "Read X; --layer chooses among X, raw."


def test_stored_columns_have_no_private_parameter():
    notes = [make_diagnostic("axis_excluded", axis="rows", role="gene", names="'Pat1ent'")]
    columns = build_text_columns("notes", notes)
    assert "Pat1ent" in notes[0].render()
    assert "Pat1ent" not in str(columns)
    (stored,) = read_diagnostics(SimpleNamespace(**columns), "notes")
    assert stored == notes[0].redact()
    assert stored.render() == columns["notes"]


def test_pickling_an_error_preserves_its_advice():
    error = pickle.loads(pickle.dumps(distfish.InputError("Too few {genes}.", "See --units.")))
    assert error.message == error.diagnostic.render() == "Too few {genes}. See --units."
    assert error.diagnostic.advice == "See --units."


@pytest.mark.parametrize("modality", ["bulk", "metacells"])
def test_rewording_every_template_changes_no_result(modality, truth, monkeypatch):
    if modality == "bulk":
        matrix = {
            name: table.assign(copy=table.iloc[:, 0]) for name, table in truth.tissues.items()
        }
        bait = truth.bait
        options = {}
    else:
        matrix, bait, _ = distfish.simulate_cells(cells=1200, genes=2000, types=2, donors=2)
        options = {"metacells": 300}
    expected = distfish.fish(matrix, bait=bait, rounds=100, **options)
    expected_methods = format_methods_and_citations(expected.source)
    for code, template in TEMPLATES.items():
        # Keep only the parameters, so that no word of the template remains.
        parts = {name: getattr(template, name) for name in ("text", "public", "advice")}
        reworded = {
            name: "Reworded " + " ".join(f"{{{field}}}" for field in list_fields(text))
            for name, text in parts.items()
            if text
        }
        monkeypatch.setitem(TEMPLATES, code, template._replace(**reworded))
    actual = distfish.fish(matrix, bait=bait, rounds=100, **options)
    assert set(actual.tissues["modality"]) == {modality}
    assert actual.tissues["notes"].str.startswith("Reworded").all()
    assert actual.tables == expected.tables
    for name in expected.tables:
        tables = [
            run.table(name).drop(columns=["notes", "reason"], errors="ignore")
            for run in (actual, expected)
        ]
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert format_methods_and_citations(actual.source) == expected_methods
