"""Decorators that expand a function's ``**options`` into the fields of an option model.

Type checkers get the keyword parameters from the model's constructor, through the protocols below.
``help``, ``inspect.signature`` and Sphinx get them from :func:`document_options`. There is one
decorator for each set of leading parameters, because ``Concatenate`` cannot name a parameter.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter
from itertools import chain
from typing import Any, Concatenate, Protocol, get_type_hints

from distfish.core.errors import convert_flags_to_keywords
from distfish.options.base import Options
from distfish.options.documentation import COMMON_HEADING, flatten_annotation, group_options
from distfish.options.inputs import BAIT_DESCRIPTION, Genes, Location, Matrix, Table
from distfish.results import Results

_POSITIONAL_DESCRIPTIONS = {
    "matrix": "Expression data: a file, a directory with one file per tissue, an atlas, a URI, or "
    "an object in memory. Pass several as a list, or as a mapping from tissue name to matrix.",
    "run": "The results of a run, or their directory or URI.",
    "bait": BAIT_DESCRIPTION,
    "genes": "Genes to annotate: one gene, a list of genes, or a file of genes.",
}
_TYPE_NAMES: dict[Any, str] = {
    Location: "str or path-like",
    Table: "str, path-like, DataFrame or mapping",
    Genes: "str, path-like, iterable, DataFrame or mapping",
    Matrix: "str, path-like, DataFrame, DataArray, Dataset, AnnData, sequence or mapping",
    **{kind: kind.__name__ for kind in (bool, int, float, str, Results)},
}


class MatrixFunction[**P, R](Protocol):
    def __call__(self, matrix: Matrix, *args: P.args, **options: P.kwargs) -> R: ...


class MatrixBaitFunction[**P, R](Protocol):
    def __call__(
        self, matrix: Matrix, bait: Genes = ..., *args: P.args, **options: P.kwargs
    ) -> R: ...


class RunFunction[**P, R](Protocol):
    def __call__(self, run: Results | Location, *args: P.args, **options: P.kwargs) -> R: ...


class BaitMethod[**P](Protocol):
    def __call__(self, bait: Genes | None = ..., *args: P.args, **options: P.kwargs) -> Results: ...


class GenesMethod[**P](Protocol):
    def __call__(self, genes: Genes, *args: P.args, **options: P.kwargs) -> Results: ...


type Model[**P] = Callable[P, Options]
type Decorator[Decorated] = Callable[[Callable[..., Any]], Decorated]


def type_matrix_function[**P, R](
    model: Model[P],
) -> Callable[[Callable[..., R]], MatrixFunction[P, R]]:
    """Return a decorator that documents ``function(matrix, **options)`` from an option model.

    It lists the fields of ``model`` as keyword parameters in the signature and the docstring.
    """
    return partial(document_options, model)


def type_matrix_bait_function[**P, R](
    model: Model[P],
) -> Callable[[Callable[..., R]], MatrixBaitFunction[P, R]]:
    """Return a decorator that documents ``function(matrix, bait, **options)`` from a model.

    It lists the fields of ``model`` as keyword parameters in the signature and the docstring.
    """
    return partial(document_options, model)


def type_run_function[**P, R](model: Model[P]) -> Callable[[Callable[..., R]], RunFunction[P, R]]:
    """Return a decorator that documents ``function(run, **options)`` from an option model.

    It lists the fields of ``model`` as keyword parameters in the signature and the docstring.
    """
    return partial(document_options, model)


def type_bait_method[**P](model: Model[P]) -> Decorator[BaitMethod[P]]:
    """Return a decorator that documents ``method(self, bait, **options)`` from an option model.

    It lists the fields of ``model`` as keyword parameters in the signature and the docstring.
    """
    return partial(document_options, model)


def type_genes_method[**P](model: Model[P]) -> Decorator[GenesMethod[P]]:
    """Return a decorator that documents ``method(self, genes, **options)`` from an option model.

    It lists the fields of ``model`` as keyword parameters in the signature and the docstring.
    """
    return partial(document_options, model)


def type_constructor[**P](
    model: Model[P],
) -> Decorator[Callable[Concatenate[Any, Matrix, P], None]]:
    """Return a decorator that documents ``__init__(self, matrix, **options)`` from a model.

    It lists the fields of ``model`` as keyword parameters in the signature and the docstring.
    """
    return partial(document_options, model)


def document_options(model: Any, function: Any) -> Any:
    """Replace ``**options`` by the fields of ``model`` in the signature of ``function``.

    The signature, annotations and docstring are modified in place, and ``function`` is returned.
    Its behaviour does not change.
    """
    signature = inspect.signature(function)
    *parameters, var_keyword = signature.parameters.values()
    annotations = {name: field.annotation for name, field in model.model_fields.items()}
    function.__annotations__ = annotations | function.__annotations__
    del function.__annotations__[var_keyword.name]
    annotations = function.__annotations__ = get_type_hints(function)  # Strips `Annotated`.
    for name in chain.from_iterable(group_options(model.model_fields).values()):
        if name not in signature.parameters:
            field = model.model_fields[name]
            default = Parameter.empty if field.is_required() else field.default
            parameter = Parameter(name, Parameter.KEYWORD_ONLY, default=default)
            parameters.append(parameter.replace(annotation=annotations[name]))
    function.__signature__ = signature.replace(parameters=parameters)
    if function.__doc__:
        function.__doc__ = insert_parameter_sections(function.__doc__, function, model)
    return function


def insert_parameter_sections(docstring: str, function: Any, model: type[Options]) -> str:
    """Return ``docstring`` with the numpydoc sections for the parameters of ``function``.

    "Parameters" lists the positional, required and common parameters, and "Other Parameters" the
    remaining fields of ``model``.
    """
    parameters = inspect.signature(function).parameters
    common_names = group_options(parameters).get(COMMON_HEADING, [])
    descriptions = {name: field.description or "" for name, field in model.model_fields.items()}
    descriptions = _POSITIONAL_DESCRIPTIONS | descriptions
    common_entries, other_entries = [], []
    for name, parameter in parameters.items():
        if name == "self":
            continue
        entry = _format_parameter(parameter, descriptions[name])
        if name in common_names or parameter.default is Parameter.empty:
            common_entries.append(entry)
        else:
            other_entries.append(entry)
    docstring = inspect.cleandoc(docstring) + "\n\n"
    docstring = _insert_section(docstring, "Other Parameters", other_entries, "Raises|See Also")
    return _insert_section(docstring, "Parameters", common_entries, "Returns|Other Parameters")


def _insert_section(docstring: str, title: str, entries: list[str], next_titles: str) -> str:
    """Return ``docstring`` with a numpydoc section ``title`` that lists ``entries``, if any.

    It goes before the first section whose title matches the regular expression ``next_titles`` or
    is "Examples", or else at the end.
    """
    if not entries:
        return docstring
    section = "\n".join([title, "-" * len(title), *entries, "", ""])
    head, *tail = re.split(rf"(?m)^(?=(?:{next_titles}|Examples)\n-)", docstring, maxsplit=1)
    return "".join([head, section, *tail])


def _format_parameter(parameter: Parameter, description: str) -> str:
    """Return the numpydoc entry of ``parameter``: its name, type, default and ``description``.

    Command-line flags in ``description`` are rewritten as keyword arguments.
    """
    types = flatten_annotation(parameter.annotation)
    choices = [repr(part) for part in types if isinstance(part, str)]
    names = [_TYPE_NAMES[part] for part in types if part in _TYPE_NAMES]
    if choices:
        names.insert(0, "{" + ", ".join(choices) + "}")
    if Sequence in types:
        names.append("a sequence of these")
    header = f"{parameter.name} : {' or '.join(names) or 'object'}"
    if parameter.default in (None, ()):
        header += ", optional"
    elif parameter.default is not Parameter.empty:
        header += f", default {parameter.default!r}"
    text = convert_flags_to_keywords(" ".join(description.split())).replace("`", "``")
    return header + "\n" + textwrap.indent(textwrap.fill(text, 84, break_on_hyphens=False), "    ")
