"""Is a candidate worse than its baseline by more than a tolerance?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.stats import matching
from analysis.stats.direction import Direction, better_direction
from analysis.stats.flags import failed
from analysis.stats.interval import ALPHA
from analysis.stats.marks import HIGHLIGHT, INK, looks
from analysis.stats.matching import Key
from analysis.stats.planning import MOST_REPETITIONS, repetitions_to_settle
from analysis.stats.ratios import LogRatio, log_ratio
from analysis.stats.result import Result
from analysis.stats.sample import Sample, require_columns, take_sample
from analysis.stats.shared_variance import independent_df, moderated

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Verdict = Literal["regression", "no regression", "inconclusive"]
Pairs = Mapping[Key, tuple[pd.DataFrame, pd.DataFrame]]
_MOST_DRAWN = 60


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Comparison(Result):
    """A candidate against its baseline.

    `table` has a row per matched cell: its `factors`, both geometric means, the candidate's
    `ratio` to the baseline, bounds that hold for all cells together, and a verdict. `repetitions`
    is how many in all would probably settle an inconclusive verdict, where that can be said.
    """

    y: str
    verdict: Verdict
    better: Direction
    tolerance: float
    repetitions: int | None
    changed: str
    factors: tuple[str, ...]
    table: pd.DataFrame
    pairs: Pairs

    @property
    def sentence(self) -> str:
        metric, limit = wording.name(self.y), f"{100 * self.tolerance:g}%"
        cells, counts = wording.count(len(self.table), "cell"), self.table["verdict"].value_counts()
        headline = {
            "regression": f"Regression: the {metric} is worse by more than {limit} in "
            f"{counts.get('regression', 0):,} of {cells}.",
            "no regression": f"No regression: over {cells}, any loss in {metric} is within "
            f"{limit}.",
            "inconclusive": f"Inconclusive: over {cells}, a loss of more than {limit} in {metric} "
            "is neither shown nor ruled out.",
        }[self.verdict]
        change = f", from {self.changed}." if self.changed else "."
        parts = [headline.removesuffix(".") + change, self._worst()]
        if self.verdict == "inconclusive" and counts.get("inconclusive", 0):
            parts.append(
                f"About {self.repetitions:,} repetitions in all would settle it."
                if self.repetitions
                else f"Not even {MOST_REPETITIONS:,} repetitions are likely to settle it, as the "
                "loss is too near the tolerance for this noise."
            )
        return " ".join(parts)

    def _worst(self) -> str:
        table = self.table
        if self.verdict == "regression":
            table = table[table["verdict"] == "regression"]
        at = table["ratio"].idxmin() if self.better == "higher" else table["ratio"].idxmax()
        row = table.loc[at]
        ratio = f"{wording.interval(row['ratio'], row['low'], row['high'])} times the baseline"
        if not self.factors:
            return f"The candidate has {ratio}."
        return f"The worst, {matching.named([list(self.pairs)[at]], self.factors)}, has {ratio}."

    def to_rows(self) -> list[dict[str, Any]]:
        table = self.table.assign(y=self.y, overall=self.verdict, warnings="\n".join(self.warnings))
        table.insert(len(self.factors), "estimate", table.pop("ratio"))
        return list(table.to_dict("records"))

    def _draw(self, ax: "Axes", **look: Any) -> None:
        """The worst cells, each with its interval and the candidate's single runs."""
        worst = self.table["ratio"].sort_values(ascending=self.better == "higher").index
        table, keys = self.table.loc[sorted(worst[:_MOST_DRAWN])], list(self.pairs)
        protocols = looks(list(table["protocol"].dropna().unique()) if "protocol" in table else [])
        for at, (row, cell) in enumerate(table.iterrows()):
            mark = protocols.get(cell.get("protocol"), look)
            color, (old, new) = mark["color"], (r[self.y] for r in self.pairs[keys[row]])
            if (old > 0).any():
                runs = new[new > 0] / scipy.stats.gmean(old[old > 0])
                ax.plot(runs, [at] * len(runs), "|", color=color, label="single run", gid="key")
            ax.hlines(at, cell["low"], cell["high"], color=color, linewidth=1.2)
            if 0 < cell["ratio"] < np.inf:
                fill = color if cell["verdict"] == "regression" else "white"
                ax.plot(cell["ratio"], at, mark["marker"], color=color, mfc=fill)
            else:
                ax.text(1, at, f" ratio {cell['ratio']:g}, off the scale", va="center", size=7)
        limit = 1 + self.tolerance * (-1 if self.better == "higher" else 1)
        ax.axvline(1, color=INK, linewidth=0.7, linestyle="--")
        ax.set_xscale("log")
        ends = min(ax.get_xlim()[0], limit / 1.05), max(ax.get_xlim()[1], limit * 1.05)
        loss = f"loss over {100 * self.tolerance:g}%"
        ax.axvspan(limit, ends[self.better == "lower"], color=HIGHLIGHT, zorder=0, label=loss)
        names = [matching.named([keys[row]], self.factors)[:70] for row in table.index]
        ax.set_yticks(range(len(table)), map(wording.as_text, names), size=7)
        ax.set(xlim=ends, ylim=(len(table) - 0.4, -0.6))
        ax.set_xlabel(wording.as_text(f"{wording.name(self.y)}, candidate ÷ baseline"))


def compare(
    baseline: pd.DataFrame,
    candidate: pd.DataFrame,
    y: str,
    tolerance: float = 0.05,
    *,
    better: Direction | None = None,
) -> Comparison:
    """Match the cells of two run tables, and judge the candidate's loss in `y` in each.

    `tolerance` is the loss that does not matter, as a share. `better` (`"higher"` or `"lower"`)
    is needed only for a metric of your own.
    """
    for runs in (baseline, candidate):
        require_columns(runs, [y])
    better = better_direction(y, better)
    if better is None:
        raise DataError(f"say whether higher or lower is better for {y}, with the option better")
    if not 0 <= tolerance < 1:
        raise DataError(f"tolerance is a share from 0 to below 1, as 0.05 for 5%, not {tolerance}")
    cell = matching.matching_factors(baseline, candidate, y)
    before, after = _sample("baseline", baseline, y, cell), _sample("candidate", candidate, y, cell)
    if before.origin != after.origin:
        raise DataError(f"the baseline is {before.origin} and the candidate {after.origin}")
    pairs, doubts = _match(before, after, cell)
    table, repetitions = _judge(pairs, cell, y, better, tolerance)
    verdict: Verdict = "no regression"
    if (table["verdict"] == "regression").any():
        verdict = "regression"
    elif (table["verdict"] == "inconclusive").any():
        verdict = "inconclusive"
    if broken := _broken(before, candidate, cell, y):
        verdict = "regression" if verdict == "regression" else "inconclusive"
        doubts.append(
            f"The candidate has failed or empty runs where the baseline has none "
            f"({matching.named(broken, cell)}), so it cannot pass; measure those again."
        )
    if table["low"].hasnans:
        doubts.append("A cell with no repeated values above 0 has no interval; repeat the runs.")
    doubts += matching.fairness_warnings(baseline, candidate)
    warnings = [Caveat(text, "design") for text in doubts] + [
        Caveat(f"{side}: {text}", text.kind, text.runs)
        for side, sample in (("Baseline", before), ("Candidate", after))
        for text in sample.warnings
    ]
    return Comparison(
        y=y, verdict=verdict, better=better, tolerance=tolerance, table=table, pairs=pairs,
        repetitions=repetitions if verdict == "inconclusive" else None, factors=tuple(cell),
        changed=matching.changed_factors(before.rows, after.rows, cell), origin=before.origin,
        n_runs=sum(len(old) + len(new) for old, new in pairs.values()), warnings=tuple(warnings),
        runs=pd.concat([before.rows, after.rows]),
    )  # fmt: skip


def _sample(side: str, runs: pd.DataFrame, y: str, cell: Sequence[str]) -> Sample:
    try:
        return take_sample(runs, y, cell, unset_is_level=True)
    except DataError as error:
        raise DataError(f"in the {side}, {error}") from None


def _match(before: Sample, after: Sample, cell: Sequence[str]) -> tuple[Pairs, list[str]]:
    old, new = matching.cells(before.rows, cell), matching.cells(after.rows, cell)
    pairs = {key: (rows, new[key]) for key, rows in old.items() if key in new}
    if not pairs:
        raise DataError(
            f"the two have no cell in common: the baseline has {matching.named(list(old), cell, 3)}"
            f", and the candidate {matching.named(list(new), cell, 3)}"
        )
    warnings = [
        f"Not compared, as only the {side} has them: {matching.named(alone, cell)}."
        for side, found in (("baseline", old), ("candidate", new))
        if (alone := [key for key in found if key not in pairs])
    ]
    return pairs, warnings


def _broken(before: Sample, candidate: pd.DataFrame, cell: Sequence[str], y: str) -> list[Key]:
    """The cells in which only the candidate has runs with no value. Those may be its worst."""
    lost = failed(candidate) | candidate[y].isna()
    healthy = matching.cells(before.rows, cell)
    found = matching.cells(candidate[lost], cell) if lost.any() else {}
    return [key for key in found if key in healthy]


def _judge(
    pairs: Pairs, cell: Sequence[str], y: str, better: Direction, tolerance: float
) -> tuple[pd.DataFrame, int | None]:
    """The table of cells, and the repetitions that would settle them."""
    logs = pd.DataFrame([_log_ratio(old, new, y) for old, new in pairs.values()])
    variance, df = moderated(logs["variance"].to_numpy(), logs["df"].to_numpy(float))
    df = np.minimum(df, np.maximum(_paired_df(pairs, y), logs["df"]))
    with np.errstate(invalid="ignore"):
        margin = scipy.stats.t.isf(ALPHA / 2 / len(logs), df) * np.sqrt(variance / logs["n"])
    sign, limit = (
        (-1, -math.log1p(-tolerance)) if better == "higher" else (1, math.log1p(tolerance))
    )
    loss = sign * logs["mean"]
    worse = (loss - margin > limit) | (np.isposinf(loss) & (logs["n"] > 1))
    within = (loss + margin <= limit) | np.isneginf(loss)
    table = pd.DataFrame(list(pairs), columns=list(cell), index=logs.index).assign(
        baseline=[_typical(old[y]) for old, _ in pairs.values()],
        candidate=[_typical(new[y]) for _, new in pairs.values()],
        ratio=np.exp(logs["mean"]),
        low=np.exp(logs["mean"] - margin),
        high=np.exp(logs["mean"] + margin),
        verdict=np.select([worse, within], ["regression", "no regression"], "inconclusive"),
        n_baseline=[len(old) for old, _ in pairs.values()],
        n_candidate=[len(new) for _, new in pairs.values()],
    )
    if worse.any() or within.all():
        return table, None
    if margin.hasnans:
        return table, max(3, math.ceil(logs["n"].min()) + 1)
    arrays = loss.to_numpy(), variance, logs["n"].to_numpy(float), np.asarray(df)
    return table, repetitions_to_settle(*arrays, limit)


def _typical(values: pd.Series) -> float:
    return float(scipy.stats.gmean(values) if values.min() > 0 else values.mean())


def _log_ratio(old: pd.DataFrame, new: pd.DataFrame, y: str) -> LogRatio:
    """As `log_ratio`, but a 0 is kept: a rate of 0 is the worst regression, not a missing value."""
    if min(old[y].min(), new[y].min()) > 0:
        return log_ratio(new, old, y)
    before, after = old[y].clip(lower=0), new[y].clip(lower=0)
    n = min(len(old), len(new))
    if not (before.any() or after.any()):
        return LogRatio(0.0, 0.0, n, n - 1, 0)
    with np.errstate(divide="ignore"):
        mean = float(np.log(after.mean()) - np.log(before.mean()))
    if math.isinf(mean):  # certain only if no run of the other side is 0 as well
        return LogRatio(mean, math.nan, n if before.all() or after.all() else 1, 0, 0)
    # The delta method: a mean's relative error is the error of its log.
    error = sum((side.sem() / side.mean()) ** 2 for side in (before, after))
    return LogRatio(mean, error * n, n, n - 1, 0)


def _paired_df(pairs: Pairs, y: str) -> float:
    def logs(rows: pd.DataFrame) -> pd.Series:
        return np.log(rows[y].where(rows[y] > 0)).groupby(rows["repetition"]).mean()

    if not all("repetition" in rows for rows in next(iter(pairs.values()))):
        return math.inf
    differences = pd.concat([logs(new) - logs(old) for old, new in pairs.values()], axis=1)
    return independent_df(differences[differences.notna().mean(axis=1) > 0.5])
