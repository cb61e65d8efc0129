"""The options that a folder of raw files would need, found by reading all its files."""

import shlex
from functools import partial
from pathlib import Path
from typing import NamedTuple

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.runs.archive import unpacked
from analysis.runs.cache import ReadingsCache
from analysis.runs.companions import companions_among
from analysis.runs.find import runs_in_table
from analysis.runs.folder import Folder
from analysis.runs.parallel import read_all
from analysis.runs.propose_columns import propose_columns
from analysis.runs.propose_pattern import propose_pattern
from analysis.runs.run_files import Job, RunFile, is_named_as_no_measurement
from httpstudy.terminal import printable

_MOST_TRIED_AS_LOGS = 5


class Proposal(NamedTuple):
    """A folder's files, a pattern for them if one fits, and `columns` if they need it."""

    files: list[RunFile]
    pattern: str | None
    columns: str | None


def proposed_options(path: Path, columns: str | None, encoding: str | None) -> str:
    """Return the options for a folder or archive as typed in a shell, or "" if none would do."""
    with unpacked(path, None) as (folder, archive):
        proposal = propose(folder, columns, encoding, cache=archive is None)
    if not proposal.pattern:
        return ""
    words = ["--pattern", proposal.pattern]
    if proposal.columns:
        words += ["--columns", proposal.columns]
    return printable(shlex.join(words))


def propose(folder: Path, columns: str | None, encoding: str | None, cache: bool) -> Proposal:
    """Return what a folder needs. It gets `columns` only if none was given and no file reads."""
    given = Columns.parse(columns, encoding)
    files = _read_every_file(folder, given, cache)
    proposed_columns = None
    if not columns and not any(file.reading for file in files):
        proposed_columns = _columns_for_logs(folder, files, given)
    if proposed_columns:
        files = _read_every_file(folder, Columns.parse(proposed_columns, encoding), cache)
    places = {file.name: _place_in_run(file.reading) for file in files if file.reading}
    return Proposal(files, propose_pattern(places), proposed_columns)


def _read_every_file(path: Path, columns: Columns, cache: bool) -> list[RunFile]:
    """Return the files that may hold a measurement, each read as if it were a run of its own."""
    folder = Folder(path)
    entries = [entry for entry in folder.files(".") if not is_named_as_no_measurement(entry.name)]
    names = [entry.name for entry in entries]
    companions = companions_among(names, names)
    entries = [entry for entry in entries if entry.name not in companions]
    jobs = [Job(str(folder.real), [entry], None, columns) for entry in entries]
    read = partial(read_all, executor=None, progress=None)
    if cache and not folder.settle():
        runs = ReadingsCache(path, columns, folder).read(jobs, read)
    else:
        runs = read(jobs)
    return [file for run in runs for file in run]


def _columns_for_logs(path: Path, files: list[RunFile], plain: Columns) -> str | None:
    """Return `columns` with which one of the first unknown files reads as a log of requests."""
    unknown = [file for file in files if file.state == "unknown"]
    for file in unknown[:_MOST_TRIED_AS_LOGS]:
        try:
            proposal = propose_columns(runs_in_table(Folder(path), file.name, plain).table)
        except DataError:
            continue
        if Columns.parse(proposal).describes_requests:
            return proposal
    return None


def _place_in_run(reading: Reading) -> str:
    """Return what a run has only one file of. Browsertime's result shares a run with its HAR."""
    return reading.tool if reading.tool == "Browsertime" else reading.kind
