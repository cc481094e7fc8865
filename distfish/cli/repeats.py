"""Rejection of a single-valued option that is given twice. Click would use the last value."""

import copy
from collections.abc import Sequence

import click


def reject_repeated_options(
    command: click.Command, arguments: Sequence[str], context: click.Context
) -> None:
    """Raise ``UsageError`` if ``arguments`` give different values to a single-valued option."""
    command = copy.copy(command)
    command.params = [copy.copy(parameter) for parameter in command.params]
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    single_valued_options = [option for option in options if not option.multiple]
    for option in single_valued_options:
        option.multiple = True
    parser = command.make_parser(click.Context(command, context))
    try:
        values_by_name, _, _ = parser.parse_args(list(arguments))
    except click.UsageError:
        return  # The command's own parser reports it, with the command's usage line.
    for option in single_valued_options:
        values = values_by_name.get(str(option.name))
        if not isinstance(values, list) or len(set(values)) < 2:
            continue
        flag = option.opts[0]
        if option.secondary_opts:
            raise click.UsageError(f"Give {flag} or {option.secondary_opts[0]}, not both.")
        listed_values = " and ".join(map(repr, values))
        raise click.UsageError(f"{flag} takes one value, but got {listed_values}.")
