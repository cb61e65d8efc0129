"""What the questions about a cost per connection share."""

from collections.abc import Iterable, Iterator

import pandas as pd

from analysis import wording
from analysis.questions.display import Table
from analysis.questions.groups import Group
from analysis.questions.question import Question, bounds
from analysis.questions.study import Study
from analysis.stats.slope import Slope, fit_slope


class PerConnection(Question):
    """`fits[group][protocol]` is a line against the number of connections."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.fits: dict[Group, dict[str, Slope]] = {}

    def _fit_lines(self, groups: Iterable[Group], y: str) -> None:
        self.fits = self._per_protocol(groups, fit_slope, "connections", y)
        self.groups = list(self.fits)

    def _line_doubts(self, group: Group) -> Iterator[str]:
        for protocol, fit in self.fits[group].items():
            yield from self._doubts(fit, wording.level(protocol))

    def _panels(self) -> dict[str, tuple[pd.DataFrame, dict[str, Slope]]]:
        return {group.title: (group.runs, fits) for group, fits in self.fits.items()}

    def lines(self) -> Table | None:
        """The numbers behind the figure."""
        rows = [
            group.levels
            | {"protocol": protocol}
            | bounds(fit)
            | {"intercept": fit.intercept, "Theil-Sen": fit.robust}
            | {"runs": fit.n_runs, "method": fit.method}
            for group, fits in self.fits.items()
            for protocol, fit in fits.items()
        ]
        if not rows:
            return None
        y = next(iter(self.fits[self.groups[0]].values())).y
        what = wording.unit(y) or wording.name(y)
        return self._table(f"The fitted lines, in {what} per connection, with 95% intervals", rows)
