"""The summary of a run, laid out to fit one screen of a terminal or a notebook."""

import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd

from distfish.analyses.fishing.subsets import OUTSIDE_CORE_STATUS
from distfish.core.diagnostics import read_diagnostics
from distfish.core.genes import DIRECTIONS, get_gene_names
from distfish.core.schemas import OVERALL, STATUS, Status
from distfish.results.formatting import format_list
from distfish.results.outcomes import explain_missing_results, format_advice
from distfish.results.presenters import Presenter, Section
from distfish.store.reader import ResultReader

_MAX_LINES = 21
"""With the lines that a command adds, a summary fits a terminal of 24 rows."""
_WIDTH = 100
_MAX_BAIT_SETS = 3
_MAX_PARAGRAPH_LINES = 11
_MAX_PARAGRAPH_LINES_BEFORE_TABLE = 8
"""The limit for several bait sets, whose table must fit too."""
_MAX_REASONS = 2
_MAX_LISTED = 5
_MAX_ROWS = 10
_TABLE_HEADER_LINES = 3
"""The empty line, caption and column names before a table's rows."""
_GENE_COLUMNS = (
    "tissue method rank gene symbol direction cfr score q_value discovery stability agrees_in"
)


def render_text(sections: Sequence[Section]) -> str:
    """Return `sections` as wrapped plain text, with an empty line around each table."""
    lines = []
    for index, (text, rows, *_) in enumerate(sections):
        if index > 0 and (rows is not None or sections[index - 1].rows is not None):
            lines.append("")
        lines += [textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in text.splitlines()]
        if rows is not None:
            lines.append(rows.to_string(index=False))
    return "\n".join(lines)


def summarize_run(presenter: Presenter) -> list[Section]:
    """Return the paragraphs and tables of a run's summary, cut to fit about `_MAX_LINES` lines.

    They give the findings for the strongest bait sets, the reasons for missing results, tables such
    as the top genes, and a footer that counts the statuses and names the run's tables.
    """
    record, names = presenter.reader.manifest, presenter.reader.tables
    title = f"distfish {record['command']}{'' if record['complete'] else ' (not complete)'}"
    if len(names) > _MAX_LISTED:
        declared_names = [schema.name for schema in presenter.schemas if schema.name in names]
        names = list(dict.fromkeys([*declared_names[:3], *names]))
    table_list = f"Tables: {format_list(names, _MAX_LISTED)}."
    if STATUS not in names:
        return [Section(title), Section(table_list)]

    status = presenter.rank_pairs()
    baits = list(status["bait_set"].unique()[:_MAX_BAIT_SETS])
    sections = presenter.build_summary(status, baits)
    max_lines = _MAX_PARAGRAPH_LINES_BEFORE_TABLE if len(baits) > 1 else _MAX_PARAGRAPH_LINES
    paragraphs = _fit_paragraphs([s for s in sections if s.rows is None], max_lines)
    paragraphs += _describe_problems(presenter.reader, status)
    counts = ", ".join(f"{n:,} {name}" for name, n in status["status"].value_counts().items())
    footer = Section(f"{title}: {counts}. `distfish report` shows it all.\n{table_list}")

    tables = [s for s in sections if s.rows is not None and len(s.rows)]
    # The paragraphs already name the top genes, so a table of verdicts takes precedence.
    has_verdict_table = len(baits) > 1 or presenter.gene_table != "cfr"
    tables.insert(1 if has_verdict_table else 0, _build_gene_table(presenter, baits[0]))
    free_lines = _MAX_LINES - _count_lines([*paragraphs, footer]) - 1
    return [*paragraphs, *_fit_tables(tables, free_lines), footer]


def _count_lines(sections: Sequence[Section]) -> int:
    """Return the number of lines that `sections` take up as wrapped plain text."""
    return len(render_text(sections).splitlines())


def _fit_paragraphs(paragraphs: list[Section], max_lines: int) -> list[Section]:
    """Return `paragraphs` without as many of the last bait sets' as needed to fit in `max_lines`.

    The paragraphs on the whole run, and the first on a bait set, are always kept. Those on the
    whole run are moved to the end, except for `paragraphs[0]`.
    """
    baits = dict.fromkeys(section.bait for section in paragraphs if section.bait)
    general = [section for section in paragraphs if not section.bait]
    selected = general + [s for bait in baits for s in paragraphs if s.bait == bait]
    while len(selected) > len(general) + 1 and _count_lines(selected) > max_lines:
        selected.pop()
    # The first paragraph is the main finding. All other general paragraphs go last.
    return sorted(selected, key=lambda s: not s.bait and s is not paragraphs[0])


def _describe_problems(reader: ResultReader, status: pd.DataFrame) -> list[Section]:
    """Return paragraphs on why tissues gave no result, with advice, and on unused bait genes.

    `status` is from `Presenter.rank_pairs`. For a run of several bait sets, return only the reasons
    of up to `_MAX_REASONS` that were skipped or failed in some tissue.
    """
    if len(reader.manifest["bait_sets"]) > 1:
        rows = status[~status["usable"]].drop_duplicates("bait_set").head(_MAX_REASONS).itertuples()
        return [Section(f"{row.bait_set} in {row.tissue}: {row.reason}") for row in rows]
    lines = explain_missing_results(status, _MAX_LISTED)
    if len(lines) > _MAX_REASONS + 1:
        lines[_MAX_REASONS:] = ["The table `tissues` says why others gave nothing."]
    advised = status[~status["usable"] | (status["status"] == Status.UNFISHABLE).all()]
    lines += [format_advice(read_diagnostics(row, "reason")) for row in advised[:1].itertuples()]
    if "bait" in reader.tables:
        unused = reader.read("bait").query(f"status not in {['used', OUTSIDE_CORE_STATUS]}")
        unused = unused.drop_duplicates("gene")
        labels = list(get_gene_names(unused) + " (" + unused["status"] + ")")
        if labels:
            scope = " of some tissues" if len(status) > 1 else ""
            lines.append(f"Bait genes left out{scope}: {format_list(labels, _MAX_LISTED)}.")
    return [Section(line) for line in lines if line]


def _build_gene_table(presenter: Presenter, bait: str) -> Section:
    """Return the summary's captioned table of up to `_MAX_ROWS` top genes of the bait set `bait`.

    It shows the list over all tissues if there is one, and otherwise those of single tissues.
    """
    genes = presenter.read_summary_genes(bait, _MAX_ROWS)
    if OVERALL in set(genes["tissue"]):
        genes = genes[genes["tissue"] == OVERALL]
    genes = genes[genes["method"] != "control"]
    rows = genes.sort_values("rank", kind="stable").filter(_GENE_COLUMNS.split()).head(_MAX_ROWS)
    is_core = "from_core" in genes and genes["from_core"].any()
    return Section(f"Top genes for {'a core of ' if is_core else ''}{bait}", rows, bait)


def _fit_tables(tables: Sequence[Section], free_lines: int) -> list[Section]:
    """Format and truncate `tables`, in order, so that together they fit in `free_lines`.

    Each keeps at most `_MAX_ROWS` rows. One that is empty, or would be cut to under two rows, is
    omitted.
    """
    sections = []
    for title, rows, bait, note, _ in tables:
        caption = f"{title} {note}".rstrip()
        row_count = min(_MAX_ROWS, free_lines - _TABLE_HEADER_LINES - len(caption) // _WIDTH)
        if rows is not None and len(rows) and row_count >= min(len(rows), 2):
            if row_count < len(rows) and not bait:
                caption += f" ({row_count} of {len(rows):,} rows)"
            sections.append(Section(caption, _format_table(rows.head(row_count))))
            free_lines -= _count_lines(sections[-1:]) + 1
    return sections


def _format_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Format the cells of `rows`, and drop empty or redundant columns and those past `_WIDTH`."""
    rows = rows.dropna(axis=1, how="all")
    if "symbol" in rows:
        rows = rows.assign(gene=get_gene_names(rows)).drop(columns="symbol")
    if "direction" in rows:
        rows = rows.assign(direction=rows["direction"].map(DIRECTIONS))
    if "gene" in rows:
        labels = rows.filter(["bait_set", "method"])
        rows = rows.drop(columns=[name for name in labels if labels[name].nunique() == 1])
    rows = rows.map(_format_cell)
    while rows.shape[1] > 2 and len(rows.to_string(index=False).partition("\n")[0]) > _WIDTH:
        rows = rows.iloc[:, :-1]
    return rows


def _format_cell(value: Any) -> Any:
    """Shorten a comma-separated `value`, round a float, and blank a missing value."""
    if isinstance(value, str) and ", " in value:
        return textwrap.shorten(value, _WIDTH // 2, placeholder=" …")
    if pd.isna(value):
        return ""
    return f"{value:.3g}" if isinstance(value, float) else value
