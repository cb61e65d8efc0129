"""What `compare` returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.design.direction import Direction
from analysis.doubts import Doubt
from analysis.estimators.compare import failures, fairness, matching, sentences
from analysis.estimators.compare.goals import Goal, Guards
from analysis.estimators.compare.rule import INCONCLUSIVE, REGRESSION, WORST_FIRST, Row
from analysis.estimators.compare.sentences import metric_name
from analysis.estimators.result import Result
from analysis.plot.losses import Loss, plot_losses

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DIFFERENCES = ["difference", "difference_low", "difference_high"]
_COLUMNS = [
    *["metric", "baseline", "candidate", "ratio", "low", "high", "verdict"],
    *["n_baseline", "n_candidate", "more", *_DIFFERENCES, "note"],
]
_MOST_DRAWN, _LONGEST_NAME = 60, 70
_PAIRED_AWAY = ("busy machine", "drift", "dependence", "blocked")  # these only widen a sequence


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """A candidate against its baseline.

    Attributes
    ----------
    verdict : str
        `regression`, `no regression` or `inconclusive`.
    repetitions : int or None
        How many in all would probably settle an inconclusive verdict.
    goals : mapping
        Each metric's direction and tolerance. `y`, `better` and `tolerance` are the first one's.
    guards : Guards
        The further metrics in which a clear loss counts, and why each other one is not judged.
    changed : str
        What is set differently on the two sides, in words.
    """

    y: str
    verdict: str
    better: Direction | None
    tolerance: float
    repetitions: int | None
    changed: str
    sequential: bool
    goals: Mapping[str, Goal]
    guards: Guards
    rows: Sequence[Row]
    held_guards: Sequence[Row]  # which have no part in the verdict
    cell_factors: tuple[str, ...]
    given: pd.DataFrame  # all runs of the baseline, then of the candidate

    @property
    def metrics(self) -> dict[str, Direction | None]:
        """Which way each metric that was asked for is better."""
        return {name: goal.better for name, goal in self.goals.items()}

    @property
    def factors(self) -> tuple[str, ...]:
        """The columns of `table` that name a cell."""
        return self.columns_of(self.cell_factors)

    @staticmethod
    def columns_of(factors: Sequence[str]) -> tuple[str, ...]:
        """Return the factors' columns in `table`. One that would clash ends in an underscore."""
        return tuple(f"{name}_" if name in _COLUMNS else name for name in factors)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each cell and metric.

        It has the cell's `factors`, both geometric means, the candidate's `ratio` to the baseline,
        bounds that hold for all rows together, and a verdict. Where a value is 0 the means are
        plain ones, and their `difference` is given too. Failures have rows of their own. `more` is
        how many further repetitions would settle a row if its estimate and spread stayed: 0 if it
        is decided, NaN if none can, and 1,000 at most.
        """
        return self.table_of(self.rows)

    def table_of(self, rows: Sequence[Row]) -> pd.DataFrame:
        """Return some rows with the columns of `table`."""
        records = []
        for row in rows:
            levels = dict(zip(self.factors, row.cell.levels, strict=True))
            counts = {"n_baseline": len(row.used.baseline), "n_candidate": len(row.used.candidate)}
            records.append(vars(row) | counts | levels)
        table = pd.DataFrame(records, columns=[*self.factors, *_COLUMNS]).astype({"more": float})
        return table if table["difference"].count() else table.drop(columns=_DIFFERENCES)

    @cached_property
    def warnings(self) -> tuple[Doubt, ...]:
        """Every doubt. The health checks are far slower than the verdict, so they wait for this."""
        order = fairness.order_of_sides(self.given, self.rows)
        health = fairness.health_of_sides(self.given, self.rows, self.cell_factors, self.metrics)
        if self.sequential:
            health = [doubt for doubt in health if doubt.kind not in _PAIRED_AWAY]
        return tuple(dict.fromkeys([*self.doubts, *order, *health]))

    def name(self, row: Row) -> str:
        """Return a row's cell in words."""
        return matching.cell_name(row.cell.levels, self.cell_factors)

    def worst_first(self) -> list[Row]:
        """Return the rows from the regressions to the passes, each by the size of the loss."""
        return sorted(self.rows, key=self._badness)

    def _badness(self, row: Row) -> tuple[int, bool, float]:
        loss = (row.ratio - 1) * (row.goal.sign if row.goal else 1)
        size = math.inf if math.isnan(loss) else loss
        return WORST_FIRST.index(row.verdict), row.metric != failures.RUNS, -size

    @property
    def sentence(self) -> str:
        return f"{self.verdict.capitalize()}: {self.reason}"

    @property
    def reason(self) -> str:
        """Why the verdict is what it is, as the sentence goes on after naming it."""
        rows = self.worst_first()
        headline = sentences.headline(rows)
        if self.changed:
            headline += f", from {self.changed}"
        cell = self.name(rows[0]) if self.factors else ""
        parts = [headline, sentences.worst(rows, cell)]
        if self.verdict == INCONCLUSIVE:
            # Whoever takes a sequence's pairs knows better what more of them would cost.
            outlook = "" if self.sequential else sentences.outlook(self.repetitions)
            parts.append(sentences.what_is_open(rows, self.goals, outlook))
        return " ".join(f"{part}." for part in parts)

    @property
    def scope(self) -> str:
        """Which further metrics were guarded, and which were not judged, in words."""
        return sentences.scope(self.guards, self.rows)

    def to_rows(self) -> list[dict[str, Any]]:
        table = self.table.rename(columns={"ratio": "estimate"})
        warnings = "\n".join(self.warnings)
        table = table.assign(y=table["metric"], overall=self.verdict, warnings=warnings)
        return list(table.to_dict("records"))

    def _draw(self, ax: "Axes", **look: Any) -> None:
        """Draw the worst rows, each with its interval and the candidate's single runs."""
        worst = {id(row) for row in self.worst_first()[:_MOST_DRAWN]}
        rows = [row for row in self.rows if id(row) in worst]
        several = len({row.metric for row in rows}) > 1
        plot_losses(ax, [self._loss(row, several) for row in rows], **look)
        ratio = "candidate ÷ baseline"
        label = ratio if several else f"{metric_name(rows[0].metric)}, {ratio}"
        ax.set_xlabel(wording.as_text(label))

    def _loss(self, row: Row, with_metric: bool) -> Loss:
        name = self.name(row)[:_LONGEST_NAME]
        goal = row.goal or Goal("lower", self.tolerance)
        runs = []
        if row.goal and row.baseline > 0:
            runs = [run.values[row.metric] / row.baseline for run in row.used.candidate]
        return Loss(
            name=f"{name}: {metric_name(row.metric)}" if with_metric else name,
            protocol=dict(zip(self.cell_factors, row.cell.levels, strict=True)).get("protocol"),
            ratio=row.ratio,
            low=row.low,
            high=row.high,
            runs=[ratio for ratio in runs if ratio > 0],
            higher_is_better=goal.better == "higher",
            tolerance=goal.tolerance,
            is_regression=row.verdict == REGRESSION,
            note=row.note,
        )
