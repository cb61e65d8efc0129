"""What every adapter does with its grouped `runs` and the table that it `found` from them.

The functions below make its methods. Their `of` names the attribute with the rows to show, or is
a function of the adapter, and `{y}` in a text stands for the adapter's attribute.
"""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

from analysis.answers import Answer, Saying
from analysis.axes import THEME
from analysis.display import Text
from analysis.figures import Facets, sweep
from analysis.stats.factors import GROUP
from analysis.stats.sample import origin_of
from analysis.study import Study, answer_table
from analysis.topics import beside_paper, flagged_runs

Method = Callable[[Any], Any]


class Question:
    """A method gives a `Text`, `Table` or `Picture`, or None where the study has nothing for it."""

    study: Study
    runs: pd.DataFrame
    found: pd.DataFrame
    sayings: Sequence[Saying] = ()

    def answer(self) -> Answer:
        """The answer in words, or the runs that it would take. Writes `NAME.csv` to `out`."""
        return self.study.answer(type(self).__name__.lower(), self.found, *self.sayings, stop=False)

    def table(self) -> pd.DataFrame:
        """`NAME.csv` as a DataFrame."""
        return answer_table(type(self).__name__.lower(), self.found)

    def flags(self) -> Any:
        """The conditions in which runs were flagged."""
        flagged = table("flagged", "Flagged runs, which are kept", lambda q: flagged_runs(q.runs))
        return flagged(self) or Text(f"None of these {len(self.runs):,} runs is flagged.")

    def fill(self, texts: Sequence[str]) -> list[str]:
        return [text.format_map(vars(self)) for text in texts]


def shown(key: str, caption: str, of: str | Method, make: Callable[[Any, Any], Any]) -> Method:
    """Shows the table or figure that `make` gives from the adapter and its rows."""

    def method(q: Any) -> Any:
        rows = getattr(q, of) if isinstance(of, str) else of(q)
        name = f"{type(q).__name__.lower()}-{key}"
        with plt.rc_context(THEME):
            thing = make(q, rows) if len(rows) else None
            if thing is not None and not getattr(thing, "empty", False):
                return q.study.show(name, thing, *q.fill([caption]))
        return None

    return method


def table(key: str, caption: str, of: str | Method, *columns: str) -> Method:
    """With `columns`, a table of answers keeps only those, its bounds and its varying labels."""

    def cut(_: Any, rows: pd.DataFrame) -> pd.DataFrame:
        labels = rows.loc[:, :"estimate"].drop(columns=[GROUP, "estimate"], errors="ignore")
        varying = labels.columns[labels.nunique(dropna=False) > 1]
        return rows.filter(dict.fromkeys([*varying, "estimate", "low", "high", *columns]))

    return shown(key, caption, of, cut if columns else lambda _, rows: rows)


def gathered(part: str) -> Method:
    """One of the tables that each group's result has, for all groups."""

    def rows(q: Question) -> pd.DataFrame:
        tables = {
            g: getattr(r, part)
            for g, r in q.found.groupby(GROUP, observed=True)["result"].first().items()
        }
        table = pd.concat(tables, names=[GROUP]) if tables else pd.DataFrame()
        return table.reset_index().drop(columns=["level_1", "index"], errors="ignore")

    return rows


def means(key: str, of: str, cell: list[str], *metrics: str) -> Method:
    def make(q: Question, runs: pd.DataFrame) -> pd.DataFrame:
        values = runs.reindex(columns=list(dict.fromkeys(q.fill(metrics))))
        return (
            values.groupby([runs[name] for name in (GROUP, *cell)], observed=True)
            .mean()
            .dropna(how="all")
        )

    return shown(key, "Means of each condition", of, make)


def paper(name: str, ids: str = "*", of: str | Method = "runs") -> Method:
    def rows(q: Question) -> pd.DataFrame:
        return beside_paper(getattr(q, of) if isinstance(of, str) else of(q), name, ids)

    return table("paper", "Published claims beside measured estimates, with 95% intervals", rows)


def curves(key: str, of: str | Method, x: str, hue: str, *metrics: str, **options: Any) -> Method:
    """A panel for each metric, against `x`. With `sideways`, `x` runs down the page."""
    axes = ("Value", x) if options.pop("sideways", False) else (x, "Value")

    def draw(q: Question, runs: pd.DataFrame) -> Facets | None:
        recorded = [name for name in q.fill(metrics) if name in runs and runs[name].count()]
        given = options | {"metrics": recorded, "log": q.fill(options.get("log", ()))}
        across, up, series = q.fill([*axes, hue])
        return sweep(runs, across, up, series, **given) if recorded else None

    return shown(key, "Each run, and the means with their 95% intervals", of, draw)


def results(
    key: str, of: str | Method, hue: str = "", apart: str = GROUP, **options: Any
) -> Method:
    """Each result drawing itself, in a panel for its group and its value of `apart`."""

    def draw(q: Question, found: pd.DataFrame) -> Facets:
        names = found.filter(dict.fromkeys([GROUP, apart])).astype(str).agg(", ".join, axis=1)
        found, (series,) = found.assign(Group=pd.Categorical(names, names.unique())), q.fill([hue])
        given: Any = {"sharex": False, "sharey": False} | options
        grid = Facets(found, series or None, **given)
        for row in found.drop_duplicates("result").to_dict("records"):
            if ax := grid.axes_dict.get(row[GROUP]):
                row["result"].plot(ax, **grid.looks.get(row.get(series), {}))
        return grid

    return shown(key, "The estimates, with the runs behind them", of, draw)


def stacked(key: str, caption: str, of: str | Method, unit: str) -> Method:
    """A bar for each row, whose index is a group and a name."""

    def draw(q: Question, parts: pd.DataFrame) -> Facets:
        rows = parts.reset_index().assign(origin=origin_of(q.runs))
        grid = Facets(
            rows, height=1.1 + 0.2 * rows.iloc[:, 1].nunique(), sharex=False, sharey=False
        )
        for group, ax in grid.axes_dict.items():
            parts.loc[group].plot.barh(ax=ax, stacked=True, legend=False, xlabel=unit, ylabel="")
        return grid

    return shown(key, caption, of, draw)
