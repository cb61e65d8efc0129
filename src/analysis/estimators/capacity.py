"""What a given traffic needs of a server, from the costs that a study measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.held import count_held
from analysis.checks.sample import Sample, take_sample
from analysis.design.columns import REPETITION, numbers
from analysis.estimators.result import Result
from analysis.stats.intervals import Interval, Mean
from analysis.stats.linear_costs import costs_per_block, fit_costs
from analysis.traffic import Traffic

_CPU, _MEMORY, _SIZE = "cpu_s_per_request", "memory_delta_kib", "file_size_kb"
_KIB_PER_MIB = 1024
# A condition whose mean is near 0 weighs as if it had this share of the largest mean.
_LEAST_SHARE, _LEAST_MEAN = 1e-3, 1e-12


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Need(Result):
    """An amount of one resource.

    Attributes
    ----------
    unit : {"cores", "MiB", "descriptors"}
    estimate, low, high : float
        The amount, and its 95% bounds, which may be None. They do not cover the model's error.
    outside_measured_range : str
        How the traffic goes beyond what was measured. It is empty if it does not.
    """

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


class _Term(NamedTuple):
    """Something that has a cost: how much of it each run had, and how much the traffic has."""

    in_runs: pd.Series
    in_traffic: float


def cores_needed(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """Return the cores that the traffic needs, from a cost per request, per handshake and per kB.

    The column `fresh` marks the runs that opened a connection for each request.
    """
    sample = _sample(runs, _CPU)
    rows = sample.rows
    terms = [_Term(pd.Series(1.0, rows.index), traffic.requests_per_s)]
    outside = []
    if rows["fresh"].nunique() > 1:
        terms.append(_Term(rows["fresh"], traffic.new_connections_per_s))
    elif traffic.requests_per_connection > 1:
        outside.append("no run reuses connections, so each request is charged a handshake")
    if rows.groupby("fresh")[_SIZE].nunique().max() > 1:
        terms.append(_Term(rows[_SIZE], traffic.requests_per_s * traffic.mean_size_kb))
    outside += _sizes_beyond(rows[_SIZE], traffic)

    cores = _predict(sample, rows[_CPU], terms)
    most_used = numbers(rows, "cpu_cores").max()
    if cores.estimate is not None and cores.estimate > most_used:
        outside.append(f"no run used more than {most_used:.2f} cores")
    return _need(sample, "cores", cores, outside)


def memory_needed(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """Return the idle runs' line at the open connections, plus what `fresh` runs took to work."""
    sample = _sample(runs, _MEMORY)
    count_held(sample, _MEMORY, among=~sample.rows["fresh"])
    rows = sample.rows
    idle = ~rows["fresh"]
    terms = _line_in_connections(rows["connections"], idle, traffic)
    outside = _connections_beyond(rows.loc[idle, "connections"], traffic)
    if rows["fresh"].any():
        terms.append(_Term(rows["fresh"], 1.0 if traffic.requests_per_s > 0 else 0.0))
    elif traffic.requests_per_s:
        outside.append("memory was measured only on idle connections")
    return _need(sample, "MiB", _predict(sample, rows[_MEMORY] / _KIB_PER_MIB, terms), outside)


def descriptors_needed(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """Return the line of descriptors, at the open connections."""
    sample = _sample(runs, "fds")
    count_held(sample, "fds")
    connections = sample.rows["connections"]
    terms = _line_in_connections(connections, connections.notna(), traffic)
    outside = _connections_beyond(connections, traffic)
    return _need(sample, "descriptors", _predict(sample, sample.rows["fds"], terms), outside)


def _sample(runs: pd.DataFrame, y: str) -> Sample:
    cell = [name for name in ("scenario", "fresh", "connections", _SIZE) if name in runs]
    return take_sample(runs, y, cell, unset_is_level=True)


def _line_in_connections(connections: pd.Series, held: pd.Series, traffic: Traffic) -> list[_Term]:
    """Return the terms of a line through the `held` runs. One count gives it no fixed cost."""
    terms = [_Term(connections * held.astype(float), traffic.open_connections)]
    if connections[held].nunique() > 1:
        terms.append(_Term(held, 1.0))
    return terms


def _connections_beyond(measured: pd.Series, traffic: Traffic) -> list[str]:
    if traffic.open_connections > measured.max():
        return [f"no run held more than {wording.level(measured.max())} connections"]
    return []


def _sizes_beyond(measured: pd.Series, traffic: Traffic) -> list[str]:
    smallest, largest = measured.min(), measured.max()
    shares = [share for size, share in traffic.sizes_kb.items() if not smallest <= size <= largest]
    if not any(shares):
        return []
    span = wording.level(smallest)
    if largest > smallest:
        span += f" to {wording.level(largest)}"
    return [f"{100 * sum(shares):.3g}% of the responses are not of the {span} kB measured"]


def _predict(sample: Sample, measured: pd.Series, terms: Sequence[_Term]) -> Interval:
    """Return the sum of each term's fitted cost times its amount in the traffic, and at least 0.

    Every repetition gives its own prediction, and the interval comes from how those differ.
    """
    in_runs = np.column_stack([term.in_runs.to_numpy(float) for term in terms])
    in_traffic = np.array([term.in_traffic for term in terms])
    values = measured.to_numpy()
    means = measured.groupby(list(in_runs.T)).transform("mean").abs()
    typical = means.clip(lower=max(_LEAST_SHARE * means.max(), _LEAST_MEAN)).to_numpy()

    blocks = []
    if REPETITION in sample.rows:
        blocks = list(sample.rows.groupby(REPETITION, observed=True).indices.values())
    complete = [block for block in blocks if np.linalg.matrix_rank(in_runs[block]) == len(terms)]
    if len(complete) < 2:
        sample.warn("no interval", "No interval: that takes two or more complete repetitions.")
        prediction = Interval.of(fit_costs(in_runs, values, typical) @ in_traffic)
    else:
        predictions = costs_per_block(in_runs, values, typical, complete) @ in_traffic
        prediction = Mean.of(predictions).interval()
    return Interval.of(*prediction.floats().clip(min=0))


def _need(sample: Sample, unit: str, amount: Interval, outside: Sequence[str]) -> Need:
    assert amount.estimate is not None
    beyond = "; ".join(outside)
    if beyond:
        sample.warn("range", f"The {unit} lie outside the measured range: {beyond}.")
    return Need(
        unit=unit,
        estimate=amount.estimate,
        low=amount.low,
        high=amount.high,
        outside_measured_range=beyond,
        **sample.shared_fields(),
    )
