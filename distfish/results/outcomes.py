"""Sentences that explain why a bait set has no result in a tissue."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from distfish.core.diagnostics import Diagnostic, read_diagnostics
from distfish.results.formatting import format_list

_FLAG = re.compile(r"(?<![^\s(])--(?=[a-z])")
_LEADING_FLAG = re.compile(r"(?:^|(?<=[.?] ))--(?=[a-z])")
_REASONS_BY_STATUS = {
    "unfishable": "the bait does not form a cluster of its own there, so it is not fishable",
    "forced": "the bait is not fishable there, so no gene counts as a discovery",
}


def expand_flags(text: str) -> str:
    """Return ``text`` with its flags in words, for readers who do not use the command line.

    >>> expand_flags("It has 5 samples, and --min-samples is 20.")
    'It has 5 samples, and the option min-samples is 20.'
    """
    return _FLAG.sub("the option ", _LEADING_FLAG.sub("The option ", text))


def format_statements(diagnostics: Iterable[Diagnostic]) -> str:
    """Join what `diagnostics` state as fact, omitting their advice on what to do.

    Flags are rewritten as words: "--seed" becomes "the option seed".
    """
    return expand_flags(" ".join(filter(None, (each.statement for each in diagnostics))))


def format_advice(diagnostics: Iterable[Diagnostic]) -> str:
    """Join the advice of `diagnostics` (what the user can do), with its flags left as they are."""
    return " ".join(filter(None, (each.advice for each in diagnostics)))


def format_reason(row: Any) -> str:
    """Return the sentences that say why a bait set was skipped, failed or was not fishable.

    `row` is its row of the table `tissues`. Advice is omitted, and a row without a reason gives "".
    """
    return format_statements(read_diagnostics(row, "reason"))


def explain_no_result(row: Any) -> str:
    """Return a clause on why a bait set has no result in a tissue, or "" if it has one.

    `row` is the pair's row of `Presenter.rank_pairs`. An example is "the bait is fishable there,
    but no gene is a discovery".
    """
    if not row.usable:
        return f"{row.status}. {format_reason(row).removesuffix('.')}"
    if row.status in _REASONS_BY_STATUS:
        return _REASONS_BY_STATUS[row.status]
    if row.status == "core" and getattr(row, "discoveries", None) == 0:
        return "only a core of the bait was fished there, and no gene is a discovery"
    if row.status == "fished" and not row.discoveries:
        return "the bait is fishable there, but no gene is a discovery"
    if getattr(row, "coherent", None) is False:
        return "the bait's genes follow each other there no more than random genes do"
    if getattr(row, "stands_out", None) is False:
        return "the query does not stand out from random queries there"
    return ""


def explain_missing_results(status: pd.DataFrame, max_tissue_count: int) -> list[str]:
    """Return a sentence for each reason why tissues have no result for one bait set.

    ``status`` has the bait set's rows of ``Presenter.rank_pairs``. Each sentence names at most
    ``max_tissue_count`` tissues.
    """
    reasons = pd.Series([explain_no_result(row) for row in status.itertuples()], status["tissue"])
    is_usable = status["usable"].to_numpy()
    # A usable tissue without a result of its own still counts in the result over all tissues.
    usable_suffix = " alone" if is_usable.sum() > 1 else ""
    return [
        f"Nothing from {format_list(sorted(group.index), max_tissue_count)}{suffix}: {reason}."
        for mask, suffix in ((~is_usable, ""), (is_usable, usable_suffix))
        for reason, group in reasons[mask].groupby(reasons[mask].to_numpy(), sort=False)
        if reason
    ]
