"""``distfish.inspect``: how an input is interpreted, without any analysis."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from distfish.api.signatures import type_matrix_bait_function
from distfish.atlas.naming import format_absence_advice, resolve_bait_names
from distfish.atlas.opening import apply_min_samples, group_diagnostics, read_tissues
from distfish.core.diagnostics import Diagnostic, make_diagnostic
from distfish.core.genes import (
    BaitMatch,
    BaitSet,
    GeneIndex,
    classify_gene_ids,
    describe_mismatch,
    describe_size,
    format_examples,
    normalize_gene_name,
    split_gene_name,
)
from distfish.core.limits import MIN_BAIT
from distfish.core.tissue import ReadResult, Tissue, TissueFailure, select_parsed
from distfish.io.gene_sets.baits import read_baits
from distfish.options.inputs import Genes, Matrix
from distfish.options.reading import ReadOptions
from distfish.preparation.cells import CELL_UNITS
from distfish.preparation.duplicate_samples import find_outlier_samples, group_duplicates
from distfish.preparation.units import UNCLEAR, classify_units, infer_units

_MAX_PRINTED_BAIT_SETS = 20


@dataclass(frozen=True, repr=False)
class Inspection:
    """How an input was interpreted. Print it, or use its tables."""

    tissues: pd.DataFrame
    """``tissue``, ``status``, ``genes``, ``samples``, ``orientation``, ``ids``, ``units``, the
    number of ``missing`` values, and the ``reason`` why a tissue is not ready."""
    baits: pd.DataFrame
    """For each ``bait_set`` and ``tissue``: its ``genes``, those ``found``, and a ``remark``."""
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        """Return the table of tissues, the notes and the bait matches as text for printing."""
        table = self.tissues.drop(columns="reason")
        reasons = [f"{t.tissue}: {t.reason}" for t in self.tissues.itertuples() if t.reason]
        groups = self.baits.groupby(["bait_set", "genes", "found", "remark"], sort=False)["tissue"]
        baits = [
            f"Bait {name}: {match_count} of {genes} genes in "
            f"{_format_tissue_names(list(tissues))}. {remark}".strip()
            for (name, genes, match_count, remark), tissues in groups
        ]
        if len(baits) > _MAX_PRINTED_BAIT_SETS:
            baits[_MAX_PRINTED_BAIT_SETS:] = [f"And {len(baits) - _MAX_PRINTED_BAIT_SETS:,} more."]
        parts = [[table.to_string(index=False)], [*self.notes, *reasons], baits]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


@type_matrix_bait_function(ReadOptions)
def inspect(matrix: Matrix, bait: Genes = "cholesterol", **options: Any) -> Inspection:
    """Read a matrix as an analysis would, and describe how it was interpreted.

    Use it to check the tissues, the orientation, the gene identifiers and the units, and to see
    which bait genes match. Nothing is analysed.

    Returns
    -------
    Inspection
        Prints as a summary. ``tissues`` is a table with one row per tissue, ``baits`` has the
        number of matched genes per bait set and tissue, and ``notes`` has remarks on the input.

    Raises
    ------
    InputError
        If the matrix or the bait cannot be read, or an option is invalid.

    See Also
    --------
    estimate : Estimate the time and memory of a run.

    Examples
    --------
    >>> import distfish
    >>> data = distfish.simulate(tissues=2, genes=1000, samples=40)
    >>> distfish.inspect(data.tissues, data.bait).baits["found"].tolist()
    [20, 20]
    """
    baits, read_options = read_baits(bait), ReadOptions.parse(options)
    gene_names = [name for genes in baits.values() for name in genes.spellings]
    with read_tissues(matrix, read_options, gene_names) as read_results:
        tissues = [apply_min_samples(tissue, read_options.min_samples) for tissue in read_results]
        rows, tissues = map(list, zip(*map(_describe_tissue, tissues), strict=True))
    baits = resolve_bait_names(baits, tissues, read_options.gene_names)
    matches = pd.DataFrame(
        _match_bait_sets(select_parsed(tissues), list(baits.values()), read_options),
        columns=["bait_set", "tissue", "genes", "found", "remark"],
    )
    notes = tuple(
        note if len(names) == len(tissues) else f"{_format_tissue_names(names)}: {note}"
        for (_, note), names in group_diagnostics(tissues).items()
    )
    return Inspection(pd.DataFrame(rows), matches, notes)


def _format_tissue_names(tissues: list[str]) -> str:
    """Return the names of up to three ``tissues``, or else their number."""
    return ", ".join(tissues) if len(tissues) <= 3 else f"{len(tissues)} tissues"


def _describe_tissue(result: ReadResult) -> tuple[dict[str, Any], ReadResult]:
    """Return a tissue's row of ``Inspection.tissues``, and a copy of ``result`` with more notes.

    ``result`` is a parsed tissue or a failure to read one. The values of a bulk tissue are loaded
    to infer their units, count missing values, and add notes on outlying and duplicate samples.
    """
    row = {"tissue": result.name, "status": "ready", "genes": 0, "samples": 0}
    row |= {"orientation": "", "ids": "", "units": "", "missing": 0, "reason": ""}
    if isinstance(result, TissueFailure):
        row |= {"status": result.status.value, "reason": result.reason.render()}
    notes = list(result.diagnostics)
    for tissue in select_parsed([result]):
        provenance, genes = tissue.provenance, tissue.genes["gene"]
        row |= {"genes": len(genes), "samples": provenance.cell_count or tissue.sample_count}
        if tissue.modality.is_single_cell:
            row["units"] = CELL_UNITS
        elif tissue.samples and len(genes):
            values = tissue.source.load_arrays(tissue)["values"]
            units = provenance.units or classify_units(values)
            row |= {"units": units, "missing": int(np.isnan(values).sum())}
            notes += _diagnose_values(tissue, values, units)
        if row["units"]:
            row |= {"orientation": provenance.orientation, "ids": classify_gene_ids(genes)}
    return row, replace(result, diagnostics=tuple(notes))


def _diagnose_values(tissue: Tissue, values: np.ndarray, units: str) -> Iterator[Diagnostic]:
    """Yield notes on unclear ``units``, outlying samples and duplicate samples in ``values``.

    ``values`` is the matrix of ``tissue``, genes × samples.
    """
    samples, genes = tissue.samples, tissue.genes["gene"].to_numpy()
    if units == UNCLEAR:
        _, doubt, advice = infer_units(values)
        doubt = doubt or "Some values do not fit the rest's units."
        yield make_diagnostic("message", text=doubt, advice=advice)
    outlying = [samples[n] for n in find_outlier_samples(values, genes)]
    if outlying:
        yield make_diagnostic("outliers_kept", names=format_examples(outlying, 10))
    if not tissue.provenance.groups:  # Else a note names them already.
        firsts = enumerate(group_duplicates(values, genes, [""] * len(samples)))
        copies = [f"{samples[m]} = {samples[n]}" for n, m in firsts if m != n]
        if copies:
            yield make_diagnostic("copies_kept", names=format_examples(copies, 10))


def _match_bait_sets(
    tissues: list[Tissue], baits: list[BaitSet], read_options: ReadOptions
) -> Iterator[tuple[Any, ...]]:
    """Yield (bait set, tissue, bait size, genes found, remark) for each bait in each tissue.

    Tissues without samples are skipped.
    """
    index, indexed_genes = None, None
    for tissue in tissues:
        if not tissue.samples:
            continue
        if (
            index is None or tissue.genes is not indexed_genes
        ):  # The tissues of a file share their genes.
            index, indexed_genes = GeneIndex(tissue.genes), tissue.genes
        for bait in baits:
            match = index.match_bait(bait)
            remark = _format_match_remark(bait, match, tissue, read_options)
            yield bait.name, tissue.name, len(bait), len(match.rows), remark


def _format_match_remark(
    bait: BaitSet, match: BaitMatch, tissue: Tissue, read_options: ReadOptions
) -> str:
    """Return why ``bait`` is unusable in ``tissue``, or which genes are missing or renamed."""
    if len(bait) < MIN_BAIT:
        return describe_size(bait)
    if len(match.rows) < MIN_BAIT:
        return describe_mismatch(bait, tissue.genes)
    remarks = [
        f"{reason.capitalize()}: "
        f"{format_examples([g for g, r in match.missing_genes.items() if r == reason], 10)}."
        for reason in sorted(set(match.missing_genes.values()))
    ]
    rows = zip(
        match.gene_rows, tissue.genes.to_numpy()[list(match.gene_rows.values())], strict=True
    )
    renamed = [
        f"{gene} as {row[0]}"
        for gene, row in rows
        if normalize_gene_name(gene)
        not in {
            normalize_gene_name(p) for name in row if name for p in (name, *split_gene_name(name))
        }
    ]
    if renamed:
        remarks.append(f"Found under another name: {format_examples(renamed)}.")
    return " ".join(
        [*remarks, format_absence_advice(bait, match.missing_genes, read_options.gene_names)]
    ).strip()
