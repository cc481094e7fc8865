"""Print the manual's reference page, generated from the commands and table schemas."""

import inspect
from collections.abc import Iterator, Sequence

import click

import distfish
from distfish.analyses.enrichment.schemas import TABLES
from distfish.analyses.registry import REGISTRY
from distfish.cli import main
from distfish.cli.analyses import build_analysis_command
from distfish.cli.parameters import get_help_records
from distfish.core.schemas import TableSchema, define_columns
from distfish.options.documentation import group_options

_COMMON = "After [those of every command](results.md#tables)"


def _format_tables(command: str, tables: Sequence[TableSchema]) -> Iterator[str]:
    """Yield the Markdown lines that describe the ``tables`` of ``command``."""
    yield f"\n## Tables of {command}\n"
    yield "| dataset | one row per | columns | notes |\n| --- | --- | --- | --- |"
    for table in tables:
        columns = ", ".join(f"`{field.name}` ({field.type})" for field in table.schema)
        yield f"| `{table.name}` | {table.row} | {columns} | {table.note} |"


def _format_commands(commands: dict[str, click.Command]) -> Iterator[str]:
    """Yield the Markdown lines of the table of ``commands``."""
    yield "## Commands\n\n| command | what it does |\n| --- | --- |"
    for name, command in commands.items():
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]])
        yield f"| `{usage}` | {command.get_short_help_str()} |"


def _format_options(commands: dict[str, click.Command]) -> Iterator[str]:
    """Yield the Markdown lines of a table of options for each heading of ``--help``."""
    # An option can have a different description or default in different commands.
    variants: dict[str, dict[tuple[str, str], list[str]]] = {}
    for command_name, command in commands.items():
        for name, record in get_help_records(command.params, click.Context(command)).items():
            variants.setdefault(name, {}).setdefault(record, []).append(command_name)
    yield "\n## Options"
    for heading, names in group_options(variants).items():
        yield f"\n### {heading}\n\n| option | meaning | commands |\n| --- | --- | --- |"
        for name in names:
            for (usage, description), command_names in variants[name].items():
                cells = (f"`{usage}`", description, ", ".join(command_names))
                yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def generate_reference_lines() -> Iterator[str]:
    """Yield the Markdown lines of the reference page."""
    yield "# Reference\n"
    yield (
        "Each command is a function of the same name in `distfish`, and each option a keyword "
        "argument: `--min-samples 30` is `min_samples=30`. Invalid input raises `DistfishError`.\n"
    )
    commands = {name: build_analysis_command(name) for name in REGISTRY} | dict(main.commands)
    yield from _format_commands(commands)
    yield from _format_options(commands)

    for analysis in {entry.analysis.name: entry.analysis for entry in REGISTRY.values()}.values():
        definition = define_columns(analysis.status)
        status = TableSchema("tissues", "bait set and tissue", definition, _COMMON)
        yield from _format_tables(analysis.name, [status, *analysis.tables])
    yield from _format_tables("enrich", TABLES)

    yield "\n## Only in Python\n\n| name | what it is |\n| --- | --- |"
    for name in sorted(set(distfish.__all__) - set(commands), key=str.lower):
        summary = (inspect.getdoc(getattr(distfish, name)) or "").partition("\n\n")[0]
        yield f"| `distfish.{name}` | {' '.join(summary.split())} |"


if __name__ == "__main__":
    print(*generate_reference_lines(), sep="\n")
