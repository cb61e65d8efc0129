"""Which protocol wins at each file size and round-trip time, and where is that undecided?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.plots import winner as plots
from analysis.questions import thesis
from analysis.questions.crossover import SIZE
from analysis.questions.display import Picture, Table
from analysis.questions.groups import Group, groups, has
from analysis.questions.loads import LoadQuestion
from analysis.questions.networks import RTT, networks_in_order
from analysis.questions.parameters import as_list, level_in
from analysis.questions.question import bounds
from analysis.questions.study import Study
from analysis.stats.crossover import find_crossover
from analysis.stats.factors import levels
from analysis.stats.ratios import pairwise_ratios
from analysis.stats.result import ALPHA
from analysis.stats.sample import origin_of

UNDECIDED = "undecided"


class Winner(LoadQuestion):
    """`results[group]` has a row per network and size, with the newer protocol over the older."""

    name = "winner"
    needs = (
        "loads of files of two or more values of file_size_kb, over two protocols, on two or more "
        "networks or values of rtt_ms, as the plan `winner` records"
    )

    def __init__(self, study: Study, y: str = "", between: Any = "", rtt_ms: Any = "") -> None:
        super().__init__(study, y, rtt_ms=rtt_ms)
        self.results: dict[Group, pd.DataFrame] = {}
        if not has(self.loads, SIZE):
            return
        loads = self.loads.dropna(subset=[SIZE])
        asked = [level_in(loads, "protocol", name) for name in as_list(between)]
        if asked and len(set(asked)) != 2:
            raise DataError(f"between must name two different protocols, not {between!r}")
        self.between = levels(pd.Series(asked) if asked else loads["protocol"])[-2:]
        loads = loads[loads["protocol"].isin(self.between)]
        for group in groups(loads, ["protocol", "network", SIZE], self.y):
            table = pairwise_ratios(group.runs, self.y, "protocol", ["network", SIZE])
            if len(table) and table[["network", SIZE]].nunique().min() > 1:
                self.results[group] = self._judged(table, group.runs)
        self.groups = list(self.results)

    def _judged(self, table: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
        newer_wins = (table["ratio"] < 1) == self.lower_is_better
        winner = newer_wins.map(dict(zip((False, True), self.between, strict=True)))
        table = table.assign(
            rtt_ms=table["network"].map(runs.groupby("network")[RTT].first()),
            estimate=table["ratio"],
            verdict=winner.where(table["p_fdr"] < ALPHA, UNDECIDED),
            place=table["network"].map(networks_in_order(runs).index),
        ).sort_values(["place", SIZE])
        return table[["network", "rtt_ms", SIZE, "estimate", "low", "high", "verdict", "p_fdr"]]

    @property
    def _ratio(self) -> str:
        return " ÷ ".join(map(wording.level, reversed(self.between)))

    def _findings(self) -> Iterator[str]:
        for group, table in self.results.items():
            counts = table["verdict"].value_counts()
            wins = ", ".join(f"{wording.level(p)} wins {counts.get(p, 0)}" for p in self.between)
            ends = wording.listing(
                f"{wording.interval(cell['estimate'], cell['low'], cell['high'])} at "
                f"{wording.condition(cell[['network', SIZE]].to_dict())}"
                for _, cell in table.sort_values("estimate").iloc[[0, -1]].iterrows()
            )
            yield (
                f"{group.title}: of {len(table)} cells, {wins}, and {counts.get(UNDECIDED, 0)} are "
                f"undecided. In {wording.name(self.y)}, {self._ratio} lies between {ends}."
            )
        yield from self._shared_doubts()

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, table in self.results.items():
            for row in table.to_dict("records"):
                cell = {name: row.pop(name) for name in ("network", "rtt_ms", SIZE)}
                yield group.factors | cell, row | {"y": self.y, "origin": origin_of(group.runs)}

    def figure(self) -> Picture | None:
        """The map."""
        if not self.groups:
            return None
        parts = {group.title: table for group, table in self.results.items()}
        caption = f"The winner of each cell, and {self._ratio} in {wording.name(self.y)}."
        return self._picture("map", caption, plots.maps, parts, self.between, self.y)

    def cells(self) -> Table | None:
        """The numbers behind the map."""
        rows = [g.levels | row for g, t in self.results.items() for row in t.to_dict("records")]
        return self._table(f"The ratio in {wording.name(self.y)}, with 95% intervals", rows)

    def beside_thesis(self) -> Table:
        """The thesis's crossover, and the size at which the lead changes on each network."""
        unbounded = {"low": None, "high": None, "verdict": "crossover"}
        rows = [row | unbounded for row in thesis.stated("crossover")]
        quantity = f"crossover in {wording.name(self.y)}, kB"
        for group, table in self.results.items():
            for network, cells in table[table[SIZE] > 0].groupby("network", sort=False):
                if len(cells) < 2:
                    continue
                runs = group.runs[group.runs["network"] == network]
                found = find_crossover(runs, SIZE, self.y, self.between)
                ahead = {"ahead below it": found.below}
                values = bounds(found) | {"verdict": found.verdict} | ahead
                rows.append(thesis.row(quantity, found.origin, f"{group.name}, {network}", values))
        return self._kept(thesis.beside(rows))
