"""What does my traffic need of each protocol, and which limit does it meet first?"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled, wording
from analysis.plots import capacity as plots
from analysis.questions.costs import Costs, costs_in
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import has
from analysis.questions.parameters import as_number, as_path
from analysis.questions.question import Question, bounds
from analysis.questions.study import Study, open_study
from analysis.runs.detail import response_sizes
from analysis.stats.capacity import Need
from analysis.stats.factors import split
from analysis.traffic import FIELDS, Traffic, parse_sizes
from analysis.wording import WARNING

_MEASURED_AS = {
    "cores": ("cpu_cores", 1),
    "memory": ("memory_delta_kib", 1024),
    "descriptors": ("fds", 1),
}


class Capacity(Question):
    """`results[costs][resource]` is what the traffic needs of one set-up and protocol."""

    name = "capacity"
    needs = (
        "runs that open a connection per request, with connections, file_size_kb and the "
        "server's CPU; add idle runs for memory, and runs on reused connections for accuracy"
    )

    def __init__(
        self,
        study: Study,
        *,
        open_connections: Any = 1500,
        new_connections_per_s: Any = 50,
        requests_per_connection: Any = 10,
        sizes_kb: Any = "5:70 100:25 1000:5",
        har: Any = "",
        cores: Any = 1,
        memory_mib: Any = 256,
        descriptor_limit: Any = 1024,
    ) -> None:
        super().__init__(study)
        recorded = as_path("har", har)
        self.traffic = Traffic(
            as_number("open_connections", open_connections, least=0),
            as_number("new_connections_per_s", new_connections_per_s, least=0),
            as_number("requests_per_connection", requests_per_connection, least=1),
            response_sizes(Path(recorded).expanduser()) if recorded else parse_sizes(str(sizes_kb)),
        )
        self.budget = {
            "cores": as_number("cores", cores, least=0.001),
            "memory": as_number("memory_mib", memory_mib, least=1),
            "descriptors": as_number("descriptor_limit", descriptor_limit, least=1),
        }
        needs = {costs: self._needs(costs, self.traffic) for costs in costs_in(study.runs)}
        self.results = {costs: found for costs, found in needs.items() if found}
        self.groups = list(dict.fromkeys(costs.group for costs in self.results))

    def _needs(self, costs: Costs, traffic: Traffic) -> dict[str, Need]:
        found = {
            resource: self._attempt(f"{_name(costs)}, {resource}", estimate, runs, traffic)
            for resource, (estimate, runs) in costs.resources.items()
        }
        return {resource: need for resource, need in found.items() if need}

    def _first(self, needs: dict[str, Need]) -> tuple[str, list[str]]:
        """The resource that takes most of its budget, and those whose intervals reach it."""
        first = max(needs, key=lambda name: needs[name].estimate / self.budget[name])
        least = (needs[first].low or needs[first].estimate) / self.budget[first]
        close = [n for n in needs if (needs[n].high or 0) / self.budget[n] >= least and n != first]
        return first, close

    def _verdict(self, resource: str, need: Need) -> str:
        if (need.high or need.estimate) <= self.budget[resource]:
            return "within budget"
        low = need.estimate if need.low is None else need.low
        return "over budget" if low > self.budget[resource] else "undecided"

    def _findings(self) -> Iterator[str]:
        traffic, level = self.traffic, wording.level
        cores, memory, descriptors = map(level, self.budget.values())
        yield (
            f"Predicted for {level(traffic.open_connections)} open connections, and "
            f"{level(traffic.new_connections_per_s)} new ones a second with "
            f"{level(traffic.requests_per_connection)} requests each, of "
            f"{wording.number(traffic.mean_size_kb)} kB on average. The budget is cores {cores}, "
            f"memory {memory} MiB and descriptors {descriptors}."
        )
        for costs, needs in self.results.items():
            first, close = self._first(needs)
            share = needs[first].estimate / self.budget[first]
            rivals = f", though it may be {' or '.join(close)}" if close else ""
            unknown = [resource for resource in self.budget if resource not in needs]
            amounts = wording.listing(need.sentence for need in needs.values())
            yield (
                f"{_name(costs)} needs {amounts}. "
                f"The first limit is {first}, at {share:.0%} of the budget{rivals}."
                + (f" The study does not tell of {wording.listing(unknown)}." if unknown else "")
            )
            if outside := [f"for {r}, {why}" for r, need in needs.items() for why in need.outside]:
                yield f"{WARNING}Outside the measured range: {'; '.join(outside)}."
        yield WARNING + self._accuracy()
        if doubts := len(self._run_doubts):
            warnings = wording.count(doubts, "warning")
            yield f"{WARNING}The runs behind these costs carry {warnings}, listed further down."

    @cached_property
    def _run_doubts(self) -> list[str]:
        return [
            text
            for costs, needs in self.results.items()
            for resource, need in needs.items()
            for text in self._doubts(need, f"{_name(costs)}, {resource}")
        ]

    def doubts(self) -> Text | None:
        """The warnings of the runs that the costs come from."""
        return Text(*self._run_doubts or ["They carry no warning."]) if self.groups else None

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for costs, needs in self.results.items():
            for resource, need in needs.items():
                labels = costs.group.factors | {"protocol": costs.protocol, "resource": resource}
                yield labels, need.to_row() | {
                    "verdict": self._verdict(resource, need),
                    "budget": self.budget[resource],
                    "first_limit": self._first(needs)[0],
                    "outside_measured_range": "; ".join(need.outside),
                }  # fmt: skip

    def figure(self) -> Picture | None:
        """Each need as a share of its budget."""
        panels: dict[str, dict[str, dict[str, Need]]] = {}
        for costs, needs in self.results.items():
            panels.setdefault(f"{costs.group.name} (predicted)", {})[costs.protocol] = needs
        caption = "What the traffic needs, as a share of the budget, with 95% intervals."
        return self._picture("budget", caption, plots.shares, panels, self.budget)

    def amounts(self) -> Table | None:
        """The numbers behind the figure."""
        rows = [
            costs.group.levels
            | {"protocol": costs.protocol, "unit": need.unit}
            | bounds(need)
            | {"budget": self.budget[resource], "verdict": self._verdict(resource, need)}
            | {"measured range": "outside" if need.outside else "inside"}
            for costs, needs in self.results.items()
            for resource, need in needs.items()
        ]
        return self._table("What the traffic needs, predicted from the study's costs", rows)

    @cached_property
    def _errors(self) -> pd.DataFrame:
        """Predictions for every mix that was really played, beside what it took."""
        runs = self.study.runs
        if self.study.path == bundled.study("thesis"):
            runs = open_study(example="mix").runs
        if not has(runs, "protocol", "connections", *FIELDS):
            return pd.DataFrame()
        rows = []
        for mix, played in split(runs.dropna(subset=list(FIELDS)), ["connections", *FIELDS]):
            held, pace, requests, sizes = mix.values()
            traffic = Traffic(float(held), float(pace), float(requests), parse_sizes(str(sizes)))
            for costs in self.results:
                rows += _beside(costs, self._needs(costs, traffic), played)
        return pd.DataFrame(rows)

    def _accuracy(self) -> str:
        if self._errors.empty:
            return (
                "The intervals leave out the model's own error, which is not checked for this "
                "study; add a scenario in the mode mix to its plan."
            )
        errors = self._errors.groupby("resource", sort=False)["error, %"].agg(["min", "max"])
        spans = wording.listing(
            f"{low:+.0f}% to {high:+.0f}% in {name}" for name, (low, high) in errors.iterrows()
        )
        return (
            "The intervals leave out the model's own error. Against real runs of a mix that it was "
            f"not fitted on, it was off by {spans}; below zero, it predicted too little."
        )

    def check(self) -> Text | None:
        """How far the predictions were from real runs of a mix."""
        return Text(self._accuracy()) if self.groups else None

    def errors(self) -> Table | None:
        """The numbers behind the check."""
        return self._table("Predictions beside the mean of real runs of the mix", self._errors)


def _name(costs: Costs) -> str:
    return f"{costs.group.name}, {wording.level(costs.protocol)}".removeprefix("all runs, ")


def _beside(costs: Costs, needs: dict[str, Need], played: pd.DataFrame) -> list[dict[str, Any]]:
    for factor, value in (costs.group.factors | {"protocol": costs.protocol}).items():
        if factor not in ("scenario", "connections", "file_size_kb") and factor in played:
            played = played[played[factor] == value]
    rows = []
    for resource, need in needs.items():
        column, scale = _MEASURED_AS[resource]
        if has(played, column) and (measured := played[column].mean() / scale):
            rows.append(
                costs.group.levels
                | {"protocol": costs.protocol, "resource": resource, "predicted": need.estimate}
                | {"low": need.low, "high": need.high, "measured": measured}
                | {"error, %": round(100 * (need.estimate / measured - 1))}
            )
    return rows
