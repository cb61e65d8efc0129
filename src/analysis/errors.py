"""The one exception that unusable input raises."""

from os import PathLike, fspath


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
