"""pmap, in any mode or as a loop's total lines: resident and virtual size for each sample."""

from collections.abc import Iterator
from itertools import pairwise

from analysis.doubts import Doubt
from analysis.readers.probes import pmap_listing
from analysis.readers.probes.clock import with_times
from analysis.readers.probes.pmap_listing import Process
from analysis.readers.probes.shell_loops import Size, while_alive
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_SHARP_DROP = 0.9  # of the size before
_NO_RSS = Doubt("the file has no RSS, so memory use is unknown; record with procps pmap -x", "file")

_Sample = list[Process]


def recognise(source: Source) -> bool:
    """Return whether the file starts with a process's mappings or with total lines."""
    return pmap_listing.matches(source.head)


def read(source: Source, duration_s: float | None) -> Reading:
    """Return each sample's sizes in KiB, added up over its processes."""
    taken = _group_into_samples(pmap_listing.processes(source))
    totals = [Size(sample[0].line, sum(each.size_kib for each in sample)) for sample in taken]
    size_kib, warnings = while_alive(source, totals, "a total")
    alive = taken[: len(size_kib)]
    if all(process.rss_kib is not None for sample in alive for process in sample):
        rss_kib = [sum(process.rss_kib or 0 for process in sample) for sample in alive]
    else:
        rss_kib = None
        warnings.append(_NO_RSS)
    warnings.extend(_doubts(alive))
    pids = [" ".join(process.pid or "" for process in sample) for sample in alive]
    values = {"rss_kib": rss_kib, "size_kib": size_kib, "pids": pids}
    reading = Reading("pmap", "pmap", values, tuple(warnings))
    return with_times(reading, [sample[0].stamp for sample in alive])


def _group_into_samples(processes: list[Process]) -> list[_Sample]:
    """Return the samples. A time stamp or a repeated pid starts one."""
    taken: list[_Sample] = []
    pids: set[str | None] = set()
    for process in processes:
        if not taken or process.after_time or (process.pid and process.pid in pids):
            taken.append([])
            pids.clear()
        taken[-1].append(process)
        pids.add(process.pid)
    # Total lines alone have no pid, so only evenly spaced time stamps can group them.
    evenly_grouped = len(taken) > 1 and len({len(sample) for sample in taken}) == 1
    if not evenly_grouped and any(process.pid is None for process in processes):
        return [[process] for process in processes]
    return taken


def _doubts(taken: list[_Sample]) -> Iterator[Doubt]:
    most = max(len(sample) for sample in taken)
    if most > 1:
        text = f"{most} processes were added up, so pages that they share count more than once"
        yield Doubt(text, "file")
    sets_of_pids = {frozenset(process.pid for process in sample) for sample in taken}
    if len(sets_of_pids) > 1:
        yield Doubt("the samples are not all of the same processes", "file")
    if most > 1 or taken[0][0].pid is not None:
        return
    period = _period([process.rss_kib or process.size_kib for (process,) in taken])
    if period:
        yield Doubt(
            f"the totals repeat a pattern every {period} lines, as {period} processes would, but "
            "were read as samples of one; record without grep, or print the date before each "
            "sample",
            "file",
        )


def _period(sizes: list[int]) -> int | None:
    """Return the distance between sharp drops in size, if they come like clockwork.

    The sizes are taken as a ring, in which the first follows the last.
    """
    drops = [place for place, size in enumerate(sizes) if size < _SHARP_DROP * sizes[place - 1]]
    if len(drops) < 2:
        return None
    drops.append(drops[0] + len(sizes))
    gaps = {later - earlier for earlier, later in pairwise(drops)}
    return gaps.pop() if len(gaps) == 1 else None
