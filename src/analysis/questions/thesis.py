"""The questions of Kutter's thesis."""

from typing import Any

import pandas as pd
import seaborn as sns

from analysis import topics
from analysis.figures import Facets
from analysis.groups import RATES, TIMES, choose_metric, fit_each, grouped, joined, sweeping
from analysis.questions import question as make
from analysis.questions.question import Question, gathered, paper, results, shown, table
from analysis.stats.factors import GROUP
from analysis.stats.means import cell_means
from analysis.study import Study, open_study
from analysis.topics import thesis
from analysis.topics.thesis import LOAD, MEMORY, SIZE

_PAPER, _CPU, _BUFFER = "kutter-2022", "cpu_s_per_request", "udp_buffer_kib"
_LINES = "intercept", "robust", "n_runs", "method"


def _fitted(q: Question) -> pd.DataFrame:
    """Each result's runs."""
    return pd.concat([result.runs for result in dict.fromkeys(q.found["result"])] or [q.runs[:0]])


class Memory(Question):
    def __init__(self, study: Study) -> None:
        self.study, (self.runs, slopes) = study, thesis.memory(study.runs)
        noun = "connection" if (self.runs.filter(RATES) > 0).any(axis=None) else "idle connection"
        self.slopes, ratios = slopes.assign(quantity=f"KiB per {noun}"), topics.slope_ratios(slopes)
        self.found = joined(self.slopes, ratios).sort_values(GROUP, kind="stable")
        self.sayings = [
            (slopes, f"Each {noun} costs [{{interval:KiB}} with {{protocol}}]."),
            (ratios, "The ratio is [{interval} for {protocol}]."),
        ]

    def _off(self) -> pd.DataFrame:
        line = f"residual = {MEMORY} - @fit.intercept - @fit.estimate * {LOAD}"
        parts = [fit.runs.eval(line, local_dict={"fit": fit}) for fit in self.slopes["result"]]
        return pd.concat(parts or [self.runs[:0]])

    figure = results("lines", "slopes", "protocol", sharey=True)
    lines = table("lines", "The lines, in KiB per connection", "slopes", *_LINES)
    residuals = make.curves("residuals", _off, LOAD, "protocol", "residual", sharey=False)
    beside_thesis = paper(_PAPER, "idle-memory-*")


class Descriptors(Question):
    sayings = ("Each connection adds [{interval:{y}} with {protocol}].",)

    def __init__(self, study: Study) -> None:
        self.study, (self.runs, self.found) = study, thesis.descriptors(study.runs)

    figure = results("lines", "found", "protocol", sharey=True)
    lines = table("lines", "The lines, per connection", "found", *_LINES)
    surplus = make.means("surplus", "runs", [], "fds", "lsof_lines")
    beside_thesis = paper(_PAPER, "fds-*")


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

    def _costs(self) -> pd.DataFrame:
        runs = self.runs if self.x == SIZE else self.runs[:0]
        return fit_each(runs, [GROUP, self.by], topics.fit_cost, y=self.y)

    def _means(self) -> pd.DataFrame:
        return cell_means(self.runs, [GROUP, self.by, self.x], self.y, log=True)

    def _printed(self) -> pd.DataFrame:
        return open_study(f"bundled:published/{_PAPER}", select="scenario=file_size").runs

    def _thesis(self, runs: pd.DataFrame) -> Facets:
        both = pd.concat(runs.assign(Group=f"on {scale} axes") for scale in ("log", "linear"))
        grid = Facets(both, "protocol", sharex=False, sharey=False)
        grid.axes_dict["on log axes"].set(xscale="log", yscale="log")
        return grid.map_dataframe(sns.lineplot, x=SIZE, y=RATES[0])

    curves = make.curves("curves", "runs", "{x}", "{by}", "{y}", MEMORY, log=["{x}", "{y}"])
    means = table("means", "Geometric means of {y}", _means)
    figure = results("ratio", "found")
    ratios = table("ratios", "The second over the first", gathered("table"))
    cost_model = table("cost", "The cost model's terms", _costs, "p_lack_of_fit")
    cost_figure = results("cost", _costs, "{by}")
    beside_thesis = paper(_PAPER, "crossover")
    thesis_figure = shown("thesis", "The thesis's four published rates", _printed, _thesis)


class Handshake(Question):
    def __init__(self, study: Study, y: str = "") -> None:
        self.study, (self.runs, found) = study, thesis.crossover(study.runs, y)
        self._pairs = pairs = topics.one_apart(found)
        paired = found[GROUP].isin([*pairs[GROUP], *pairs["changed"]])
        self.found = found[paired].drop_duplicates(GROUP)
        first = pairs[pairs[GROUP].isin(pairs[GROUP].mode()[:1])]
        self.sayings = [(first, "There is {before.brief}, while [{change} gives {after.brief}].")]

    def _both(self) -> pd.DataFrame:
        timed = len(self.found) and _CPU in self.runs
        in_cpu = thesis.crossover(self.runs, _CPU)[1] if timed else self.found
        return joined(self.found, in_cpu).drop_duplicates([GROUP, "result"])

    figure = results("ratios", "found", sharey=True)
    crossovers = table("crossovers", "Crossovers in kB", _both, "verdict", "y")
    effects = table("effects", "The effect of one change", lambda q: topics.setup_effects(q._pairs))
    beside_thesis = paper(_PAPER, "lead-from-handshake crossover")


class Anova(Question):
    def __init__(self, study: Study, y: str = "", factors: Any = "", log: Any = "") -> None:
        self.study, self.y = study, choose_metric(study.runs, y)
        self.factors = thesis.anova_runs(study.runs, self.y, factors, log)[1]
        self.runs, self.found = thesis.variance(study.runs, y, factors, log)
        self.by, self.x = self.factors[0], self.factors[-1]

    def _offsets(self, runs: pd.DataFrame) -> pd.DataFrame:
        values = runs["fitted"] + runs["residual"]
        off = values - values.groupby(
            [runs[f] for f in (GROUP, *self.factors)], observed=True
        ).transform("mean")
        return (
            off.groupby([runs[GROUP], runs.get("repetition", runs[GROUP])], observed=True)
            .mean()
            .unstack()
        )

    def _scatter(self, runs: pd.DataFrame) -> Facets:
        return Facets(runs, self.by).map_dataframe(sns.scatterplot, x="fitted", y="residual")

    figure = make.curves("conditions", _fitted, "{x}", "{by}", "{y}", log=["{x}", "{y}"])
    terms = table("terms", "Type II ANOVA", "found", "df", "F", "p_value", "p_robust", "verdict")
    pairwise = table("ratios", "Ratios of {y}", gathered("pairwise"))
    repetitions = shown("repetitions", "Their offsets, on the model's scale", _fitted, _offsets)
    residuals = shown("residuals", "Residuals, on the model's scale", _fitted, _scatter)
    checks = table("checks", "The assumptions, tested at 1%", gathered("checks"))
    beside_thesis = paper(_PAPER, "rate-100kb rate-1000kb")


class Saturation(Question):
    sayings = ("The {y} [{result.brief} with {protocol}].",)

    def __init__(self, study: Study, y: str = "") -> None:
        self.study, self.y = study, choose_metric(study.runs, y, RATES)
        self.runs, self.found = thesis.saturation(study.runs, y)
        buffered = sweeping(study.runs, self.y, [_BUFFER])
        self._buffered = grouped(buffered, self.y, ["protocol", _BUFFER])
        rate, wait = self.runs.reindex(columns=[RATES[0], TIMES[0]]).to_numpy().T
        self.runs["share under way"] = rate * wait / self.runs[LOAD]

    figure = results("curves", "found", "protocol")
    cpu_figure = make.curves("cpu", "runs", LOAD, "protocol", _CPU, log=[LOAD], sharey=False)
    buffer_figure = make.curves("buffer", "_buffered", _BUFFER, "protocol", "udp_drops", "{y}")
    cpu_per_request = make.means("cpu", "runs", ["protocol", LOAD], _CPU)
    littles_law = make.means("little", "runs", ["protocol", LOAD], "share under way")
    udp_buffer = make.means("buffer", "_buffered", ["protocol", _BUFFER], "udp_drops", "{y}")
    curves = table("curves", "The highest fitted {y}", "found", "verdict", "gamma", "alpha", "beta")
    means = make.means("means", "runs", ["protocol", LOAD], "{y}", "cpu_cores", TIMES[0], _CPU)
    beside_thesis = paper(_PAPER, "*-rate-limit")
