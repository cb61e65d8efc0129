"""Several studies' estimates of one quantity: their mean, and what a new study will find."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.columns import has_text, numbers, origin_of, require_columns
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.estimators.result import Result
from analysis.plot.forest import plot_forest
from analysis.stats.intervals import Interval
from analysis.stats.meta_analysis import NORMAL_MARGIN, RandomEffects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_STUDIES = 3


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Combined(Result):
    """A random-effects mean, and the interval in which a new study's estimate is expected.

    Attributes
    ----------
    estimate, low, high : float or None
        The mean over such studies, and its 95% bounds.
    verdict : {"combined", "inconclusive"}
        If it is `inconclusive`, the bounds, the prediction and the standard deviations are None.
    prediction_low, prediction_high : float or None
        The 95% prediction for a new study's estimate.
    spread, se, usual_se : float or None
        Standard deviations: between the studies' true values, of the mean if the studies' errors
        are exact, and of the median study. With `log`, they are those of natural logs.
    n_studies, n_without : int
        How many studies count, and how many others have no estimate or no error.
    n_machines : int or None
        On how many machines the studies that count ran, if each names its own.
    runs : pandas.DataFrame
        A row for each study.
    """

    estimate: float | None
    low: float | None = None
    high: float | None = None
    verdict: Literal["combined", "inconclusive"]
    prediction_low: float | None = None
    prediction_high: float | None = None
    spread: float | None = None
    se: float | None = None
    usual_se: float | None = None
    n_studies: int
    n_without: int
    n_machines: int | None
    log: bool
    quantity: str
    unit: str

    def allows(self, estimate: float, low: float | None, high: float | None) -> Interval:
        """Return the prediction for a new study with this interval, wider if its error is large."""
        if self.estimate is None or self.spread is None or self.se is None or self.usual_se is None:
            return Interval(self.estimate)
        new = pd.DataFrame([{"study": "new", "estimate": estimate, "low": low, "high": high}])
        own_se = _effects(new, self.log)["se"].iloc[0]
        mean = math.log(self.estimate) if self.log else self.estimate
        fit = RandomEffects(mean, self.se, self.spread, self.usual_se, self.n_studies)
        return _on_plain_scale(fit.prediction(own_se), self.log)

    @property
    def basis(self) -> str:
        """`4 studies on 2 machines`, with those that had to be left out."""
        without = f"{_studies(self.n_without)} that gave no usable estimate"
        if not self.n_studies:
            remarks = self.runs[has_text(self.runs, "remark")]
            if remarks.empty:
                return without
            return f"{without} ({wording.listing(remarks['remark'].unique(), most=2)})"
        machines = "unnamed machines"
        if self.n_machines:
            machines = wording.count(self.n_machines, "machine")
        used = f"{_studies(self.n_studies)} on {machines}"
        return f"{used} (leaving out {without})" if self.n_without else used

    @property
    def sentence(self) -> str:
        of = f" for the {self.quantity}" if self.quantity else ""
        if self.verdict == "inconclusive":
            return f"Nothing is predicted{of} from {self.basis}, as that takes {self.lack}."
        mean = wording.interval(self.estimate, self.low, self.high, self.unit)
        if self.n_machines is None:
            place = "like them"
        elif self.n_machines == 1:
            place = "on that same machine"
        else:
            place = "on machines like those"
        return (
            f"The mean{of} over {self.basis} is {mean}, and a new study {place} is "
            f"predicted to find {self.span(self.prediction_low, self.prediction_high)}."
        )

    @property
    def lack(self) -> str:
        """What a prediction takes, such as `3 estimates`."""
        return f"{_studies_needed(self.n_without)} estimates"

    def span(self, low: float | None, high: float | None) -> str:
        """Return two bounds in words, such as `22.3 to 23.6 KiB`."""
        start, end = wording.number(low), wording.number(high)
        return f"{start} to {end} {self.unit}".strip()

    def _draw(self, ax: "Axes", **look: Any) -> None:
        mean = Interval(self.estimate, self.low, self.high)
        prediction = Interval(self.estimate, self.prediction_low, self.prediction_high)
        plot_forest(ax, self.runs, mean, prediction, **look)
        ax.set_xlabel(wording.as_text(self.unit))
        if not self.runs["estimate"].count():
            ax.set_xticks([])
        elif self.log:
            ax.set_xscale("log")


def combine_studies(estimates: pd.DataFrame, *, log: bool = False) -> Combined:
    """Combine several studies' estimates of one quantity, and predict what a new study will find.

    Each study may have a true value of its own. The spread between those values is found by Paule
    and Mandel's method, as in DerSimonian and Kacker (2007), and a study's 95% interval is read as
    a normal one. The mean's interval is never narrower than if every study had the median error.
    The prediction adds up the variances of the spread, of the mean and of the median study. Both
    use t with one degree of freedom less than there are studies.

    Parameters
    ----------
    estimates : pandas.DataFrame
        A row for each study, with its `estimate`, and either its 95% `low` and `high` or its `se`.
        `study`, `machine`, `n_runs`, `quantity`, `unit` and a `remark` on a missing estimate are
        used if they are there.
    log : bool, default False
        Whether to combine the logs, as suits quantities that vary by factors. The mean is then a
        geometric one.

    Returns
    -------
    Combined
        The mean is `.estimate`, `.low` and `.high`, and the prediction `.prediction_low` and
        `.prediction_high`. The `.verdict` is `inconclusive` with fewer than 3 estimates, or if half
        of the studies have none.

    Examples
    --------
    >>> studies = pd.DataFrame({"estimate": [22.85, 23.36, 22.1, 24.0], "se": 0.2})
    >>> found = combine_studies(studies)
    >>> print(f"{found.estimate:.1f}, {found.prediction_low:.1f} to {found.prediction_high:.1f}")
    23.1, 20.2 to 25.9
    """
    rows = _named_studies(estimates)
    quantity, unit = _shared_label(rows, "quantity"), _shared_label(rows, "unit")
    effects = _effects(rows, log)
    counts = effects.notna().all(axis=1)
    used, lacking = rows[counts], rows[~counts]
    answer = _answer(effects[counts], len(lacking), log)
    n_machines = _count_machines(used)

    doubts = []
    if answer["verdict"] == "combined" and n_machines and n_machines < len(used):
        text = (
            "Studies that share a machine are not independent evidence about others, so "
            "another machine can fall outside the prediction more often than 5% of the time."
        )
        doubts.append(Doubt(text, "shared machines"))
    if len(used) and len(lacking):
        doubts.append(_left_out(lacking))
    return Combined(
        **answer,
        quantity=quantity,
        unit=unit,
        n_studies=len(used),
        n_without=len(lacking),
        n_machines=n_machines,
        log=log,
        n_runs=int(numbers(used, "n_runs").sum()),
        origin=origin_of(rows),
        runs=_with_bounds(rows, effects, log),
        doubts=tuple(doubts),
    )


def _named_studies(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return the table with a `study` on each row. Without that column, the index names them."""
    error_columns = ["se"] if "se" in estimates else ["low", "high"]
    require_columns(estimates, ["estimate", *error_columns])
    rows = estimates.reset_index(drop=True)
    if "study" not in rows:
        return rows.assign(study=estimates.index.to_flat_index().map(str))
    repeated = rows.loc[rows["study"].duplicated(), "study"]
    if len(repeated):
        name = repeated.iloc[0]
        raise DataError(f"study {name!r} has several rows; combine one quantity at a time")
    return rows


def _shared_label(rows: pd.DataFrame, column: str) -> str:
    """Return the one value that the studies have in a column, or nothing if they have none."""
    values = rows[column].dropna().unique() if column in rows else []
    if len(values) > 1:
        raise DataError(f"the studies differ in {column} ({wording.listing(values)}); select one")
    return str(values[0]) if len(values) else ""


def _effects(rows: pd.DataFrame, log: bool) -> pd.DataFrame:
    """Return each `effect` and its `se`, on the scale on which they are combined.

    An interval is read as a normal one, which overstates the error of a study of few repetitions.
    """
    _check_numbers(rows, log)
    estimate, low, high, se = (numbers(rows, name) for name in (*Interval._fields, "se"))
    width = high - low
    if log:
        # An interval that reaches 0 has no width in logs, so its share of the estimate serves.
        width = np.log(high / low.where(low > 0)).fillna(width / estimate)
        se = se / estimate
    effect = np.log(estimate) if log else estimate
    return pd.DataFrame({"effect": effect, "se": (width / 2 / NORMAL_MARGIN).fillna(se)})


def _check_numbers(rows: pd.DataFrame, log: bool) -> None:
    given = rows.reindex(columns=[*Interval._fields, "se"])
    values = pd.DataFrame({name: numbers(given, name) for name in given})
    estimate = values["estimate"]
    outside = (estimate < values["low"]) | (estimate > values["high"])
    faults = {
        "a value that is no finite number": (given.notna() & ~np.isfinite(values)).any(axis=1),
        "a negative se": values["se"] < 0,
        "an estimate outside its interval": outside,
    }
    if log:
        faults["an estimate that is not above 0, as a log scale needs"] = estimate <= 0
    for fault, applies in faults.items():
        if applies.any():
            raise DataError(f"study {rows.loc[applies, 'study'].iloc[0]!r} has {fault}")


def _answer(effects: pd.DataFrame, n_without: int, log: bool) -> dict[str, Any]:
    """Return the verdict, and those fields of the result that these studies can fill."""
    if effects.empty:
        return {"verdict": "inconclusive", "estimate": None}
    fit = RandomEffects.of(effects["effect"].to_numpy(), effects["se"].to_numpy())
    mean = _on_plain_scale(fit.interval(), log)
    if fit.n_studies < _studies_needed(n_without):
        return {"verdict": "inconclusive", "estimate": mean.estimate}
    prediction = _on_plain_scale(fit.prediction(), log)
    return {
        "verdict": "combined",
        **mean._asdict(),
        "prediction_low": prediction.low,
        "prediction_high": prediction.high,
        "spread": fit.spread,
        "se": fit.se,
        "usual_se": fit.usual_se,
    }


def _studies_needed(n_without: int) -> int:
    return max(_LEAST_STUDIES, n_without + 1)


def _on_plain_scale(interval: Interval, log: bool) -> Interval:
    return interval.exp() if log else interval


def _count_machines(studies: pd.DataFrame) -> int | None:
    if studies.empty or "machine" not in studies or studies["machine"].hasnans:
        return None
    return int(studies["machine"].nunique())


def _left_out(studies: pd.DataFrame) -> Doubt:
    names = []
    for study in studies.to_dict("records"):
        remark = study.get("remark")
        if pd.isna(remark) or not remark:
            remark = "no estimate, or no interval"
        names.append(f"{study['study']} ({remark})")
    text = f"Left out: {wording.listing(names)}. The answer is that of the others alone."
    return Doubt(text, "left out")


def _with_bounds(rows: pd.DataFrame, effects: pd.DataFrame, log: bool) -> pd.DataFrame:
    """Return the studies with `low` and `high` also where only `se` was given, for drawing."""
    margin = NORMAL_MARGIN * effects["se"]
    bounds = pd.DataFrame({"low": effects["effect"] - margin, "high": effects["effect"] + margin})
    if log:
        bounds = np.exp(bounds)
    return rows.assign(**{name: bounds[name] for name in bounds if name not in rows})


def _studies(n: int) -> str:
    return "1 study" if n == 1 else f"{n:,} studies"
