"""One run's raw file, for a notebook to show and read."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from analysis.display import Code
from analysis.readers.columns import Columns
from analysis.readers.source import MIB, Source
from analysis.runs import RawRuns

_RUNS_TRIED, _LINES, _LETTERS = 20, 5, 160
_MOST_BYTES = 32 * MIB  # a cell reads its example whole
_NAMES = {"requests": "per-request log"}
_ALSO = {"pmap": ("total",), "perf": ("task-clock", "elapsed")}  # the lines that the readers go by


@dataclass(frozen=True, repr=False, eq=False)
class RawFile:
    """A path that shows its first lines, with the `run` that it belongs to. False if none."""

    kind: str
    path: Path | None = None
    run: pd.Series | None = None
    columns: Columns = field(default_factory=Columns)  # the study's, which the readers go by

    def __bool__(self) -> bool:
        return self.path is not None

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        if self.path is None or self.run is None:
            name = _NAMES.get(self.kind, f"{self.kind} file")
            return f"These runs have no {name} to show, so the notebook starts from their table."
        source = Source(self.path, encoding=self.columns.encoding)
        lines = (line.rstrip() for _, line in source.lines())
        head = list(itertools.islice(filter(None, lines), _LINES))
        marks = _ALSO.get(self.kind, ())
        later: Iterable[str] = (n for n in lines if any(m in n for m in marks)) if marks else ()
        more = ["…"] * (len(head) == _LINES)
        shown = [*head, *more, *itertools.islice(later, _LINES)]
        cut = (line if len(line) <= _LETTERS else f"{line[:_LETTERS]}…" for line in shown)
        return "\n".join([f"{self.path.name} of {self.run['run']}:", *cut])

    def _repr_html_(self) -> str | None:
        return Code(repr(self))._repr_html_() if self else None


def find_raw_file(raw: RawRuns | None, kind: str, runs: pd.DataFrame) -> RawFile:
    """The file of the first run that has one and did not fail."""
    usable = runs[runs["failure"].isna()] if "failure" in runs else runs
    for _, run in usable[:_RUNS_TRIED].iterrows():
        if raw and (path := raw.file(run, kind)) and path.stat().st_size <= _MOST_BYTES:
            return RawFile(kind, path, run, raw.columns)
    return RawFile(kind)
