"""The exception that unusable input raises, and the one that ends a notebook early."""

from os import PathLike, fspath

from analysis.secrets import masked


class DataError(ValueError):
    """Input that cannot give an answer. It reads `file:line: cause`, as far as those are known.

    It is a `ValueError`. A notebook shows it as one line, with no traceback.

    Parameters
    ----------
    cause : str
        What is wrong, and if possible what to do about it.
    path : path, optional
        The file in which it was found.
    line : int, optional
        The line of that file, counted from 1.

    Attributes
    ----------
    cause : str
    path : str or None
    line : int or None

    Examples
    --------
    >>> print(DataError("expected an RSS column; record with pmap -x", "pmap.txt", 41))
    pmap.txt:41: expected an RSS column; record with pmap -x
    """

    def __init__(
        self, cause: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.cause = masked(cause)  # it may quote a line of a log or a plan
        self.path = None if path is None else fspath(path)
        self.line = line
        super().__init__(self.cause, self.path, line)  # all three, so that it survives pickling

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        return f"{place}: {self.cause}" if place else self.cause

    def _render_traceback_(self) -> list[str]:
        """Return what Jupyter shows in place of a traceback, since the code is not at fault."""
        return [f"DataError: {self}"]


class Unanswered(Exception):
    """Ends a notebook that a study cannot answer, and ends it well."""

    def _render_traceback_(self) -> list[str]:
        return ["The cells below rest on an answer, so the notebook ends here."]


# papermill takes an error of this name for a good end. IPython would add a warning to the real one.
Unanswered.__name__ = "SystemExit"
