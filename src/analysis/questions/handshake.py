"""What moves the crossover: the certificate, or segmentation offload?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from analysis import wording
from analysis.plots import handshake as plots
from analysis.questions import thesis
from analysis.questions.crossover import SIZE, Crossover
from analysis.questions.display import Picture, Table
from analysis.questions.groups import Group, has, runs_of, sweeping
from analysis.questions.question import Question, bounds
from analysis.questions.study import Study
from analysis.stats.factors import design_factors
from analysis.stats.means import cell_means
from analysis.stats.sample import take_sample
from analysis.stats.shift import crossover_change, ratio_change, repetition_ratios
from analysis.wording import WARNING

_AS_IN_THESIS = {"certificate": "thesis", "gso": "off"}
_CPU = "cpu_s_per_request"


class Handshake(Question):
    """`results[group]` is one set-up's crossover. `changes` pairs set-ups one factor apart."""

    name = "handshake"
    needs = (
        "a sweep of file_size_kb over two protocols, repeated at two or more values of "
        "certificate or of gso, as the plan `handshake` records"
    )

    def __init__(self, study: Study, y: str = "") -> None:
        super().__init__(study)
        self._sweeps = Crossover(study, y=y)
        self.y, self.results = self._sweeps.y, self._sweeps.results
        self.changes = [
            (factor, before, after)
            for factor, usual in _AS_IN_THESIS.items()
            for before, after in self._one_apart(factor, usual)
        ]
        paired = {group for _, *pair in self.changes for group in pair}
        self.groups = [group for group in self.results if group in paired]
        self._refusals = self._sweeps._refusals if self.groups else []

    def _one_apart(self, factor: str, usual: str) -> Iterator[tuple[Group, Group]]:
        """Among set-ups alike in all else, the thesis's (or else the first) and each other one."""
        families: dict[str, list[Group]] = {}
        for group in self.results:
            if factor in group.levels:
                rest = {name: value for name, value in group.levels.items() if name != factor}
                families.setdefault(wording.condition(rest), []).append(group)
        for family in families.values():
            base = next((group for group in family if group.levels[factor] == usual), family[0])
            yield from ((base, group) for group in family if group is not base)

    def _at_the_ends(self, before: Group, after: Group) -> dict[float, Any]:
        """The change in the protocols' ratio at the smallest and the largest size of both."""
        old, new = (repetition_ratios(g.runs, self.results[g], "protocol") for g in (before, after))
        sizes = sorted(set(old[SIZE]) & set(new[SIZE]))
        return {
            size: ratio_change(new[new[SIZE] == size], old[old[SIZE] == size])
            for size in sizes[:1] + sizes[-1:]
        }

    def _outcome(self, group: Group) -> str:
        found = self.results[group]
        if found.estimate is not None:
            size = wording.interval(found.estimate, found.low, found.high, "kB")
            return f"a crossover at {size}, with {wording.level(found.below)} ahead below it"
        leads = "; ".join(
            f"{wording.level(who)} ahead at {wording.listing(map(wording.level, rows.index))} kB"
            for who, rows in found.table.groupby("lead")
        )
        verdict = "no crossover" if found.verdict == "none" else "an inconclusive result"
        return f"{verdict} ({leads or 'no lead shown'})"

    def _findings(self) -> Iterator[str]:
        bases = [before for _, before, _ in self.changes]
        base = max(bases, key=bases.count)
        ratio = " ÷ ".join(map(wording.level, reversed(self.results[base].between)))
        yield f"{base.title} gives {self._outcome(base)}, in {wording.name(self.y)}."
        for factor, before, after in self.changes:
            if before is not base:
                continue
            moved = crossover_change(self.results[after], self.results[before])
            times = f", {wording.interval(*moved)} times the first" if moved else ""
            ends = wording.listing(
                f"{wording.interval(*change)} at {wording.level(size)} kB"
                for size, change in self._at_the_ends(before, after).items()
            )
            change = wording.condition({factor: after.levels[factor]})
            effect = f" It multiplies {ratio} by {ends}." if ends else ""
            yield f"Changing to {change} gives {self._outcome(after)}{times}.{effect}"
        yield from self._shared_doubts()

    def _shared_doubts(self) -> Iterator[str]:
        """The health of all set-ups' runs once, then what is doubtful in a single crossover."""
        runs = runs_of(self.groups)
        health = take_sample(runs, self.y, design_factors(runs, self.y), unset_is_level=True)
        yield from (WARNING + text for text in health.warnings if text not in self._study_warnings)
        for group in self.groups:
            said = tuple(take_sample(group.runs, self.y, ["protocol", SIZE]).warnings)
            doubts = self._doubts(self.results[group], group.name)
            yield from (text for text in doubts if not text.endswith(said))

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        return ((group.factors, self.results[group].to_row()) for group in self.groups)

    def figure(self) -> Picture | None:
        """The ratio of the protocols against size, a curve per certificate."""
        panels: dict[str, dict[Any, Any]] = {}
        for group in self.groups:
            rest = {name: value for name, value in group.levels.items() if name != "certificate"}
            title = Group(rest, group.runs).title
            series = group.factors.get("certificate", "ratio")
            panels.setdefault(title, {})[series] = group.runs, self.results[group]
        caption = "The ratio of the protocols for each certificate, with 95% intervals."
        return self._picture("ratios", caption, plots.ratios, panels)

    def crossovers(self) -> Table | None:
        """Every set-up's crossover, in `y` and in the server's CPU per request."""
        if not self.groups:
            return None
        runs = runs_of(self.groups)
        in_cpu = (
            Crossover(replace(self.study, runs=runs), y=_CPU).results if has(runs, _CPU) else {}
        )
        both = {group: self.results[group] for group in self.groups}, in_cpu
        rows = [
            {"metric": found.y}
            | group.levels
            | {"verdict": found.verdict}
            | bounds(found)
            | {"ratio, smallest size": found.table["ratio"].iloc[0]}
            | {"ratio, largest size": found.table["ratio"].iloc[-1]}
            for results in both[: 1 if self.y == _CPU else 2]
            for group, found in results.items()
        ]
        return self._table("Crossovers in kB, and the ratio of the protocols at both ends", rows)

    def effects(self) -> Table | None:
        """What each change of one factor does."""
        rows = []
        for factor, before, after in self.changes:
            found = {
                f"ratio at {wording.level(s)} kB": c
                for s, c in self._at_the_ends(before, after).items()
            }
            if moved := crossover_change(self.results[after], self.results[before]):
                found["crossover"] = moved
            change = {"from": before.name, "to": wording.condition({factor: after.levels[factor]})}
            rows += [
                change | {"multiplies": what, "by": by, "low": low, "high": high}
                for what, (by, low, high) in found.items()
            ]
        return self._table("The effect of changing one factor, with 95% intervals", rows)

    def beside_thesis(self) -> Table:
        """CPU per connection on the smallest file: from the thesis's limits, and this study's."""
        printed = thesis.printed("concurrency")
        rows = [
            thesis.row(
                f"{wording.level(limit.protocol)}, ms of CPU per request at 5 kB",
                "published",
                "Kutter 2022, CPU ÷ rate at the limit",
                {"estimate": 1e3 * limit.cpu_cores / limit.requests_per_s},
            )
            for limit in printed[printed["connections"].isna()].itertuples()
        ]
        for group in self.groups:
            runs = sweeping(group.runs, [SIZE], _CPU)
            if runs.empty:
                continue
            size = runs[SIZE].min()
            rows += [
                thesis.row(
                    f"{wording.level(c.protocol)}, ms of CPU per request at {size:g} kB",
                    self.results[group].origin,
                    group.name,
                    {"estimate": 1e3 * c.mean, "low": 1e3 * c.low, "high": 1e3 * c.high},
                )
                for c in cell_means(runs[runs[SIZE] == size], ["protocol"], _CPU).itertuples()
            ]
        return self._kept(thesis.beside(rows))
