"""From a table of estimates to a few sentences for each group, and the warnings that matter."""

import re
from collections.abc import Iterator, Mapping, Sequence
from string import Formatter
from typing import Any, TypeAlias

import pandas as pd

from analysis import wording
from analysis.display import Text
from analysis.doubts import telling
from analysis.errors import Caveat
from analysis.stats.factors import GROUP
from analysis.stats.interval import Interval
from analysis.stats.result import HARMLESS, Result

# A template for the answer's own table, a table whose results say themselves, or one of each.
Saying: TypeAlias = str | pd.DataFrame | tuple[pd.DataFrame, str]

_MOST_GROUPS, _MOST_ITEMS, _MOST_WARNINGS = 6, 5, 6


class Answer(Text):
    """Each group's finding, then the warnings. `needs` says what is lacking."""

    def __init__(
        self, findings: Mapping[str, str], warnings: Sequence[Caveat], needs: str = ""
    ) -> None:
        self.findings, self.warnings, self.needs = dict(findings), list(warnings), needs
        said = [f"{name}: {text}" if name else text for name, text in findings.items()]
        super().__init__(*said, *[f"No answer. It needs {needs}."] * bool(needs), asides=warnings)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        """The report reads each finding's first sentence from the output's metadata."""
        firsts = {name: re.split(r"(?<=\.) (?=[A-Z])", t)[0] for name, t in self.findings.items()}
        about = {"brief": list(firsts.items()), "warnings": len(self.warnings), "needs": self.needs}
        return {"text/plain": repr(self), "text/html": self._repr_html_()}, {"httpstudy": about}


class _Words(Formatter):
    """Fills a template from a row, with numbers rounded and protocols spelt out."""

    def get_value(self, key: int | str, args: Any, row: Mapping[str, Any]) -> Any:
        if key == "interval":
            return Interval.of(*(row.get(name) for name in Interval._fields))
        if key == "unit" and "unit" not in row:
            return wording.unit(row["y"])
        return wording.name(row[str(key)]) if key in ("x", "y") else row[str(key)]

    def format_field(self, value: Any, spec: str) -> str:
        if spec or isinstance(value, Interval):
            return format(value, spec)
        rough = isinstance(value, float) and not value.is_integer()
        return wording.number(value) if rough else wording.level(value)


def say(rows: pd.DataFrame, template: str) -> str:
    """The template filled from the first row. A part in [brackets] is listed for every row.

    With no template, each result says itself.
    """
    if not template:
        return " ".join(result.sentence for result in dict.fromkeys(rows["result"]))
    records = rows.to_dict("records")
    parts = []
    for place, part in enumerate(re.split(r"\[(.*?)\]", template)):
        filled = (
            _Words().vformat(part, (), row) for row in (records if place % 2 else records[:1])
        )
        parts.append(wording.listing(dict.fromkeys(filled), _MOST_ITEMS))
    return re.sub(r" (with|over|of) unlabelled\b", "", "".join(parts))  # runs that name no protocol


def spelt_out(table: pd.DataFrame, sayings: Sequence[Saying]) -> list[tuple[pd.DataFrame, str]]:
    """Each saying as a table with its template."""
    return [
        (table, s) if isinstance(s, str) else s if isinstance(s, tuple) else (s, "")
        for s in sayings or [""]
    ]


def findings(sayings: Sequence[tuple[pd.DataFrame, str]], origin: str) -> dict[str, str]:
    """Of many groups, only the two ends are put in words, and none after a word on them all."""
    found: dict[str, list[str]] = {}
    cut, chosen = 0, dict[frozenset[str], list[str]]()
    for rows, template in sayings:
        if rows.empty:
            continue
        groups = (
            dict(list(rows.groupby(GROUP, sort=False, observed=True)))
            if GROUP in rows
            else {"overall": rows}
        )
        if len(groups) > (3 if "overall" in found else _MOST_GROUPS):
            ranked = rows.sort_values("estimate", ascending=False, na_position="first")[GROUP]
            ends = [] if "overall" in found else [ranked.iloc[0], ranked.iloc[-1]]
            cut = max(cut, len(groups))
            groups = {name: groups[name] for name in chosen.setdefault(frozenset(groups), ends)}
        for name, part in groups.items():
            found.setdefault(name, []).append(say(part, template))
    said = {f"{name} ({origin})": _once(" ".join(texts)) for name, texts in found.items()}
    if cut and "overall" not in found:
        said[""] = (
            f"These are the highest and the lowest of {cut:,} groups; the table has them all."
        )
    return said


def _once(text: str) -> str:
    """Only the first bracket needs to say what it is."""
    before, words, after = text.partition(wording.INTERVAL)
    return before + words + after.replace(words, "")


def warnings(tables: Sequence[pd.DataFrame], known: Sequence[Caveat]) -> list[Caveat]:
    """Each doubt once, with where it first came up and where else. `known` are the study's."""
    notes = [Caveat.of(note) for table in tables for note in table.attrs.get("notes", ())]
    notes = [note for note in dict.fromkeys([*notes, *known]) if note.kind not in HARMLESS]
    results = dict(result for table in tables for result in _results(table))
    places: dict[tuple[str, str], tuple[Caveat, list[str]]] = {}
    for result, place in results.items():
        for text in telling(result):
            if text not in notes and not any(text.kind == n.kind == "failed runs" for n in notes):
                alike = (
                    "" if text.runs else re.sub(r"[+-]?\d[\d,.]*|\(.*?\)", "", text)
                )  # but for numbers
                places.setdefault((text.kind, alike), (text, []))[1].append(place)
    doubts = []
    for text, (first, *others) in places.values():
        others = [place for place in dict.fromkeys(others) if place != first]
        lead = f"{first}: " * (len(results) > 1)
        also = f" Likewise for {wording.listing(others, 2, joint='; ')}." * bool(others)
        doubts.append(Caveat(lead + text + also, text.kind, text.runs))
    refusals = [note for note in notes if note.kind == "refused"]
    notes = [note for note in notes if note not in refusals[_MOST_WARNINGS:]]
    if more := len(refusals[_MOST_WARNINGS:]):
        notes.append(Caveat(f"Other groups have no answer for {more:,} more reasons.", "refused"))
    return notes + doubts


def _results(table: pd.DataFrame) -> Iterator[tuple[Result, str]]:
    """Each result, named by its group and by the labels that tell it from the group's others."""
    if "result" not in table or GROUP not in table:
        return
    for name, rows in table.dropna(subset=["result"]).groupby(GROUP, sort=False, observed=True):
        firsts = rows.drop_duplicates("result")
        labels = firsts.loc[:, :"estimate"].iloc[:, :-1]
        labels = labels.loc[:, labels.nunique() > 1].iloc[:, :1]
        for result, row in zip(firsts["result"], labels.to_numpy(), strict=True):
            yield result, ", ".join([name, *map(wording.level, row)]).removeprefix("all runs, ")
