"""``--help`` and the reference list the options under the same headings."""

import re

import click
import pytest
from click.testing import CliRunner

from distfish.cli import main
from distfish.cli.reference import generate_reference_lines
from distfish.options.documentation import OPTIONS_BY_HEADING

CONTEXT = click.Context(main)
COMMANDS = {name: main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_option_once_with_common_options_first(name):
    text = CliRunner().invoke(main, [name, "--help"]).stdout
    headings = [line for line in re.findall(r"(?m)^(\S.*):$", text) if line in OPTIONS_BY_HEADING]
    assert headings[0] == "Common options"
    options = [option for option in COMMANDS[name].params if isinstance(option, click.Option)]
    # Click caches `--help` with or without `-h`, depending on the first context that asks for it.
    flags = re.findall(r"(?m)^  (?!--help)(--[\w-]+)", text)
    assert sorted(flags) == sorted(option.opts[0] for option in options)
    assert all(option.help and "folder" not in option.help for option in options)


def test_headings_name_only_existing_options():
    names = {parameter.name for command in COMMANDS.values() for parameter in command.params}
    assert {name for group in OPTIONS_BY_HEADING.values() for name in group} <= names | {"help"}


def test_reference_uses_the_headings_of_help():
    assert re.findall(r"(?m)^### (.*)", "\n".join(generate_reference_lines())) == list(
        OPTIONS_BY_HEADING
    )
