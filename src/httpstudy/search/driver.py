"""Finishing all the searches of a plan."""

from collections import defaultdict
from collections.abc import Callable

import pandas as pd

from analysis.errors import DataError
from analysis.runs.export import write_table
from httpstudy.search.answer import Answer, answer_of
from httpstudy.search.curve import Curve
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.measurement import Recorder
from httpstudy.testbed.plan import Plan


def search(recorder: Recorder, say: Callable[[str], None]) -> list[Answer]:
    """Finish every search, write `search.csv`, and return the answers.

    The searches take turns, so that a slow spell of the machine falls on all of them.
    """
    curves = [Curve(recorder, sides) for sides in sides_of(recorder.store.plan)]
    going = [curve for curve in curves if curve.advance(say, despite_failures=True)]
    while going:
        going = [curve for curve in going if curve.advance(say)]
    answers = [answer_of(curve) for curve in curves]
    levels = pd.DataFrame([curve.levels for curve in curves])
    outcomes = pd.DataFrame([answer.row for answer in answers])
    write_table(levels.join(outcomes), recorder.store.folder / "search.csv")
    return answers


def sides_of(plan: Plan) -> list[list[Condition]]:
    """Return the conditions of each answer. Raises DataError for a search that cannot be made."""
    by_levels = defaultdict(list)
    for condition in plan.conditions:
        goal = condition.search
        if not goal:
            continue
        if goal.factor not in condition.factors:
            cause = f"cannot search {condition}: {goal.factor} would change nothing"
            raise DataError(cause, plan.path)
        fixed = condition.levels(without=(goal.factor, goal.between))
        by_levels[tuple(fixed.items())].append(condition)
    for sides in by_levels.values():
        goal = sides[0].search
        if goal and goal.between and len(sides) != 2:
            cause = f"cannot search {sides[0]}: nothing differs only in {goal.between}"
            raise DataError(cause, plan.path)
    return list(by_levels.values())
