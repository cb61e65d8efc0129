"""Which factors matter, by how much, and do the repetitions agree?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.plots import anova as plots
from analysis.questions import thesis
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, groups, has, of_scenario, sweeping
from analysis.questions.parameters import as_list, as_switch
from analysis.questions.question import RATES, Question, usual_metric
from analysis.questions.study import Study
from analysis.stats import anova as method
from analysis.stats.factors import split, varying_factors
from analysis.stats.ratios import pairwise_ratios
from analysis.stats.sample import require_columns

_SWEPT = ("file_size_kb", "connections")
_MOST_LEVELS = 3  # with more, the pairs are left to the table


class Anova(Question):
    """`results[group]` is the analysis of `y` by `factors`."""

    name = "anova"
    needs = (
        "runs with a metric at two or more values of each factor, and three or more repetitions "
        "of every combination"
    )

    def __init__(self, study: Study, y: str = "", factors: Any = "", log: Any = "") -> None:
        super().__init__(study)
        self.factors = [name for name in as_list(factors) if name != "repetition"] or as_list(
            factors
        )
        require_columns(study.runs, [*filter(None, [y]), *self.factors])
        self.y = y or usual_metric(study.runs)
        self.results: dict[Group, method.Anova] = {}
        self._others: list[str] = []  # the scenarios that were passed over
        if not has(study.runs, self.y):
            return
        runs = sweeping(study.runs, self.factors, self.y) if self.factors else self._choose()
        positive = (pd.to_numeric(runs[self.y], errors="coerce").dropna() > 0).all()
        self.log = bool(positive) if log in ("", None) else as_switch("log", log)
        for group in groups(runs, self.factors, self.y, self.factors[0]) if self.factors else []:
            present = group.runs.dropna(subset=[self.y])
            varied = [f for f in self.factors if present[f].nunique() > 1]
            if self.factors[0] not in varied:
                self._refusals.append(f"No answer for {group.name}: it has one {self.factors[0]}.")
            elif found := self._attempt(
                group.name, method.anova, group.runs, self.y, varied, log=self.log
            ):
                self.results[group] = found
        self.groups = list(self.results)

    def _choose(self) -> pd.DataFrame:
        """With no factors named: one scenario, its protocols, and what it sweeps."""
        runs = self.study.runs
        if has(runs, "scenario", self.y):
            parts = [rows for _, rows in split(runs, ["scenario"]) if has(rows, self.y)]
            sized = of_scenario(runs, "file_size")
            runs = sized if has(sized, self.y) else max(parts, key=len)
            names = (str(rows["scenario"].iloc[0]) for rows in parts)
            self._others = [name for name in names if name != str(runs["scenario"].iloc[0])]
        varied = varying_factors(runs.dropna(subset=[self.y]), besides=[self.y])
        usual = [factor for factor in ("protocol", *_SWEPT) if factor in varied]
        self.factors = usual if len(usual) > 1 else list(dict.fromkeys(usual + varied))[:2]
        return runs

    def _findings(self) -> Iterator[str]:
        for group, result in self.results.items():
            yield f"{group.title}: {result.sentence}"
            yield from _how_much(result)
            yield from self._doubts(result)
        if self._others:
            yield (
                f"This is scenario {self.groups[0].runs['scenario'].iloc[0]}. "
                f"Use select for {wording.listing(self._others)}."
            )

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, result in self.results.items():
            about = {"y": self.y, "log": self.log, "n_runs": result.n_runs, "origin": result.origin}
            for term, verdict in result.verdicts.items():
                row = result.table.loc[term].to_dict()
                values = {"estimate": row["omega_sq"], "verdict": verdict} | row | about
                yield (
                    group.factors | {"term": term},
                    values | {"warnings": "\n".join(result.warnings)},
                )

    def _stacked(self, caption: str, tables: dict[Group, pd.DataFrame]) -> Table | None:
        rows = [g.levels | row for g, table in tables.items() for row in table.to_dict("records")]
        return self._table(caption, rows)

    def _panels(self) -> dict[str, method.Anova]:
        return {group.title: result for group, result in self.results.items()}

    def figure(self) -> Picture | None:
        """Every run, by condition."""
        caption = f"The {wording.name(self.y)} by condition. Bars are 95% intervals of means."
        return self._picture("conditions", caption, plots.conditions, self._panels())

    def terms(self) -> Table | None:
        """The ANOVA tables."""
        tables = {
            group: result.table.assign(verdict=result.verdicts).reset_index()
            for group, result in self.results.items()
        }
        return self._stacked("Type II ANOVA; omega_sq is the term's share of the variance", tables)

    def pairwise(self) -> Table | None:
        """Ratios between the first factor's levels."""
        tables = {group: result.pairwise for group, result in self.results.items()}
        return self._stacked(f"Ratios of {self.y}, each with its own 95% interval", tables)

    def repetitions(self) -> Text | None:
        """How far each repetition lies from the average of its conditions."""
        paragraphs = []
        for group, result in self.results.items():
            if "repetition" not in result.terms or "repetition" in result.factors:
                paragraphs.append(f"{group.title}: there are no repetitions to compare.")
                continue
            runs = result.runs
            values = runs["fitted"] + runs["residual"]
            cells = values.groupby([runs[factor] for factor in result.factors]).transform("mean")
            offsets = (values - cells).groupby(runs["repetition"]).mean()
            shown = (
                [f"{np.expm1(offset):+.1%}" for offset in offsets]
                if result.log
                else [f"{wording.number(o, 2)} {wording.unit(self.y)}".strip() for o in offsets]
            )
            verdict = {
                "effect": "That is more than chance; blocking takes it out of the comparisons.",
                "not shown": "Chance alone could do that.",
            }.get(result.verdicts["repetition"], "That cannot be tested here.")
            paragraphs.append(
                f"{group.title}: the repetitions lie {wording.listing(shown)} from the mean of "
                f"their conditions. {verdict}"
            )
        return Text(*paragraphs) if paragraphs else None

    def residuals(self) -> Picture | None:
        """The residuals in three views."""
        caption = "Residuals against the fitted value, the normal quantile and the run's order."
        return self._picture("residuals", caption, plots.residuals, self._panels())

    def checks(self) -> Table | None:
        """The tests of the assumptions."""
        tables = {
            group: result.checks.drop(columns="next_step").reset_index()
            for group, result in self.results.items()
        }
        return self._stacked("The assumptions, each tested at the 1% level", tables)

    def beside_thesis(self) -> Table:
        """HTTP/3's rate over HTTP/2's at the thesis's two sizes, in it and in this study."""
        size = "file_size_kb"
        printed = pairwise_ratios(thesis.printed("file_size"), RATES[0], "protocol", [size])
        sources = [("published", "Kutter 2022, section 5.5.1", printed)] + [
            (result.origin, group.name, result.pairwise)
            for group, result in self.results.items()
            if self.y in RATES and result.factors == ("protocol", size)
        ]
        table = thesis.beside(
            thesis.row(
                f"HTTP/3 ÷ HTTP/2 in rate at {wording.level(row[size])} kB",
                origin,
                source,
                {"estimate": row["ratio"], "low": row["low"], "high": row["high"]},
            )
            for origin, source, ratios in sources
            for row in ratios.to_dict("records")
            if (row["protocol"], row["against"]) == ("h3", "h2") and row[size] in set(printed[size])
        )
        return self._kept(table)


def _how_much(result: method.Anova) -> Iterator[str]:
    """Which way the first factor's levels differ, and how far, which no p-value says."""
    first, *others = result.factors
    if result.runs[first].nunique() > _MOST_LEVELS or result.runs[result.y].min() <= 0:
        return

    def ratio(row: pd.Series) -> str:
        at = f" at {wording.condition({name: row[name] for name in others})}" if others else ""
        return wording.interval(row["ratio"], row["low"], row["high"]) + at

    for (top, bottom), rows in result.pairwise.groupby([first, "against"], sort=False):
        least, most = (rows.loc[at] for at in (rows["ratio"].idxmin(), rows["ratio"].idxmax()))
        span = (
            f"is {ratio(least)}" if len(rows) == 1 else f"runs from {ratio(least)} to {ratio(most)}"
        )
        pair = " ÷ ".join(wording.condition({first: level}) for level in (top, bottom))
        yield f"{pair} in {wording.name(result.y)} {span}."
