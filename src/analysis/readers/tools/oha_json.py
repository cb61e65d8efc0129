"""oha's JSON summary."""

from collections.abc import Collection

from analysis.doubts import Doubt
from analysis.readers.json_values import Document
from analysis.readers.plausibility import Rate, Times
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import client_reading, count_outcomes

DEADLINE = "aborted due to deadline"  # requests that -z cut off, through no fault of the server
_NOT_WAITED_FOR = Doubt(
    "oha did not wait for its last requests, so any that hung are missing from requests_failed",
    "tool",
)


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
    cut_off = errors.pop(DEADLINE, 0)
    was_to_wait = source.terms.window_s is not None
    data = report.number("summary", "totalData")
    received = None if data is None else int(data)
    return client_reading(
        "oha",
        count_outcomes(statuses, source.terms, unanswered=sum(errors.values())),
        _times(report, statuses),
        duration_s=report.need("summary", "total"),
        rate=rate,
        received=received,
        payload=received,
        warnings=[_NOT_WAITED_FOR] if cut_off and was_to_wait else [],
    )


def _times(report: Document, statuses: Collection[str]) -> Times:
    """Return the percentiles of successes if given. They set no bound to the mean of all.

    oha's successes are 200 to 299, so their percentiles do not serve a plan that expects others.
    """
    terms = report.source.terms
    has_other_successes = bool(terms.expect_status) and any(
        terms.accepts(status) and not status.startswith("2") for status in statuses
    )
    mean_s = report.number("summary", "average")
    of_successes_s = report.percentiles("latencyPercentilesSuccessful")
    if of_successes_s and not has_other_successes:
        return Times(mean_s, of_successes_s)
    longest_s = report.number("summary", "slowest")
    return Times(mean_s, report.percentiles("latencyPercentiles"), longest_s)
