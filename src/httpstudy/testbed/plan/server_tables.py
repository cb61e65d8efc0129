"""The `[servers.NAME]` tables: a command that starts a server, or the url of one that runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, ValidationInfo

from httpstudy.testbed.plan import checks
from httpstudy.testbed.plan.faults import Fault
from httpstudy.testbed.plan.migration import Document
from httpstudy.testbed.plan.schema import Argv, Environment, Table, refuse_reserved
from httpstudy.testbed.servers import BUILT_IN
from httpstudy.testbed.servers.base import Server
from httpstudy.testbed.servers.command import CHECKOUT, Command, Running
from httpstudy.testbed.system.templates import placeholders_in, variables_in

_HIGHEST_PID = 2**22  # that Linux can give


def _trust(value: Any, info: ValidationInfo[Path]) -> str | Path:
    if isinstance(value, str) and value.lower() in ("system", "any"):
        return value.lower()
    try:
        return checks.existing_file(value, plan_dir=info.context)
    except ValueError:
        raise checks.expected('"system", "any" or a file of certificates', value) from None


def _pid(value: Any) -> str:
    if not isinstance(value, str):
        return str(checks.whole_number(1, _HIGHEST_PID)(value))
    if variables_in(checks.template(value)):
        raise ValueError("a study shows the pid, so give the number or a file that holds it")
    return value


def _build(value: Any) -> list[str]:
    argv = checks.command(value)
    if placeholders_in(*argv) - {CHECKOUT, "plan_dir"}:
        raise ValueError("a build serves every run, so it takes only {checkout} and {plan_dir}")
    return argv


Trust = Annotated[Path | Literal["testbed", "system", "any"], PlainValidator(_trust)]


class CommandTable(Table):
    command: Argv
    build: Annotated[list[str], PlainValidator(_build)] = []
    env: Environment = {}
    version: Argv = []
    trust: Trust = "testbed"


class UrlTable(Table):
    url: Annotated[str, PlainValidator(checks.template)]
    pid: Annotated[str, PlainValidator(_pid)] = ""
    version: Argv = []
    trust: Trust = "system"


def read_servers(document: Document, plan_dir: Path) -> dict[str, Server]:
    """Return the built-in servers and the plan's own, which replace any of the same name."""
    servers = dict(BUILT_IN)
    for name, written in document.servers.items():
        servers[name] = _server(written, plan_dir, "servers", name)
        refuse_reserved(servers[name].controls - document.own_factors[name], "servers", name)
    return servers


def _server(written: dict[str, Any], plan_dir: Path, *place: str) -> Server:
    if "url" in written and "command" in written:
        raise Fault("give a command to start it, or the url of one that runs", *place)
    table: UrlTable | CommandTable
    server: Server
    if "url" in written:
        table = UrlTable.read(written, *place, plan_dir=plan_dir)
        server = Running(table.url, table.pid, table.version, plan_dir)
    else:
        table = CommandTable.read(written, *place, plan_dir=plan_dir)
        server = Command(table.command, table.env, table.version, plan_dir)
        server.build = table.build
    server.trust = table.trust
    return server
