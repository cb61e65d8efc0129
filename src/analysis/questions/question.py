"""What every adapter does with its grouped `runs` and the table that it `found` from them."""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

from analysis.answers import Saying
from analysis.axes import THEME
from analysis.display import Text
from analysis.figures import Facets, sweep
from analysis.stats.factors import GROUP
from analysis.study import Study, answer_table
from analysis.topics.claims import beside_paper
from analysis.topics.health import flagged_runs


class Question:
    """A method gives a `Text`, `Table` or `Picture`, or None where the study has nothing for it."""

    study: Study
    runs: pd.DataFrame
    found: pd.DataFrame
    sayings: Sequence[Saying] = ()

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def answer(self) -> Text:
        """The answer in words, or the runs that it would take. Writes `NAME.csv` to `out`."""
        return self.study.answer(self.name, self.found, *self.sayings, stop=False)

    def table(self) -> pd.DataFrame:
        """`NAME.csv` as a DataFrame."""
        return answer_table(self.found)

    def flags(self) -> Any:
        """The conditions in which runs were flagged."""
        flagged = self._table("flagged", "Flagged runs, which are kept", flagged_runs(self.runs))
        return flagged or Text(f"None of these {len(self.runs):,} runs is flagged.")

    def _table(self, key: str, caption: str, rows: pd.DataFrame, *columns: str) -> Any:
        """With `columns`, a table of answers keeps only those, its bounds and its varying labels."""
        if columns:
            labels = rows.loc[:, :"estimate"].drop(columns=[GROUP, "estimate"], errors="ignore")
            varying = labels.columns[labels.nunique(dropna=False) > 1]
            rows = rows.filter(dict.fromkeys([*varying, "estimate", "low", "high", *columns]))
        return self.study.show(f"{self.name}-{key}", rows, caption)

    def _gathered(self, part: str) -> pd.DataFrame:
        """One of the tables that each group's result has, for all groups."""
        results = self.found.groupby(GROUP)["result"].first()
        tables = {group: getattr(result, part) for group, result in results.items()}
        table = pd.concat(tables, names=[GROUP]) if tables else pd.DataFrame()
        return table.reset_index().drop(columns=["level_1", "index"], errors="ignore")

    def _paper(self, paper: str, ids: str = "*") -> Any:
        caption = "Published claims beside measured estimates, with 95% intervals"
        return self._table("paper", caption, beside_paper(self.runs, paper, ids))

    def _picture(self, key: str, caption: str, rows: Any, draw: Callable[[], Any]) -> Any:
        with plt.rc_context(THEME):
            return self.study.show(f"{self.name}-{key}", draw(), caption) if len(rows) else None

    def _sweep(self, key: str, rows: pd.DataFrame, x: str, y: str, hue: Any, **options: Any) -> Any:
        rows = rows.dropna(subset=rows.columns.intersection(options.get("metrics", [y])), how="all")
        caption = "Each run, and the means with their 95% intervals"
        return self._picture(key, caption, rows, lambda: sweep(rows, x, y, hue, **options))

    def _results(self, key: str, found: pd.DataFrame, hue: Any = None, **options: Any) -> Any:
        """Each result drawing itself, in its group's panel."""

        def draw() -> Facets:
            grid = Facets(found, hue, **options)
            for row in found.drop_duplicates("result").to_dict("records"):
                if ax := grid.axes_dict.get(row[GROUP]):
                    row["result"].plot(ax, **grid.looks.get(row.get(hue), {}))
            return grid

        return self._picture(key, "The estimates, with the runs behind them", found, draw)

    def _stacked(self, key: str, caption: str, parts: pd.DataFrame, unit: str) -> Any:
        """A bar for each row of `parts`, whose index is a group and a name."""

        def draw() -> Facets:
            rows = parts.reset_index().assign(origin=self.runs.get("origin", pd.Series()).max())
            grid = Facets(
                rows, height=1.1 + 0.2 * rows.iloc[:, 1].nunique(), sharex=False, sharey=False
            )
            for group, ax in grid.axes_dict.items():
                parts.loc[group].plot.barh(
                    ax=ax, stacked=True, legend=False, xlabel=unit, ylabel=""
                )
            return grid

        return self._picture(key, caption, parts := parts.dropna(how="all"), draw)
