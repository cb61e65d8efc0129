"""How far one of a gate's cells has come, and what its runs so far suggest."""

import math
import re
from dataclasses import dataclass, field

from analysis.estimators.compare import rule
from httpstudy.gate.pairs import Pairing
from httpstudy.gate.sides import BASELINE, CANDIDATE
from httpstudy.testbed.store import Row

_LEAST_PAIRS = 6  # since fewer would say little of the guards
_UNKNOWN_ROUTE = re.compile(r"status (404|405|501)\b")  # as the client names such a reply


@dataclass(eq=False)
class Progress:
    pairing: Pairing
    rows: dict[int, list[Row]]  # of runs.csv, by side
    seconds_per_pair: float
    failures_in_a_row: int = 0  # of the baseline
    verdicts: list[rule.Row] = field(default_factory=list)  # at the last look
    held_guards: list[rule.Row] = field(default_factory=list)

    @property
    def pairs_taken(self) -> int:
        return max((int(row["repetition"]) for row in self.all_rows), default=0)

    @property
    def all_rows(self) -> list[Row]:
        return self.rows[BASELINE] + self.rows[CANDIDATE]

    @property
    def has_pair(self) -> bool:
        """Whether the candidate has a run beside one of the baseline's that did not fail."""
        working = {row["repetition"] for row in self.rows[BASELINE] if not row["failure"]}
        return any(row["repetition"] in working for row in self.rows[CANDIDATE])

    @property
    def is_new(self) -> bool:
        """Whether the candidate serves a route that the baseline does not know."""
        unknown = [_UNKNOWN_ROUTE.search(row["failure"]) for row in self.rows[BASELINE]]
        is_served = any(not row["failure"] for row in self.rows[CANDIDATE])
        return is_served and bool(unknown) and all(unknown)

    @property
    def has_regressed(self) -> bool:
        return any(row.verdict == rule.REGRESSION for row in self.verdicts)

    @property
    def pairs_wanted(self) -> float:
        """How many more pairs would probably settle it; 0 if none can or need be taken."""
        if self.has_regressed:
            return 0
        return max(_LEAST_PAIRS - self.pairs_taken, 0, *(row.more for row in self._open))

    @property
    def pairs_to_convict(self) -> float:
        """How many more pairs would probably show a regression, or infinity if none looks near."""
        return min((row.more for row in self._open if row.is_suspect), default=math.inf)

    @property
    def _open(self) -> list[rule.Row]:
        undecided = [row for row in self.verdicts if row.verdict == rule.INCONCLUSIVE]
        return [row for row in undecided if not math.isnan(row.more)]
