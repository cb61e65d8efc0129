"""What was read of a study, kept in the user's cache folder while the files' stamps hold.

An entry is a checksum, a line of JSON, and for a run table its Arrow data, so that reading one
runs no code. An entry that is damaged, or from other code, counts as absent.
"""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import platformdirs
import pyarrow as pa

from analysis.doubts import Doubt, Effect
from analysis.files import replacing
from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.runs.assemble import LoadedStudy
from analysis.runs.folder import Folder, real_path, stamp, status_of
from analysis.runs.run_files import Job, RunFile

MAX_ENTRIES = 400

_CHECKSUM_BYTES = 32


class CachedStudy(NamedTuple):
    """A study as it was loaded, and what each of its files was taken for."""

    study: LoadedStudy
    file_descriptions: dict[str, str]


class StudyCache:
    """The run table of one study under one set of options. Any change to a file makes it stale."""

    def __init__(self, study: Path, pattern: str | None, columns: Columns, skip_bad: bool) -> None:
        self._path = _entry_path(study, pattern or None, columns, bool(skip_bad))

    def fetch(self) -> CachedStudy | None:
        """Return what was stored, unless a file has changed, come or gone since."""
        entry = _read_entry(self._path)
        if entry is None:
            return None
        record, arrow_data = entry
        root = record["root"]
        stamps = [stamp(status_of(f"{root}/{name}")) for name in record["names"]]
        if stamps != record["stamps"]:
            return None
        table = pa.ipc.open_stream(arrow_data).read_all()
        runs = table.to_pandas(use_threads=False).copy()  # Arrow's own memory is read-only
        notes = tuple(_doubt_from_json(note) for note in record["notes"])
        return CachedStudy(LoadedStudy(runs, notes), record["files"])

    def store(self, seen: Folder, study: LoadedStudy, file_descriptions: dict[str, str]) -> None:
        """Keep the study for as long as nothing changes that the folder has seen."""
        table = pa.Table.from_pandas(study.runs, preserve_index=False)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        record = {
            "root": str(seen.real),
            "names": list(seen.stamps),
            "stamps": list(seen.stamps.values()),
            "files": file_descriptions,
            "notes": [_doubt_as_json(note) for note in study.notes],
        }
        _write_entry(self._path, record, sink.getvalue().to_pybytes())


class ReadingsCache:
    """The files of each run as they were read, whatever the pattern that finds them.

    A run stays valid while its own files are unchanged, so a run that is added is read alone.
    """

    def __init__(self, study: Path, columns: Columns, folder: Folder) -> None:
        self._path = _entry_path(study, columns)
        self._stamps = folder.stamps
        entry = _read_entry(self._path)
        stored = entry.record if entry else {}
        self._runs = {key: run for key, run in stored.items() if self._is_unchanged(run)}

    def get(self, job: Job) -> list[RunFile] | None:
        """Return the run's files as they were read, or None if they must be read again."""
        run = self._runs.get(_job_key(job))
        return None if run is None else [_file_from_json(file) for file in run["files"]]

    def read(
        self, jobs: list[Job], read: Callable[[list[Job]], list[list[RunFile]]]
    ) -> list[list[RunFile]]:
        """Return each job's files. Only jobs that are new go to `read`, and are then kept."""
        results = [self.get(job) for job in jobs]
        new = [position for position, files in enumerate(results) if files is None]
        if new:
            for position, files in zip(new, read([jobs[each] for each in new]), strict=True):
                results[position] = files
                self._keep(jobs[position], files)
            _write_entry(self._path, self._runs)
        return [files or [] for files in results]

    def _keep(self, job: Job, files: list[RunFile]) -> None:
        self._runs[_job_key(job)] = {
            "stamps": {entry.name: self._stamps.get(entry.name) for entry in job.entries},
            "files": [_file_as_json(file) for file in files],
        }

    def _is_unchanged(self, run: dict[str, Any]) -> bool:
        return all(self._stamps.get(name) == then for name, then in run["stamps"].items())


@cache
def code_version() -> bytes:
    """Return a digest of the code that makes a run table, which tells unreleased changes apart."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"{pd.__version__} {pa.__version__}".encode())
    for sources in ("*.py", "runs/**/*.py", "readers/**/*.py"):
        for path in sorted(package.glob(sources)):
            digest.update(path.read_bytes())
    return digest.digest()


class _Entry(NamedTuple):
    record: dict[str, Any]
    arrow_data: bytes


def _entry_path(study: Path, *options: object) -> Path:
    """Return where the entry for this study and these options is kept."""
    home = os.environ.get("HTTPSTUDY_CACHE") or platformdirs.user_cache_dir("httpstudy")
    as_named = real_path(study.parent) / study.name  # a link's own name may be a run's
    key = ascii((str(as_named), str(real_path(study)), options))
    return Path(home) / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.runs"


def _read_entry(path: Path) -> _Entry | None:
    try:
        with path.open("rb") as file:
            checksum = file.read(_CHECKSUM_BYTES)
            line = file.readline()
            arrow_data = file.read()
    except OSError:
        return None
    if checksum != _checksum(line, arrow_data):
        return None
    return _Entry(json.loads(line), arrow_data)


def _write_entry(path: Path, record: dict[str, Any], arrow_data: bytes = b"") -> None:
    """Write an entry, and remove the oldest. If that fails, the next load is merely slower."""
    line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
    with suppress(OSError):
        with replacing(path) as scratch:
            scratch.write_bytes(_checksum(line, arrow_data) + line + arrow_data)
        oldest_first = sorted(path.parent.glob("*.runs"), key=lambda each: each.stat().st_mtime)
        for old in oldest_first[:-MAX_ENTRIES]:
            old.unlink()


def _checksum(line: bytes, arrow_data: bytes) -> bytes:
    digest = hashlib.sha256(code_version())
    digest.update(line)
    digest.update(arrow_data)
    return digest.digest()


def _job_key(job: Job) -> str:
    return repr((job.duration_s, job.entries))


def _file_as_json(file: RunFile) -> dict[str, Any]:
    reading = _reading_as_json(file.reading) if file.reading else None
    return vars(file) | {"reading": reading}


def _file_from_json(stored: dict[str, Any]) -> RunFile:
    fields = stored.copy()
    if stored["reading"] is not None:
        fields["reading"] = _reading_from_json(stored["reading"])
    return RunFile(**fields)


def _reading_as_json(reading: Reading) -> dict[str, Any]:
    warnings = [_doubt_as_json(warning) for warning in reading.warnings]
    return vars(reading) | {"warnings": warnings}


def _reading_from_json(stored: dict[str, Any]) -> Reading:
    fields = stored.copy()
    fields["warnings"] = tuple(_doubt_from_json(warning) for warning in stored["warnings"])
    return Reading(**fields)


def _doubt_as_json(doubt: Doubt) -> dict[str, Any]:
    return vars(doubt) | {"text": doubt}


def _doubt_from_json(stored: dict[str, Any]) -> Doubt:
    fields = stored.copy()
    fields["effect"] = Effect(stored["effect"])
    return Doubt(**fields)
