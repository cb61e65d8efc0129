"""Every check that a study's runs allow, and whether its answers survive without the doubtful."""

import pandas as pd

from analysis import wording
from analysis.doubts import retest
from analysis.groups import choose_metric
from analysis.stats.factors import GROUP, design_factors, has, varying_factors
from analysis.stats.flags import failed, flags, listed_by_condition, numbers
from analysis.stats.health import study_checks
from analysis.stats.health.noise import deviations, noise_checks
from analysis.stats.result import HARMLESS
from analysis.topics import thesis


def _by_metric(runs: pd.DataFrame, y: str) -> tuple[list[str], dict[str, pd.DataFrame]]:
    """The factors of a condition, and each metric's runs. Idle runs are judged by their memory."""
    usable = runs[~failed(runs)]
    main = choose_metric(usable, y)
    measured = numbers(usable, main).notna()
    parts = {main: usable[measured]}
    if not y:
        parts.setdefault(thesis.MEMORY, usable[~measured])
    found = {m: rows.dropna(subset=[m]) for m, rows in parts.items() if has(rows, m)}
    return design_factors(runs, main), found


def check_runs(runs: pd.DataFrame, y: str = "") -> pd.DataFrame:
    """A row for each check, passed ones too. `flagged` indexes the runs at fault."""
    cell, parts = _by_metric(runs, y)
    checks = [("", check) for check in study_checks(runs, runs[~failed(runs)], cell)]
    checks += [(m, check) for m, rows in parts.items() for check in noise_checks(rows, cell, m)]
    rows = [{"check": check.name, "metric": m} | check._asdict() for m, check in checks]
    table = pd.DataFrame(rows).drop(columns="name")
    return table.assign(runs_flagged=table["flagged"].map(len))


def run_deviations(runs: pd.DataFrame, y: str = "") -> pd.DataFrame:
    """Each repeated run's `order`, its distance `off` its condition's median, and if `outlying`."""
    cell, parts = _by_metric(runs, y)
    tables = []
    for metric, rows in parts.items():
        name = wording.name(metric) + ", listed by condition" * listed_by_condition(rows, cell)
        table = deviations(rows, cell, metric)[["order", "off", "outlying"]]
        tables.append(table.assign(protocol=rows.get("protocol"), **{GROUP: name}))
    table = pd.concat(tables or [pd.DataFrame(columns=["off", "protocol"])])
    return table.assign(origin=runs.get("origin")).fillna({"protocol": "unlabelled"})


def flagged_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """For each condition with flagged runs, how many have each fault."""
    raised = flags(runs)
    keys = [runs[factor] for factor in varying_factors(runs)] or [[0] * len(runs)]
    counts = (
        raised.loc[:, raised.any()].assign(runs=1).groupby(keys, dropna=False, observed=True).sum()
    )
    return counts[counts.drop(columns="runs").any(axis=1)]


def retest_answers(runs: pd.DataFrame) -> pd.DataFrame:
    """The thesis's answers that rest on a doubtful run, with and without such runs."""
    usual = {"memory": thesis.memory, "descriptors": thesis.descriptors, "anova": thesis.variance}
    usual |= {"crossover": thesis.crossover, "saturation": thesis.saturation}
    rows = []
    for name, answer in usual.items():
        for result, part in answer(runs)[1].groupby("result", sort=False):
            if suspects := [w for w in result.warnings if w.runs and w.kind not in HARMLESS]:
                labels = part.filter([GROUP, "protocol", "term"]).to_numpy()
                names = (", ".join(map(wording.level, label)) for label in labels)
                both = zip(names, part["estimate"], retest(result, suspects), strict=True)
                rows += [(name, label, first, *again.values()) for label, first, again in both]
    table = pd.DataFrame(rows, columns=["notebook", "answer", "all runs", "without", "outcome"])
    return table.astype({"without": float})
