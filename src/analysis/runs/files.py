"""Reading the files of runs, and telling measurements from whatever lies beside them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from analysis import readers
from analysis.errors import DataError
from analysis.readers.columns import REQUEST_FIELDS, Columns
from analysis.readers.delimited import column_name, find_header
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.split import Part, hides_a_run, parts
from analysis.runs.folder import OUTSIDE, Entry

# Never opened: a process id would pass for a count from lsof, and a note may quote a tool.
_NOT_MEASUREMENT = re.compile(
    r"(?:^|[^a-z])(?:readme|notes?|licen[cs]e|todo|makefile|exit_?(?:code|status))(?![a-z])"
    r"|\.(?:md|rst|sh|py|js|lua|jmx|ipynb|conf|cfg|ini|toml|ya?ml|pem|crt|key|html?|pdf|png|svg"
    r"|jpe?g|mp4|docx?|pcap(?:ng)?|s?qlog|pid)$|^perf\.data|^(?:server.?)?pid(?:\.txt)?$"
)
_TOOL = re.compile(
    r"(?<![a-z])(?:(perf|pmap|lsof|proc)|client|requests|h2load|wrk|hey|oha|k6|vegeta|curl|ab"
    r"|jmeter|locust|browsertime|har|jtl)(?![a-z])"
)
_ERROR_STREAM = re.compile(r"(?:^|[^a-z])(?:err|errors?|stderr)(?![a-z])")
_LOG = re.compile(r"(?:^|[^a-z])(?:logs?|server|stdout|nohup)(?![a-z])")

# "unknown" is empty or foreign, until `judge` has made it "bad", "doubted" or "aside".
State = Literal["read", "bad", "unknown", "doubted", "aside"]


@dataclass(frozen=True)
class Job:
    """One run's files: all that a worker needs, on this machine or another."""

    root: str
    entries: list[Entry]
    duration_s: float | None
    columns: Columns


@dataclass(frozen=True)
class File:
    """What a file was taken for. `name` is its path in the study."""

    name: str
    state: State
    reading: Reading | None = None
    cause: str = ""
    line: int | None = None
    part: int = 0  # which of the file's runs, from 1, if it holds several
    load: dict[str, Any] = field(default_factory=dict)  # as `Part.load`

    @property
    def base(self) -> str:
        """The name without its folders."""
        return self.name.rpartition("/")[2]


def read_jobs(jobs: Sequence[Job]) -> list[list[File]]:
    """Read each run's files. A fault in a file is part of the answer, not an exception."""
    return [[file for entry in job.entries for file in _read(job, entry)] for job in jobs]


def is_beside_the_point(name: str) -> bool:
    """Whether the name alone shows a note, a script, a picture or the like."""
    return bool(_NOT_MEASUREMENT.search(_plain(name)))


def judge(runs: list[list[File]]) -> list[list[File]]:
    """Decide which empty and foreign files stand in place of a measurement."""
    measured = {_plain(file.name) for files in runs for file in files if file.state == "read"}
    judged = []
    for files in runs:
        kinds = {file.reading.kind for file in files if file.reading}
        files = [_judged(f, measured, kinds) if f.state == "unknown" else f for f in files]
        if not any(file.state in ("read", "bad") for file in files):
            opened = any(file.cause for file in files)
            files = [
                replace(file, state="bad", cause=file.cause or "the run holds no measurement")
                if file.cause or not opened
                else file
                for file in files
            ]
        judged.append(files)
    return judged


def _judged(file: File, measured: set[str], kinds: Collection[str]) -> File:
    name = _plain(file.name)
    if name in measured:
        return replace(file, state="bad")
    if _ERROR_STREAM.search(name):
        return replace(file, state="aside")
    if tool := _TOOL.search(name):
        return replace(file, state="doubted" if (tool[1] or "client") in kinds else "bad")
    return replace(file, state="aside" if _LOG.search(name) else "doubted")


def _read(job: Job, entry: Entry) -> list[File]:
    """The file, once for each run that it holds."""
    if len(job.entries) > 1 and entry.refusal != OUTSIDE and is_beside_the_point(entry.name):
        return [File(entry.name, "aside")]
    if entry.refusal:
        state: State = "unknown" if entry.refusal == "not a regular file" else "bad"
        return [File(entry.name, state, cause=entry.refusal, line=entry.line)]
    source = Source(Path(job.root, entry.name), encoding=job.columns.encoding)
    try:
        found = parts(source)
    except DataError as fault:
        return [_faulty(entry.name, fault, source, job)]
    if len(found) < 2:
        return [_file(entry.name, found[0] if found else source, job)]
    files = [_file(entry.name, part, job) for part in found]
    return [
        replace(file, state="bad", line=part.line, part=n)
        if file.state == "unknown"
        else replace(file, part=n)
        for n, (file, part) in enumerate(zip(files, found, strict=True), 1)
    ]


def _file(name: str, source: Source, job: Job) -> File:
    load = source.load if isinstance(source, Part) else {}
    try:
        return File(name, "read", _reading(source, job), load=load)
    except DataError as fault:
        return replace(_faulty(name, fault, source, job), load=load)


def _faulty(name: str, fault: DataError, source: Source, job: Job) -> File:
    unknown = isinstance(fault, readers.ForeignFile) or _is_blank(source)
    cause = fault.cause.replace(job.root, ".")
    return File(name, "unknown" if unknown else "bad", cause=cause, line=fault.line)


def _reading(source: Source, job: Job) -> Reading:
    missing = _missing_columns(source, job.columns) if job.columns.describes_requests else None
    if missing == []:  # the user's word counts, even where a reader would know the file
        from analysis.readers.requests import mapped, reduce

        return reduce(mapped.mapped_log(source, job.columns), job.duration_s)
    try:
        reading: Reading = readers.reader_of(source).read(source, job.duration_s)
    except readers.ForeignFile:
        if not missing:
            raise
        cause = f"no column {', '.join(missing)}, which the columns option names"
        raise readers.ForeignFile(cause, source.path) from None
    if isinstance(source, Part) or not hides_a_run(source):
        return reading
    doubt = "a load generator's summary in the same file was not read; give it a file of its own"
    return replace(reading, warnings=(*reading.warnings, doubt))


def _missing_columns(source: Source, columns: Columns) -> list[str]:
    """The columns that a per-request log would need to be read through `columns`."""
    wanted = [entry.theirs for entry in columns.mapped if entry.ours in REQUEST_FIELDS]
    wanted += [rule.column for rule in columns.failed]
    try:
        found = set(map(column_name, find_header(source, wanted)[2]))
    except DataError:
        return wanted
    return [name for name in wanted if name not in found]


def _is_blank(source: Source) -> bool:
    try:
        return not source.head.strip()
    except DataError:
        return False


def _plain(name: str) -> str:
    return name.rpartition("/")[2].lower().removesuffix(".gz")


def taken_for(files: Iterable[File]) -> dict[str, str]:
    """What each file is, in words."""

    def words(file: File) -> str:
        if file.reading:
            kind, tool = file.reading.kind, file.reading.tool
            return tool if tool.startswith(kind) else f"{tool} ({kind})"
        return "bad" if file.state == "bad" else "not a measurement"

    return {file.name + (f"#{file.part}" if file.part else ""): words(file) for file in files}
