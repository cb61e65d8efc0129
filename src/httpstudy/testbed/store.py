"""A study on disk while it is measured. A run exists once its row is in runs.csv."""

import csv
import fcntl
import gzip
import itertools
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.errors import DataError
from analysis.files import replacing
from analysis.secrets import masked
from httpstudy.testbed.plan import FORMAT, Plan
from httpstudy.testbed.plan.masking import masked_plan
from httpstudy.testbed.schedule import Slot, possible
from httpstudy.testbed.system.neutral import neutral_paths

Row = dict[str, str]  # of runs.csv
Files = dict[str, str]  # of a run, by name

_FACTS = (
    "repetition",
    "started_at",
    "duration_s",
    "warmup_s",
    "machine",
    "server_version",
    "server_cores",
    "client_cores",
    "failure",
)
_LINK_FACTS = (
    "link_rtt_ms",
    "link_down_mbit_per_s",
    "link_loss_percent",
    "link_fault",
    "site_kind",
)
_GZIPPED = ("client.csv", "lsof.txt", "page.har", "screen.json", "curl.jsonl", "watch.json")
_LARGE = 1_000_000  # characters, above which any file is gzipped
_UNFINISHED = re.compile(
    r"\.[0-9a-f]{32}\.(csv|json|toml|txt|md)"
)  # what `replacing` leaves if killed
_LOCK_WAIT_S = 2  # a killed writer's keeper holds the lock until it has cleared up


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Lock the folder itself: the kernel lets go however we end, and no lock file is left."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _lock(descriptor, folder)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int, folder: Path) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_S
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.05)
    raise DataError("another httpstudy measure or gate is writing here", folder)


def require_empty(folder: Path, besides: Collection[str] = ()) -> None:
    """Raise a DataError if the folder holds any finished file, but for those that are named."""
    for entry in folder.iterdir() if folder.exists() else ():
        if entry.name not in besides and not _UNFINISHED.fullmatch(entry.name):
            raise DataError("holds other files; give --out a new or empty folder", folder)


class Store:
    """A study's folder. It reads what is there already, and writes nothing before `begin`.

    `gate` says what a gate compares. Only the same gate resumes its study. A gate that begins
    `afresh` has made sure that the folder is a gate's, and replaces the study in it.
    """

    def __init__(
        self, folder: Path, plan: Plan, gate: dict[str, Any] | None = None, afresh: bool = False
    ) -> None:
        self._afresh = afresh
        self.folder = folder
        self.plan = plan
        self.gate = gate
        self.columns = ["run", "scenario", *plan.factors]
        if gate:
            self.columns.append("pairing")
        self.columns += _FACTS
        if plan.links:
            self.columns += _LINK_FACTS
        self.rows: dict[str, Row] = {}
        if afresh:
            self.provenance = self._new_provenance()
        elif (folder / "provenance.json").exists():
            self.provenance = self._read_provenance()
            self.rows = self._read_rows()
        else:
            require_empty(folder)
            self.provenance = self._new_provenance()
        self.seed: int = self.provenance["seed"]

    def _new_provenance(self) -> dict[str, Any]:
        seed = secrets.randbits(32) if self.plan.seed is None else self.plan.seed
        provenance = {"format": FORMAT, "plan_sha256": "", "seed": seed}
        if self.gate:
            provenance["gate"] = self.gate
        return provenance | {"sittings": []}

    def _read_provenance(self) -> dict[str, Any]:
        path = self.folder / "provenance.json"
        try:
            provenance = dict(json.loads(path.read_text("utf-8-sig")))
            same_plan = self.plan.extends(provenance["plan_sha256"])
            provenance["seed"] = int(provenance["seed"])
            provenance["sittings"] = list(provenance["sittings"])
        except (ValueError, KeyError, TypeError):
            raise DataError("damaged, so the study cannot be resumed", path) from None
        if not same_plan:
            raise DataError(
                "was begun with another plan; resume it with the one in its plan.toml, with the "
                "same secrets and perhaps more repetitions, or give --out a new folder",
                self.folder,
            )
        self._require_same_gate(provenance.get("gate"))
        return provenance

    def _require_same_gate(self, begun: Any) -> None:
        if begun == self.gate:
            return
        if isinstance(begun, dict) and self.gate:
            changed = [name for name in self.gate if begun.get(name) != self.gate[name]]
            cause = f"holds a gate with other {' and '.join(changed)}; leave out --resume"
            raise DataError(cause, self.folder)
        command = "gate" if begun else "measure"
        raise DataError(
            f"holds the runs of httpstudy {command}; give --out a new folder", self.folder
        )

    def _read_rows(self) -> dict[str, Row]:
        """Return the rows by their `run`, and take over any columns that the user has added."""
        path = self.folder / "runs.csv"
        if not path.exists():
            taken_at_once = 2 if self.gate else 1  # which may have been cut off before their rows
            if len(list(self.folder.glob("runs/*"))) > taken_at_once:
                raise DataError("is missing, and resuming would overwrite finished runs", path)
            return {}
        with path.open(encoding="utf-8-sig", newline="") as stream:
            table = csv.DictReader(stream, restval="")
            try:
                rows = [row for row in table if any(row.values())]
            except (csv.Error, UnicodeDecodeError) as error:
                raise DataError(f"cannot be resumed: {error}", path, table.line_num) from None
            names = list(table.fieldnames or ())
        has_surplus_cells = any(None in row for row in rows)
        if has_surplus_cells or not set(self.columns) <= set(names):
            raise DataError("its columns or separator were changed; restore it to resume", path)
        by_run = {row["run"]: row for row in rows}
        if len(by_run) < len(rows):
            raise DataError("names a run twice; restore it to resume", path)
        self.columns = names
        return by_run

    def remaining(self, retry_failed: bool) -> list[Slot]:
        """Return the scheduled runs that are still to be taken."""
        slots = []
        for slot in possible(self.plan, self.seed):
            row = self.rows.get(slot.run)
            if row is not None:
                self._require_same_run(row, slot)
            if row is None or (retry_failed and row["failure"]):
                slots.append(slot)
        return slots

    def _require_same_run(self, row: Row, slot: Slot) -> None:
        """Refuse a stored run that lacks a factor of its place in the schedule.

        Levels are not compared, since a spreadsheet may have respelt them.
        """
        if not all(row[name] for name in slot.condition.factors):
            cause = f"{slot.run} is not the plan's {slot.condition}; give --out a new folder"
            raise DataError(cause, self.folder / "runs.csv")

    def begin(self, sitting: dict[str, Any]) -> None:
        """Record one invocation of the command, and the machine that it found."""
        for entry in self.folder.iterdir():
            if _UNFINISHED.fullmatch(entry.name):
                entry.unlink()
        if self._afresh:
            self._remove_runs()
        extended = self.provenance["plan_sha256"] != self.plan.fingerprint
        self.provenance["plan_sha256"] = self.plan.fingerprint
        self.provenance["sittings"].append(sitting)
        self._write_provenance()
        stored = self.folder / "plan.toml"
        if not stored.exists() or (extended and not stored.samefile(self.plan.path)):
            requests = [each.request for each in self.plan.conditions if each.request]
            url_paths = {masked(request.path) for request in requests}
            text = neutral_paths(masked_plan(self.plan.text), besides=url_paths)
            with replacing(stored) as scratch:
                scratch.write_bytes(text.encode())

    def _remove_runs(self) -> None:
        """Remove an earlier gate's runs, and leave whatever else the user has put here."""
        (self.folder / "runs.csv").unlink(missing_ok=True)
        for run in self.folder.glob("runs/x*"):
            if run.name.removeprefix("x").isdigit():
                shutil.rmtree(run)

    def next_run(self, ahead: int = 0) -> str:
        """Return a free folder for a run that no schedule foresees, or the one `ahead` of it."""
        names = (f"runs/x{number:04}" for number in itertools.count(1))
        free = (name for name in names if name not in self.rows)
        return next(itertools.islice(free, ahead, None))

    def add_runs(self, runs: Sequence[tuple[Row, Files]]) -> None:
        """Store runs: files first, rows last. A retaken run moves to the end, as it was last."""
        for row, files in runs:
            _write_files(self.folder / row["run"], files)
            self.rows.pop(row["run"], None)
            self.rows[row["run"]] = row
            self.columns += [name for name in row if name not in self.columns]
        self._write_provenance()
        with (
            replacing(self.folder / "runs.csv") as scratch,
            scratch.open("w", encoding="utf-8", newline="") as stream,
        ):
            table = csv.DictWriter(stream, self.columns, lineterminator="\n")
            table.writeheader()
            table.writerows(self.rows.values())

    def _write_provenance(self) -> None:
        with replacing(self.folder / "provenance.json") as scratch:
            scratch.write_text(json.dumps(self.provenance, indent=1) + "\n")


def _write_files(folder: Path, files: Files) -> None:
    if folder.exists():  # of a failed run, or of one that was cut off before its row
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    for name, text in files.items():
        if name in _GZIPPED or len(text) > _LARGE:
            packed = gzip.compress(text.encode(), compresslevel=6, mtime=0)
            (folder / f"{name}.gz").write_bytes(packed)
        else:
            (folder / name).write_bytes(text.encode())
