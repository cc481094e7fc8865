"""What the pipeline records about every pair: its row of ``tissues``, and its provenance."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from distfish.core.diagnostics import build_text_columns, make_diagnostic
from distfish.core.errors import DistfishError, InputError
from distfish.core.genes import TEXT_DTYPE
from distfish.core.schemas import STATUS, Pair, Status
from distfish.core.tasks import Tables, TissueInfo
from distfish.core.tissue import ReadResult, Tissue, TissueFailure, build_tissue_columns
from distfish.io.gene_names import read_gene_names
from distfish.pipeline.context import RunContext
from distfish.store.encoding import PairTables

log = logging.getLogger(__name__)


class UnusableBaitError(InputError):
    """A bait set has too few genes in a tissue, or too many. The pair is skipped, not failed."""


class PairRecorder:
    """Builds the tables that a pair has before its plan runs."""

    def __init__(
        self, context: RunContext, status_defaults: Mapping[str, Any], completed: Collection[Pair]
    ) -> None:
        """Prepare to build the status rows of ``context``'s call, and read its gene name tables.

        ``status_defaults`` are the analysis's own status columns, with their initial values.
        ``completed`` are the (bait set, tissue) pairs that an earlier call finished.
        """
        self._context = context
        self._status_defaults = status_defaults
        self._status_rows: dict[tuple[str, bool], dict[str, Any]] = {}
        self._gene_names = read_gene_names(context.options.gene_names)
        # A tissue's own provenance is stored once, with the first bait set that is usable there.
        # The name is empty if a bait set of an earlier call has stored it.
        self._carriers = {tissue: "" for bait, tissue in completed if bait not in context.bait_sets}

    def build_record(
        self, tissue: ReadResult, info: TissueInfo | None, bait_set: str
    ) -> PairTables:
        """Return the tables, by name, that ``bait_set`` has in ``tissue`` before its plan runs.

        They are its row of the status table ``tissues`` and, if the tissue's dataset ``info`` is
        loaded, any ``dropped`` genes and ``translations`` of gene names.
        """
        provenance: Tables = {}
        if info and isinstance(tissue, Tissue):
            provenance = self._build_provenance(tissue, info, bait_set)
        key = (tissue.name, info is None)
        if key not in self._status_rows:
            self._status_rows[key] = self._build_status_row(tissue, info)
        match_count = len(info.bait_sets[bait_set].indices) if info else 0
        return {**provenance, STATUS: self._status_rows[key] | {"baits_found": match_count}}

    def _build_status_row(self, tissue: ReadResult, info: TissueInfo | None) -> dict[str, Any]:
        """Return the initial row of the status table ``tissues`` for any bait set in ``tissue``.

        Its status is "done", unless ``tissue`` is a read failure. The gene counts come from the
        loaded dataset ``info``, and are 0 if that is None.
        """
        attributes = info.attributes if info else {}
        status, reasons, dropped_count = Status.DONE, [], 0
        if isinstance(tissue, TissueFailure):
            status, reasons = tissue.status, [tissue.reason]
        elif info:
            dropped_count = len(tissue.genes) - len(info.genes)
        return {
            "status": status.value,
            **build_text_columns("reason", reasons),
            "samples": tissue.sample_count,
            "genes": len(info.genes) if info else 0,
            "genes_dropped": dropped_count,
            "units": attributes.get("units", ""),
            "factors": attributes.get("factors", 0),
            "baits_found": 0,
            **self._status_defaults,
            **build_tissue_columns(tissue, attributes),
        }

    def _build_provenance(self, tissue: Tissue, info: TissueInfo, bait_set: str) -> Tables:
        """Return the tables ``dropped`` and ``translations`` of ``bait_set``, where non-empty.

        They list the genes of ``tissue`` that its dataset ``info`` lacks, and the renamed genes.
        Rows that describe the tissue, not the bait, go only to the first bait set that is usable
        there.
        """
        context = self._context
        if tissue.name not in self._carriers:
            usable = (
                name
                for name in sorted(context.bait_sets)
                if not context.get_skip_reason(info, name)
            )
            self._carriers[tissue.name] = next(usable, "")
        tables, translations = {}, []
        if self._gene_names:
            changes = self._gene_names.list_translations(context.bait_sets[bait_set])
            translations.append(changes.assign(source="bait"))
        if bait_set == self._carriers[tissue.name]:
            reasons = tissue.genes["gene"].map(info.dropped)
            tables["dropped"] = tissue.genes.assign(reason=reasons)[reasons.notna()]
            if tissue.provenance.translations is not None:
                translations.append(tissue.provenance.translations.assign(source="matrix"))
        if translations:
            tables["translations"] = pd.concat(translations)
        return {
            name: rows.astype(TEXT_DTYPE).reset_index(drop=True)
            for name, rows in tables.items()
            if len(rows)
        }


def add_tables(record: PairTables, tables: PairTables) -> PairTables:
    """Return a pair's initial tables ``record``, merged with its plan's output ``tables``.

    The one-row status table ``tissues`` is updated column by column, and not replaced.
    """
    updates = tables.get(STATUS, {})
    if isinstance(updates, pd.DataFrame):
        updates = dict(zip(updates, updates.to_numpy(object)[0], strict=True))
    return {**record, **tables, STATUS: {**record[STATUS], **updates}}


def add_error(record: PairTables, error: BaseException) -> PairTables:
    """Return a pair's tables ``record`` reduced to the status row, with ``error`` as its reason.

    The status is "skipped" for an ``UnusableBaitError``, and otherwise "failed". An unexpected
    error is logged, and only its type is stored.
    """
    log.debug("A pair ended with an error.", exc_info=error)
    status = Status.SKIPPED if isinstance(error, UnusableBaitError) else Status.FAILED
    if isinstance(error, DistfishError):
        reason = error.diagnostic
    else:
        # A library's message can quote a sample's name, as that of a KeyError does.
        log.warning("A pair failed with %s: %s", type(error).__name__, error)
        reason = make_diagnostic("unexpected_error", type=type(error).__name__)
    columns = build_text_columns("reason", [reason])
    return {STATUS: {**record[STATUS], "status": status.value, **columns}}
