"""Taking pairs of runs and looking after each, until there is a verdict or the time is up."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from time import monotonic
from typing import NamedTuple

import pandas as pd

from analysis import wording
from analysis.design.roles import Role, with_roles
from analysis.errors import DataError
from analysis.estimators.compare import rule
from analysis.estimators.compare.comparison import Comparison
from analysis.runs import read_study
from httpstudy.gate.client_logs import FAR_TAIL, far_tail_s
from httpstudy.gate.criteria import Criteria
from httpstudy.gate.pairs import Pairing
from httpstudy.gate.progress import Progress
from httpstudy.gate.sides import BASELINE, CANDIDATE, ROLES, SIDES, Side
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.schedule import Slot
from httpstudy.testbed.store import Row

_MOST_FAILURES_IN_A_ROW = 2  # of the baseline, without which nothing can be judged
_FIRST_BOUNDS = 4  # pairs, from which a sequence rules out some loss
_NEAR = 8  # a cell goes first if this many more pairs would probably show its regression


class Outcome(NamedTuple):
    """The last look, which is None if every route is new, and the cells that it judged."""

    comparison: Comparison | None
    cells: list[Progress]
    new_routes: list[str]
    failures: list[str]  # each side's last failed run, with the end of its logs on further lines


class Gate:
    """Takes runs through a recorder, and goes on from those that its study already has."""

    def __init__(
        self,
        recorder: Recorder,
        pairings: Sequence[Pairing],
        sides: Sequence[Side],
        criteria: Criteria,
        say: Callable[[str], None],
    ) -> None:
        self._recorder, self._sides, self._criteria, self._say = recorder, sides, criteria, say
        self._far_tail_s = cache(lambda run: far_tail_s(recorder.store.folder / run))
        self._cells = []
        for pairing in pairings:
            rows = {side: pairing.among(recorder.store.rows.values(), side) for side in SIDES}
            self._cells.append(Progress(pairing, rows, seconds_per_pair=pairing.expected_s))

    def run(self, deadline: float, to_the_end: bool) -> Outcome:
        """Measure until a `monotonic` deadline. Every cell gets one pair, whatever the time.

        A regression ends it once the other cells have bounds, unless it is to go `to_the_end`.
        """
        for cell in self._cells:
            while not (cell.has_pair or cell.is_new):
                self._take_pair(cell)
        new_routes = [cell.pairing.name for cell in self._cells if cell.is_new]
        self._cells = [cell for cell in self._cells if not cell.is_new]
        if not self._cells:
            return Outcome(None, [], new_routes, failures=[])
        while True:
            comparison = self._look()
            undecided = [cell for cell in self._cells if cell.pairs_wanted]
            pairs = wording.count(sum(cell.pairs_taken for cell in self._cells), "pair")
            cells = wording.count(len(self._cells), "cell")
            self._say(f"{pairs}: {len(undecided)} of {cells} undecided")
            if comparison.verdict == rule.REGRESSION and not to_the_end:
                undecided = [cell for cell in undecided if cell.pairs_taken < _FIRST_BOUNDS]
            left_s = deadline - monotonic()
            affordable = [cell for cell in undecided if cell.seconds_per_pair <= left_s]
            if not affordable:
                return Outcome(comparison, self._cells, new_routes, self._last_failures())
            self._take_pair(min(affordable, key=_urgency))

    def _take_pair(self, cell: Progress) -> None:
        """Take a run of each side, each with a server process of its own, in a random order."""
        store, began = self._recorder.store, monotonic()
        repetition = cell.pairs_taken + 1
        order = random.Random(f"{store.seed} {store.next_run()}").sample(SIDES, 2)
        if cell.pairing.how == "slices":
            self._take_runs(cell, order, repetition)
        else:
            for side in order:
                self._take_runs(cell, [side], repetition)
        cell.seconds_per_pair = monotonic() - began

        latest = cell.rows[BASELINE][-1]
        cell.failures_in_a_row = cell.failures_in_a_row + 1 if latest["failure"] else 0
        if cell.failures_in_a_row == _MOST_FAILURES_IN_A_ROW and not cell.is_new:
            raise DataError(self._failure(BASELINE, cell, latest))

    def _take_runs(self, cell: Progress, sides: Sequence[int], repetition: int) -> None:
        store, pairing = self._recorder.store, cell.pairing
        slots = [
            Slot(store.next_run(ahead), repetition, pairing.conditions[side], pairing.how)
            for ahead, side in enumerate(sides)
        ]
        for side, row in zip(sides, self._recorder.take(*slots), strict=True):
            cell.rows[side].append(row)

    def _look(self) -> Comparison:
        """Return the comparison of all runs so far, and give each cell its part of it."""
        runs = self._runs_to_judge()
        comparison = self._criteria.judge(self._of(BASELINE, runs), self._of(CANDIDATE, runs))
        names = comparison.given["run"].tolist()
        for cell in self._cells:
            own = {row["run"] for row in cell.all_rows}
            cell.verdicts = _about(own, comparison.rows, names)
            cell.held_guards = _about(own, comparison.held_guards, names)
        return comparison

    def _runs_to_judge(self) -> pd.DataFrame:
        """Return the gate's runs, with their far tail, and with the plan's factors stated."""
        store = self._recorder.store
        runs = read_study(store.folder, skip_bad=True, progress=False).runs
        unshared = {factor for cell in self._cells for factor in cell.pairing.unshared}
        runs = runs.drop(columns=list(unshared))
        if FAR_TAIL not in runs:  # which some other clients print
            runs[FAR_TAIL] = runs["run"].map(self._far_tail_s)
        factors = [factor for factor in store.plan.factors if factor in runs]
        return with_roles(runs, dict.fromkeys(factors, Role.FACTOR))

    def _of(self, side: int, runs: pd.DataFrame) -> pd.DataFrame:
        names = [row["run"] for cell in self._cells for row in cell.rows[side]]
        return runs[runs["run"].isin(names)]

    def _last_failures(self) -> list[str]:
        failures = []
        for side in SIDES:
            failed = [
                (cell, row) for cell in self._cells for row in cell.rows[side] if row["failure"]
            ]
            if failed:
                failures.append(self._failure(side, *failed[-1]))
        return failures

    def _failure(self, side: int, cell: Progress, row: Row) -> str:
        who = f"The {ROLES[side]}, {self._sides[side].name},"
        return (
            f"{who} failed on {cell.pairing.name} in {row['run']}: {self._recorder.complaint(row)}"
        )


def _about(runs: set[str], rows: Sequence[rule.Row], names: Sequence[str]) -> list[rule.Row]:
    """Return the rows whose cell holds these runs. `names` has each run's name at its place."""
    return [row for row in rows if names[row.cell.runs[0].place] in runs]


def _urgency(cell: Progress) -> tuple[float, int]:
    """Return a key that puts first a regression that is nearly shown, and then the fewest pairs."""
    return min(cell.pairs_to_convict, _NEAR + 1), cell.pairs_taken
