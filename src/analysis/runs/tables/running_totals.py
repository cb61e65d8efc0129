"""Rows that report on one run again and again, each with the totals so far."""

import re

import numpy as np
import pandas as pd

from analysis.headings import meaning_of
from analysis.runs.tables.text_column import Mask
from analysis.vocabulary import FACTORS, SETTINGS

_TIME_SO_FAR = re.compile(r"(?:duration|elapsed|time|t|seconds)(?:_time)?(?:_\(?(?:m?s|secs?)\)?)?")
_FEWEST_REPORTS = 3
_UNEVENNESS = 0.25  # of the time between reports
_ROUND_COUNT = 100


def interim_reports(frame: pd.DataFrame) -> Mask:
    """Return the rows that a later row includes, if the whole table is made of running totals.

    In those, the count only grows and the time goes up in even steps, until a new run begins.
    """
    numeric = list(frame.select_dtypes("number"))
    times = [name for name in numeric if _TIME_SO_FAR.fullmatch(name)]
    counts = [name for name in numeric if _counts_requests(name)]
    nothing = np.zeros(len(frame), bool)
    if not (times and counts):
        return nothing
    time, count = frame[times[0]], frame[counts[0]]
    if time.nunique() < _FEWEST_REPORTS or not time.max() >= 2 * time.min():
        return nothing
    count_was_set = not (count % _ROUND_COUNT).any() and (time % 1).any()
    if count_was_set:
        return nothing
    words = [name for name in frame if name not in numeric and name != "repetition"]
    labels = [name for name in words if frame[name].nunique() <= len(frame) / _FEWEST_REPORTS]
    labels += [name for name in numeric if name in FACTORS or name in SETTINGS]
    groupings = [[*labels, "repetition"], labels] if "repetition" in frame else [labels]
    for keys in groupings:
        groups = frame.groupby(keys, dropna=False).ngroup() if keys else np.zeros(len(frame))
        order = np.argsort(np.asarray(groups), kind="stable")
        reports = pd.DataFrame({"group": groups, "time": time, "count": count}).iloc[order]
        interim = _interim_among(reports)
        if interim is not None:
            return np.asarray(interim.sort_index(), bool)
    return nothing


def _counts_requests(name: str) -> bool:
    meaning = meaning_of(name)
    return meaning is not None and meaning.ours == "requests_ok"


def _interim_among(reports: pd.DataFrame) -> pd.Series | None:
    """Return which reports are not their run's last, or None if they are no running totals."""
    steps = reports.diff()
    goes_on = (steps["group"] == 0) & (steps["time"] > 0)
    runs = (~goes_on).cumsum()
    if runs.value_counts().min() < _FEWEST_REPORTS or not (steps["count"][goes_on] > 0).all():
        return None
    is_interim = goes_on.shift(-1, fill_value=False)
    usual_step = steps["time"].where(goes_on).groupby(runs).transform("first")
    excess = steps["time"] / usual_step - 1
    is_uneven = (excess > _UNEVENNESS) | (is_interim & (excess < -_UNEVENNESS))
    return None if (goes_on & is_uneven).any() else is_interim
