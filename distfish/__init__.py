"""Find the genes of a biological process from their co-expression, tissue by tissue."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from distfish.core.errors import DistfishError, InputError, ResourceError, StoreError

if TYPE_CHECKING:
    from distfish import plot
    from distfish.api.demo import demo
    from distfish.api.enrich import enrich
    from distfish.api.estimate import estimate
    from distfish.api.export import export
    from distfish.api.functions import (
        annotate,
        compare,
        evaluate,
        fish,
        probe,
        rank,
        recommend,
        sweep,
    )
    from distfish.api.inspect import inspect
    from distfish.api.prepare import prepare
    from distfish.api.report import report
    from distfish.api.session import Session
    from distfish.api.sweep_file import read_sweep_file
    from distfish.results import Results, open_results
    from distfish.simulation import simulate, simulate_cells

__all__ = [
    "DistfishError", "InputError", "ResourceError", "Results", "Session", "StoreError", "annotate",
    "compare", "demo", "enrich", "estimate", "evaluate", "export", "fish", "inspect",
    "open_results", "plot", "prepare", "probe", "rank", "read_sweep_file", "recommend", "report",
    "simulate", "simulate_cells", "sweep",
]  # fmt: skip

# Each name is imported on first use, so that `import distfish` and `--help` stay quick.
_MODULE_BY_NAME = {
    **{name: f"api.{name}" for name in ("demo", "enrich", "estimate", "export")},
    **{name: f"api.{name}" for name in ("inspect", "prepare", "report")},
    **dict.fromkeys(["Results", "open_results"], "results"),
    **dict.fromkeys(["simulate", "simulate_cells"], "simulation"),
    "Session": "api.session",
    "read_sweep_file": "api.sweep_file",
}


def _import_attribute(name: str) -> Any:
    """Import and return the public object ``name``, or the function of a registered analysis."""
    if name == "plot":
        return import_module("distfish.plot")
    if name in _MODULE_BY_NAME:
        return getattr(import_module(f"distfish.{_MODULE_BY_NAME[name]}"), name)
    if not name.startswith("_") and name in import_module("distfish.analyses.registry").REGISTRY:
        functions = import_module("distfish.api.functions")
        return getattr(functions, name, None) or functions.build_analysis_function(name)
    raise AttributeError(f"module 'distfish' has no attribute {name!r}")


if not TYPE_CHECKING:  # A type checker would otherwise accept any attribute.
    __getattr__ = _import_attribute


def __dir__() -> list[str]:
    return sorted(__all__)
