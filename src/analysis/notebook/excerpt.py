"""One run's raw file, for a notebook to show and read."""

import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd

from analysis.checks.flags import failed
from analysis.notebook.display import Code
from analysis.readers.columns import Columns
from analysis.readers.source import MIB, Source
from analysis.runs import RawRuns
from analysis.secrets import MASK, masked

_RUNS_TRIED = 20
_MOST_BYTES = 32 * MIB  # a cell reads its example whole
_MOST_LINES, _LONGEST_LINE = 5, 160
_SEARCHED_FOR_SECRETS = 20_000  # characters of a line, which may be a whole HAR file
# A field in Base64, as which vegeta logs a response's body and its headers, cookies and all.
_ENCODED_FIELD = re.compile(r'(?<=[,"])(?=[a-z]*[A-Z])[A-Za-z][A-Za-z\d+/]{31,}={0,2}(?=[,"]|$)')
# Further down in a file, the lines with these words are shown too, since its reader goes by them.
_KEY_WORDS = {"pmap": ("total",), "perf": ("task-clock", "elapsed")}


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
            name = "per-request log" if self.kind == "requests" else f"{self.kind} file"
            return f"These runs have no {name} to show, so the notebook starts from their table."
        source = Source(self.path, encoding=self.columns.encoding)
        lines = _excerpt(source, _KEY_WORDS.get(self.kind, ()))
        return "\n".join([f"{self.path.name} of {self.run['run']}:", *lines])

    def _repr_html_(self) -> str | None:
        return Code(repr(self))._repr_html_() if self else None


def _excerpt(source: Source, key_words: tuple[str, ...]) -> list[str]:
    """Return a file's first lines that are not blank, then the first later ones with a key word."""
    lines = (line.rstrip() for _, line in source.lines() if line.strip())
    shown = list(islice(lines, _MOST_LINES))
    if len(shown) == _MOST_LINES:
        shown.append("…")
    if key_words:
        key_lines = (line for line in lines if any(word in line for word in key_words))
        shown += islice(key_lines, _MOST_LINES)
    return [_shortened(_without_secrets(line)) for line in shown]


def _without_secrets(line: str) -> str:
    return _ENCODED_FIELD.sub(MASK, masked(line[:_SEARCHED_FOR_SECRETS]))


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"


def find_raw_file(raw: RawRuns | None, kind: str, runs: pd.DataFrame) -> RawFile:
    """Return the file of the first run that did not fail, and has one small enough to read."""
    if raw is None:
        return RawFile(kind)
    for _, run in runs[~failed(runs)].head(_RUNS_TRIED).iterrows():
        path = raw.file(run, kind)
        if path and path.stat().st_size <= _MOST_BYTES:
            return RawFile(kind, path, run, raw.columns)
    return RawFile(kind)
