"""Reading a plan's file, and refusing a faulty one before anything starts."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from analysis.errors import DataError
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.plan.checkouts import with_checkouts, working_tree
from httpstudy.testbed.plan.client_tables import read_clients, shipped_clients
from httpstudy.testbed.plan.crossing import all_conditions
from httpstudy.testbed.plan.faults import Fault
from httpstudy.testbed.plan.masking import refuse_masks
from httpstudy.testbed.plan.migration import migrate, with_format
from httpstudy.testbed.plan.model import Plan
from httpstudy.testbed.plan.network_tables import read_networks
from httpstudy.testbed.plan.request_tables import read_requests
from httpstudy.testbed.plan.scenarios import Known
from httpstudy.testbed.plan.schema import StudySettings
from httpstudy.testbed.plan.server_tables import read_servers
from httpstudy.testbed.plan.site_tables import read_sites

MOST_BYTES = 1_000_000
SHIPPED = Path(__file__).parents[1] / "plans"


def load_plan(name: str, checkouts: Mapping[object, Path] | None = None) -> Plan:
    """Return the plan in a file, or the shipped plan of that name.

    `checkouts` are the folders that `{checkout}` stands for, by their names in runs.csv.
    A faulty plan raises a DataError that gives the file, the line, the key and the cause.
    """
    path = _locate(name)
    with path.open("rb") as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise DataError("a plan may be at most 1 MB", path)
    try:
        text = content.decode("utf-8-sig")
        parsed = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"not a TOML file in UTF-8: {error}", path) from None
    try:
        return _plan(path, text, parsed, checkouts)
    except Fault as fault:
        raise DataError(fault.cause, path, fault.line_in(text)) from None


def _locate(name: str) -> Path:
    path = Path(name)
    shipped = sorted(plan.stem for plan in SHIPPED.glob("*.toml"))
    if name in shipped and not path.is_file():
        return SHIPPED / f"{name}.toml"
    if not path.exists():
        raise DataError(f"no such plan; the shipped ones are {', '.join(shipped)}", name)
    return path


def _plan(
    path: Path, text: str, parsed: dict[str, Any], checkouts: Mapping[object, Path] | None
) -> Plan:
    document = migrate(parsed)
    refuse_masks(parsed)
    plan_dir = path.parent.resolve()
    settings = StudySettings.read(document.settings)
    known = Known(
        servers=read_servers(document, plan_dir),
        requests=read_requests(document.requests, plan_dir),
        clients=shipped_clients() | read_clients(document.clients, plan_dir),
        networks=read_networks(document.networks),
        websites=read_sites(document.sites, plan_dir),
        host=settings.host,
        own_factors=document.own_factors,
        shared_names=document.shared_names,
    )
    document = with_checkouts(document, known.servers, checkouts or working_tree(plan_dir))
    conditions = all_conditions(document, known, settings.repetitions)
    loopback = _loopback(settings, conditions)
    _check_optional_servers(settings, conditions)
    return Plan(
        path=path,
        text=with_format(text, parsed),
        content={key: value for key, value in parsed.items() if key != "format"},
        conditions=conditions,
        servers={condition.server: known.servers[condition.server] for condition in conditions},
        clients=known.clients,
        repetitions=settings.repetitions,
        seed=settings.seed,
        server_cores=settings.server_cores,
        client_cores=settings.client_cores,
        loopback=loopback,
        host=settings.host,
        optional_servers=settings.optional_servers,
    )


def _loopback(settings: StudySettings, conditions: list[Condition]) -> str:
    """Return `private` or `host`. An address of this machine exists only on the host's network."""
    has_address = "host" in settings.model_fields_set
    loopback = "host" if has_address else settings.loopback
    if loopback == "host" and any(condition.link for condition in conditions):
        key = "host" if has_address else "loopback"
        raise Fault("a network needs namespaces, so it cannot be host", key)
    return loopback


def _check_optional_servers(settings: StudySettings, conditions: list[Condition]) -> None:
    optional = set(settings.optional_servers)
    used = {condition.server for condition in conditions}
    searched = {condition.server for condition in conditions if condition.search}
    if optional == used or not optional <= used - searched:
        cause = "expected some of the plan's servers, but not all, and none that a search needs"
        raise Fault(cause, "optional_servers")
