"""The one exception that unusable input raises, and the warning that doubtful input gets."""

from collections.abc import Iterable
from os import PathLike, fspath
from typing import Any


class DataError(ValueError):
    """Input that cannot give an answer. Reads `file:line: cause`, as far as those are known."""

    def __init__(
        self, cause: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.cause = cause
        self.path = None if path is None else fspath(path)
        self.line = line
        super().__init__(cause, self.path, line)  # all three, so that it survives pickling

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback, since the fault is not in the code."""
        return [f"DataError: {self}"]


class Unanswered(Exception):
    """Ends a notebook that a study cannot answer, and ends it well."""

    def _render_traceback_(self) -> list[str]:
        return ["The cells below rest on an answer, so the notebook ends here."]


# papermill takes an error of this name for a good end. IPython would add a warning to the real one.
Unanswered.__name__ = "SystemExit"


class Caveat(str):
    """A warning in words. Code goes by its `kind`; `runs` indexes the runs at fault, if any."""

    kind: str
    runs: tuple[Any, ...]

    def __new__(cls, text: str, kind: str = "other", runs: Iterable[Any] = ()) -> "Caveat":
        caveat = super().__new__(cls, text)
        caveat.kind, caveat.runs = kind, tuple(runs)
        return caveat

    def __deepcopy__(self, _: Any) -> "Caveat":
        return self  # pandas copies a table's notes at every step

    @classmethod
    def of(cls, text: str) -> "Caveat":
        """A note as a caveat, also one that a user's own table brought as plain text."""
        return text if isinstance(text, cls) else cls(text)
