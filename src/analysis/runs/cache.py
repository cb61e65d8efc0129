"""What was read of a study, kept in the user's cache folder while the files' stamps hold.

An entry is a checksum and a pickle. One has the run table, which is valid while no file that was
seen has changed. Another has each run's readings, which are valid while that run's have not.
"""

import hashlib
import io
import marshal
import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import platformdirs
import pyarrow as pa

from analysis.errors import Caveat
from analysis.files import replacing
from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.runs.files import File, Job
from analysis.runs.folder import MISSING, Folder, Stamp, real_path, stamp

MAX_ENTRIES = 400
# Two changes this close together may get the same timestamp.
TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000

_CHECKSUM_BYTES = 32


class _Records(pickle.Unpickler):
    """Builds plain values and our own records, and can run nothing else."""

    def find_class(self, module: str, name: str) -> type:
        return {"Caveat": Caveat, "File": File, "Reading": Reading}[name]


def entry_path(study: Path, *arguments: object) -> Path:
    """Where what comes of this study, loaded with these arguments, is kept."""
    home = os.environ.get("HTTPSTUDY_CACHE") or platformdirs.user_cache_dir("httpstudy")
    key = ascii((str(real_path(study.parent) / study.name), str(real_path(study)), arguments))
    return Path(home) / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.runs"


def fetch(entry: Path) -> tuple[pd.DataFrame, dict[str, str]] | None:
    """The table and what each file was taken for, unless the entry is stale or damaged."""
    kept = _get(entry)
    if not kept or _digest(_stamps(kept["root"], kept["names"])) != kept["stamps"]:
        return None
    runs = pa.ipc.open_stream(kept["table"]).read_all().to_pandas(use_threads=False).copy()
    runs.attrs = {"notes": kept["notes"]}
    return runs, kept["files"]


def store(entry: Path, folder: Folder, runs: pd.DataFrame, files: dict[str, str]) -> None:
    """Keep the table for as long as nothing that `folder` has seen changes."""
    table = pa.Table.from_pandas(runs, preserve_index=False)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    kept = {
        "root": str(folder.real),
        "names": list(folder.stamps),
        "files": files,
        "stamps": _digest(list(folder.stamps.values())),
        "notes": runs.attrs["notes"],
        "table": sink.getvalue().to_pybytes(),
    }
    _put(entry, kept)


class Readings:
    """The readings of a study's runs, whatever the pattern that finds them."""

    def __init__(self, study: Path, columns: Columns, folder: Folder) -> None:
        self._entry, self._stamps = entry_path(study, columns), folder.stamps
        self._kept: dict[Any, list[File]] = {
            key: files
            for key, files in _get(self._entry).items()
            if all(folder.stamps.get(entry[0]) == then for entry, then in key[1:])
        }

    def get(self, job: Job) -> list[File] | None:
        """The run's files as they were read, if none has changed since."""
        return self._kept.get(self._key(job))

    def read(
        self, jobs: list[Job], read: Callable[[list[Job]], list[list[File]]]
    ) -> list[list[File]]:
        """Each job's files. Only jobs that are new go to `read`."""
        keys = list(map(self._key, jobs))
        if new := {key: job for key, job in zip(keys, jobs, strict=True) if key not in self._kept}:
            self._kept.update(zip(new, read(list(new.values())), strict=True))
            _put(self._entry, self._kept)
        return [self._kept[key] for key in keys]

    def _key(self, job: Job) -> tuple[Any, ...]:
        return job.duration_s, *((tuple(e), self._stamps.get(e.name)) for e in job.entries)


def _get(entry: Path) -> dict[Any, Any]:
    with suppress(OSError, KeyError):
        stored = entry.read_bytes()
        content = stored[_CHECKSUM_BYTES:]
        if stored.startswith(_checksum(content)):
            return dict(_Records(io.BytesIO(content)).load())
    return {}


def _put(entry: Path, kept: dict[Any, Any]) -> None:
    """A cache that cannot be written only makes the next load slower."""
    content = pickle.dumps(kept)
    with suppress(OSError):
        with replacing(entry) as scratch:
            scratch.write_bytes(_checksum(content) + content)
        entries = sorted(entry.parent.glob("*.runs"), key=lambda path: path.stat().st_mtime)
        for old in entries[:-MAX_ENTRIES]:
            old.unlink()


def settle(folder: Folder, looked_ns: int) -> bool:
    """Wait until any further change would alter a stamp. Returns whether that was necessary."""
    newest = max(changed for changed, *_ in folder.stamps.values())
    tick = TICK_NS if newest % 10**9 else COARSE_TICK_NS
    age = looked_ns - newest
    if abs(age) < tick:
        time.sleep((tick - age) / 1e9)
    return abs(age) < tick


@cache
def code_version() -> bytes:
    """A digest of the code that makes a run table, which also tells unreleased changes apart."""
    package = Path(__file__).parents[1]
    sources = [*package.glob("*.py"), *package.glob("runs/*.py"), *package.glob("readers/**/*.py")]
    digest = hashlib.sha256(f"{pd.__version__} {pa.__version__}".encode())
    for path in sorted(sources):
        digest.update(path.read_bytes())
    return digest.digest()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(code_version() + content).digest()


def _stamps(root: str, names: list[str]) -> list[Stamp]:
    stamps = []
    for name in names:
        try:
            stamps.append(stamp(os.stat(f"{root}/{name}")))  # noqa: PTH116 (Path is slower)
        except (OSError, ValueError):
            stamps.append(MISSING)
    return stamps


def _digest(stamps: list[Stamp]) -> str:
    return hashlib.sha256(marshal.dumps(stamps, 2)).hexdigest()  # version 2 has no references
