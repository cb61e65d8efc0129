"""A study becomes one row per run, with its factors, metrics and health."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.runs.load import load_runs

__all__ = ["load_runs"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that workers, which only read files, start without pandas.
    if name != "load_runs":
        raise AttributeError(f"module 'analysis.runs' has no attribute {name!r}")
    from analysis.runs.load import load_runs

    return load_runs
