"""Many servers or builds in order, test by test and over all tests."""

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import Caveat
from analysis.stats.direction import Direction, better_direction
from analysis.stats.factors import GROUP
from analysis.stats.flags import failed
from analysis.stats.interval import Interval
from analysis.stats.means import cell_means
from analysis.stats.ranking import mean_places
from analysis.stats.result import Finding
from analysis.stats.sample import origin_of, take_sample
from analysis.topics.versus import contenders

_SCORE = "percent_of_best"


def many_contenders(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs, if they compare three or more. Two need no leaderboard."""
    runs, by, _ = contenders(runs)
    return runs if len(runs) and runs[by].nunique() > 2 else runs[:0]


def leaderboard(
    runs: pd.DataFrame, by: str, y: str, better: Direction | None = None
) -> Finding | None:
    """One test's means in order, each with the places from `best` to `worst` that it may have."""
    sample = take_sample(runs, y, [by])
    if sample.rows[by].nunique() < 2:
        return None
    if by == "setup":  # which is a name for all that it sets
        sample.warnings = [text for text in sample.warnings if text.kind != "confounded"]
    if not (direction := better_direction(y, better or None)):
        sample.warn(
            "direction", f"A higher {y} is taken to be better; if not, set better to lower."
        )
    table = _places(sample.rows, by, y, direction == "lower")
    text = _words(table, by, wording.name(y), *wording.shown(y))
    table = table.assign(y=y, origin=sample.origin, warnings="\n".join(sample.warnings))
    return Finding(text=text, table=table, **sample.shared_fields())


def over_tests(runs: pd.DataFrame, found: pd.DataFrame, by: str, y: str) -> pd.DataFrame:
    """The leaderboard of each repetition's geometric mean over the tests, with a `sentence`."""
    if (tests := found[GROUP].nunique()) < 2:
        return pd.DataFrame()
    runs = runs[runs[GROUP].isin(found[GROUP]) & ~failed(runs)].dropna(subset=[y])
    first = found.drop_duplicates(GROUP).set_index(GROUP)["estimate"]
    best = runs[GROUP].astype(object).map(first.to_dict())
    lower = (found["estimate"] > found[GROUP].astype(object).map(first.to_dict())).any()
    score = 100 * (best / runs[y] if lower else runs[y] / best).where(runs[y] != best, 1)
    blocks, paired = _blocks(runs, [GROUP, by])
    wide = score.where(score >= 0).groupby([runs[by], blocks, runs[GROUP]], observed=True).mean()
    with np.errstate(divide="ignore"):  # a score of 0 in one test is 0 over all
        means = np.exp(np.log(wide.unstack().dropna()).mean(axis=1)).rename(_SCORE).reset_index()
    table = pd.DataFrame()
    if means[by].nunique() > 1:
        table = _places(means if paired else means.drop(columns="repetition"), by, _SCORE, False)
        what = f"{wording.name(y)} over {tests} tests, as a share of each test's best"
        table = table.assign(y=_SCORE, origin=origin_of(runs))
        table["sentence"] = _words(table, by, what, 1, "%")
    if lacking := sorted(map(wording.level, set(runs[by]) - set(means[by]))):
        text = f"With no repetition of every test, {wording.listing(lacking, 3)} cannot be ranked"
        table.attrs["notes"] = [
            Caveat(f"{text} overall; select the tests that all ran.", "left out")
        ]
    return table


def _blocks(runs: pd.DataFrame, cell: list[str]) -> tuple[pd.Series, bool]:
    """Each run's repetition, and whether that is recorded rather than counted."""
    if "repetition" in runs and not runs["repetition"].hasnans and runs["repetition"].nunique() > 1:
        return runs["repetition"], True
    return runs.groupby(cell, observed=True).cumcount().rename("repetition"), False


def _places(runs: pd.DataFrame, by: str, y: str, lower: bool) -> pd.DataFrame:
    log, (blocks, paired) = bool(runs[y].min() > 0), _blocks(runs, [by])
    values = (np.log(runs[y]) if log else runs[y]).groupby([runs[by], blocks], observed=True).mean()
    each = (np.exp(values) if log else values).rename(y).reset_index()
    places = mean_places(values.unstack(by) * (-1 if lower else 1), paired)
    table = cell_means(each, [by], y, log=log).join(places, on=by)
    table = table.sort_values("estimate", ascending=lower, kind="stable", ignore_index=True)
    table["place"] = table["estimate"].rank(method="min", ascending=lower).astype(int)
    verdict = np.where(table["best"] == table["worst"], "distinct", "not distinct")
    table["verdict"] = np.where(table["n"] > 1, verdict, "not tested")
    table[_SCORE] = 100 * (table["estimate"] / table["estimate"][0]) ** (-1.0 if lower else 1.0)
    table.loc[table["place"] == 1, _SCORE] = 100.0
    return table


def _words(table: pd.DataFrame, by: str, what: str, scale: float, unit: str) -> str:
    names = [wording.condition({by: name}).removeprefix("setup ") for name in table[by]]
    bounds = scale * table[list(Interval._fields)]
    first, last = (f"{names[at]} at {Interval.of(*bounds.iloc[at]):{unit}}" for at in (0, -1))
    rivals = [name for name, best in zip(names[1:], table["best"][1:], strict=True) if best == 1]
    lead = f"though not shown to differ from {wording.listing(rivals, 3)}"
    lead = lead if rivals else "though not shown to lead all others"
    lead = "ahead of all others" if table["worst"][0] == 1 else lead
    distinct = table.loc[table["verdict"] == "distinct", "place"]
    told = f"The distinct places are {wording.listing(distinct, 8)}; the others may swap."
    if len(distinct) < 2:
        told = (
            f"Only place {distinct.max()} is distinct."
            if len(distinct)
            else "No place is distinct."
        )
    elif len(distinct) == len(table):
        told = "Every place is distinct."
    if table["n"].max() == 1:
        lead, told = (
            "but one run each cannot tell which places are distinct",
            "Measure three or more.",
        )
    what += "," * ("," in what)
    return f"Of {len(table):,}, first in {what} is {first}, {lead}. Last is {last}. {told}"
