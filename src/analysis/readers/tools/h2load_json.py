"""h2load's `--output-file`."""

from analysis.readers.json_values import Document, member
from analysis.readers.plausibility import Times
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Setup, client_reading
from analysis.readers.tools.h2load_totals import Totals


def recognise(source: Source) -> bool:
    """Return whether this is JSON that names h2load as its generator."""
    return '"generator"' in source.head and '"h2load' in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """Return what the printed summary gives, except the protocol, which is not recorded."""
    report = Document(source, member(source.json(), "measurements"))
    redirected = report.number("status_codes", "3xx")
    totals = Totals(
        started=int(report.need("requests", "started")),
        done=int(report.need("requests", "done")),
        succeeded=int(report.need("requests", "succeeded")),
        failed=int(report.need("requests", "failed")),
        errored=int(report.need("requests", "errored")),
        total_bytes=int(report.need("traffic", "total")),
        header_bytes=int(report.need("traffic", "headers")),
        data_bytes=int(report.need("traffic", "data")),
        redirected=None if redirected is None else int(redirected),
    )
    per_s = report.number("request_per_second") or 0
    finished_s = report.need("duration")
    taken_s = totals.measured_s(finished_s, per_s)
    times = Times(
        mean_s=report.number("performance", "request", "mean"),
        percentiles_s=report.percentiles("performance", "request"),
        longest_s=report.number("performance", "request", "max"),
    )
    return client_reading(
        "h2load",
        totals.outcomes,
        times,
        duration_s=taken_s,
        rate=totals.rate(per_s) if per_s else None,
        setup=Setup(warm_up_s=max(finished_s - (taken_s or 0), 0)),
        received=totals.total_bytes,
        payload=totals.body_bytes,
        warnings=totals.doubts(),
    ).with_values(progress=totals.progress)
