"""What a run's raw files hold beyond its row of the table."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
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
from analysis.readers.split import parts
from analysis.runs.archive import unpacked_until_exit
from analysis.runs.cache import Readings
from analysis.runs.files import Job, is_beside_the_point
from analysis.runs.load import find_runs, jobs_of

KINDS = ("pmap", "lsof", "perf", "requests", "client")

Row: TypeAlias = pd.Series | Mapping[str, Any] | tuple[Any, ...]


class RawRuns:
    """The raw files of a study. A row of its run table, in any form, is known by its `run`."""

    def __init__(
        self,
        path: str | PathLike[str],
        pattern: str | None = None,
        columns: Columns | Mapping[str, str] | str | None = None,
    ) -> None:
        self.columns = Columns.parse(columns)
        self._path = unpacked_until_exit(Path(path).expanduser(), pattern)
        study = find_runs(self._path, pattern, self.columns)
        self._folder = study.folder
        runs = zip(study.table.get("run", ()), jobs_of(study, self.columns), strict=False)
        self._jobs = dict(reversed(list(runs)))  # of a run listed twice, the first counts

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
        for loads in self._loads_by_file(row, hosts):
            if len(loads) == len(found):
                loads = list(map(_joined, found, loads))
            found = max(loads, found, key=len)
        return found

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self._path, self.columns, self._folder)

    def _loads_by_file(self, row: Row, hosts: Collection[str]) -> Iterator[list[Load]]:
        """As loading the study found them, unless other hosts are to count."""
        read = (self._readings.get(self._job(row)) if not hosts else None) or []
        kept = {self._folder.real / f.name: f.reading.values for f in read if f.reading}
        for source in self._sources(row):
            if loads := kept.get(source.path, {}).get("loads"):
                yield loads
                continue
            with suppress(DataError):  # loading the study has judged the file
                reader = reader_of(source)
                yield reader.loads(source, hosts) if hasattr(reader, "loads") else []

    def _job(self, row: Row) -> Job:
        run = getattr(row, "run", None) if isinstance(row, tuple) else row.get("run")
        job = self._jobs.get(run) or self._jobs.get(re.sub(r"#\d+$", "", str(run)))
        return job or Job("", [], None, self.columns)

    def _sources(self, row: Row) -> Iterator[Source]:
        entries = self._job(row).entries
        for entry in entries:
            if not (entry.refusal or (len(entries) > 1 and is_beside_the_point(entry.name))):
                yield Source(self._folder.real / entry.name, encoding=self.columns.encoding)

    def _is(self, source: Source, kind: str) -> bool:
        with suppress(DataError):
            if kind in ("requests", "client") and request_log(source, self.columns):
                return True
        with suppress(DataError):
            if parts(source):
                return kind == "client"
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
