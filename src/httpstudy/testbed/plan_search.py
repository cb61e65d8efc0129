"""A scenario's `search` table: which factor to move, over what range, and what to look for."""

from dataclasses import dataclass
from typing import Any

from analysis.vocabulary import METRICS
from httpstudy.testbed import plan_values as values

FAILED = "failed_percent"  # a target may name it, though no run table has that column

_KEYS = ("target", "crossover", "between", "factor", "range", "width_percent", "max_runs")
_POSITIVE = values.number(0.001, 1_000_000_000)


@dataclass(frozen=True)
class Search:
    """For the highest level that meets `target`, or else for the crossover of `metric`."""

    factor: str
    span: tuple[float, float]
    width: float  # it ends once the interval's upper bound is within this share of its lower one
    most_runs: int  # for each answer
    target: tuple[tuple[str, float], ...] = ()  # metrics, each with the worst value allowed
    metric: str = ""
    between: str = ""  # the factor whose two levels change places


def read(table: Any, keys: dict[str, Any], *place: str) -> Search:
    """`keys` are the scenario's. The caller checks that the factor applies to its runs."""
    place = place if place[-1:] == ("search",) else (*place, "search")
    if not isinstance(table, dict):
        raise values.Fault(f"write it as a table headed [{'.'.join(place)}]", *place)
    values.refuse_unknown(table, _KEYS, *place)
    if ("target" in table) == ("crossover" in table):
        examples = 'target = { latency_p99_s = 0.05 } or crossover = "requests_per_s"'
        raise values.Fault(f"give either {examples}", *place)

    def get(key: str, check: values.Check, default: Any = None) -> Any:
        return values.checked(check, table.get(key, default), *place, key)

    factor = get("factor", _name, "fixed_rate_per_s" if "target" in table else "file_size_kb")
    if isinstance(keys.get(factor), list) and len(keys[factor]) > 1:
        raise values.Fault(f"chooses {factor} itself, so the scenario cannot list it", *place)
    known = values.FACTORS | values.LINK_FACTORS | values.USER_FACTORS
    shared = (
        factor,
        get("range", lambda ends: _span(ends, known.get(factor, _POSITIVE))),
        get("width_percent", values.number(2, 1000), 25) / 100,
        get("max_runs", values.number(16, 1000, whole=True), 100),
    )
    if "target" in table:
        if "between" in table:
            raise values.Fault("belongs to a crossover, not to a target", *place, "between")
        return Search(*shared, target=_target(table["target"], *place, "target"))
    metric, between = get("crossover", _name), get("between", _name, "protocol")
    _refuse_unknown_metric(metric, *place, "crossover")
    if not isinstance(keys.get(between), list) or len(keys[between]) != 2:
        cause = f"a crossover needs two levels of {between}, or another factor named by between"
        raise values.Fault(cause, *place, "between" if "between" in table else "crossover")
    return Search(*shared, metric=metric, between=between)


def _name(value: Any) -> str:
    if not isinstance(value, str) or not value.isidentifier():
        raise ValueError(f"expected a name in quotes, got {repr(value)[:60]}")
    return value


def _span(ends: Any, check: values.Check) -> tuple[float, float]:
    if not isinstance(ends, list) or len(ends) != 2:
        raise ValueError("expected the lowest and the highest level to try, as in [5, 3000]")
    lowest, highest = (check(_POSITIVE(end)) for end in ends)
    if lowest >= highest:
        raise ValueError("expected the lowest level first, and then a higher one")
    return lowest, highest


def _target(limits: Any, *place: str) -> tuple[tuple[str, float], ...]:
    if not isinstance(limits, dict) or not limits:
        example = f"{{ latency_p99_s = 0.05, {FAILED} = 0.1 }}"
        raise values.Fault(f"expected metrics with their limits, as in {example}", *place)
    for name, limit in limits.items():
        if name != FAILED:
            _refuse_unknown_metric(name, *place)
            if not METRICS[name].better:
                raise values.Fault("neither more nor less of it is better", *place, name)
        values.checked(values.number(0, 99 if name == FAILED else 10**12), limit, *place, name)
    # Without a limit on failures, a server could meet any latency by refusing requests.
    return tuple((limits | {FAILED: limits.get(FAILED, 0.1)}).items())


def _refuse_unknown_metric(name: str, *place: str) -> None:
    if name not in METRICS:  # which knows every percentile, but lists only the usual ones
        values.refuse_unknown([name], [*METRICS, *[FAILED] * (place[-1] == "target")], *place)
