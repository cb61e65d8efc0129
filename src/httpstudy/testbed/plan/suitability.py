"""Refusing a scenario whose keys do not suit each other, before it measures something else."""

from httpstudy.testbed.clients.command import ClientCommand
from httpstudy.testbed.conditions.condition import FIXED_RATE, POLICIES, USERS
from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.plan import keys
from httpstudy.testbed.plan.faults import Fault
from httpstudy.testbed.plan.scenarios import Scenario
from httpstudy.testbed.plan.setups import Setup
from httpstudy.testbed.servers.command import Command, Running


def refuse_unused_certificates(scenario: Scenario) -> None:
    """Raise a Fault unless each server takes some certificate, and each certificate is taken."""
    given = scenario.keys.get("certificate")
    wanted = set(given.value if given else keys.DEFAULTS["certificate"])
    servers = scenario.known.servers
    protocols = scenario.keys["protocol"].value
    offers = {name: servers[name].certificates(protocols) for name in scenario.keys["server"].value}
    left_over = wanted.difference(*offers.values())
    for name, offered in offers.items():
        if left_over or wanted.isdisjoint(offered):
            raise scenario.fault(f"{name} takes only {', '.join(offered)}", "certificate")


def refuse_unsuited(setup: Setup) -> None:
    """Raise a Fault if the server, the client or the request cannot do what the scenario says."""
    _check_protocols(setup)
    if setup.mode == USERS and "policy" in setup.values:
        _check_policies(setup)
    for name in setup.generator.needs:
        if name not in setup.values:
            raise setup.scenario.fault(f"needs {name}, here or at the top")
    if "site" in setup.needs:
        _check_sites(setup)
    if isinstance(setup.server, Command | Running):
        _check_placeholders(setup, setup.server.controls, f"the command of {setup.server_name}")
        _check_link_names(setup)
    if isinstance(setup.server, Running):
        _check_running_server(setup)
    if setup.request:
        _check_placeholders(setup, setup.request.controls, f"the request {setup.request_name}")
    if isinstance(setup.generator, ClientCommand):
        _check_client(setup, setup.generator)


def _check_protocols(setup: Setup) -> None:
    fault, protocols = setup.scenario.fault, setup.values["protocol"]
    unspoken = set(protocols) - set(setup.generator.protocols)
    if unspoken:
        who = f"client {setup.client_name}" if setup.client_name else f"mode {setup.mode}"
        raise fault(f"the {who} cannot speak {min(unspoken)}")
    if "none" in setup.values["certificate"] or "http" in setup.values.get("scheme", ()):
        if "scheme" not in setup.generator.options:
            raise fault(f"the mode {setup.mode} needs TLS")
        if "h3" in protocols:
            raise fault("h3 needs TLS")


def _check_policies(setup: Setup) -> None:
    """Refuse a protocol or a policy that would get no run."""
    protocols, policies = setup.values["protocol"], setup.values["policy"]
    for protocol in protocols:
        if not any(policy in POLICIES[protocol] for policy in policies):
            cause = f"{protocol} needs one of {', '.join(POLICIES[protocol])}"
            raise setup.scenario.fault(cause, "policy")
    for policy in policies:
        if not any(policy in POLICIES[protocol] for protocol in protocols):
            raise setup.scenario.fault(f"{policy} suits none of these protocols", "policy")


def _check_sites(setup: Setup) -> None:
    for name in setup.values["site"]:
        obstacle = setup.server.site_obstacle(setup.scenario.known.websites[name])
        if obstacle:
            raise setup.scenario.fault(obstacle, "site")


def _check_placeholders(setup: Setup, placeholders: frozenset[str], owner: str) -> None:
    for name in sorted(placeholders):
        has_levels = isinstance(setup.values.get(name), list)  # a setting's default has none
        if not has_levels:
            raise setup.scenario.fault(f"gives no value for {{{name}}} in {owner}")


def _check_link_names(setup: Setup) -> None:
    clashing = setup.server.controls.intersection(keys.LINK_FACTORS)
    if setup.has_network and clashing:
        cause = f"with a network, {{{min(clashing)}}} has a meaning of its own; rename that factor"
        raise Fault(cause, "servers", setup.server_name)


def _check_running_server(setup: Setup) -> None:
    fault, name = setup.scenario.fault, setup.server_name
    if "request" not in setup.generator.options or setup.has_network:
        raise fault(f"{name} already runs, so it takes reuse or reconnect, and no network")
    if setup.asks_for("server_share"):
        raise fault(f"{name} already runs, so it cannot be given a server_share")


def _check_client(setup: Setup, client: ClientCommand) -> None:
    """Refuse a load that the client could not be told of, for lack of a placeholder."""
    request = setup.request or Request()
    is_needed = {
        FIXED_RATE: setup.asks_for(FIXED_RATE),
        "method": request.method not in ("GET", "POST"),
        "body_file": bool(request.body),
        "header": any(name != "Content-Type" for name in request.headers),
        "expect_status": any(status >= 400 for status in request.expect_status)
        and not client.lists_statuses,
    }
    for name, needed in is_needed.items():
        if needed and name not in client.named:
            who = f"the client {setup.client_name}"
            raise setup.scenario.fault(f"{who} cannot do that, as its command has no {{{name}}}")
    if request.expect_body:
        _check_expected_body(setup, client, request.expect_body)


def _check_expected_body(setup: Setup, client: ClientCommand, expected: bytes) -> None:
    fault, clients = setup.scenario.fault, setup.scenario.known.clients
    if "expect_body" not in client.named:
        able = [name for name, other in clients.items() if "expect_body" in other.named]
        choices = " or ".join([*able, "the testbed's own client"])
        raise fault(f"the client {setup.client_name} cannot check expect_body; use {choices}")
    if b"\0" in expected:
        raise fault("a command cannot be given an expect_body that holds a null character")
