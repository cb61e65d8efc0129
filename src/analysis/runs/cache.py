"""Run tables kept in the user's cache folder, valid while no file that was seen has changed.

An entry is a checksum, a line of JSON that lists the files, and the table in Arrow's format.
"""

import hashlib
import json
import marshal
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd
import platformdirs
import pyarrow as pa

from analysis.errors import Caveat
from analysis.files import replacing
from analysis.runs.folder import MISSING, Folder, Stamp, stamp

MAX_ENTRIES = 200
# Two changes this close together may get the same timestamp.
TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000

_CHECKSUM_BYTES = 32


def entry_path(study: Path, *arguments: object) -> Path:
    """Where the table of this study, loaded with these arguments, is kept."""
    home = os.environ.get("HTTPSTUDY_CACHE") or platformdirs.user_cache_dir("httpstudy")
    key = ascii((str(study.parent.resolve() / study.name), str(study.resolve()), arguments))
    return Path(home) / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.runs"


def fetch(entry: Path) -> tuple[pd.DataFrame, dict[str, str]] | None:
    """The table and what each file was taken for, unless the entry is stale or damaged."""
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    checksum, content = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(content):
        return None
    line, _, table = content.partition(b"\n")
    facts = json.loads(line)
    if _digest(_stamps(facts["root"], facts["names"])) != facts["stamps"]:
        return None
    runs = pa.ipc.open_stream(table).read_all().to_pandas(use_threads=False).copy()
    runs.attrs = {"notes": tuple(Caveat(*note) for note in facts["notes"])}
    return runs, facts["files"]


def store(entry: Path, folder: Folder, runs: pd.DataFrame, files: dict[str, str]) -> None:
    """Keep the table. A cache that cannot be written only makes the next load slower."""
    facts = {
        "root": str(folder.real),
        "names": list(folder.stamps),
        "files": files,
        "stamps": _digest(list(folder.stamps.values())),
        "notes": [(note, note.kind, note.runs) for note in runs.attrs["notes"]],
    }
    table = pa.Table.from_pandas(runs, preserve_index=False)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    content = json.dumps(facts).encode() + b"\n" + sink.getvalue().to_pybytes()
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
