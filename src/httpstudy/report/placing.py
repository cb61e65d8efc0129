"""Putting a finished report in its folder, in place of the one before and of nothing else."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from analysis import wording
from analysis.errors import DataError
from analysis.files import REPORT_LIST, json_object
from analysis.notebook.study import Study

PAGE = "index.html"


class _Written(NamedTuple):
    """A file that a notebook wrote, with the name that it gave it."""

    notebook: str
    name: str
    path: Path


def files_kept_apart(folders: Sequence[Path]) -> dict[str, Path]:
    """Return the files in the notebooks' folders, each under a name of its own in the report.

    A copy of a notebook may write its original's names. A name then goes to the notebook that the
    file is named after, or else to the earlier one, and the others' get their notebook's name in
    front. Names that differ only in case count as one, as they do on macOS and Windows.
    """
    written = [
        _Written(folder.name, path.relative_to(folder).as_posix(), path)
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    ]
    written.sort(key=lambda file: Path(file.name).stem != file.notebook)
    files, latecomers = {}, []
    writers = {PAGE: "the report"}
    for file in written:
        if file.name.casefold() in writers:
            latecomers.append(file)
        else:
            files[file.name] = file.path
            writers[file.name.casefold()] = file.notebook
    for file in latecomers:
        name = f"{file.notebook}-{file.name}"
        if name.casefold() in writers:
            both = f"{writers[file.name.casefold()]} and {file.notebook} both write {file.name}"
            raise DataError(f"{both}, and {name} is taken too; give one's files another name")
        files[name] = file.path
        writers[name.casefold()] = file.notebook
    return files


def spare_others_files(out: Path, names: Iterable[str]) -> None:
    """Refuse to write these names where anything stands but a report's own, unchanged file."""
    ours = _left_by_last_report(out)
    in_the_way = {_obstacle(out, name) for name in names if name not in ours}
    others = sorted(in_the_way - {""}, key=lambda name: (name != PAGE, name))
    if others:
        cause = (
            f"a report would replace your {wording.listing(others)}, which it did not write or "
            "which changed since; move that away, or choose another out"
        )
        raise DataError(cause, out)


def _obstacle(out: Path, name: str) -> str:
    """Return the name of what stands in the place of a file or of a folder above it, or ""."""
    if os.path.lexists(out / name):
        return name
    for folder in Path(name).parents[:-1]:
        if os.path.lexists(out / folder) and not (out / folder).is_dir():
            return folder.as_posix()
    return ""


def put_in_place(files: Mapping[str, Path], study: Study, out: Path, scratch: Path) -> None:
    """Move the files to `out`, and remove those of an earlier report that are as it left them."""
    for name in files:  # every refusal comes before anything has moved
        study.output(name)  # refuses to replace the input
    spare_others_files(out, files)
    earlier = _left_by_last_report(out)
    digests = {name: _digest(files[name]) for name in sorted(files)}
    # While files move, the list allows for either version, so a kill leaves none disowned.
    either = {name: [earlier.get(name), digests.get(name)] for name in earlier | digests}
    _write_list(either, out, scratch)
    source = study.path.resolve() if study.path else None
    for name in earlier.keys() - files.keys():
        if (out / name).resolve() != source:
            (out / name).unlink()
    for name, path in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(out / name)
    _write_list(digests, out, scratch)


def _write_list(digests: Mapping[str, object], out: Path, scratch: Path) -> None:
    (scratch / REPORT_LIST).write_text(json.dumps(digests, indent=1) + "\n", encoding="utf-8")
    (scratch / REPORT_LIST).replace(out / REPORT_LIST)


def _left_by_last_report(out: Path) -> dict[str, str]:
    """Return the digest of each file that the last report wrote and that is unchanged, by name."""
    unchanged = {}
    for name, listed in json_object(out / REPORT_LIST).items():
        path = out / name
        if path.is_symlink() or not path.is_file() or out.resolve() not in path.resolve().parents:
            continue
        digest = _digest(path)
        if digest in (listed if isinstance(listed, list) else [listed]):
            unchanged[name] = digest
    return unchanged


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
