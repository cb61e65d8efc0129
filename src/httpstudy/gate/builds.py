"""Building each checkout, and telling whether a build is still the one that was measured."""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.plan import Plan
from httpstudy.testbed.plan.masking import literal_secrets
from httpstudy.testbed.servers.command import Command
from httpstudy.testbed.system.neutral import neutral_message
from httpstudy.testbed.system.processes import contained
from httpstudy.testbed.system.programs import find_program
from httpstudy.testbed.system.templates import fill, hide, variables_in

_SCRIPTS = {".py", ".js", ".mjs", ".ts", ".rb", ".php", ".lua", ".jar", ".dll", ".wasm"}
_SHOWN_LINES, _SHOWN_LINE_LENGTH = 20, 300


def build_fault(plan: Plan, conditions: Sequence[Condition], checkout: Path) -> str:
    """Run the build of each of these servers in the checkout, and return how one failed, if any."""
    servers = [plan.server_of(condition) for condition in conditions]
    builds = {
        tuple(each.build): each for each in servers if isinstance(each, Command) and each.build
    }
    for templates, server in builds.items():
        fault = _run([fill(item, server.values) for item in templates], checkout)
        if fault:
            hidden = hide(fault, variables_in(*templates), literal_secrets(plan.content))
            return neutral_message(hidden.replace(str(checkout), "{checkout}"))
    return ""


def _run(argv: list[str], checkout: Path) -> str:
    """Return how the command failed, with the end of its output. It leaves no daemon behind."""

    def work(scratch: Path) -> str:
        log = scratch / "build.log"
        try:
            with log.open("wb") as stream:
                status = subprocess.call(
                    argv, cwd=checkout, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream
                )
        except OSError as error:
            return f"{argv[0]} could not be started: {error.strerror}"
        if status == 0:
            return ""
        said = log.read_text("utf-8", errors="replace").splitlines()[-_SHOWN_LINES:]
        shown = [f"    {line[:_SHOWN_LINE_LENGTH]}" for line in said]
        return "\n".join([f"{argv[0]} exited with status {status}", *shown])

    return contained(work)


def fingerprint(plan: Plan, conditions: Sequence[Condition]) -> str:
    """Return a digest of the servers' versions, and of the programs and scripts that they name."""
    servers = [plan.server_of(condition) for condition in conditions]
    digest = hashlib.sha256(repr([server.version() for server in servers]).encode())
    commands = [server for server in servers if isinstance(server, Command)]
    for path in sorted({path for command in commands for path in _code_files(command)}):
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _code_files(server: Command) -> Iterator[Path]:
    """Yield the programs and scripts in a command. Its other files may be logs or databases."""
    program, *arguments = server.known_items()
    for item in (find_program(program) or program, *arguments):
        path = Path(item)
        is_code = path.suffix in _SCRIPTS or os.access(path, os.X_OK)
        if is_code and os.access(path, os.R_OK) and path.is_file():
            yield path
