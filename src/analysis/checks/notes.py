"""Notes on runs, and refusals that say what is missing, on their way to an answer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from analysis.design.columns import texts, with_columns
from analysis.doubts import Doubt

# A line of the column `warnings` with one of these kinds comes from a run's own files.
FILE_KINDS = ("tool", "rates", "file")
LACKING = "lacking"  # the kind of a refusal's note
MOOT_ONCE_ANSWERED = (LACKING, "no_metric")  # the kinds that only explain why there is no answer


class _Line(NamedTuple):
    text: str
    kind: str


class NotedTable(pd.DataFrame):  # type: ignore[misc]
    """A DataFrame with the field `notes`, which says why rows are missing from it."""

    _metadata = ["notes"]  # noqa: RUF012 (pandas hands these fields on to what is cut from a table)
    notes: tuple[Doubt, ...] = ()

    @property
    def _constructor(self) -> type["NotedTable"]:
        return NotedTable


def with_notes(table: pd.DataFrame, notes: Iterable[Doubt]) -> pd.DataFrame:
    """Return the table with these notes on what it lacks, or as it is if there are none."""
    distinct = tuple(dict.fromkeys(notes))
    if not distinct:
        return table
    noted_table = NotedTable(table)
    noted_table.notes = distinct
    return noted_table


def refusal(runs: pd.DataFrame, why: str, columns: Iterable[str] = ()) -> pd.DataFrame:
    """Return a table with no runs, whose note says `why` none can answer.

    It has the runs' columns and also `columns`, so that the steps up to the answer work on it. An
    answer shows the note only if it has nothing else to say. If there were no runs to begin with,
    the reason for that stands instead.
    """
    notes = notes_of(runs)
    if len(runs):
        notes.append(Doubt(why, LACKING))
    return with_notes(with_columns(runs.head(0), list(columns)), notes)


def noted(runs: pd.DataFrame, text: str, kind: str = "left out") -> pd.DataFrame:
    """Return the runs with one more line in `warnings`, which goes into every answer from them."""
    if runs.empty:
        return with_notes(runs, [*notes_of(runs), Doubt(text, kind)])
    added = _Line(" ".join(text.splitlines()), kind)
    of_runs = [[*_lines(*record), added] for record in _records(runs)]
    return runs.assign(
        warnings=["\n".join(line.text for line in lines) for lines in of_runs],
        warning_kinds=["\n".join(line.kind for line in lines) for lines in of_runs],
    )


def warning_lines(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row with the `text` and `kind` of each line in `warnings`, under its run's label."""
    places, lines = [], []
    for place, record in enumerate(_records(runs)):
        of_run = _lines(*record)
        places += [place] * len(of_run)
        lines += of_run
    return pd.DataFrame(lines, runs.index[places], columns=["text", "kind"])


def _records(runs: pd.DataFrame) -> Iterator[tuple[object, object]]:
    """Yield what each run has in `warnings` and in `warning_kinds`."""
    return zip(texts(runs, "warnings"), texts(runs, "warning_kinds"), strict=True)


def _lines(warnings: object, warning_kinds: object) -> list[_Line]:
    """Return one run's warnings with their kinds. A user's own lines are of kind `file`."""
    if warnings == "":
        return []
    lines, kinds = str(warnings).split("\n"), str(warning_kinds).split("\n")
    if warning_kinds == "" or len(kinds) != len(lines):
        kinds = ["file"] * len(lines)
    return list(map(_Line, lines, kinds))


def notes_of(table: pd.DataFrame) -> list[Doubt]:
    """Return the notes on a table: why rows are missing from it, and what its runs were given."""
    notes = list(table.notes) if isinstance(table, NotedTable) else []
    if "warning_kinds" in table:
        lines = [line for record in dict.fromkeys(_records(table)) for line in _lines(*record)]
        notes += [Doubt(line.text, line.kind) for line in lines if line.kind not in FILE_KINDS]
    return list(dict.fromkeys(notes))
