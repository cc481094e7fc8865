"""``distfish.demo``: a sweep of simulated tissues, for which the answer is known."""

from typing import Any, NamedTuple

from distfish.api.functions import sweep
from distfish.api.report import report
from distfish.options.inputs import Location
from distfish.results import Results
from distfish.simulation import simulate


class Demo(NamedTuple):
    """The outcome of `demo`. Genes are counted once per tissue."""

    results: Results
    """The results of the sweep."""
    planted: int
    """The number of planted genes."""
    recovered: int
    """The number of planted genes that were discovered."""
    false: int
    """The number of false discoveries."""
    report: str
    """The path or URI of the report."""


def demo(out: Location | None = None, **options: Any) -> Demo:
    """Run GeneFishing on simulated tissues with a known answer, and write a report.

    Three of the four tissues contain a planted module, of which 20 genes are the bait.

    Parameters
    ----------
    out : str or path-like, optional
        Directory or URI for the results and the report. By default, the results stay in memory.
    **options
        Options of `sweep`. The defaults here are ``stability=True`` and ``replicates=2``.

    Returns
    -------
    Demo
        The ``results``, the numbers of ``planted`` genes, ``recovered`` genes and ``false``
        discoveries, and the path of the ``report``.

    Raises
    ------
    InputError
        If an option is invalid.
    StoreError
        If ``out`` cannot be written, or contains a different run.

    See Also
    --------
    simulate : Generate such tissues.

    Examples
    --------
    >>> import distfish
    >>> outcome = distfish.demo("distfish-demo")  # doctest: +SKIP
    """
    data = simulate(tissues=4, silent=1, samples=(120, 200, 300, 200))
    options = {"stability": True, "replicates": 2} | options
    results = sweep(data.tissues, bait={"planted": data.bait}, out=out, **options)
    active_tissues = [name for name in data.tissues if not name.startswith("silent")]
    discoveries = results.discoveries
    is_planted = discoveries["gene"].isin(data.planted) & discoveries["tissue"].isin(active_tissues)
    planted_count = len(active_tissues) * len(data.planted)
    false_count = int((~is_planted).sum())
    return Demo(results, planted_count, int(is_planted.sum()), false_count, report(results))
