"""A study becomes one row per run, with its factors, metrics and health."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.runs.load import load_runs
    from analysis.runs.raw import RawRuns, response_sizes

__all__ = ["RawRuns", "load_runs", "response_sizes"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that workers, which only read files, start without pandas.
    if name not in __all__:
        raise AttributeError(f"module 'analysis.runs' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'load' if name == 'load_runs' else 'raw'}"), name)
