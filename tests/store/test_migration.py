"""Migration converts the text of older formats into columns and diagnostics.

The sentences in this file are those that released versions stored. Do not reword them.
"""

import pandas as pd

from distfish.core.diagnostics import deserialize_diagnostics, read_diagnostics
from distfish.store.migration import migrate_atlas_record, migrate_bait_sets, migrate_tissues

MERGE_NOTE = (
    "Merged copies and samples of one donor, which leaves 1,040 independent samples of 1,043"
)
CELL_NOTES = [
    "These are single cells, as logarithms that do not lead back to counts; --cells=no takes them "
    "as bulk samples.",
    "Question: which genes vary together among cells of the same donor and batch? Differences "
    "between the 8 samples were removed; --across-samples keeps them.",
    "A gene had to be detected in 2.5% of the cells.",
    "Its 1,200 cells were pooled into 2 metacells.",
]


def migrate_row(notes="", reason="", units="counts", format_version=3):
    """Return the migrated row of a `tissues` table of `format_version` with these values."""
    rows = pd.DataFrame([{"notes": notes, "reason": reason, "units": units, "genes": 10}])
    return next(migrate_tissues(rows, format_version).itertuples())


def test_notes_on_cells_become_columns():
    row = migrate_row(" ".join(CELL_NOTES), units="cells")
    assert (row.modality, row.min_detection, row.cell_logarithms) == ("metacells", 0.025, True)
    assert (row.cell_question, row.cell_strata) == ("within_samples", "donor and batch")
    assert row.notes == " ".join(CELL_NOTES)
    assert migrate_row(" ".join(CELL_NOTES[:-1]), units="cells").modality == "cells"


def test_sample_names_of_format_2_are_removed():
    row = migrate_row(f"{MERGE_NOTE}: 'P1 + P2', 'P3 + P4' and 1 more.", format_version=2)
    assert (row.modality, row.merged_samples) == ("bulk", 3)
    assert row.notes == f"{MERGE_NOTE} (names not shown)."
    assert "P1" not in str(row)


def test_advice_is_separated_from_a_reason():
    row = migrate_row(reason="It has 5 samples, and --min-samples is 20. Lower --min-samples.")
    diagnostics = read_diagnostics(row, "reason")
    assert [(diagnostic.statement, diagnostic.advice) for diagnostic in diagnostics] == [
        ("It has 5 samples, and --min-samples is 20.", ""),
        ("", "Lower --min-samples."),
    ]


def test_an_empty_table_is_migrated_to_the_same_dtypes():
    rows = pd.DataFrame({"notes": [""], "reason": [""], "units": [""], "genes": [0]})
    assert migrate_tissues(rows[:0], 3).dtypes.equals(migrate_tissues(rows, 3).dtypes)


def test_unpooled_tissues_become_a_column():
    reason = (
        "Not pooled, as their gene ids are of another kind: a, b. --gene-names makes them agree."
    )
    rows = migrate_bait_sets(pd.DataFrame({"reason": [f"No cluster. {reason}", ""]}))
    assert rows["unpooled_tissues"].tolist() == ["a, b", ""]


def test_an_atlas_record_preserves_its_text_and_redacts_unknown_notes():
    notes = [
        *CELL_NOTES,
        f"{MERGE_NOTE}: 'P1 + P2'.",
        "Left out 1 samples: 'P3'.",
        "Unknown: 'P4'.",
    ]
    cells = {"count": 1200, "genes": 10}
    record = migrate_atlas_record({"notes": notes, "samples": ["a", "b"], "cells": cells})
    diagnostics = deserialize_diagnostics(record["diagnostics"])
    assert record["modality"] == "metacells"
    assert " ".join(diagnostic.render() for diagnostic in diagnostics) == " ".join(notes)
    public = [
        (diagnostic.redact().render(), diagnostic.severity) for diagnostic in diagnostics[-3:]
    ]
    assert public == [
        (f"{MERGE_NOTE}.", "warning"),
        ("Left out 1 samples.", "warning"),
        ("", "info"),
    ]
