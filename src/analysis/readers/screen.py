"""The screen frames of a page load, as `httpstudy measure` stores them: a histogram each."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from analysis.readers.loads import VISUAL, amount
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document

_START = re.compile(r'\s*\{\s*"httpstudy_screen"\s*:')

Frame = tuple[float, list[float]]  # seconds since the navigation began, and the histogram


def recognise(source: Source) -> bool:
    return bool(_START.match(source.head))


def read(source: Source, duration_s: float | None) -> Reading:
    content = source.json()
    if content["httpstudy_screen"] != 1:
        raise source.error("written by a later release; upgrade httpstudy", 1)
    values = visual_metrics(_frames(source, content.get("frames")))
    blank = () if values else ("the page drew nothing, so it has no visual metrics",)
    return Reading("screen", "screen", dict.fromkeys(VISUAL) | values, blank)


def _frames(source: Source, listed: Any) -> list[Frame]:
    if not isinstance(listed, list) or not listed:
        raise source.error("frames should be a list with one frame or more")
    frames: list[Frame] = []
    for number, frame in enumerate(listed, 1):
        ms, counts = map(Document(source, frame).get, ("ms", "histogram"))
        timed = isinstance(ms, int | float) and amount(abs(ms)) is not None
        if not timed or not isinstance(counts, list) or None in map(amount, counts):
            raise source.error(f"frame {number} needs ms, and a histogram of counts")
        if frames and (ms / 1e3 < frames[-1][0] or len(counts) != len(frames[0][1])):
            raise source.error(f"frame {number} is out of order, or has other bins than the first")
        frames.append((ms / 1e3, counts))
    return frames


def visual_metrics(frames: Sequence[Frame]) -> dict[str, float]:
    """Empty if the last frame looks like the screen before the navigation."""
    final = frames[-1][1]
    before = next((counts for at, counts in reversed(frames) if at <= 0), [0.0] * len(final))
    if final == before:
        return {}
    shown = [(0.0, before), *(frame for frame in frames if frame[0] > 0)]
    changes = [frame for previous, frame in pairwise(shown) if frame[1] != previous[1]]
    steps = [(0.0, 0.0), *((at, _completeness(before, counts, final)) for at, counts in changes)]
    return {
        "first_visual_change_s": changes[0][0],
        "last_visual_change_s": changes[-1][0],
        "visually_complete_85_s": next(at for at, share in steps if share >= 0.85),
        "speed_index_s": sum((1 - share) * (end - at) for (at, share), (end, _) in pairwise(steps)),
    }


def _completeness(before: list[float], now: list[float], final: list[float]) -> float:
    """The share of the way from `before` to `final` that the bins have gone."""
    gone = sum(
        abs(sorted((start, count, end))[1] - start)
        for start, count, end in zip(before, now, final, strict=True)
    )
    return gone / sum(abs(end - start) for start, end in zip(before, final, strict=True))
