"""The runs of one answer, and the choice of the next."""

import itertools
import math
import random
from collections.abc import Callable
from typing import NamedTuple

from analysis import load_runs
from analysis.stats.search import Finding, locate
from httpstudy.search.steps import Step, judge
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.schedule import Slot

MOST_FAILURES = 3  # steps in a row


class Progress(NamedTuple):
    steps: list[Step]  # those that count
    last_failures: list[Step]  # the failed steps with which the runs end
    finding: Finding

    @property
    def is_stuck(self) -> bool:
        return len(self.last_failures) >= MOST_FAILURES


class _Visit(NamedTuple):
    level: float
    repetition: int


class Curve:
    """`sides` is one condition for a target, and two for a crossover."""

    def __init__(self, recorder: Recorder, sides: list[Condition]) -> None:
        goal = sides[0].search
        assert goal
        self.recorder = recorder
        self.sides = sides
        self.goal = goal
        self.levels = sides[0].levels(without=(goal.factor, goal.between))  # which all runs share
        self._judged: dict[_Visit, Step] = {}

    def advance(self, say: Callable[[str], None], despite_failures: bool = False) -> bool:
        """Take the next step, and return whether there was one."""
        progress = self.progress()
        level = progress.finding.next_level
        runs_after = (len(progress.steps) + 1) * len(self.sides)
        if level is None or runs_after > self.goal.most_runs:
            return False
        if progress.is_stuck and not despite_failures:
            return False
        if self.goal.target and len(progress.last_failures) >= MOST_FAILURES - 1:
            level, _ = self.goal.span  # the lowest tells an overload from a server that is broken
        self._take_step(level, say)
        return True

    def progress(self) -> Progress:
        """Return the steps so far, and what they show.

        Too many failures in a row say nothing of the level, so they do not count.
        """
        steps: list[Step] = []
        last_failures: list[Step] = []
        for failed, group in itertools.groupby(self._all_steps(), lambda step: bool(step.fault)):
            stretch = list(group)
            last_failures = stretch if failed else []
            if len(last_failures) < MOST_FAILURES:
                steps += stretch
        informative = [step for step in steps if not math.isnan(step.value)]
        levels = [step.level for step in informative]
        values = [step.value for step in informative]
        finding = locate(levels, values, self.goal.span, self.goal.width)
        return Progress(steps, last_failures, finding)

    def _take_step(self, level: float, say: Callable[[str], None]) -> None:
        """Take each side's run at a level, in random order, unless it was taken before a stop."""
        store = self.recorder.store
        repetition = 1 + sum(visit.level == level for visit in self._complete_visits())
        taken = self._visits().get(_Visit(level, repetition), {})
        order = list(range(len(self.sides)))
        random.Random(f"{store.seed} {self.levels} {level} {repetition}").shuffle(order)
        for side in order:
            if side in taken:
                continue
            condition = self.sides[side].at(**{self.goal.factor: level})
            (row,) = self.recorder.take(Slot(store.next_run(), repetition, condition))
            failed = f" failed: {row['failure']}" if row["failure"] else ""
            say(f"{row['run']} ({condition}){failed}")

    def _all_steps(self) -> list[Step]:
        """Return every step in the order taken. The study is read only if one is new."""
        visits = self._complete_visits()
        new = [visit for visit in visits if visit not in self._judged]
        if new:
            table = load_runs(self.recorder.store.folder, skip_bad=True, progress=False)
            table = table.set_index("run")
            for visit in new:
                runs = table.loc[visits[visit]]
                self._judged[visit] = judge(self.goal, visit.level, runs, self.recorder)
        return [self._judged[visit] for visit in visits]

    def _complete_visits(self) -> dict[_Visit, list[str]]:
        """Return the runs, in the order of `sides`, of the visits at which every side has one."""
        return {
            visit: [runs[side] for side in sorted(runs)]
            for visit, runs in self._visits().items()
            if len(runs) == len(self.sides)
        }

    def _visits(self) -> dict[_Visit, dict[int, str]]:
        """Return the stored runs by the index of their side, for each visit in the order taken."""
        rows, factor = self.recorder.store.rows, self.goal.factor
        side_of = {
            row["run"]: side
            for side, condition in enumerate(self.sides)
            for row in condition.rows_among(rows.values(), without=[factor])
        }
        visits: dict[_Visit, dict[int, str]] = {}
        for run, row in rows.items():
            if run in side_of:
                visit = _Visit(float(row[factor]), int(row["repetition"]))
                visits.setdefault(visit, {})[side_of[run]] = run
        return visits
