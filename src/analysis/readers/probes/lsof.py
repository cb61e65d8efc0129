"""lsof, as a table, as -F fields or counted by `wc -l`: open descriptors for each sample."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.probes import lsof_counts, lsof_listing
from analysis.readers.probes.clock import with_times
from analysis.readers.probes.lsof_listing import Listing, OpenFile
from analysis.readers.probes.shell_loops import while_alive
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_CWD_RANK = -1  # lsof lists the working directory before descriptor 0
NO_DESCRIPTORS = Doubt(
    "lsof did not list the descriptors; run it as the process's user or as root, "
    "and with -F select f",
    "file",
)
_OTHER_PROCESSES = Doubt(
    "the samples are of different processes; give lsof all pids as -p 1,2,3", "file"
)
_ONLY_COUNTS = Doubt(
    "bare numbers were read as lsof | wc -l, which also counts the header and mapped files; "
    "keep lsof's whole output to get descriptors",
    "file.counts",
)


class _Sample(NamedTuple):
    lines: int
    pids: frozenset[str]
    descriptors: Counter[str] | None  # by protocol; None where lsof could not list them


def recognise(source: Source) -> bool:
    """Return whether the file starts with a listing, or holds only counts and time stamps."""
    is_listing = lsof_listing.is_table(source.head) or lsof_listing.is_fields(source.head)
    return is_listing or lsof_counts.matches(source)


def read(source: Source, duration_s: float | None) -> Reading:
    """Return each sample's lines, descriptors, and descriptors that are TCP and UDP sockets."""
    if lsof_listing.is_table(source.head):
        return _from_listings(source, lsof_listing.table_listings(source))
    if lsof_listing.is_fields(source.head):
        return _from_listings(source, lsof_listing.field_listings(source)).with_values(lines=None)
    counts = lsof_counts.counts(source)
    lines, warnings = while_alive(source, counts, "a count")
    values = {"lines": lines, "fds": None, "tcp": None, "udp": None}
    reading = Reading("lsof", "lsof | wc -l", values, (*warnings, _ONLY_COUNTS))
    return with_times(reading, [count.stamp for count in counts[: len(lines)]])


def _from_listings(source: Source, listings: Iterable[Listing]) -> Reading:
    taken: list[_Sample] = []
    stamps = []
    empty = 0
    has_protocols = True
    for listing in listings:
        if not listing.files:
            empty += 1
        if not listing.has_protocols:
            has_protocols = False
        for place, files in enumerate(_unstacked(listing.files)):
            taken.append(_sample(files, has_header=listing.has_header and place == 0))
            stamps.append(listing.stamp if place == 0 else "")
    if not taken:
        raise source.error("no descriptors are listed; record with lsof -nP -p PID", 1)

    lines = [sample.lines for sample in taken]
    values = {"lines": lines, "fds": None, "tcp": None, "udp": None}
    warnings = []
    descriptors = [sample.descriptors for sample in taken if sample.descriptors is not None]
    if len(descriptors) < len(taken):
        warnings.append(NO_DESCRIPTORS)
    else:
        values["fds"] = [by_protocol.total() for by_protocol in descriptors]
        if has_protocols:
            values["tcp"] = [by_protocol["TCP"] for by_protocol in descriptors]
            values["udp"] = [by_protocol["UDP"] for by_protocol in descriptors]
    if empty:
        warnings.append(Doubt(f"{empty} of the samples list nothing and are left out", "file"))
    if any(earlier.pids.isdisjoint(later.pids) for earlier, later in pairwise(taken)):
        warnings.append(_OTHER_PROCESSES)
    pids = [" ".join(sorted(sample.pids)) for sample in taken]
    reading = Reading("lsof", "lsof", values, tuple(warnings)).with_values(pids=pids)
    return with_times(reading, stamps)


def _unstacked(files: list[OpenFile]) -> Iterator[list[OpenFile]]:
    """Yield a loop's samples that nothing separates, as after `grep`.

    A thread's descriptor that comes again proves a new sample. That sample began where the
    thread's numbers last fell, since lsof lists them in rising order.
    """
    start = 0
    fell_at = None
    seen: set[tuple[str, str, str]] = set()
    latest_rank: dict[tuple[str, str], int] = {}
    for place, (pid, thread, fd, _) in enumerate(files):
        if not (fd.isdecimal() or fd == "cwd"):
            continue
        rank = _CWD_RANK if fd == "cwd" else int(fd)
        previous_rank = latest_rank.get((pid, thread))
        if fell_at is None and previous_rank is not None and rank <= previous_rank:
            fell_at = place
        if (pid, thread, fd) in seen:
            end = fell_at or place
            yield files[start:end]
            start = end
            fell_at = None
            latest_rank = {}
            seen = {(pid, thread, fd) for pid, thread, fd, _ in files[start:place]}
        seen.add((pid, thread, fd))
        latest_rank[pid, thread] = rank
    if files:
        yield files[start:]


def _sample(files: list[OpenFile], has_header: bool) -> _Sample:
    """Return a sample's counts, with each descriptor once although threads repeat its row.

    From 10000 up, different descriptors print alike, as `*` and their last digits. So a
    descriptor is known by its process, its FD, and its occurrence in the thread.
    """
    occurrences: Counter[tuple[str, str, str]] = Counter()
    protocols: dict[tuple[str, str, int], str] = {}
    listed = True
    for pid, thread, fd, protocol in files:
        if fd.isdecimal():
            protocols.setdefault((pid, fd, 1), protocol)
        elif fd.startswith("*"):
            occurrences[pid, thread, fd] += 1
            protocols.setdefault((pid, fd, occurrences[pid, thread, fd]), protocol)
        elif fd == "NOFD":
            listed = False
    return _Sample(
        lines=len(files) + 1 if has_header else len(files),
        pids=frozenset(pid for pid, _, _, _ in files),
        descriptors=Counter(protocols.values()) if listed else None,
    )
