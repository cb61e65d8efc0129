"""What `httpstudy measure` saw of a server under users: memory, connections and packets."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator

import numpy as np

from analysis.doubts import Doubt
from analysis.readers.json_values import Document
from analysis.readers.probes.own_format import later_release_error
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_START = re.compile(r'\s*\{\s*"httpstudy_watch"\s*:')
# Each metric, with its key under `wire`.
_WIRE_KEYS = {
    "packets_syn": "syn",
    "packets_fin": "fin",
    "packets_ack": "ack",
    "packets_data": "data",
    "packets_quic": "quic",
    "packet_data_bytes": "data_bytes",
    "wire_down_bytes": "down_bytes",
    "wire_down_packets": "down_packets",
    "wire_up_bytes": "up_bytes",
    "wire_up_packets": "up_packets",
}
_WINDOW_PERCENTILES = (10, 25, 50, 75, 90)

Values = dict[str, float | None]


def recognise(source: Source) -> bool:
    """Return whether the file starts with the key of this format."""
    return bool(_START.match(source.head))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals, and the means of its samples."""
    watch = Document(source, source.json())
    if watch.get("httpstudy_watch") != 1:
        raise later_release_error(source)
    if not watch.need("window_s"):
        raise source.error("window_s should be above 0")
    memory = _samples(watch, "memory")
    sockets = _samples(watch, "sockets")
    values: Values = {
        "connections_opened": watch.need("connections_opened"),
        "connections_open": _mean(sockets, "open"),
        "pages_ok": watch.need("pages"),
        "page_mean_s": watch.number("page_mean_s"),
        "page_p50_s": watch.number("page_median_s"),
        "server_processes": _mean(memory, "processes"),
        "memory_rss_kib": _mean(memory, "rss_kib"),
        "memory_pss_kib": _mean(memory, "pss_kib"),
        **_usage(watch),
        **_congestion_windows(sockets),
        **_wire(watch),
    }
    return Reading("watch", "watch", values, tuple(_doubts(watch)))


def _samples(watch: Document, key: str) -> list[Document]:
    listed = watch.get(key)
    if not isinstance(listed, list) or not listed:
        raise watch.source.error(f"{key} should be a list with one sample or more")
    return [Document(watch.source, sample) for sample in listed]


def _mean(samples: list[Document], key: str) -> float:
    return statistics.fmean(sample.need(key) for sample in samples)


def _usage(watch: Document) -> Values:
    """Return the rates of CPU and disk use, from the first sample to the last."""
    samples = _samples(watch, "usage")
    first, last = samples[0], samples[-1]
    elapsed_s = last.need("time_s") - first.need("time_s")
    if elapsed_s <= 0:
        raise watch.source.error("usage needs two samples, the second later than the first")

    def rate(key: str, unit: float) -> float | None:
        rise = last.need(key) - first.need(key)
        return rise / unit / elapsed_s if rise >= 0 else None

    return {
        "cpu_cores": rate("server_cpu_ns", unit=1e9),
        "client_cpu_cores": rate("client_cpu_ns", unit=1e9),
        "disk_read_mb_per_s": rate("disk_read_bytes", unit=1e6),
    }


def _congestion_windows(sockets: list[Document]) -> Values:
    """Return their distribution over all samples, so a connection weighs as it lasts."""
    sightings: Counter[int] = Counter()
    for sample in sockets:
        if sample.get("cwnd") is None:
            continue
        for window, connections in sample.counts("cwnd").items():
            if not re.fullmatch(r"[0-9]{1,9}", window):
                raise sample.source.error(f"{window[:40]!r} is no congestion window")
            if connections:
                sightings[int(window)] += connections
    if not sightings:
        return {}
    windows = sorted(sightings)
    weights = [float(sightings[size]) for size in windows]
    shares_up_to = np.cumsum(weights) / sum(weights)
    values: Values = {
        "cwnd_mean_packets": statistics.fmean(windows, weights),
        "cwnd_max_packets": max(windows),
    }
    for percent in _WINDOW_PERCENTILES:
        values[f"cwnd_p{percent}_packets"] = windows[shares_up_to.searchsorted(percent / 100)]
    return values


def _wire(watch: Document) -> Values:
    """Return the counts of packets; nothing on the loopback, or where some were missed."""
    if watch.get("wire") is None or watch.need("wire", "missed"):
        return {}
    values: Values = {metric: watch.number("wire", key) or 0 for metric, key in _WIRE_KEYS.items()}
    if not values["packets_quic"]:  # exact, where samples miss most short connections
        values["connections_open"] = watch.need("wire", "connection_s") / watch.need("window_s")
    requests = watch.number("wire", "requests")
    if requests:
        values["pipelined_share"] = watch.need("wire", "pipelined") / requests
    return values


def _doubts(watch: Document) -> Iterator[Doubt]:
    if watch.number("wire", "missed"):
        text = "packets passed uncounted, so their numbers are unknown; raise net.core.rmem_max"
        yield Doubt(text, "file")
    if watch.number("killed_for_memory"):
        text = "the kernel killed server processes, which do not fit in memory_limit_mib"
        yield Doubt(text, "file")
