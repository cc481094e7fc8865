"""The Gene Recommender's hit list and chosen experiments."""

import pandas as pd

from distfish.analyses.recommender.disclosure import select_chosen_experiments
from distfish.reporting.blocks import Block, build_table
from distfish.results.formatting import read_bait_rows
from distfish.store.reader import ResultReader

MAX_ROWS = 500
"""The row limit of one tissue's hit list, and of its table of chosen experiments."""


def build_recommender_tables(reader: ResultReader, bait_set: str) -> dict[str, list[Block]]:
    """Return, by tissue, the Gene Recommender's two table blocks for `bait_set`.

    One has the hit list (the shortest top of the ranking that holds half of the bait), and one the
    experiments (samples) chosen to score genes. Each has at most `MAX_ROWS` rows. Tissues in which
    the bait did not beat random gene lists are omitted.
    """
    tables = {}
    for query in read_bait_rows(reader, "queries", [bait_set]).itertuples():
        if not pd.isna(query.stands_out) and not query.stands_out:
            continue
        pair = {"bait": bait_set, "tissue": query.tissue}
        hits = reader.read("ranking", **pair, top=min(query.hit_list_size, MAX_ROWS))
        experiments = select_chosen_experiments(reader.read("experiments", **pair))
        tables[query.tissue] = [
            *build_table(
                f"The hit list in {query.tissue}",
                hits,
                "gene id rank bait score z_score",
                "The shortest top of the ranking that holds at least half of the query. "
                + _format_row_count(query.hit_list_size, "genes"),
            ),
            *build_table(
                f"The chosen experiments in {query.tissue}",
                experiments.head(MAX_ROWS).rename(columns={"z_score": "experiment_score"}),
                "experiment experiment_score",
                "Genes were scored in these, the strongest first. "
                + _format_row_count(len(experiments), "experiments"),
            ),
        ]
    return tables


def _format_row_count(row_count: int, noun: str) -> str:
    """Return "There are N `noun`.", or "These are the first ..." if `row_count` > `MAX_ROWS`."""
    if row_count <= MAX_ROWS:
        return f"There are {row_count:,} {noun}."
    return f"These are the first {MAX_ROWS} of {row_count:,} {noun}."
