"""Selection of the bait set and tissue that a plot shows, and access to their rows."""

import textwrap
from typing import Any, NamedTuple

import pandas as pd

from distfish.analyses.fishing.cores import select_comparable_tissues
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.core.schemas import OVERALL, STATUS
from distfish.options.inputs import Location
from distfish.plotting import canvas
from distfish.plotting.cores import read_cores
from distfish.results import Results, open_results
from distfish.results.formatting import format_list
from distfish.results.presenters.fishing.cores import format_whole_bait_failure

type Run = Results | Location
"""The results of a run, or the path or URI of their directory."""

_MAX_TITLE_GENES = 4
_TITLE_WIDTH = 40


class NothingToDrawError(InputError):
    """The run has no rows for this plot."""


class Selection(NamedTuple):
    """One bait set of a run, in one tissue or, if `tissue` is None, in all."""

    results: Results
    bait_set: str
    tissue: str | None

    def read(self, table: str, **filters: Any) -> pd.DataFrame:
        """Return the selected rows of `table`, with the `filters` of `ResultReader.read`.

        Raise `NothingToDrawError` if the table is missing or no row matches.
        """
        _require_table(self.results, table)
        rows = self.results.source.read(table, bait=self.bait_set, tissue=self.tissue, **filters)
        if rows.empty:
            suffix = "" if self.tissue is None else f" in {self.tissue!r}"
            raise NothingToDrawError(
                f"The table {table!r} has nothing to draw for {self.bait_set!r}{suffix}. "
                "The table `tissues` has the status of each tissue."
            )
        return rows

    def format_title(self) -> str:
        """Return a title that names the bait set, the tissue and any core that was used there."""
        tissue = self.tissue or OVERALL
        title = canvas.format_title(self.bait_set, tissue)
        verdict = read_cores(self.results.source, self.bait_set).get(tissue)
        if verdict is None:
            return title
        names = [canvas.format_label(name, 20) for name in verdict.core.split(", ")]
        genes = textwrap.fill(format_list(names, _MAX_TITLE_GENES), _TITLE_WIDTH)
        return f"{title}\n{format_whole_bait_failure(self.results.source)}; its core:\n{genes}"

    def select_fished_tissues(self) -> tuple[pd.Index, str]:
        """Return the tissues whose gene lists are comparable, strongest first, and a title.

        For a fishing run, these are the tissues in which the whole bait was fished or, if there are
        none, those in which a core of it was. For other runs, all tissues are comparable.
        """
        status = self.results.presenter.rank_pairs(self.bait_set)
        title = canvas.format_label(self.bait_set, 40)
        if "fishable" in status:
            status = select_comparable_tissues(status)
            if not status["fishable"].any():
                title += "\nonly a core of it in each tissue"
        return pd.Index(status["tissue"]), title


def select_bait_set(run: Run, bait_set: str | None) -> Selection:
    """Open `run`, and select `bait_set` (None for the strongest) in all tissues.

    Raise `InputError` if the run has no such bait set, or no results yet.
    """
    results = open_results(run)
    _check_name("bait set", bait_set, list(results.run["bait_sets"]))
    _require_table(results, STATUS)
    if bait_set is None:
        bait_set = results.presenter.rank_pairs()["bait_set"].iloc[0]
    return Selection(results, bait_set, None)


def select_pair(run: Run, bait_set: str | None, tissue: str | None) -> Selection:
    """Open `run`, and select `bait_set` in `tissue`. For either, None selects the strongest."""
    selection = select_bait_set(run, bait_set)
    _check_name("tissue", tissue, [*selection.results.run["tissues"], OVERALL])
    if tissue is None:
        tissue = selection.results.presenter.rank_pairs(selection.bait_set)["tissue"].iloc[0]
    return selection._replace(tissue=tissue)


def filter_rows(rows: pd.DataFrame, column: str, value: str | None) -> pd.DataFrame:
    """Return the `rows` whose `column` equals `value`, or all rows if `value` is None.

    Raise `InputError`, which lists the choices, if no row has `value`.
    """
    _check_name(column, value, rows[column].unique().tolist())
    return rows if value is None else rows[rows[column] == value]


def _check_name(kind: str, name: str | None, choices: list[str]) -> None:
    """Raise `InputError` unless `name` is None or in `choices`. `kind` says what it names."""
    if name is not None and name not in choices:
        raise InputError(
            f"There is no {kind} {name!r} to plot; choose from {format_examples(choices)}."
        )


def _require_table(results: Results, table: str) -> None:
    """Raise `NothingToDrawError` if `results` has no such `table`."""
    if table not in results.tables:
        raise NothingToDrawError(
            f"This plot needs the table {table!r}, and this run of `{results.run['command']}` has "
            f"{', '.join(results.tables) or 'none yet'}."
        )
