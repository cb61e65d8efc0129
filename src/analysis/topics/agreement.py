"""Whether a user's study agrees with what our own studies predict for a further one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.checks.flags import start_times
from analysis.design.columns import GROUP, has
from analysis.doubts import Doubt
from analysis.estimators.combine import Combined, combine_studies
from analysis.estimators.crossover import Crossover
from analysis.estimators.result import Finding, Result
from analysis.estimators.slope import Slope
from analysis.notebook.retest import doubts_to_show
from analysis.stats.intervals import Interval
from analysis.topics.our_studies import YOURS

Estimate = Mapping[str, Any]  # a row of `study_estimates`

_SAME_STUDY_SHARE = 0.8
_PREDICTION = ["prediction_low", "prediction_high"]
_COLUMNS = [
    "server",
    "quantity",
    "study",
    *Interval._fields,
    "verdict",
    *_PREDICTION,
    "unit",
    "same_as",
    GROUP,
    "result",
]
_NO_CERTIFICATE = (
    "Your runs name no certificate. Ours have RSA-4096 for HTTP/2 and ECDSA for HTTP/3, and with "
    "others the crossover is not comparable."
)


class _Verdict(NamedTuple):
    name: str
    words: str


def judge_study(yours: pd.DataFrame, ours: pd.DataFrame, *, log: bool = True) -> pd.DataFrame:
    """Return the verdict on each of your estimates, from what our studies predict for it.

    Our estimates of the same quantity on the same server are combined by `combine_studies`, less
    any study that has the same runs as yours. Yours `agrees` if it lies in the prediction for a
    further study, and `differs` if it has an interval and lies outside. To find no crossover
    differs only if all predicted sizes were tried, and each of our studies found one.

    Parameters
    ----------
    yours, ours : pandas.DataFrame
        Rows of `study_estimates`.
    log : bool, default True
        Combine the logs of the estimates, so that studies differ by a factor.

    Returns
    -------
    pandas.DataFrame
        A row for each of yours, with `prediction_low`, `prediction_high` and the `verdict`:
        `agrees`, `differs`, `inconclusive`, or `not measured` if we have no such estimate.
        `same_as` names any study of ours that was left out, and `result` says it all in words.

    Examples
    --------
    >>> table = pd.DataFrame({"study": ["a", "b", "c", "yours"], "estimate": [310, 320, 330, 900]})
    >>> table = table.assign(low=0.9 * table["estimate"], high=1.1 * table["estimate"], unit="kB")
    >>> table = table.assign(server="nginx", quantity="crossover", remark="", result=None)
    >>> judge_study(table.tail(1), table.head(3))["verdict"].tolist()
    ['differs']
    """
    rows = []
    said: dict[tuple[str, str], Finding] = {}  # a server that we lack gets its sentence once
    for estimate in yours.to_dict("records"):
        server = estimate["server"]
        judged, finding = _judge(estimate, ours[ours["server"] == server], log)
        result = said.setdefault((server, finding.sentence), finding)
        rows.append({**estimate, **judged, GROUP: server, "result": result})
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.astype(dict.fromkeys([*Interval._fields, *_PREDICTION], float))


def _judge(yours: Estimate, on_server: pd.DataFrame, log: bool) -> tuple[dict[str, Any], Finding]:
    """Return the columns that judge one estimate by ours on its server, and that in words."""
    quantity, fit = yours["quantity"], yours["result"]
    value = wording.interval(yours["estimate"], yours["low"], yours["high"], yours["unit"])
    found = yours["remark"] or value
    alike = on_server[on_server["quantity"] == quantity]
    if alike.empty:
        text = f"We have not measured its {quantity}; you have {found}."
        if on_server.empty:
            server = yours["server"]
            text = f"We have not measured {server}, so we have nothing to set your study beside."
        return {"verdict": "not measured", "same_as": ""}, _finding(text, [])

    is_twin = alike["result"].map(lambda other: _have_same_runs(fit, other)).astype(bool)
    twins = wording.listing(alike.loc[is_twin, "study"])
    others = combine_studies(alike[~is_twin], log=log)
    prediction = others.allows(yours["estimate"], yours["low"], yours["high"])
    verdict = _verdict(yours, others, prediction)

    variant = yours["study"].removeprefix(YOURS)
    text = f"Your {quantity}{variant}, {found}, {verdict.words}."
    columns = {
        "verdict": verdict.name,
        "prediction_low": prediction.low,
        "prediction_high": prediction.high,
        "same_as": twins,
    }
    return columns, _finding(text, _doubts(fit, others, twins))


def _finding(text: str, doubts: list[Doubt]) -> Finding:
    """Return a result that is only a sentence with its warnings."""
    nothing = pd.DataFrame()
    return Finding(
        text=text, doubts=tuple(doubts), table=nothing, runs=nothing, n_runs=0, origin="measured"
    )


def _doubts(fit: Any, others: Combined, twins: str) -> list[Doubt]:
    doubts = []
    if twins:
        text = f"Your runs are those of our study {twins}, so only our others judge them."
        doubts.append(Doubt(text, "same study"))
    if isinstance(fit, Result):
        doubts += [*doubts_to_show(fit), *others.warnings]
    if isinstance(fit, Crossover) and not has(fit.runs, "certificate"):
        doubts.append(Doubt(_NO_CERTIFICATE, "set-up"))
    return doubts


def _verdict(yours: Estimate, ours: Combined, prediction: Interval) -> _Verdict:
    low, high = prediction.low, prediction.high
    if ours.runs.empty:
        return _Verdict("inconclusive", "has no other study of ours to be judged by")
    if low is None or high is None:
        words = f"cannot be judged by our {ours.basis}, as that takes {ours.lack}"
        return _Verdict("inconclusive", words)

    predicted = f"the {ours.span(low, high)} predicted for it by our {ours.basis}"
    if low <= yours["estimate"] <= high:
        return _Verdict("agrees", f"agrees with {predicted}")
    all_of_ours_cross = ours.n_without == 0
    ruled_out = all_of_ours_cross and _has_no_crossover_in(yours["result"], low, high)
    if pd.notna(yours["low"]) or ruled_out:
        return _Verdict("differs", f"differs from {predicted}")
    return _Verdict("inconclusive", f"neither agrees with nor is shown to differ from {predicted}")


def _has_no_crossover_in(fit: Any, low: float, high: float) -> bool:
    """Return whether a fit tried all sizes from `low` to `high`, and shows that none crosses."""
    if not isinstance(fit, Crossover) or fit.verdict != "none":
        return False
    sizes = fit.table.index
    return bool(sizes.min() <= low and high <= sizes.max())


def _have_same_runs(one: Any, other: Any) -> bool:
    """Return whether two fits share most runs of the smaller, whatever their files are called."""
    if not (isinstance(one, Crossover | Slope) and isinstance(other, Crossover | Slope)):
        return False
    timed = start_times(one.runs) is not None and start_times(other.runs) is not None
    first, second = _fingerprints(one, timed), _fingerprints(other, timed)
    return len(first & second) > _SAME_STUDY_SHARE * min(len(first), len(second))


def _fingerprints(fit: Crossover | Slope, timed: bool) -> set[tuple[Any, ...]]:
    """Return what tells each run from others: its x and y, and if `timed` when it began."""
    marks = fit.runs[[fit.x, fit.y]].round(2)
    if timed:
        marks = marks.assign(started=start_times(fit.runs))
    return set(marks.itertuples(index=False, name=None))
