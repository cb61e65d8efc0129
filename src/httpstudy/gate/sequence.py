"""Taking pairs of runs and looking after each, until every cell is decided or the time is up."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

import pandas as pd

from analysis import wording
from analysis.design.roles import Role, with_roles
from analysis.errors import DataError
from analysis.estimators.compare import failures, rule
from analysis.estimators.compare.comparison import Comparison
from analysis.runs import read_study
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.pairs import Pairing
from httpstudy.testbed.schedule import Slot
from httpstudy.testbed.store import Row

BASELINE, CANDIDATE = SIDES = 0, 1
_SIDE_NAMES = {BASELINE: "baseline", CANDIDATE: "candidate"}
_MOST_FAILURES_IN_A_ROW = 2  # of the baseline, without which nothing can be judged


class Failure(NamedTuple):
    """Which side failed in which run and why, as a sentence and with the end of its logs."""

    sentence: str
    with_logs: str


class Outcome(NamedTuple):
    """The last look, each side's last failure, and how long an open verdict might still take."""

    comparison: Comparison
    failures: list[Failure]
    seconds_to_settle: float | None


@dataclass(eq=False)
class _Cell:
    """A pairing, and how far it has come."""

    pairing: Pairing
    rows: dict[int, list[Row]]  # of runs.csv, by side
    seconds_per_pair: float
    failures_in_a_row: int = 0
    pairs_wanted: float = 1  # that would probably settle it; 0 once none can or need be taken

    @property
    def pairs_taken(self) -> int:
        repetitions = [int(row["repetition"]) for side in SIDES for row in self.rows[side]]
        return max(repetitions, default=0)

    @property
    def has_pair(self) -> bool:
        """Whether the candidate has a run beside one of the baseline's that did not fail."""
        working = {row["repetition"] for row in self.rows[BASELINE] if not row["failure"]}
        return any(row["repetition"] in working for row in self.rows[CANDIDATE])


class Gate:
    """Takes runs through a recorder, and goes on from those that its study already has.

    `names` are the two sides as they were typed. `judge` compares their runs, with bounds that may
    be looked at after every pair. `say` tells of the progress.
    """

    def __init__(
        self,
        recorder: Recorder,
        pairings: Sequence[Pairing],
        names: Sequence[str],
        judge: Callable[[pd.DataFrame, pd.DataFrame], Comparison],
        say: Callable[[str], None],
    ) -> None:
        self._recorder, self._names, self._judge, self._say = recorder, names, judge, say
        self._cells = []
        for pairing in pairings:
            rows = {side: pairing.among(recorder.store.rows.values(), side) for side in SIDES}
            self._cells.append(_Cell(pairing, rows, seconds_per_pair=pairing.expected_s))

    def run(self, deadline: float) -> Outcome:
        """Measure until a `monotonic` deadline. Every cell gets one pair, whatever the time."""
        for cell in self._cells:
            while not cell.has_pair:
                self._take_pair(cell)
        while True:
            comparison = self._look()
            undecided = [cell for cell in self._cells if cell.pairs_wanted]
            pairs = wording.count(sum(cell.pairs_taken for cell in self._cells), "pair")
            cells = wording.count(len(self._cells), "cell")
            self._say(f"{pairs}: {len(undecided)} of {cells} undecided")
            left_s = deadline - monotonic()
            affordable = [cell for cell in undecided if cell.seconds_per_pair <= left_s]
            if not affordable:
                return self._outcome(comparison)
            self._take_pair(min(affordable, key=lambda cell: cell.pairs_taken))

    def _take_pair(self, cell: _Cell) -> None:
        """Take a run of each side, each with a server process of its own, in a random order."""
        store, began = self._recorder.store, monotonic()
        repetition = cell.pairs_taken + 1
        order = random.Random(f"{store.seed} {store.next_run()}").sample(SIDES, 2)
        if cell.pairing.how == "together":
            self._take_at_once(cell, order, repetition)
        else:
            for side in order:
                self._take_at_once(cell, [side], repetition)
        cell.seconds_per_pair = monotonic() - began

        latest = cell.rows[BASELINE][-1]
        cell.failures_in_a_row = cell.failures_in_a_row + 1 if latest["failure"] else 0
        if cell.failures_in_a_row == _MOST_FAILURES_IN_A_ROW:
            raise DataError(self._failure(BASELINE, latest).with_logs)

    def _take_at_once(self, cell: _Cell, sides: Sequence[int], repetition: int) -> None:
        store, pairing = self._recorder.store, cell.pairing
        slots = [
            Slot(store.next_run(ahead), repetition, pairing.conditions[side], pairing.how)
            for ahead, side in enumerate(sides)
        ]
        for side, row in zip(sides, self._recorder.take(*slots), strict=True):
            cell.rows[side].append(row)

    def _look(self) -> Comparison:
        """Return the comparison of all runs so far, and note how many pairs each cell wants."""
        cell_of = {
            row["run"]: cell for cell in self._cells for side in SIDES for row in cell.rows[side]
        }
        runs = self._runs_to_judge(cell_of)
        comparison = self._judge(self._side_of(runs, BASELINE), self._side_of(runs, CANDIDATE))

        verdicts: dict[_Cell, list[rule.Row]] = {cell: [] for cell in self._cells}
        for verdict in comparison.rows:
            one_run = comparison.given["run"].iloc[verdict.cell.runs[0].place]
            verdicts[cell_of[one_run]].append(verdict)
        for cell, own in verdicts.items():
            cell.pairs_wanted = _pairs_wanted(own)
        return comparison

    def _runs_to_judge(self, cell_of: dict[str, _Cell]) -> pd.DataFrame:
        """Return the gate's runs, with the plan's factors stated and only the values that count.

        A metric counts only in the pairs that were taken for it, since two builds that run at once
        slow each other down.
        """
        store = self._recorder.store
        pairings = [cell.pairing for cell in self._cells]
        runs = read_study(store.folder, skip_bad=True, progress=False).runs
        unshared = {factor for pairing in pairings for factor in pairing.unshared}
        runs = runs[runs["run"].isin(cell_of)].drop(columns=list(unshared))
        metrics = {metric for pairing in pairings for metric in pairing.metrics}
        for metric in metrics - {failures.COUNT}:
            counts = [metric in cell_of[run].pairing.metrics for run in runs["run"]]
            runs[metric] = runs[metric].where(counts) if metric in runs else math.nan
        factors = [factor for factor in store.plan.factors if factor in runs]
        return with_roles(runs, dict.fromkeys(factors, Role.FACTOR))

    def _side_of(self, runs: pd.DataFrame, side: int) -> pd.DataFrame:
        return runs[runs["run"].isin([row["run"] for row in self._rows_of(side)])]

    def _rows_of(self, side: int) -> list[Row]:
        return [row for cell in self._cells for row in cell.rows[side]]

    def _outcome(self, comparison: Comparison) -> Outcome:
        last_failures = []
        for side in SIDES:
            failed = [row for row in self._rows_of(side) if row["failure"]]
            if failed:
                last_failures.append(self._failure(side, failed[-1]))
        wanted_s = sum(cell.pairs_wanted * cell.seconds_per_pair for cell in self._cells)
        can_be_settled = comparison.verdict == rule.INCONCLUSIVE and wanted_s > 0
        return Outcome(comparison, last_failures, wanted_s if can_be_settled else None)

    def _failure(self, side: int, row: Row) -> Failure:
        what = f"The {_SIDE_NAMES[side]}, {self._names[side]}, failed in {row['run']}"
        return Failure(
            sentence=f"{what}: {row['failure'].splitlines()[0]}.",
            with_logs=f"{what}: {self._recorder.complaint(row)}",
        )


def _pairs_wanted(verdicts: Iterable[rule.Row]) -> float:
    """Return how many more pairs would settle a cell's open rows. One regression settles all."""
    wanted = 0.0
    for row in verdicts:
        if row.verdict == rule.REGRESSION:
            return 0
        if row.verdict == rule.INCONCLUSIVE and not math.isnan(row.more):
            wanted = max(wanted, row.more)
    return wanted
