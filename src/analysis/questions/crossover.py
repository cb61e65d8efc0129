"""At which file size does one protocol overtake the other?"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.plots import crossover as plots
from analysis.plots.sweep import sweeps
from analysis.questions import thesis
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, first_recorded, groups, has, sweeping
from analysis.questions.parameters import as_list, level_in
from analysis.questions.question import RATES, TIMES, Question, bounds
from analysis.questions.study import Study
from analysis.stats import crossover as method
from analysis.stats.cost import Cost, fit_cost, interpolations
from analysis.stats.factors import levels
from analysis.stats.means import cell_means
from analysis.stats.result import ALPHA
from analysis.stats.sample import require_columns
from analysis.wording import WARNING

SIZE = "file_size_kb"


class Crossover(Question):
    """`results[group]` is where the two values of `by` change places in `y` along `x`."""

    name = "crossover"

    def __init__(
        self,
        study: Study,
        y: str = "",
        between: Any = "",
        x: str = SIZE,
        by: str = "protocol",
        better: Any = "",
    ) -> None:
        super().__init__(study)
        typed = [name for name in (y, x, by) if name not in ("", SIZE, "protocol")]
        require_columns(study.runs, typed)
        self.x, self.by, self.y = x, by, y or first_recorded(study.runs, RATES + TIMES)
        self.results: dict[Group, method.Crossover] = {}
        runs = sweeping(study.runs, [x, by], self.y)
        if runs.empty:
            return
        pair = self._pair(runs, as_list(between))
        for group in groups(runs[runs[by].isin(pair)], [by, x], self.y, by):
            arguments = group.runs, x, self.y, pair, by
            found = self._attempt(
                group.name, method.find_crossover, *arguments, better=better or None
            )
            if found:
                self.results[group] = found
        self.groups = list(self.results)

    def _pair(self, runs: pd.DataFrame, typed: list[Any]) -> list[Any]:
        """The user's two, else HTTP/2 and HTTP/3, else the last two."""
        if typed:
            if len(typed) != 2:
                raise DataError(f"between must name two values of {self.by}, not {len(typed)}")
            return [level_in(runs, self.by, level) for level in typed]
        present = levels(runs[self.by])
        pair = ["h2", "h3"] if {"h2", "h3"} <= set(present) else present[-2:]
        if others := [wording.level(level) for level in present if level not in pair]:
            self._refusals.append(f"Not compared: {wording.listing(others)}. Choose with between.")
        return pair

    @property
    def needs(self) -> str:
        return (
            f"runs with {self.y} for two values of {self.by}, both at two or more values of "
            f"{self.x} and otherwise alike, and three or more repetitions for an interval"
        )

    def _findings(self) -> Iterator[str]:
        for group, found in self.results.items():
            yield f"{group.title}: {found.sentence}"
            yield from self._doubts(found)

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, found in self.results.items():
            for crossing in [crossing._asdict() for crossing in found.crossings] or [{}]:
                yield group.factors, found.to_row() | crossing

    @cached_property
    def _metrics(self) -> list[str]:
        wanted = dict.fromkeys([self.y, "goodput_mb_per_s", "memory_delta_kib"])
        return [metric for metric in wanted if any(has(g.runs, metric) for g in self.groups)]

    def curves(self) -> Picture | None:
        """The metric, goodput and memory against size."""
        names = wording.listing(map(wording.name, self._metrics))
        caption = f"The {names} against {wording.name(self.x)}. Bars are 95% intervals of means."
        parts = {group.title: group.runs for group in self.groups}
        return self._picture("curves", caption, sweeps, parts, self.x, self._metrics, self.by)

    def means(self) -> Table | None:
        """The numbers behind the curves."""
        rows = [
            group.levels | row
            for group in self.groups
            for row in cell_means(
                group.runs[group.runs[self.y] > 0], [self.by, self.x], self.y, log=True
            )
            .join(
                group.runs.groupby([self.by, self.x])[self._metrics[1:]].mean(), [self.by, self.x]
            )
            .rename(columns={"mean": self.y, "n": "runs"})
            .to_dict("records")
        ]
        return self._table(f"Means; that of {self.y} is geometric, with its 95% interval", rows)

    def figure(self) -> Picture | None:
        """The ratio of the two curves, with the crossover."""
        caption = "The ratio of the two curves with its 95% band. Dots are single repetitions."
        tables = (result.table for result in self.results.values())
        if any((t["lead"].isna() & ((t["low"] > 1) | (t["high"] < 1))).any() for t in tables):
            caption += " A lead must allow for the number of sizes, so it takes more than the band."
        parts = {group.title: (group.runs, found) for group, found in self.results.items()}
        return self._picture("ratio", caption, plots.ratios, parts, self.by)

    def ratios(self) -> Table | None:
        """The numbers behind the ratio's figure."""
        rows = [
            group.levels | row
            for group, found in self.results.items()
            for row in found.table.reset_index().to_dict("records")
        ]
        if not rows:
            return None
        first, second = map(wording.level, self.results[self.groups[0]].between)
        caption = f"{second} ÷ {first} in {self.y}; a lead allows for the number of sizes"
        return self._table(caption, rows)

    @cached_property
    def _costs(self) -> dict[Group, tuple[pd.DataFrame, dict[Any, Cost]]]:
        """Per group, the runs with their `seconds` per request, and each series' model."""
        is_rate = self.y in ("requests_per_s", "connections_per_s")
        if self.x != SIZE or not (is_rate or wording.unit(self.y) == "s"):
            return {}
        costs = {}
        for group in self.groups:
            runs = group.runs[(group.runs[self.y] > 0) & (group.runs[SIZE] > 0)]
            runs = runs.assign(seconds=1 / runs[self.y] if is_rate else runs[self.y])
            costs[group] = (
                runs,
                {
                    series: fit_cost(rows[SIZE], rows["seconds"], rows.get("repetition"))
                    for series, rows in runs.groupby(self.by)
                },
            )
        return costs

    def cost_figure(self) -> Picture | None:
        """Time per request against size, with the cost model."""
        parts = {group.title: fitted for group, fitted in self._costs.items()}
        caption = "Time per request against file size. The lines are the cost model."
        return self._picture("cost", caption, plots.costs, parts, SIZE, self.by)

    def cost_model(self) -> Text | None:
        """Each series' fixed and per-byte cost, where they meet, and whether the model fits."""
        if self.groups and not self._costs:
            return Text("The cost model applies to a request rate or a time against file size.")
        paragraphs = []
        for group, (runs, models) in self._costs.items():
            terms = " ".join(_cost_sentence(series, cost) for series, cost in models.items())
            size = Cost.meets(*models.values())
            meeting = "The two costs do not meet inside the sizes tried."
            if size and runs[SIZE].min() <= size <= runs[SIZE].max():
                meeting = f"The two costs meet at {wording.number(size)} kB."
            paragraphs.append(f"{group.title}: {terms} {meeting}")
            paragraphs += filter(None, (_misfit(series, cost) for series, cost in models.items()))
        return Text(*paragraphs) if paragraphs else None

    def beside_thesis(self) -> Table:
        """What the thesis states, what its four printed rates give, and this study's answers."""
        rows = thesis.stated(self.name)
        quantity = rows[0]["quantity"]
        rows += [
            thesis.row(quantity, "published", f"its four rates, {axes}", {"estimate": at})
            for axes, at in _thesis_interpolations().items()
        ]
        for group, found in self.results.items():
            alike = self.x == SIZE and self.y in RATES and set(found.between) == {"h2", "h3"}
            pair = wording.listing(map(wording.level, found.between))
            name = quantity if alike else f"crossover of {self.y} over {self.x}, {pair}"
            values = bounds(found) | {"verdict": found.verdict}
            rows.append(thesis.row(name, found.origin, group.name, values))
        return self._kept(thesis.beside(rows))

    def thesis_figure(self) -> Picture:
        """The thesis's four printed rates, joined in two ways."""
        found = _thesis_interpolations()
        sizes = found["on log axes"], found["on linear axes"]
        figure = plots.interpolations(
            thesis.printed("file_size"), SIZE, "connections_per_s", *sizes
        )
        return self._shown(
            "thesis", "The thesis's four published rates on two kinds of axes.", figure
        )


def _thesis_interpolations() -> dict[str, float]:
    return interpolations(
        thesis.printed("file_size").pivot_table("connections_per_s", SIZE, "protocol")
    )


def _cost_sentence(series: Any, cost: Cost) -> str:
    def scaled(term: tuple[float, float | None, float | None], scale: float, unit: str) -> str:
        estimate, low, high = term
        return wording.interval(estimate * scale, low and low * scale, high and high * scale, unit)

    return (
        f"{wording.level(series)} takes {scaled(cost.fixed_s, 1e3, 'ms')} per request plus "
        f"{scaled(cost.per_kb_s, 1e6, 'µs')} per kB."
    )


def _misfit(series: Any, cost: Cost) -> str:
    if cost.lack_of_fit_p is None:
        return (
            f"{WARNING}The model's fit to {wording.level(series)} cannot be tested; that takes "
            "three or more sizes and repeated runs."
        )
    if cost.lack_of_fit_p >= ALPHA:
        return ""
    return (
        f"{WARNING}The model misses the means of {wording.level(series)} by up to "
        f"{cost.worst_miss:.0%} (lack of fit, {wording.p_value(cost.lack_of_fit_p)}), so go by the "
        "ratio's crossover."
    )
