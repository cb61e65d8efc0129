"""From a path to its run table."""

import time
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path

import pandas as pd

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.source import Source
from analysis.readers.split import starts_with_runs
from analysis.runs import cache as tables
from analysis.runs import layouts
from analysis.runs.archive import is_archive, unpacked
from analysis.runs.assemble import assemble, bad_files_error
from analysis.runs.files import File, Job, judge, taken_for
from analysis.runs.folder import OUTSIDE, Folder, absence, real_path
from analysis.runs.metrics import Measured, measure
from analysis.runs.parallel import read_all
from analysis.runs.pattern import Pattern
from analysis.runs.several import a_row_each
from analysis.runs.table import is_export, is_run_table, is_table


class UnmatchedFilesWarning(UserWarning):
    """A pattern passed over files. The study's notes say so too."""


class NoPatternError(DataError):
    """A folder has no run table, and no pattern was given."""


@dataclass(frozen=True)
class Loaded:
    """A study with its files read. Both lists have an item per run."""

    study: layouts.Study
    files: list[list[File]]
    measured: list[Measured]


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
    """One row per run, with its factors and metrics. See docs/your-data.md.

    Parameters
    ----------
    path
        A study's folder or a zip or tar archive of it, a table (CSV, TSV, Excel, JSON, Parquet or
        a DataFrame), or one raw file.
    pattern
        Takes the factors from names in the folder: `"{server}/{protocol}_c{connections}.txt"`.
    columns
        Our names for someone else's: `"latency_mean_s=elapsed:ms, failed=exitcode!=0"`, or a dict.
    encoding
        Of text that is not UTF-8 and has no byte-order mark, such as `"cp1252"`.
    skip_bad
        Keep a run with a bad file as a row without metrics, with the cause in `failure`.
    executor
        Reads the runs, in place of the default workers. It must see the same paths.
    cache
        Read only the runs whose files have changed since the last load.
    progress
        Whether a load of over a second shows a bar. By default, only if someone is watching.

    Returns
    -------
    The run table. `attrs["notes"]` holds a Caveat for each remark on the study as a whole.

    Raises
    ------
    DataError
        For unusable input. It lists every bad file.
    """
    mapping = Columns.parse(columns, encoding)
    if isinstance(path, pd.DataFrame):
        if pattern:
            raise DataError("a pattern applies to a folder, and this is a DataFrame")
        return assemble(layouts.from_frame(path, mapping), [])
    path = Path(path).expanduser()
    entry = tables.entry_path(path, pattern or None, mapping, bool(skip_bad)) if cache else None
    if cached := entry and tables.fetch(entry):
        runs = cached[0]
    else:
        with unpacked(path, pattern) as (place, archive):
            loaded = read_study(place, pattern, mapping, executor, progress, cache and not archive)
            if not skip_bad and (error := bad_files_error(loaded.study, loaded.measured)):
                raise error
        runs = assemble(loaded.study, loaded.measured)
        if entry and any(loaded.files):  # a table alone is quick to read again
            seen = archive or loaded.study.folder
            tables.store(entry, seen, runs, taken_for(chain(*loaded.files)))
    for note in runs.attrs["notes"]:
        if note.kind == "unmatched":
            warnings.warn(note, UnmatchedFilesWarning, stacklevel=2)
    return runs


def read_study(
    path: Path,
    pattern: str | None,
    columns: Columns,
    executor: Executor | None = None,
    progress: bool | None = None,
    cache: bool = False,
) -> Loaded:
    """Find and read every run. With `cache`, only those that have changed."""
    looked_ns = time.time_ns()
    study = find_runs(path, pattern, columns)
    if not any(study.files):
        return _without_files(study)
    if cache and tables.settle(study.folder, looked_ns):
        study = find_runs(path, pattern, columns)
    jobs, read = jobs_of(study, columns), partial(read_all, executor=executor, progress=progress)
    files = tables.Readings(path, columns, study.folder).read(jobs, read) if cache else read(jobs)
    if _is_foreign_table(path, files, columns):
        return _without_files(layouts.from_table(study.folder, path.name, columns))
    study, files = a_row_each(study, judge(files))
    return Loaded(study, files, list(map(measure, files, _durations(study))))


def jobs_of(study: layouts.Study, columns: Columns) -> list[Job]:
    """What there is to read for each run."""
    root = str(study.folder.real)
    return [Job(root, *run, columns) for run in zip(study.files, _durations(study), strict=True)]


def _durations(study: layouts.Study) -> list[float | None]:
    stated = study.table.get("duration_s", [None] * len(study.table))
    return [None if pd.isna(duration) else float(duration) for duration in stated]


def _without_files(study: layouts.Study) -> Loaded:
    return Loaded(study, [[]] * len(study.table), [Measured()] * len(study.table))


def find_runs(path: Path, pattern: str | None, columns: Columns) -> layouts.Study:
    """The runs at `path`, in whichever layout, with no raw file read yet."""
    if not path.exists():
        raise DataError(absence(path), path)
    if not path.is_dir():
        if pattern:
            raise DataError("a pattern applies to a folder, and this is a file", path)
        source = Source(path, encoding=columns.encoding)
        if not starts_with_runs(source) and is_run_table(source, columns):
            return layouts.from_table(Folder(path.parent), path.name, columns)
        return layouts.from_file(Folder(path.parent), path.name, columns)
    folder = Folder(path)
    if pattern:
        return layouts.from_pattern(folder, Pattern(pattern), columns)
    name = layouts.table_name(folder)
    if name is None:
        raise NoPatternError(
            "no runs.csv here; give a pattern that takes the factors from the names of files, "
            "which `httpstudy inspect` on this folder proposes",
            path,
        )
    if folder.locate(name) is None:
        raise DataError(OUTSIDE, path / name)
    return layouts.from_table(folder, name, columns)


def is_input(target: Path, path: Path, pattern: str | None, columns: Columns | str | None) -> bool:
    """Whether writing `target` would replace a file of the study, or add one to a run."""
    if is_archive(path):
        return target.exists() and target.samefile(path)
    study = find_runs(path, pattern, Columns.parse(columns))
    root, target = study.folder.real, real_path(target)
    passed_over = set(study.unmatched)
    inputs = {real_path(root / name) for name in study.folder.stamps if name not in passed_over}
    if target.exists() and any(target.samefile(file) for file in inputs if file.exists()):
        return True
    if not target.is_relative_to(root):
        return False
    name = target.relative_to(root).as_posix()
    if pattern:  # a file that the pattern passes over may still be a measurement
        foreign = target.exists() and not is_export(Source(target))
        return foreign or Pattern(pattern).match(name) is not None
    if target.exists() and "reduced_by" not in study.table and "/" in name:
        return not is_export(Source(target))
    hides_table = path.is_dir() and name.lower() in layouts.TABLE_NAMES[:1]
    return hides_table or (target.parent != root and target.parent in inputs)


def _is_foreign_table(path: Path, files: list[list[File]], columns: Columns) -> bool:
    """Whether the one file given is no tool's output, but has columns."""
    lone = [(file.name, file.state) for run in files[:1] for file in run]
    if path.is_dir() or lone != [(path.name, "unknown")] or columns.describes_requests:
        return False
    return is_table(Source(path, encoding=columns.encoding))
