"""What h2load's counts mean, whether it printed them or wrote them as JSON."""

from dataclasses import dataclass

from analysis.doubts import Doubt
from analysis.readers.plausibility import Rate
from analysis.readers.summaries import Outcomes

_LEAST_PRECISE_RATE = 10  # a second; with two decimals, it then has four digits
_ROUNDING = 0.02  # a time that differs from the whole by less is the whole


@dataclass(frozen=True)
class Totals:
    """h2load's counts of requests and of bytes. Those that `errored` are among the `failed`."""

    started: int
    done: int
    succeeded: int
    failed: int
    errored: int
    total_bytes: int
    header_bytes: int
    data_bytes: int
    redirected: int | None

    @property
    def outcomes(self) -> Outcomes:
        """The failures that got a response are part of the times."""
        error_responses = max(self.failed - self.errored, 0)
        return Outcomes(self.succeeded, self.failed, error_responses, self.redirected)

    @property
    def progress(self) -> dict[str, int]:
        """The requests that are `done`, and the `unfinished` ones that `--duration` leaves."""
        unfinished = max(self.started - self.succeeded - self.failed, 0)
        return {"done": self.done, "unfinished": unfinished}

    def rate(self, per_s: float) -> Rate:
        """Return h2load's `req/s`, which counts every whole response, whatever its status."""
        return Rate(per_s, self.succeeded + self.outcomes.mixed_in)

    @property
    def body_bytes(self) -> int | None:
        """The bytes for goodput. `data` includes what a stream brought before it broke."""
        if self.errored:
            return None
        # `data` may include the warm-up, which `total` never does.
        return min(self.data_bytes, max(self.total_bytes - self.header_bytes, 0))

    def measured_s(self, finished_s: float | None, per_s: float) -> float | None:
        """Return the time that the counts cover, which is what h2load divided them by.

        `finished in` has as few as three digits, and includes the warm-up and the stopping.
        """
        responses = self.rate(per_s).requests
        if not (finished_s and responses and per_s >= 1):
            return finished_s
        divisor_s = responses / per_s
        if divisor_s < (1 - _ROUNDING) * finished_s:
            return divisor_s
        is_finer = per_s >= _LEAST_PRECISE_RATE and divisor_s < (1 + _ROUNDING) * finished_s
        return divisor_s if is_finer else finished_s

    def doubts(self) -> list[Doubt]:
        """Return a warning if broken streams leave the goodput unknown."""
        if not (self.succeeded and self.errored):
            return []
        text = f"h2load's bytes include any that {self.errored} broken requests brought"
        return [Doubt(f"{text}: goodput is unknown", "rates")]
