"""h2load's `--output-file`."""

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document, client_reading
from analysis.readers.tools.h2load import body_bytes, broken_streams, measured_s


def recognise(source: Source) -> bool:
    """Whether this is JSON that names h2load as its generator."""
    return '"generator"' in source.head and '"h2load' in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """As the printed summary, except that the protocol is not recorded."""
    report = Document(source, Document(source, source.json()).get("measurements"))
    ok, failed, errored = (
        int(report.need("requests", key)) for key in ("succeeded", "failed", "errored")
    )
    total, headers, data = (
        int(report.need("traffic", key)) for key in ("total", "headers", "data")
    )
    per_s = report.number("request_per_second") or 0
    return client_reading(
        "h2load",
        ok=ok,
        failed=failed,
        mixed_in=max(failed - errored, 0),
        duration_s=measured_s(report.need("duration"), ok + failed - errored, per_s),
        mean_s=report.number("performance", "request", "mean"),
        percentiles_s=report.percentiles("performance", "request"),
        received=total,
        payload=None if errored else body_bytes(total, headers, data),
        warnings=broken_streams(errored if ok else 0),
    )
