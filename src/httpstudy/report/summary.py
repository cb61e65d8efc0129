"""The study in a line and its main answers, which the page and the terminal both begin with."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from analysis import wording
from analysis.design.cells import levels
from analysis.design.columns import REPETITION, origin_of
from analysis.notebook.findings import Finding, unfolded
from analysis.notebook.study import Study
from httpstudy.report.advice import advice
from httpstudy.report.section import Overview, Section

# The room for the table on a laptop's first screen, and within 40 lines of a terminal.
_LINES, _LETTERS_PER_LINE = 28, 76
_LINES_OF_ANSWERS = _LINES / 3  # in one row
_LINES_AROUND_ROW, _LETTERS_AROUND_LABEL = 2, 6
_FIRST_ROW_SCALE = 1.3  # as it is set larger
_LINES_OF_TABLE_ROW = 1.7
_ANSWERS_IN_ROW, _ANSWERS_IN_FIRST_ROW = 2, 4
_LONGEST_SENTENCE, _LONGEST_LABEL, _LONGEST_STUDY_LINE = 5 * _LETTERS_PER_LINE, 60, 200
_MOST_FACTORS_WITH_LEVELS, _LONGEST_LEVELS = 3, 32
_LONGEST_LEAD, _MOST_ROWS_OF_OVERVIEW = 7 * _LETTERS_PER_LINE, 6
_ANSWERS_ANY_STUDY = "health"


class Said(NamedTuple):
    """A finding under its label, which is empty if it speaks of all runs."""

    label: str
    finding: Finding


class Row(NamedTuple):
    """A section's first answers, and how many `more` it has."""

    section: Section
    answers: list[Said]
    more: int
    overview: Overview | None = None

    @property
    def remark(self) -> str:
        """What the row leaves to its section."""
        counts = {"more answer": self.more, "warning": len(self.section.warnings)}
        return ", ".join(wording.count(count, noun) for noun, count in counts.items() if count)


@dataclass
class Report:
    """The studies, the sections that answer in their order, and those that cannot."""

    studies: list[Study]
    answered: list[Section]
    unanswered: list[Section]

    @property
    def title(self) -> str:
        """The study's name."""
        return "The bundled studies" if len(self.studies) > 1 else self.studies[0].title

    @cached_property
    def origin(self) -> str:
        """Whether the runs were measured or published."""
        return origin_of(self.studies[0].runs)

    @property
    def line(self) -> str:
        """How many runs there are, and what they vary."""
        line = wording.count(sum(len(study.runs) for study in self.studies), f"{self.origin} run")
        if len(self.studies) > 1:
            return f"{line} in {len(self.studies)} studies. Each question takes its own example."
        runs, factors = self.studies[0].runs, self.studies[0].design.factors
        if REPETITION in runs:
            line += f" in {wording.count(runs[REPETITION].nunique(), 'repetition')}"
        if factors:
            with_levels = len(factors) <= _MOST_FACTORS_WITH_LEVELS
            varied = [_factor_in_words(runs, factor, with_levels) for factor in factors]
            line += f", which vary {wording.listing(varied, most=4)}"
        return cut(f"{line}.", _LONGEST_STUDY_LINE)

    @cached_property
    def advice(self) -> list[str]:
        """If the study answers no question, why not, and what to add or pass."""
        if any(section.name != _ANSWERS_ANY_STUDY for section in self.answered):
            return []
        return advice(self.studies[0])

    def label(self, finding: Finding) -> str:
        """Return a finding's group, without what the study's line has said of all its runs."""
        if finding.origin not in ("", self.origin):
            return finding.label
        return "" if finding.is_of_all_runs else finding.group

    @cached_property
    def rows(self) -> list[Row]:
        """The first sections, as far as there is room. The very first may say more than others."""
        rows: list[Row] = []
        room = float(_LINES)
        for section in self.answered:
            is_first = not rows
            row = self._row(section, is_first)
            height = _height(row.answers) + _LINES_AROUND_ROW
            room -= _FIRST_ROW_SCALE * height if is_first else height
            if row.overview:
                room -= _LINES_OF_TABLE_ROW * (len(row.overview.rows) + 2)
            if room < 0 and not is_first:
                break
            rows.append(row)
        return rows

    @property
    def beyond_rows(self) -> list[Section]:
        """The sections that answer, but found no room among the `rows`."""
        return self.answered[len(self.rows) :]

    def _row(self, section: Section, is_first: bool) -> Row:
        if is_first and section.overview:
            return self._row_with_overview(section, section.overview)
        brief = section.brief or [Finding("Its section shows what this notebook found.")]
        answers = [self._shortened(finding) for finding in brief]
        if not is_first or len(answers) > _ANSWERS_IN_FIRST_ROW:
            answers = answers[:_ANSWERS_IN_ROW]
        while len(answers) > 1 and _height(answers) > _LINES_OF_ANSWERS:
            answers.pop()
        if len(answers) < len(brief) and not answers[0].label:
            answers = answers[:1]  # a word on all groups is fairer than one on some
        return Row(section, answers, more=len(brief) - len(answers))

    def _row_with_overview(self, section: Section, overview: Overview) -> Row:
        """Return the first finding, and the first rows of the table that has the others."""
        first = self._shortened(unfolded(section.findings)[0], _LONGEST_LEAD)
        shown = overview.rows[:_MOST_ROWS_OF_OVERVIEW]
        more = overview.all_rows - len(shown)
        return Row(section, [first], more, overview._replace(rows=shown))

    def _shortened(self, finding: Finding, most: int = _LONGEST_SENTENCE) -> Said:
        label = cut(self.label(finding), _LONGEST_LABEL)
        return Said(label, finding._replace(text=cut(finding.text, most)))


def _factor_in_words(runs: pd.DataFrame, factor: str, with_levels: bool) -> str:
    """Return `file size (1 and 10 kB)`, or `file size (9 values)`."""
    name = wording.name(factor)
    values = [wording.level(value) for value in levels(runs[factor])]
    unit = wording.unit(factor).removeprefix(name)
    listed = f"{wording.listing(values)} {unit}".strip()
    if with_levels and len(listed) <= _LONGEST_LEVELS:
        return f"{name} ({listed})"
    return f"{name} ({len(values)} values)"


def _height(answers: list[Said]) -> int:
    """Return how many lines the answers take."""
    letters = [len(label) + _LETTERS_AROUND_LABEL + len(finding.text) for label, finding in answers]
    return sum(math.ceil(count / _LETTERS_PER_LINE) for count in letters)


def cut(text: str, most: int) -> str:
    """Return the text in at most this many letters, the last an ellipsis if it was longer."""
    return text if len(text) <= most else text[: most - 1] + "…"
