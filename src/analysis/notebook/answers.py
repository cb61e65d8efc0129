"""An answer as a notebook shows it: each group's finding, and each doubt that matters, once."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.notes import MOOT_ONCE_ANSWERED, notes_of
from analysis.design.columns import GROUP
from analysis.doubts import Doubt, Effect
from analysis.estimators.result import Result
from analysis.notebook import markup
from analysis.notebook.display import Table, Text, paragraphs_html
from analysis.notebook.findings import Finding, unfolded
from analysis.notebook.fitting import place_name, results_in
from analysis.notebook.retest import doubts_to_show

_MOST_REFUSALS, _MOST_ROWS_OF_OVERVIEW = 6, 12
_LONGEST_PLACES = 50  # characters
_SAID_ONCE = ("closed loop", "warm-up")
_PARTICULARS = re.compile(r"[+-]?\d[\d,.]*|\(.*?\)")


class Answer(Text):
    """What a notebook found, as `Study.answer` returns it.

    Attributes
    ----------
    findings : dict
        The sentences on each group, under its name.
    warnings : list of str
        The doubts that matter to them.
    needs : str
        The runs that an answer would take, if there is none.
    """

    def __init__(
        self,
        findings: Sequence[Finding],
        warnings: Sequence[Doubt],
        needs: str = "",
        overview: Table | None = None,
    ) -> None:
        self._overview = overview
        self._findings = list(findings)
        self.findings = {finding.label: finding.text for finding in findings}
        self.warnings = list(warnings)
        self.needs = needs
        said = [finding.line for finding in findings]
        if needs:
            said.append(f"No answer. It needs {needs}.")
        super().__init__(*said, asides=warnings)

    def _plain_html(self) -> str:
        if self._overview is None:
            return super()._plain_html()
        html = paragraphs_html(each.line for each in unfolded(self._findings))
        html += markup.html_table(*self._overview.worded(_MOST_ROWS_OF_OVERVIEW))
        folded = paragraphs_html(each.line for each in self._findings if each.is_folded)
        if folded:
            html += f"<details><summary>Each in words</summary>{folded}</details>"
        return html

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        """Return the answer as text and HTML, and its fields as metadata for a report."""
        fields: dict[str, Any] = {
            "findings": [finding.to_json() for finding in self._findings],
            "warnings": [str(warning) for warning in self.warnings],
            "needs": self.needs,
        }
        if self._overview:
            text = self._overview.worded(_MOST_ROWS_OF_OVERVIEW)
            fields["overview"] = {
                "caption": self._overview.caption,
                "header": text.header,
                "rows": text.rows,
                "all_rows": len(self._overview.frame),
                "files": self._overview.files,
            }
        return {"text/plain": repr(self), "text/html": self._repr_html_()}, {"httpstudy": fields}


def shown_notes(
    tables: Sequence[pd.DataFrame], of_study: Sequence[Doubt], answered: bool
) -> list[Doubt]:
    """Return the notes on the tables and the study. What is lacking matters only with no answer."""
    notes = [note for table in tables for note in notes_of(table)]
    notes = [note for note in dict.fromkeys([*notes, *of_study]) if note.effect is not Effect.NONE]
    if answered:
        notes = [note for note in notes if note.kind not in MOOT_ONCE_ANSWERED]
    surplus = [note for note in notes if note.kind == "refused"][_MOST_REFUSALS:]
    if not surplus:
        return notes
    summary = Doubt(f"Other groups have no answer for {len(surplus):,} more reasons.", "refused")
    return [*(note for note in notes if note not in surplus), summary]


def shown_doubts(tables: Sequence[pd.DataFrame], notes: Sequence[Doubt]) -> list[Doubt]:
    """Return each of the results' doubts once, with where it came up, unless a note says it."""
    places = {result: place for table in tables for result, place in _named_results(table)}
    failures_noted = any(note.kind == "failed runs" for note in notes)
    firsts: dict[Hashable, Doubt] = {}
    where: dict[Hashable, list[str]] = {}
    for result, place in places.items():
        for doubt in doubts_to_show(result):
            if doubt in notes or (failures_noted and doubt.kind == "failed runs"):
                continue
            gist = _gist(doubt)
            firsts.setdefault(gist, doubt)
            where.setdefault(gist, []).append(place)

    shown = []
    for gist, doubt in firsts.items():
        first, *others = dict.fromkeys(where[gist])
        text = f"{first}: {doubt}" if len(places) > 1 else str(doubt)
        if others:
            text += _likewise(others)
        shown.append(doubt.reworded(text))
    return shown


def _likewise(places: Sequence[str]) -> str:
    """Return a sentence on where else a doubt came up, which names the places if that is short."""
    named = wording.listing(places, 2, joint="; ")
    if len(places) == 1 or len(named) <= _LONGEST_PLACES:
        return f" Likewise for {named}."
    return f" Likewise for {len(places):,} more."


def _gist(doubt: Doubt) -> Hashable:
    """Return what two doubts share if they differ only in their runs or numbers."""
    if doubt.runs or doubt.kind in _SAID_ONCE:
        return doubt.kind
    return (doubt.kind, _PARTICULARS.sub("", doubt))


def _named_results(table: pd.DataFrame) -> Iterator[tuple[Result, str]]:
    """Yield each result, named by its group and by what tells it from the group's others."""
    if "result" not in table or table.empty:
        return
    groups = table.groupby(GROUP, sort=False, observed=True) if GROUP in table else [(None, table)]
    for group, rows in groups:
        results = results_in(rows)
        factor = _first_difference(results)
        for result in results:
            levels = [group, result.condition.get(factor)]
            yield result, place_name(level for level in levels if level is not None) or "all runs"


def _first_difference(results: Sequence[Result]) -> str:
    """Return the first factor that has different values in the results' conditions, or ""."""
    for factor in dict.fromkeys(name for result in results for name in result.condition):
        if len({result.condition[factor] for result in results if factor in result.condition}) > 1:
            return factor
    return ""
