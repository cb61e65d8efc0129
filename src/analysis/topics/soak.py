"""Which runs are soak tests, and their samples: one process at a time, beside its requests."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import failed
from analysis.checks.notes import notes_of, refusal, with_notes
from analysis.design.cells import varies
from analysis.design.columns import GROUP, has, numbers
from analysis.design.roles import Role, design_of, with_roles
from analysis.doubts import Doubt, Effect
from analysis.errors import DataError
from analysis.notebook.study import Study
from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.runs.samples import samples_of
from analysis.runs.tables.frames import frame_as_text
from analysis.runs.tables.sample_table import read_sample_table
from analysis.topics.soak_limits import SoakLimits
from analysis.topics.soak_requests import with_requests
from analysis.vocabulary import LEAST_SAMPLES, LOAD_FACTORS

QUANTITIES = ["rss_kib", "fds"]
_NUMBERS = ["time_s", *QUANTITIES, "rounding_kib", "requests"]
_LONG_S, _MANY_SAMPLES = 300, 150  # a run of a study is a soak test from either of these on
_MOST_PROCESSES = 6

_LINES_AS_DESCRIPTORS = Doubt(
    "lsof's lines stand in for the descriptors. They also count mapped files, so they grow alike, "
    "but reach a limit sooner.",
    "file",
)


class _Series(NamedTuple):
    """One quantity's samples of one process, which has no name in a file that lists no others."""

    process: str
    y: str
    rows: pd.DataFrame


def sampled_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs whose memory or descriptors were sampled in time.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        Those runs, as far as their table tells. No file is opened.
    """
    if "reduced_by" in runs or not has(runs, "probe_samples"):
        return refusal(runs, f"No run has a file of {LEAST_SAMPLES} samples or more.")
    return runs[runs["probe_samples"].notna() & ~failed(runs)]


def soak_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if they were plainly taken to find a leak, and otherwise none.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        A lone run with samples, or several at one load that are long or have nothing but samples.
    """
    sampled = sampled_runs(runs)
    if len(runs) == 1:
        return sampled
    if any(varies(runs[factor]) for factor in LOAD_FACTORS if factor in runs):
        return runs.head(0)
    span_s, samples = numbers(sampled, "probe_span_s"), numbers(sampled, "probe_samples")
    is_long = (span_s >= _LONG_S) | (span_s.isna() & (samples >= _MANY_SAMPLES))
    has_no_client = numbers(sampled, "requests_ok").isna()
    soaks = sampled[is_long | has_no_client]
    return soaks if len(soaks) > len(runs) / 2 else runs.head(0)


def soak_samples(
    study: Study, runs: pd.DataFrame, limits: SoakLimits, data: Any = None
) -> pd.DataFrame:
    """Read the runs' samples of memory and descriptors.

    A process that restarted is cut down to its longest life, and a run to the time of its load.

    Parameters
    ----------
    study : Study
        The study that has the raw files.
    runs : pandas.DataFrame
        Its runs, as `sampled_runs` gives them.
    limits : SoakLimits
        Which process and which stretch to keep, as `read_soak_limits` gives them.
    data : pandas.DataFrame, optional
        What the study was opened from. It counts only if it is a DataFrame, which has no file.

    Returns
    -------
    pandas.DataFrame
        A row for each sample of `rss_kib` or of `fds`, with its `time_s`, the `requests` sent by
        then, its `run` and that run's factors. `Group` names the run and the `process`.
    """
    factors = list(design_of(runs).factors) if len(runs) > 1 else []
    parts, notes = [], notes_of(runs)
    for (_, run), name in zip(runs.iterrows(), _run_names(runs, factors), strict=True):
        doubts: list[Doubt] = []
        found = _series_of_run(_readings(study, run, data), limits, doubts)
        for process, _, rows in found:
            group = ", ".join(filter(None, [name, process])) or "all runs"
            labels = {GROUP: group, **run[["run", *factors]], "process": process}
            parts.append(rows.assign(**labels))
        if found:
            own = pd.concat(parts[-len(found) :], ignore_index=True)
            parts[-len(found) :] = [with_requests(study, run, own, limits, doubts)]
        notes += [doubt.reworded(f"{name}: {doubt}") if name else doubt for doubt in doubts]
    if not parts:
        columns = [GROUP, "run", "process", *_NUMBERS]
        return with_notes(pd.DataFrame(columns=columns), notes)

    samples = pd.concat(parts, ignore_index=True)
    samples[GROUP] = pd.Categorical(samples[GROUP], samples[GROUP].unique(), ordered=True)
    roles = dict.fromkeys(_NUMBERS, Role.METRIC) | dict.fromkeys([*factors, "process"], Role.FACTOR)
    return with_notes(with_roles(samples, roles), notes)


def _run_names(runs: pd.DataFrame, factors: list[str]) -> list[str]:
    """Return what tells the runs apart: their factors if those do, and else their files."""
    if len(runs) < 2:
        return [""] * len(runs)
    names = [wording.condition(run[factors].to_dict()) for _, run in runs.iterrows()]
    return names if len(set(names)) == len(names) else runs["run"].tolist()


def _readings(study: Study, run: pd.Series, data: Any) -> list[Reading]:
    if study.raw is not None:
        return study.raw.sampled(run)
    if not isinstance(data, pd.DataFrame):
        return []
    columns = Columns.parse(study.options.get("columns"))
    return [read_sample_table(frame_as_text(data, columns), columns)]


def _series_of_run(
    readings: list[Reading], limits: SoakLimits, doubts: list[Doubt]
) -> list[_Series]:
    """Return each process's series, from the first file that has it, and add to the doubts."""
    found: dict[tuple[str, str], _Series] = {}
    for reading in readings:
        samples = _with_descriptors(samples_of(reading), doubts)
        new = [each for each in _series_in(samples) if (each.process, each.y) not in found]
        found |= {(each.process, each.y): each for each in new}
        if new:
            doubts += _shown_doubts(reading)
    chosen = _chosen(list(found.values()), limits.process, doubts)
    kept = [_longest_life(_timed(each, limits), doubts) for each in chosen]
    return [each._replace(rows=each.rows.reindex(columns=_NUMBERS).astype(float)) for each in kept]


def _with_descriptors(samples: pd.DataFrame, doubts: list[Doubt]) -> pd.DataFrame:
    if has(samples, "fds") or not has(samples, "lines"):
        return samples
    doubts.append(_LINES_AS_DESCRIPTORS)
    return samples.assign(fds=samples["lines"])


def _shown_doubts(reading: Reading) -> list[Doubt]:
    shown = [doubt for doubt in reading.warnings if doubt.effect is not Effect.NONE]
    shown = [doubt for doubt in shown if doubt.kind != "file.counts"]
    return [doubt.reworded(f"From {reading.tool}: {doubt}.") for doubt in shown]


def _series_in(samples: pd.DataFrame) -> Iterator[_Series]:
    processes = samples.groupby("process", sort=False) if "process" in samples else [("", samples)]
    for process, rows in processes:
        for y in QUANTITIES:
            if has(rows, y):
                others = [name for name in QUANTITIES if name != y]
                own = rows.dropna(subset=y).drop(columns=others, errors="ignore")
                yield _Series(process, y, own)


def _chosen(found: list[_Series], wanted: str, doubts: list[Doubt]) -> list[_Series]:
    """Return the series of the wanted process, or else those of the largest that ran for long."""
    named = [each for each in found if each.process]
    if wanted and not named:
        raise DataError(f"process is {wanted!r}, but these files name no process; leave it empty")
    if wanted:
        chosen = [each for each in named if _is_called(each, wanted)]
        if not chosen:
            names = wording.listing(dict.fromkeys(each.process for each in named))
            raise DataError(f"no process is called {wanted!r}; there are {names}")
        return chosen + [each for each in found if not each.process]

    most_samples = max((len(each.rows) for each in named), default=0)
    lasting = [each for each in named if len(each.rows) >= min(most_samples, LEAST_SAMPLES)]
    lasting.sort(key=lambda each: -each.rows[each.y].max())
    largest = list(dict.fromkeys(each.process for each in lasting))[:_MOST_PROCESSES]
    others = dict.fromkeys(each.process for each in lasting + named if each.process not in largest)
    if others:
        text = f"Left out as smaller or short-lived: {wording.listing(others, 5)}."
        doubts.append(Doubt(f"{text} Set process to judge one of them.", "left out"))
    return [each for each in found if each.process in ("", *largest)]


def _is_called(series: _Series, wanted: str) -> bool:
    """Return whether this is the process's name, a word of that, or its pid."""
    names = {series.process, *series.process.split(), *series.rows.get("pids", ())}
    return wanted.lower() in {name.lower() for name in names}


def _timed(series: _Series, limits: SoakLimits) -> _Series:
    """Return the series with times if it can have any, within the stretch that was asked for."""
    rows = series.rows
    if not has(rows, "time_s") and limits.interval_s:
        rows = rows.assign(time_s=limits.interval_s * np.arange(len(rows)))
    if not (limits.warmup_s or limits.until_s):
        return series._replace(rows=rows)
    if not has(rows, "time_s"):
        raise DataError("warmup_s and until_s need times; set interval_s, as the samples have none")
    within = rows[rows["time_s"].between(limits.warmup_s, limits.until_s or np.inf)]
    if within.empty:
        last_s = rows["time_s"].max()
        raise DataError(f"no sample is between warmup_s and until_s; the last is at {last_s:g} s")
    return series._replace(rows=within)


def _longest_life(series: _Series, doubts: list[Doubt]) -> _Series:
    """Return the longest stretch in which each sample shares a pid with the one before."""
    if "pids" not in series.rows:
        return series
    pids = [set(text.split()) for text in series.rows["pids"].fillna("")]
    restarts = [bool(old and new) and old.isdisjoint(new) for old, new in pairwise(pids)]
    if not any(restarts):
        return series
    lives = np.cumsum([False, *restarts])
    rows = series.rows[lives == np.bincount(lives).argmax()]
    process = f"The process {series.process}".strip()
    text = (
        f"{process} restarted {wording.count(sum(restarts), 'time')}, so only its longest life is "
        f"judged, which has {wording.count(len(rows), 'sample')}."
    )
    doubts.append(Doubt(text, "left out"))
    return series._replace(rows=rows)
