"""The public interface to the tables of a run."""

import html
from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from distfish.analyses.fishing import across
from distfish.core.errors import InputError, convert_flags_to_keywords
from distfish.core.genes import TEXT_DTYPE, format_examples
from distfish.core.schemas import KEYS, STATUS, Status
from distfish.options.inputs import Location
from distfish.results.presenters import get_presenter
from distfish.results.summary import render_text, summarize_run
from distfish.store.directory import StorageDirectory
from distfish.store.reader import DirectoryReader, ResultReader


def open_results(directory: Results | StorageDirectory | Location) -> Results:
    """Open the results that an analysis stored in a directory.

    Only the manifest and the ledger are read; each table is read when it is accessed. For a run
    that is still in progress, the tables have the bait sets and tissues that are finished.

    Parameters
    ----------
    directory
        The path or URI that the analysis was given as ``out``. A :class:`Results` is returned
        unchanged.

    Returns
    -------
    Results
        The tables of the run.

    Raises
    ------
    StoreError
        If ``directory`` has no distfish results, or a file of its ledger is missing or corrupt.

    Examples
    --------
    >>> import tempfile
    >>> import distfish
    >>> truth = distfish.simulate(tissues=1, silent=0, genes=500, samples=60, modules=0)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = distfish.rank(truth.tissues, bait=truth.bait, out=directory)
    ...     results = distfish.open_results(directory)
    ...     results.run["command"], len(results.table("ranking", top=5))
    ('rank', 5)
    """
    if isinstance(directory, Results):
        return directory
    if not isinstance(directory, StorageDirectory):
        directory = StorageDirectory(directory)
    return Results(DirectoryReader(directory))


class Results:
    """The tables of one run of an analysis.

    Every analysis returns one, and :func:`open_results` opens a stored one. Each name in
    :attr:`tables` is an attribute, such as ``results.cfr`` or ``results.tissues``, which reads that
    table as a :class:`pandas.DataFrame` on every access. :meth:`table` reads part of a table, and
    ``print(results)`` shows a summary of the findings.

    Parameters
    ----------
    source
        The reader of the run. Call :func:`open_results` instead of passing one.

    Examples
    --------
    >>> import distfish
    >>> truth = distfish.simulate(tissues=2, silent=0, genes=500, samples=60, modules=0)
    >>> results = distfish.rank(truth.tissues, bait={"module": truth.bait})
    >>> results.tissues[["bait_set", "tissue", "status"]]
      bait_set    tissue status
    0   module  tissue_1   done
    1   module  tissue_2   done
    >>> best = results.table("ranking", tissue="all", columns=["gene", "rank"], top=3)
    >>> set(best["gene"]) <= set(truth.planted)
    True
    >>> results.to_xarray()["score"].dims
    ('bait_set', 'tissue', 'gene', 'method')
    """

    def __init__(self, source: ResultReader) -> None:
        """Wrap the reader `source`, and look up the presenter of its analysis. Read no table."""
        self.source, self.directory, self.presenter = (
            source,
            source.directory,
            get_presenter(source),
        )

    @property
    def run(self) -> dict[str, Any]:
        """The manifest, ``_run.json``: the run's command, parameters, inputs and versions."""
        return self.source.manifest

    @property
    def tables(self) -> list[str]:
        """The names of the tables that the run has."""
        return self.source.tables

    def table(
        self,
        name: str,
        *,
        bait_set: str | None = None,
        tissue: str | None = None,
        columns: Sequence[str] | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """Read a table, or the part of it that passes all filters.

        Parameters
        ----------
        name
            One of :attr:`tables`.
        bait_set
            Read only this bait set. By default, all are read.
        tissue
            Read only this tissue; ``"all"`` selects the rows that combine all tissues.
        columns
            Read only these columns, in addition to ``bait_set`` and ``tissue``.
        top
            Read only the rows whose ``rank`` is at most this number.

        Returns
        -------
        pandas.DataFrame
            The rows, ordered by bait set and then tissue. In a table with a ``gene`` column,
            boolean columns have the nullable type ``boolean``, so they survive an outer join.

        Raises
        ------
        InputError
            If the run has no such table, bait set or tissue.

        Examples
        --------
        >>> import distfish
        >>> truth = distfish.simulate(tissues=1, silent=0, genes=500, samples=60, modules=0)
        >>> results = distfish.rank(truth.tissues, bait=truth.bait)
        >>> results.table("ranking", columns=["gene", "rank"], top=3)["rank"].tolist()
        [1, 2, 3]
        """
        name = self.source.require_table(name)
        rows = self.source.read(name, bait=bait_set, tissue=tissue, columns=columns, top=top)
        if rows.empty:  # Not checked earlier, since `all` is valid but absent from the manifest.
            self._check_name("bait set", bait_set, "bait_sets")
            self._check_name("tissue", tissue, "tissues")
        return _convert_to_nullable(rows)

    def _check_name(self, kind: str, name: str | None, key: str) -> None:
        """Raise `InputError` unless `name` is None or is listed under `key` in the manifest.

        `kind` is the noun for the message, such as "bait set".
        """
        if name is not None and name not in self.run[key]:
            names = format_examples(self.run[key], 60)
            raise InputError(f"This run has no {kind} {name!r}; it has {names}.")

    def __getattr__(self, name: str) -> pd.DataFrame:
        """Read the whole table `name`, or raise `AttributeError` if the run has no such table."""
        if name.startswith("_") or name in ("source", "run", "tables"):
            raise AttributeError(name)
        try:
            return self.table(name)
        except InputError as error:
            raise AttributeError(str(error)) from None

    def __dir__(self) -> list[str]:
        """Return the usual attribute names and the run's table names, for tab completion."""
        return [*super().__dir__(), *self.tables]

    @property
    def failed(self) -> pd.DataFrame:
        """The rows of ``tissues`` whose status is ``failed``. Repeating the call retries them."""
        rows = self.table(STATUS) if STATUS in self.tables else pd.DataFrame({"status": []})
        return rows[rows["status"] == Status.FAILED]

    @property
    def discoveries(self) -> pd.DataFrame:
        """The rows of ``cfr`` that are discoveries, in each tissue. Only fishing has them."""
        return _convert_to_nullable(across.read_discoveries(self.source))

    @property
    def pooled_discoveries(self) -> pd.DataFrame:
        """The rows of ``pooled`` that are discoveries: the result of fishing over all tissues."""
        return _convert_to_nullable(
            self.source.read(self.source.require_table("pooled"), where="discovery")
        )

    def across_tissues(self, bait_set: str | None = None) -> pd.DataFrame:
        """Tabulate the CFR of each discovery in every fishable tissue.

        This is the table behind Figure 4C of Liu et al. (2019). The discoveries of a bait's core
        are included only if the whole bait is fishable in no tissue.

        Parameters
        ----------
        bait_set
            Include only this bait set. By default, all are included.

        Returns
        -------
        pandas.DataFrame
            One row per bait set and gene. ``found_in`` counts the tissues in which the gene is a
            discovery, and ``tissues`` names them. ``pattern`` is ``shared``, ``specific`` or
            ``cannot tell``. Each tissue has a column of CFRs, named ``cfr:TISSUE``.

        Raises
        ------
        InputError
            If the run has no table ``cfr``, or no such bait set.

        Examples
        --------
        For the ``results`` of :func:`distfish.fish`, the genes that are specific to a tissue:

        >>> results.across_tissues().query("pattern == 'specific'")  # doctest: +SKIP
        """
        self._check_name("bait set", bait_set, "bait_sets")
        return across.build_across_tissues_table(self.source, bait_set)

    def to_xarray(self) -> xr.Dataset:
        """Convert the CFRs or the ranking to a labelled array.

        Returns
        -------
        xarray.Dataset
            The columns of the run's gene table over the dimensions ``bait_set``, ``tissue``,
            ``gene`` and, for a ranking, ``method``; and the columns of ``tissues`` over the first
            two. ``symbol`` is a coordinate of ``gene``. Where a gene was not a candidate, numbers
            are NaN and booleans are False.

        Raises
        ------
        InputError
            If the run has neither CFRs nor a ranking.

        Examples
        --------
        For the ``results`` of :func:`distfish.fish`, each gene's mean CFR over tissues:

        >>> results.to_xarray()["cfr"].mean("tissue")  # doctest: +SKIP
        """
        genes = self.source.read(self.source.require_table(self.presenter.gene_table or "cfr"))
        dimensions = [*KEYS, "gene", *genes.columns.intersection(["method"])]
        values = genes.drop(columns="symbol", errors="ignore").set_index(dimensions)
        dataset: xr.Dataset = values.to_xarray()
        if STATUS in self.tables:
            status = self.table(STATUS).set_index(list(KEYS)).to_xarray()
            dataset = xr.merge([dataset, status], join="outer", compat="override")
        for name in genes.select_dtypes(bool):
            dataset[name] = dataset[name].fillna(False).astype(bool)
        if "symbol" in genes:
            symbols = genes.groupby("gene")["symbol"].first().reindex(dataset["gene"].values)
            dataset = dataset.assign_coords(symbol=("gene", symbols.fillna("").to_numpy()))
        return dataset

    def summary(self) -> str:
        """Summarise the run's findings on one screen.

        Returns
        -------
        str
            The text that the command line prints. ``print(results)`` shows the same text, with
            options named as Python keywords instead of flags.
        """
        return render_text(summarize_run(self.presenter))

    def __repr__(self) -> str:
        """Return the summary of the run, with options named as Python keywords, not flags."""
        return convert_flags_to_keywords(self.summary())

    def _repr_html_(self) -> str:
        """Return the summary of the run as HTML paragraphs and tables, for a notebook."""
        return "".join(
            f"<p>{html.escape(convert_flags_to_keywords(text))}</p>"
            + ("" if rows is None else rows.to_html(index=False, border=0))
            for text, rows, *_ in summarize_run(self.presenter)
        )


def _convert_to_nullable(rows: pd.DataFrame) -> pd.DataFrame:
    """Give the boolean and all-missing columns of a gene table `rows` nullable types, in place.

    An outer join would turn NumPy booleans into objects, and h5ad cannot store an all-None column.
    """
    if "gene" not in rows:
        return rows
    for name, column in rows.items():
        if column.dtype == bool:
            rows[name] = column.astype("boolean")
        elif column.dtype == object and len(column) and column.isna().all():
            rows[name] = column.astype(TEXT_DTYPE)
    return rows
