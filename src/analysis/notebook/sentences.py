"""From tables of estimates to a few sentences for each group."""

import re
from collections.abc import Mapping, Sequence
from string import Formatter
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP
from analysis.doubts import UPPER_BOUND
from analysis.notebook.findings import Finding
from analysis.notebook.fitting import results_in
from analysis.stats.intervals import Interval

# A template for the answer's own table, a table whose results say themselves, or one of each.
GivenSaying: TypeAlias = str | pd.DataFrame | tuple[pd.DataFrame, str]

_OVERALL = "overall"
_MOST_GROUPS, _MOST_BESIDE_OVERALL, _MOST_ITEMS = 6, 3, 5
_REPEATED = re.compile(r"\[(.*?)\]")
_NO_PROTOCOL = re.compile(r" (with|over|of) unlabelled\b")


class Saying(NamedTuple):
    """Rows, and the template that words them. With no template, each result says itself."""

    rows: pd.DataFrame
    template: str = ""

    @classmethod
    def of(cls, given: GivenSaying, table: pd.DataFrame) -> "Saying":
        """Return what was given as a saying. A template alone is about `table`."""
        if isinstance(given, str):
            return cls(table, given)
        return cls(*given) if isinstance(given, tuple) else cls(given)


class _AtMost(Interval):
    """An estimate that is only an upper bound."""


class _Words(Formatter):
    """Fills a template from a row, with numbers rounded and protocols spelt out."""

    def get_value(self, key: int | str, args: Any, row: Mapping[str, Any]) -> Any:
        if key == "interval":
            interval = Interval.of(*(row.get(name) for name in Interval._fields))
            return _AtMost(*interval) if row.get("verdict") == UPPER_BOUND else interval
        if key == "change" and "change" not in row:
            return wording.change(*(row[name] for name in Interval._fields))
        if key == "unit" and "unit" not in row:
            return wording.unit(row["y"])
        value = row[str(key)]
        return wording.name(value) if key in ("x", "y") else value

    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, _AtMost):
            return f"at most {wording.interval(*value, unit=spec)}"
        if isinstance(value, Interval):
            return wording.interval(*value, unit=spec)
        if value is None:
            return wording.MISSING
        if spec:
            return format(value, spec)
        if isinstance(value, float) and not value.is_integer():
            return wording.number(value)
        return wording.level(value)


def filled(template: str, row: Mapping[str, Any]) -> str:
    """Return a template with a row's values in words."""
    return _Words().vformat(template, (), row)


def say(rows: pd.DataFrame, template: str) -> str:
    """Return the template filled from the first row. A part in [brackets] is listed for all."""
    if not template:
        return " ".join(result.sentence for result in results_in(rows))
    records = rows.to_dict("records")
    parts = []
    for place, part in enumerate(_REPEATED.split(template)):
        in_brackets = place % 2 == 1
        texts = [filled(part, row) for row in (records if in_brackets else records[:1])]
        parts.append(wording.listing(dict.fromkeys(texts), _MOST_ITEMS))
    return _NO_PROTOCOL.sub("", "".join(parts))


def findings(sayings: Sequence[Saying], origin: str) -> list[Finding]:
    """Return what the sayings say of each group.

    Of many groups only the highest and the lowest are put in words, and none after a word on all.
    """
    texts: dict[str, list[str]] = {}
    ends: dict[frozenset[str], list[str]] = {}  # every saying on the same groups takes the same two
    for rows, template in sayings:
        groups = _by_group(rows)
        if _OVERALL in texts and len(groups) > _MOST_BESIDE_OVERALL:
            continue
        if len(groups) > _MOST_GROUPS:
            chosen = ends.setdefault(frozenset(groups), _highest_and_lowest(rows))
            groups = {name: groups[name] for name in chosen}
        for name, part in groups.items():
            texts.setdefault(name, []).append(say(part, template))

    said = [Finding.of(_explained_once(" ".join(own)), name, origin) for name, own in texts.items()]
    if ends and _OVERALL not in texts:
        total = max(map(len, ends))
        remark = f"These are the highest and the lowest of {total:,} groups"
        said.append(Finding(f"{remark}; the table has them all."))
    return said


def _by_group(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if rows.empty:
        return {}
    if GROUP not in rows:
        return {_OVERALL: rows}
    return dict(list(rows.groupby(GROUP, sort=False, observed=True)))


def _highest_and_lowest(rows: pd.DataFrame) -> list[str]:
    ranked = rows.sort_values("estimate", ascending=False, na_position="first")[GROUP]
    return [ranked.iloc[0], ranked.iloc[-1]]


def _explained_once(text: str) -> str:
    """Return the text with only its first bracket saying that it is a 95% interval."""
    before, words, after = text.partition(wording.INTERVAL)
    return before + words + after.replace(words, "")
