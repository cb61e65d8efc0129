"""The layouts of lsof: its table, with or without a header, and the fields of -F and -F0."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from analysis.readers.probes.shell_loops import is_time
from analysis.readers.source import Source

# pid, thread, FD without its mode, and "TCP", "UDP" or "". A plain tuple, since there are many.
OpenFile = tuple[str, str, str, str]

_Boundary = Literal["header", "time", "marker"]

_HEADER = re.compile(r"\s*COMMAND\s+PID\s.{0,100}\sFD\s+TYPE\s")
_MARKER = re.compile(r"={3,}|-{3,}")
_NAMED_FD = r"cwd|rtd|txt|mem|DEL|NOFD|err|ltx|mmap|twd|ctty|jld|pd|unk"
_NUMBERED_FD = r"\d{1,10}|\*\d{3}"
_TYPE = r"[A-Z]{3,}+\d?|IPv[46]|a_inode|unix|sock|netlink|unknown|pack|raw6?|icmp"
# Columns shift and may be blank, so a row is read by the shape of FD and TYPE. Between PID and FD
# stand USER and perhaps TID, TASKCMD, PPID and PGID, which together tell threads apart.
_PID_AND_THREAD = r"\s*+\S++\s++(\d++)\s++((?:\S++\s++){1,6}?)"
_ROW = re.compile(
    rf"{_PID_AND_THREAD}"
    rf"(?:({_NUMBERED_FD})[rwu-][A-Za-z]?|({_NAMED_FD})(?:-\w)?)"
    rf"\s++({_TYPE})\s"
)
_ODD_ROW = re.compile(  # with no mode, or a blank or rare TYPE
    rf"{_PID_AND_THREAD}"
    rf"(?:({_NUMBERED_FD})(?:[rwu-][A-Za-z]?|(?=\s++(?:{_TYPE}|/proc/)))|({_NAMED_FD}))"
    r"\s++(\S+)"
)
_PROTOCOL = re.compile(r"\s(TCP|UDP)\s")
_PROCESS_FIELDS = re.compile(r"^p\d+[\n\0]+(?:[gRKu]\d+|f\w+|[cLnt][^\n\0]+)[\n\0]", re.MULTILINE)
_WHOLE_LINE_ENDS = (")", "]", "=======", " /dev/null", " pipe")

_LINES_SEARCHED = 10
_CHARACTERS_SEARCHED = 4000
_MAX_FD_LENGTH = 10


@dataclass
class Listing:
    """The rows between two headers, time stamps or markers of -r."""

    files: list[OpenFile] = field(default_factory=list)
    has_header: bool = False
    has_protocols: bool = True
    stamp: str = ""  # the last time that was printed before it


def is_table(head: str) -> bool:
    """Return whether a row is among the first lines, or the header comes after any warnings."""
    first_lines = head[:_CHARACTERS_SEARCHED].split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    if any(_ROW.match(line) for line in first_lines):
        return True
    start = head.find("COMMAND ")
    return start >= 0 and _HEADER.match(head, start) is not None


def is_fields(head: str) -> bool:
    """Return whether a process's fields begin near the start."""
    return _PROCESS_FIELDS.search(head, 0, _CHARACTERS_SEARCHED) is not None


def table_listings(source: Source) -> Iterator[Listing]:
    """Yield each listing of a file in lsof's default layout."""
    listing = Listing()
    opened_by: _Boundary | None = None
    has_markers = False
    number = 1
    for number, line in source.lines():
        if not line:
            continue
        if row := _ROW.match(line) or _ODD_ROW.match(line):
            listing.files.append(_open_file(row))
        else:
            boundary = _boundary(line)
            if boundary:
                # Two time stamps, or two markers, with no row between them are an empty sample.
                stamp = listing.stamp
                if listing.files or listing.has_header or boundary == opened_by:
                    yield _checked(source, listing, number)
                    stamp = ""
                if boundary == "time":
                    stamp = line
                listing = Listing(has_header=boundary == "header", stamp=stamp)
                opened_by = boundary
                if boundary == "marker" and number > 1:
                    has_markers = True
            elif _continues(listing, line):
                raise source.error(f"cut short or damaged: {line[:60]!r} is no open file", number)
        if number == source.unfinished_line and not _looks_whole(line):
            raise source.cut_line_error()
    if listing.files or listing.has_header:
        if has_markers and _is_repeat_mode(source.head):
            raise source.error("cut short: the last sample lacks the marker of lsof -r", number)
        yield _checked(source, listing, number)


def _open_file(row: re.Match[str]) -> OpenFile:
    pid, thread, numbered_fd, named_fd, file_type = row.groups()
    protocol = ""
    if file_type.startswith("IPv"):
        match = _PROTOCOL.search(row.string, row.end() - 1)
        protocol = match[1] if match else ""
    thread = thread.replace(" ", "")  # widths change from sample to sample
    return pid, thread, numbered_fd or named_fd, protocol


def _boundary(line: str) -> _Boundary | None:
    if _HEADER.match(line):
        return "header"
    if is_time(line):
        return "time"
    if _MARKER.fullmatch(line.strip()):
        return "marker"
    return None


def _continues(listing: Listing, line: str) -> bool:
    """Return whether the line starts as another row of the listing's last process."""
    cells = line.split()
    if not listing.files or len(cells) < 2:
        return False
    last_pid, _, _, _ = listing.files[-1]
    return cells[1] == last_pid


def _is_repeat_mode(head: str) -> bool:
    """Return whether markers follow the samples, as with -r. A loop's `echo` may precede them."""
    return "\n=======\n" in head and not head.lstrip().startswith("=")


def _looks_whole(line: str) -> bool:
    return line.endswith(_WHOLE_LINE_ENDS) or not line.strip()


def _checked(source: Source, listing: Listing, number: int) -> Listing:
    """Return the listing unless it is cut.

    lsof prints no header without rows, and a process's descriptors after its other files.
    """
    fds = {fd for _, _, fd, _ in listing.files}
    if listing.has_header and not fds:
        raise source.error("cut short: lsof's header has no rows", number)
    has_descriptors = any(fd.isdecimal() or fd == "NOFD" or fd.startswith("*") for fd in fds)
    if "cwd" in fds and not has_descriptors:
        raise source.error("cut short: the listing ends before the first descriptor", number)
    return listing


def field_listings(source: Source) -> Iterator[Listing]:
    """Yield each listing of a file written with -F.

    A field's first letter names it: `p` the process, `K` its thread, `f` the FD, `t` the type,
    `P` the protocol and `n` the name. `m` is the marker of -r.
    """
    files: list[dict[str, str]] = []
    process: dict[str, str] = {}
    described = process  # what the next field belongs to: the process, or one of its files
    stamp = ""
    number = 1
    for number, line in source.lines():
        if number == source.unfinished_line and line != "m" and not line.endswith("\0"):
            raise source.cut_line_error()
        if line.startswith("m") or (not line.startswith(("n", "f")) and is_time(line)):
            if files:
                yield _field_listing(source, files, number, stamp)
            files = []
            stamp = line.removeprefix("m")
        elif not line.startswith(("lsof: ", " ")):
            for text in filter(None, line.split("\0")):
                letter = text[0]
                if letter == "p":
                    process = {}
                    described = process
                elif letter == "f" or (letter == "n" and "f" not in described):
                    described = dict(process)
                    files.append(described)
                described[letter] = text[1:]
    if files:
        yield _field_listing(source, files, number, stamp)


def _field_listing(source: Source, files: list[dict[str, str]], number: int, stamp: str) -> Listing:
    if "n" in files[0] and "n" not in files[-1]:
        raise source.error("cut short: the last open file has no name", number)
    listing = Listing(stamp=stamp)
    for file in files:
        fd = file.get("f", "NOFD")[:_MAX_FD_LENGTH]
        listing.files.append((file.get("p", ""), file.get("K", ""), fd, file.get("P", "")))
    has_types = "t" in files[0]
    no_sockets = has_types and not any(file.get("t", "").startswith("IPv") for file in files)
    listing.has_protocols = no_sockets or any("P" in file for file in files)
    return _checked(source, listing, number)
