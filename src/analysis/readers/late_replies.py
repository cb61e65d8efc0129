"""Replies that came after wrk's timeout, which are in its count but not in its times."""

from analysis.doubts import Doubt
from analysis.readers.plausibility import Times
from analysis.readers.reading import Reading

_USUAL_TIMEOUT_S = 2
_NEGLIGIBLE_OF_TAIL = 0.1  # the 99th percentile then stands for one from the 98.9th up
_NEGLIGIBLE_OF_MEAN = 0.01

LATE_REPLIES = Doubt(
    "wrk leaves replies that pass its timeout out of its response times, so a run counts them as "
    "failed, and the times that they would move as unknown; raise --timeout",
    "file",
)


def without_shifted_percentiles(times: Times, late_share: float) -> Times:
    """Return the times less each percentile whose tail lacks a real part of its replies."""
    kept = {
        rank: time_s
        for rank, time_s in times.percentiles_s.items()
        if late_share <= _NEGLIGIBLE_OF_TAIL * (1 - float(rank) / 100)
    }
    return times._replace(percentiles_s=kept)


def with_late_as_failed(reading: Reading) -> Reading:
    """Return a client's reading as a run takes it: a late reply is a failure, whatever its status.

    The mean is unknown if those replies would have moved it.
    """
    values = reading.values
    late = values.get("requests_late")
    if not late:
        return reading
    mean_s = values["mean_latency_s"]
    on_time = values["requests_ok"] - late
    if mean_s and late * _USUAL_TIMEOUT_S > _NEGLIGIBLE_OF_MEAN * on_time * mean_s:
        mean_s = None
    return reading.with_values(
        requests_ok=on_time,
        requests_failed=values["requests_failed"] + late,
        requests_late=0,
        mean_latency_s=mean_s,
        bytes_ok=None,
    )
