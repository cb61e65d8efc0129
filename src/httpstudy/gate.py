"""Measuring two builds in pairs, until the verdict on every cell is in or the time is up."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np

from analysis import wording
from analysis.errors import DataError
from analysis.runs.load import load_runs
from analysis.stats.comparison import Comparison
from analysis.stats.failures import COUNT
from analysis.stats.losses import INCONCLUSIVE, REGRESSION
from httpstudy.testbed.measurement import Sitting
from httpstudy.testbed.pairs import Pairing
from httpstudy.testbed.schedule import Slot

SIDES = "baseline", "candidate"
_MOST_FAILURES = 2  # of the baseline in a row


@dataclass
class _Cell:
    pairing: Pairing
    rows: tuple[list[dict[str, str]], list[dict[str, str]]]  # of runs.csv, for each side
    seconds: float  # that a pair takes
    failures: int = 0
    more: float = 1  # pairs that would probably settle it; 0 once none can or need be taken

    @property
    def pairs(self) -> int:
        return max((int(row["repetition"]) for side in self.rows for row in side), default=0)


@dataclass
class Gate:
    """`judge` compares the two sides' runs with bounds that may be looked at after every pair."""

    sitting: Sitting
    pairings: Sequence[Pairing]
    names: Sequence[str]  # of the sides, as they were typed
    judge: Callable[..., Comparison]
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        rows = self.sitting.store.rows.values()
        self.cells = [
            _Cell(each, (each.among(rows, 0), each.among(rows, 1)), each.expected_s)
            for each in self.pairings
        ]

    def run(self, deadline: float) -> Comparison:
        """Every cell gets one pair, whatever the time. After that, only undecided ones get more."""
        for cell in self.cells:
            while not _has_pair(cell):
                self._take(cell)
        while True:
            found = self._look()
            waiting = [cell for cell in self.cells if cell.more]
            self.say(
                f"{wording.count(sum(cell.pairs for cell in self.cells), 'pair')}: "
                f"{len(waiting)} of {wording.count(len(self.cells), 'cell')} undecided"
            )
            if not (waiting := [c for c in waiting if monotonic() + c.seconds <= deadline]):
                return found
            self._take(min(waiting, key=lambda cell: cell.pairs))

    @property
    def seconds_to_settle(self) -> float:
        return sum(cell.more * cell.seconds for cell in self.cells)

    def _take(self, cell: _Cell) -> None:
        """Each run has a server process of its own, and chance says which side goes first."""
        store, pairing, began = self.sitting.store, cell.pairing, monotonic()
        repetition = cell.pairs + 1
        order = random.Random(f"{store.seed} {store.next_run()}").sample((0, 1), 2)
        for sides in [order] if pairing.how == "together" else [order[:1], order[1:]]:
            slots = [
                Slot(store.next_run(ahead), repetition, pairing.conditions[side], pairing.how)
                for ahead, side in enumerate(sides)
            ]
            for side, row in zip(sides, self.sitting.take(*slots), strict=True):
                cell.rows[side].append(row)
        cell.seconds = monotonic() - began
        cell.failures = cell.failures + 1 if cell.rows[0][-1]["failure"] else 0
        if cell.failures == _MOST_FAILURES:
            raise DataError(self._complaint(0, cell.rows[0][-1]))

    def failures(self) -> list[str]:
        """Each side's last failed run, with the end of its logs."""
        last = {
            side: row
            for cell in self.cells
            for side in (0, 1)
            for row in cell.rows[side]
            if row["failure"]
        }
        return [self._complaint(*found) for found in last.items()]

    def _complaint(self, side: int, row: dict[str, str]) -> str:
        who = f"The {SIDES[side]}, {self.names[side]},"
        return f"{who} failed in {row['run']}: {self.sitting.complaint(row)}"

    def _look(self) -> Comparison:
        runs = load_runs(self.sitting.store.folder, skip_bad=True, progress=False)
        owner = {row["run"]: cell for cell in self.cells for side in cell.rows for row in side}
        runs = runs[runs["run"].isin(owner)].copy()
        for metric in {name for each in self.pairings for name in each.metrics} - {COUNT}:
            sound = [metric in owner[run].pairing.metrics for run in runs["run"]]
            runs[metric] = runs[metric].where(sound) if metric in runs else np.nan
        runs = runs.drop(columns=[*{name for each in self.pairings for name in each.unshared}])
        names = ({row["run"] for cell in self.cells for row in cell.rows[side]} for side in (0, 1))
        found = self.judge(*(runs[runs["run"].isin(side)] for side in names))
        table = found.table
        homes = [id(owner[found.given["run"].iloc[each.old[0]]]) for each in found.cells]
        more = table["more"].where(table["verdict"] == INCONCLUSIVE).groupby(homes).max().fillna(0)
        more = more.mask((table["verdict"] == REGRESSION).groupby(homes).any(), 0)
        for cell in self.cells:
            cell.more = more.get(id(cell), 0)
        return found


def _has_pair(cell: _Cell) -> bool:
    working = {row["repetition"] for row in cell.rows[0] if not row["failure"]}
    return any(row["repetition"] in working for row in cell.rows[1])
