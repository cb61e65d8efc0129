"""What a run's raw files hold beyond its row of the table."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis.errors import DataError
from analysis.readers import reader_of
from analysis.readers.columns import Columns
from analysis.readers.loads import Load
from analysis.readers.requests.lookup import request_log
from analysis.readers.source import Source
from analysis.runs.files import is_beside_the_point
from analysis.runs.load import find_runs

KINDS = ("pmap", "lsof", "perf", "requests", "client")

Row: TypeAlias = pd.Series | Mapping[str, Any] | tuple[Any, ...]


class RawRuns:
    """The raw files of a study. A row of its run table, in any form, is known by its `run`."""

    def __init__(
        self,
        path: str | PathLike[str],
        pattern: str | None = None,
        columns: Mapping[str, str] | str | None = None,
    ) -> None:
        self._columns = Columns.parse(columns)
        study = find_runs(Path(path).expanduser(), pattern, self._columns)
        self._root = study.folder.real
        runs = zip(study.table.get("run", ()), study.files, strict=False)
        self._entries = dict(reversed(list(runs)))  # of a run listed twice, the first counts

    def file(self, row: Row, kind: str) -> Path | None:
        """The run's file of one of KINDS, if the study has it.

        `requests` is a file for `read_requests`, and `client` any output of a load generator.
        """
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
        return next((file.path for file in self._sources(row) if self._is(file, kind)), None)

    def loads(self, row: Row, hosts: Collection[str] = ()) -> list[Load]:
        """Each load of the run. Browsertime's JSON overrides its HAR, as in the run's row."""
        found: list[Load] = []
        for source in self._sources(row):
            with suppress(DataError):  # loading the study has judged the file
                reader = reader_of(source)
                loads = reader.loads(source, hosts) if hasattr(reader, "loads") else []
                if len(loads) == len(found):
                    loads = list(map(_joined, found, loads))
                found = max(loads, found, key=len)
        return found

    def _sources(self, row: Row) -> Iterator[Source]:
        run = getattr(row, "run", None) if isinstance(row, tuple) else row.get("run")
        entries = self._entries.get(run, [])
        for entry in entries:
            if not (entry.refusal or (len(entries) > 1 and is_beside_the_point(entry.name))):
                yield Source(self._root / entry.name)

    def _is(self, source: Source, kind: str) -> bool:
        with suppress(DataError):
            if kind in ("requests", "client") and request_log(source, self._columns):
                return True
        with suppress(DataError):
            place = reader_of(source).__name__.split(".")
            return ("tools" if kind == "client" else kind) in place
        return False


def _joined(one: Load, other: Load) -> Load:
    log, summary = (one, other) if "last_byte_s" in one else (other, one)
    return log | {name: value for name, value in summary.items() if value not in (None, "")}


def response_sizes(path: Path) -> dict[float, float]:
    """Each size's share, in kB, of the successful responses in a HAR or another request log."""
    counts = Counter[float]()
    for rows in request_log(Source(path), Columns()):
        if "bytes" in rows.columns:
            rows = rows.filter(rows["ok"] & rows["bytes"].is_not_null())
            each = rows["requests"].to_numpy() if "requests" in rows.columns else np.ones(len(rows))
            for size, requests in zip(rows["bytes"].to_numpy() / each / 1e3, each, strict=True):
                counts[float(size)] += int(requests)
    if not counts:
        raise DataError("no successful response here has a size", path)
    total = counts.total()
    return {size: count / total for size, count in counts.items()}
