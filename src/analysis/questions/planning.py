"""How many repetitions are enough, and what should be measured next?"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from analysis import wording
from analysis.plots import planning as plots
from analysis.questions.crossover import Crossover
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, groups, has
from analysis.questions.memory import Memory
from analysis.questions.parameters import as_number
from analysis.questions.question import Question, usual_metric
from analysis.questions.study import Study
from analysis.stats import planning
from analysis.stats.crossover import Crossover as Found
from analysis.stats.planning import Noise
from analysis.stats.sample import require_columns

_SWEPT = ("connections", "file_size_kb")


class Planning(Question):
    """`noises[group]` is the run-to-run noise of `y`, pooled over connections and sizes."""

    name = "planning"
    needs = "a pilot in which conditions were run two or more times"

    def __init__(self, study: Study, y: str = "", width: Any = 0.05, change: Any = 0.05) -> None:
        super().__init__(study)
        runs = study.runs
        require_columns(runs, [y] if y else [])
        self._typed_y = y
        self.y = y or usual_metric(runs)
        self.width, self.change = (
            as_number(name, share, least=0.0001, below=1)
            for name, share in (("width", width), ("change", change))
        )
        cell = [factor for factor in _SWEPT if factor in runs]
        found = groups(runs.dropna(subset=[self.y]), cell, self.y) if has(runs, self.y) else []
        noises = {group: planning.noise_of(group.runs, cell, self.y) for group in found}
        self.noises = {group: noise for group, noise in noises.items() if noise}
        self.groups = list(self.noises)

    @cached_property
    def _advice(self) -> dict[Group, dict[str, int | None]]:
        return {
            group: {
                f"an interval of ±{100 * self.width:g}%": self._for_width(noise),
                f"detecting a change of {100 * self.change:g}%": planning.repetitions_to_detect(
                    noise, self.change
                ),
            }
            for group, noise in self.noises.items()
        }

    def _for_width(self, noise: Noise) -> int | None:
        return planning.repetitions_for_width(noise, self.width)

    def _findings(self) -> Iterator[str]:
        ranked = sorted(self.groups, key=lambda group: self.noises[group].sd)
        roles = {ranked[0]: ", the quietest", ranked[-1]: ", the noisiest"} if ranked[1:] else {}
        for group in roles or ranked:
            goals = (f"{goal} takes {_counted(n)}" for goal, n in self._advice[group].items())
            yield (
                f"{group.title}{roles.get(group, '')}: the {wording.name(self.y)} varies by "
                f"{self.noises[group].sd:.1%} from run to run. For one condition, "
                f"{wording.listing(goals)}."
            )
        yield from self._crossover_advice

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, goals in self._advice.items():
            for goal, n in goals.items():
                values = {"estimate": n, "unit": "repetitions", "noise": self.noises[group].sd}
                yield group.factors | {"y": self.y, "goal": goal}, values
        for group, found in self._crossovers.items():
            sizes = " ".join(f"{size:g}" for size in planning.next_sizes(found))
            labels = {"y": found.y, "goal": f"a crossover within ±{100 * self.width:g}%"}
            n = self._for_crossover(group, found)
            yield group.factors | labels, {"estimate": n, "unit": "repetitions", "next_kb": sizes}

    @cached_property
    def _crossovers(self) -> dict[Group, Found]:
        return Crossover(self.study, y=self._typed_y).results

    def _for_crossover(self, group: Group, found: Found) -> int | None:
        if not (found.estimate and found.low and found.high):
            return None
        runs = round(group.runs.groupby([found.x, "protocol"]).size().median())
        noise = planning.noise_behind(found.estimate, found.low, found.high, max(runs, 2))
        return self._for_width(noise)

    @cached_property
    def _crossover_advice(self) -> list[str]:
        advice = []
        for group, found in self._crossovers.items():
            sizes = wording.listing(map(wording.level, planning.next_sizes(found)))
            if found.low is not None:
                n = _counted(self._for_crossover(group, found))
                step = f"to narrow the crossover to ±{100 * self.width:g}%, run {sizes} kB with {n}"
            elif sizes:
                step = f"no crossover is shown; measure {sizes} kB next, with 3 or more repetitions"
            else:
                step = "no crossover is shown, and the curves draw together at neither end"
            advice.append(f"{group.title}: {step}.")
        return advice

    def figure(self) -> Picture | None:
        """The width of an interval against repetitions."""
        if not self.groups:
            return None
        ranked = sorted(self.groups, key=lambda group: self.noises[group].sd)
        shown = {group.title: self.noises[group] for group in (ranked[0], ranked[-1])}
        caption = "The interval that four studies in five reach, against their repetitions."
        return self._picture("widths", caption, plots.widths, shown, self.width)

    def repetitions(self) -> Table | None:
        """The repetitions for every set of conditions."""
        rows = [
            {"conditions": group.name, "noise, %": 100 * self.noises[group].sd} | goals
            for group, goals in self._advice.items()
        ]
        most = f"{planning.MOST_REPETITIONS:,}"
        return self._table(f"Repetitions needed for {self.y}; a dash is over {most}", rows)

    def slopes(self) -> Text | None:
        """The repetitions for the memory per connection."""
        paragraphs = []
        for group, fits in Memory(self.study).fits.items():
            for protocol, fit in fits.items():
                n = len(fit.by_repetition)
                if n and fit.estimate > 0 and fit.low is not None and fit.high is not None:
                    noise = planning.noise_behind(fit.estimate, fit.low, fit.high, n)
                    paragraphs.append(
                        f"{group.title}, {wording.level(protocol)}: {n} repetitions gave "
                        f"±{wording.number(100 * (fit.high / fit.estimate - 1), 2)}%, and "
                        f"±{100 * self.width:g}% takes {_counted(self._for_width(noise))}."
                    )
        return Text(*paragraphs or ["The study has no repeated slope of memory."])


def _counted(n: int | None) -> str:
    return f"{n:,} repetitions" if n else f"over {planning.MOST_REPETITIONS:,} repetitions"
