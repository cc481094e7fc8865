"""Split a matrix of cells by cell type in one pass, then build a tissue from each type."""

import hashlib
import os
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from distfish.core.diagnostics import Diagnostic, make_diagnostic
from distfish.core.errors import InputError
from distfish.core.genes import format_examples
from distfish.core.limits import MAX_TYPE_CELLS, MIN_SAMPLES
from distfish.core.modality import Modality
from distfish.core.schemas import Status
from distfish.core.tasks import derive_seed
from distfish.core.tissue import Orientation, Provenance, ReadResult, Tissue, TissueFailure
from distfish.io.matrices.grid import Grid
from distfish.io.matrices.identifiers import build_gene_table, select_best_rows
from distfish.io.matrices.samples import SampleGroup
from distfish.io.matrices.spill import wrap_write_errors
from distfish.io.matrices.split import ParsedFile, hash_json
from distfish.io.single_cell import scales
from distfish.io.single_cell.detection import DetectedLabels, detect_sample_labels
from distfish.io.single_cell.labels import MAX_TYPE_SAMPLES, Labels, encode_strata
from distfish.io.single_cell.matrix import CellMatrix
from distfish.io.single_cell.spill import SparseSpill
from distfish.io.tabular import as_text
from distfish.options.reading import ReadOptions
from distfish.preparation.cells import condense_cells
from distfish.preparation.counts import CellResiduals
from distfish.preparation.metacells import MIN_STRATUM_SIZE

MIN_RELIABLE_CELLS = 100
"""A cell type with fewer cells gets a warning."""
MIN_DROPLET_COUNT, MAX_EMPTY_DEPTH = 20_000, 20
"""A tissue with more barcodes and a lower median depth than these is mostly empty droplets."""


def split_cells(
    matrix: CellMatrix,
    labels: Labels,
    options: ReadOptions,
    id_map: Mapping[str, str] | None,
    directory: str,
) -> list[ReadResult]:
    """Return a tissue or a failure for each cell type in ``labels.groups``; read ``matrix`` once.

    Also detect further annotations that identify samples, drop duplicate genes, and add to
    ``matrix.notes``. ``id_map`` maps gene ids to symbols. Temporary count files and the tissues'
    arrays are written to ``directory``.
    """
    failures = {
        name: _find_size_failure(name, g, labels.within) for name, g in labels.groups.items()
    }
    results: list[ReadResult] = [failure for failure in failures.values() if failure]
    groups = {name: group for name, group in labels.groups.items() if not failures[name]}
    if not groups:
        return results
    table = _build_gene_table(matrix, id_map)
    spills = {name: SparseSpill(directory, len(table)) for name in groups}
    test_spills = [(cells, SparseSpill(directory, len(table))) for cells in labels.test_cells]
    selections = [(group.columns, spills[name]) for name, group in groups.items()]
    gene_totals, depths = _spill_counts(matrix, selections + test_spills)
    test_counts = []
    for cell_indices, spill in test_spills:
        test_counts.append(spill.read_rows(np.arange(len(cell_indices))))
        spill.remove_file()
    is_counts = matrix.scale != scales.LOGS
    detected = detect_sample_labels(labels, test_counts, is_counts, bool(options.within))
    within = labels.within.join(labels.candidates[detected.used])
    gene_indices = select_best_rows(table, lambda row: gene_totals[row : row + 1])
    if len(gene_indices) < len(table):
        matrix.notes.append(
            make_diagnostic("duplicate_cell_genes", count=len(table) - len(gene_indices))
        )
    genes = table[["gene", "symbol"]].iloc[gene_indices].reset_index(drop=True)
    barcodes = _deduplicate_barcodes(matrix)
    study = _Study(matrix, within, detected, options, genes, gene_indices, depths, barcodes)
    for name, group in groups.items():
        try:
            results.append(study.build_tissue(name, group, spills[name], directory))
        except InputError as error:
            results.append(
                TissueFailure(name, make_diagnostic("unreadable", message=error.message))
            )
        spills[name].remove_file()
    return results


def _spill_counts(
    matrix: CellMatrix, selections: list[tuple[np.ndarray, SparseSpill]]
) -> tuple[np.ndarray, np.ndarray]:
    """Convert ``matrix`` to counts in chunks, and append the selected cells to temporary files.

    Each of ``selections`` pairs a sorted array of cell indices with the file for those cells.
    Return the total count of each gene and of each cell in ``matrix``.
    """
    gene_totals = np.zeros(len(matrix.genes))
    depths = np.zeros(len(matrix.cells))
    for start, rows in matrix.iter_chunks():
        rows = scales.restore_counts(rows, matrix.scale)
        gene_totals += np.bincount(rows.indices, rows.data, len(gene_totals))
        depths[start : start + rows.shape[0]] = rows.sum(axis=1)
        for cell_indices, spill in selections:
            low, high = np.searchsorted(cell_indices, [start, start + rows.shape[0]])
            spill.append_rows(rows[cell_indices[low:high] - start])
    return gene_totals, depths


def _find_size_failure(name: str, group: SampleGroup, within: pd.DataFrame) -> TissueFailure | None:
    """Return a failure if the cell type ``name`` has too many cells or samples, or else None.

    ``group`` has its cells. A sample is a set of at least ``MIN_STRATUM_SIZE`` cells that agree in
    all annotation columns of ``within``.
    """
    count = len(group.columns)
    if count > MAX_TYPE_CELLS:
        reason = make_diagnostic("too_many_cells", tissue=name, count=count, limit=MAX_TYPE_CELLS)
        return TissueFailure(name, reason)
    count = int(np.sum(np.bincount(encode_strata(within.loc[group.columns])) >= MIN_STRATUM_SIZE))
    reason = make_diagnostic("too_many_strata", tissue=name, count=count, limit=MAX_TYPE_SAMPLES)
    return TissueFailure(name, reason) if count > MAX_TYPE_SAMPLES else None


def _describe_scale(scale: str) -> Diagnostic:
    """Return the note that the input is single cells, with values of the kind ``scale``.

    ``scale`` is a name such as "counts" or "log-normalised counts".
    """
    if scale == scales.LOGS:
        return make_diagnostic("cell_logarithms")
    code = "cell_counts_restored" if scale in scales.EXACT[1:] else "cell_counts"
    return make_diagnostic(code, scale=scale)


def _build_gene_table(matrix: CellMatrix, id_map: Mapping[str, str] | None) -> pd.DataFrame:
    """Return the id and symbol of each gene, from the text columns of ``matrix.genes``."""
    table = matrix.genes.select_dtypes(exclude=["number", "bool"])
    table = table.reset_index(allow_duplicates=True)
    labels = table.astype(object).map(as_text).to_numpy(object)
    grid = Grid([], ["", *map(as_text, table.columns[1:])], 0, iter(()), matrix.notes)
    return build_gene_table(grid, labels[:, 0].tolist(), labels, id_map)


def _deduplicate_barcodes(matrix: CellMatrix) -> np.ndarray:
    """Return a unique name for each cell, by appending #2, #3 and so on to repeated barcodes.

    A repeated barcode is a different cell from another sample. It adds a note to ``matrix.notes``.
    """
    names = matrix.cells.index.to_series().reset_index(drop=True)
    occurrences = names.groupby(names).cumcount() + 1
    is_repeat = occurrences > 1
    if is_repeat.any():
        duplicates = format_examples(names[is_repeat].unique(), 3)
        matrix.notes.append(make_diagnostic("duplicate_barcodes", names=duplicates))
    return np.asarray(names.mask(is_repeat, names + "#" + occurrences.astype(str)).to_numpy(str))


@dataclass(frozen=True)
class _Study:
    """The state that all cell types of one input share."""

    matrix: CellMatrix
    within: pd.DataFrame
    """Each cell's sample labels, including the detected ones."""
    detected: DetectedLabels
    options: ReadOptions
    genes: pd.DataFrame
    """The id and symbol of each gene, without duplicates."""
    gene_indices: np.ndarray
    """The column of ``matrix`` for each of ``genes``."""
    depths: np.ndarray
    """The total count of each cell."""
    barcodes: np.ndarray
    """The unique name of each cell."""

    def build_tissue(
        self, name: str, group: SampleGroup, spill: SparseSpill, directory: str
    ) -> ReadResult:
        """Convert the cells of ``group``, one cell type, to residuals; return the tissue ``name``.

        Read their counts from the temporary file ``spill``, drop unusable cells and rarely detected
        genes, pool cells into metacells as the options say, and write the arrays to ``directory``.
        Return a failure if there are too few cells or too many samples.
        """
        notes = [_describe_scale(self.matrix.scale), *self.matrix.notes]
        within = self.within.loc[group.columns]
        failure = _find_size_failure(name, group, within)  # Detected labels add samples.
        if failure:
            return failure
        cells, strata = self._select_cells(group, encode_strata(within), notes)
        if len(cells) < MIN_SAMPLES:
            total = len(group.columns)
            reason = make_diagnostic(
                "too_few_cells", count=len(cells), total=total, minimum=MIN_STRATUM_SIZE
            )
            return TissueFailure(name, reason, Status.SKIPPED, tuple(notes))
        residuals = CellResiduals(
            lambda indices: spill.read_rows(cells[indices]),
            len(self.matrix.genes),
            strata,
            is_counts=self.matrix.scale != scales.LOGS,
        )
        detection = residuals.detection[self.gene_indices]
        rows = np.argsort(self.genes["gene"].to_numpy(str))
        rows = rows[(detection[rows] >= self.options.min_detection) & (detection[rows] > 0)]
        covariates = {key: np.array(column)[cells] for key, column in group.covariates.items()}
        arrays = condense_cells(
            residuals, self.gene_indices[rows], covariates, self.options.metacells
        )

        barcodes = self.barcodes[group.columns[cells]]
        samples = barcodes.tolist()
        if "mixed" in arrays:
            samples = [f"{name} metacell {index + 1}" for index in range(len(arrays["stratum"]))]
        donors = np.array(group.donors or [""] * len(group.columns), object)[cells]
        donor_hashes = _hash_donors(donors, arrays["column"])
        arrays |= {"rows": rows, "detection": detection, "names": barcodes, "donor": donor_hashes}
        labels = [str(label) for label in within if within[label].iloc[cells].nunique() > 1]
        notes += self._describe_design(labels, int(strata[-1]) + 1, len(cells), len(samples))
        digest = hashlib.sha256()
        for key in sorted(arrays):
            digest.update(np.ascontiguousarray(arrays[key]).data)
        path = os.path.join(directory, f"{uuid.uuid4().hex}.npz")
        with wrap_write_errors(path):
            np.savez(path, allow_pickle=False, **arrays)
        layout: Orientation = "samples-in-rows" if self.matrix.is_transposed else "genes-in-rows"
        return Tissue(
            name,
            self.genes,
            tuple(samples),
            Modality.METACELLS if len(samples) < len(cells) else Modality.CELLS,
            hash_json([self.genes.to_numpy().tolist(), digest.hexdigest()]),
            ParsedFile(path),
            Provenance(layout, cell_count=len(cells), detected_gene_count=len(rows)),
            {key: [] for key in covariates},
            diagnostics=tuple(notes),
        )

    def _describe_design(
        self, labels: list[str], stratum_count: int, cell_count: int, column_count: int
    ) -> Iterator[Diagnostic]:
        """Yield notes on how a cell type was prepared, such as whether sample means were removed.

        ``labels`` are the annotation columns that divide its cells into ``stratum_count`` samples.
        ``column_count`` is the number of metacells (pools of similar cells), or equals
        ``cell_count`` if cells were not pooled.
        """
        if self.options.across_samples:
            yield make_diagnostic("across_samples")
        elif labels:
            joined = " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
            yield make_diagnostic("within_samples", labels=joined)
            yield make_diagnostic("sample_means_removed", count=stratum_count)
        else:
            yield make_diagnostic("between_cells")
            yield make_diagnostic("no_sample_labels")
        yield make_diagnostic("min_detection", percent=100 * self.options.min_detection)
        if column_count < cell_count:
            yield make_diagnostic("metacells", cell_count=cell_count, count=column_count)
        if cell_count < MIN_RELIABLE_CELLS:
            yield make_diagnostic("few_cells", minimum=MIN_RELIABLE_CELLS)
        if self.detected.used:
            yield make_diagnostic("labels_used", labels=", ".join(self.detected.used))
        if self.detected.unused:
            yield make_diagnostic("labels_unused", labels=", ".join(self.detected.unused))

    def _select_cells(
        self, group: SampleGroup, strata: np.ndarray, notes: list[Diagnostic]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Drop the cells of ``group`` without counts or in very small samples, adding to ``notes``.

        ``strata`` has each cell's sample number. Return the other cells' indices in ``group``,
        sorted by sample and barcode, and their sample numbers, renumbered from 0. Raise
        ``InputError`` if most barcodes look like empty droplets.
        """
        depths = self.depths[group.columns]
        if len(depths) > MIN_DROPLET_COUNT and np.median(depths) < MAX_EMPTY_DEPTH:
            raise InputError(
                f"Half of its {len(depths):,} barcodes have under {MAX_EMPTY_DEPTH} counts, as "
                "empty droplets do. Use the filtered matrix, or list the cells in --samples."
            )
        has_counts = depths > 0
        if not has_counts.all():
            notes.append(make_diagnostic("empty_cells", count=int(np.sum(~has_counts))))
        is_usable = has_counts & (np.bincount(strata, has_counts)[strata] >= MIN_STRATUM_SIZE)
        dropped_count = int(np.sum(has_counts & ~is_usable))
        if dropped_count:
            notes.append(
                make_diagnostic("small_strata", count=dropped_count, minimum=MIN_STRATUM_SIZE)
            )
        order = np.lexsort((self.barcodes[group.columns], strata))
        cell_indices = order[is_usable[order]]
        return cell_indices, np.unique(strata[cell_indices], return_inverse=True)[1]


def _hash_donors(donors: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
    """Return a hash of the donor of each column (cell or metacell); 0 if it has none or several.

    For each cell, ``donors`` has its donor's id and ``column_indices`` the column it belongs to.
    """
    summary = pd.Series(donors).groupby(column_indices).agg(["first", "nunique"]).to_numpy()
    return np.array([derive_seed(donor) if donor and count == 1 else 0 for donor, count in summary])
