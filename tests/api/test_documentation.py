"""The public API has typed signatures and numpydoc docstrings, in Python's terms."""

import inspect
import re

import pytest

import distfish
from distfish.analyses.registry import REGISTRY

EXPORTS = {name: getattr(distfish, name) for name in distfish.__all__}
FUNCTIONS = {name: value for name, value in EXPORTS.items() if inspect.isfunction(value)}
SESSION_METHODS = {
    f"Session.{name}": method
    for name, method in inspect.getmembers(distfish.Session, inspect.isfunction)
    if not name.startswith("_")
}
CALLABLES = FUNCTIONS | SESSION_METHODS | {"Session": distfish.Session}
SECTION_ORDER = ["Parameters", "Returns", "Other Parameters", "Raises", "See Also", "Examples"]


def parse_sections(function):
    """Return the text of each numpydoc section of ``function``, by title."""
    _, *parts = re.split(r"(?m)^([A-Z][\w ]+)\n-{3,}\n", inspect.getdoc(function))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def list_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [parameter for parameter in parameters if parameter.name != "self"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_has_numpydoc_sections_in_order(name):
    titles = list(parse_sections(FUNCTIONS[name]))
    assert {"Parameters", "Raises", "Examples"} <= set(titles)
    assert titles == [title for title in SECTION_ORDER if title in titles]


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_and_return_value_are_typed_and_documented(name):
    function = CALLABLES[name]
    sections = parse_sections(function)
    text = sections.get("Parameters", "") + sections.get("Other Parameters", "")
    documented_names = re.findall(r"(?m)^(?:\*\*)?(\w+).*\n    \S", text)
    assert " : object" not in text
    parameters = list_parameters(function)
    assert sorted(documented_names) == sorted(parameter.name for parameter in parameters)
    assert all(parameter.annotation is not parameter.empty for parameter in parameters)
    assert ("Returns" in sections) == (inspect.signature(function).return_annotation is not None)


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_cites_no_flag(name):
    assert not re.findall(r"--[a-z][\w-]*", inspect.getdoc(CALLABLES[name]))


@pytest.mark.parametrize("name", REGISTRY)
def test_signature_has_the_fields_and_defaults_of_the_option_model(name):
    matrix, *options = list_parameters(getattr(distfish, name))
    assert matrix.name == "matrix"
    assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}
    assert {option.name: option.default for option in options} == {
        name: inspect.Parameter.empty if field.is_required() else field.default
        for name, field in REGISTRY[name].options.model_fields.items()
    }


def test_common_options_come_first_and_flags_become_keyword_arguments():
    sections = parse_sections(distfish.fish)
    assert re.findall(r"(?m)^\w+", sections["Parameters"])[:3] == ["matrix", "bait", "out"]
    assert "min_samples : int, default 20\n" in sections["Other Parameters"]
    assert "``min_samples=101``" in sections["Other Parameters"]
    assert "``factor_model='peer'``" in sections["Other Parameters"]


def test_session_repr_does_not_read_the_matrix():
    session = distfish.Session("absent.tsv", factors=3)
    assert repr(session) == "<Session: absent.tsv (not loaded); options: factors>"
