"""The layouts of lsof: its table, with or without a header, and the fields of -F and -F0."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from analysis.readers.loops import is_time
from analysis.readers.source import Source

# pid, thread, FD without its mode, and "TCP", "UDP" or "". A plain tuple, since there are many.
OpenFile = tuple[str, str, str, str]

_HEADER = re.compile(r"\s*COMMAND\s+PID\s.{0,100}\sFD\s+TYPE\s")
_NAMED_FD = r"cwd|rtd|txt|mem|DEL|NOFD|err|ltx|mmap|twd|ctty|jld|pd|unk"
_NUMBERED_FD = r"\d{1,10}|\*\d{3}"
_TYPE = r"[A-Z]{3,}+\d?|IPv[46]|a_inode|unix|sock|netlink|unknown|pack|raw6?|icmp"
# Columns shift and may be blank, so a row is read by the shape of FD and TYPE. Between PID and FD
# stand USER and perhaps TID, TASKCMD, PPID and PGID, which together tell threads apart.
_START = r"\s*+\S++\s++(\d++)\s++((?:\S++\s++){1,6}?)"
_ROW = re.compile(
    rf"{_START}(?:({_NUMBERED_FD})[rwu-][A-Za-z]?|({_NAMED_FD})(?:-\w)?)\s++({_TYPE})\s"
)
_ODD_ROW = re.compile(  # with no mode, or a blank or rare TYPE
    rf"{_START}(?:({_NUMBERED_FD})(?:[rwu-][A-Za-z]?|(?=\s++(?:{_TYPE}|/proc/)))|({_NAMED_FD}))"
    r"\s++(\S+)"
)
_PROTOCOL = re.compile(r"\s(TCP|UDP)\s")
_FIELDS = re.compile(r"^p\d+[\n\0]+(?:[gRKu]\d+|f\w+|[cLnt][^\n\0]+)[\n\0]", re.MULTILINE)


@dataclass
class Listing:
    """The rows between two headers, time stamps or markers of -r."""

    files: list[OpenFile] = field(default_factory=list)
    has_header: bool = False
    has_protocols: bool = True


def is_table(head: str) -> bool:
    """Whether the header comes after any warnings, or a row among the first lines."""
    lines = head[:4000].split("\n", 10)[:10]
    if any(_ROW.match(line) for line in lines):
        return True
    start = head.find("COMMAND ")
    return start >= 0 and _HEADER.match(head, start) is not None


def is_fields(head: str) -> bool:
    """Whether a process's fields begin near the start."""
    return _FIELDS.search(head, 0, 4000) is not None


def tables(source: Source) -> Iterator[Listing]:
    """Each listing of a file in lsof's default layout."""
    listing, last, repeating, number = Listing(), "", False, 1
    for number, line in source.lines():
        if not line:
            continue
        if row := _ROW.match(line) or _ODD_ROW.match(line):
            pid, thread, numbered, named, kind = row.groups()
            protocol = _PROTOCOL.search(line, row.end() - 1) if kind[:3] == "IPv" else None
            thread = thread.replace(" ", "")  # widths change from sample to sample
            listing.files.append((pid, thread, numbered or named, protocol[1] if protocol else ""))
            last = "row"
        elif kind := _boundary(line):
            if listing.files or kind == last or last == "header":
                yield _checked(source, listing, number)
            listing, last = Listing(has_header=kind == "header"), kind
            repeating |= kind == "marker" and number > 1
        elif listing.files and line.split()[1:2] == [listing.files[-1][0]]:
            raise source.error(f"cut short or damaged: {line[:60]!r} is no open file", number)
        if number == source.unfinished_line and not _looks_whole(line):
            raise source.cut()
    if listing.files or listing.has_header:
        if repeating and _is_repeat_mode(source.head):
            raise source.error("cut short: the last sample lacks the marker of lsof -r", number)
        yield _checked(source, listing, number)


def _boundary(line: str) -> str:
    if _HEADER.match(line):
        return "header"
    if is_time(line):
        return "time"
    return "marker" if re.fullmatch(r"={3,}|-{3,}", line.strip()) else ""


def _is_repeat_mode(head: str) -> bool:
    """-r puts its marker after each sample, where a loop's `echo` may put it before."""
    return "\n=======\n" in head and not head.lstrip().startswith("=")


def _looks_whole(line: str) -> bool:
    return line.endswith((")", "]", "=======", " /dev/null", " pipe")) or not line.strip()


def _checked(source: Source, listing: Listing, number: int) -> Listing:
    """lsof prints no header without rows, and a process's descriptors after its other files."""
    fds = {file[2] for file in listing.files}
    if listing.has_header and not fds:
        raise source.error("cut short: lsof's header has no rows", number)
    if "cwd" in fds and not any(fd.isdecimal() or fd == "NOFD" or fd[0] == "*" for fd in fds):
        raise source.error("cut short: the listing ends before the first descriptor", number)
    return listing


def fields(source: Source) -> Iterator[Listing]:
    """Each listing of a file written with -F, where a field's first letter names it."""
    files: list[dict[str, str]] = []
    process: dict[str, str] = {}
    current, number = process, 1
    for number, line in source.lines():
        if number == source.unfinished_line and line != "m" and not line.endswith("\0"):
            raise source.cut()
        if line[:1] == "m" or (line[:1] not in "nf" and is_time(line)):
            if files:
                yield _field_listing(source, files, number)
            files = []
        elif not line.startswith(("lsof: ", " ")):
            for text in filter(None, line.split("\0")):
                if text[0] == "p":
                    current = process = {}
                elif text[0] == "f" or (text[0] == "n" and "f" not in current):
                    files.append(current := dict(process))
                current[text[0]] = text[1:]
    if files:
        yield _field_listing(source, files, number)


def _field_listing(source: Source, files: list[dict[str, str]], number: int) -> Listing:
    if "n" in files[0] and "n" not in files[-1]:
        raise source.error("cut short: the last open file has no name", number)
    rows = [
        (file.get("p", ""), file.get("K", ""), file.get("f", "NOFD")[:10] or "?", file.get("P", ""))
        for file in files
    ]
    no_sockets = "t" in files[0] and not any(file.get("t", "")[:3] == "IPv" for file in files)
    known = no_sockets or any("P" in file for file in files)
    return _checked(source, Listing(rows, has_protocols=known), number)
