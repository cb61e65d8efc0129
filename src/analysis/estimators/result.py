"""What all results share: each says itself, draws itself, and gives rows for a table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis.doubts import Doubt, Effect
from analysis.plot import marks
from analysis.plot.palette import look_of
from analysis.wording import WARNING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARED = ("n_runs", "origin", "refit")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """An answer, the runs behind it, and what casts doubt on it.

    Attributes
    ----------
    n_runs : int
        How many runs it rests on. `runs` has them.
    origin : str
        `measured` or `published`.
    labels : tuple of str
        For a result with several estimates, the columns of its rows that say which is which.
    condition : mapping
        If it comes from `fit_each`, the values of the factors that its runs share.
    """

    n_runs: int
    origin: str
    runs: pd.DataFrame
    doubts: tuple[Doubt, ...] = ()  # those that were found on the way to the answer
    labels: tuple[str, ...] = ()
    condition: Mapping[str, Any] = field(default_factory=dict)
    refit: Callable[[Sequence[Hashable]], Any] | None = None  # the answer without these runs

    @cached_property
    def warnings(self) -> tuple[Doubt, ...]:
        """Every doubt about the answer. Each is a string with a `kind`."""
        return self.doubts

    @property
    def sentence(self) -> str:
        """The answer in words, without its warnings."""
        raise NotImplementedError

    def to_row(self) -> dict[str, Any]:
        """Return the answer as one row of a table: every field that is a single value."""
        row = {}
        for name in (each.name for each in fields(self) if each.name not in _SHARED):
            value = getattr(self, name)
            if value is None or isinstance(value, str | int | float):
                row[name] = value
        warnings = "\n".join(self.warnings)
        return row | {"n_runs": self.n_runs, "origin": self.origin, "warnings": warnings}

    def to_rows(self) -> list[dict[str, Any]]:
        """Return a row for each estimate."""
        row = self.to_row()
        return [{"estimate": row.get("estimate")} | row]

    def plot(self, ax: "Axes | None" = None, **look: Any) -> "Axes":
        """Draw the answer.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, the current axes.
        **look
            `color` and `marker`. By default, those of the runs' protocol.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from matplotlib import pyplot  # a command need not wait for matplotlib

        from analysis.plot.axes import plain

        ax = ax or pyplot.gca()
        self._draw(ax, **look_of(self.runs) | look)
        plain(ax)
        return ax

    def _draw(self, ax: "Axes", **look: Any) -> None:
        """Draw each row's estimate and interval on a line of its own."""
        marks.plot_intervals(ax, pd.DataFrame(self.to_rows()), self.labels, **look)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}  # it may hold a lambda, which cannot be pickled

    def __repr__(self) -> str:
        shown = [WARNING + doubt for doubt in self.warnings if doubt.effect is not Effect.NONE]
        return "\n".join([self.sentence, *shown])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Finding(Result):
    """A result that is a table of estimates. `detail` has the finer ones that it rests on."""

    text: str
    table: pd.DataFrame
    detail: pd.DataFrame | None = None
    draw: Callable[..., None] | None = None

    @property
    def sentence(self) -> str:
        return self.text

    def to_rows(self) -> list[dict[str, Any]]:
        return list(self.table.to_dict("records"))

    def _draw(self, ax: "Axes", **look: Any) -> None:
        if self.draw:
            self.draw(ax, **look)
        else:
            super()._draw(ax, **look)
