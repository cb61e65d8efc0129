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
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from analysis.errors import DataError
from analysis.files import replacing
from httpstudy.testbed.neutral import neutral_paths
from httpstudy.testbed.plan import FORMAT, Plan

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
_LARGE = 1_000_000
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.(csv|json|toml)")  # what `replacing` leaves if killed
_LOCK_WAIT_S = 2  # a killed writer's keeper holds the lock until it has cleared up


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Lock the folder itself: the kernel lets go however we end, and no lock file is left."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + _LOCK_WAIT_S
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise DataError("another httpstudy measure is writing here", folder) from None
                time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


class Store:
    """Reads what is there already. Writes nothing before `begin`."""

    def __init__(self, folder: Path, plan: Plan, gate: dict[str, Any] | None = None) -> None:
        """`gate` says what a gate compares. Only the same gate resumes its study."""
        self.folder, self.plan, self.gate = folder, plan, gate
        self.columns = [
            "run",
            "scenario",
            *plan.factors,
            *(["pairing"] if gate else []),
            *_FACTS,
            *(_LINK_FACTS if plan.links else ()),
        ]
        self.provenance = self._read_provenance()
        self.seed: int = self.provenance["seed"]
        self.rows = self._read_rows()

    def _read_provenance(self) -> dict[str, Any]:
        path = self.folder / "provenance.json"
        if not path.exists():
            entries = self.folder.iterdir() if self.folder.exists() else ()
            if not all(_UNFINISHED.fullmatch(entry.name) for entry in entries):
                raise DataError("holds other files; give --out a new or empty folder", self.folder)
            seed = secrets.randbits(32) if self.plan.seed is None else self.plan.seed
            gate = {"gate": self.gate} if self.gate else {}
            return {"format": FORMAT, "plan_sha256": "", "seed": seed, **gate, "sittings": []}
        try:
            provenance = dict(json.loads(path.read_text("utf-8-sig")))
            same_plan = self.plan.extends(provenance["plan_sha256"])
            provenance.update(seed=int(provenance["seed"]), sittings=list(provenance["sittings"]))
        except (ValueError, KeyError, TypeError):
            raise DataError("damaged, so the study cannot be resumed", path) from None
        if not same_plan:
            raise DataError(
                "was begun with another plan; resume it with the one in its plan.toml, whose "
                "repetitions may be raised, or give --out a new folder",
                self.folder,
            )
        if (begun := provenance.get("gate")) != self.gate:
            cause = f"holds the runs of httpstudy {'gate' if begun else 'measure'}"
            if isinstance(begun, dict) and self.gate:
                changed = [name for name in self.gate if begun.get(name) != self.gate[name]]
                cause = f"holds a gate with other {' and '.join(changed)}"
            raise DataError(f"{cause}; give --out a new folder", self.folder)
        return provenance

    def _read_rows(self) -> dict[str, dict[str, str]]:
        path = self.folder / "runs.csv"
        if not path.exists():
            if len(list(self.folder.glob("runs/*"))) > (2 if self.gate else 1):
                raise DataError("is missing, and resuming would overwrite finished runs", path)
            return {}
        with path.open(encoding="utf-8-sig", newline="") as stream:
            table = csv.DictReader(stream, restval="")
            try:
                rows = [row for row in table if any(row.values())]
            except (csv.Error, UnicodeDecodeError) as error:
                raise DataError(f"cannot be resumed: {error}", path, table.line_num) from None
            names = list(table.fieldnames or ())
        if not set(self.columns) <= set(names) or any(None in row for row in rows):
            raise DataError("its columns or separator were changed; restore it to resume", path)
        by_run = {row["run"]: row for row in rows}
        if len(by_run) < len(rows):
            raise DataError("names a run twice; restore it to resume", path)
        self.columns = names  # with any that the user has added
        return by_run

    def begin(self, sitting: dict[str, Any]) -> None:
        """Record one invocation of the command, and the machine that it found."""
        for entry in self.folder.iterdir():
            if _UNFINISHED.fullmatch(entry.name):
                entry.unlink()
        extended = self.provenance["plan_sha256"] != self.plan.fingerprint
        self.provenance["plan_sha256"] = self.plan.fingerprint
        self.provenance["sittings"].append(sitting)
        self._write_provenance()
        stored = self.folder / "plan.toml"
        if not stored.exists() or (extended and not stored.samefile(self.plan.path)):
            asked = {each.request.path for each in self.plan.conditions if each.request}
            with replacing(stored) as scratch:
                scratch.write_bytes(neutral_paths(self.plan.text, asked).encode())

    def next_run(self, ahead: int = 0) -> str:
        """A free folder for a run that no schedule foresees, or the one `ahead` of it."""
        names = (f"runs/x{number:04}" for number in itertools.count(1))
        return next(itertools.islice((n for n in names if n not in self.rows), ahead, None))

    def add_runs(self, runs: Sequence[tuple[dict[str, str], dict[str, str]]]) -> None:
        """Files first, rows last. A retaken run moves to the end, where it was taken."""
        for row, files in runs:
            folder = self.folder / row["run"]
            if folder.exists():  # of a failed run, or of one that was cut off before its row
                shutil.rmtree(folder)
            folder.mkdir(parents=True)
            for name, text in files.items():
                if name in _GZIPPED or len(text) > _LARGE:
                    (folder / f"{name}.gz").write_bytes(gzip.compress(text.encode(), 6, mtime=0))
                else:
                    (folder / name).write_bytes(text.encode())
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
