"""Click parameters that are derived from the option models, and their grouped help."""

from collections.abc import Callable, Sequence
from typing import Any

import click
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from distfish.options.base import Options, format_flag
from distfish.options.documentation import flatten_annotation, group_options
from distfish.options.inputs import Genes, Location, Table

type Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_METAVARS = {int: "N", float: "X", Genes: "GENES", Location: "FILE", Table: "FILE"}
_MATRIX_HELP = "Expression data: a file, a directory with one file per tissue, an atlas, or a URI."


class Command(click.Command):
    """A command whose ``--help`` lists the options under headings."""

    def get_short_help_str(self, limit: int = 45) -> str:
        """Return the first line of the help. Click would truncate it to ``limit`` characters."""
        return (self.help or "").partition("\n")[0]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write a section of options for each heading to ``formatter``."""
        records = get_help_records(self.get_params(ctx), ctx)
        for heading, names in group_options(records).items():
            with formatter.section(heading):
                formatter.write_dl([records[name] for name in names])


def get_help_records(
    parameters: Sequence[click.Parameter], context: click.Context
) -> dict[str, tuple[str, str]]:
    """Return the usage and description of each option in ``parameters``, by option name."""
    options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
    records = {max(option.opts, key=len): option.get_help_record(context) for option in options}
    return {key[2:].replace("-", "_"): record for key, record in records.items() if record}


def add_matrix_argument(required: bool = True) -> Decorator:
    """Return a decorator that adds the variadic argument ``MATRIX`` to a command."""
    return click.argument("matrix", nargs=-1, required=required, help=_MATRIX_HELP)


def add_options(model: type[Options]) -> Decorator:
    """Return a decorator that adds an option for each field of ``model`` to a command."""

    def decorate(callback: Callable[..., None]) -> Callable[..., None]:
        """Add a Click option for each field of ``model`` to ``callback``, and return it."""
        for name, field in reversed(model.model_fields.items()):
            callback = _build_option(name, field)(callback)
        return callback

    return decorate


def _build_option(name: str, field: FieldInfo) -> Decorator:
    """Return the Click option for ``field``. Values remain strings, which the model validates."""
    types = flatten_annotation(field.annotation)
    description = " ".join((field.description or "").split())
    if bool in types:
        negation = "" if field.default is False else "/" + format_flag(f"no_{name}")
        return click.option(format_flag(name) + negation, is_flag=True, help=description)
    is_repeatable = Sequence in types or Genes in types
    if is_repeatable:
        description += " Can be repeated."
    if not field.is_required() and field.default not in (None, (), ""):
        default = " ".join(field.default) if isinstance(field.default, tuple) else field.default
        description += f"  [default: {default}]"
    choices = [part if isinstance(part, str) else _METAVARS.get(part) for part in types]
    metavar = "DIR" if name in ("out", "cache") else "|".join(filter(None, choices))
    return click.option(
        format_flag(name), metavar=metavar or None, multiple=is_repeatable, help=description
    )


def drop_defaults(values: dict[str, Any]) -> dict[str, Any]:
    """Return only those ``values`` that the user gave on the current command line.

    The option models then supply the defaults of the others.
    """
    context = click.get_current_context()
    return {
        name: value
        for name, value in values.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE and value != ()
    }
