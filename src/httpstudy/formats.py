"""A comparison in each `--format`: for a terminal, a pull request or a program."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.estimators.compare.comparison import Comparison
from analysis.estimators.compare.rule import REGRESSION, Row
from analysis.estimators.compare.sentences import SHARES, metric_name
from analysis.notebook.display import Table
from analysis.notebook.markup import markdown_table, markdown_text
from analysis.notebook.retest import doubts_to_show
from analysis.vocabulary import whole_metric

_MOST_UNFOLDED = 15  # rows in Markdown
_LEFT_ALIGNED = ("Cell", "Metric", "Verdict")
_UNKNOWN = "–"
_LARGEST_PLAIN_PERCENT = 1e6


class _Change(NamedTuple):
    """A change and its bounds, in words."""

    estimate: str
    low: str
    high: str


class Account(NamedTuple):
    """Words in place of a comparison's own, and `extra` fields for its JSON.

    `reason` follows the verdict. The further lines of a finding are a log.
    """

    reason: str
    findings: Sequence[str]
    extra: Mapping[str, Any]


def rendered(comparison: Comparison, form: str, account: Account | None = None) -> str:
    """Return the comparison in a format. With an account, the guards that held are shown too."""
    rows, scope = comparison.worst_first(), comparison.scope
    if account:
        rows, scope = _cell_by_cell(comparison), ""
    account = account or Account(comparison.reason, [], {})
    if form == "json":
        return _as_json(comparison, account)
    opening = rendered_alone(comparison.verdict, account, form)
    if form == "markdown":
        paragraphs = [*_markdown_tables(comparison, rows), markdown_text(scope)]
        paragraphs.append(_folded_warnings_and_method(comparison))
    else:
        table = Table(_method(comparison), _worded_table(comparison, rows))
        warnings = "\n".join(wording.WARNING + doubt for doubt in doubts_to_show(comparison))
        paragraphs = [table.to_text(), scope, warnings]
    return "\n\n".join(filter(None, [opening, *paragraphs]))


def _cell_by_cell(comparison: Comparison) -> list[Row]:
    """Return the regressions, and then the other rows and the guards that held, cell by cell."""
    cells = list(dict.fromkeys(row.cell.levels for row in comparison.worst_first()))
    rows = [*comparison.rows, *comparison.held_guards]
    return sorted(rows, key=lambda row: (row.verdict != REGRESSION, cells.index(row.cell.levels)))


def rendered_alone(verdict: str, account: Account, form: str) -> str:
    """Return a verdict and its account in a format, with no table."""
    if form == "json":
        return json.dumps(_account_as_json(verdict, account), indent=2)
    if form == "markdown":
        sentence = f"**{verdict.capitalize()}:** {markdown_text(account.reason)}"
        items = map(_markdown_item, account.findings)
    else:
        sentence = f"{verdict.capitalize()}: {account.reason}"
        items = map("- {}".format, account.findings)
    return "\n".join([sentence, "", *items]).strip()


def _markdown_item(finding: str) -> str:
    """Return an item of a list. Its log is indented as code, which no text in it can end."""
    first, *log = finding.splitlines()
    lines = [f"- {markdown_text(first)}"]
    if log:
        lines += ["", *(f"      {line}" for line in log), ""]
    return "\n".join(lines)


def _markdown_tables(comparison: Comparison, rows: Sequence[Row]) -> list[str]:
    """Return a table of the worst rows, and one of all others that is folded away."""
    worst, others = rows[:_MOST_UNFOLDED], rows[_MOST_UNFOLDED:]
    tables = [_markdown_rows(comparison, worst)]
    if others:
        counts = Counter(row.verdict for row in others)
        tally = wording.listing(f"{count:,} {verdict}" for verdict, count in counts.items())
        summary = f"{wording.count(len(others), 'more row')}: {tally}"
        tables.append(_folded(summary, _markdown_rows(comparison, others)))
    return tables


def _markdown_rows(comparison: Comparison, rows: Sequence[Row]) -> str:
    table = _worded_table(comparison, rows)
    right_aligned = [name not in _LEFT_ALIGNED for name in table]
    return markdown_table("", list(table), table.to_numpy().tolist(), right_aligned).strip()


def _folded_warnings_and_method(comparison: Comparison) -> str:
    method = markdown_text(_method(comparison))
    doubts = doubts_to_show(comparison)
    if not doubts:
        return _folded("The method", method)
    items = [f"- {markdown_text(wording.WARNING + doubt)}" for doubt in doubts]
    summary = f"{wording.count(len(items), 'warning')}, and the method"
    return _folded(summary, "\n".join([*items, "", method]))


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _account_as_json(verdict: str, account: Account) -> dict[str, Any]:
    sentence = f"{verdict.capitalize()}: {account.reason}"
    return {"verdict": verdict, "sentence": sentence, "findings": account.findings, **account.extra}


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15))


def _as_json(comparison: Comparison, account: Account) -> str:
    """Return everything, unrounded. What is missing or infinite is null."""
    answer = {
        **_account_as_json(comparison.verdict, account),
        "metric": comparison.y,
        "better": comparison.better,
        "metrics": dict(comparison.metrics),
        "tolerance": comparison.tolerance,
        "tolerances": {name: goal.tolerance for name, goal in comparison.goals.items()},
        "guarded": list(comparison.guards.goals),
        "not_judged": comparison.guards.not_judged,
        "repetitions": comparison.repetitions,
        "warnings": list(comparison.warnings),
        "cells": _records(comparison.table),
        "held_guards": _records(comparison.table_of(comparison.held_guards)),
    }
    return json.dumps(answer, indent=2)


def _method(comparison: Comparison) -> str:
    means = f"Geometric means of {comparison.origin} runs, or plain means where a value is 0."
    if comparison.sequential:
        return (
            f"{means} The 95% bounds hold however often they are looked at, and those that show a "
            "loss hold for all cells and metrics together."
        )
    return f"{means} The 95% bounds hold for all cells and metrics together."


def _worded_table(comparison: Comparison, rows: Sequence[Row]) -> pd.DataFrame:
    table = pd.DataFrame([_worded_row(row) for row in rows])
    if comparison.factors:
        table.insert(0, "Cell", [comparison.name(row) for row in rows])
    return table


def _worded_row(row: Row) -> dict[str, str]:
    change = _change(row)
    n_baseline, n_candidate = len(row.used.baseline), len(row.used.candidate)
    runs = f"{n_baseline:,}"
    if n_candidate != n_baseline:
        runs += f" and {n_candidate:,}"
    return {
        "Metric": metric_name(row.metric),
        "Baseline": mean_in_words(row.baseline, row.metric),
        "Candidate": mean_in_words(row.candidate, row.metric),
        "Change": change.estimate,
        "95% bounds": _UNKNOWN
        if change.low == change.high == _UNKNOWN
        else f"{change.low} to {change.high}",
        "Runs": runs,
        "Verdict": f"{row.verdict} ({row.note})" if row.note else row.verdict,
    }


def mean_in_words(value: float, metric: str) -> str:
    """Return a value of a row's metric with its unit."""
    if not math.isfinite(value):
        return _UNKNOWN
    scale, unit = (100, "%") if metric in SHARES else _scaling(metric, value)
    return wording.with_unit(wording.number(scale * value), unit)


def _scaling(metric: str, value: float) -> wording.Scaling:
    """Return the unit in which figures show a metric, or bytes if there are only a few."""
    usual = wording.shown(whole_metric(metric))
    is_few_bytes = usual.unit == "kB" and abs(usual.factor * value) < 1
    return wording.Scaling(1, "B") if is_few_bytes else usual


def _change(row: Row) -> _Change:
    """Return the change in per cent, or in units where a baseline near 0 allows no ratio."""
    differences = [row.difference, row.difference_low, row.difference_high]
    if row.metric in SHARES:
        values, unit = [100 * share for share in differences], "points"
    elif math.isnan(row.difference) or (math.isfinite(row.low) and not row.allowance):
        values, unit = [100 * (ratio - 1) for ratio in (row.ratio, row.low, row.high)], "%"
    else:
        scale, unit = _scaling(row.metric, row.difference)
        values = [scale * difference for difference in differences]
    return _Change(*(_signed(value, unit) for value in values))


def _signed(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return _UNKNOWN
    if unit == "%" and abs(value) < _LARGEST_PLAIN_PERCENT:
        return f"{value:+z,.1f}%"  # z keeps the minus off a value that rounds to 0
    sign = "+" if value > 0 else ""
    return sign + wording.with_unit(wording.number(round(value, 9)), unit)
