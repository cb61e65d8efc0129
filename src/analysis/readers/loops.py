"""What the shell loops that people sample with add to a tool's output."""

import re

from analysis.readers.source import Source

_TIME = re.compile(r"(?<![\d:])\d\d?:\d\d:\d\d(?![\d:])|^\W*1\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?\W*$")


def is_time(line: str) -> bool:
    """Whether `line` is what `date` prints, in words or in seconds since 1970."""
    return len(line) < 100 and _TIME.search(line) is not None


def while_alive(source: Source, sizes: list[tuple[int, int]], what: str) -> tuple[int, list[str]]:
    """How many samples precede the process's exit, from each one's line and size, and a warning.

    A loop may outlive its process. A size of 0 anywhere else leaves no sound baseline or peak.
    """
    alive = next((at for at, (_, size) in enumerate(sizes) if size == 0), len(sizes))
    if alive == len(sizes):
        return alive, []
    line = sizes[alive][0]
    if alive == 0 or any(size for _, size in sizes[alive:]):
        raise source.error(f"{what} of 0 means that the process was not running", line)
    return alive, [f"the process had exited by line {line}; samples from there on are left out"]
