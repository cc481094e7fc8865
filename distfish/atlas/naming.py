"""Reconcile the gene names of tissues and bait sets, once, before any analysis."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from distfish.core.diagnostics import make_diagnostic
from distfish.core.genes import (
    DATE_PATTERN,
    NAME_ADVICE,
    BaitSet,
    format_examples,
    normalize_gene_name,
)
from distfish.core.tissue import ReadResult, Tissue, select_parsed
from distfish.io.gene_names import AMBIGUOUS, GeneNames, add_approved_symbols
from distfish.io.matrices.split import hash_json

log = logging.getLogger(__name__)

MIN_ABSENT_FRACTION = 0.25
"""If at least this fraction of a bait set is absent, `--gene-names` is suggested."""
_MAX_CHECKED_BAIT_SETS = 20


def apply_approved_symbols(tissues: Sequence[ReadResult], names: GeneNames) -> list[ReadResult]:
    """Return `tissues` with their genes renamed to the approved (official) symbols in `names`.

    This makes gene ids agree between tissues. A changed tissue gets a note and a new fingerprint.
    """
    cache: dict[int, tuple[pd.DataFrame, pd.DataFrame, str]] = {}

    def translate_tissue(tissue: Tissue) -> Tissue:
        """Return `tissue` with its genes renamed to approved symbols, recorded in its provenance.

        If any gene changed, it also gets a note and a new fingerprint.
        """
        if id(tissue.genes) not in cache:  # The tissues of a file share their genes.
            genes, changes = names.translate_genes(tissue.genes)
            new, old = (table.to_numpy().tolist() for table in (genes, tissue.genes))
            cache[id(tissue.genes)] = genes, changes, "" if new == old else hash_json(new)
        genes, changes, digest = cache[id(tissue.genes)]
        counts = changes["by"].value_counts()
        summary = ", ".join(f"{n:,} by {key}" for key, n in counts.items() if key != AMBIGUOUS)
        tissue = replace(tissue, provenance=tissue.provenance._replace(translations=changes))
        if not digest:
            return tissue
        ambiguous = int(counts.get(AMBIGUOUS, 0))
        note = make_diagnostic(
            "names_translated", translated=summary or "no name", ambiguous=ambiguous
        )
        fingerprint = hash_json([tissue.fingerprint, digest])
        notes = (*tissue.diagnostics, note)
        return replace(tissue, genes=genes, fingerprint=fingerprint, diagnostics=notes)

    return [translate_tissue(t) if isinstance(t, Tissue) and t.samples else t for t in tissues]


def resolve_bait_names(
    bait_sets: Mapping[str, BaitSet], tissues: Sequence[ReadResult], gene_names: Sequence[Any]
) -> dict[str, BaitSet]:
    """Return `bait_sets` with the gene names under which `tissues` can match them.

    Words that the bait's parser skipped or split are restored if they name a gene of a tissue.
    Approved symbols are added as alternative names, from the `--gene-names` tables `gene_names` and
    from the renamings applied to the tissues.
    """

    def is_gene(word: str) -> bool:
        """Return whether `word` is exactly the id or symbol of a gene in any tissue."""
        return any(tissue.index.has_name(word) for tissue in _select_distinct_tissues(tissues))

    resolved = {name: bait.resolve_tokens(is_gene) for name, bait in bait_sets.items()}
    resolved = add_approved_symbols(resolved, gene_names)
    # An id that only the matrix maps to a symbol, such as a probe id, must still match its row.
    symbols = {
        normalize_gene_name(name): symbol
        for tissue in _select_distinct_tissues(tissues)
        if tissue.provenance.translations is not None
        for name, symbol, _ in tissue.provenance.translations.to_numpy()
        if symbol
    }

    def add_symbol(spellings: tuple[str, ...]) -> tuple[str, ...]:
        """Return a gene's names, `spellings`, plus the first one's approved symbol if known."""
        return tuple(
            dict.fromkeys(
                [*spellings, symbols.get(normalize_gene_name(spellings[0]), spellings[0])]
            )
        )

    if not symbols:
        return resolved
    return {k: replace(v, genes=tuple(map(add_symbol, v.genes))) for k, v in resolved.items()}


def _select_distinct_tissues(tissues: Sequence[ReadResult]) -> list[Tissue]:
    """Return one tissue for each gene table among the parsed `tissues` that have samples."""
    parsed = reversed(select_parsed(tissues))
    return list({id(tissue.genes): tissue for tissue in parsed if tissue.samples}.values())


def format_absence_advice(
    bait: BaitSet, missing_genes: Mapping[str, str], gene_names: Sequence[Any]
) -> str:
    """Return advice on the genes of `bait` that a tissue lacks, or "" if there is none.

    `missing_genes` maps each of them to the reason. The advice points out names that became dates,
    and suggests `--gene-names` if many are absent and its value `gene_names` is empty.
    """
    absent = [gene for gene, reason in missing_genes.items() if reason == "absent"]
    advice = []
    dates = list(filter(DATE_PATTERN.fullmatch, absent))
    if dates:
        advice.append(
            f"{format_examples(dates)} looks like a name that a spreadsheet changed into a date, "
            "as it does SEPT2 or MARCH1; type the gene again."
        )
    if len(absent) >= MIN_ABSENT_FRACTION * len(bait) and not gene_names:
        advice.append(NAME_ADVICE)
    return " ".join(advice)


def warn_absent_genes(
    bait_sets: Mapping[str, BaitSet], tissues: Sequence[ReadResult], gene_names: Sequence[Any]
) -> None:
    """Log at most one warning that a tissue lacks bait genes, probably because of their names.

    It applies if a name looks like a date, or if many genes are absent and `gene_names`, the value
    of `--gene-names`, is empty. Only the first `_MAX_CHECKED_BAIT_SETS` sets are checked.
    """
    for bait in list(bait_sets.values())[:_MAX_CHECKED_BAIT_SETS]:
        for tissue in _select_distinct_tissues(tissues):
            missing_genes = tissue.index.match_bait(bait).missing_genes
            advice = format_absence_advice(bait, missing_genes, gene_names)
            if advice:
                names = format_examples(missing_genes)
                log.warning("%s lacks %s of the bait %r. %s", tissue.name, names, bait.name, advice)
                return
