"""The `[clients.NAME]` tables: load generators that are started by a command."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator

from httpstudy.testbed.clients.command import ClientCommand
from httpstudy.testbed.plan import checks, keys
from httpstudy.testbed.plan.faults import Fault
from httpstudy.testbed.plan.schema import Argv, Environment, Table, refuse_reserved
from httpstudy.testbed.system.templates import placeholders_in

SHIPPED_CLIENTS = Path(__file__).parents[1] / "clients" / "clients.toml"


def _groups(value: Any) -> list[list[str]]:
    """Return a command as groups of items. A nested list stands or falls as one."""
    if not isinstance(value, list) or not value:
        raise checks.expected('a list such as ["program", "{url}"]', value)
    return [checks.command(checks.as_list(item)) for item in value]


def _true_or_false(value: Any) -> bool:
    if not isinstance(value, bool):
        raise checks.expected("true or false", value)
    return value


_protocols = checks.levels(keys.FACTORS["protocol"])


class ClientTable(Table):
    command: Annotated[list[list[str]], PlainValidator(_groups)]
    env: Environment = {}
    version: Argv = []
    protocols: Annotated[list[str], PlainValidator(_protocols)] = list(ClientCommand.protocols)
    lists_statuses: Annotated[bool, PlainValidator(_true_or_false)] = False
    waits_for_replies: Annotated[bool, PlainValidator(_true_or_false)] = False


@cache
def shipped_client_tables() -> dict[str, dict[str, Any]]:
    """Return the tables of the clients that every plan may name."""
    return dict(tomllib.loads(SHIPPED_CLIENTS.read_text("utf-8"))["clients"])


def shipped_clients() -> dict[str, ClientCommand]:
    """Return the clients that every plan may name."""
    return read_clients(shipped_client_tables(), SHIPPED_CLIENTS.parent)


def read_clients(tables: dict[str, dict[str, Any]], plan_dir: Path) -> dict[str, ClientCommand]:
    """Return the clients that these tables define, by name."""
    return {name: _client(written, plan_dir, "clients", name) for name, written in tables.items()}


def _client(written: dict[str, Any], plan_dir: Path, *place: str) -> ClientCommand:
    table = ClientTable.read(written, *place)
    client = ClientCommand(
        table.command,
        table.env,
        table.version,
        table.protocols,
        plan_dir,
        lists_statuses=table.lists_statuses,
        waits_for_replies=table.waits_for_replies,
    )
    if "url" not in client.named and "port" not in client.named:
        raise Fault("names neither {url} nor {port}, so it would miss the server", *place)
    known_before_a_run = client.controls | {"plan_dir"}
    if not placeholders_in(*table.command[0]) <= known_before_a_run:
        raise Fault("must begin with its program", *place, "command")
    refuse_reserved(client.controls, *place)
    return client
