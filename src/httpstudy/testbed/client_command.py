"""A load generator that a plan names by its command. Its output is the run's file."""

import itertools
import math
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic
from urllib.parse import urlsplit

from httpstudy.testbed.client import Target, negotiated
from httpstudy.testbed.conditions import FIXED_RATE, Condition, RunFailed
from httpstudy.testbed.generator import Generator
from httpstudy.testbed.neutral import neutral_paths
from httpstudy.testbed.processes import Child
from httpstudy.testbed.servers.base import find_program, version_from
from httpstudy.testbed.stage import START_TIMEOUT_S, Stage
from httpstudy.testbed.templates import fill, placeholders_in, variables_in

PLACEHOLDERS = frozenset(
    "url host port method body_file header expect_status connections threads duration_s timeout_s "
    f"protocol http_version alpn if_h1 {FIXED_RATE} cert output plan_dir".split()
)
MOST_OUTPUT_BYTES = 2**30
_SSH_OPTION_WITH_VALUE = re.compile(r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]")
_CLOSED_QUOTES = re.compile(r"""(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*""", re.DOTALL)

Values = Mapping[str, Sequence[object]]


class ClientCommand(Generator):
    """`items` are groups of templates. A group stands once for each value of its placeholders."""

    def __init__(
        self,
        items: list[list[str]],
        env: dict[str, str],
        version_argv: list[str],
        protocols: Sequence[str],
        plan_dir: Path,
    ) -> None:
        self.items, self.env, self.version_argv, self.plan_dir = items, env, version_argv, plan_dir
        templates = [*itertools.chain(*items), *env.values()]
        self.named, self.variables = placeholders_in(*templates), variables_in(*templates)
        self.controls = self.named - PLACEHOLDERS
        self.needs = ("connections", "file_size_kb", *sorted(self.controls))
        self.options = ("client", "scheme", "request", *(self.named & {FIXED_RATE}))
        self.protocols = tuple(protocols)

    def obstacle(self, condition: Condition | None) -> tuple[str, str] | None:
        values = {**(condition.factors if condition else {}), "plan_dir": self.plan_dir}
        template = self.items[0][0]
        if placeholders_in(template) <= values.keys() and not find_program(fill(template, values)):
            return f"{template} is not on PATH", "install it, or correct the client's command"
        return None

    def version(self) -> str:
        return version_from(self.version_argv, {"plan_dir": self.plan_dir})

    def expected_s(self, condition: Condition) -> float:
        return 0.5 + math.ceil(condition.warmup_s) + math.ceil(condition.duration_s)

    def record(self, stage: Stage) -> None:
        condition, recording = stage.condition, stage.recording
        stage.furnish()
        stage.start_server()
        stage.sample("pmap", "lsof")
        target = stage.main_target()
        with stage.as_client():  # few tools can tell a wrong status or protocol
            recording.setup["negotiated"] = negotiated(target, strict=True)
        recording.setup["client"] = list(map(neutral_paths, itertools.chain(*self.items)))
        warmup_s, duration_s = math.ceil(condition.warmup_s), math.ceil(condition.duration_s)
        for seconds in (warmup_s, duration_s)[not warmup_s :]:
            stage.meet()
            output, recording.files["proc.txt"] = self._run(stage, target, seconds)
        if output.stat().st_size > MOST_OUTPUT_BYTES:
            raise RunFailed("the client's output is over 1 GiB; have it write a summary")
        recording.output = output.read_text("utf-8-sig", errors="replace")
        recording.facts = {"warmup_s": warmup_s}

    def _run(self, stage: Stage, target: Target, seconds: int) -> tuple[Path, str]:
        """The file that the command wrote, and the snapshots of /proc around it."""
        output, log = stage.scratch / "client.out", stage.scratch / "client.log"
        output.write_bytes(b"")
        values = {**self._values(stage, target), "duration_s": [seconds], "output": [output]}
        program, *arguments = self._argv(values)
        env = {name: text for name, text in os.environ.items() if name[-6:].lower() != "_proxy"}
        for name, template in self.env.items():
            env.pop(name, None)
            if texts := [fill(template, each) for each in _choices([template], values)]:
                env[name] = "\n".join(texts)

        def be_client(channel: Connection) -> None:
            stage.become_client(stage.client_cpus)
            channel.recv()
            with log.open("wb") as said, output.open("ab") as kept:
                streams = subprocess.DEVNULL, said if "output" in self.named else kept, said
                try:
                    status = subprocess.call(
                        [find_program(program) or program, *arguments],
                        stdin=streams[0], stdout=streams[1], stderr=streams[2],
                        cwd=stage.scratch, env=env,
                    )  # fmt: skip
                except OSError as error:
                    raise RunFailed(f"the client could not be started: {error}") from None
            channel.send(status)
            channel.recv()  # stay, so that /proc still shows the command's CPU time

        client = Child(be_client)
        watched = [] if _is_ssh(program) else [client.pid]  # ssh's CPU is not the generator's
        snapshots, began = stage.snapshots(watched), monotonic()
        snapshots.take(began)
        client.tell("go")
        for _ in range(seconds - 1):
            stage.watch_until(monotonic() + 1)
            stage.sample("pmap")
        if seconds > 1:
            stage.sample("lsof")
        deadline = began + seconds + stage.condition.timeout_s + START_TIMEOUT_S
        (status,) = stage.hear([client], deadline)
        snapshots.take(began)
        client.tell("stop")
        with suppress(ChildProcessError):
            client.result()
        if status or not output.stat().st_size:
            how = f"exited with status {status}" if status else "wrote nothing"
            raise RunFailed(f"the client {how}; see client.log")
        return output, snapshots.report()

    def _values(self, stage: Stage, target: Target) -> Values:
        condition, request, url = stage.condition, target.request, urlsplit(target.url)
        body_file = stage.scratch / "body"
        body_file.write_bytes(request.body or b"")
        plain = url.scheme == "http"
        cores = range(1, len(stage.client_cpus) + 1)  # wrk drops connections that do not divide
        single = {
            **condition.factors,
            "url": target.url,
            "host": url.hostname,
            "port": url.port or (80 if plain else 443),
            "method": request.method,
            "body_file": body_file if request.body else None,
            "expect_status": ",".join(map(str, request.expect_status)) or None,
            "threads": max(n for n in cores if condition.connections % n == 0),
            "timeout_s": math.ceil(condition.timeout_s),
            "if_h1": "" if target.protocol == "h1.1" else None,
            "http_version": target.protocol[1:],
            "alpn": {"h1.1": "http/1.1", "h2": "h2" + "c" * plain}.get(target.protocol, "h3"),
            FIXED_RATE: condition.factors.get(FIXED_RATE),
            "cert": target.certificate,
            "plan_dir": self.plan_dir,
        }
        values = {name: [] if value is None else [value] for name, value in single.items()}
        empty = ["Content-Length: 0"] * (request.body == b"")  # h2load refuses an empty file
        return {**values, "header": [*request.header_lines, *empty]}

    def _argv(self, values: Values) -> list[str]:
        """ssh hands its command to a shell, so what follows the destination is quoted."""
        filled = [
            (t, each) for group in self.items for each in _choices(group, values) for t in group
        ]
        argv = list(itertools.starmap(fill, filled))
        if not _is_ssh(argv[0]):
            return argv
        start, seen = 1, False
        while start < len(argv) and not (seen and argv[start][:1] != "-"):
            seen |= argv[start][:1] != "-"
            start += 2 if _SSH_OPTION_WITH_VALUE.fullmatch(argv[start]) else 1
        if start == len(argv) - 1:  # one item is a line for that shell, but its values are text
            return [*argv[:start], _shell_line(*filled[start])]
        return [*argv[:start], *map(shlex.quote, argv[start:])]


def _is_ssh(program: str) -> bool:
    return Path(program).name == "ssh"


def _shell_line(template: str, values: Mapping[str, object]) -> str:
    """Each value is quoted, outside any quotes that the template has put around it."""
    line, *pieces = fill(template, values, lambda value: f"\0{value}\0").split("\0")
    for value, text in zip(pieces[::2], pieces[1::2], strict=True):
        still_open = _CLOSED_QUOTES.sub("", line, count=1)[:1]
        line += still_open + shlex.quote(value) + still_open + text
    return line


def _choices(group: Sequence[str], values: Values) -> Iterator[dict[str, object]]:
    names = sorted(placeholders_in(*group))
    for chosen in itertools.product(*(values[name] for name in names)):
        yield dict(zip(names, chosen, strict=True))
