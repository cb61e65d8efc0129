"""A ramp's answer, and its sentences."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis import wording
from analysis.design.columns import origin_of
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.estimators.ramp.limits import Limits, limits_of
from analysis.estimators.ramp.windows import ALL, Windows
from analysis.estimators.result import Result
from analysis.estimators.saturation import Shape
from analysis.readers.ramps.climb import OFFERED, UNDER_WAY, USERS
from analysis.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNITS = {USERS: "users", OFFERED: "offered requests/s", UNDER_WAY: "requests under way"}
_LOADS = {
    "knee": "knee",
    "doubling": "latency doubles",
    "failures": "failures begin",
    "target": "target met up to",
}
_ONE_RUN = "These intervals are of one run, and leave out what differs between runs."
_CLIENTS = Doubt(
    "The rate levelled off though the replies were hardly slower or worse, so the limit lay in the "
    "load generator, its pacing or in connecting, and the server may take more.",
    "client limited",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Ramp(Result):
    """The limits that one run showed as its load rose.

    Attributes
    ----------
    x : {"users", "offered_per_s", "under_way"}
        What the load counts. `unit` has it in words.
    estimate, low, high : float
        The highest rate of successes, and its 95% bounds. While it still rises, `high` is None.
    verdict : {"peak", "ceiling", "rising"}
        Whether the rate then falls, stays level, or has only got so far.
    at : float
        The load at which the fitted rate is highest.
    target_ms : float
        The response time to meet, by the statistic that `target_of` names: `p99`, or `mean`.
    limits : dict
        For `(all)` and for each endpoint, the intervals `rate`, `knee`, `doubling`, `failures` and
        `target`. `table` has them as rows.
    windows : pandas.DataFrame
        The windows of time behind them, with the `fitted` rate.
    """

    x: str
    y: str = "requests_per_s"
    estimate: float | None
    low: float | None
    high: float | None
    verdict: Shape
    at: float
    target_ms: float
    target_of: str
    limits: dict[str, Limits]
    windows: pd.DataFrame

    @property
    def unit(self) -> str:
        """What the load counts, in words."""
        return _UNITS[self.x]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each `endpoint` and `quantity`, with its interval, `unit` and `verdict`."""
        rows = []
        for endpoint, limits in self.limits.items():
            rate = {"verdict": limits.verdict, "unit": wording.unit(self.y)}
            found = {"highest rate": limits.rate._asdict() | rate}
            for name, quantity in _LOADS.items():
                load = getattr(limits, name)
                found[quantity] = load._asdict() | {"verdict": _verdict(load), "unit": self.unit}
            rows += [{"endpoint": endpoint, "quantity": name} | row for name, row in found.items()]
        return pd.DataFrame(rows).astype(dict.fromkeys(Interval._fields, float))

    def to_row(self) -> dict[str, Any]:
        """Return the columns of a stepped study's answer, and then the loads with their bounds."""
        row = super().to_row() | dict.fromkeys(["limit", "alpha", "beta", "gamma", "lack_of_fit_p"])
        for name in _LOADS:
            estimate, low, high = getattr(self.limits[ALL], name)
            row |= {name: estimate, f"{name}_low": low, f"{name}_high": high}
        return row

    @property
    def sentence(self) -> str:
        whole = self.limits[ALL]
        rate, take_off = self._on_rate(), self._on_take_off()
        first = f"{rate} The {take_off}"
        if self.verdict == "rising" and (whole.doubling.high or whole.failures.high):
            first = f"{rate.removesuffix('.')}; the {take_off}"  # a report shows one sentence
        said = [first, self._on_target(), self._on_endpoints(), _ONE_RUN]
        return " ".join(sentence for sentence in said if sentence)

    def _load(self, load: Interval) -> str:
        if load.high is None:
            return f"{wording.number(load.estimate)} {self.unit}"
        return wording.interval(*load, self.unit)

    def _on_rate(self) -> str:
        rate, knee = self.limits[ALL].rate, self.limits[ALL].knee
        unit = wording.unit(self.y)
        if self.verdict == "rising":
            least = f"at least {wording.number(rate.low)} {unit}"
            if self.limits[ALL].is_clients:
                return f"The request rate reaches {least} before the client is the limit."
            heaviest = f"{wording.number(self.windows['load'].max())} {self.unit}"
            return f"The request rate reaches {least}, and is not seen to level off by {heaviest}."
        does = "peaks" if self.verdict == "peak" else "levels off"
        said = f"The request rate {does} at {wording.interval(*rate, unit)}"
        if knee.low is None:
            return f"{said}, and its knee lies at or below the lightest load."
        return f"{said}, with its knee at {self._load(knee)}."

    def _on_take_off(self) -> str:
        doubling, failures = self.limits[ALL].doubling, self.limits[ALL].failures
        latency = "does not clearly double"
        if doubling.high is not None:
            latency = f"has doubled at {self._load(doubling)}"
        failing = "do not take off"
        if failures.high is not None:
            failing = f"take off at {self._load(failures)}"
        return f"mean response time {latency}, and failures {failing}."

    def _on_target(self) -> str:
        target = self.limits[ALL].target
        goal = f"A {self.target_of} of {self.target_ms:,g} ms"
        if target.estimate is None:
            return f"{goal} is missed even at the lightest load."
        if target.low is None:
            seen = "is not seen to be missed" if target.high is None else "is missed"
            by = f"{wording.number(target.high or target.estimate)} {self.unit}"
            return f"{goal} {seen} by {by}, but the requests are too few to show where it is met."
        if target.high is not None:
            return f"{goal} is met up to {self._load(target)}."
        if not target.low:
            return f"{goal} is neither clearly met nor clearly missed at any load."
        return f"{goal} is met up to at least {wording.number(target.low)} {self.unit}."

    def _on_endpoints(self) -> str:
        """Name the endpoints that clearly miss the target at a load where all together meet it."""
        met = self.limits[ALL].target.low or 0
        early = {
            endpoint: limits.target.high
            for endpoint, limits in self.limits.items()
            if limits.target.high is not None and limits.target.high <= met
        }
        if not early:
            return ""
        first_to_miss = sorted(early, key=lambda endpoint: early[endpoint])
        places = [f"{name} by {wording.number(early[name])} {self.unit}" for name in first_to_miss]
        return f"It is missed earlier on {wording.listing(places, 3)}."

    def _draw(self, ax: "Axes", **look: Any) -> None:
        whole = self.windows[self.windows["endpoint"] == ALL].sort_values("load")
        look.setdefault("marker", "o")
        ax.plot(whole["load"], whole[self.y], linestyle="", **look)
        ax.plot(whole["load"], whole["fitted"], color=look.get("color"))
        ax.set(xlabel=self.unit, ylabel=wording.label(self.y))


def _verdict(load: Interval) -> str:
    if load.low is None:
        return "unknown" if load.high is None else "upper bound"
    return "lower bound" if load.high is None else "found"


def fit_ramp(run: pd.DataFrame, windows: Windows, target_ms: float) -> Ramp:
    """Estimate the highest rate, the knee and the heaviest load within a target, from one ramp.

    The rate is fitted by a grid of curves that bend and may fall, each weighed by its likelihood
    under AR(1) noise. The knee is the highest rate over the rate that a unit of light load adds:
    in a closed loop, the load from which more users only wait. The loads at which latency doubles,
    failures begin and the target is missed come from isotonic regression, and their bounds are
    loads at which the fit is clearly on one side.

    Parameters
    ----------
    run : pandas.DataFrame
        The run's one row of the run table.
    windows : Windows
        What `ramp_windows` gives for it.
    target_ms : float
        The response time that the windows' percentile is to meet.

    Returns
    -------
    Ramp
        The highest rate is `.estimate`, with `.low`, `.high` and `.verdict`. `.table` has all
        limits, also for each endpoint, and `.windows` the numbers behind them.
    """
    table = windows.table
    parts = dict(list(table.groupby("endpoint", sort=False)))
    whole = limits_of(parts.pop(ALL), windows, target_ms / 1e3)
    limits, too_rare = {ALL: whole}, []
    for endpoint, rows in parts.items():
        try:
            limits[endpoint] = limits_of(rows, windows, target_ms / 1e3, whole)
        except DataError:
            too_rare.append(endpoint)

    doubts = list(windows.doubts)
    if whole.is_clients:
        doubts.append(_CLIENTS)
    if too_rare:
        text = (
            f"Too few requests succeeded for limits of their own: {wording.listing(too_rare, 3)}."
        )
        doubts.append(Doubt(text, "left out"))
    return Ramp(
        x=windows.x,
        **whole.rate._asdict(),
        verdict=whole.verdict,
        at=float(table["load"][whole.fitted.idxmax()]),
        target_ms=target_ms,
        target_of="mean" if windows.percentile is None else f"p{windows.percentile:.10g}",
        limits=limits,
        windows=table.assign(fitted=pd.concat([each.fitted for each in limits.values()])),
        n_runs=1,
        origin=origin_of(run),
        runs=run,
        doubts=tuple(doubts),
    )
