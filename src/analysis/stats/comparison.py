"""What `compare` returns, in words and as a figure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import Caveat
from analysis.stats import failures, matching
from analysis.stats.cells import Cell
from analysis.stats.direction import Direction
from analysis.stats.losses import INCONCLUSIVE, PASSED, REGRESSION
from analysis.stats.marks import HIGHLIGHT, INK, looks
from analysis.stats.planning import MOST_REPETITIONS
from analysis.stats.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = (
    "metric", "baseline", "candidate", "ratio", "low", "high", "verdict", "n_baseline",
    "n_candidate", "more", "difference", "difference_low", "difference_high", "note",
)  # fmt: skip
SHARES = {failures.REQUESTS: "share of failed requests", failures.RUNS: "share of failed runs"}
_MOST_DRAWN = 60
_PAIRED_AWAY = ("busy machine", "drift", "dependence", "blocked")  # these only widen the bounds


def metric_name(metric: str) -> str:
    """A row's metric as a sentence calls it."""
    return SHARES.get(metric) or wording.name(metric)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """A candidate against its baseline. `y` and `better` are those of the first of `metrics`.

    `table` has a row for each cell and metric: the cell's `factors`, both geometric means, the
    candidate's `ratio` to the baseline, bounds that hold for all rows together, and a verdict.
    Where a value is 0 the means are plain ones, and their `difference` is given too. Failures
    have rows of their own. `more` is how many further repetitions would settle a row if its
    estimate and spread stayed: 0 if it is decided, NaN if none can, and 1,000 at most.
    `repetitions` is how many in all would probably settle an inconclusive verdict.
    """

    y: str
    verdict: str
    better: Direction
    tolerance: float
    repetitions: int | None
    changed: str
    sequential: bool
    metrics: Mapping[str, Direction]
    factors: tuple[str, ...]
    table: pd.DataFrame
    given: pd.DataFrame  # all runs of the baseline, then of the candidate
    cells: Sequence[Cell]  # each row's places in `given`
    cell_factors: tuple[str, ...]  # `factors` as the runs name them, should `table` need the name
    notes: tuple[Caveat, ...]
    warnings: tuple[Caveat, ...] = field(init=False)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The health checks take far longer than the verdict, so they wait until asked for."""
            if name != "warnings":
                raise AttributeError(name)
            cells = zip(self.table["metric"], self.cells, strict=True)
            found = matching.doubts(self.given, self.cell_factors, self.metrics, list(cells))
            found = [text for text in found if not (self.sequential and text.kind in _PAIRED_AWAY)]
            return vars(self).setdefault(name, tuple(dict.fromkeys([*self.notes, *found])))

    @cached_property
    def pairs(self) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        """For each row of `table`, all of its cell's runs: the baseline's and the candidate's."""
        return [(self.given.iloc[cell.old], self.given.iloc[cell.new]) for cell in self.cells]

    def name(self, row: Mapping[Any, Any]) -> str:
        """A row's cell in words."""
        return matching.named([tuple(row[name] for name in self.factors)], self.cell_factors)

    def worst_first(self) -> pd.DataFrame:
        """The table from its regressions to its passes, each by the size of the loss."""
        table = self.table
        higher = table["metric"].map(self.metrics.get) == "higher"
        loss = (table["ratio"] - 1).mask(higher, 1 - table["ratio"]).fillna(math.inf)
        rank = table["verdict"].map([REGRESSION, INCONCLUSIVE, PASSED].index)
        return table.iloc[np.lexsort((-loss, table["metric"] != failures.RUNS, rank))]

    @property
    def sentence(self) -> str:
        table, limit = self.worst_first(), f"{100 * self.tolerance:g}%"
        rows = table[table["verdict"] == self.verdict]
        cells = wording.count(self._count(table), "cell")
        own = [metric_name(y) for y in rows["metric"].unique() if y in self.metrics]
        others = [
            SHARES.get(y, "number of failed requests")
            for y in rows["metric"].unique()
            if y not in self.metrics
        ]
        if self.verdict == REGRESSION:
            said = [f"has a higher {name}" for name in others]
            said += [f"is worse by more than {limit} in {wording.listing(own)}"] * bool(own)
            where = f"in {self._count(rows):,} of {cells}"
            headline = f"Regression: {where}, the candidate {wording.listing(said)}"
        elif self.verdict == PASSED:
            metrics = wording.listing(own)
            headline = f"No regression: over {cells}, any loss in {metrics} is within {limit}"
        else:
            said = [f"a loss of more than {limit} in {wording.listing(own)}"] * bool(own)
            said += [f"a rise in the {name}" for name in others]
            headline = (
                f"Inconclusive: over {cells}, {' or '.join(said)} is neither shown nor ruled out"
            )
        parts = [headline + (f", from {self.changed}." if self.changed else ".")]
        parts.append(self._worst(rows.iloc[0].to_dict()))
        if self.verdict == INCONCLUSIVE:
            parts.append(self._ruled_out(rows) + self._outlook(rows))
        return " ".join(parts)

    def _count(self, rows: pd.DataFrame) -> int:
        return len({id(self.cells[at]) for at in rows.index})

    def _worst(self, row: Mapping[Any, Any]) -> str:
        subject = f"The worst, {self.name(row)}," if self.factors else "The candidate"
        metric = row["metric"]
        if metric == failures.RUNS or (row["note"] and math.isnan(row["baseline"])):
            return f"{f'In {self.name(row)}, ' if self.factors else 'Here '}{_lack(row)}."
        if metric == failures.REQUESTS:
            old, new = (wording.number(100 * row[side]) for side in ("baseline", "candidate"))
            return f"{subject} fails {new}% of its requests, and the baseline {old}%."
        name = f"'s {metric_name(metric)}" if self.table["metric"].nunique() > 1 else ""
        if math.isnan(row["low"]) and not math.isnan(row.get("difference", math.nan)):
            bounds = (row[f"difference{end}"] for end in ("", "_low", "_high"))
            change = wording.interval(*bounds, unit=wording.unit(metric))  # type: ignore[misc]
            return f"{subject} differs from the baseline{name} by {change} a run."
        ratio = wording.interval(row["ratio"], row["low"], row["high"])
        return f"{subject} has {ratio} times the baseline{name}."

    def _ruled_out(self, rows: pd.DataFrame) -> str:
        bounded = []
        for y, way in self.metrics.items():
            own = rows[rows["metric"] == y]
            losses = 1 - own["low"] if way == "higher" else own["high"] - 1
            most = np.ceil(1000 * losses.max(skipna=False)) / 1000 if len(own) else self.tolerance
            if most < (1 if way == "higher" else 1000):
                name = f" in {metric_name(y)}" * (len(self.metrics) > 1)
                bounded.append(f"{100 * most:,g}%{name}")
        if not bounded:
            return "No size of loss is ruled out yet"
        return f"A loss of more than {' or '.join(bounded)} is ruled out"

    def _outlook(self, rows: pd.DataFrame) -> str:
        if stuck := self._count(rows[rows["more"].isna()]):
            return f"; {wording.count(stuck, 'cell')} cannot pass with failed or missing runs."
        if self.sequential:
            return "."  # whoever takes the pairs knows better what `more` would cost
        if self.repetitions and self.repetitions <= MOST_REPETITIONS:
            return f"; about {self.repetitions:,} repetitions in all would settle it."
        return (
            f"; not even {MOST_REPETITIONS:,} repetitions are likely to settle it, as the loss is "
            "too near the tolerance for this noise."
        )

    def to_rows(self) -> list[dict[str, Any]]:
        table = self.table.assign(
            y=self.table["metric"], overall=self.verdict, warnings="\n".join(self.warnings)
        )
        table.insert(len(self.factors) + 1, "estimate", table.pop("ratio"))
        return list(table.to_dict("records"))

    def _draw(self, ax: "Axes", **look: Any) -> None:
        """The worst rows, each with its interval and the candidate's single runs."""
        table = self.worst_first()[:_MOST_DRAWN].sort_index()
        protocols = looks(list(table["protocol"].dropna().unique()) if "protocol" in table else [])
        several, names = table["metric"].nunique() > 1, []
        for at, (place, row) in enumerate(table.to_dict("index").items()):
            mark, metric = protocols.get(row.get("protocol"), look), row["metric"]
            color = mark["color"]
            names.append(self.name(row)[:70] + f": {metric_name(metric)}" * several)
            if metric in self.metrics and row["baseline"] > 0:
                cell = self.cells[place].used(f"y:{metric}")
                runs = cell.columns[f"y:{metric}"][cell.new] / row["baseline"]
                runs = runs[runs > 0]
                ax.plot(runs, [at] * len(runs), "|", color=color, label="single run", gid="key")
            ax.hlines(at, row["low"], row["high"], color=color, linewidth=1.2)
            if 0 < row["ratio"] < np.inf:
                fill = color if row["verdict"] == REGRESSION else "white"
                ax.plot(row["ratio"], at, mark["marker"], color=color, mfc=fill)
            else:
                text = row["note"] or f"ratio {row['ratio']:g}, off the scale"
                ax.text(1, at, f" {text}", va="center", size=7)
        ax.axvline(1, color=INK, linewidth=0.7, linestyle="--")
        ax.set_xscale("log")
        higher = table["metric"].map(self.metrics.get).eq("higher").to_numpy()
        limits = 1 + np.where(higher, -self.tolerance, self.tolerance)
        left, right = ax.get_xlim()
        ends = min(left, limits.min() / 1.05), max(right, limits.max() * 1.05)
        ax.barh(
            range(len(table)), np.where(higher, *ends) - limits, 1, limits, color=HIGHLIGHT,
            linewidth=0, zorder=0, label=f"loss over {100 * self.tolerance:g}%",
        )  # fmt: skip
        ax.set_yticks(range(len(table)), map(wording.as_text, names), size=7)
        ax.set(xlim=ends, ylim=(len(table) - 0.5, -0.5))
        metric = "" if several else f"{metric_name(table['metric'].iloc[0])}, "
        ax.set_xlabel(wording.as_text(f"{metric}candidate ÷ baseline"))


def _lack(row: Mapping[Any, Any]) -> str:
    if row["metric"] == failures.RUNS:
        return str(row["note"]).replace(" of ", " of the candidate's ", 1)
    return f"the {metric_name(row['metric'])} has {row['note']}"
