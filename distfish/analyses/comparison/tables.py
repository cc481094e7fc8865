"""Contrasts between tissues: which tissues each is compared with, and the tables of results."""

import math
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from distfish.analyses.comparison import statistics
from distfish.analyses.comparison.panels import Panel, Side
from distfish.analyses.comparison.statistics import Estimate
from distfish.core.genes import get_gene_names
from distfish.core.limits import MIN_BAIT
from distfish.core.tasks import Arrays, Tables
from distfish.core.variables import GENE_INDICES, split_by_tissue
from distfish.preparation.activity import compute_signs
from distfish.preparation.ranks import choose_correlation

REST = "rest"
MAX_OTHER_TISSUES = 8
"""The maximum number of other tissues in a panel that is built for a single contrast."""
_MIN_REVERSAL_Z = 2.576
"""A reversed partner is more than this many standard errors from 0 (p ≤ 0.01) on both sides."""


class Change(StrEnum):
    """How a partner differs in a tissue: the column `change` of the table `differences`."""

    GAINED = auto()
    LOST = auto()
    REVERSED = auto()


CHANGES = tuple(change.value for change in Change)
"""The columns of `contrasts` that count each kind of change."""


def build_contrasts(
    arrays: Arrays,
    genes: pd.DataFrame,
    tissue_names: Sequence[str],
    stored: Tables,
    reference: str | None,
    fdr: float,
) -> Tables:
    """Compare each tissue's co-expression with one bait set to that of other tissues.

    Return the table `contrasts`, with a row for each comparison, and if any genes could be tested,
    `differences`, with a row for each gene in each. A gene has changed if its q-value is at most
    `fdr`. Tissues are compared with the tissue `reference`; if it is None, with the first of two
    tissues, or else with the rest.

    `arrays`, `genes` and `tissue_names` describe the dataset of all tissues. `stored` has the bait
    set's rows of `tissues` and `bait`, each with the column `tissue`.
    """
    bait_tables = dict(iter(stored["bait"].groupby("tissue")))
    tissues = dict(zip(tissue_names, split_by_tissue(arrays), strict=True))
    gene_ids = pd.Index(genes["gene"])
    sides = []
    for status in stored["tissues"].to_dict("records"):
        name = status["tissue"]
        # A tissue that the joint dataset lacks, as its gene ids are of another kind, has no genes.
        profiles = tissues.get(name, {})
        gene_indices = profiles.get(GENE_INDICES, np.empty(0, np.intp))
        bait = bait_tables[name]
        bait_indices = gene_ids.get_indexer(bait["gene"][bait["status"] == "used"])
        side = Side(
            name,
            profiles,
            gene_indices,
            bait_indices=frozenset(np.intersect1d(bait_indices, gene_indices).tolist()),
            is_coherent=bool(status["coherent"]),
            freedom=int(status["freedom"]),
            correlation=choose_correlation(status),
        )
        sides.append(side)
    if reference is None and len(sides) <= 2:
        reference = sides[0].name
    rows, differences = [], []
    for side, panel in _assign_panels(sides, reference, len(genes)):
        names = {"tissue": side.name, "other": reference or REST}
        row = names | _describe_contrast(side, panel, genes, bait_tables[side.name])
        if not row["reason"]:
            tested = _test_genes(*panel.estimate_correlations(side), genes, fdr)
            row |= {change: int((tested["change"] == change).sum()) for change in CHANGES}
            row["tested"] = len(tested)
            differences.append(tested.assign(**names)[[*names, *tested]])
        rows.append(row)
    tables = {"contrasts": pd.DataFrame(rows)} if rows else {}
    if differences:
        tables["differences"] = pd.concat(differences, ignore_index=True)
    return tables


def _assign_panels(
    sides: Sequence[Side], reference: str | None, gene_count: int
) -> Iterator[tuple[Side, Panel]]:
    """Yield each tissue of `sides` but `reference`, with the panel of tissues to compare it with.

    A panel draws on the tissue named `reference` or, if that is None, on all tissues, preferring
    those whose bait is significantly co-expressed. `gene_count` counts the genes of all tissues.

    Many tissues share one panel. A tissue that lacks one of its bait genes gets a panel of its own,
    whose size is bounded, so that the work is linear whichever genes the tissues lack.
    """
    eligible = [side for side in sides if reference in (None, side.name)]
    preferred = [side for side in eligible if side.is_coherent] or eligible
    common_panel = None
    if len(preferred) > MAX_OTHER_TISSUES:
        most_complete = max(preferred, key=lambda side: len(side.bait_indices))
        common_panel = _build_panel(most_complete, preferred, gene_count, len(preferred))
    for side in sides:
        if side.name == reference or not eligible:
            continue
        if common_panel and side.bait_indices.issuperset(common_panel.bait_indices):
            yield side, common_panel
        elif preferred == [side]:
            yield side, _build_panel(side, eligible, gene_count, len(eligible))
        else:
            yield side, _build_panel(side, preferred, gene_count, MAX_OTHER_TISSUES)


def _build_panel(side: Side, candidates: Sequence[Side], gene_count: int, max_others: int) -> Panel:
    """Return a group of tissues to compare: `side` and at most `max_others` of `candidates`.

    It includes the tissue that shares most bait genes with `side`, and each further tissue with
    which at least half of those genes remain shared. `gene_count` counts the genes of all tissues.
    """
    others = [other for other in candidates if other is not side]
    others.sort(key=lambda other: -len(other.bait_indices & side.bait_indices))
    members = others[:1]
    shared = side.bait_indices & others[0].bait_indices
    min_shared = max(MIN_BAIT, len(shared) / 2)
    for other in others[1:]:
        if len(members) < max_others and len(shared & other.bait_indices) >= min_shared:
            members.append(other)
            shared &= other.bait_indices
    return Panel([side, *sorted(members, key=lambda member: member.name)], shared, gene_count)


def _describe_contrast(
    side: Side, panel: Panel, genes: pd.DataFrame, bait: pd.DataFrame
) -> dict[str, Any]:
    """Return the row of `contrasts` that compares the tissue `side` with the others of `panel`.

    It names those tissues and the bait genes that are left out or negated (`turned`), and tests the
    difference in the bait's mean correlation. Its counts of genes are 0, and `reason` is empty
    unless single genes cannot be tested. `genes` lists the genes of all tissues, and `bait` has the
    tissue's rows of the table `bait`.
    """
    others = [other for other in panel.sides if other is not side]
    shared = genes.iloc[panel.bait_indices]
    row: dict[str, Any] = {
        "compared_with": ", ".join(sorted(other.name for other in others)),
        "baits_used": len(shared),
        "left_out": ", ".join(get_gene_names(bait[~bait["gene"].isin(shared["gene"])])),
        "turned": "",
        **dict.fromkeys(["tightness", "other_tightness", "p_value"], math.nan),
        **dict.fromkeys(["tested", *CHANGES], 0),
        "reason": "",
    }
    if len(shared) < MIN_BAIT:
        return row | {"reason": f"they share fewer than {MIN_BAIT} bait genes"}
    row["turned"] = ", ".join(get_gene_names(shared[panel.signs < 0]))
    incoherent = [member.name for member in (side, *others) if not member.is_coherent]
    if incoherent:
        row["reason"] = f"the bait is not coherent in {' or '.join(incoherent)}"
    return row | panel.compare_tightness(side)


def _test_genes(first: Estimate, other: Estimate, genes: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """Test whether each gene's correlation with the bait differs between a tissue and the others.

    `first` and `other` are those correlations as Fisher's z, by row of `genes`. Return a row of
    `differences` for each gene that both have, most significant first. Its `change` is "gained",
    "lost" or "reversed" if its q-value is at most `fdr`, and otherwise empty.
    """
    mask = (first.weight > 0) & (other.weight > 0)
    first, other = (Estimate(side.value[mask], side.weight[mask]) for side in (first, other))
    z_scores = first.compare_with(other)
    p_values = statistics.compute_two_sided_p_values(z_scores)
    mean = Estimate(*np.stack([first, other], axis=1)).compute_mean()
    is_partner = mean.absolute_z > statistics.PARTNER_Z
    q_values = statistics.compute_weighted_q_values(p_values, is_partner)
    is_significant = np.minimum(first.absolute_z, other.absolute_z) > _MIN_REVERSAL_Z
    is_reversed = is_significant & (first.value * other.value < 0)
    is_stronger = np.abs(first.value) > np.abs(other.value)
    conditions = [q_values > fdr, is_reversed, is_stronger]
    changes = np.select(conditions, ["", Change.REVERSED, Change.GAINED], Change.LOST)
    table = genes[mask].assign(
        correlation=np.tanh(first.value),
        other_correlation=np.tanh(other.value),
        p_value=p_values,
        q_value=q_values,
        change=changes.astype(object),
    )
    return add_directions(table).iloc[np.lexsort([-np.abs(z_scores), q_values])]


def add_directions(differences: pd.DataFrame) -> pd.DataFrame:
    """Return `differences` with the column `direction`: 1 with the bait, and −1 against it.

    It is the sign of `other_correlation` for a gene whose `change` is "lost", and otherwise that of
    `correlation`. Runs of results format 2 did not store it.
    """
    is_lost = differences["change"] == Change.LOST
    correlations = np.where(is_lost, differences["other_correlation"], differences["correlation"])
    return differences.assign(direction=compute_signs(correlations))
