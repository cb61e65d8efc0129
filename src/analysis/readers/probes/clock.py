"""The times of samples, from whatever `date` or a tool printed beside each."""

import re
import statistics
from collections.abc import Sequence
from datetime import date
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from analysis.doubts import Doubt
from analysis.readers.reading import Reading
from analysis.wording import count

_HOUR_S, _DAY_S = 3600, 86400
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*"

_EPOCH = re.compile(r"\W*(?P<seconds>1\d{9})(?P<finer>(?:\d{3}){0,3})(?:[.,](?P<decimals>\d+))?\W*")
_TIME_OF_DAY = re.compile(
    r"(?<![\d:])(?P<hours>\d\d?):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?(?![\d:])"
    r"(?: ?(?P<half>[ap])\.?m\b)?"
    r"(?: ?(?P<sign>[+-])(?P<zone_hours>[01]\d)(?::?(?P<zone_minutes>\d\d))?(?![\d-]))?"
)
_DATES = (
    re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"),
    re.compile(rf"(?P<day>\d\d?)\.?[ /-]{_MONTH},?[ /-]+(?P<year>\d{{4}})"),
    re.compile(rf"{_MONTH} +(?P<day>\d\d?)\b.*?\b(?P<year>\d{{4}})\b"),
)
_SPARSE_S = 600  # between samples this far apart, a jump of an hour may be a missed sample


class Moment(NamedTuple):
    """A time in seconds from some origin, which is midnight unless it `has_date`."""

    seconds: float
    has_date: bool


def moment_in(text: str) -> Moment | None:
    """Return the time in a text: seconds since 1970, or a time of day with or without its date.

    A date is left out unless it has the year first or an English month, since 01/02 is ambiguous.
    """
    if epoch := _EPOCH.fullmatch(text):
        fraction = epoch["finer"] + (epoch["decimals"] or "")
        return Moment(float(f"{epoch['seconds']}.{fraction}"), has_date=True)
    text = text.lower()
    time = _TIME_OF_DAY.search(text)
    day = _day_in(text.replace(time[0], " ", 1) if time else text)
    if time is None and day is None:
        return None
    seconds = _since_midnight_s(time) if time else 0
    return Moment(seconds + (day or 0) * _DAY_S, has_date=day is not None)


def _day_in(text: str) -> int | None:
    for spelling in _DATES:
        if match := spelling.search(text):
            month = match["month"]
            number = int(month) if month.isdecimal() else _MONTHS.index(month) + 1
            try:
                return date(int(match["year"]), number, int(match["day"])).toordinal()
            except ValueError:
                return None
    return None


def _since_midnight_s(time: re.Match[str]) -> float:
    hours = int(time["hours"])
    if time["half"]:
        hours = hours % 12 + (12 if time["half"] == "p" else 0)
    seconds = float((time["seconds"] or "0").replace(",", "."))
    zone_s = 0
    if time["sign"]:
        zone_s = int(time["zone_hours"]) * _HOUR_S + int(time["zone_minutes"] or 0) * 60
    if time["sign"] == "-":
        zone_s = -zone_s
    return hours * _HOUR_S + int(time["minutes"]) * 60 + seconds - zone_s


def elapsed_s(moments: Sequence[Moment | None]) -> tuple[list[float] | None, list[Doubt]]:
    """Return the seconds from the first sample to each, or None if most have no time.

    A time of day goes on past midnight. Where the clock was set back, or on for summer time, the
    usual step between samples stands in. So it does for a sample without a time.
    """
    known = [(place, moment) for place, moment in enumerate(moments) if moment]
    if len(known) <= len(moments) / 2:
        return None, []
    places = np.array([place for place, _ in known])
    steps_s = [_step_s(earlier, later) for (_, earlier), (_, later) in pairwise(known)]
    usual_s = statistics.median([step_s for step_s in steps_s if step_s >= 0] or [0])
    is_set = [_is_set(step_s, usual_s) for step_s in steps_s]
    steps_s = [usual_s if jumps else step_s for step_s, jumps in zip(steps_s, is_set, strict=True)]

    every = np.arange(len(moments))
    times_s = np.interp(every, places, list(accumulate(steps_s, initial=0.0)))
    times_s += usual_s * (every - every.clip(places[0], places[-1]))
    doubts = []
    if any(is_set):
        text = (
            f"the clock steps back, or on by an hour, {count(sum(is_set), 'time')}, first at "
            f"sample {places[is_set.index(True) + 1] + 1}; the usual {usual_s:g} s stand in there"
        )
        doubts.append(Doubt(text, "file.clock"))
    return (times_s - times_s[0]).round(6).tolist(), doubts


def _step_s(earlier: Moment, later: Moment) -> float:
    step_s = later.seconds - earlier.seconds
    if earlier.has_date and later.has_date:
        return step_s
    half_day_s = _DAY_S / 2
    return (step_s + half_day_s) % _DAY_S - half_day_s


def _is_set(step_s: float, usual_s: float) -> bool:
    is_summer_time = usual_s < _SPARSE_S and abs(step_s - usual_s - _HOUR_S) <= max(usual_s / 2, 2)
    return step_s < 0 or is_summer_time


def with_times(reading: Reading, stamps: Sequence[str]) -> Reading:
    """Return a probe's reading with `time_s`, if its samples have these time stamps."""
    times_s, doubts = elapsed_s([moment_in(stamp) for stamp in stamps])
    if times_s is None:
        return reading
    return reading.with_values(time_s=times_s).with_warnings(*doubts)
