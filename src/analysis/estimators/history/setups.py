"""Where the machine or the set-up of a history changed."""

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP, REPETITION, ROLES
from analysis.design.roles import Role, design_of
from analysis.design.timeline import COMMIT, POINT, WHEN, as_labels, describes_the_code
from analysis.headings import meaning_of
from analysis.vocabulary import FACTORS, METRICS

_SHORTEST_STRETCH = 5  # points for which a set-up holds on average; what changes more often is none
_BOOKKEEPING = (
    *(GROUP, ROLES, REPETITION, POINT, WHEN, COMMIT),
    *("run", "table_line", "run_in_file", "warnings", "warning_kinds", "failure", "source"),
)


def setup_changes(runs: pd.DataFrame) -> dict[int, list[str]]:
    """Return, for each point at which the set-up changed, phrases such as `machine (a to b)`."""
    roles = design_of(runs).roles
    changes: dict[int, list[str]] = {}
    for name, role in roles.items():
        if role is Role.METRIC or _is_a_result(name) or name in _BOOKKEEPING:
            continue
        if describes_the_code(name) or runs[name].nunique() < 2:
            continue
        labels = as_labels(runs[name])
        values = labels.groupby(runs[POINT]).first().dropna()
        if labels.equals(runs[WHEN]) or not changes_rarely(values):
            continue
        for point, old, new in zip(values.index[1:], values, values.iloc[1:], strict=False):
            if old != new:
                changes.setdefault(point, []).append(f"{wording.name(name)} ({old} to {new})")
    return changes


def _is_a_result(name: str) -> bool:
    """Return whether a column is a metric under our name, or under a user's such as `errors`."""
    return name in METRICS or (name not in FACTORS and meaning_of(name) is not None)


def changes_rarely(values: pd.Series) -> bool:
    """Return whether values, one for each point in order, hold for long stretches."""
    codes = pd.factorize(values.dropna())[0]
    return bool((codes[1:] != codes[:-1]).sum() <= len(codes) / _SHORTEST_STRETCH)
