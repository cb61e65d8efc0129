"""From raw HTTP benchmark output to answers with intervals. See docs/reference.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from analysis.errors import DataError

if TYPE_CHECKING:
    from analysis.readers import read_samples, summarize
    from analysis.readers.requests.lookup import read_requests
    from analysis.runs import load_runs
    from analysis.stats.anova import anova
    from analysis.stats.compare import compare
    from analysis.stats.crossover import find_crossover
    from analysis.stats.saturation import fit_saturation
    from analysis.stats.slope import fit_slope
    from analysis.stats.variance import variance_components

__all__ = [
    "DataError",
    "anova",
    "compare",
    "find_crossover",
    "fit_saturation",
    "fit_slope",
    "load_runs",
    "read_requests",
    "read_samples",
    "summarize",
    "variance_components",
]

# Imported on first use, so that the command and the load generator start without pandas and SciPy.
_HOMES = {
    "anova": "stats.anova",
    "compare": "stats.compare",
    "find_crossover": "stats.crossover",
    "fit_saturation": "stats.saturation",
    "fit_slope": "stats.slope",
    "load_runs": "runs",
    "read_requests": "readers.requests.lookup",
    "read_samples": "readers",
    "summarize": "readers",
    "variance_components": "stats.variance",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'analysis' has no attribute {name!r}")
    return getattr(import_module(f"analysis.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
