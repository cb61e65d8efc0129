"""What one run's raw files hold beyond its row of the table."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis import readers
from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.loads import Load
from analysis.readers.requests.lookup import file_loads, request_log
from analysis.readers.requests.tallies import Floats, Latencies
from analysis.runs.files import is_beside_the_point
from analysis.runs.load import find_runs


@dataclass(frozen=True)
class Detail:
    """A run's memory samples, and its successes' latencies with the number of requests at each."""

    rss_kib: list[float] | None = None
    latencies: tuple[Floats, Floats] | None = None


class RawRuns:
    """The raw files of a study, by the row of its run table."""

    def __init__(self, path: Path, pattern: str | None, columns: str | None) -> None:
        self._columns = Columns.parse(columns)
        self._study = find_runs(path, pattern, self._columns)

    def detail(self, row: int) -> Detail:
        """Whatever the run's files give. A summary or a reduced table gives nothing."""
        rss_kib = latencies = None
        window_s = self._study.table.reindex(columns=["duration_s"]).iloc[row, 0]
        for path in self._paths(row):
            try:
                latencies = self._latencies(path, float(window_s))
            except DataError:  # no per-request log; loading the study has judged the file
                with suppress(DataError):
                    rss_kib = readers.read(path).values.get("rss_kib") or rss_kib
        return Detail(rss_kib, latencies)

    def loads(self, row: int, hosts: Collection[str]) -> list[Load]:
        """Each load of the run. Browsertime's JSON overrides its HAR, as in the run's row."""
        found: list[Load] = []
        for path in self._paths(row):
            with suppress(DataError):  # loading the study has judged the file
                loads = file_loads(path, hosts)
                if len(loads) == len(found):
                    loads = list(map(_joined, found, loads))
                found = max(loads, found, key=len)
        return found

    def _paths(self, row: int) -> Iterator[Path]:
        for entry in self._study.files[row]:
            if not (entry.refusal or is_beside_the_point(entry.name)):
                yield self._study.folder.real / entry.name

    def _latencies(self, path: Path, window_s: float) -> tuple[Floats, Floats] | None:
        log = request_log(path, self._columns if self._columns.describes_requests else None)
        tally = Latencies()
        for rows in log:
            counted = rows["ok"].fill_null(False).to_numpy()
            if log.from_zero:
                ends = rows["end_s"].to_numpy()
                counted = counted & (ends >= 0) & ~(ends > window_s + 1e-6)
            weights = rows["requests"].to_numpy()[counted] if "requests" in rows.columns else None
            tally.add(rows["latency_s"].to_numpy()[counted], weights)
        return tally.distribution() if tally.total_s else None


def _joined(one: Load, other: Load) -> Load:
    log, summary = (one, other) if "last_byte_s" in one else (other, one)
    return log | {name: value for name, value in summary.items() if value not in (None, "")}


def response_sizes(path: Path) -> dict[float, float]:
    """Each size's share, in kB, of the successful responses in a HAR or another request log."""
    counts = Counter[float]()
    for rows in request_log(path):
        if "bytes" in rows.columns:
            rows = rows.filter(rows["ok"] & rows["bytes"].is_not_null())
            each = rows["requests"].to_numpy() if "requests" in rows.columns else np.ones(len(rows))
            for size, requests in zip(rows["bytes"].to_numpy() / each / 1e3, each, strict=True):
                counts[float(size)] += int(requests)
    if not counts:
        raise DataError("no successful response here has a size", path)
    total = counts.total()
    return {size: count / total for size, count in counts.items()}
