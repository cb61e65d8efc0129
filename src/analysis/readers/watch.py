"""What `httpstudy measure` saw of a server under users: memory, connections and packets."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document

_START = re.compile(r'\s*\{\s*"httpstudy_watch"\s*:')
_MEMORY = {
    "server_processes": "processes",
    "memory_rss_kib": "rss_kib",
    "memory_pss_kib": "pss_kib",
}
_WIRE = {
    **{f"packets_{kind}": kind for kind in ("syn", "fin", "ack", "data", "quic")},
    "packet_data_bytes": "data_bytes",
    **{
        f"wire_{way}_{what}": f"{way}_{what}"
        for way in ("down", "up")
        for what in ("bytes", "packets")
    },
}

Values = dict[str, float | None]


def recognise(source: Source) -> bool:
    return bool(_START.match(source.head))


def read(source: Source, duration_s: float | None) -> Reading:
    watch = Document(source, source.json())
    if watch.get("httpstudy_watch") != 1:
        raise source.error("written by a later release; upgrade httpstudy", 1)
    if not watch.need("window_s"):
        raise source.error("window_s should be above 0")
    memory, sockets = _samples(watch, "memory"), _samples(watch, "sockets")
    values: Values = {
        "connections_opened": watch.need("connections_opened"),
        "connections_open": statistics.fmean(sample.need("open") for sample in sockets),
        "pages_ok": watch.need("pages"),
        "page_mean_s": watch.number("page_mean_s"),
        "page_p50_s": watch.number("page_median_s"),
        **{
            metric: statistics.fmean(sample.need(key) for sample in memory)
            for metric, key in _MEMORY.items()
        },
        **_usage(watch),
        **_windows(sockets),
        **_wire(watch),
    }
    return Reading("watch", "watch", values, tuple(_doubts(watch)))


def _samples(watch: Document, key: str) -> list[Document]:
    listed = watch.get(key)
    if not isinstance(listed, list) or not listed:
        raise watch.source.error(f"{key} should be a list with one sample or more")
    return [Document(watch.source, sample) for sample in listed]


def _usage(watch: Document) -> Values:
    samples = _samples(watch, "usage")
    elapsed_s = samples[-1].need("time_s") - samples[0].need("time_s")
    if elapsed_s <= 0:
        raise watch.source.error("usage needs two samples, the second later than the first")

    def rate(key: str, unit: float) -> float | None:
        rise = samples[-1].need(key) - samples[0].need(key)
        return rise / unit / elapsed_s if rise >= 0 else None

    return {
        "cpu_cores": rate("server_cpu_ns", 1e9),
        "client_cpu_cores": rate("client_cpu_ns", 1e9),
        "disk_read_mb_per_s": rate("disk_read_bytes", 1e6),
    }


def _windows(sockets: list[Document]) -> Values:
    """Over every connection in every sample, so a connection weighs as long as it lasts."""
    seen = Counter[int]()
    for sample in sockets:
        for window, count in ({} if sample.get("cwnd") is None else sample.counts("cwnd")).items():
            if not re.fullmatch(r"[0-9]{1,9}", window):
                raise sample.source.error(f"{window[:40]!r} is no congestion window")
            seen[int(window)] += count
    if not (seen := +seen):
        return {}
    mean = statistics.fmean(seen.keys(), list(seen.values()))
    return {"cwnd_mean_packets": mean, "cwnd_max_packets": max(seen)}


def _wire(watch: Document) -> Values:
    """Nothing on the loopback, or where the count is not whole."""
    if watch.get("wire") is None or watch.need("wire", "missed"):
        return {}
    values: Values = {metric: watch.number("wire", key) or 0 for metric, key in _WIRE.items()}
    if not values["packets_quic"]:  # exact, where samples miss most short connections
        values["connections_open"] = watch.need("wire", "connection_s") / watch.need("window_s")
    if requests := watch.number("wire", "requests"):
        values["pipelined_share"] = watch.need("wire", "pipelined") / requests
    return values


def _doubts(watch: Document) -> Iterator[str]:
    if watch.number("wire", "missed"):
        yield "packets passed uncounted, so their numbers are unknown; raise net.core.rmem_max"
    if watch.number("killed_for_memory"):
        yield "the kernel killed server processes, which do not fit in memory_limit_mib"
