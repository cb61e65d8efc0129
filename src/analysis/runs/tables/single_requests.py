"""A table whose rows are single requests, which must not pass for as many runs."""

import re

import pandas as pd

from analysis.headings import meaning_of
from analysis.runs.tables.text_table import TextTable
from analysis.vocabulary import METRICS

_OF_ONE_REQUEST = re.compile(
    r"(?:http_|response_)?(?:status|code|status_?code)|req(?:uest)?(?:_?(?:id|no))?|ts|timestamp"
)
_MOST_RUNS_OF_A_CONDITION = 30
_MOST_REPETITIONS = 100
_ADVICE = (
    "The rows look like single requests, which are not runs. Give each run a file, and map "
    "latency_s with the columns option; if each row is a run, map latency_mean_s."
)


def without_requests_as_runs(frame: pd.DataFrame, table: TextTable) -> pd.DataFrame:
    """Return a table as it is, unless its rows look like requests and it states no metric.

    Then a plain `latency_ms` is no mean, and the many rows of a condition get one repetition,
    which makes them samples of one run to every estimate.
    """
    meanings = filter(None, map(meaning_of, table.columns))
    has_plain_time = any(meaning.may_be_one_request for meaning in meanings)
    guessed = {"latency_mean_s"} - set(table.columns) if has_plain_time else set()
    if any(name in METRICS and name not in guessed for name in frame):
        return frame
    if "repetition" in frame and frame["repetition"].nunique() <= _MOST_REPETITIONS:
        return frame
    has_mark = any(map(_OF_ONE_REQUEST.fullmatch, frame.select_dtypes("number")))
    if not (has_mark or has_plain_time):
        return frame
    if _has_too_many_rows(frame):
        frame = frame.assign(repetition=1)
    elif not (has_mark and has_plain_time):
        return frame
    table.note(_ADVICE, "rows")
    return frame.drop(columns=list(guessed), errors="ignore")


def _has_too_many_rows(frame: pd.DataFrame) -> bool:
    """Return whether a condition has, on average, more rows than anyone makes runs."""
    own = [name for name in frame if meaning_of(name) is None]
    labels = [name for name in own if frame[name].nunique() <= _MOST_RUNS_OF_A_CONDITION]
    labels = [name for name in labels if not _OF_ONE_REQUEST.fullmatch(name)]
    conditions = len(frame.drop_duplicates(labels)) if labels else 1
    return len(frame) > _MOST_RUNS_OF_A_CONDITION * conditions
