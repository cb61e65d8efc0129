"""The study in a line and its main answers, which the page and the terminal both begin with."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis import wording
from analysis.runs.survey import printable
from analysis.stats.factors import levels, varying_factors
from analysis.stats.sample import origin_of
from analysis.study import Study
from httpstudy.report.section import Section

# The room for the table on a laptop's first screen, and within 40 lines of a terminal.
_LINES, _LETTERS = 28, 76
_LONGEST = 5 * _LETTERS


class Row(NamedTuple):
    """A section's first answers, each a group and a sentence, and how many `more` it has."""

    section: Section
    answers: list[tuple[str, str]]
    more: int

    @property
    def remark(self) -> str:
        """What the row leaves to its section."""
        counts = {"more answer": self.more, "warning": len(self.section.warnings)}
        return ", ".join(wording.count(n, noun) for noun, n in counts.items() if n)


@dataclass
class Report:
    """The studies, the sections that answer in their order, and those that cannot."""

    studies: list[Study]
    answered: list[Section]
    unanswered: list[Section]

    @property
    def title(self) -> str:
        """The study's name."""
        return "The bundled studies" if self.studies[1:] else self.studies[0].name.rstrip(",")

    @cached_property
    def origin(self) -> str:
        """Whether the runs were measured or published."""
        return origin_of(self.studies[0].runs)

    @property
    def line(self) -> str:
        """How many runs there are, and what they vary."""
        size = wording.count(sum(len(study.runs) for study in self.studies), f"{self.origin} run")
        if self.studies[1:]:
            return f"{size} in {len(self.studies)} studies. Each question takes its own example."
        runs, varied = self.studies[0].runs, []
        if "repetition" in runs:
            size += f" in {wording.count(runs['repetition'].nunique(), 'repetition')}"
        factors = varying_factors(runs)
        for factor in factors:
            values = [wording.level(value) for value in levels(runs[factor])]
            unit = wording.unit(factor).removeprefix(wording.name(factor))
            listed = f"{wording.listing(values)} {unit}".strip()
            few = len(listed) <= 32 and len(factors) <= 3
            varied.append(f"{wording.name(factor)} ({listed if few else f'{len(values)} values'})")
        return _cut(size + f", which vary {wording.listing(varied, 4)}" * bool(varied) + ".", 200)

    def group(self, name: str) -> str:
        """A group's name without what the study's line has said of all its runs."""
        name = name.removesuffix(f" ({self.origin})")
        return "" if name in ("overall", "all runs") else name

    @cached_property
    def rows(self) -> list[Row]:
        """The first sections, as far as there is room. The very first may say more than others."""
        rows, room = list[Row](), float(_LINES)
        for section in self.answered:
            brief = [(_cut(self.group(g), 60), _cut(text)) for g, text in section.brief if g]
            brief = brief or [("", "Its section shows what this notebook found.")]
            answers = brief[: 2 if rows or brief[4:] else 4]
            while _height(answers) > _LINES / 3 and answers[1:]:
                answers.pop()
            if answers != brief and not answers[0][0]:  # a word on all groups is fairer than some
                del answers[1:]
            room -= (_height(answers) + 2) * (1 if rows else 1.3)  # the first is set larger
            if room < 0:
                break
            rows.append(Row(section, answers, len(brief) - len(answers)))
        return rows


def _height(answers: list[tuple[str, str]]) -> int:
    return sum(math.ceil((len(group + text) + 6) / _LETTERS) for group, text in answers)


def _cut(text: str, most: int = _LONGEST) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def as_text(report: Report, columns: int) -> str:
    """The first screen, for a terminal."""

    def paragraphs() -> Iterator[tuple[int, str]]:
        yield from ((0, f"{_cut(report.title, 100)}: {report.line}"), (0, ""))
        for row in report.rows:
            yield 0, _cut(row.section.title, 100) + f" [{row.remark}]" * bool(row.remark)
            yield from ((2, f"{group}: {text}" if group else text) for group, text in row.answers)
            yield 0, ""
        lists = {"Also on the page": report.answered[len(report.rows) :]}
        lists["Not answered, for lack of what the page names"] = report.unanswered
        for lead, sections in lists.items():
            if sections:
                yield 0, _cut(f"{lead}: {wording.listing((s.name for s in sections), 20)}.")

    width = min(max(columns, 80), 100)
    lines = [
        " " * indent + line
        for indent, text in paragraphs()
        for line in textwrap.wrap(printable(text), width - indent, break_on_hyphens=False) or [""]
    ]
    return "\n".join(lines[:37])  # with the progress, a gap and the page's path, 40
