"""Where a figure in the docs may come from: a notebook's committed output, or a study's files.

Figures are text, with the digits that the notebook shows. A lookup must have exactly one answer.
"""

import csv
import html
import json
import re
from datetime import datetime
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
NUMBER = r"[-+−]?(?:\d+(?:,\d{3})*(?:\.\d+)*|\.\d+)"


def only(values, what="value"):
    """The one value that all of these have."""
    distinct = set(values)
    if len(distinct) != 1:
        raise LookupError(f"expected one {what}, found {sorted(distinct)}")
    return distinct.pop()


def number(text):
    return float(text.replace(",", ""))


def _one(found, what):
    if len(found) != 1:
        raise LookupError(f"{len(found)} matches for {what}")
    return found[0]


def _texts(tag, markup):
    found = re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", markup, re.DOTALL)
    return [html.unescape(re.sub("<[^>]+>", "", text)).strip() for text in found]


@cache
def _outputs(notebook):
    cells = json.loads((ROOT / f"notebooks/{notebook}.ipynb").read_bytes())["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return "\n".join("".join(output.get("data", {}).get("text/html", "")) for output in outputs)


class Row(dict):
    """A row's cells by column. As text it is `estimate (low to high)`."""

    def __str__(self):
        return f"{self['estimate']} ({self['low']} to {self['high']})"


class Table(list):
    """A notebook's table. As text it is the whole table in Markdown."""

    def where(self, *labels):
        """The rows that have these cells, in this order from the left."""

        def has_labels(row):
            cells = iter(row.values())
            return all(label in cells for label in labels)

        return Table(filter(has_labels, self))

    def __call__(self, *labels):
        """The one row that has these cells."""
        return _one(self.where(*labels), f"the row {labels}")

    def __str__(self):
        lines = [self[0], ["---"] * len(self[0]), *(row.values() for row in self)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def table(notebook, caption):
    """The table whose caption begins so."""
    pattern = r"(<p><em>(?:(?!</p>).)*</p>)\s*(<table>.*?</table>)"
    tables = re.findall(pattern, _outputs(notebook), re.DOTALL)
    found = [body for title, body in tables if _texts("p", title)[0].startswith(caption)]
    head, *rows = _one(found, f"the table {caption!r} in {notebook}").split("</tr>")[:-1]
    return Table(Row(zip(_texts("th", head), _texts("td", row), strict=True)) for row in rows)


def read(text, pattern):
    """The figures at each `{}` of a pattern, with their intervals; `...` skips words."""
    figure = rf"(?<![\d.,+-])({NUMBER}(?: \({NUMBER} to {NUMBER}\))?)"
    regex = re.escape(pattern).replace(r"\{\}", figure).replace(r"\.\.\.", ".*?")
    return _one(re.findall(regex, text.replace("(95% interval ", "(")), repr(pattern))


def says(notebook, pattern):
    """`read` on the notebook's sentences: one figure, or a tuple of several."""
    return read("\n".join(_texts("p", _outputs(notebook))), pattern)


@cache
def _csv(path):
    with (ROOT / "data" / path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def runs(study, file="runs.csv", **factors):
    """The rows of a study's table that have these values."""
    return [run for run in _csv(f"{study}/{file}") if factors.items() <= run.items()]


def levels(study, column, **factors):
    """A numeric column's values, from the least to the greatest."""
    values = {float(run[column]) for run in runs(study, **factors) if run[column]}
    return [f"{value:,.10g}" for value in sorted(values)]


def level(study, column, **factors):
    """A numeric column's only value."""
    return only(levels(study, column, **factors), f"{column} in {study}")


@cache
def sittings(study):
    return json.loads((ROOT / "data" / study / "provenance.json").read_bytes())["sittings"]


def sitting(study):
    """The provenance of a study that was taken at one go."""
    return _one(sittings(study), f"a sitting of {study}")


def minutes(study):
    """From the start of each sitting to that of its last run, added up."""
    starts, times = (
        [datetime.fromisoformat(x["started_at"]) for x in found]
        for found in (sittings(study), runs(study))
    )
    # In order, so that the last run of a sitting stays.
    last = {max(start for start in starts if start <= time): time for time in sorted(times)}
    return round(sum((time - start).total_seconds() for start, time in last.items()) / 60)


def day(studies):
    return only(run["started_at"][:10] for study in studies for run in runs(study))


def failed(studies):
    return sum(bool(run["failure"]) for study in studies for run in runs(study)) or "no"


def recorded(studies, *keys):
    """What all of these studies that record it have in their provenance."""
    found = [entry for study in studies for entry in sittings(study)]
    for key in keys:
        found = [entry[key] for entry in found if key in entry]
    return only(found, keys)


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"
