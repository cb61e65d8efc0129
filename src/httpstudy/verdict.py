"""A comparison as a command prints it: for a terminal, a pull request or a program."""

import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis import wording
from analysis.display import Table
from analysis.markup import markdown_table, markdown_text
from analysis.stats.comparison import SHARES, Comparison, metric_name

_MOST_SHOWN = 15


def as_text(found: Comparison, sentence: str) -> str:
    """The sentence, every row and the warnings."""
    warnings = "\n".join(wording.WARNING + text for text in found.warnings)
    table = Table(_method(found), _rows(found)).to_text()
    return "\n\n".join(filter(None, [sentence, table, warnings]))


def as_markdown(found: Comparison, sentence: str) -> str:
    """The verdict and the worst rows, with all else folded away."""

    def table(rows: pd.DataFrame) -> str:
        right = [name not in ("Cell", "Metric", "Verdict") for name in rows]
        return markdown_table("", list(rows), rows.to_numpy().tolist(), right).strip()

    def folded(summary: str, body: str) -> str:
        return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"

    verdict, _, reason = sentence.partition(":")
    rows = _rows(found)
    parts = [f"**{verdict}:** {markdown_text(reason)}", table(rows[:_MOST_SHOWN])]
    if len(rest := rows[_MOST_SHOWN:]):
        counts = found.worst_first()["verdict"][_MOST_SHOWN:].value_counts(sort=False)
        tally = wording.listing(f"{n:,} {name}" for name, n in counts.items())
        parts.append(folded(f"{wording.count(len(rest), 'more row')}: {tally}", table(rest)))
    doubts = [f"- {markdown_text(wording.WARNING + text)}" for text in found.warnings]
    summary = f"{wording.count(len(doubts), 'warning')}, and the method" if doubts else "The method"
    body = "\n".join([*doubts, "", markdown_text(_method(found))]).strip()
    return "\n\n".join([*parts, folded(summary, body)])


def as_json(found: Comparison, sentence: str, extra: Mapping[str, Any]) -> str:
    """Everything, unrounded. What is missing or infinite is null."""
    answer = {
        "verdict": found.verdict,
        "metric": found.y,
        "better": found.better,
        "metrics": dict(found.metrics),
        "tolerance": found.tolerance,
        "repetitions": found.repetitions,
        "sentence": sentence,
        "warnings": list(found.warnings),
        "cells": json.loads(found.table.to_json(orient="records", double_precision=15)),
    }
    return json.dumps(answer | dict(extra), indent=2)


def _method(found: Comparison) -> str:
    looks = ", however often they are looked at" * found.sequential
    return (
        f"Geometric means of {found.origin} runs, or plain means where a value is 0. The 95% "
        f"bounds hold for all cells and metrics together{looks}."
    )


def _rows(found: Comparison) -> pd.DataFrame:
    rows = found.worst_first().to_dict("records")
    table = pd.DataFrame([{"Cell": found.name(row)} | _worded(row) for row in rows])
    return table if found.factors else table.drop(columns="Cell")


def _worded(row: Mapping[Any, Any]) -> dict[str, str]:
    """A change is in per cent, or in the metric's units where a baseline near 0 allows no ratio."""
    metric = row["metric"]
    scale, unit = (100, "%") if metric in SHARES else wording.shown(metric)
    unit = unit if unit in ("", "%") else f" {unit}"
    old, new = (
        wording.number(scale * row[side]) + unit * math.isfinite(row[side])
        for side in ("baseline", "candidate")
    )
    values = [scale * row.get(f"difference{end}", math.nan) for end in ("", "_low", "_high")]
    if metric in SHARES:
        unit = " points"
    elif math.isfinite(row["low"]) or math.isnan(values[0]):
        values, unit = [100 * (row[name] - 1) for name in ("ratio", "low", "high")], "%"
    change, low, high = (_signed(value, unit) for value in values)
    counts = dict.fromkeys([row["n_baseline"], row["n_candidate"]])
    return {
        "Metric": metric_name(metric),
        "Baseline": old,
        "Candidate": new,
        "Change": change,
        "95% bounds": f"{low} to {high}" if math.isfinite(values[1]) else "–",
        "Runs": " and ".join(f"{n:,}" for n in counts),
        "Verdict": row["verdict"] + f" ({row['note']})" * bool(row["note"]),
    }


def _signed(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return "–"
    if unit == "%" and abs(value) < 1e6:
        return f"{round(value, 1) + 0:+,.1f}%"
    return f"{'+' * (value > 0)}{wording.number(round(value, 9))}{unit}"
