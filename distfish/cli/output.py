"""Printing to the terminal."""

import re

import click

import distfish


def print_text(text: object) -> None:
    """Print ``text`` to standard output, replacing control characters that inputs may contain."""
    click.echo(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text)))


def print_results(results: distfish.Results) -> None:
    """Print the summary of ``results``, and exit with status 1 if any tissue failed."""
    print_text(results.summary())
    if results.directory is not None and results.directory.is_persistent:
        click.echo(f"Results are in {results.directory.uri}", err=True)
    failed_count = len(results.failed)
    if failed_count:
        raise click.ClickException(
            f"{failed_count} of the pairs of bait set and tissue failed; the table `tissues` has "
            "the reasons. Run the same command to retry them."
        )
