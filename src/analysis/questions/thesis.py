"""The questions of Kutter's thesis."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns

from analysis.figures import Facets
from analysis.groups import RATES, TIMES, choose_metric, fit_each, grouped, joined, sweeping
from analysis.questions.question import Question
from analysis.stats.cost import fit_cost
from analysis.stats.factors import GROUP
from analysis.stats.means import cell_means
from analysis.study import Study, open_study
from analysis.topics import one_apart, setup_effects, slope_ratios, thesis
from analysis.topics.thesis import LOAD, MEMORY, SIZE

_PAPER, _CPU, _BUFFER = "kutter-2022", "cpu_s_per_request", "udp_buffer_kib"


class _Lines(Question):
    slopes: pd.DataFrame

    def figure(self) -> Any:
        return self._results("lines", self.slopes, "protocol")

    def lines(self) -> Any:
        shown = "intercept", "robust", "n_runs", "method"
        return self._table("lines", "The lines, per connection", self.slopes, *shown)


class Memory(_Lines):
    def __init__(self, study: Study) -> None:
        self.study, (self.runs, slopes) = study, thesis.memory(study.runs)
        noun = "connection" if (self.runs.filter(RATES) > 0).any(axis=None) else "idle connection"
        self.slopes, ratios = slopes.assign(quantity=f"KiB per {noun}"), slope_ratios(slopes)
        self.found = joined(self.slopes, ratios).sort_values(GROUP, kind="stable")
        self.sayings = [
            (slopes, f"Each {noun} costs [{{interval:KiB}} with {{protocol}}]."),
            (ratios, "The ratio is [{interval} for {protocol}]."),
        ]

    def residuals(self) -> Any:
        rows = [
            fit.runs.assign(
                residual=fit.runs[MEMORY] - fit.intercept - fit.estimate * fit.runs[LOAD]
            )
            for fit in self.slopes["result"]
        ]
        return (
            self._sweep("residuals", pd.concat(rows), LOAD, "residual", "protocol")
            if rows
            else None
        )

    def beside_thesis(self) -> Any:
        return self._paper(_PAPER, "idle-memory-*")


class Descriptors(_Lines):
    sayings = ("Each connection adds [{interval} with {protocol}] to the {y}.",)

    def __init__(self, study: Study) -> None:
        self.study, (self.runs, self.found) = study, thesis.descriptors(study.runs)
        self.slopes = self.found

    def surplus(self) -> Any:
        both = self.runs.reindex(columns=[GROUP, "fds", "lsof_lines"]).dropna()
        extra = (both["lsof_lines"] - both["fds"]).groupby(both[GROUP]).agg(["min", "max"])
        return self._table("surplus", "Lines of lsof that are no descriptors", extra)

    def beside_thesis(self) -> Any:
        return self._paper(_PAPER, "fds-*")


class Crossover(Question):
    def __init__(
        self,
        study: Study,
        y: str = "",
        between: Any = "",
        x: str = SIZE,
        by: str = "protocol",
        better: Any = "",
    ) -> None:
        self.study, self.x, self.by = study, x or SIZE, by or "protocol"
        self.y = choose_metric(study.runs, y, RATES + TIMES)
        self.runs, self.found = thesis.crossover(study.runs, y, self.x, self.by, between, better)

    def curves(self) -> Any:
        metrics = [self.y, "goodput_mb_per_s", MEMORY]
        scales = {"metrics": metrics, "log": [self.x, *metrics[:2]]}
        return self._sweep("curves", self.runs, self.x, "Value", self.by, **scales)

    def means(self) -> Any:
        means = cell_means(self.runs, [GROUP, self.by, self.x], self.y, log=True)
        return self._table("means", f"Geometric means of {self.y}", means)

    def figure(self) -> Any:
        return self._results("ratio", self.found, sharex=False)

    def ratios(self) -> Any:
        return self._table("ratios", "The second over the first", self._gathered("table"))

    def _costs(self) -> pd.DataFrame:
        runs = self.runs if self.x == SIZE else self.runs[:0]
        return fit_each(runs, [GROUP, self.by], fit_cost, y=self.y)

    def cost_model(self) -> Any:
        return self._table("cost", "The cost model's terms", self._costs(), "p_lack_of_fit")

    def cost_figure(self) -> Any:
        return self._results("cost", self._costs(), self.by)

    def beside_thesis(self) -> Any:
        return self._paper(_PAPER, "crossover")

    def thesis_figure(self) -> Any:
        printed = open_study(f"bundled:published/{_PAPER}", select="scenario=file_size").runs
        rows = pd.concat(printed.assign(Group=f"on {scale} axes") for scale in ("log", "linear"))

        def draw() -> Facets:
            grid = Facets(rows, "protocol", sharex=False, sharey=False)
            grid.axes_dict["on log axes"].set(xscale="log", yscale="log")
            return grid.map_dataframe(sns.lineplot, x=SIZE, y=RATES[0])

        return self._picture("thesis", "The thesis's four published rates", rows, draw)


class Handshake(Question):
    def __init__(self, study: Study, y: str = "") -> None:
        self.study, (self.runs, found) = study, thesis.crossover(study.runs, y)
        self._pairs = pairs = one_apart(found)
        paired = found[GROUP].isin([*pairs[GROUP], *pairs["changed"]])
        self.found = found[paired].drop_duplicates(GROUP)
        first = pairs[pairs[GROUP].isin(pairs[GROUP].mode()[:1])]
        self.sayings = [(first, "There is {before.brief}, while [{change} gives {after.brief}].")]

    def figure(self) -> Any:
        return self._results("ratios", self.found)

    def crossovers(self) -> Any:
        in_cpu = thesis.crossover(self.runs, _CPU)[1] if _CPU in self.runs else self.found
        both = (
            joined(self.found, in_cpu).drop_duplicates([GROUP, "y"])
            if len(self.found)
            else self.found
        )
        return self._table("crossovers", "Crossovers in kB", both, "verdict", "y")

    def effects(self) -> Any:
        return self._table("effects", "The effect of one change", setup_effects(self._pairs))

    def beside_thesis(self) -> Any:
        return self._paper(_PAPER, "lead-from-handshake crossover")


class Anova(Question):
    def __init__(self, study: Study, y: str = "", factors: Any = "", log: Any = "") -> None:
        self.study, self.y = study, choose_metric(study.runs, y)
        _, self.factors, self.log = thesis.anova_runs(study.runs, self.y, factors, log)
        self.runs, self.found = thesis.variance(study.runs, y, factors, log)

    def figure(self) -> Any:
        runs = self.runs[self.runs[GROUP].isin(self.found[GROUP])]
        hue, x = self.factors[0], self.factors[-1]
        options = {"log": [self.y] * self.log, "col_wrap": 1}
        return self._sweep("conditions", runs.astype({x: "category"}), x, self.y, hue, **options)

    def terms(self) -> Any:
        shown = ["term", "df", "sum_sq", "F", "p_value", "p_robust", "omega_sq", "verdict"]
        return self._table("terms", "Type II ANOVA", self.found.filter([GROUP, *shown]))

    def pairwise(self) -> Any:
        return self._table("ratios", f"Ratios of {self.y}", self._gathered("pairwise"))

    def _residuals(self) -> pd.DataFrame:
        runs = [result.runs for result in dict.fromkeys(self.found["result"])]
        return pd.concat(runs) if runs else self.runs[:0].assign(fitted=0.0, residual=0.0)

    def repetitions(self) -> Any:
        if "repetition" not in (runs := self._residuals()):
            return None
        values = runs["fitted"] + runs["residual"]
        off = values - values.groupby([runs[f] for f in (GROUP, *self.factors)]).transform("mean")
        off = off.groupby([runs[GROUP], runs["repetition"]]).mean().unstack()
        caption = "Each repetition's distance from its conditions" + " in per cent" * self.log
        return self._table("repetitions", caption, 100 * np.expm1(off) if self.log else off)

    def residuals(self) -> Any:
        runs = self._residuals()
        runs = runs.assign(order=runs.groupby(GROUP).cumcount() + 1)

        def draw() -> Facets:
            grid = Facets(runs, self.factors[0], metrics=["fitted", "order"], sharey="row")
            return grid.map_dataframe(sns.scatterplot, x="Value", y="residual")

        return self._picture("residuals", "Residuals, on the scale of the model", runs, draw)

    def checks(self) -> Any:
        return self._table("checks", "The assumptions, tested at 1%", self._gathered("checks"))

    def beside_thesis(self) -> Any:
        return self._paper(_PAPER, "rate-100kb rate-1000kb")


class Saturation(Question):
    sayings = ("The {y} [{result.brief} with {protocol}].",)

    def __init__(self, study: Study, y: str = "") -> None:
        self.study, self.y = study, choose_metric(study.runs, y, RATES)
        self.runs, self.found = thesis.saturation(study.runs, y)
        buffered = sweeping(study.runs, self.y, [_BUFFER])
        self._buffered = grouped(buffered, self.y, ["protocol", _BUFFER])

    def figure(self) -> Any:
        return self._results("curves", self.found, "protocol", sharey=False)

    def curves(self) -> Any:
        shown = "verdict", "gamma", "alpha", "beta"
        return self._table("curves", f"The highest fitted {self.y}", self.found, *shown)

    def _means(self, runs: pd.DataFrame, x: str, *metrics: str) -> pd.DataFrame:
        values = runs.reindex(columns=list(dict.fromkeys([self.y, *metrics])))
        return values.groupby([runs[GROUP], runs["protocol"], runs[x]]).mean()

    def means(self) -> Any:
        means = self._means(self.runs, LOAD, "cpu_cores", "latency_mean_s", _CPU)
        return self._table("means", "Means of each condition", means)

    def cpu_figure(self) -> Any:
        runs = self.runs if _CPU in self.runs else self.runs[:0]
        return self._sweep("cpu", runs, LOAD, _CPU, "protocol", log=[LOAD], sharey=False)

    def cpu_per_request(self) -> Any:
        runs = self.runs.reindex(columns=[GROUP, "protocol", LOAD, _CPU])
        runs = runs[runs[LOAD] == runs.groupby(GROUP)[LOAD].transform("max")]
        costs = cell_means(runs, [GROUP, "protocol", LOAD], _CPU)
        return self._table("cpu", "Seconds of CPU per request at the heaviest load", costs)

    def littles_law(self) -> Any:
        runs = self.runs.reindex(columns=[GROUP, "protocol", LOAD, RATES[0], TIMES[0]])
        share = (runs[RATES[0]] * runs[TIMES[0]] / runs[LOAD]).rename("share")
        shares = share.groupby([runs[GROUP], runs["protocol"], runs[LOAD]]).mean().dropna()
        return self._table("little", "Rate × response time ÷ connections", shares.to_frame())

    def udp_buffer(self) -> Any:
        means = self._means(
            self._buffered, _BUFFER, "udp_drops", "requests_failed", "latency_p99_s"
        )
        return self._table("buffer", "Means for each size of the buffer", means)

    def buffer_figure(self) -> Any:
        metrics = ["udp_drops", self.y, "latency_p99_s"]
        return self._sweep("buffer", self._buffered, _BUFFER, "Value", "protocol", metrics=metrics)

    def beside_thesis(self) -> Any:
        return self._paper(_PAPER, "*-rate-limit")
