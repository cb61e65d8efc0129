"""lsof, as a table, as -F fields or counted by `wc -l`: open descriptors for each sample."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from analysis.readers import lsof_listing
from analysis.readers.loops import is_time, while_alive
from analysis.readers.lsof_listing import Listing, OpenFile
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_COUNT = re.compile(r"(?:(.{1,80}?)[\s,;]++)?(\d{1,8})")
_ENDS_WITH_TIME = re.compile(
    r"\d:\d\d:\d\d\S*(?: [A-Z]{2,5}| [+-]\d{2,4})*(?: \d{4})?:?$"
    # Seconds, ms or ns since 1970. Microseconds and a number would be a cut row of h2load's log.
    r"|^1\d{9}(?:\d{3}|\d{9})?(?:\.\d+)?$"
)


class _Sample(NamedTuple):
    lines: int
    pids: frozenset[str]
    descriptors: Counter[str] | None  # by protocol; None where lsof could not list them


def recognise(source: Source) -> bool:
    """Whether the file starts with a listing, or holds only counts and time stamps."""
    head = source.head
    return lsof_listing.is_table(head) or lsof_listing.is_fields(head) or _is_counts(source)


def read(source: Source, duration_s: float | None) -> Reading:
    """Each sample's lines, descriptors, and descriptors that are TCP and UDP sockets."""
    if lsof_listing.is_table(source.head):
        return _from_listings(source, lsof_listing.tables(source), is_table=True)
    if lsof_listing.is_fields(source.head):
        return _from_listings(source, lsof_listing.fields(source), is_table=False)
    return _from_counts(source)


def samples(source: Source) -> dict[str, Any]:
    reading = read(source, None)
    if not any(reading.values.values()):
        raise source.error(reading.warnings[0])
    return reading.values


def _from_listings(source: Source, listings: Iterable[Listing], is_table: bool) -> Reading:
    samples: list[_Sample] = []
    empty, has_protocols = 0, True
    for listing in listings:
        empty += not listing.files
        has_protocols &= listing.has_protocols
        for at, files in enumerate(_unstacked(listing.files)):
            samples.append(_sample(files, listing.has_header and at == 0))
    if not samples:
        raise source.error("no descriptors are listed; record with lsof -nP -p PID", 1)
    counts = [sample.descriptors for sample in samples if sample.descriptors is not None]
    known = len(counts) == len(samples)
    values = {
        "lines": [sample.lines for sample in samples] if is_table else None,
        "fds": [count.total() for count in counts] if known else None,
        "tcp": [count["TCP"] for count in counts] if known and has_protocols else None,
        "udp": [count["UDP"] for count in counts] if known and has_protocols else None,
    }
    warnings = []
    if not known:
        warnings.append(
            "lsof did not list the descriptors; run it as the process's user or as root, "
            "and with -F select f"
        )
    if empty:
        warnings.append(f"{empty} of the samples list nothing and are left out")
    if any(earlier.pids.isdisjoint(later.pids) for earlier, later in pairwise(samples)):
        warnings.append("the samples are of different processes; give lsof all pids as -p 1,2,3")
    return Reading("lsof", "lsof", values, tuple(warnings))


def _unstacked(files: list[OpenFile]) -> Iterator[list[OpenFile]]:
    """Split a loop's samples that nothing separates, as after `grep`.

    A thread's descriptor that comes again proves a new sample. That sample began where the
    thread's numbers last fell, since lsof lists them in rising order.
    """
    start, fell_at = 0, None
    seen: set[tuple[str, str, str]] = set()
    latest: dict[tuple[str, str], int] = {}
    for at, (pid, thread, fd, _) in enumerate(files):
        if not (fd.isdecimal() or fd == "cwd"):
            continue
        rank = -1 if fd == "cwd" else int(fd)
        if fell_at is None and rank <= latest.get((pid, thread), -2):
            fell_at = at
        if (pid, thread, fd) in seen:
            end = fell_at or at
            yield files[start:end]
            start, fell_at, latest = end, None, {}
            seen = {file[:3] for file in files[end:at]}
        seen.add((pid, thread, fd))
        latest[pid, thread] = rank
    if files:
        yield files[start:]


def _sample(files: list[OpenFile], has_header: bool) -> _Sample:
    """Threads repeat their process's rows. From 10000 up, different descriptors print alike."""
    alike = Counter[tuple[str, str, str]]()
    protocols: dict[tuple[str, str, int], str] = {}
    for pid, thread, fd, protocol in files:
        if fd.isdecimal():
            protocols.setdefault((pid, fd, 0), protocol)
        elif fd.startswith("*"):
            alike[pid, thread, fd] += 1
            protocols.setdefault((pid, fd, alike[pid, thread, fd]), protocol)
    known = all(file[2] != "NOFD" for file in files)
    pids = frozenset(file[0] for file in files)
    return _Sample(len(files) + has_header, pids, Counter(protocols.values()) if known else None)


def _count(line: str) -> int | None:
    """A bare number, perhaps after a time stamp."""
    match = _COUNT.fullmatch(line)
    if match is None or (match[1] and not _ENDS_WITH_TIME.search(match[1])):
        return None
    # `date` ends with the year, after the time of day or its zone.
    if match[1] and re.match(r"[^\W\d]", line) and not re.search(r"\b\d{4}\b", match[1]):
        return None
    return int(match[2])


def _is_remark(line: str) -> bool:
    return not line or is_time(line) or line.startswith(("#", "lsof: ", "Output information may"))


def _is_counts(source: Source) -> bool:
    if source.path.suffix == ".pid":  # nothing in its content tells it from one count
        return False
    lines = (line.strip() for line in source.head.split("\n", 50)[:50])
    counts = 0
    for line in lines:
        if _count(line) is not None:
            counts += 1
        elif not _is_remark(line):
            return False
    return counts > 0


def _from_counts(source: Source) -> Reading:
    counts: list[tuple[int, int]] = []
    for number, line in source.lines():
        count = _count(line.strip())
        # With no line end, a count may have lost digits, unless it is as large as the one before.
        if number == source.unfinished_line and not (count and counts and count >= counts[-1][1]):
            raise source.cut()
        if count is not None:
            counts.append((number, count))
        elif not _is_remark(line.strip()):
            raise source.error(f"expected a count of lsof's lines, not {line[:40]!r}", number)
    alive, warnings = while_alive(source, counts, "a count")
    warnings.append(
        "bare numbers were read as lsof | wc -l, which also counts the header and mapped files; "
        "keep lsof's whole output to get descriptors"
    )
    lines = [count for _, count in counts[:alive]]
    values = {"lines": lines, "fds": None, "tcp": None, "udp": None}
    return Reading("lsof", "lsof | wc -l", values, tuple(warnings))
