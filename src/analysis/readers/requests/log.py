"""What the reader of a per-request log gives: batches of rows, and how to take them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.requests.rows import least, most, reject
from analysis.readers.source import Source

NO_RESPONSE = "there is only a header: no request got a response; check the URL and the server"

LONG_PAUSE_S = 60

_LONGEST_S = 1e7  # 115 days: a longer request is a timestamp, or is in another unit


@dataclass(frozen=True)
class Log:
    """A file's requests.

    Attributes
    ----------
    batches : callable
        Gives the rows in the common shape, afresh at each call.
    warnings : collection of Doubt
        `batches` may add to them as it reads, also more than once.
    from_zero : bool
        Whether times count from the start of the measurement, so that what ends before 0 is the
        warm-up. Otherwise the measurement starts with the first request.
    if_empty : str
        The cause to give for a log with no requests.
    pause_s : float
        A longer time with no request under way may be a pause between appended runs.
    has_every_request : bool
        Whether a request that got no response has a row too, so that the log ends with the run.
    tells_failures : bool
        Whether a log without a failure shows that there was none.
    """

    source: Source
    tool: str
    batches: Callable[[], Iterable[pl.DataFrame]]
    warnings: Collection[Doubt] = ()
    from_zero: bool = False
    if_empty: str = "the log holds no requests"
    pause_s: float = LONG_PAUSE_S
    has_every_request: bool = False
    tells_failures: bool = True

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Yield every row of the file, checked, with the warm-up and the cool-down still in."""
        for rows in self.batches():
            self._check(rows)
            if self.source.test is None:
                yield rows
            else:
                yield rows.filter(pl.col("test") == self.source.test)

    def _check(self, rows: pl.DataFrame) -> None:
        latency = rows["latency_s"]
        if latency.has_nulls():
            untimed = latency.is_null() & rows["ok"]
            reject(self.source, rows, untimed, "a successful request lacks its start or its end")
        # The extremes come first, since they cost no copy of a column.
        if least(latency) < 0:
            reject(self.source, rows, latency < 0, "the request ends before it starts")
        if most(latency) > _LONGEST_S:
            cause = "the request lasts for months; check the unit of its times"
            reject(self.source, rows, latency > _LONGEST_S, cause)
        for name in ("bytes", "requests", "connections"):
            if name in rows.columns and least(rows[name]) < 0:
                reject(self.source, rows, rows[name] < 0, f"{name} should be 0 or more", show=name)


def without_handshake(tool: str) -> Doubt:
    """Return the remark about a tool whose clock starts once the connection is ready."""
    return Doubt(
        f"{tool} leaves connecting and TLS out of its response times, so they are not comparable "
        "with those of a tool that includes them",
        "tool",
    )
