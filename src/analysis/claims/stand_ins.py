"""Which runs can stand in for a scenario of the thesis, where none is labelled as it."""

import pandas as pd

from analysis.design.columns import numbers
from analysis.design.scenarios import of_scenario, quiet_runs

# A run that is labelled as one of these is known not to be another.
_KNOWN_SCENARIOS = (
    "descriptors",
    "keep_alive",
    "concurrency",
    "requests",
    "file_size",
    "udp_buffer",
    "mix",
)
_SMALL_KB = 20  # the thesis loads its server with 5 kB


def stand_ins(runs: pd.DataFrame, scenario: str) -> pd.Index:
    """Return the labels of the runs that look like a scenario, and are not named as another."""
    unthinking = runs[numbers(runs, "users").isna()]  # the thesis's clients never think
    if scenario == "descriptors":  # any open connection will do
        return unthinking.index
    unnamed = unthinking.drop(index=of_scenario(unthinking, *_KNOWN_SCENARIOS).index)
    if scenario == "keep_alive":
        return quiet_runs(unnamed).index
    return unnamed.index[_looks_like(unnamed, scenario)]


def _looks_like(runs: pd.DataFrame, scenario: str) -> pd.Series:
    """Return, for each run, whether its load is that of a scenario with traffic."""
    size_kb = numbers(runs, "file_size_kb")
    connection_rate = numbers(runs, "connections_per_s")
    large = size_kb > _SMALL_KB
    reuses = connection_rate < numbers(runs, "requests_per_s") / 2
    match scenario:
        case "concurrency":
            return ~large & ~reuses & (connection_rate > 0)
        case "requests":
            return ~large & reuses
        case "file_size":
            return ~reuses & (size_kb > 0)
        case "udp_buffer":
            return numbers(runs, "udp_buffer_kib") > 0
    return pd.Series(False, runs.index)
