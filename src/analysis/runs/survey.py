"""What `httpstudy inspect` says about a path."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, product
from math import prod
from pathlib import Path

import pandas as pd

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.runs import cache
from analysis.runs.archive import unpacked
from analysis.runs.assemble import assemble, describe
from analysis.runs.files import File, Job, is_beside_the_point, taken_for
from analysis.runs.folder import Folder
from analysis.runs.layouts import from_table, table_name
from analysis.runs.load import read_study
from analysis.runs.parallel import read_all
from analysis.runs.pattern import natural
from analysis.runs.propose import propose_columns, propose_pattern
from analysis.runs.several import PLACE, WARM_UP
from analysis.vocabulary import FACTS, METRICS
from analysis.wording import listing

MOST_LINES = 20  # of one section; more files than this are grouped
_MOST_ABSENT = 9  # the usual metrics come first, and the rest are for special studies

Answerable = Callable[[pd.DataFrame], dict[str, str | None]]


def survey(
    path: Path,
    pattern: str | None,
    columns: str | None,
    answerable: Answerable,
    encoding: str | None = None,
) -> Iterator[str]:
    """The lines of the account. Where an option is missing, it goes on with its own proposal."""
    with unpacked(path, pattern) as (place, archive):
        keep = archive is None
        if place.is_dir() and not pattern and table_name(Folder(place)) is None:
            files, pattern, guessed = _guess(place, columns, encoding, keep)
            yield from _proposal("--columns", guessed)
            columns = columns or guessed
            if pattern is None:
                yield from _section("Files", _file_lines(taken_for(files)))
                raise DataError("no runs.csv, and no measurements that a pattern could name", path)
            yield from _proposal("--pattern", pattern)
        mapping, bad = Columns.parse(columns, encoding), list[list[File]]()
        entry = cache.entry_path(path, pattern or None, mapping, False)
        runs, kinds = cache.fetch(entry) or (pd.DataFrame(), {})
        if not kinds:  # a table is quick to read again
            loaded = read_study(place, pattern, mapping, cache=keep)
            if not (columns or any(loaded.files) or METRICS.keys() & set(loaded.study.table)):
                columns = propose_columns(loaded.study.table)
                yield from _proposal("--columns", columns)
                loaded = read_study(place, pattern, Columns.parse(columns, encoding))
            runs, kinds = assemble(loaded.study, loaded.measured), taken_for(chain(*loaded.files))
            if not any(bad := [list(run.bad) for run in loaded.measured]) and kinds:
                cache.store(entry, archive or loaded.study.folder, runs, kinds)
    yield from _account(runs, kinds, bad or [[]] * len(runs))
    needs = answerable(runs)
    verdicts = [
        f"{name}: {'cannot answer. It needs ' + need if need else 'can answer'}"
        for name, need in sorted(needs.items(), key=lambda item: bool(item[1]))
    ]
    yield from _section("Notebooks", verdicts)


def proposed_options(folder: Path, columns: str | None, encoding: str | None = None) -> str:
    """What `inspect` proposes for a folder of raw files, as typed in a shell; empty if nothing."""
    with unpacked(folder, None) as (place, archive):
        _, pattern, guessed = _guess(place, columns, encoding, archive is None)
    options = (
        ["--pattern", pattern, *(["--columns", guessed] if guessed else [])] if pattern else []
    )
    return printable(shlex.join(options))


def _guess(
    path: Path, columns: str | None, encoding: str | None, keep: bool
) -> tuple[list[File], str | None, str | None]:
    """The files, a pattern for them, and a `columns` line if they need one and none was given."""
    files, guessed = _read_loose(path, Columns.parse(columns, encoding), keep), None
    if not columns and not any(file.reading for file in files):
        guessed = _columns_for_logs(path, files, Columns.parse(None, encoding))
        files = _read_loose(path, Columns.parse(guessed, encoding), keep) if guessed else files
    return files, propose_pattern({f.name: _place(f.reading) for f in files if f.reading}), guessed


def _account(runs: pd.DataFrame, files: dict[str, str], bad: list[list[File]]) -> Iterator[str]:
    factors = [name for name in runs if name not in METRICS and name not in FACTS]
    good = runs[runs["failure"].isna()]
    yield from _section("Files", _file_lines(files) or ["a table with a row per run; no raw files"])
    yield from _section("Bad files", list(map(describe, chain(*bad))))
    failed = f", of which {len(runs) - len(good):,} failed" if len(good) < len(runs) else ""
    stated = runs["failure"][[not run for run in bad]]
    yield from _section("Runs", [f"{len(runs):,}{failed}", *_tally(stated)])
    yield from _section("Runs that share a file", _shared(runs, factors))
    yield from _section(
        "Factors", [_levels(runs[name]) for name in runs.filter([*factors, "repetition"])]
    )
    counts = good[[name for name in good if name in METRICS]].count()
    metrics = [
        f"{name}: {count:,} of {len(good):,} runs" for name, count in counts.items() if count
    ]
    lacking = listing(counts.index[counts == 0], _MOST_ABSENT, plain=True)
    absent = [f"not measured: {lacking}"] if lacking else []
    yield from _section("Metrics", metrics + absent)
    yield from _section("Missing", _capped(list(_gaps(runs, factors))))
    yield from _section("Warnings", _tally(runs["warnings"]))
    yield from _section("Notes", list(runs.attrs["notes"]))


def _shared(runs: pd.DataFrame, factors: list[str]) -> list[str]:
    if PLACE not in runs:
        return []
    varied = [name for name in factors if runs[name].nunique(dropna=False) > 1]
    names = list(dict.fromkeys(["run", PLACE, WARM_UP, *varied, "requests_per_s"]))
    shown = runs.filter(names).round({"requests_per_s": 1}).head(MOST_LINES).map(_shown)
    more = [f"and {len(runs) - len(shown):,} more"] * (len(runs) > len(shown))
    advice = f"To leave a warm-up out, select the others, as in {PLACE}=2,3."
    return [*shown.to_string(index=False).splitlines(), *more, advice]


def _read_loose(path: Path, columns: Columns, keep: bool) -> list[File]:
    folder, looked_ns = Folder(path), time.time_ns()
    entries = [entry for entry in folder.files(".") if not is_beside_the_point(entry.name)]
    keep = keep and not cache.settle(folder, looked_ns)
    jobs = [Job(str(folder.real), [entry], None, columns) for entry in entries]
    read = partial(read_all, executor=None, progress=None)
    files = cache.Readings(path, columns, folder).read(jobs, read) if keep else read(jobs)
    return list(chain(*files))


def _columns_for_logs(path: Path, files: list[File], plain: Columns) -> str | None:
    for file in islice((file for file in files if file.state == "unknown"), 5):
        try:
            proposal = propose_columns(from_table(Folder(path), file.name, plain).table)
        except DataError:
            continue
        if Columns.parse(proposal).describes_requests:
            return proposal
    return None


def _proposal(option: str, value: str | None) -> Iterator[str]:
    if value:
        advice = "Check the names" + (
            ", and add any unit that is not s or kB, as in elapsed:ms."
            if option == "--columns"
            else " of the fields; they become the factors."
        )
        lines = [f"{option} {shlex.quote(value)}", f"{advice} What follows uses this proposal."]
        yield from _section("Proposed", lines)


def _file_lines(files: dict[str, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    if len(files) <= MOST_LINES:
        return [f"{name}: {what}" for name, what in files.items()]
    for name, what in files.items():
        groups.setdefault(what, []).append(name)
    return _capped(
        [
            f"{len(names):,} × {what}: {listing(names, 2, plain=True)}"
            for what, names in groups.items()
        ]
    )


def _levels(column: pd.Series) -> str:
    levels = column.dropna().unique().tolist()
    levels.sort(key=natural if pd.api.types.is_string_dtype(column) else None)
    empty = f" (empty in {column.isna().sum():,} runs)" if column.hasnans else ""
    return f"{column.name}: {listing([_shown(level) for level in levels], 12, plain=True)}{empty}"


def _gaps(runs: pd.DataFrame, factors: list[str]) -> Iterator[str]:
    """Combinations of a scenario's levels that have no good run, or fewer than is usual."""
    scenarios = (
        runs.groupby("scenario", dropna=False, sort=False) if "scenario" in runs else [("", runs)]
    )
    for scenario, part in scenarios:
        varied = _independent(part, factors)
        cells = part[varied].map(_shown)
        levels = [cells[name].unique() for name in varied]
        if not varied or prod(map(len, levels)) > 20 * len(part):
            continue  # not a crossed design
        counts = Counter(map(tuple, cells[part["failure"].isna()].to_numpy()))
        usual = max(Counter(counts.values()).items(), key=lambda item: item[::-1], default=(1,))[0]
        for cell in product(*levels):
            if counts[cell] < usual:
                where = ", ".join(map("=".join, zip(varied, cell, strict=True)))
                have = f"{counts[cell]} of the usual {usual} runs" if counts[cell] else "no run"
                yield f"{f'{scenario}, ' if scenario else ''}{where}: {have}"


def _independent(runs: pd.DataFrame, factors: list[str]) -> list[str]:
    """Without constant factors, and those that follow from others, as a certificate may."""
    kept = [name for name in factors if runs[name].nunique(dropna=False) > 1]
    cells = len(runs[kept].drop_duplicates())
    for name in kept[::-1]:
        rest = [other for other in kept if other != name]
        if rest and len(runs[rest].drop_duplicates()) == cells:
            kept = rest
    return kept


def _tally(texts: pd.Series) -> list[str]:
    counts = Counter(line for text in texts.dropna() for line in text.splitlines())
    return _capped([f"{count:,} × {line}" for line, count in counts.most_common()])


def _shown(level: object) -> str:
    if pd.isna(level):
        return "(empty)"
    return f"{level:.12g}" if isinstance(level, float) else str(level)


def _capped(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - MOST_LINES:,} more"] if len(lines) > MOST_LINES else []
    return lines[:MOST_LINES] + more


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield title
        yield from (f"  {printable(line)}" for line in lines)


def printable(text: str) -> str:
    """A name or a cell must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _place(reading: Reading) -> str:
    """A run has one file in each place. Browsertime's result shares a run with its HAR."""
    return reading.tool if reading.tool == "Browsertime" else reading.kind
