"""k6's summary: printed, from `--summary-export` in either form, or saved by `handleSummary`."""

import math
import re
from collections.abc import Iterator
from typing import Any

from analysis.doubts import Doubt
from analysis.readers.json_values import Document, amount, member
from analysis.readers.plausibility import Times
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, Setup, client_reading, sent_share
from analysis.readers.tools.k6_printed import ALL_TIMES, SUCCESS_TIMES, printed_export

DROPPED_ITERATIONS = Doubt(
    "k6 dropped iterations for want of free users, so it sent less than the planned load, and the "
    "response times leave out that wait; raise maxVUs",
    "file",
)
_NOT_JUDGED = Doubt(
    "k6 has no http_req_failed here, so failures are unknown, and the rate and times include any",
    "file",
)

_EXPORTED = re.compile(r'"http_req(?:s|_duration)"\s*:\s*\{|"name"\s*:\s*"http_req(?:s|_duration)"')
_PRINTED = re.compile(r"http_req(?:s|_duration)\.{3}|scenarios: \(100\.00%\) \d+ scenario")


def recognise(source: Source) -> bool:
    """Return whether k6's metrics are here, as JSON or as it prints them."""
    return _is_json(source) or _PRINTED.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals, with the times of successes alone where k6 gives those."""
    export = Document(source, source.json() if _is_json(source) else printed_export(source))
    metrics = Document(source, _metrics_by_name(export))
    sent = metrics.need("http_reqs", "count")
    outcomes = _outcomes(metrics, int(sent))
    failed_checks = _requests_that_failed_checks(export, metrics, sent)
    # A request with a bad status usually fails a check too, and is not to count twice.
    outcomes = outcomes.with_rejected(max(failed_checks - (outcomes.failed or 0), 0))
    received = int(metrics.number("data_received", "count") or 0) or None
    warnings = []
    if outcomes.failed is None:
        warnings.append(_NOT_JUDGED)
    dropped = metrics.number("dropped_iterations", "count")
    if dropped:
        warnings.append(DROPPED_ITERATIONS)
    iterations = metrics.number("iterations", "count")
    share = sent_share(iterations, iterations + dropped) if iterations and dropped else None
    return client_reading(
        "k6",
        outcomes,
        _times(metrics),
        duration_s=_duration_s(export, metrics),
        received=received,
        payload=None if outcomes.failed else received,
        setup=Setup(connections=_steady_users(metrics)),
        warnings=warnings,
    ).with_values(sent_share=share)


def _is_json(source: Source) -> bool:
    return '"metrics"' in source.head and _EXPORTED.search(source.head) is not None


def _metrics_by_name(export: Document) -> dict[str, Any]:
    """Return each metric's values, from a list or an object, with or without a `values` key."""
    metrics = export.get("metrics") or export.get("results", "metrics")
    if isinstance(metrics, list):
        metrics = {
            str(metric.get("name")): metric for metric in metrics if isinstance(metric, dict)
        }
    if not isinstance(metrics, dict):
        return {}
    return {name: member(metric, "values") or metric for name, metric in metrics.items()}


def _outcomes(metrics: Document, sent: int) -> Outcomes:
    """Return the outcomes by status. `matches` or `passes` of `http_req_failed` are failures."""
    if metrics.get("http_req_failed") is None:
        return Outcomes(ok=sent, failed=None)
    if metrics.get("http_req_failed", "total") is None:
        failed = int(metrics.need("http_req_failed", "passes"))
        ok = int(metrics.need("http_req_failed", "fails"))
    else:
        failed = int(metrics.need("http_req_failed", "matches"))
        ok = int(metrics.need("http_req_failed", "total")) - failed
    if ok < 0:
        raise metrics.source.error("there are more failures than requests")
    return Outcomes(ok, failed, mixed_in=0 if metrics.get(SUCCESS_TIMES) else failed)


def _requests_that_failed_checks(export: Document, metrics: Document, sent: float) -> int:
    """Return the fewest requests that can have failed a check, as one may have failed several.

    That is the failures of the worst check, or those of all checks spread evenly over the requests.
    """
    checks = export.get("root_group") or export.get("results", "checks")
    worst = max(_failures_of_each_check(checks), default=0)
    fails = metrics.number("checks", "fails") or 0
    made = fails + (metrics.number("checks", "passes") or 0)
    spread = fails * sent / made if made > sent else fails
    return math.ceil(max(worst, spread))


def _failures_of_each_check(group: Any) -> Iterator[float]:
    """Yield every `fails` in a tree of groups, whose branches are lists or objects."""
    unvisited = [group]
    while unvisited:
        branch = unvisited.pop()
        if isinstance(branch, dict):
            yield amount(branch.get("fails")) or 0
            unvisited.extend(branch.values())
        elif isinstance(branch, list):
            unvisited.extend(branch)


def _times(metrics: Document) -> Times:
    name = SUCCESS_TIMES if metrics.get(SUCCESS_TIMES) else ALL_TIMES
    return Times(
        mean_s=(metrics.number(name, "avg") or 0) / 1000,
        percentiles_s=metrics.percentiles(name, unit_s=1e-3),
        longest_s=(metrics.number(name, "max") or 0) / 1000,
    )


def _duration_s(export: Document, metrics: Document) -> float | None:
    if export.get("results"):
        return export.number("config", "duration")
    per_s = metrics.need("http_reqs", "rate")
    return metrics.need("http_reqs", "count") / per_s if per_s else None


def _steady_users(metrics: Document) -> int | None:
    """Return the number of users if all were busy throughout. Otherwise it follows the server."""
    fewest, most = metrics.number("vus", "min"), metrics.number("vus", "max")
    allocated = metrics.number("vus_max", "max") or most
    return int(most) if most and fewest == most == allocated else None
