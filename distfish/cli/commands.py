"""The commands that are not registered analyses."""

from typing import Any

import click

import distfish
from distfish.analyses.enrichment.options import EnrichOptions
from distfish.cli.output import print_results, print_text
from distfish.cli.parameters import Command, add_matrix_argument, add_options, drop_defaults
from distfish.options.execution import ExecutionOptions
from distfish.options.study import InspectOptions, PrepareOptions

_ENRICHMENT_ROW_COUNT = 20
_RUN_ARGUMENT = click.argument("run", metavar="DIR", help="Directory or URI of the results.")


@click.command(cls=Command)
@_RUN_ARGUMENT
@add_options(EnrichOptions)
def enrich(**values: Any) -> None:
    """Test which gene sets are over-represented among the genes that a run found."""
    from distfish.core.genes import DIRECTIONS  # It imports pandas, which would slow down --help.

    results = distfish.enrich(**drop_defaults(values))
    columns = ["method", "direction", "overlap", "size", "fold", "q_value", "gene_set"]
    table = results.table("enrichment", columns=[*columns, "rank"], top=_ENRICHMENT_ROW_COUNT)
    table = table.sort_values(["rank", "q_value"]).head(_ENRICHMENT_ROW_COUNT).drop(columns="rank")
    table["direction"] = table["direction"].map(DIRECTIONS)
    print_text(table.to_string(index=False, float_format="{:.3g}".format, max_colwidth=60))
    click.echo(f"The table `enrichment` is in {values['run']}", err=True)


@click.command(cls=Command)
@_RUN_ARGUMENT
def report(run: str) -> None:
    """Write DIR/report.html, with the summary, figures, gene lists and methods of a run."""
    print_text(f"The report is {distfish.report(run)}")


@click.command(cls=Command)
@add_matrix_argument()
@add_options(PrepareOptions)
def prepare(**values: Any) -> None:
    """Prepare tissues once and store them as an atlas, which any command accepts as MATRIX."""
    tissues = distfish.prepare(**drop_defaults(values))
    print_text(tissues.to_string(index=False))
    click.echo(f"The atlas is in {values['out']}", err=True)
    failed_count = (tissues["status"] == "failed").sum()
    if failed_count:
        raise click.ClickException(f"{failed_count} of the tissues could not be prepared.")


@click.command(cls=Command)
@add_matrix_argument()
@add_options(InspectOptions)
def inspect(**values: Any) -> None:
    """Show how a matrix is read, and which bait genes it contains."""
    inspection = distfish.inspect(**drop_defaults(values))
    print_text(inspection)
    failed_count = (inspection.tissues["status"] == "failed").sum()
    if failed_count:
        raise click.ClickException(f"{failed_count} of the tissues cannot be used.")


@click.command(cls=Command)
@_RUN_ARGUMENT
@click.option("--out", metavar="FILE", required=True, help="Output file: .tsv, .tsv.gz or .xlsx.")
@click.option("--table", help="Table to write. The default is all for .xlsx, else cfr or ranking.")
def export(run: str, out: str, table: str | None) -> None:
    """Write the tables of a run to a TSV or Excel file."""
    distfish.export(run, out, table=table)


@click.command(cls=Command)
@click.option("--out", metavar="DIR", default="distfish-demo", help="Directory for the results.")
@add_options(ExecutionOptions)
def demo(out: str, **values: Any) -> None:
    """Run GeneFishing on simulated tissues with a known answer, and write a report."""
    outcome = distfish.demo(out, **drop_defaults(values))
    print_results(outcome.results)
    print_text(
        f"Recovered {outcome.recovered} of {outcome.planted} planted genes, with {outcome.false} "
        f"false discoveries.\nThe report is {outcome.report}"
    )
