"""h2load's summary, as it prints it."""

import re

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import COUNT, NUMBER, TIME, Summary, client_reading, seconds
from analysis.vocabulary import protocol_name

_FINISHED = rf"finished in ({TIME}), ({NUMBER}) req/s"
_BYTES = rf"(?:\S+ \()?({COUNT})(?:\)| bytes)"


def recognise(source: Source) -> bool:
    """Whether h2load started or finished here."""
    head = source.head
    if "starting benchmark..." in head or "spawning thread #0: " in head:
        return True
    return "finished in " in head and re.search(_FINISHED, head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Successes are `succeeded`, since `req/s` includes error responses."""
    summary = Summary(source)
    summary.find(r"starting benchmark\.\.\.")
    finished = summary.need(_FINISHED, "'finished in' line")
    counts = rf"requests: .*? ({COUNT}) succeeded, ({COUNT}) failed, ({COUNT}) errored"
    ok, failed, errored = map(int, summary.need(counts, "'requests:' line").groups())
    traffic = rf"traffic: {_BYTES} total, {_BYTES} headers[^,\n]*, {_BYTES} data"
    total, headers, data = map(int, summary.need(traffic, "'traffic:' line").groups())
    times = _times(summary)
    timed = summary.all(rf"spawning thread .*? ({TIME}) of main duration")
    window_s = measured_s(seconds(finished[1]), ok + failed - errored, float(finished[2]))
    spoken = {protocol_name(line[1]) for line in summary.all(r"Application protocol: (\S+)")}
    warnings = broken_streams(errored if ok else 0)
    if "Falling back to HTTP/1.1" in summary.text:
        warnings.append("the server agreed on no protocol, and h2load fell back to HTTP/1.1")
    return client_reading(
        "h2load",
        ok=ok,
        failed=failed,
        mixed_in=max(failed - errored, 0),
        duration_s=seconds(timed[0][1]) if timed else window_s,
        mean_s=times["mean"],
        percentiles_s={"50": times.get("median")}
        | {n[1:]: times[n] for n in times if re.fullmatch(r"p\d\d", n)},
        received=total,
        payload=None if errored else body_bytes(total, headers, data),
        protocol="mixed" if len(spoken) > 1 else min(spoken, default=None),
        warnings=warnings,
    )


def measured_s(finished_s: float | None, responses: int, per_s: float) -> float | None:
    """The time that the counts cover. With a warm-up, only h2load's own rate reveals it."""
    if finished_s and per_s >= 1 and 0 < responses / per_s < 0.98 * finished_s:
        return responses / per_s
    return finished_s


def body_bytes(total: int, headers: int, data: int) -> int:
    """`data` may include the warm-up, which `total` never does."""
    return min(data, max(total - headers, 0))


def broken_streams(errored: int) -> list[str]:
    """`data` includes whatever a stream brought before it broke."""
    text = f"h2load's bytes include any that {errored} broken requests brought: goodput is unknown"
    return [Caveat(text, "rates")] if errored else []


def _times(summary: Summary) -> dict[str, float | None]:
    """By heading, since 1.69 put the median where the mean had been."""
    names = summary.need(r"min max .*\+/- sd$", "table of times")[0].split()
    row = summary.need(r"(?:time for )?request ?: (.*%)$", "row of request times")
    summary.need(r"req/s ?: .*%$", "'req/s' row")
    if summary.source.unfinished_line and not summary.text.endswith("%"):
        raise summary.source.cut()
    cells = row[1].split()
    if len(cells) != len(names) - 1 or "mean" not in names:  # "+/- sd" is two words
        raise summary.error("the request times do not match their headings", row)
    return dict(zip(names, map(seconds, cells), strict=False))
