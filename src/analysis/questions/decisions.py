"""The questions that judge a study, or look ahead from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns

from analysis import topics
from analysis.display import Text
from analysis.figures import Facets
from analysis.groups import choose_metric, fit_each, grouped, joined
from analysis.questions.question import Question
from analysis.stats.factors import GROUP
from analysis.stats.means import cell_means
from analysis.study import Study
from analysis.topics.roles import claimable
from analysis.topics.thesis import LOAD, MEMORY, SIZE
from analysis.view import View


class Claims(Question):
    def __init__(
        self, study: Study | Mapping[str, Study], claims: Sequence[Any] | None = None
    ) -> None:
        if isinstance(study, Study):
            self.study, self.runs = study, claimable(study.runs, study)
        else:
            self.study = next(iter(study.values()))
            parts = (claimable(each.runs, each).assign(Study=name) for name, each in study.items())
            self.runs = pd.concat(parts, ignore_index=True)
        self._scores = topics.score_claims(self.runs, claims)
        self.found = topics.claims_table(self._scores, self.study)
        self._tested = self.found.query("runs > 0")
        counts = self._tested["verdict"].value_counts().reset_index()
        self.sayings = [
            (counts, "Of the claims that these runs test, they find [{count} {verdict}].")
        ]

    @classmethod
    def open(
        cls, data: Any = "", pattern: Any = "", select: Any = "", out: Any = "", **options: Any
    ) -> "Claims":
        """From a notebook's parameters. With no `data`, on the bundled studies."""
        return cls(topics.claim_runs(data, pattern, select, out, **options)[0])

    def summary(self) -> Any:
        counts = pd.crosstab(self.found["paper"], self.found["verdict"], margins=True)
        return self._table("summary", "Published claims by their verdict on these runs", counts)

    def figure(self) -> Any:
        caption = "Measured effects with 95% intervals, against the published ones"
        return self._picture(
            "effects", caption, self._tested, lambda: topics.plot_claims(self._scores)
        )

    def tested(self) -> Any:
        return self._table("tested", "The tested claims", self._tested.loc[:, :"reason"])

    def untested(self) -> Any:
        rows = self.found.query("runs == 0")[["paper", "id", "claim", "published", "reason"]]
        return self._table("untested", "The claims that are not tested", rows)

    def other_groups(self) -> Any:
        first = self._scores.groupby(["paper", "id"])["verdict"].transform("first")
        shown = ["paper", "id", "published", GROUP, "estimate", "low", "high", "verdict"]
        rows = self._scores.loc[self._scores["verdict"] != first, shown]
        return self._table("others", "Where another group gives another verdict", rows)

    def departures(self) -> Any:
        ids = self._tested.query("departure != ''").groupby(["paper", "departure"])["id"]
        return self._table(
            "departures", "Departures from the papers", ids.agg(", ".join).to_frame()
        )

    def conflicts(self) -> Any:
        conflicts = topics.read_conflicts().assign(origin="published")
        return self._table("conflicts", "Where a paper's own numbers disagree", conflicts)


class Health(Question):
    def __init__(self, study: Study, y: str = "") -> None:
        self.study, self.runs, self._y = study, study.runs, y
        self.found = topics.check_runs(study.runs, y).drop(columns="flagged")
        counts = self.found["verdict"].value_counts().reset_index()
        self.sayings = [(counts, "The checks gave [{count} {verdict}].")]

    def answer(self) -> Text:
        warned = self.found.query("verdict == 'warning'")
        return Text(
            *super().answer().paragraphs, asides=warned["observed"] + " " + warned["next_step"]
        )

    def overview(self) -> Any:
        return self._table("checks", "Every check", self.found.drop(columns="next_step"))

    def figure(self) -> Any:
        runs = topics.run_deviations(self.runs, self._y)

        def draw() -> Facets:
            grid = Facets(runs, "protocol", col_wrap=1, sharex=False, sharey=False)
            return grid.map_dataframe(sns.scatterplot, x="order", y="off", s=9)

        return self._picture("order", "Each run's distance from its condition's median", runs, draw)

    def survival(self) -> Any:
        outcomes = topics.retest_answers(self.runs)["outcome"]
        held = f"{(outcomes == 'holds').sum()} of {len(outcomes)}"
        return Text(f"Without the flagged runs, {held} answers that rest on them hold.")

    def retests(self) -> Any:
        caption = "Answers with all runs, and without the doubtful ones"
        return self._table("retests", caption, topics.retest_answers(self.runs))


class Planning(Question):
    def __init__(self, study: Study, y: str = "", width: Any = 0.05, change: Any = 0.05) -> None:
        self.study, self.y, self._width = study, choose_metric(study.runs, y), width
        loads = [name for name in (LOAD, SIZE) if name in study.runs]
        self.runs = grouped(topics.repeated_runs(study.runs, self.y), self.y, loads)
        given = {"y": self.y, "width": width}
        self._needed = fit_each(self.runs, GROUP, topics.plan_repetitions, change=change, **given)
        sweeps, pair = topics.crossover_runs(study.runs[: None if len(self._needed) else 0], self.y)
        sweeps = grouped(sweeps, self.y, ["protocol", SIZE])
        sizes = fit_each(sweeps, GROUP, topics.plan_crossover, between=pair, **given)
        self.found, self.sayings = joined(self._needed, sizes), [self._needed, sizes]

    def figure(self) -> Any:
        ranked = self._needed.sort_values("estimate")
        return self._results("widths", pd.concat([ranked[:1], ranked[-1:]]))

    def repetitions(self) -> Any:
        return self._table("repetitions", f"Repetitions needed for {self.y}", self._needed, "noise")

    def slopes(self) -> Any:
        idle = grouped(topics.idle_runs(self.study.runs), MEMORY, ["protocol", LOAD])
        slopes = fit_each(idle, [GROUP, "protocol"], topics.plan_slope, width=self._width)
        return self._table("slopes", "Repetitions for a slope of memory", slopes, "reached, ± %")


class Capacity(Question):
    sayings = ("The traffic is predicted to need [{result.sentence} with {protocol}].",)

    def __init__(
        self,
        study: Study,
        *,
        open_connections: Any = 1500,
        new_connections_per_s: Any = 50,
        requests_per_connection: Any = 10,
        sizes_kb: Any = "5:70 100:25 1000:5",
        har: Any = "",
        cores: Any = 1,
        memory_mib: Any = 256,
        descriptor_limit: Any = 1024,
    ) -> None:
        given = open_connections, new_connections_per_s, requests_per_connection, sizes_kb, har
        self.study, self.runs, traffic = (
            study,
            topics.cost_runs(study.runs),
            topics.read_traffic(*given),
        )
        needs = fit_each(
            self.runs, [GROUP, "protocol", "resource"], topics.predict_need, traffic=traffic
        )
        self.found = topics.against_budget(needs, cores, memory_mib, descriptor_limit)

    def figure(self) -> Any:
        rows = self.found.assign(
            **{"predicted share of the budget": self.found["estimate"] / self.found["budget"]}
        )
        return self._sweep("budget", rows, "predicted share of the budget", "resource", "protocol")

    def amounts(self) -> Any:
        shown = "unit", "budget", "verdict", "outside_measured_range"
        return self._table("needs", "What the traffic is predicted to need", self.found, *shown)

    def check(self) -> Any:
        errors = topics.model_errors(self.study, self.runs).groupby("resource", sort=False)
        spans = errors["error, %"].agg(["min", "max"])
        unchecked = Text("The model's own error is not checked; add a scenario in the mode mix.")
        return self._table("check", "The model's error in per cent", spans) or unchecked

    def errors(self) -> Any:
        caption = "Predictions beside the mean of real runs of a mix"
        return self._table("errors", caption, topics.model_errors(self.study, self.runs))

    def doubts(self) -> Any:
        warnings = dict.fromkeys(text for need in self.found["result"] for text in need.warnings)
        return Text(asides=warnings) if warnings else Text("They carry no warning.")


class Compare(Question):
    home = staticmethod(topics.home_study)

    def __init__(
        self,
        study: Study,
        baseline: Any = "",
        candidate: Any = "",
        y: str = "",
        tolerance: Any = 0.05,
        better: Any = "",
    ) -> None:
        self.study, self.runs = study, topics.both_sides(study, baseline, candidate)
        self._cells = topics.compare_sides(self.runs, y, tolerance, better)
        self.found, self.sayings = self._cells.drop(columns=GROUP), [self._cells]

    def figure(self) -> Any:
        return self._results("ratios", self._cells, height=1 + 0.16 * min(len(self.found), 60))

    def cells(self) -> Any:
        return self._table(
            "cells",
            "Candidate ÷ baseline in each cell",
            self.found.loc[:, :"n_candidate"] if len(self.found) else self.found,
        )


class Explore(View, Question):
    def __init__(
        self,
        study: Study,
        y: str = "",
        x: str = "",
        by: str = "",
        log_x: Any = True,
        log_y: Any = False,
    ) -> None:
        super().__init__(study, y, x, by, log_x, log_y)
        self.runs, cell = self.rows, list(dict.fromkeys([self.by, self.x]))
        self.found = fit_each(self.rows, GROUP, cell_means, cell=cell, y=self.y).assign(y=self.y)
        self.sayings = [(pd.DataFrame({"text": [self.sentence]})[: len(self.rows)], "{text}")]

    def controls(self) -> Any:
        """Widgets that change this view. They need a running kernel."""
        from analysis.controls import Controls

        return Controls(self)
