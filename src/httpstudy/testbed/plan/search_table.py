"""A scenario's `search` table: which factor to move, over what range, and what to look for."""

from typing import Annotated, Any

from pydantic import PlainValidator

from analysis.vocabulary import METRICS
from httpstudy.testbed.conditions.condition import FIXED_RATE
from httpstudy.testbed.conditions.search_goal import FAILED, Search
from httpstudy.testbed.plan import checks
from httpstudy.testbed.plan.faults import Fault, faults_at
from httpstudy.testbed.plan.schema import Table, refuse_unknown

# Without a limit on failures, a server could meet any latency by refusing requests.
_DEFAULT_FAILED_PERCENT = 0.1


def _name(value: Any) -> str:
    if not isinstance(value, str) or not value.isidentifier():
        raise checks.expected("a name in quotes", value)
    return value


def _span(value: Any) -> tuple[float, float]:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("expected the lowest and the highest level to try, as in [5, 3000]")
    positive = checks.number(0.001, 1_000_000_000)  # a search moves on a logarithmic scale
    lowest, highest = positive(value[0]), positive(value[1])
    if lowest >= highest:
        raise ValueError("expected the lowest level first, and then a higher one")
    return lowest, highest


def _limits(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) or not value:
        example = f"{{ latency_p99_s = 0.05, {FAILED} = 0.1 }}"
        raise ValueError(f"expected metrics with their limits, as in {example}")
    return value


Name = Annotated[str, PlainValidator(_name)]


class SearchTable(Table):
    factor: Name = ""
    range: Annotated[tuple[float, float], PlainValidator(_span)]
    width_percent: Annotated[float, PlainValidator(checks.number(2, 1000))] = 25
    max_runs: Annotated[int, PlainValidator(checks.whole_number(16, 1000))] = 100
    target: Annotated[dict[str, Any], PlainValidator(_limits)] = {}
    crossover: Name = ""
    between: Name = "protocol"


def read_search(written: dict[str, Any], scenario_keys: dict[str, Any], *place: str) -> Search:
    """Return what the table asks for. The caller checks the factor and its range."""
    table = SearchTable.read(written, *place)
    if bool(table.target) == bool(table.crossover):
        examples = 'target = { latency_p99_s = 0.05 } or crossover = "requests_per_s"'
        raise Fault(f"give either {examples}", *place)
    default_factor = FIXED_RATE if table.target else "file_size_kb"
    factor = table.factor or default_factor
    if _count_levels(scenario_keys, factor) > 1:
        raise Fault(f"chooses {factor} itself, so the scenario cannot list it", *place)
    width = table.width_percent / 100

    if table.target:
        if "between" in written:
            raise Fault("belongs to a crossover, not to a target", *place, "between")
        target = _target(table.target, *place, "target")
        return Search(factor, table.range, width, table.max_runs, target=target)

    if table.crossover not in METRICS:  # which knows every percentile, but lists only a few
        refuse_unknown([table.crossover], list(METRICS), *place, "crossover")
    if _count_levels(scenario_keys, table.between) != 2:
        raise Fault(
            f"a crossover needs two levels of {table.between}, or another factor named by between",
            *place,
            "between" if "between" in written else "crossover",
        )
    return Search(
        factor, table.range, width, table.max_runs, metric=table.crossover, between=table.between
    )


def _count_levels(scenario_keys: dict[str, Any], factor: str) -> int:
    return len(checks.as_list(scenario_keys.get(factor, [])))


def _target(limits: dict[str, Any], *place: str) -> dict[str, float]:
    """Return the worst value allowed for each metric, and always one for failures."""
    for name, limit in limits.items():
        if name == FAILED:
            check_limit = checks.number(0, 99)
        else:
            if name not in METRICS:
                refuse_unknown([name], [*METRICS, FAILED], *place)
            if not METRICS[name].better:
                raise Fault("neither more nor less of it is better", *place, name)
            check_limit = checks.number(0, 10**12)
        with faults_at(*place, name):
            check_limit(limit)
    return {**limits, FAILED: limits.get(FAILED, _DEFAULT_FAILED_PERCENT)}
