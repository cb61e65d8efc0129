"""The screen frames of a page load, as `httpstudy measure` stores them: a histogram each."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from analysis.doubts import Doubt
from analysis.readers.json_values import amount, member
from analysis.readers.loads import VISUAL
from analysis.readers.probes.own_format import later_release_error
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_START = re.compile(r'\s*\{\s*"httpstudy_screen"\s*:')
_NEARLY_COMPLETE = 0.85
_BLANK = Doubt("the page drew nothing, so it has no visual metrics", "file")


class Frame(NamedTuple):
    """The screen at one moment."""

    time_s: float  # since the navigation began
    histogram: list[float]


class _Step(NamedTuple):
    time_s: float
    completeness: float


def recognise(source: Source) -> bool:
    """Return whether the file starts with the key of this format."""
    return bool(_START.match(source.head))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the visual metrics of the page load."""
    content = source.json()
    if content["httpstudy_screen"] != 1:
        raise later_release_error(source)
    metrics = visual_metrics(_frames(source, content.get("frames")))
    if not metrics:
        return Reading("screen", "screen", dict.fromkeys(VISUAL), (_BLANK,))
    return Reading("screen", "screen", metrics)


def visual_metrics(frames: Sequence[Frame]) -> dict[str, float]:
    """Return the metrics in `VISUAL`, or none if the last frame looks like the screen before."""
    final = frames[-1].histogram
    earlier = [frame for frame in frames if frame.time_s <= 0]
    initial = earlier[-1].histogram if earlier else [0.0] * len(final)
    if final == initial:
        return {}
    shown = [Frame(0.0, initial)] + [frame for frame in frames if frame.time_s > 0]
    changes = [
        _Step(frame.time_s, _completeness(initial, frame.histogram, final))
        for previous, frame in pairwise(shown)
        if frame.histogram != previous.histogram
    ]
    nearly_complete = [step for step in changes if step.completeness >= _NEARLY_COMPLETE]
    area_above_curve = sum(
        (1 - step.completeness) * (following.time_s - step.time_s)
        for step, following in pairwise([_Step(0.0, 0.0), *changes])
    )
    return {
        "first_visual_change_s": changes[0].time_s,
        "last_visual_change_s": changes[-1].time_s,
        "visually_complete_85_s": nearly_complete[0].time_s,
        "speed_index_s": area_above_curve,
    }


def _frames(source: Source, listed: Any) -> list[Frame]:
    if not isinstance(listed, list) or not listed:
        raise source.error("frames should be a list with one frame or more")
    frames: list[Frame] = []
    for number, entry in enumerate(listed, 1):
        ms = member(entry, "ms")
        histogram = member(entry, "histogram")
        has_time = isinstance(ms, int | float) and amount(abs(ms)) is not None
        if not has_time or not _is_histogram(histogram):
            raise source.error(f"frame {number} needs ms, and a histogram of counts")
        frame = Frame(ms / 1e3, histogram)
        if frames and not _can_follow(frames[-1], frame):
            raise source.error(f"frame {number} is out of order, or has other bins than the first")
        frames.append(frame)
    return frames


def _is_histogram(counts: Any) -> bool:
    if not isinstance(counts, list):
        return False
    return all(not isinstance(count, str) and amount(count) is not None for count in counts)


def _can_follow(previous: Frame, frame: Frame) -> bool:
    return frame.time_s >= previous.time_s and len(frame.histogram) == len(previous.histogram)


def _completeness(initial: list[float], current: list[float], final: list[float]) -> float:
    """Return the share of the way from `initial` to `final` that the bins have gone."""
    gone = whole_way = 0.0
    for start, count, end in zip(initial, current, final, strict=True):
        low, high = sorted((start, end))
        on_the_way = min(max(count, low), high)
        gone += abs(on_the_way - start)
        whole_way += high - low
    return gone / whole_way
