"""What a given traffic needs of a server, from the costs that a study measured."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis import wording
from analysis.stats.interval import Interval, mean_and_error, t_bounds
from analysis.stats.result import Result
from analysis.stats.sample import Sample, take_sample
from analysis.traffic import Traffic

_CPU, _MEMORY, _SIZE = "cpu_s_per_request", "memory_delta_kib", "file_size_kb"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Need(Result):
    """An amount of one resource. It says where it goes beyond what was measured."""

    unit: str
    estimate: float
    low: float | None
    high: float | None
    outside_measured_range: str

    @property
    def sentence(self) -> str:
        if self.unit == "descriptors" and self.low is not None and self.high is not None:
            bounds = f"{self.low:,.0f} to {self.high:,.0f}"
            return f"{self.estimate:,.0f} descriptors (95% interval {bounds})"
        return wording.interval(self.estimate, self.low, self.high, self.unit)


def _sample(runs: pd.DataFrame, y: str) -> Sample:
    cell = [name for name in ("scenario", "fresh", "connections", _SIZE) if name in runs]
    return take_sample(runs, y, cell, unset_is_level=True)


def _predict(
    sample: Sample, values: pd.Series, terms: Mapping[str, tuple[pd.Series | float, float]]
) -> Interval:
    """Fit `values` on each term's column, and add up each coefficient times the term's amount.

    Every repetition gives its own prediction, and the interval comes from how those differ.
    """
    rows = sample.rows
    design = pd.DataFrame({name: column for name, (column, _) in terms.items()}, rows.index)
    matrix = design.to_numpy(float)
    amounts = np.array([amount for _, amount in terms.values()])
    # Dividing by each condition's mean gives all conditions' relative errors the same weight.
    typical = values.groupby([design[name] for name in design]).transform("mean").abs()
    weights = 1 / typical.clip(lower=max(typical.max() * 1e-3, 1e-12)).to_numpy()

    def predicted(at: np.ndarray) -> float:
        weighted = matrix[at] * weights[at, None], (values.to_numpy() * weights)[at]
        return float(np.linalg.lstsq(*weighted)[0] @ amounts)

    blocks = rows.groupby("repetition").indices.values() if "repetition" in rows else []
    each = [predicted(at) for at in blocks if np.linalg.matrix_rank(matrix[at]) == len(terms)]
    if len(each) < 2:
        sample.warn("no interval", "No interval: that takes two or more complete repetitions.")
        return Interval(max(predicted(np.arange(len(rows))), 0))
    estimate, se, df = mean_and_error(each)
    low, high = t_bounds(estimate, se, df)
    return Interval(max(estimate, 0), max(low or 0, 0), max(high or 0, 0))


def _need(sample: Sample, unit: str, found: Interval, outside: list[str]) -> Need:
    beyond = "; ".join(outside)
    if beyond:
        sample.warn("range", f"The {unit} lie outside the measured range: {beyond}.")
    shared = found._asdict() | sample.shared_fields()
    return Need(unit=unit, outside_measured_range=beyond, **shared)


def cores_needed(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """CPU is a cost per request, per handshake and per kB. `fresh` marks reconnecting runs."""
    sample = _sample(runs, _CPU)
    rows, rate = sample.rows, traffic.requests_per_s
    terms: dict[str, tuple[pd.Series | float, float]] = {"request": (1.0, rate)}
    outside = []
    if rows["fresh"].nunique() > 1:
        terms["handshake"] = rows["fresh"], traffic.new_connections_per_s
    elif traffic.requests_per_connection > 1:
        outside.append("no run reuses connections, so each request is charged a handshake")
    if rows.groupby("fresh")[_SIZE].nunique().max() > 1:
        terms["kB"] = rows[_SIZE], rate * traffic.mean_size_kb
    smallest, largest = rows[_SIZE].min(), rows[_SIZE].max()
    beyond = sum(w for size, w in traffic.sizes_kb.items() if not smallest <= size <= largest)
    if beyond:
        span = " to ".join(dict.fromkeys(map(wording.level, (smallest, largest))))
        outside.append(f"{100 * beyond:.3g}% of the responses are not of the {span} kB measured")
    found = _predict(sample, rows[_CPU], terms)
    if "cpu_cores" in rows and (found.estimate or 0) > (most := rows["cpu_cores"].max()):
        outside.append(f"no run used more than {most:.2f} cores")
    return _need(sample, "cores", found, outside)


def _line(
    connections: pd.Series, held: pd.Series, traffic: Traffic
) -> tuple[dict[str, tuple[pd.Series | float, float]], list[str]]:
    """The terms of a line through the `held` runs, and whether the traffic lies beyond them."""
    terms: dict[str, tuple[pd.Series | float, float]] = {
        "connection": (connections * held, traffic.open_connections)
    }
    if connections[held].nunique() > 1:
        terms["fixed"] = held, 1.0
    most = connections[held].max()
    beyond = f"no run held more than {wording.level(most)} connections"
    return terms, [beyond] if traffic.open_connections > most else []


def memory_needed(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """The idle runs' line at the open connections, plus what the `fresh` runs took for working."""
    sample = _sample(runs, _MEMORY)
    rows = sample.rows
    terms, outside = _line(rows["connections"], ~rows["fresh"], traffic)
    if rows["fresh"].any():
        terms["working"] = rows["fresh"], float(traffic.requests_per_s > 0)
    elif traffic.requests_per_s:
        outside.append("memory was measured only on idle connections")
    return _need(sample, "MiB", _predict(sample, rows[_MEMORY] / 1024, terms), outside)


def descriptors_needed(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """The line of descriptors, at the open connections."""
    sample = _sample(runs, "fds")
    rows = sample.rows
    terms, outside = _line(rows["connections"], rows["connections"] >= 0, traffic)
    return _need(sample, "descriptors", _predict(sample, rows["fds"], terms), outside)
