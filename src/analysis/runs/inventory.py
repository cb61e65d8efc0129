"""A study's runs and their files, before any of those is read."""

from dataclasses import dataclass, field

import pandas as pd

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.runs.folder import Entry, Folder
from analysis.runs.run_files import Job
from analysis.runs.tables.text_column import Positions


@dataclass
class Inventory:
    """What a study states of its runs, and where their raw files are.

    Attributes
    ----------
    table
        A row for each run, with its factors and any ready-made metrics.
    entries
        Each row's files, or nothing at all if the table is the whole study.
    unmatched
        The files that the pattern passed over.
    lines
        Each row's line, if the table is one text file.
    bad_tables
        What is wrong with each unusable file in a folder of tables. It has a row with a `failure`.
    """

    folder: Folder
    table: pd.DataFrame
    entries: list[list[Entry]] = field(default_factory=list)
    notes: list[Doubt] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    lines: Positions | None = None
    bad_tables: list[DataError] = field(default_factory=list)

    @property
    def has_files(self) -> bool:
        """Whether any run has a raw file to read."""
        return any(self.entries)

    def durations_s(self) -> list[float | None]:
        """Return each run's stated duration, or None."""
        if "duration_s" not in self.table:
            return [None] * len(self.table)
        return [None if pd.isna(stated) else float(stated) for stated in self.table["duration_s"]]

    def jobs(self, columns: Columns) -> list[Job]:
        """Return what there is to read for each run, or nothing if no run has a file."""
        if not self.has_files:
            return []
        root = str(self.folder.real)
        runs = zip(self.entries, self.durations_s(), strict=True)
        return [Job(root, entries, duration_s, columns) for entries, duration_s in runs]
