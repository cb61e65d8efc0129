"""oha's JSON summary."""

from analysis.readers.json_values import Document
from analysis.readers.plausibility import Rate, Times
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import client_reading, count_outcomes

DEADLINE = "aborted due to deadline"  # requests that -z cut off, through no fault of the server


def recognise(source: Source) -> bool:
    """Return whether this is JSON with oha's summary."""
    return '"summary"' in source.head and '"successRate"' in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. Successes come from the statuses, as `successRate` takes any."""
    report = Document(source, source.json())
    statuses = report.counts("statusCodeDistribution")
    errors = report.counts("errorDistribution")
    per_s = report.number("summary", "requestsPerSec")
    rate = Rate(per_s, sum(statuses.values()) + sum(errors.values())) if per_s else None
    errors.pop(DEADLINE, None)
    data = report.number("summary", "totalData")
    received = None if data is None else int(data)
    return client_reading(
        "oha",
        count_outcomes(statuses, unanswered=sum(errors.values())),
        _times(report),
        duration_s=report.need("summary", "total"),
        rate=rate,
        received=received,
        payload=received,
    )


def _times(report: Document) -> Times:
    """Return the percentiles of successes if given. They set no bound to the mean of all."""
    mean_s = report.number("summary", "average")
    of_successes_s = report.percentiles("latencyPercentilesSuccessful")
    if of_successes_s:
        return Times(mean_s, of_successes_s)
    longest_s = report.number("summary", "slowest")
    return Times(mean_s, report.percentiles("latencyPercentiles"), longest_s)
