"""An answer's numbers as one small table, where its sentences would repeat a pattern."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP
from analysis.notebook.sentences import filled

# A template for each column's heading, with the one for its cells. Other rows may come first.
GivenOverview: TypeAlias = Mapping[str, str] | tuple[pd.DataFrame, Mapping[str, str]]

_NAMES_OF_ROWS = ""  # the heading whose template names the rows
_MOST_COLUMNS = 7


class Overview(NamedTuple):
    """A table of `words`, and the `groups` of runs whose numbers it has."""

    words: pd.DataFrame
    groups: set[str]

    @property
    def caption(self) -> str:
        """What the table is."""
        has_bounds = self.words.map(lambda cell: " to " in str(cell)).any(axis=None)
        return "The answers, with 95% intervals" if has_bounds else "The answers"


def overview_of(given: GivenOverview, table: pd.DataFrame) -> Overview | None:
    """Return a row of words for each group, or None where sentences would say it better."""
    rows, templates = given if isinstance(given, tuple) else (table, given)
    if GROUP not in rows or not templates:
        return None
    columns = dict(templates)
    naming = columns.pop(_NAMES_OF_ROWS, f"{{{GROUP}}}")
    cells: dict[str, dict[str, list[str]]] = {}
    for heading, template in columns.items():
        for row in rows.to_dict("records"):
            name = filled(naming, row).removeprefix("all runs, ")
            text = filled(template, row).replace(wording.INTERVAL, "")
            cells.setdefault(name, {}).setdefault(filled(heading, row), []).append(text)
    words = pd.DataFrame(
        {GROUP: name} | {heading: "; ".join(dict.fromkeys(own[heading])) for heading in own}
        for name, own in cells.items()
    )
    if len(words) < 2 or len(words.columns) > _MOST_COLUMNS:
        return None
    return Overview(words, set(rows[GROUP]))
