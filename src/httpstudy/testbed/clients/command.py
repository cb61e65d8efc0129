"""A load generator that a plan names by its command. Its output is the run's file."""

import math
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic

from analysis.readers.terms import TERMS_FILE, Terms
from analysis.secrets import masked_arguments
from httpstudy.testbed.clients.generator import Generator, Obstacle
from httpstudy.testbed.clients.handshake import negotiated
from httpstudy.testbed.clients.placeholders import (
    PLACEHOLDERS,
    filled_argv,
    filled_environment,
    run_values,
)
from httpstudy.testbed.clients.ssh import is_ssh
from httpstudy.testbed.clients.target import Target, main_target
from httpstudy.testbed.conditions.condition import FIXED_RATE, Condition
from httpstudy.testbed.stage.stage import START_TIMEOUT_S, Stage
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.neutral import neutral_paths
from httpstudy.testbed.system.processes import Child
from httpstudy.testbed.system.programs import find_program, version_from
from httpstudy.testbed.system.templates import fill, placeholders_in, variables_in

OUTPUT, REQUEST_LOG = "client.txt", "requests.txt"  # their names in a run's folder
MOST_OUTPUT_BYTES = 2**30
_OVERHEAD_S = 0.5
_ANY_SUCCESS = tuple(range(200, 300))


class ClientCommand(Generator):
    """`items` are groups of templates. A group stands once for each value of its placeholders.

    With `lists_statuses`, its files give each reply's status, so loading can judge them. With
    `waits_for_replies`, it sends for `{duration_s}`, and then waits for what is still under way.
    """

    def __init__(
        self,
        items: list[list[str]],
        env: dict[str, str],
        version_argv: list[str],
        protocols: Sequence[str],
        plan_dir: Path,
        *,
        lists_statuses: bool,
        waits_for_replies: bool,
    ) -> None:
        self.lists_statuses = lists_statuses
        self.waits_for_replies = waits_for_replies
        self.items = items
        self.env = env
        self.version_argv = version_argv
        self.protocols = tuple(protocols)
        self.plan_dir = plan_dir
        self._argv_templates = [template for group in items for template in group]
        templates = [*self._argv_templates, *env.values()]
        self.named = placeholders_in(*templates)
        self.variables = variables_in(*templates)
        self.controls = self.named - PLACEHOLDERS  # the factors of its own
        self.needs = ("connections", "file_size_kb", *sorted(self.controls))
        self.options = ("client", "scheme", "request")
        if FIXED_RATE in self.named:
            self.options += (FIXED_RATE,)

    def obstacle(self, condition: Condition | None) -> Obstacle | None:
        factors = condition.factors if condition else {}
        values = {**factors, "plan_dir": self.plan_dir}
        program = self._argv_templates[0]
        if not placeholders_in(program).issubset(values):
            return None  # only a run can tell
        if find_program(fill(program, values)):
            return None
        return Obstacle(f"{program} is not on PATH", "install it, or correct the client's command")

    def version(self) -> str:
        return version_from(self.version_argv, {"plan_dir": self.plan_dir})

    def expected_s(self, condition: Condition) -> float:
        return _OVERHEAD_S + math.ceil(condition.warmup_s) + math.ceil(condition.duration_s)

    def record(self, stage: Stage) -> None:
        recording = stage.recording
        stage.furnish()
        stage.start_server()
        stage.sample("pmap", "lsof")  # the baseline, before any connection
        target = main_target(stage)
        with stage.as_client():  # few tools can tell a wrong status or protocol
            recording.setup["negotiated"] = negotiated(target, strict=True)
        templates = masked_arguments(self._argv_templates)
        recording.setup["client"] = [neutral_paths(template) for template in templates]

        warmup_s = math.ceil(stage.condition.warmup_s)  # the tools take whole seconds
        if warmup_s > 0:
            self._run(stage, target, warmup_s)
        window_s = math.ceil(stage.condition.duration_s)
        self._run(stage, target, window_s)
        recording.outputs[OUTPUT] = _written(stage.scratch / OUTPUT)
        if "request_log" in self.named:
            recording.outputs[REQUEST_LOG] = _written(stage.scratch / REQUEST_LOG)
        terms = Terms(
            expect_status=target.request.expect_status or _ANY_SUCCESS,
            timeout_s=target.timeout_s,
            window_s=window_s if self.waits_for_replies else None,
        )
        recording.files[TERMS_FILE] = terms.as_toml()
        recording.facts = {"warmup_s": warmup_s}

    def _run(self, stage: Stage, target: Target, seconds: int) -> None:
        """Run the command once. It replaces its files, and the run's snapshots of /proc."""
        output, request_log = stage.scratch / OUTPUT, stage.scratch / REQUEST_LOG
        output.write_bytes(b"")
        request_log.write_bytes(b"")
        body_file = stage.scratch / "body"
        body_file.write_bytes(target.request.body or b"")
        values = {
            **run_values(stage, target, body_file, self.plan_dir),
            "duration_s": [seconds],
            "longest_run_s": [seconds + math.ceil(target.timeout_s)],
            "output": [output],
            "request_log": [request_log],
        }
        argv = filled_argv(self.items, values)
        env = filled_environment(self.env, values)

        def be_client(channel: Connection) -> None:
            stage.become_client(stage.client_cpus)
            channel.recv()  # "go"
            channel.send(self._call(argv, env, stage.scratch, output))
            channel.recv()  # stay until "stop", so that /proc still shows the command's CPU time

        # The CPU time of ssh is not the generator's.
        status = _supervise(stage, Child(be_client), seconds, is_local=not is_ssh(argv[0]))
        if status != 0:
            raise RunFailed(f"the client exited with status {status}; see client.log")
        if output.stat().st_size == 0:
            raise RunFailed("the client wrote nothing; see client.log")

    def _call(self, argv: list[str], env: dict[str, str], scratch: Path, output: Path) -> int:
        """Return the command's exit status. What it prints is the output, unless it names that."""
        program, *arguments = argv
        with (scratch / "client.log").open("wb") as log, output.open("ab") as kept:
            try:
                return subprocess.call(
                    [find_program(program) or program, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=log if "output" in self.named else kept,
                    stderr=log,
                    cwd=scratch,
                    env=env,
                )
            except OSError as error:
                raise RunFailed(f"the client could not be started: {error}") from None


def _written(path: Path) -> str:
    if path.stat().st_size > MOST_OUTPUT_BYTES:
        raise RunFailed("the client's output is over 1 GiB; have it write a summary")
    return path.read_text("utf-8-sig", errors="replace")


def _supervise(stage: Stage, client: Child, seconds: int, is_local: bool) -> int:
    """Let the client go, sample the server while it runs, and return its command's exit status."""
    snapshots = stage.snapshots([client.pid] if is_local else [])
    began = monotonic()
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
    stage.recording.files["proc.txt"] = snapshots.report()
    return int(status)
