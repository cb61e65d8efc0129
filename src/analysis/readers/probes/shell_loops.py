"""What the shell loops that people sample with add to a tool's output."""

import re
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.source import Source

_TIME_OF_DAY = r"(?<![\d:])\d\d?:\d\d:\d\d(?![\d:])"
_EPOCH_ALONE = r"^\W*1\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?\W*$"
_TO_THE_MINUTE = r"^\W*(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(?:[+-]\d\d:?\d\d)?\W*$"
_TIME = re.compile(f"{_TIME_OF_DAY}|{_EPOCH_ALONE}|{_TO_THE_MINUTE}")
_MAX_TIME_LENGTH = 100


class Size(NamedTuple):
    """How large one sample found the process, in any unit."""

    line: int
    size: int
    stamp: str = ""  # the time that was printed with it


def is_time(line: str) -> bool:
    """Return whether `line` is what `date` prints, in words or in seconds since 1970."""
    return len(line) < _MAX_TIME_LENGTH and _TIME.search(line) is not None


def while_alive(source: Source, samples: list[Size], what: str) -> tuple[list[int], list[Doubt]]:
    """Return the sizes that precede the process's exit, and a warning if others follow.

    A loop may outlive its process. A size of 0 anywhere else leaves no sound baseline or peak.
    """
    sizes = [sample.size for sample in samples]
    if 0 not in sizes:
        return sizes, []
    alive = sizes.index(0)
    line = samples[alive].line
    if alive == 0 or any(sizes[alive:]):
        raise source.error(f"{what} of 0 means that the process was not running", line)
    text = f"the process had exited by line {line}; samples from there on are left out"
    return sizes[:alive], [Doubt(text, "file")]
