"""An answer's numbers as one small table, where its sentences would repeat a pattern."""

from collections.abc import Mapping
from typing import TypeAlias

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP
from analysis.notebook.sentences import filled

# A template for each column's heading, with the one for its cells. Other rows may come first.
GivenOverview: TypeAlias = Mapping[str, str] | tuple[pd.DataFrame, Mapping[str, str]]

_MOST_COLUMNS = 7


def overview_of(given: GivenOverview, table: pd.DataFrame) -> pd.DataFrame:
    """Return a row of words for each group. It is empty if sentences would say it better."""
    rows, templates = given if isinstance(given, tuple) else (table, given)
    if GROUP not in rows or rows[GROUP].nunique() < 2:
        return pd.DataFrame()
    cells: dict[str, dict[str, list[str]]] = {}
    for heading, template in templates.items():
        for row in rows.to_dict("records"):
            text = filled(template, row).replace(wording.INTERVAL, "")
            of_group = cells.setdefault(row[GROUP], {})
            of_group.setdefault(filled(heading, row), []).append(text)
    joined = [
        {GROUP: group} | {heading: "; ".join(dict.fromkeys(own[heading])) for heading in own}
        for group, own in cells.items()
    ]
    overview = pd.DataFrame(joined)
    return overview if len(overview.columns) <= _MOST_COLUMNS else pd.DataFrame()
