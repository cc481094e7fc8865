"""The command line, which only parses arguments and prints results."""

import atexit
import gc
import logging
from typing import Any

import click

from distfish.analyses.registry import REGISTRY
from distfish.cli.analyses import build_analysis_command
from distfish.cli.commands import demo, enrich, export, inspect, prepare, report
from distfish.cli.repeats import reject_repeated_options
from distfish.core.errors import DistfishError
from distfish.system.signals import exit_on_termination_signal


class _MainGroup(click.Group):
    """Adds a command for each registered analysis, and sets up logging and error messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the registered analyses, and then those of the other commands."""
        return [*REGISTRY, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Return the command ``cmd_name``, built on demand for an analysis; None if unknown."""
        if cmd_name in REGISTRY:
            return build_analysis_command(cmd_name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Return the name, command and remaining arguments of the subcommand in ``args``.

        Raise ``UsageError`` if a single-valued option is repeated with different values, except
        during shell completion.
        """
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            reject_repeated_options(command, arguments, ctx)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand with logging to standard error, and exit on a termination signal.

        A ``DistfishError`` is shown as a message without a traceback, unless ``--debug`` is set.
        """
        logger, handler = logging.getLogger("distfish"), logging.StreamHandler()
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG if ctx.params["debug"] else logging.INFO)
        try:
            with exit_on_termination_signal():
                return super().invoke(ctx)
        except DistfishError as error:
            if ctx.params["debug"]:
                raise
            raise click.ClickException(error.message) from None
        finally:
            logger.removeHandler(handler)


@click.group(
    cls=_MainGroup,
    commands=[enrich, report, prepare, inspect, export, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="distfish")
@click.option("--debug", is_flag=True, help="Show tracebacks, including those of failed tissues.")
def main(debug: bool) -> None:
    """Find the genes of a biological process from their co-expression, tissue by tissue."""
    atexit.register(gc.freeze)  # Collecting Numba's objects at exit would take a third of a second.
