"""Whether the answers to the thesis's questions survive without their doubtful runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP
from analysis.design.scenarios import LOAD, MEMORY, RATES, SIZE, TIMES, outside_scenario
from analysis.doubts import Effect
from analysis.estimators.anova import anova
from analysis.estimators.crossover import find_crossover
from analysis.estimators.result import Result
from analysis.estimators.saturation import fit_saturation
from analysis.estimators.slope import fit_slope
from analysis.notebook.fitting import fit_each
from analysis.notebook.groups import choose_metric, grouped, sweeping
from analysis.notebook.retest import retest
from analysis.topics.idle_memory import idle_runs
from analysis.topics.sweeps import anova_runs, crossover_runs

_COLUMNS = ["notebook", "answer", "all runs", "without", "outcome"]


class _Question(NamedTuple):
    """How a notebook answers by default: `grouped` takes `within`, and `fit_each` takes `keys`."""

    notebook: str
    runs: pd.DataFrame
    y: str
    estimator: Callable[..., Result]
    within: Sequence[str] = ("protocol", LOAD)
    keys: Sequence[str] = (GROUP, "protocol")


def retest_answers(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the answers that rest on doubtful runs, with and without those runs.

    The answers are those that the notebooks `memory`, `descriptors`, `anova`, `crossover` and
    `saturation` give by default. Each is fitted again without every run that one of its warnings
    points to.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        A row for each such `answer` of a `notebook`, with its estimate from `all runs` and
        `without` the doubtful ones. The `outcome` is `holds`, `leaves its interval`,
        `changes its verdict` or `is lost`.
    """
    rows = [row for question in _questions(runs) for row in _retested(question)]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"without": float})


def _questions(runs: pd.DataFrame) -> list[_Question]:
    count = choose_metric(runs, among=["fds", "lsof_lines"])
    rate = choose_metric(runs, among=RATES)
    speed = choose_metric(runs, among=[*RATES, *TIMES])
    main = choose_metric(runs)
    listed = sweeping(runs, count, [LOAD], prefer="descriptors")
    crossed, factors, log = anova_runs(runs, main)
    sweeps, pair = crossover_runs(runs, speed)

    slope = partial(fit_slope, x=LOAD)
    variance = partial(_anova_of_varied, factors=factors, log=log)
    crossover = partial(find_crossover, x=SIZE, between=pair)
    saturation = partial(fit_saturation, x=LOAD)
    return [
        _Question("memory", idle_runs(runs), MEMORY, slope),
        _Question("descriptors", listed, count, slope),
        _Question("anova", crossed, main, variance, within=factors, keys=[GROUP]),
        _Question("crossover", sweeps, speed, crossover, within=["protocol", SIZE], keys=[GROUP]),
        _Question("saturation", _rising_loads(runs, rate), rate, saturation),
    ]


def _rising_loads(runs: pd.DataFrame, y: str) -> pd.DataFrame:
    """Return the sweeps of load. Listing descriptors slows a server, so those are a last resort."""
    sweeps = sweeping(runs, y, [LOAD], least=3)
    undisturbed = outside_scenario(sweeps, "descriptors")
    return undisturbed if len(undisturbed) else sweeps


def _anova_of_varied(runs: pd.DataFrame, y: str, factors: Sequence[str], log: bool) -> Result:
    """Return the ANOVA on the first factor, and on those of the others that these runs vary."""
    first, *others = factors
    measured = runs.dropna(subset=[y])
    varied = [factor for factor in others if measured[factor].nunique() > 1]
    return anova(runs, y, [first, *varied], log=log)


def _retested(question: _Question) -> Iterator[dict[str, Any]]:
    """Yield a row for each of a question's answers that rests on a doubtful run."""
    runs = grouped(question.runs, question.y, question.within, by=question.within[0])
    answers = fit_each(runs, question.keys, question.estimator, y=question.y)
    for result, rows in answers.groupby("result", sort=False):
        doubts = [each for each in result.warnings if each.runs and each.effect is not Effect.NONE]
        if not doubts:
            continue
        for row, again in zip(rows.to_dict("records"), retest(result, doubts), strict=True):
            names = [wording.level(row[key]) for key in (GROUP, "protocol", "term") if key in row]
            yield {
                "notebook": question.notebook,
                "answer": ", ".join(names),
                "all runs": row["estimate"],
                "without": again.without,
                "outcome": again.outcome,
            }
