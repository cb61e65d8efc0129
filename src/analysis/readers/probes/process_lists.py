"""What top and docker stats share: a list of several processes at each time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.readers.probes.clock import elapsed_s, moment_in
from analysis.readers.reading import Reading, Sampler


class Row(NamedTuple):
    """A process's memory, and the step in which that was printed."""

    name: str
    pid: str
    rss_kib: float
    rounding_kib: float


@dataclass
class Frame:
    """The processes at one time."""

    stamp: str = ""
    rows: list[Row] = field(default_factory=list)


def reading_of_frames(kind: Sampler, tool: str, frames: Sequence[Frame]) -> Reading:
    """Return a value for each process at each time. Namesakes that run at once get their pids."""
    times_s, doubts = elapsed_s([moment_in(frame.stamp) for frame in frames])
    namesakes = set()
    for frame in frames:
        counts = Counter(row.name for row in frame.rows)
        namesakes |= {name for name, times in counts.items() if times > 1}
    rows = [row for frame in frames for row in frame.rows]
    values: dict[str, list[float] | list[str]] = {
        "process": [f"{row.name} {row.pid}" if row.name in namesakes else row.name for row in rows],
        "pids": [row.pid for row in rows],
        "rss_kib": [row.rss_kib for row in rows],
        "rounding_kib": [row.rounding_kib for row in rows],
    }
    if times_s is not None:
        timed = zip(times_s, frames, strict=True)
        values["time_s"] = [time_s for time_s, frame in timed for _ in frame.rows]
    return Reading(kind, tool, values, tuple(doubts))


def printed_kib(digits: str, unit_kib: float) -> tuple[float, float]:
    """Return a size that was printed as these digits of a unit, and the step of its last digit."""
    whole, _, decimals = digits.replace(",", ".").partition(".")
    return float(f"{whole}.{decimals}") * unit_kib, unit_kib / 10 ** len(decimals)
