"""One change in a history, as a row of its answer."""

import math
from dataclasses import asdict, dataclass
from typing import Any

STEP, DRIFT, TOO_EARLY, NO_CHANGE = "step", "drift", "too early", "no change"
# What a step is put down to.
THE_CODE, THE_SETUP, SAME_COMMIT = "code", "set-up", "same commit"


@dataclass(frozen=True, kw_only=True)
class Change:
    """A step, a drift, or a move in the last points for which it is too early to say.

    Attributes
    ----------
    at, when : str
        The commit (or else the `x`) and the `x` of the first point after a step. For a drift they
        are those of its start.
    estimate, low, high : float or None
        The ratio of after to before, with its 95% bounds. There is none from a level of 0.
    before, after : float
        The two levels, in the metric's unit.
    previous, earliest, latest : str
        The last commit that is surely before a step, and the range of those that may be the first
        after it. For a drift, the range is its span.
    cause : {"code", "set-up", "same commit", ""}
        Only `code` blames a commit. `setup` says what else changed.
    relative_to : str
        The series by which this one was divided, to cancel the noise that they share.
    is_shared : bool
        Whether most other series moved with it.
    undone_at : str
        Where a later step brought the level back.
    span : pair of int
        The points of `earliest` and `latest`.
    """

    y: str
    verdict: str
    at: str
    estimate: float | None
    low: float | None = None
    high: float | None = None
    before: float
    after: float
    direction: str = ""  # `worse` or `better`, where the metric has one
    when: str
    previous: str = ""
    earliest: str
    latest: str
    cause: str = ""
    setup: str = ""
    relative_to: str = ""
    is_shared: bool = False
    undone_at: str = ""
    span: tuple[int, int]

    def overlaps(self, other: "Change") -> bool:
        """Return whether the two are of one kind, and may lie at the same point."""
        is_apart = self.span[1] < other.span[0] or other.span[1] < self.span[0]
        return self.verdict == other.verdict and not is_apart

    def to_row(self) -> dict[str, Any]:
        """Return the change as a table has it."""
        row = asdict(self)
        del row["span"]
        return row


def by_weight(change: Change) -> tuple[bool, bool, bool, bool, float]:
    """Return a key that puts first what still stands, is for the worse, is a step and is large."""
    size = abs(math.log(change.estimate)) if change.estimate else math.inf
    is_open = change.verdict == TOO_EARLY
    is_harmless = bool(change.undone_at) or change.direction == "better"
    is_elsewhere = change.cause in (THE_SETUP, SAME_COMMIT)
    return is_open, is_harmless, is_elsewhere, change.verdict != STEP, -size
