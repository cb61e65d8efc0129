"""Reading the files of runs, and telling measurements from whatever lies beside them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from analysis import readers
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.columns import REQUEST_FIELDS, Columns
from analysis.readers.delimited import column_name, find_header
from analysis.readers.headings import announces_warm_up, without_counters
from analysis.readers.reading import Reading
from analysis.readers.source import SeveralTests, Source
from analysis.readers.split import Part, hides_a_run, parts
from analysis.runs.companions import companions_among
from analysis.runs.folder import NOT_REGULAR, OUTSIDE, Entry

# Never opened: a process id would pass for a count from lsof, and a note may quote a tool.
_NOT_A_MEASUREMENT = re.compile(
    r"(?:^|[^a-z])(?:readme|notes?|licen[cs]e|todo|makefile|exit_?(?:code|status))(?![a-z])"
    r"|\.(?:md|rst|sh|py|js|lua|jmx|ipynb|conf|cfg|ini|toml|ya?ml|pem|crt|key|html?|pdf|png|svg"
    r"|jpe?g|mp4|docx?|pcap(?:ng)?|s?qlog|pid)$|^perf\.data|^(?:server.?)?pid(?:\.txt)?$"
)
_TOOL_NAME = re.compile(
    r"(?<![a-z])(?:(?P<probe>perf|pmap|lsof|proc)|client|requests|h2load|wrk|hey|oha|k6|vegeta"
    r"|curl|ab|jmeter|locust|browsertime|har|jtl)(?![a-z])"
)
_ERROR_STREAM_NAME = re.compile(r"(?:^|[^a-z])(?:err|errors?|stderr)(?![a-z])")
_LOG_NAME = re.compile(r"(?:^|[^a-z])(?:logs?|server|stdout|nohup)(?![a-z])")

State = Literal[
    "read",  # a measurement
    "bad",  # it fails its run
    "doubted",  # not used, which the run's warnings say
    "aside",  # not used, and not worth a word
    "unknown",  # empty or foreign, until `judge_unknown_files` has given it one of the above
]


@dataclass(frozen=True)
class Job:
    """One run's files: all that a worker needs, on this machine or another."""

    root: str
    entries: list[Entry]
    duration_s: float | None
    columns: Columns


@dataclass(frozen=True)
class RunFile:
    """What a file was taken for. `name` is its path in the study."""

    name: str
    state: State
    reading: Reading | None = None
    cause: str = ""
    line: int | None = None
    part: int = 0  # which of the file's runs, from 1, if it holds several
    load: dict[str, Any] = field(default_factory=dict)  # as `Part.load`

    @property
    def base_name(self) -> str:
        """The name without its folders."""
        return self.name.rpartition("/")[2]

    @property
    def fault(self) -> str:
        """What is wrong with the file, as `name:line: cause`."""
        return str(DataError(self.cause, self.name, self.line))


def read_jobs(jobs: Sequence[Job]) -> list[list[RunFile]]:
    """Return each run's files, read. A fault in a file is part of the answer, not an exception."""
    return [_read_job(job) for job in jobs]


def is_named_as_no_measurement(name: str) -> bool:
    """Return whether the name alone shows a note, a script, a picture or the like."""
    return bool(_NOT_A_MEASUREMENT.search(_plain_name(name)))


def is_passed_over(entry: Entry, job: Job) -> bool:
    """Return whether a file is left unopened for its name. A run's only file never is."""
    if len(job.entries) < 2:
        return False
    names = [other.name for other in job.entries]
    return is_named_as_no_measurement(entry.name) or bool(companions_among([entry.name], names))


def judge_unknown_files(runs: list[list[RunFile]]) -> list[list[RunFile]]:
    """Return the runs' files, having decided which unknown ones stand in place of a measurement."""
    names_read = {_plain_name(file.name) for run in runs for file in run if file.state == "read"}
    judged = []
    for run in runs:
        kinds_read = {file.reading.kind for file in run if file.reading}
        files = [_judged(file, names_read, kinds_read) for file in run]
        if not any(file.state in ("read", "bad") for file in files):
            files = _blamed_for_empty_run(files)
        judged.append(files)
    return judged


def describe_files(files: Iterable[RunFile]) -> dict[str, str]:
    """Return what each file was taken for, in words, by its name."""
    descriptions = {}
    for file in files:
        name = f"{file.name}#{file.part}" if file.part else file.name
        if file.reading is None:
            descriptions[name] = "bad" if file.state == "bad" else "not a measurement"
        elif file.reading.tool.startswith(file.reading.kind):
            descriptions[name] = file.reading.tool
        else:
            descriptions[name] = f"{file.reading.tool} ({file.reading.kind})"
    return descriptions


def _judged(file: RunFile, names_read: set[str], kinds_read: Collection[str]) -> RunFile:
    """Return an unknown file in the state that its name suggests, and any other as it is."""
    if file.state != "unknown":
        return file
    name = _plain_name(file.name)
    if name in names_read:  # in another run, a file of this name is a measurement
        return replace(file, state="bad")
    if _ERROR_STREAM_NAME.search(name):
        return replace(file, state="aside")
    if tool := _TOOL_NAME.search(name):
        kind = tool["probe"] or "client"
        return replace(file, state="doubted" if kind in kinds_read else "bad")
    return replace(file, state="aside" if _LOG_NAME.search(name) else "doubted")


def _blamed_for_empty_run(files: list[RunFile]) -> list[RunFile]:
    """Return the files of a run without a measurement: those that were opened are bad, or all."""
    if any(file.cause for file in files):
        return [replace(file, state="bad") if file.cause else file for file in files]
    return [replace(file, state="bad", cause="the run holds no measurement") for file in files]


def _read_job(job: Job) -> list[RunFile]:
    files = [file for entry in job.entries for file in _read_entry(job, entry)]
    return [_as_sample_table(file, job) if file.state == "unknown" else file for file in files]


def _as_sample_table(file: RunFile, job: Job) -> RunFile:
    """Return a file of no known tool as a table of samples, or else as it is."""
    from analysis.runs.tables import sample_table  # a tool's file is read without pandas

    source = Source(Path(job.root, file.name), encoding=job.columns.encoding)
    table = sample_table.sample_table_in(source, job.columns)
    if table is None:
        return file
    try:
        return RunFile(file.name, "read", sample_table.read_sample_table(table, job.columns))
    except DataError as fault:
        return RunFile(file.name, "bad", cause=fault.cause, line=fault.line)


def _read_entry(job: Job, entry: Entry) -> list[RunFile]:
    """Return the file, once for each run that it holds."""
    if entry.refusal != OUTSIDE and is_passed_over(entry, job):
        return [RunFile(entry.name, "aside")]
    if entry.refusal:
        state: State = "unknown" if entry.refusal == NOT_REGULAR else "bad"
        return [RunFile(entry.name, state, cause=entry.refusal, line=entry.line)]
    source = Source(Path(job.root, entry.name), encoding=job.columns.encoding)
    try:
        summaries = parts(source)
    except DataError as fault:
        return [_unreadable(entry.name, fault, source, job)]
    if not summaries:
        try:
            return [_read_source(entry.name, source, job)]
        except SeveralTests as several:
            return _read_tests(entry.name, source, job, several.tests)
    if len(summaries) == 1:
        return [_read_source(entry.name, summaries[0], job)]
    files = []
    for number, summary in enumerate(summaries, 1):
        file = replace(_read_source(entry.name, summary, job), part=number)
        if file.state == "unknown":  # among other runs, it is a run that was cut
            file = replace(file, state="bad", line=summary.line)
        files.append(file)
    return files


def _read_tests(name: str, log: Source, job: Job, tests: Sequence[str]) -> list[RunFile]:
    """Return a log once for each test that it names. Names such as `run 2` are repetitions."""
    files = []
    for number, test in enumerate(tests, 1):
        log.test = test
        load = {"test": without_counters(test), "warm_up": announces_warm_up(test)}
        files.append(replace(_read_source(name, log, job), part=number, load=load))
    return files


def _read_source(name: str, source: Source, job: Job) -> RunFile:
    load = source.load if isinstance(source, Part) else {}
    try:
        return RunFile(name, "read", _reading(source, job), load=load)
    except SeveralTests:
        raise
    except DataError as fault:
        return replace(_unreadable(name, fault, source, job), load=load)


def _unreadable(name: str, fault: DataError, source: Source, job: Job) -> RunFile:
    is_unknown = isinstance(fault, readers.ForeignFile) or _is_blank(source)
    cause = fault.cause.replace(job.root, ".")
    return RunFile(name, "unknown" if is_unknown else "bad", cause=cause, line=fault.line)


def _reading(source: Source, job: Job) -> Reading:
    """Return what a file says. A log that `columns` fits is read so, even if a reader knows it."""
    missing = []
    if job.columns.describes_requests:
        missing = _missing_columns(source, job.columns)
        if not missing:
            return _read_mapped_log(source, job)
    try:
        reading = readers.reading_of(source, job.duration_s)
    except readers.ForeignFile:
        summary = _summary_table(source, job)
        if summary:
            return summary
        if not missing:
            raise
        cause = f"no column {', '.join(missing)}, which the columns option names"
        raise readers.ForeignFile(cause, source.path) from None
    if isinstance(source, Part) or not hides_a_run(source):
        return reading
    text = "a load generator's summary in the same file was not read; give it a file of its own"
    return reading.with_warnings(Doubt(text, "file"))


def _summary_table(source: Source, job: Job) -> Reading | None:
    from analysis.runs.tables.one_row import read_summary  # a tool's file is read without pandas

    return read_summary(source, job.columns)


def _read_mapped_log(source: Source, job: Job) -> Reading:
    from analysis.readers.requests import mapped, reduce  # a probe's file is read without polars

    return reduce(mapped.mapped_log(source, job.columns), job.duration_s)


def _missing_columns(source: Source, columns: Columns) -> list[str]:
    """Return the columns that a log of requests lacks to be read through `columns`."""
    wanted = [entry.theirs for entry in columns.mapped if entry.ours in REQUEST_FIELDS]
    wanted += [rule.column for rule in columns.failed]
    try:
        _, _, headings = find_header(source, wanted)
    except DataError:
        return wanted
    found = {column_name(heading) for heading in headings}
    return [name for name in wanted if name not in found]


def _is_blank(source: Source) -> bool:
    try:
        return not source.head.strip()
    except DataError:
        return False


def _plain_name(name: str) -> str:
    """Return `perf.txt` for `a/Perf.txt.gz`."""
    return name.rpartition("/")[2].lower().removesuffix(".gz")
