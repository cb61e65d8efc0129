"""Checks of the noise between runs: outliers, drift, and runs that follow one another."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.stats.factors import cell_numbers
from analysis.stats.flags import browsed, listed_by_condition, name_runs, start_times
from analysis.stats.health.check import Check
from analysis.stats.health.sharing import sharing_checks

# Each test's share of false alarms, and the size below which a finding is not worth a warning.
_UNLIKELY = {"outlying runs": 0.02, "drift": 0.01, "dependence": 0.01}
_MATERIAL = {"outlying runs": 0.05, "drift": 0.02, "dependence": 0.005}
_LEAST_DF = 6
_FAMILY = ("scenario", "server", "protocol")  # runs that share these are taken to be equally noisy


def deviations(runs: pd.DataFrame, cell: Sequence[str], y: str) -> pd.DataFrame:
    """The runs of repeated conditions, in the order taken.

    `off` is a run's relative distance from its condition's median, `z` its distance from the mean
    in standard deviations, and `outlying` whether chance explains it.
    """
    times = start_times(runs)
    runs = runs if times is None else runs.iloc[times.argsort(kind="stable")]
    table = pd.DataFrame({"y": runs[y], "cell": cell_numbers(runs, cell)}, index=runs.index)
    table["order"] = np.arange(1, len(table) + 1)
    table["family"] = cell_numbers(runs, [factor for factor in _FAMILY if factor in cell])
    table = table[table.duplicated("cell", keep=False)]
    spare = table.duplicated("cell").groupby(table["family"]).transform("sum")
    table["family"] = table["family"].where(spare >= 2 * _LEAST_DF, -1)
    medians = table.groupby("cell")["y"].transform("median")
    table["off"] = (table["y"] - medians) / medians.abs()
    z, outlying = np.zeros(len(table)), np.zeros(len(table), bool)
    values, cells, off = (table[name].to_numpy() for name in ("y", "cell", "off"))
    for at in table.groupby("family").indices.values():
        numbered = pd.factorize(cells[at])[0]
        even = _evened(values[at], numbered)
        material = np.abs(off[at]) > _MATERIAL["outlying runs"]
        outlying[at] = _outlying(even, numbered, material, _UNLIKELY["outlying runs"] / len(table))
        z[at] = _standardised(even, numbered, ~outlying[at])
    return table.assign(z=z, outlying=outlying)


def _centred(values: np.ndarray, cells: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each kept value less the mean of its cell's kept values, and how many those are."""
    n = np.bincount(cells, kept)[cells]
    means = np.bincount(cells, values * kept)[cells] / np.maximum(n, 1)
    return (values - means) * kept, n


def _evened(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Values on the Box-Cox scale, from log to plain, on which the cells spread most alike."""
    if values.min() <= 0:
        return values
    by_cell = pd.Series(values).groupby(cells).agg(["median", "std"]).query("std > 0")[:500]
    power = 0.0
    if len(by_cell) >= 3 and by_cell["median"].max() > 3 * by_cell["median"].min():
        growth = scipy.stats.siegelslopes(np.log(by_cell["std"]), np.log(by_cell["median"])).slope
        power = float(np.clip(1 - growth, 0, 1))
    return np.asarray(scipy.special.boxcox(values / values.max(), power))


def _outlying(
    values: np.ndarray, cells: np.ndarray, material: np.ndarray, chance: float
) -> np.ndarray:
    """Test each run against the others, by the spread of all cells or its own if that is wider."""
    kept = np.ones(len(values), bool)
    for _ in range(5):  # one outlier can hide a lesser one
        off, n = _centred(values, cells, kept)
        df = kept.sum() - len(np.unique(cells[kept])) - 1
        if df < _LEAST_DF - 1:
            break
        own_share = off**2 * n / np.maximum(n - 1, 1)
        pooled = (off @ off - own_share) / df
        own = (np.bincount(cells, off**2)[cells] - own_share) / np.maximum(n - 2, 1)
        far = own_share > scipy.stats.t.isf(chance / 2, df) ** 2 * np.maximum(pooled, own)
        if not (far := far & material & kept & (n > 1)).any():
            break
        kept &= ~far
    return ~kept


def _standardised(values: np.ndarray, cells: np.ndarray, kept: np.ndarray) -> np.ndarray:
    off, _ = _centred(values, cells, kept)
    spread = math.sqrt(off @ off / max(kept.sum() - len(np.unique(cells[kept])), 1))
    return off / spread if spread > 1e-12 * np.abs(values).max() else np.zeros(len(off))


def noise_checks(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """What disturbed `y`, as the runs record it and as their spread shows it."""
    return _spread_checks(runs, cell, y) + sharing_checks(runs, cell, y)


def _spread_checks(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """The three checks, each on what the one before has left."""
    table = deviations(runs, cell, y)
    kept = table[~table["outlying"]]
    df = len(kept) - kept["cell"].nunique() - 1
    if df < _LEAST_DF - 1:
        return [Check(name, "not checked", "Too few runs are repeats.") for name in _UNLIKELY]
    metric = wording.name(y)
    outliers = _outlier_check(runs, table, metric)
    if (users := browsed(runs)).any():
        if not users.all():
            return [outliers, *_spread_checks(runs[~users], cell, y)[1:]]
        why = "Each repetition has its own site and users, so they differ by design."
        return [outliers, *(Check(name, "not checked", why) for name in ("drift", "dependence"))]
    order = (kept["order"] - kept.groupby("cell")["order"].transform("mean")).to_numpy()
    z = kept["z"].to_numpy()
    off = kept["off"].replace([np.inf, -np.inf], np.nan).fillna(0).to_numpy()
    slope = z @ order / (order @ order)
    rest = z - slope * order
    t = slope * math.sqrt(order @ order * df / (rest @ rest)) if rest.any() else slope * 1e12
    per_run = off @ order / (order @ order)
    likeness = rest[1:] @ rest[:-1] / (rest @ rest) if rest.any() else 0.0
    stretch, steps = "the first run to the last", float(len(runs))
    if unordered := listed_by_condition(runs, cell):
        stretch, steps = (
            "a condition's first run to its last",
            len(table) / table["cell"].nunique() - 1,
        )
    change = f"by {per_run * steps:+.1%}"
    if table["y"].min() <= 0 or abs(per_run * steps) >= 1:  # no share of a median would fit
        change = "upwards" if slope > 0 else "downwards"
    drift, dependence = [
        _tested(
            "drift",
            f"From {stretch}, the {metric} drifts {change}",
            2 * scipy.stats.t.sf(abs(t), df),
            abs(per_run) * len(runs),
            "Compare only within shuffled repetitions, and look for what changed on the machine.",
        ),
        _tested(
            "dependence",
            f"One run's {metric} correlates with the next one's at r = {likeness:.2f}",
            scipy.stats.norm.sf(likeness * math.sqrt(len(rest))),
            off.std(),
            "The machine has slow spells; add repetitions, or find a quieter one.",
        ),
    ]
    if unordered and dependence.verdict == "passed":  # neighbouring rows may be hours apart
        why = "The runs are listed by condition, and none records started_at."
        dependence = Check("dependence", "not checked", why)
    return [outliers, drift, dependence]


def _tested(name: str, observed: str, p: float, size: float, next_step: str) -> Check:
    observed = f"{observed} ({wording.p_value(p)})."
    if p < _UNLIKELY[name] and size > _MATERIAL[name]:
        return Check(name, "warning", observed, next_step)
    return Check(name, "passed", observed)


def _outlier_check(runs: pd.DataFrame, table: pd.DataFrame, metric: str) -> Check:
    far = table[table["outlying"]]
    if far.empty:
        return Check("outlying runs", "passed", f"None in {wording.count(len(table), 'run')}.")
    worst = far["off"].iloc[far["off"].abs().argmax()]
    distance = f"up to {worst:+.0%} from" if math.isfinite(worst) else "far from"
    observed = (
        f"Outlying in {metric}, {distance} their condition's median, and kept: "
        f"{name_runs(runs.loc[far.index])}."
    )
    step = "Check their raw files, and what else ran then."
    return Check("outlying runs", "warning", observed, step, tuple(far.index))
