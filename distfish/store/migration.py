"""Diagnostics and typed columns for runs of formats 1 to 3 and atlases of format 1.

Those stored only sentences. This is the one module that parses any: its patterns are the wording of
the released versions, and must not follow changes to ``core/diagnostics.toml``.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pandas as pd

from distfish.core.diagnostics import (
    Diagnostic,
    Severity,
    build_text_columns,
    make_diagnostic,
    serialize_diagnostics,
)
from distfish.core.modality import Modality
from distfish.core.tissue import build_fact_columns

_FACT_PATTERNS = {
    "samples_merged": r"Merged copies .*? leaves (?P<count>[\d,]+) independent samples of "
    r"(?P<total>[\d,]*\d)(?:: )?(?P<names>.*)\.",
    "cell_logarithms": r"These are single cells, as logarithms that do not lead back to counts.*",
    "across_samples": r"Question: which genes vary together over all cells.*",
    "within_samples": r"Question: which genes vary together among .*? same (?P<labels>.*)\?",
    "between_cells": r"Question: which genes vary together from cell to cell\?",
    "min_detection": r"A gene had to be detected in (?P<percent>\S+)% of the cells\.",
    "metacells": r"Its (?P<cell_count>[\d,]+) cells were pooled into (?P<count>[\d,]+) metacells\.",
}
_NUMBER_TYPES = {"count": int, "total": int, "cell_count": int, "percent": float}
_WARNING_PREFIXES = (
    *("Left out", "Line 2 promises", "Merged", "Set aside", "Zeros", "Weak:", "Labels that"),
    "Question: which genes vary together from cell to cell?",
)
_PUBLIC_PREFIXES = (
    *("These are single cells", "Question:", "A gene had to be detected", "Its ", "Weak:"),
    *("Samples are in rows", "Split into", "The covariate", "Zeros lie", "Line 2 promises"),
)
"""Prefixes of the notes of distfish 0.2 that cannot name a sample."""
_FLAG = re.compile(r"(?<![^\s(])--(?=[a-z])")
_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[^a-z])")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"[^"]*")"""
_SAMPLE_NAMES = re.compile(
    rf"((?:sample|column|donor)[^.:]*?)(?:: | \(){_QUOTED}(?:, {_QUOTED})*(?: and [\d,]+ more)?\)?",
    re.IGNORECASE,
)
_NOT_POOLED = r"Not pooled, as their gene ids are of another kind: (.*)\. --gene-names"


def migrate_tissues(rows: pd.DataFrame, format_version: int) -> pd.DataFrame:
    """Upgrade ``rows`` of the status table ``tissues`` from ``format_version`` to format 4.

    The new columns are parsed from the sentences in ``notes`` and ``reason``. Before format 3 those
    could name samples, so the names are removed.
    """
    # The first key gives the columns their types if there are no rows.
    keys = [("", "", "", False)]
    texts = (rows[name].tolist() for name in ("notes", "reason", "units"))
    keys += zip(*texts, (rows["genes"] > 0).tolist(), strict=True)
    indices = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    distinct = pd.DataFrame([_migrate_row(*key, format_version) for key in indices])
    return rows.assign(**distinct.take([indices[key] for key in keys[1:]]).set_axis(rows.index))


def is_migration_needed(columns: Sequence[str] | None) -> bool:
    """Return whether a migration adds or changes any of ``columns``. None stands for all."""
    migrated_columns = {"unpooled_tissues", *_migrate_row("", "", "", False, 1)}
    return not columns or not migrated_columns.isdisjoint(columns)


def migrate_bait_sets(rows: pd.DataFrame) -> pd.DataFrame:
    """Return ``rows`` of an old ``bait_sets`` table with the column ``unpooled_tissues`` added.

    It names the tissues left out of the pool, as parsed from ``reason``. Rows without that column,
    which only fishing writes, are returned unchanged.
    """
    if "reason" not in rows:
        return rows
    return rows.assign(unpooled_tissues=rows["reason"].str.extract(_NOT_POOLED)[0].fillna(""))


def migrate_atlas_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a tissue's ``record`` from an atlas of format 1, upgraded to the current format.

    Its free-text notes become ``diagnostics``, and it gains a ``modality`` and default fields.
    """
    defaults = {"tables_digest": "", "arrays": ["values"], "cells": {"count": 0, "genes": 0}}
    migrated: dict[str, Any] = {**defaults, **record}
    notes = migrated.pop("notes")
    public_notes = migrated.pop("public_notes", None) or map(_get_public_text, notes)
    diagnostics = []
    for note, public in zip(notes, public_notes, strict=True):
        parsed = _parse_text(note)
        if note != public:
            parsed = [
                _parse_fact(note) or make_diagnostic("private_message", text=note, public=public)
            ]
        if note.startswith(_WARNING_PREFIXES):
            parsed = [replace(diagnostic, severity=Severity.WARNING) for diagnostic in parsed]
        diagnostics += parsed
    modality = Modality.CELLS if "cells" in record else Modality.BULK
    if len(record["samples"]) < migrated["cells"]["count"]:
        modality = Modality.METACELLS
    return migrated | {"diagnostics": serialize_diagnostics(diagnostics), "modality": modality}


def _migrate_row(
    notes: str, reason: str, units: str, has_genes: bool, format_version: int
) -> dict[str, Any]:
    """Return the format 4 columns for one row of an old ``tissues`` table, by name.

    They are parsed from the sentences ``notes`` and ``reason``, which lose their sample names if
    ``format_version`` is below 3. The modality is inferred from ``units`` and ``notes``, and is ""
    unless ``has_genes``, which says that the row counts at least one gene.
    """
    diagnostics, notes_columns = _migrate_text("notes", notes, format_version)
    modality = Modality.CELLS if units == "cells" else Modality.BULK
    if any(diagnostic.code == "metacells" for diagnostic in diagnostics):
        modality = Modality.METACELLS
    _, reason_columns = _migrate_text("reason", reason, format_version)
    columns = notes_columns | build_fact_columns(diagnostics) | reason_columns
    return columns | {"modality": modality.value if has_genes else ""}


@lru_cache(1024)
def _migrate_text(
    column: str, text: str, format_version: int
) -> tuple[list[Diagnostic], dict[str, str]]:
    """Return the diagnostics in the ``text`` of ``column``, and its text and JSON columns."""
    if format_version < 3:
        text = _SAMPLE_NAMES.sub(r"\1 (names not shown)", text)
    diagnostics = _parse_text(text)
    return diagnostics, build_text_columns(column, diagnostics) | {column: text}


def _parse_text(text: str) -> list[Diagnostic]:
    """Convert the free ``text`` of an old note to diagnostics, one for each sentence.

    A later sentence or clause that names a command-line flag becomes the diagnostic's advice.
    """
    diagnostics: list[Diagnostic] = []
    for sentence in filter(None, _SENTENCE_END.split(text)):
        statement, _, clause = sentence.partition("; ")
        if _FLAG.search(statement) and diagnostics:
            diagnostic = make_diagnostic("message", text="", advice=sentence)
        elif _FLAG.search(clause) and not _FLAG.search(statement):
            diagnostic = make_diagnostic("inline_message", text=f"{statement}.", advice=clause)
        else:
            diagnostic = make_diagnostic("message", text=sentence, advice="")
        diagnostics.append(_parse_fact(sentence) or diagnostic)
    return diagnostics


def _parse_fact(sentence: str) -> Diagnostic | None:
    """Return the diagnostic code and parameters of an old note's ``sentence``, or None.

    Only the sentences of ``_FACT_PATTERNS``, which fill columns of ``tissues``, are recognised.
    """
    for code, pattern in _FACT_PATTERNS.items():
        match = re.fullmatch(pattern, sentence)
        if match:
            parameters = match.groupdict()
            for name in parameters.keys() & _NUMBER_TYPES.keys():
                parameters[name] = _NUMBER_TYPES[name](parameters[name].replace(",", ""))
            return make_diagnostic(code, **parameters)
    return None


def _get_public_text(note: str) -> str:
    """Return the part of an old atlas's ``note`` that cannot name a sample, or "" if unknown."""
    if note.startswith(("Merged copies", "Left out", "Set aside")):
        return note.partition(": ")[0].removesuffix(".") + "."  # Names follow the first colon.
    return note if note.startswith(_PUBLIC_PREFIXES) else ""
