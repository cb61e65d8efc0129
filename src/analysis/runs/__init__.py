"""A study becomes one row per run, with its factors, metrics and health."""

from analysis.runs.load import load_runs

__all__ = ["load_runs"]
