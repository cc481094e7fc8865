"""Paragraphs that define the results of a run and state their limitations."""

from collections import defaultdict

import pandas as pd

from distfish.analyses.fishing.options import DEFAULT_ROUND_COUNT
from distfish.core.diagnostics import read_diagnostics
from distfish.core.modality import Modality
from distfish.core.schemas import BAIT_SETS
from distfish.core.tissue import QUESTIONS
from distfish.plotting.cores import read_cores
from distfish.reporting.blocks import Block, build_text
from distfish.reporting.scores import GeneList
from distfish.results.formatting import format_list, read_bait_rows
from distfish.results.outcomes import format_statements
from distfish.store.reader import ResultReader

_SMALL_SAMPLE_COUNT = 100
_FISHABLE = "A bait is fishable where its genes form a cluster of their own among random genes."
_DISCOVERY = "A discovery is a gene that joins that cluster nearly always, and not by chance."
_CORE = (
    "Where a bait is not fishable, a core may stand in: a subset of its genes that is. A core's "
    "result describes those genes, and not the bait set."
)
_CAVEATS_BY_TABLE = {
    "ranking": "A ranking has no cutoff and no test of single genes: its top genes are leads, and "
    "not discoveries.",
    "differences": "A partner is a gene that moves with the bait or against it. In bulk tissue, "
    "a change can mean other cells and not other regulation, or come from the laboratory.",
}
_CELLS = (
    "Each cell type stands as a tissue here, and each cell as a sample. So p-values and q-values "
    "count cells, and do not speak for other donors."
)
_NOT_FUNCTION = (
    "Moving together is not function: a batch or a cell type that moves both looks the same."
)


def build_term_definitions(reader: ResultReader) -> list[Block]:
    """Return a paragraph that defines "fishable", "core" and, if used, "discovery" and "leads".

    The list is empty unless the run probed or fished.
    """
    if "embedding" not in reader.tables and "cfr" not in reader.tables:
        return []
    sentences = [_FISHABLE]
    if "cfr" in reader.tables:
        sentences.append(_DISCOVERY)
    sentences.append(_CORE)
    if "ranking" in reader.tables:
        sentences.append("Leads are the top of a ranking, which has no test of single genes.")
    return [build_text(" ".join(sentences), style="note")]


def build_caveats(reader: ResultReader, status: pd.DataFrame, lists: list[GeneList]) -> list[Block]:
    """Return paragraphs on what the gene `lists` of one bait set mean, and on their limitations.

    `status` has the bait set's rows of `Presenter.rank_pairs`.
    """
    options = reader.manifest["parameters"]
    tables = {each.source.table for each in lists if each.is_reportable}
    bait_set = status["bait_set"].iat[0]
    lines = []
    if "fishable" in status:
        lines.append(f"{_FISHABLE} {_CORE}" if read_cores(reader, bait_set) else _FISHABLE)
    if tables & {"pooled", "cfr"} and "cutoff" in options:
        lines.append(
            f"In each of up to {options['rounds'] or DEFAULT_ROUND_COUNT:,} rounds, a gene was "
            "clustered with the bait and random other genes. The share of rounds in which it "
            "joined the bait is its capture frequency rate (CFR). A discovery has a CFR of at "
            f"least {options['cutoff']:g} and a q-value of at most {options['fdr']:g}, so expect "
            f"up to {100 * options['fdr']:g}% of a list's discoveries to be chance."
        )
        if reader.manifest["format_version"] >= 3:
            lines.append(_describe_gene_test(reader, bait_set, status))
    lines += [text for table, text in _CAVEATS_BY_TABLE.items() if table in tables]
    if tables:
        lines.append(_NOT_FUNCTION)
        names = sorted(status.query(f"usable and samples < {_SMALL_SAMPLE_COUNT}")["tissue"])
        if names:
            lines[-1] += (
                f" A tissue of under {_SMALL_SAMPLE_COUNT} samples ({format_list(names)}) shows "
                "only strong partners, so a gene that is missing there proves nothing."
            )
    return [build_text(line) for line in lines]


def _describe_gene_test(reader: ResultReader, bait_set: str, status: pd.DataFrame) -> str:
    """Return what a gene's p-value tests, and how many samples were left out of that test."""
    sentences = [
        "A gene's p-value tests its correlation with the bait's activity against "
        f"{reader.manifest['parameters']['permutations']:,} randomisations of that activity."
    ]
    outliers = status[status["outlier_samples"] > 0]
    counts = [f"{row.outlier_samples} in {row.tissue}" for row in outliers.itertuples()]
    if "pooled" in reader.tables:
        pools = read_bait_rows(reader, BAIT_SETS, [bait_set]).itertuples()
        counts[:0] = [f"{row.outlier_samples} in the pool" for row in pools if row.outlier_samples]
    if counts:
        sentences.append(
            "Samples in which the bait's module is extreme were left out of that test, so that no "
            f"discovery rests on them alone: {format_list(counts)}."
        )
    return " ".join(sentences)


def build_single_cell_notes(status: pd.DataFrame) -> list[Block]:
    """Return paragraphs with the distinct diagnostic notes of the single-cell tissues in `status`.

    The note on which variation was analysed (within or across samples) comes first, then a caveat
    on p-values, and notes on only some tissues last. The list is empty for bulk tissues.
    """
    cells = status[status["modality"].isin([Modality.CELLS, Modality.METACELLS])]
    if cells.empty:
        return []
    tissues_by_note = defaultdict(list)
    for row in cells.itertuples():
        for note in read_diagnostics(row, "notes"):
            tissues_by_note[note.code in QUESTIONS, format_statements([note])].append(row.tissue)
    questions, shared, specific = [], [], []
    for (is_question, line), names in tissues_by_note.items():
        if not line:
            continue
        if len(names) != len(cells):
            specific.append(f"{format_list(names)}: {line}")
        elif is_question:
            questions.append(line)
        else:
            shared.append(line)
    return [build_text(line) for line in (*questions, _CELLS, " ".join(shared), *specific) if line]
