"""A load generator's totals, printed or as JSON, under the names that all of them share."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.plausibility import Rate, Times, fault_in_duration, fault_in_times
from analysis.readers.reading import Reading
from analysis.readers.terms import Terms
from analysis.secrets import masked

NONE_SUCCEEDED = Doubt("no request succeeded", "file")

_ORIGIN = re.compile(r"\w+://[^/?#]*")
_NO_TIMES = Times(mean_s=None, percentiles_s={})


class Outcomes(NamedTuple):
    """How a run's requests ended. What the tool does not count is None.

    `mixed_in` counts the failures that are part of the times and of the bytes. `redirected` is
    part of `ok`.
    """

    ok: int
    failed: int | None
    mixed_in: int = 0
    redirected: int | None = None

    def with_rejected(self, count: int) -> "Outcomes":
        """Return the outcomes after so many successes have failed a test of their content."""
        rejected = min(count, self.ok)
        if not rejected:
            return self
        return self._replace(
            ok=self.ok - rejected,
            failed=(self.failed or 0) + rejected,
            mixed_in=self.mixed_in + rejected,
        )


class Setup(NamedTuple):
    """What a tool says that it was told to do."""

    url: str | None = None
    connections: int | None = None
    warm_up_s: float = 0


_UNSTATED = Setup()


def count_outcomes(statuses: Mapping[str, int], terms: Terms, unanswered: int = 0) -> Outcomes:
    """Return the outcomes of responses counted by status, such as `302`, or by class, as `3xx`.

    The terms say which are successes. The `unanswered` requests failed too, but have no times.
    """
    successes = {status: count for status, count in statuses.items() if terms.accepts(status)}
    ok = sum(successes.values())
    redirected = sum(count for status, count in successes.items() if status.startswith("3"))
    bad_statuses = sum(statuses.values()) - ok
    return Outcomes(ok, bad_statuses + unanswered, mixed_in=bad_statuses, redirected=redirected)


def sent_share(sent: float, planned: float) -> float | None:
    """Return the share of a planned count or rate that was sent, or None if none was planned."""
    return round(min(sent / planned, 1), 4) if planned else None


def client_reading(
    tool: str,
    outcomes: Outcomes,
    times: Times,
    *,
    duration_s: float | None,
    rate: Rate | None = None,
    received: int | None = None,
    payload: int | None = None,
    protocol: str | None = None,
    setup: Setup = _UNSTATED,
    warnings: Iterable[Doubt] = (),
) -> Reading:
    """Return a summary's figures as every load generator's, less those that cannot be right.

    A time of 0 counts as unknown. `rate` serves only to check the duration, so a reader that took
    the duration from it leaves it out. `received` is all bytes, and `payload` those of goodput.
    """
    doubts = list(warnings)
    if not outcomes.ok:
        doubts.append(NONE_SUCCEEDED)
        times = _NO_TIMES
        payload = 0
    elif outcomes.mixed_in:
        doubts.append(_mixed_in_doubt(tool))
        payload = None
    fault = fault_in_times(times, mean_has_failures=outcomes.mixed_in > 0)
    if fault:
        text = f"{tool}'s response times cannot be right, as {fault}, so they are unknown"
        doubts.append(Doubt(text, "file"))
        times = _NO_TIMES
    fault = fault_in_duration(duration_s, rate, times, setup.warm_up_s) if duration_s else None
    if fault:
        text = f"{tool}'s run time of {duration_s:.3g} s cannot be right, as {fault}"
        doubts.append(Doubt(f"{text}, so there are no rates unless duration_s is given", "rates"))
        duration_s = None
    values = {
        "requests_ok": outcomes.ok,
        "requests_failed": outcomes.failed,
        "requests_redirected": outcomes.redirected,
        "duration_s": duration_s or None,
        **_named_times(times),
        "bytes": received,
        "bytes_ok": payload,
        "connections": None,
        "connections_held": None,
        "protocol": protocol,
        "page_load_s": None,
        "url_seen": _path_and_query(setup.url) if setup.url else None,
        "connections_seen": setup.connections,
    }
    return Reading("client", tool, values, tuple(doubts))


def _mixed_in_doubt(tool: str) -> Doubt:
    """Return a warning with no count in it, so that it is said once for all runs."""
    text = (
        f"{tool} mixes failed requests into its response times and bytes, so goodput is unknown; "
        "a log of each request tells them apart"
    )
    return Doubt(text, "file")


def _named_times(times: Times) -> dict[str, float | None]:
    """Return the mean, then the percentiles, under names such as `p99_9_latency_s`."""
    named = {"mean_latency_s": times.mean_s or None, "p50_latency_s": None, "p99_latency_s": None}
    for share, time_s in times.by_share():
        if time_s:
            named[f"p{100 * share:.8g}_latency_s".replace(".", "_")] = time_s
    return named


def _path_and_query(url: str) -> str:
    """Return a URL without its secrets, and without its address, as two builds have two."""
    whole = url if _ORIGIN.match(url) else f"http://{url}"
    rest, _, _ = _ORIGIN.sub("", masked(whole), count=1).partition("#")
    return rest if rest.startswith("/") else f"/{rest}"
