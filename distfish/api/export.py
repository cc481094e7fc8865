"""``distfish.export``: result tables for people who work in a spreadsheet."""

import logging

from distfish.analyses.recommender.disclosure import remove_per_sample_values
from distfish.core.errors import InputError
from distfish.options.inputs import Location
from distfish.results import Results, open_results
from distfish.store.export import write_tsv, write_workbook
from distfish.system.files import split_name

log = logging.getLogger(__name__)

_FORMAT_2_INTERNAL_TABLES = ("partners", "bait_ranks")
"""Binary tables that `compare` stored, and no longer declares."""


def export(results: Results | Location, out: Location, *, table: str | None = None) -> None:
    """Write the tables of a run to a TSV or Excel file.

    Per-sample values are written only if ``table`` names their table, or if the run was made with
    ``per_sample=True``.

    Parameters
    ----------
    results : Results, str or path-like
        The results of a run, or their directory or URI.
    out : str or path-like
        The output file. Its name must end in ``.tsv``, ``.tsv.gz`` or ``.xlsx``.
    table : str, optional
        The table to write. By default, a workbook has one sheet per table, and a TSV file has the
        run's gene list (``cfr`` or ``ranking``).

    Raises
    ------
    InputError
        If ``out`` has another extension, or the run has no such table.
    StoreError
        If ``results`` is a directory that contains no readable run.

    See Also
    --------
    report : Write an HTML report.

    Examples
    --------
    >>> import tempfile
    >>> import distfish
    >>> data = distfish.simulate(tissues=1, silent=0, genes=1000, samples=60)
    >>> results = distfish.rank(data.tissues, bait=data.bait)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     distfish.export(results, f"{directory}/ranking.tsv")
    """
    extension = split_name(out)[1]
    if extension not in ("tsv", "txt", "xlsx"):
        raise InputError(f"Cannot tell what to write from the name {out}; end it in .tsv or .xlsx.")
    run = open_results(results)
    is_internal = {schema.name: schema.internal for schema in run.presenter.schemas}
    internal_names = {
        *_FORMAT_2_INTERNAL_TABLES,
        *(name for name in is_internal if is_internal[name]),
    }
    names = [name for name in run.tables if name not in internal_names]
    parameters = run.run["parameters"]
    is_per_sample_requested = bool(table) or parameters.get("per_sample")
    if not table and extension != "xlsx":
        table = next(
            (n for n in (run.presenter.gene_table, *is_internal, *names) if n in names), None
        )
    if not names:
        raise InputError("The run has no tables yet.")
    tables = {name: run.table(name) for name in ([table] if table else names)}
    # Results in memory, and runs of formats 1 and 2, have more than a new run stores.
    if run.run["command"] == "recommend" and not is_per_sample_requested:
        tables = remove_per_sample_values(tables, parameters["variant"])
    if extension == "xlsx":
        write_workbook(tables, out)
    else:
        write_tsv(next(iter(tables.values())), out)
    log.info("Wrote %s to %s", ", ".join(tables), out)
