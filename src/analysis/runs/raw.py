"""What a run's raw files hold beyond its row of the table."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis import bundled
from analysis.errors import DataError
from analysis.readers import reader_of
from analysis.readers.columns import Columns
from analysis.readers.loads import Load
from analysis.readers.reading import SAMPLERS, Reading
from analysis.readers.requests.lookup import request_log
from analysis.readers.source import Source
from analysis.readers.split import parts
from analysis.runs.archive import unpacked_until_exit
from analysis.runs.cache import ReadingsCache
from analysis.runs.find import find_runs
from analysis.runs.run_files import Job, is_passed_over
from analysis.runs.samples import refuse_bare_memory, sampled_reading

KINDS = ("pmap", "lsof", "perf", "requests", "client")

Row: TypeAlias = pd.Series | Mapping[str, Any] | tuple[Any, ...]

_NUMBER_IN_FILE = re.compile(r"#\d+$")  # of a run that shares its file with others
_BYTES_PER_KB = 1e3


class RawRuns:
    """The raw files of a study. A row of its run table, in any form, is known by its `run`.

    Parameters
    ----------
    path, pattern, columns
        As they were given to `load_runs`.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        pattern: str | None = None,
        columns: Columns | Mapping[str, str] | str | None = None,
    ) -> None:
        self.columns = Columns.parse(columns)
        self._path = unpacked_until_exit(bundled.locate(fspath(path)).expanduser(), pattern)
        inventory = find_runs(self._path, pattern, self.columns)
        self._folder = inventory.folder
        self._jobs: dict[object, Job] = {}
        if inventory.has_files:
            for run, job in zip(inventory.table["run"], inventory.jobs(self.columns), strict=True):
                self._jobs.setdefault(run, job)  # of a run that is listed twice, the first counts

    def file(self, row: Row, kind: str) -> Path | None:
        """Return the run's file of one kind, or None if the study does not have it.

        Parameters
        ----------
        row
            A row of the run table.
        kind : {"pmap", "lsof", "perf", "requests", "client"}
            `requests` is a file for `read_requests`, and `client` any output of a load generator.
        """
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
        for source in self._sources(row):
            if self._is_of_kind(source, kind):
                return source.path
        return None

    def sampled(self, row: Row) -> list[Reading]:
        """Return the run's samples of memory and descriptors, from the most exact tool on."""
        readings = []
        for source in self._sources(row):
            try:
                reading = sampled_reading(source, self.columns)
            except DataError:  # loading the study has judged the file
                continue
            if reading:
                refuse_bare_memory(source, reading)
                readings.append(reading)
        return sorted(readings, key=lambda reading: SAMPLERS.index(reading.kind))

    def loads(self, row: Row, hosts: Collection[str] = ()) -> list[Load]:
        """Return each page load of the run.

        Browsertime's JSON overrides its HAR, as in the run's row. Of files that disagree on the
        number of loads, the one with the most counts.
        """
        found: list[Load] = []
        for loads in self._loads_by_file(row, hosts):
            if len(loads) == len(found):
                found = [_joined(one, other) for one, other in zip(found, loads, strict=True)]
            elif len(loads) > len(found):
                found = loads
        return found

    @cached_property
    def _cache(self) -> ReadingsCache:
        return ReadingsCache(self._path, self.columns, self._folder)

    def _loads_by_file(self, row: Row, hosts: Collection[str]) -> Iterator[list[Load]]:
        """Yield each file's loads: as loading the study found them, unless `hosts` is given."""
        cached = {} if hosts else self._cached_loads(row)
        for source in self._sources(row):
            if cached.get(source.path):
                yield cached[source.path]
                continue
            with suppress(DataError):  # loading the study has judged the file
                reader = reader_of(source)
                if hasattr(reader, "loads"):
                    yield reader.loads(source, hosts)

    def _cached_loads(self, row: Row) -> dict[Path, list[Load]]:
        files = self._cache.get(self._job(row)) or []
        return {
            self._folder.real / file.name: file.reading.values.get("loads", [])
            for file in files
            if file.reading
        }

    def _job(self, row: Row) -> Job:
        """Return the run's job, which has no entries if the run is unknown."""
        run = getattr(row, "run", None) if isinstance(row, tuple) else row.get("run")
        if run in self._jobs:
            return self._jobs[run]
        shared_file = _NUMBER_IN_FILE.sub("", str(run))
        return self._jobs.get(shared_file, Job("", [], None, self.columns))

    def _sources(self, row: Row) -> Iterator[Source]:
        job = self._job(row)
        for entry in job.entries:
            if not entry.refusal and not is_passed_over(entry, job):
                yield Source(self._folder.real / entry.name, encoding=self.columns.encoding)

    def _is_of_kind(self, source: Source, kind: str) -> bool:
        with suppress(DataError):
            if kind in ("requests", "client") and request_log(source, self.columns):
                return True
        with suppress(DataError):
            if parts(source):
                return kind == "client"
            *_, package, reader_name = reader_of(source).__name__.split(".")
            is_load_generator = package == "tools"
            return is_load_generator if kind == "client" else reader_name == kind
        return False


def response_sizes(path: Path) -> dict[float, float]:
    """Return each size in kB, with its share of the successful responses in a log or a HAR."""
    counts = Counter[float]()
    for batch in request_log(Source(path), Columns()):
        if "bytes" not in batch.columns:
            continue
        rows = batch.filter(batch["ok"] & batch["bytes"].is_not_null())
        # A row of an interval log stands for several requests, with their bytes added up.
        requests = rows["requests"].to_numpy() if "requests" in rows.columns else np.ones(len(rows))
        sizes_kb = rows["bytes"].to_numpy() / requests / _BYTES_PER_KB
        for size_kb, count in zip(sizes_kb, requests, strict=True):
            counts[float(size_kb)] += int(count)
    if not counts:
        raise DataError("no successful response here has a size", path)
    total = counts.total()
    return {size_kb: count / total for size_kb, count in counts.items()}


def _joined(one: Load, other: Load) -> Load:
    """Return one load from its log and its summary, whose values win where it has them."""
    log, summary = (one, other) if "last_byte_s" in one else (other, one)
    return log | {name: value for name, value in summary.items() if value not in (None, "")}
