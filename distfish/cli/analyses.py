"""The command of each registered analysis."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

import distfish
from distfish.analyses.registry import REGISTRY
from distfish.cli.output import print_results, print_text
from distfish.cli.parameters import Command, add_matrix_argument, add_options, drop_defaults
from distfish.options.base import format_flag

if TYPE_CHECKING:
    import pandas as pd

_DRY_RUN = click.option(
    "--dry-run", is_flag=True, help="Only estimate the time and memory needed for each tissue."
)
_CONFIG = click.option(
    "--config", metavar="FILE", help="TOML file of arguments. The command line takes precedence."
)
_EXTRA_OPTIONS = {"fish": [_DRY_RUN], "sweep": [_CONFIG, _DRY_RUN]}


def build_analysis_command(name: str) -> click.Command:
    """Return the command that runs the registered analysis ``name``."""
    model = REGISTRY[name].options

    @add_matrix_argument(required=name != "sweep")
    @add_options(model)
    def run_command(config: str | None = None, dry_run: bool = False, **values: Any) -> None:
        """Run the analysis and print its summary or, with ``dry_run``, only a cost estimate.

        The command-line ``values`` override the arguments in the TOML file ``config``. Raise
        ``UsageError`` if the matrix or a required option is missing.
        """
        arguments = distfish.read_sweep_file(config) if config else {}
        arguments |= drop_defaults(values)
        required = [key for key, field in model.model_fields.items() if field.is_required()]
        if not dry_run and name != "probe":  # Only the probe's result fits in the terminal.
            required.append("out")
        for key in ("matrix", *required):
            if key not in arguments:
                raise click.UsageError(
                    f"Missing {'MATRIX' if key == 'matrix' else format_flag(key)}."
                )
        if dry_run:
            _print_estimate(distfish.estimate(**arguments))
        else:
            print_results(getattr(distfish, name)(**arguments))

    for add_option in _EXTRA_OPTIONS.get(name, ()):
        add_option(run_command)
    return click.command(name, cls=Command, help=model.__doc__)(run_command)


def _print_estimate(estimate: pd.DataFrame) -> None:
    """Print the table of ``distfish.estimate`` and its totals."""
    core_count, core_seconds = estimate.attrs["cores"], estimate["core_seconds"].sum()
    duration = timedelta(seconds=round(core_seconds / core_count))
    print_text(estimate.to_string(index=False, max_rows=120, float_format="{:.2f}".format))
    print_text(
        f"\nAt most {estimate['subpools'].sum():,} sub-pools: about {core_seconds / 3600:.3g} "
        f"core-hours, or {duration} on {core_count} cores like these. "
        f"The largest tissue or pool needs {estimate['memory_gb'].max():.2f} GB."
    )
