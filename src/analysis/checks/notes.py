"""Notes on runs, and refusals that say what is missing, on their way to an answer."""

from collections.abc import Iterable

import pandas as pd

from analysis.design.columns import has_text, with_columns
from analysis.doubts import Doubt

# A line of the column `warnings` with one of these kinds comes from a run's own files.
FILE_KINDS = ("tool", "rates", "file")
LACKING = "lacking"  # the kind of a refusal's note
MOOT_ONCE_ANSWERED = (LACKING, "no_metric")  # the kinds that only explain why there is no answer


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
    line = " ".join(text.splitlines())
    earlier = with_columns(runs, ["warnings", "warning_kinds"])
    warned = has_text(runs, "warnings")
    texts = _text(earlier["warnings"]) + "\n" + line
    kinds = _kinds_of(earlier) + "\n" + kind
    return runs.assign(
        warnings=texts.where(warned, line),
        warning_kinds=kinds.where(warned, kind),
    )


def warning_lines(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row with the `text` and `kind` of each line in `warnings`, under its run's label."""
    warned = has_text(runs, "warnings")
    if not warned.any():
        return pd.DataFrame(columns=["text", "kind"])
    rows = runs.loc[warned].reindex(columns=["warnings", "warning_kinds"])
    lines = {"text": rows["warnings"].astype(str), "kind": _kinds_of(rows)}
    split = pd.DataFrame({name: column.str.split("\n") for name, column in lines.items()})
    return split.explode(["text", "kind"])


def _kinds_of(runs: pd.DataFrame) -> pd.Series:
    """Return a kind for each line of each run's warnings. A user's own lines are of kind `file`."""
    line_ends = _text(runs["warnings"]).str.count("\n")
    kinds = _text(runs["warning_kinds"])
    fitting = (kinds != "") & (kinds.str.count("\n") == line_ends)
    return kinds.where(fitting, line_ends.map(lambda ends: "\n".join(["file"] * (ends + 1))))


def _text(column: pd.Series) -> pd.Series:
    return column.astype(str).where(column.notna(), "")


def notes_of(table: pd.DataFrame) -> list[Doubt]:
    """Return the notes on a table: why rows are missing from it, and what its runs were given."""
    notes = list(table.notes) if isinstance(table, NotedTable) else []
    if "warning_kinds" in table:
        lines = warning_lines(table).drop_duplicates()
        given = lines[~lines["kind"].isin(FILE_KINDS)]
        notes += [Doubt(line.text, line.kind) for line in given.itertuples()]
    return list(dict.fromkeys(notes))
