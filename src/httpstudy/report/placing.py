"""Putting a finished report in its folder, in place of the one before and of nothing else."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from analysis import wording
from analysis.errors import DataError
from analysis.files import REPORT_LIST, json_object, replacing
from analysis.study import Study


def spare_own_notebooks(out: Path, names: Iterable[str]) -> None:
    """Refuse a folder where a report would replace notebooks that papermill did not write."""
    paths = (out / f"{name}.ipynb" for name in names)
    if own := [path.name for path in paths if path.is_file() and not _from_papermill(path)]:
        cause = f"a report would replace your {wording.listing(own)}; choose another out"
        raise DataError(cause, out)


def put_in_place(files: Mapping[str, Path], study: Study, out: Path) -> None:
    """Move the files to `out`, and remove those of an earlier report that are as it left them."""
    written = {name: _digest(file) for name, file in sorted(files.items())}
    for name in written:
        study.output(name)  # refuses to replace the input, before anything has moved
    earlier = json_object(out / REPORT_LIST)
    source = study.path.resolve() if study.path else None
    stale = [
        file
        for file in out.iterdir()
        if file.name in earlier and file.name not in written
        if file.is_file() and file.resolve() != source and _digest(file) == earlier[file.name]
    ]
    for name in written:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        if (out / name).is_dir():
            raise DataError("a report would replace this folder; choose another out", out / name)
    with replacing(out / REPORT_LIST) as scratch:
        scratch.write_text(json.dumps(written, indent=1) + "\n", encoding="utf-8")
        for file in stale:
            file.unlink()
        for name, file in files.items():
            file.replace(out / name)


def _from_papermill(notebook: Path) -> bool:
    metadata = json_object(notebook).get("metadata")
    return isinstance(metadata, dict) and "papermill" in metadata


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
