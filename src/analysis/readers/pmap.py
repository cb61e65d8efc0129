"""pmap, in any mode or as a loop's total lines: resident and virtual size for each sample."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from analysis.readers import pmap_listing
from analysis.readers.loops import while_alive
from analysis.readers.pmap_listing import Process
from analysis.readers.reading import Reading
from analysis.readers.source import Source


def recognise(source: Source) -> bool:
    """Whether the file starts with a process's mappings or with total lines."""
    return pmap_listing.matches(source.head)


def read(source: Source, duration_s: float | None) -> Reading:
    """Each sample's sizes in KiB, added up over its processes."""
    samples = _samples(pmap_listing.processes(source))
    sizes = [(sample[0].line, sum(each.size_kib for each in sample)) for sample in samples]
    alive, warnings = while_alive(source, sizes, "a total")
    samples = samples[:alive]
    resident = all(each.rss_kib is not None for sample in samples for each in sample)
    values = {
        "rss_kib": [sum(each.rss_kib or 0 for each in s) for s in samples] if resident else None,
        "size_kib": [size for _, size in sizes[:alive]],
    }
    if not resident:
        warnings.append("the file has no RSS, so memory use is unknown; record with procps pmap -x")
    return Reading("pmap", "pmap", values, (*warnings, *_doubts(samples)))


def samples(source: Source) -> dict[str, Any]:
    return read(source, None).values


def _samples(processes: list[Process]) -> list[list[Process]]:
    """A time stamp or a repeated pid starts a sample. Total lines alone have no pid."""
    samples: list[list[Process]] = []
    pids: set[str | None] = set()
    for process in processes:
        if not samples or process.after_time or (process.pid and process.pid in pids):
            samples.append([])
            pids.clear()
        samples[-1].append(process)
        pids.add(process.pid)
    regular = len(samples) > 1 and len({len(sample) for sample in samples}) == 1
    if not regular and any(process.pid is None for process in processes):
        return [[process] for process in processes]
    return samples


def _doubts(samples: list[list[Process]]) -> Iterator[str]:
    if (most := max(map(len, samples))) > 1:
        yield f"{most} processes were added up, so pages that they share count more than once"
    if len({frozenset(each.pid for each in sample) for sample in samples}) > 1:
        yield "the samples are not all of the same processes"
    if most == 1 and samples[0][0].pid is None and (period := _period([s[0] for s in samples])):
        yield (
            f"the totals repeat a pattern every {period} lines, as {period} processes would, but "
            "were read as samples of one; record without grep, or print the date before each sample"
        )


def _period(totals: list[Process]) -> int | None:
    """The distance between sharp drops in size, if they come like clockwork."""
    sizes = [total.rss_kib or total.size_kib for total in totals]
    drops = [at for at, size in enumerate(sizes) if size < 0.9 * sizes[at - 1]]
    gaps = {later - at for at, later in pairwise([*drops, *(len(sizes) + d for d in drops[:1])])}
    return min(gaps) if len(drops) > 1 and len(gaps) == 1 else None
