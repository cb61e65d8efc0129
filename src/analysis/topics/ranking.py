"""Many servers or builds in order, test by test and over all tests."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import failed
from analysis.checks.notes import refusal, with_notes
from analysis.checks.sample import take_sample
from analysis.checks.sides import failed_shares, side_doubts
from analysis.design.columns import GROUP, REPETITION, origin_of
from analysis.design.direction import Direction, better_direction
from analysis.design.pairs import Side, side_of
from analysis.doubts import Doubt, are_unlike, possible_error
from analysis.estimators.result import Finding
from analysis.stats.means import cell_means
from analysis.stats.ranking import higher_means, possible_places
from analysis.topics.rivals import FAILING_MORE, contenders, is_handicapped, with_circumstances

_SCORE = "percent_of_best"
_MOST_NAMES, _MOST_TIES = 6, 4


def many_contenders(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs, if they compare three or more. Two need no leaderboard."""
    runs, by, _ = contenders(runs)
    if by in runs and runs[by].nunique() > 2:
        return runs
    return refusal(runs, "The runs compare fewer than three.")


def leaderboard(
    runs: pd.DataFrame, by: str, y: str, better: Direction | None = None
) -> Finding | None:
    """Put the contenders of one test in order, and say which places are distinct.

    The order is that of the geometric means. Two contenders are distinct if the t test of their
    log ratio says so after Holm's correction. The tests share their variances by Smyth's empirical
    Bayes, which never lowers one. No place is distinct if the contenders were not measured
    alike, and none is shown ahead of one whose requests fail less often.

    Parameters
    ----------
    runs : pandas.DataFrame
        One test's runs.
    by : str
        The factor whose values compete.
    y : str
        The metric.
    better : {"higher", "lower"}, optional
        Which way a metric of your own is good.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each contender, with its mean as `estimate`, `low` and `high`,
        its `place`, and the places from `best` to `worst` that it may have. It is None with fewer
        than two contenders.

    Examples
    --------
    >>> runs = pd.DataFrame({"server": list("abc") * 3, "repetition": sorted([1, 2, 3] * 3)})
    >>> runs["requests_per_s"] = [200, 100, 101, 204, 103, 100, 198, 99, 102]
    >>> leaderboard(runs, "server", "requests_per_s").table[["server", "best", "worst"]]
      server  best  worst
    0      a     1      1
    1      c     2      3
    2      b     2      3
    """
    sample = take_sample(runs, y, [by])
    if sample.rows[by].nunique() < 2:
        return None
    sample.check_sides(by, y)
    if by == "setup":  # which is a name for all that it sets
        sample.warnings = [doubt for doubt in sample.warnings if doubt.kind != "confounded"]
    direction = better_direction(y, better or None)
    if direction is None:
        text = f"A higher {y} is taken to be better; if not, set better to lower."
        sample.warn("direction", text)
    table = _places(sample.rows, by, y, lower=direction == "lower")
    text = _in_words(table, by, wording.name(y), *wording.shown(y))
    table = table.assign(y=y, origin=sample.origin, warnings="\n".join(sample.warnings))
    return Finding(text=text, table=table, labels=(by,), **sample.shared_fields())


def over_tests(runs: pd.DataFrame, found: pd.DataFrame, by: str, y: str) -> pd.DataFrame:
    """Put the contenders in order over all tests.

    A run's score is its share of the best mean in its test. Each repetition's geometric mean of
    those scores counts as one run, and those are ranked as in `leaderboard`. No place is distinct
    if a fault in one test, such as a client that was the limit, may explain its order.

    Parameters
    ----------
    runs : pandas.DataFrame
        The runs, whose `Group` is their test.
    found : pandas.DataFrame
        What `fit_each` made of them with `leaderboard`.
    by : str
        The factor whose values compete.
    y : str
        The metric.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `found`, in per cent, with a `sentence`. It is empty with fewer than two
        tests. A contender that did not run every test has no row.
    """
    tests = found[GROUP].nunique()
    if tests < 2:
        return pd.DataFrame()
    runs = runs[runs[GROUP].isin(found[GROUP]) & ~failed(runs)].dropna(subset=[y])
    means = _repetition_scores(runs, _scores(runs, found, y), by)
    table = pd.DataFrame()
    if means[by].nunique() > 1:
        what = f"{wording.name(y)} over {tests} tests, as a share of each test's best,"
        in_doubt = is_handicapped(runs[runs[by].isin(means[by])], by, y)
        scored = with_circumstances(means, runs, by)
        table = _places(scored, by, _SCORE, lower=False, in_doubt=in_doubt)
        table = table.assign(y=_SCORE, origin=origin_of(runs))
        table["sentence"] = _in_words(table, by, what, 1, "%")
    unranked = sorted(map(wording.level, set(runs[by]) - set(means[by])))
    if not unranked:
        return table
    text = (
        f"With no repetition of every test, {wording.listing(unranked, 3)} cannot be ranked "
        "overall; select the tests that all ran."
    )
    return with_notes(table, [Doubt(text, "left out")])


def _scores(runs: pd.DataFrame, found: pd.DataFrame, y: str) -> pd.Series:
    """Return each run's value in per cent of the first place's in its test."""
    firsts = found[found["place"] == 1].groupby(GROUP, observed=True)["estimate"].first().to_dict()
    lower = (found["estimate"] > found[GROUP].astype(object).map(firsts)).any()
    return _percent_of(runs[y], runs[GROUP].astype(object).map(firsts), lower)


def _percent_of(values: pd.Series, best: pd.Series | float, lower: bool) -> pd.Series:
    shares = best / values if lower else values / best
    return 100 * shares.where(values != best, 1)


def _repetition_scores(runs: pd.DataFrame, scores: pd.Series, by: str) -> pd.DataFrame:
    """Return each contender's geometric mean over the tests, in each repetition that has all.

    Runs that name no repetitions are averaged in their order, and are not paired afterwards.
    """
    recorded = (
        REPETITION in runs and not runs[REPETITION].hasnans and runs[REPETITION].nunique() > 1
    )
    in_order = runs.groupby([GROUP, by], observed=True).cumcount().rename(REPETITION)
    keys = [runs[by], runs[REPETITION] if recorded else in_order, runs[GROUP]]
    by_test = scores.where(scores >= 0).groupby(keys, observed=True).mean().unstack().dropna()
    with np.errstate(divide="ignore"):  # a score of 0 in one test is 0 over all
        means = np.exp(np.log(by_test).mean(axis=1)).rename(_SCORE).reset_index()
    return means if recorded else means.drop(columns=REPETITION)


def _places(
    runs: pd.DataFrame, by: str, y: str, lower: bool, in_doubt: bool = False
) -> pd.DataFrame:
    """Return a row for each contender, in order, with its mean and the places that it may have.

    No place is distinct if the order is `in_doubt` for a reason that these runs do not show.
    """
    contestants = runs.filter([y, REPETITION]).groupby(runs[by], observed=True)
    sides: dict[Hashable, Side] = {name: side_of(rows, y) for name, rows in contestants}
    doubts = side_doubts(runs, by, [y])
    is_withheld = in_doubt or are_unlike(doubts, y)
    leads = [] if is_withheld else higher_means(sides, possible_error(doubts, y))
    if lower:
        leads = [(smaller, larger) for larger, smaller in leads]
    failing = failed_shares(runs).fillna(0).groupby(runs[by], observed=True).mean().to_dict()
    leads = [(one, other) for one, other in leads if failing[one] <= failing[other] + FAILING_MORE]

    values = [(name, value) for name, side in sides.items() for value in side.values()]
    table = cell_means(pd.DataFrame(values, columns=[by, y]), by, y, log=runs[y].min() > 0)
    table = table.join(possible_places(list(sides), leads), on=by)
    table = table.sort_values("estimate", ascending=lower, kind="stable", ignore_index=True)
    table["place"] = table["estimate"].rank(method="min", ascending=lower).astype(int)
    verdict = np.where(table["best"] == table["worst"], "distinct", "not distinct")
    table["verdict"] = np.where(table["n"] > 1, verdict, "not tested")
    table[_SCORE] = _percent_of(table["estimate"], table["estimate"].iloc[0], lower)
    return table


def _in_words(table: pd.DataFrame, by: str, what: str, scale: float, unit: str) -> str:
    names = [wording.condition({by: name}).removeprefix("setup ") for name in table[by]]
    means = scale * table[["estimate", "low", "high"]].iloc[[0, -1]]
    best, worst = (
        wording.interval(row.estimate, row.low, row.high, unit) for row in means.itertuples()
    )
    first, last = f"{names[0]} at {best}", f"{names[-1]} at {worst}"
    if table["n"].max() == 1:
        lead, places = (
            "but one run each cannot tell which places are distinct",
            "Measure three or more",
        )
    else:
        lead, places = _lead(table, names), _ties(table, names)
    return f"Of {len(table):,}, first in {what} is {first}, {lead}. Last is {last}. {places}."


def _lead(table: pd.DataFrame, names: list[str]) -> str:
    if table["worst"].iloc[0] == 1:
        return "ahead of all others"
    may_be_first = [name for name, best in zip(names, table["best"], strict=True) if best == 1]
    rivals = [name for name in may_be_first if name != names[0]]
    if rivals:
        return f"though not shown to differ from {wording.listing(rivals, 3)}"
    return "though not shown to lead all others"


def _ties(table: pd.DataFrame, names: list[str]) -> str:
    """Return each stretch of the leaderboard within which places may swap, with its names."""
    ties, start = [], 0
    for place, worst_so_far in enumerate(table["worst"].cummax(), start=1):
        if worst_so_far > place:
            continue
        if place - start > 1:
            tied = wording.listing(names[start:place], _MOST_NAMES)
            ties.append(f"{tied} (places {start + 1} to {place})")
        start = place
    if not ties:
        return "Every place is distinct"
    text = "Ties leave the order open among " + ", and among ".join(ties[:_MOST_TIES])
    return f"{text}; the table has the other ties" if len(ties) > _MOST_TIES else text
