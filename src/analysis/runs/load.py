"""Loading a study: from a path or a DataFrame to the run table."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from analysis import bundled
from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.source import Source
from analysis.runs.archive import unpacked
from analysis.runs.assemble import LoadedStudy, assemble
from analysis.runs.cache import ReadingsCache, StudyCache
from analysis.runs.find import find_runs, runs_in_frame, runs_in_table
from analysis.runs.folder import Folder
from analysis.runs.inventory import Inventory
from analysis.runs.metrics import Measurement, measure
from analysis.runs.multi_run_files import with_a_row_for_each_run
from analysis.runs.parallel import read_all
from analysis.runs.run_files import RunFile, describe_files, judge_unknown_files
from analysis.runs.tables.formats import has_columns
from analysis.runs.tables.frames import frame_as_text
from analysis.runs.tables.sample_table import holds_samples, read_sample_table


class UnmatchedFilesWarning(UserWarning):
    """A pattern passed over files. The study's notes say so too."""


class MeasuredRuns(NamedTuple):
    """A study with its files read. `measured` has an item for each run, or none without files."""

    inventory: Inventory
    measured: list[Measurement]
    file_descriptions: dict[str, str]


def load_runs(
    path: str | PathLike[str] | pd.DataFrame,
    pattern: str | None = None,
    *,
    columns: Mapping[str, str] | str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    executor: Executor | None = None,
    cache: bool = True,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return a study as a table with one row per run: its factors, metrics and warnings.

    Parameters
    ----------
    path : str, path or DataFrame
        A study's folder or a zip or tar archive of it, a table (CSV, TSV, Excel, JSON, Parquet or
        a DataFrame), one raw file, or ``"bundled:NAME"`` for a study that comes with the package.
    pattern : str, optional
        For a folder without ``runs.csv``, takes the factors from the names of files, as in
        ``"{server}/{protocol}_c{connections}.txt"``. ``httpstudy inspect`` proposes one.
    columns : str or dict, optional
        Our names for someone else's, with their units, and a rule for failed runs, as in
        ``"latency_mean_s=elapsed:ms, failed=exitcode!=0"``.
    encoding : str, optional
        Of text that is not UTF-8 and has no byte-order mark, such as ``"cp1252"``.
    skip_bad : bool, default False
        Keep a run with a bad file as a row without metrics, with the cause in ``failure``.
    executor : concurrent.futures.Executor, optional
        Reads the runs, in place of the default workers. It must see the same paths.
    cache : bool, default True
        Read only the runs whose files have changed since the last load.
    progress : bool, optional
        Whether a load of over a second shows a bar. By default, only if someone is watching.

    Returns
    -------
    DataFrame
        The factors as the study states them, a column for every metric with its unit in its name,
        and each run's ``warnings`` and ``failure``. What was not measured is NaN, never 0.
        ``attrs["notes"]`` holds the remarks on the study as a whole, each a text with a ``kind``.

    Raises
    ------
    DataError
        For unusable input, with the file, line and cause. It lists every bad file.

    Warns
    -----
    UnmatchedFilesWarning
        If the pattern passes over files.

    Notes
    -----
    Raw files are recognised by their content. Where the table and a run's files both give a
    metric, the table's value is kept, with a warning if they differ by more than 1%.
    docs/study-format.md defines each metric, and docs/your-data.md shows each kind of input.

    Examples
    --------
    Someone else's table, with times in milliseconds and one failed run:

    >>> import pandas as pd
    >>> from analysis import load_runs
    >>> theirs = pd.DataFrame(
    ...     {"http": ["HTTP/2", "HTTP/3", "HTTP/3"], "elapsed": [120, 95, 0], "exit": [0, 0, 28]}
    ... )
    >>> runs = load_runs(theirs, columns="protocol=http, latency_mean_s=elapsed:ms, failed=exit!=0")
    >>> runs[["protocol", "latency_mean_s"]]
      protocol  latency_mean_s
    0       h2           0.120
    1       h3           0.095
    2       h3             NaN
    >>> runs.loc[2, "failure"]
    'exit is 28'
    >>> [note.kind for note in runs.attrs["notes"]]
    ['columns']
    """
    runs, notes = read_study(
        path,
        pattern,
        columns=columns,
        encoding=encoding,
        skip_bad=skip_bad,
        executor=executor,
        cache=cache,
        progress=progress,
    )
    for note in notes:
        if note.kind == "unmatched":
            warnings.warn(note, UnmatchedFilesWarning, stacklevel=2)
    runs.attrs["notes"] = notes
    return runs


def read_study(
    path: str | PathLike[str] | pd.DataFrame,
    pattern: str | None = None,
    *,
    columns: Mapping[str, str] | str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
    executor: Executor | None = None,
    cache: bool = True,
    progress: bool | None = None,
) -> LoadedStudy:
    """Return the run table and, apart from it, the notes. The arguments are those of `load_runs`.

    A note that touches particular runs also stands in their `warnings`. Files that the pattern
    passes over give a note, but no Python warning.
    """
    mapping = Columns.parse(columns, encoding)
    if isinstance(path, pd.DataFrame):
        if pattern:
            raise DataError("a pattern applies to a folder, and this is a DataFrame")
        return _study_in_frame(path, mapping)
    location = bundled.locate(fspath(path)).expanduser()
    study_cache = StudyCache(location, pattern, mapping, skip_bad)
    cached = study_cache.fetch() if cache else None
    if cached:
        return cached.study
    with unpacked(location, pattern) as (place, archive):
        keeps_readings = cache and archive is None  # an archive's copy is new each time
        runs = measure_runs(place, pattern, mapping, executor, progress, keeps_readings)
        if not skip_bad:
            _refuse_bad_files(runs)
    study = assemble(runs.inventory, runs.measured)
    if cache and runs.measured:  # a table alone is quick to read again
        study_cache.store(archive or runs.inventory.folder, study, runs.file_descriptions)
    return study


def _study_in_frame(frame: pd.DataFrame, columns: Columns) -> LoadedStudy:
    """Return a run for each row, or one for all if they are samples in time."""
    cells = frame_as_text(frame, columns)
    if not holds_samples(cells, columns):
        return assemble(runs_in_frame(cells, columns), [])
    file = RunFile("samples", "read", read_sample_table(cells, columns))
    inventory = Inventory(Folder(Path()), pd.DataFrame({"run": [file.name]}))
    return assemble(inventory, [measure([file], None)])


def measure_runs(
    path: Path,
    pattern: str | None,
    columns: Columns,
    executor: Executor | None = None,
    progress: bool | None = None,
    cache: bool = False,
) -> MeasuredRuns:
    """Return the runs at `path` with their files read. With `cache`, only changed ones are read."""
    inventory = find_runs(path, pattern, columns)
    if cache and inventory.has_files and inventory.folder.settle():
        inventory = find_runs(path, pattern, columns)
    if not inventory.has_files:
        return MeasuredRuns(inventory, [], {})
    jobs = inventory.jobs(columns)
    read = partial(read_all, executor=executor, progress=progress)
    files = ReadingsCache(path, columns, inventory.folder).read(jobs, read) if cache else read(jobs)
    if _is_table_of_unknown_names(path, files[0], columns):
        return MeasuredRuns(runs_in_table(inventory.folder, path.name, columns), [], {})
    inventory, files = with_a_row_for_each_run(inventory, judge_unknown_files(files))
    durations_s = inventory.durations_s()
    measured = [measure(run, each_s) for run, each_s in zip(files, durations_s, strict=True)]
    return MeasuredRuns(inventory, measured, describe_files(file for run in files for file in run))


def _is_table_of_unknown_names(path: Path, first_run: list[RunFile], columns: Columns) -> bool:
    """Return whether `path` was taken for one raw file, but is no tool's and has columns."""
    if path.is_dir() or columns.describes_requests or len(first_run) != 1:
        return False
    (file,) = first_run
    is_one_row = file.reading is not None and file.reading.kind == "summary"
    if file.name != path.name or not (file.state == "unknown" or is_one_row):
        return False
    return has_columns(Source(path, encoding=columns.encoding))


def _refuse_bad_files(runs: MeasuredRuns) -> None:
    """Raise one error that lists every bad file of the study, if it has any."""
    root = runs.inventory.folder.root
    bad_files = [file for run in runs.measured for file in run.bad_files]
    faults = [DataError(file.cause, root / file.name, file.line) for file in bad_files]
    faults += runs.inventory.bad_tables
    advice = "To load the other runs, use skip_bad=True (--skip-bad)."
    if len(faults) > 1:
        listed = "\n".join(f"  {fault}" for fault in faults)
        raise DataError(f"{len(faults):,} files cannot be used:\n{listed}\n{advice}", root)
    if faults and len(runs.inventory.table) > 1:
        raise DataError(f"{faults[0].cause}\n{advice}", faults[0].path, faults[0].line)
    if faults:
        raise faults[0]
