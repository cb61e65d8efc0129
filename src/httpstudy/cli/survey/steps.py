"""The survey from start to end: propose what is missing, read the study, and describe it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from analysis.design.roles import Design, design_of, with_design
from analysis.errors import DataError
from analysis.notebook.parameters import as_roles
from analysis.readers.columns import Columns
from analysis.runs.archive import unpacked
from analysis.runs.assemble import LoadedStudy, assemble
from analysis.runs.cache import StudyCache
from analysis.runs.find import files_of_sampled_run, table_name
from analysis.runs.folder import Folder
from analysis.runs.load import MeasuredRuns, measure_runs
from analysis.runs.propose_columns import propose_columns
from analysis.runs.run_files import RunFile, describe_files
from analysis.vocabulary import METRICS
from httpstudy.cli.survey import account
from httpstudy.cli.survey.gaps import gaps
from httpstudy.cli.survey.lines import capped, tally, titled
from httpstudy.cli.survey.proposals import propose

_ADVICE = {
    "--columns": "Check the names, and add any unit that is not s or kB, as in elapsed:ms.",
    "--pattern": "Check the names of the fields; they become the factors.",
}


class _Contents(NamedTuple):
    """A study, with what `load_runs` does not tell of its files."""

    study: LoadedStudy
    file_descriptions: dict[str, str]
    bad_files: dict[int, list[RunFile]]  # by the row of their run
    proposed_columns: str | None = None  # with which a table was read, as it named no metric


def survey(
    path: Path,
    pattern: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    roles: str | None = None,
) -> Iterator[str]:
    """Yield the lines about a path. Where an option is missing, go on with a proposal for it."""
    overruled = as_roles(roles)
    with unpacked(path, pattern) as (place, archive):
        if place.is_dir() and not pattern and _needs_pattern(place, columns, encoding):
            proposal = propose(place, columns, encoding, cache=archive is None)
            yield from _proposed("--columns", proposal.columns)
            if proposal.pattern is None:
                yield from titled("Files", account.file_lines(describe_files(proposal.files)))
                raise DataError("no runs.csv, and no measurements that a pattern could name", path)
            yield from _proposed("--pattern", proposal.pattern)
            pattern, columns = proposal.pattern, columns or proposal.columns
        contents = _read(path, place, archive, pattern, columns, encoding)
    yield from _proposed("--columns", contents.proposed_columns)
    yield from _described(contents, design_of(with_design(contents.study.runs, overruled)))


def _needs_pattern(place: Path, columns: str | None, encoding: str | None) -> bool:
    folder = Folder(place)
    if table_name(folder):
        return False
    return not files_of_sampled_run(folder, Columns.parse(columns, encoding))


def _proposed(option: str, value: str | None) -> list[str]:
    if not value:
        return []
    advice = f"{_ADVICE[option]} What follows uses this proposal."
    return titled("Proposed", [f"{option} {shlex.quote(value)}", advice])


def _read(
    path: Path,
    place: Path,
    archive: Folder | None,
    pattern: str | None,
    columns: str | None,
    encoding: str | None,
) -> _Contents:
    """Return what `path` holds, bad files and all. If it is an `archive`, `place` is its copy."""
    mapping = Columns.parse(columns, encoding)
    cache = StudyCache(path, pattern, mapping, skip_bad=False)
    cached = cache.fetch()
    if cached:
        study, descriptions = cached
        return _Contents(study, descriptions, bad_files={})

    runs = measure_runs(place, pattern, mapping, cache=archive is None)
    proposed_columns = None
    if not columns and _is_table_without_metric(runs):
        proposed_columns = propose_columns(runs.inventory.table)
        runs = measure_runs(place, pattern, Columns.parse(proposed_columns, encoding))
    study = assemble(runs.inventory, runs.measured)
    bad_files = {row: list(run.bad_files) for row, run in enumerate(runs.measured) if run.bad_files}
    if runs.file_descriptions and not bad_files:  # a table alone is quick to read again
        cache.store(archive or runs.inventory.folder, study, runs.file_descriptions)
    return _Contents(study, runs.file_descriptions, bad_files, proposed_columns)


def _is_table_without_metric(runs: MeasuredRuns) -> bool:
    return not runs.measured and not any(name in METRICS for name in runs.inventory.table)


def _described(contents: _Contents, design: Design) -> Iterator[str]:
    runs = design.runs
    files = account.file_lines(contents.file_descriptions)
    faults = [file.fault for of_run in contents.bad_files.values() for file in of_run]
    yield from titled("Files", files or ["a table with a row per run; no raw files"])
    yield from titled("Bad files", faults)
    yield from titled("Runs", account.run_lines(runs, contents.bad_files))
    yield from titled("Runs that share a file", account.shared_file_lines(design))
    yield from titled("Design", account.design_lines(design))
    yield from titled("Factors", account.factor_lines(design))
    yield from titled("Metrics", account.metric_lines(design))
    yield from titled("Missing", capped(gaps(design)))
    yield from titled("Warnings", tally(runs["warnings"]))
    yield from titled("Notes", contents.study.notes)
    yield from titled("Notebooks", account.notebook_lines(runs))
