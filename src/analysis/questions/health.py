"""Can these runs be trusted, and do the answers survive without the doubtful ones?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from analysis import wording
from analysis.plots import health as plots
from analysis.questions.anova import Anova
from analysis.questions.crossover import Crossover
from analysis.questions.descriptors import Descriptors
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, has
from analysis.questions.memory import Memory
from analysis.questions.question import Question, usual_metric
from analysis.questions.saturation import Saturation
from analysis.questions.study import Study
from analysis.stats.factors import design_factors
from analysis.stats.flags import failed, listed_by_condition, numbers
from analysis.stats.health import Check, study_checks
from analysis.stats.health.noise import deviations, noise_checks
from analysis.stats.sample import origin_of, require_columns
from analysis.wording import WARNING

_MEMORY = "memory_delta_kib"
# The flags that do not bear on a question, and so are no reason to leave a run out of it.
_ASKED: dict[type[Question], tuple[str, ...]] = {
    Memory: ("client as the limit", "warm-up"),
    Descriptors: ("client as the limit", "warm-up", "memory growth"),
    Crossover: ("memory growth",),
    Saturation: ("memory growth",),
    Anova: ("memory growth",),
}
_CLOSE = 0.05  # an estimate that moves less than this has held, however narrow its interval


class Health(Question):
    """`checks` has every check, passed ones too, each with the metric that it looked at."""

    name = "health"
    needs = "runs"

    def __init__(self, study: Study, y: str = "") -> None:
        super().__init__(study)
        runs = study.runs
        require_columns(runs, [y] if y else [])
        usable = runs[~failed(runs)]
        main = y or usual_metric(usable)
        self._cell = design_factors(runs, main)
        # Runs with no traffic are judged by their memory.
        measured = numbers(usable, main).notna()
        parts = {_MEMORY: usable[~measured]} if not y else {}
        parts = {main: usable[measured]} | {m: rows for m, rows in parts.items() if m != main}
        self._parts = {m: rows.dropna(subset=[m]) for m, rows in parts.items() if has(rows, m)}
        self.checks = [("", check) for check in study_checks(runs, usable, self._cell)] + [
            (metric, check)
            for metric, rows in self._parts.items()
            for check in noise_checks(rows, self._cell, metric)
        ]
        self.groups = [Group({}, runs)] if len(runs) else []

    def _with(self, verdict: str) -> list[Check]:
        return [check for _, check in self.checks if check.verdict == verdict]

    def _findings(self) -> Iterator[str]:
        runs = self.study.runs
        warned, passed, unchecked = map(self._with, ("warning", "passed", "not checked"))
        flagged = {run for check in warned for run in check.flagged}
        size = wording.count(len(runs), f"{origin_of(runs)} run")
        yield (
            f"Of {len(self.checks)} checks on {size}, "
            f"{len(passed)} passed, {len(warned)} gave a warning and {len(unchecked)} could not be "
            f"made. Runs flagged, and kept in every answer: {len(flagged):,}."
        )
        yield from (WARNING + check.warning for check in warned if check.name != "failed runs")

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for metric, check in self.checks:
            yield {"check": check.name, "metric": metric}, {
                "verdict": check.verdict,
                "observed": check.observed,
                "next_step": check.next_step,
                "runs_flagged": len(check.flagged),
            }  # fmt: skip

    def overview(self) -> Table | None:
        """Every check, with what it observed."""
        rows = [
            {"check": f"{check.name} in {metric}" if metric else check.name}
            | {"verdict": check.verdict, "runs flagged": len(check.flagged)}
            | {"observed": check.observed}
            for metric, check in self.checks
        ]
        return self._table("Every check", rows)

    def figure(self) -> Picture | None:
        """Each run's distance from its condition, in the order taken."""
        parts = {}
        for metric, rows in self._parts.items():
            if len(table := deviations(rows, self._cell, metric)):
                title = f"{wording.name(metric)} ({origin_of(rows)})"
                parts[title] = table.join(rows.filter(["protocol"]))
        grouped = any(listed_by_condition(rows, self._cell) for rows in self._parts.values())
        order = "as the table lists them" if grouped else "in the order taken"
        caption = f"Each run's distance from the median of its condition, {order}."
        return self._picture("order", caption, plots.over_time, parts, grouped)

    @cached_property
    def _retests(self) -> pd.DataFrame:
        rows = []
        for question, harmless in _ASKED.items():
            checks = [c for c in self._with("warning") if c.name not in (*harmless, "failed runs")]
            flagged = list({run for check in checks for run in check.flagged})
            first = question(self.study)
            if any(group.runs.index.isin(flagged).any() for group in first.groups):
                rest = question(replace(self.study, runs=self.study.runs.drop(flagged)))
                rows += _side_by_side(first, rest)
        return pd.DataFrame(rows)

    def survival(self) -> Text:
        """Whether the other notebooks' answers hold without the flagged runs."""
        if self._retests.empty:
            return Text("No answer rests on a flagged run.")
        outcomes = self._retests["outcome"].value_counts()
        changed = self._retests[self._retests["outcome"] != "holds"]
        return Text(
            f"Without the flagged runs, {outcomes.get('holds', 0)} of "
            f"{wording.count(len(self._retests), 'answer')} hold.",
            *(
                f"{WARNING}In {row.notebook}, the answer for {row.answer} {row.outcome}."
                for row in changed.itertuples()
            ),
        )

    def retests(self) -> Table | None:
        """Each answer with and without the flagged runs."""
        return self._table("Answers with all runs, and without the flagged ones", self._retests)


def _side_by_side(first: Question, rest: Question) -> list[dict[str, Any]]:
    later = list(rest._rows())
    answers = list(first._rows())
    varying = pd.DataFrame([labels for labels, _ in answers]).nunique(dropna=False) > 1
    rows = []
    for labels, before in answers:
        shown = {name: value for name, value in labels.items() if varying[name] and pd.notna(value)}
        matches = [values for others, values in later if shown.items() <= others.items()]
        after = min(matches, key=lambda values: _distance(before, values), default=None)
        rows.append(
            {"notebook": first.name, "answer": wording.condition(shown) or "all runs"}
            | {"all runs": _in_short(before), "without": _in_short(after)}
            | {"outcome": _outcome(before, after)}
        )
    return rows


def _distance(before: Any, after: Any) -> float:
    return float(abs((after["estimate"] or 0) - (before["estimate"] or 0)))


def _in_short(answer: Any) -> str:
    if answer is None:
        return "no answer"
    estimate = "" if answer["estimate"] is None else wording.number(round(answer["estimate"], 4))
    return f"{answer.get('verdict', '')} {estimate}".strip()


def _outcome(before: Any, after: Any) -> str:
    """An answer holds if its verdict does, and its estimate stays close or inside its interval."""
    if after is None:
        return "is lost, as too few runs are left"
    if before.get("verdict") != after.get("verdict"):
        return "changes its verdict"
    old, new, low, high = (
        before["estimate"],
        after["estimate"],
        before.get("low"),
        before.get("high"),
    )
    if old is None or new is None or "low" not in before:
        return "holds"
    inside = low is not None and low <= new <= high
    return (
        "holds" if inside or abs(new - old) <= _CLOSE * abs(old) + 1e-3 else "leaves its interval"
    )
