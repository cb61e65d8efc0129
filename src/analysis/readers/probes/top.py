"""top -b of procps: each listed process's resident memory at each time."""

import re

from analysis.readers.probes.process_lists import Frame, Row, printed_kib, reading_of_frames
from analysis.readers.probes.shell_loops import is_time
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_HEADER = re.compile(r"^ *PID .{0,200} RES .{0,200}COMMAND *$", re.MULTILINE)
_TITLE = re.compile(r"top - (?P<time>\d\d:\d\d:\d\d)")
_SIZE = re.compile(r"(?P<digits>\d{1,15}(?:[.,]\d{1,9})?)(?P<unit>[kmgtp]?)")
_UNITS_KIB = {"": 1, "k": 1, "m": 2**10, "g": 2**20, "t": 2**30, "p": 2**40}
_FOREST = ("`-", "|")  # what V draws before a child's command
_CHARACTERS_SEARCHED = 8000


def recognise(source: Source) -> bool:
    """Return whether the header of top's list comes early."""
    return " RES " in source.head and bool(_HEADER.search(source.head, 0, _CHARACTERS_SEARCHED))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return a value for each process and time. Kernel threads, which have no memory, give none."""
    frames: list[Frame] = []
    headings: list[str] = []
    stamp = ""
    for number, line in source.lines():
        cells = line.split()
        if number == source.unfinished_line:  # top was stopped while it wrote
            break
        if _HEADER.match(line):
            headings = cells
            frames.append(Frame(stamp))
            stamp = ""
        elif line.startswith("Threads:"):
            raise source.error("top listed threads, which share their memory; leave out -H", number)
        elif title := _TITLE.match(line):
            stamp = title["time"]
        elif headings and len(cells) >= len(headings) and cells[0].isdecimal():
            row = _row(source, number, headings, cells)
            if row.rss_kib:
                frames[-1].rows.append(row)
        elif is_time(line):
            stamp = line
    if not any(frame.rows for frame in frames):
        raise source.error("top listed no process above 0 in RES; record with top -b -e k -p PID")
    return reading_of_frames("top", "top", frames)


def _row(source: Source, line: int, headings: list[str], cells: list[str]) -> Row:
    resident = cells[headings.index("RES")]
    size = _SIZE.fullmatch(resident)
    if size is None:
        raise source.error(f"RES is no size: {resident[:40]!r}; if it is cut, add -e m", line)
    # Of a whole command line, only the program is kept, since its arguments may hold secrets.
    words = [word for word in cells[len(headings) - 1 :] if word not in _FOREST] or ["unnamed"]
    program = words[0].rpartition("/")[2].rstrip(":")
    return Row(program, cells[0], *printed_kib(size["digits"], _UNITS_KIB[size["unit"]]))
