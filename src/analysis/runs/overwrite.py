"""Keeping a command's output from replacing or joining the files of the study that it reads."""

from pathlib import Path

from analysis.readers.columns import Columns
from analysis.readers.source import Source
from analysis.runs.archive import is_archive
from analysis.runs.find import TABLE_NAMES, find_runs
from analysis.runs.folder import real_path
from analysis.runs.pattern import Pattern
from analysis.runs.tables.formats import may_be_export


def is_input(target: Path, path: Path, pattern: str | None, columns: Columns | str | None) -> bool:
    """Return whether writing `target` would replace a file of the study, or add one to a run."""
    if is_archive(path):
        return target.exists() and target.samefile(path)
    inventory = find_runs(path, pattern, Columns.parse(columns))
    root, target = inventory.folder.real, real_path(target)
    names_used = inventory.folder.stamps.keys() - set(inventory.unmatched)
    inputs = {real_path(root / name) for name in names_used}
    if target.exists() and any(target.samefile(file) for file in inputs if file.exists()):
        return True
    if not target.is_relative_to(root):
        return False
    name = target.relative_to(root).as_posix()
    if pattern:  # a file that the pattern passes over may still be a measurement
        is_no_export = target.exists() and not may_be_export(Source(target))
        return is_no_export or Pattern(pattern).match(name) is not None
    if target.exists() and "/" in name and "reduced_by" not in inventory.table:
        return not may_be_export(Source(target))  # the files of a failed run are not listed
    would_hide_table = path.is_dir() and name.lower() == TABLE_NAMES[0]
    would_join_run = target.parent != root and target.parent in inputs
    return would_hide_table or would_join_run
