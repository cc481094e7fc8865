"""``distfish.report``: a run as one HTML page."""

import tempfile

from distfish.options.inputs import Location
from distfish.reporting.page import render_page
from distfish.reporting.payloads import build_payloads
from distfish.results import Results, open_results
from distfish.store.layout import REPORT
from distfish.store.lease import BusyError
from distfish.store.writer import open_writer


def report(run: Results | Location) -> str:
    """Write an HTML report with the summary, figures, gene lists and methods of a run.

    The page needs no other file and no network. It is written as ``report.html`` in the run's
    directory, and replaces an earlier report. For an incomplete run, it shows what is finished.

    Parameters
    ----------
    run : Results, str or path-like
        The results of any analysis, or their directory or URI.

    Returns
    -------
    str
        The path or URI of the report. For results in memory, it is a temporary file that the
        caller may delete.

    Raises
    ------
    StoreError
        If the run cannot be read, or the report cannot be written.

    See Also
    --------
    export : Write the tables to a TSV or Excel file.

    Examples
    --------
    >>> import os
    >>> import distfish
    >>> data = distfish.simulate(tissues=2, silent=0, genes=1000, samples=60)
    >>> path = distfish.report(distfish.compare(data.tissues, bait=data.bait))
    >>> path.endswith(".html")
    True
    >>> os.remove(path)
    """
    results = open_results(run)
    directory = results.directory
    if directory is None or not directory.is_persistent:
        page = _render_report(results)
        with tempfile.NamedTemporaryFile(prefix="distfish-", suffix=".html", delete=False) as file:
            file.write(page)
        return file.name
    try:
        with open_writer(directory) as writer:
            writer.write_report(_render_report(results))
    except BusyError:  # The writer that holds the lease removes the report when it finishes.
        directory.write(REPORT, _render_report(results))
    return f"{directory.uri.rstrip('/')}/{REPORT}"


def _render_report(results: Results) -> bytes:
    """Return the HTML report of ``results`` as UTF-8, after reopening a stored run."""
    if results.directory is not None:  # The run may have grown since it was opened.
        results = open_results(results.directory)
    return render_page(build_payloads(results)).encode()
