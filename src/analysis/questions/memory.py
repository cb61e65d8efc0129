"""What does an idle connection cost in memory?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis import wording
from analysis.plots import slopes
from analysis.questions import thesis
from analysis.questions.display import Picture, Table
from analysis.questions.groups import Group, groups, has, of_scenario, with_protocol
from analysis.questions.lines import PerConnection
from analysis.questions.question import RATES, TIMES, bounds
from analysis.questions.study import Study
from analysis.stats.sample import origin_of
from analysis.stats.slope import SlopeRatio, slope_ratio

_X, _Y = "connections", "memory_delta_kib"
_BUSY = ("descriptors", "concurrency", "requests", "udp_buffer", "file_size", "handshake", "mix")


def idle_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The `keep_alive` scenario, or else the runs that show no sign of traffic."""
    if len(named := of_scenario(runs, "keep_alive")):
        return named
    quiet = ~(runs.reindex(columns=[*RATES, *TIMES, "requests_ok"]) > 0).any(axis=1)
    return runs[quiet & ~runs.index.isin(of_scenario(runs, *_BUSY).index)]


class Memory(PerConnection):
    """Memory per connection for each protocol, and its ratio between protocols."""

    name = "memory"
    needs = (
        "runs that hold connections idle (scenario keep_alive) at two or more values of "
        "connections, each with pmap -x samples from before and after they were opened"
    )

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        runs, self._noun = idle_runs(study.runs), "idle connection"
        if not has(runs, _X, _Y) and has(study.runs, _X, _Y) and "scenario" not in study.runs:
            # Nothing says that these connections were idle, so neither does the answer.
            runs, self._noun = study.runs, "connection"
            runs = runs if runs[_X].nunique() > 1 else runs.iloc[:0]
        if has(runs, _X, _Y):
            self._fit_lines(groups(with_protocol(runs), ["protocol", _X], _Y), _Y)

    def _ratios(self, group: Group) -> Iterator[tuple[str, str, SlopeRatio]]:
        """Each protocol's slope over HTTP/2's, or over the first one's."""
        fits = self.fits[group]
        base = "h2" if "h2" in fits else next(iter(fits))
        for protocol, fit in fits.items():
            if protocol != base and fits[base].estimate > 0:
                yield protocol, base, slope_ratio(fit, fits[base])

    def _findings(self) -> Iterator[str]:
        for group, fits in self.fits.items():
            costs = wording.listing(
                f"{wording.interval(f.estimate, f.low, f.high, 'KiB')} with {wording.level(p)}"
                for p, f in fits.items()
            )
            ratios = list(self._ratios(group))
            times = "".join(
                f" {wording.level(top)} needs {wording.interval(r.estimate, r.low, r.high)} "
                f"times as much as {wording.level(base)}."
                for top, base, r in ratios
                if r.estimate is not None
            )
            yield f"{group.title}: each {self._noun} costs {costs}.{times}"
            yield from self._line_doubts(group)
            for *_, ratio in ratios:
                yield from self._doubts(ratio)

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, fits in self.fits.items():
            for protocol, fit in fits.items():
                unit = {"quantity": f"KiB per {self._noun}"}
                yield group.factors | {"protocol": protocol}, unit | fit.to_row()
            for top, base, ratio in self._ratios(group):
                labels = group.factors | {"protocol": f"{top}/{base}"}
                yield labels, {"quantity": "ratio"} | ratio.to_row()

    def figure(self) -> Picture | None:
        """Memory against connections, with the fitted lines."""
        caption = "Memory above the baseline against connections. Bars are 95% intervals of means."
        return self._picture("lines", caption, slopes.lines, self._panels())

    def residuals(self) -> Picture | None:
        """Each run's distance from its line."""
        caption = "Each run's distance from its fitted line, with the means joined."
        return self._picture("residuals", caption, slopes.residuals, self._panels())

    def beside_thesis(self) -> Table:
        """What the thesis states, what its printed totals give, and this study's answers."""
        rows = thesis.stated(self.name)
        printed = Memory(Study(thesis.printed("keep_alive")))
        for question, source in ((printed, "its totals at 500 connections"), (self, "")):
            origin = origin_of(question.study.runs)
            for group, fits in question.fits.items():
                found = {
                    f"{wording.level(p)}, KiB per {question._noun}": f for p, f in fits.items()
                }
                ratios = {
                    f"{wording.level(top)} ÷ {wording.level(base)}": ratio
                    for top, base, ratio in question._ratios(group)
                }
                rows += [
                    thesis.row(quantity, origin, source or group.name, bounds(result))
                    for quantity, result in (found | ratios).items()
                ]
        return self._kept(thesis.beside(rows))
