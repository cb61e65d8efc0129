"""The doubt: what a reader or a check finds wrong, and what a verdict must do about it."""

from collections.abc import Hashable, Iterable
from enum import StrEnum
from typing import Any

from analysis.secrets import masked

UPPER_BOUND = "upper bound"  # the kind of doubt, and the verdict, of an estimate that is only that


class Effect(StrEnum):
    """What follows from a doubt."""

    WRONG = "wrong"  # The value was corrected or is unknown, and the answer says so.
    BOUNDED = "bounded"  # Each value may be off by the doubt's `error`, so intervals widen.
    UNLIKE = "unlike"  # The runs are not alike, so none is called better or free of regression.
    POSSIBLE = "possible"  # It could matter, and is shown only where it changes the answer.
    NONE = "none"  # The method allows for it. It is kept in tables, and never shown.


# The effect of each kind of doubt. Any other kind could matter.
EFFECTS = {
    "failed runs": Effect.WRONG,
    "fell back": Effect.WRONG,
    "left out": Effect.WRONG,
    "no interval": Effect.WRONG,
    "not held": Effect.WRONG,
    UPPER_BOUND: Effect.WRONG,
    "refused": Effect.WRONG,
    "rounding": Effect.BOUNDED,
    "unlike sides": Effect.UNLIKE,
    "assumption": Effect.NONE,
    "blocked": Effect.NONE,
    "missing cells": Effect.NONE,
    "tool": Effect.NONE,
    "tools": Effect.NONE,
}


class Doubt(str):
    """A warning in words, which is also a record that code can act on.

    Attributes
    ----------
    kind : str
        What was found, such as `drift`. Code goes by this, and never by the words.
    runs : tuple
        The index labels of the runs that it touches. With none, it touches all.
    metrics : tuple of str
        The metrics that it touches. With none, it touches all.
    effect : Effect
        What follows for a verdict. By default it is the usual effect of the kind.
    error : float
        For the effect `bounded`, how far a value may be off, in its metric's unit.
    """

    kind: str
    runs: tuple[Hashable, ...]
    metrics: tuple[str, ...]
    effect: Effect
    error: float

    def __new__(
        cls,
        text: str,
        kind: str = "other",
        runs: Iterable[Hashable] = (),
        *,
        metrics: Iterable[str] = (),
        effect: Effect | None = None,
        error: float = 0,
    ) -> "Doubt":
        doubt = super().__new__(cls, masked(text))
        doubt.kind = kind
        doubt.runs = tuple(runs)
        doubt.metrics = tuple(metrics)
        doubt.effect = effect or EFFECTS.get(kind, Effect.POSSIBLE)
        doubt.error = error
        return doubt

    @classmethod
    def of(cls, text: str) -> "Doubt":
        """Return `text` as a doubt, also if it is a plain string."""
        return text if isinstance(text, cls) else cls(text)

    def reworded(self, text: str) -> "Doubt":
        """Return the same doubt in other words."""
        return Doubt(
            text, self.kind, self.runs, metrics=self.metrics, effect=self.effect, error=self.error
        )

    def touches(self, metric: str) -> bool:
        """Return whether the doubt bears on `metric`."""
        return not self.metrics or metric in self.metrics

    def __deepcopy__(self, _: Any) -> "Doubt":
        return self  # pandas copies a table's notes at every step


def are_unlike(doubts: Iterable[Doubt], metric: str) -> bool:
    """Return whether one of the doubts forbids a favourable verdict on `metric`."""
    return any(doubt.effect is Effect.UNLIKE and doubt.touches(metric) for doubt in doubts)


def possible_error(doubts: Iterable[Doubt], metric: str) -> float:
    """Return how far the doubts allow a value of `metric` to be off, in the metric's unit."""
    bounding = (doubt for doubt in doubts if doubt.effect is Effect.BOUNDED)
    return max((doubt.error for doubt in bounding if doubt.touches(metric)), default=0.0)
