"""A client's own summary of one run, as a table of one row among the run's raw files."""

from dataclasses import replace

from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.runs.tables.convert import convert_table
from analysis.runs.tables.formats import has_columns, has_metric, read_table
from analysis.vocabulary import METRICS

_MOST_LINES = 100  # a longer file is not worth parsing to count its rows


def is_summary_table(source: Source, columns: Columns) -> bool:
    """Return whether a file that no tool wrote has the headings of a table of metrics."""
    if columns.describes_requests:
        return False
    return has_columns(source) and has_metric(source, columns)


def read_summary(source: Source, columns: Columns) -> Reading | None:
    """Return the metrics of a table that has one row, or None for any other file."""
    if source.head.count("\n") > _MOST_LINES or not is_summary_table(source, columns):
        return None
    table = read_table(source, columns)
    of_metrics = tuple(entry for entry in columns.mapped if entry.ours in METRICS)
    if len(table) != 1 or not all(entry.theirs in table.columns for entry in of_metrics):
        return None
    rules = tuple(rule for rule in columns.failed if rule.column in table.columns)
    frame = convert_table(table, replace(columns, mapped=of_metrics, failed=rules)).frame
    row = frame.iloc[0].dropna()
    if "failure" in row:
        raise source.error(row["failure"])
    metrics = {name: float(row[name]) for name in row.index if name in METRICS}
    return Reading("summary", "summary table", metrics) if metrics else None
