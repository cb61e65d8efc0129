"""What some traffic needs of a server, whether that fits a budget, and how far to trust it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import bundled
from analysis.design.cells import split
from analysis.design.columns import GROUP, has, numbers
from analysis.design.scenarios import LOAD, MEMORY
from analysis.estimators.capacity import Need, cores_needed, descriptors_needed, memory_needed
from analysis.notebook.fitting import fit_each
from analysis.notebook.opening import open_study
from analysis.notebook.parameters import as_number, as_path
from analysis.notebook.study import Study
from analysis.runs import response_sizes
from analysis.topics.resource_costs import TRAFFIC_FACTORS
from analysis.traffic import FIELDS, Traffic, parse_sizes


class _Resource(NamedTuple):
    """How a need is predicted, the `metric` that records it, and that metric's units in one."""

    predict: Callable[[pd.DataFrame, Traffic], Need]
    metric: str
    scale: float


_RESOURCES = {
    "cores": _Resource(cores_needed, "cpu_cores", scale=1),
    "memory": _Resource(memory_needed, MEMORY, scale=1024),
    "descriptors": _Resource(descriptors_needed, "fds", scale=1),
}
_KEYS = [GROUP, "protocol", "resource"]
_ERROR_COLUMNS = [*_KEYS, "estimate", "low", "high", "measured", "error, %"]


def read_traffic(held: Any, pace: Any, requests: Any, sizes_kb: Any, har: Any = "") -> Traffic:
    """Return the traffic that a notebook's parameters describe.

    Parameters
    ----------
    held : float or str
        How many connections are open at a time.
    pace : float or str
        How many are opened each second.
    requests : float or str
        How many requests each one carries.
    sizes_kb : str
        The sizes of the responses, each with its weight, as in `5:70 100:25 1000:5`.
    har : path, optional
        A HAR file or another log of requests, whose sizes are taken instead.

    Returns
    -------
    Traffic
        What `predict_need` takes.
    """
    log = as_path("har", har)
    return Traffic(
        as_number("open_connections", held, least=0),
        as_number("new_connections_per_s", pace, least=0),
        as_number("requests_per_connection", requests, least=1),
        response_sizes(Path(log).expanduser()) if log else parse_sizes(str(sizes_kb)),
    )


def predict_need(runs: pd.DataFrame, traffic: Traffic) -> Need:
    """Predict how much of one resource some traffic needs.

    Cores are a cost per request, per handshake and per kB. Memory and descriptors are lines in the
    open connections. Each repetition gives a prediction by weighted least squares, and the t
    interval comes from how those differ. It does not cover the model's own error, for which see
    `model_errors`.

    Parameters
    ----------
    runs : pandas.DataFrame
        The rows of `cost_runs` for one group, protocol and resource.
    traffic : Traffic
        What `read_traffic` returns.

    Returns
    -------
    Need
        Its `.estimate`, `.low` and `.high` are in its `.unit`. `.outside_measured_range` says where
        the traffic lies beyond the runs.

    Examples
    --------
    >>> runs = pd.DataFrame({"connections": [10, 1000] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs = runs.assign(fds=[18, 1008, 19, 1009, 17, 1007], resource="descriptors")
    >>> predict_need(runs, read_traffic(500, 10, 1, "5")).sentence
    '508 descriptors (95% interval 506 to 510)'
    """
    resource = _RESOURCES[runs["resource"].iloc[0]]
    return resource.predict(runs.drop(columns="resource"), traffic)


def against_budget(needs: pd.DataFrame, cores: Any, memory_mib: Any, fds: Any) -> pd.DataFrame:
    """Judge predicted needs against what a machine has.

    Parameters
    ----------
    needs : pandas.DataFrame
        What `fit_each` made with `predict_need`, for each `Group`, `protocol` and `resource`.
    cores, memory_mib, fds : float or str
        The budget of cores, of memory in MiB, and of descriptors.

    Returns
    -------
    pandas.DataFrame
        The needs with their `budget`. The `verdict` is `within budget` or `over budget` if the
        whole interval is, and else `undecided`. `first_limit` is the resource of which a group's
        protocol needs the largest share.
    """
    limits = {
        "cores": as_number("cores", cores, least=0.001),
        "memory": as_number("memory_mib", memory_mib, least=1),
        "descriptors": as_number("descriptor_limit", fds, least=1),
    }
    budget = needs["resource"].map(limits).astype(float)
    within = needs["high"].fillna(needs["estimate"]) <= budget
    over = needs["low"].fillna(needs["estimate"]) > budget
    verdict = np.select([within, over], ["within budget", "over budget"], "undecided")

    shares = needs["estimate"] / budget
    tightest = shares.groupby([needs[GROUP], needs["protocol"]], observed=True).transform("idxmax")
    return needs.assign(verdict=verdict, budget=budget, first_limit=tightest.map(needs["resource"]))


def model_errors(study: Study, costs: pd.DataFrame) -> pd.DataFrame:
    """Return the prediction for each mix of traffic that was really played, beside what it took.

    Parameters
    ----------
    study : Study
        The study whose runs of a mix are taken. For the bundled `thesis`, those of `mix` are.
    costs : pandas.DataFrame
        What `cost_runs` returns.

    Returns
    -------
    pandas.DataFrame
        A row for each mix, `Group`, `protocol` and `resource`, with the prediction as `estimate`,
        `low` and `high`, the mean that was `measured`, and the prediction's `error, %`.
    """
    runs = open_study(example="mix").runs if study.path == bundled.study("thesis") else study.runs
    rows: list[dict[str, Any]] = []
    if has(runs, "protocol", LOAD, *FIELDS):
        for mix, played in split(runs.dropna(subset=list(FIELDS)), [LOAD, *FIELDS]):
            traffic = read_traffic(
                held=mix[LOAD],
                pace=mix["new_connections_per_s"],
                requests=mix["requests_per_connection"],
                sizes_kb=mix["sizes_kb"],
            )
            rows += _errors(fit_each(costs, _KEYS, predict_need, traffic=traffic), played)
    return pd.DataFrame(rows, columns=_ERROR_COLUMNS)


def _errors(needs: pd.DataFrame, played: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each need that the runs of a mix measured under its set-up, with its error."""
    for _, need in needs.iterrows():
        condition = need["result"].condition
        setup = [name for name in condition if name in played and name not in TRAFFIC_FACTORS]
        matched = [*setup, "protocol"]
        alike = played[(played[matched] == need[matched]).all(axis=1)]
        resource = _RESOURCES[need["resource"]]
        measured = numbers(alike, resource.metric).mean() / resource.scale
        if measured > 0:
            error = round(100 * (need["estimate"] / measured - 1))
            yield {**need, "measured": measured, "error, %": error}
