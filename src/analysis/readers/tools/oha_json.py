"""oha's JSON summary."""

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Document, by_outcome, client_reading

DEADLINE = "aborted due to deadline"  # requests that -z cut off, through no fault of the server


def recognise(source: Source) -> bool:
    """Whether this is JSON with oha's summary."""
    return '"summary"' in source.head and '"successRate"' in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """Successes come from the statuses, since `successRate` takes any status for one."""
    report = Document(source, source.json())
    ok, bad = by_outcome(report.counts("statusCodeDistribution"))
    errors = report.counts("errorDistribution")
    total = report.number("summary", "totalData")
    received = None if total is None else int(total)
    return client_reading(
        "oha",
        ok=ok,
        failed=bad + sum(count for error, count in errors.items() if error != DEADLINE),
        mixed_in=bad,
        duration_s=report.need("summary", "total"),
        mean_s=report.number("summary", "average"),
        percentiles_s=report.percentiles("latencyPercentilesSuccessful")
        or report.percentiles("latencyPercentiles"),
        received=received,
        payload=received,
    )
