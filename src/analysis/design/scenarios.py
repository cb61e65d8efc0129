"""Recognising the thesis's scenarios in a run table, and the columns that they turn on."""

import numpy as np
import pandas as pd

from analysis.design.columns import filled, numbers, texts

LOAD = "connections"
SIZE = "file_size_kb"
MEMORY = "memory_delta_kib"
RATES = ("requests_per_s", "connections_per_s", "goodput_mb_per_s")
TIMES = ("latency_mean_s", "latency_p50_s", "page_load_s")

_PACED_TOOLS = ("vegeta", "wrk2")
_BUSY = ("descriptors", "concurrency", "requests", "udp_buffer", "file_size", "handshake", "mix")


def scenarios_of(runs: pd.DataFrame) -> pd.Series:
    """Return each run's scenario, which is empty where it names none."""
    if "scenario" not in runs:
        return pd.Series("", runs.index)
    return runs["scenario"].fillna("")


def of_scenario(runs: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Return the runs whose scenario is one of `names`."""
    return runs[scenarios_of(runs).isin(names)]


def outside_scenario(runs: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Return the runs whose scenario is none of `names`."""
    return runs[~scenarios_of(runs).isin(names)]


def quiet_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the scenario `keep_alive`, or else the runs that show no sign of traffic."""
    named = of_scenario(runs, "keep_alive")
    if len(named):
        return named
    others = outside_scenario(runs, *_BUSY)
    traffic = others.reindex(columns=[*RATES, *TIMES, "requests_ok"])
    return others[~(traffic > 0).any(axis=1)]


def rate_was_fixed(runs: pd.DataFrame) -> bool:
    """Return whether every run that has a rate was told which one to send, and so cannot differ."""
    rated = filled(runs, "requests_per_s")
    planned = (numbers(runs, "fixed_rate_per_s").to_numpy() > 0) | filled(runs, "sent_share")
    paced = planned | np.isin(texts(runs, "tool"), _PACED_TOOLS)
    return bool(rated.any() and paced[rated].all())
