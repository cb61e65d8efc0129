"""One run's file as its load and its replies in each second."""

from os import PathLike
from typing import NamedTuple

import pandas as pd
import polars as pl

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.ramps import locust_history
from analysis.readers.ramps.clock import ClockWatch
from analysis.readers.ramps.endpoints import OTHERS, Endpoints
from analysis.readers.ramps.profile import Profile
from analysis.readers.ramps.tally import SecondsTally, requests_in, second_of
from analysis.readers.requests import Log
from analysis.readers.requests.lookup import request_log
from analysis.readers.requests.rows import with_absent
from analysis.readers.source import Source
from analysis.readers.tools import locust

MAX_ROWS = 20_000_000  # of replies
_BUCKET = 1.04  # a row's response times lie within this factor
_SHORTEST_S = 1e-6


class Timeline(NamedTuple):
    """A run second by second.

    Attributes
    ----------
    profile : Profile
        The load.
    replies : pandas.DataFrame
        A row for the `requests` that ended in one `second` and are alike in `endpoint`, `ok` and
        `latency_s`. `waited_s` is the sum of their times. `latency_s` is NaN if the file has only
        that sum.
    lag_s : float
        Over how many earlier seconds the file may have smeared a second's `latency_s`.
    """

    profile: Profile
    replies: pd.DataFrame
    lag_s: float = 0


def read_timeline(path: str | PathLike[str], columns: Columns | None = None) -> Timeline:
    """Return the timeline of a log of requests, or of either of Locust's statistics files."""
    columns = columns or Columns()
    source = Source(path, in_full=True, encoding=columns.encoding)
    if not locust.recognise(source):
        return _of_log(_log_of(source, columns))
    history = locust.history_of(source)
    if history is None:
        raise source.error("holds only totals; a ramp takes Locust's _stats_history.csv beside it")
    replies = pd.DataFrame(locust_history.replies(history), columns=locust_history.Reply._fields)
    return Timeline(locust_history.profile(history), replies, locust_history.WINDOW_S)


def _log_of(source: Source, columns: Columns) -> Log:
    try:
        return request_log(source, columns)
    except DataError as error:
        cause = "holds only totals; a ramp takes a log of requests, as from k6 --out csv=FILE"
        raise source.error(cause) from error


def _of_log(log: Log) -> Timeline:
    seconds, clock, endpoints = SecondsTally(log.source), ClockWatch(log.source), Endpoints()
    parts: list[pl.DataFrame] = []
    n_rows = 0
    for rows in log:
        if "end_s" not in rows.columns:
            raise log.source.error("the log has no times, so it cannot show how its load rose")
        seconds.add(rows)
        requests = _with_endpoint(rows.drop_nulls("ok"), endpoints)
        clock.add(requests)
        parts.append(_replies(requests))
        n_rows += parts[-1].height
        if n_rows > MAX_ROWS:
            raise log.source.error(f"the ramp is over the limit of {MAX_ROWS:,} unlike replies")
    if not n_rows:
        raise log.source.error(log.if_empty)
    clock.check()
    replies = pl.concat(parts).with_columns(pl.col("endpoint").cast(pl.Categorical))
    return Timeline(seconds.profile(), replies.to_pandas())


def _with_endpoint(requests: pl.DataFrame, endpoints: Endpoints) -> pl.DataFrame:
    names = with_absent(requests, {"name": str})["name"].cast(pl.String).fill_null(OTHERS)
    busiest_first = names.value_counts().sort("count", "name", descending=True)["name"]
    return requests.with_columns(endpoint=names.replace(endpoints.of(busiest_first)))


def _replies(requests: pl.DataFrame) -> pl.DataFrame:
    """Return the requests pooled by second, endpoint, outcome and about their response time."""
    latency_s = pl.col("latency_s").fill_null(0)
    count = requests_in(requests).cast(pl.Float64)
    bucket = latency_s.clip(lower_bound=_SHORTEST_S).log(_BUCKET).floor().alias("bucket")
    second = second_of(pl.coalesce("end_s", "start_s"))
    pooled = requests.group_by(second, "endpoint", "ok", bucket, maintain_order=True).agg(
        requests=count.sum(), waited_s=(count * latency_s).sum()
    )
    pooled = pooled.filter(pl.col("requests") > 0).drop_nulls("second").drop("bucket")
    return pooled.with_columns(latency_s=pl.col("waited_s") / pl.col("requests"))
