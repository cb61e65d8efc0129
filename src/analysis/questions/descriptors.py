"""How many file descriptors does a connection take?"""

from collections.abc import Iterator
from typing import Any

from analysis import wording
from analysis.plots import slopes
from analysis.questions import thesis
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import (
    first_recorded,
    groups,
    has,
    of_scenario,
    sweeping,
    with_protocol,
)
from analysis.questions.lines import PerConnection
from analysis.questions.question import bounds
from analysis.questions.study import Study
from analysis.stats.slope import Slope

_X = "connections"
_USUAL_LIMIT = 1024  # Linux's default soft limit
_NEGLIGIBLE = 0.05  # descriptors per connection


class Descriptors(PerConnection):
    """Descriptors per connection; where lsof's lines were only counted, lines per connection."""

    name = "descriptors"
    needs = (
        "runs at two or more values of connections, each with the output of lsof -nP -p from "
        "while the connections were open"
    )

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.y = first_recorded(study.runs, ["fds", "lsof_lines"])
        self._noun = "descriptors" if self.y == "fds" else "lsof lines"
        runs = sweeping(study.runs, [_X], self.y)
        named = of_scenario(runs, self.name)
        runs = with_protocol(named if len(named) else runs)
        self._fit_lines(groups(runs, ["protocol", _X], self.y), self.y)

    def _findings(self) -> Iterator[str]:
        for group, fits in self.fits.items():
            sentences = (self._sentence(protocol, fit) for protocol, fit in fits.items())
            yield " ".join([f"{group.title}:", *sentences])
            yield from self._line_doubts(group)

    def _sentence(self, protocol: str, fit: Slope) -> str:
        def cell(value: float) -> str:
            return f"{round(value, 3) + 0:.3f}"

        slope = cell(fit.estimate)
        if fit.low is not None and fit.high is not None:
            slope += f" (95% interval {cell(fit.low)} to {cell(fit.high)})"
        text = (
            f"{wording.level(protocol)} takes {slope} {self._noun} per connection, on top of "
            f"{fit.intercept:,.0f}"
        )
        grows = (fit.estimate if fit.low is None else fit.low) > _NEGLIGIBLE
        if self.y == "fds" and grows and fit.intercept < _USUAL_LIMIT:
            room = (_USUAL_LIMIT - fit.intercept) / fit.estimate
            text += (
                f"; that line meets the usual limit of {_USUAL_LIMIT:,} at {room:,.0f} connections"
            )
        return f"{text}."

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, fits in self.fits.items():
            for protocol, fit in fits.items():
                yield group.factors | {"protocol": protocol}, fit.to_row()

    def figure(self) -> Picture | None:
        """Descriptors against connections, with the fitted lines."""
        caption = f"The {wording.name(self.y)} against connections, with the fitted lines."
        return self._picture("lines", caption, slopes.lines, self._panels())

    def surplus(self) -> Text | None:
        """By how much counting lsof's lines overstates the descriptors."""
        paragraphs = []
        for group in self.groups:
            if not has(group.runs, "fds", "lsof_lines"):
                paragraphs.append(
                    f"{group.title}: only {self._noun} were recorded, and one count cannot be "
                    "turned into the other. Keep lsof's whole output to have both."
                )
                continue
            extra = (group.runs["lsof_lines"] - group.runs["fds"]).dropna()
            span = " to ".join(dict.fromkeys(f"{n:,.0f}" for n in (extra.min(), extra.max())))
            fewest = group.runs.loc[group.runs.loc[extra.index, "fds"].idxmin()]
            paragraphs.append(
                f"{group.title}: lsof printed {span} more lines than there were descriptors. The "
                f"run with the fewest had {fewest['fds']:,.0f} descriptors in "
                f"{fewest['lsof_lines']:,.0f} lines."
            )
        return Text(*paragraphs) if paragraphs else None

    def beside_thesis(self) -> Table:
        """What the thesis states, and this study's answers."""
        at_rest = "lsof lines with no connection"
        printed = thesis.printed(self.name).iloc[0]
        source = f"Kutter 2022, {printed['source']}"
        rows = thesis.stated(self.name)
        rows.append(thesis.row(at_rest, "published", source, {"estimate": printed["lsof_lines"]}))
        for group, fits in self.fits.items():
            for protocol, fit in fits.items():
                name, runs = wording.level(protocol), group.runs.query("protocol == @protocol")
                rows.append(
                    thesis.row(f"{name}, per connection", fit.origin, group.name, bounds(fit))
                )
                if has(runs, "lsof_lines"):
                    lines = fit.intercept + (runs["lsof_lines"] - runs[self.y]).median()
                    source = f"{group.name}, intercept of {name}"
                    rows.append(thesis.row(at_rest, fit.origin, source, {"estimate": lines}))
        return self._kept(thesis.beside(rows))
