"""Taking the runs of a plan that a study still lacks."""

import datetime
from collections.abc import Iterator
from dataclasses import replace

from httpstudy.testbed.conditions import USERS
from httpstudy.testbed.links.calibration import calibrate
from httpstudy.testbed.loads import LOADS
from httpstudy.testbed.machine import Machine
from httpstudy.testbed.neutral import neutral_message, neutral_paths
from httpstudy.testbed.run import take_run
from httpstudy.testbed.schedule import Slot, schedule
from httpstudy.testbed.stage import Recording
from httpstudy.testbed.store import Store


def remaining(store: Store, retry_failed: bool) -> list[Slot]:
    return [
        slot
        for slot in schedule(store.plan, store.seed)
        if slot.run not in store.rows or (retry_failed and store.rows[slot.run]["failure"])
    ]


def measure(store: Store, slots: list[Slot], machine: Machine) -> Iterator[tuple[Slot, str]]:
    """Take and store each run, then yield it with its failure, if any."""
    servers = store.plan.servers
    versions = {name: neutral_message(server.version()) for name, server in servers.items()}
    facts = machine.describe()
    sitting = {"started_at": _now(), **facts, "server_versions": versions}
    networks = {str(slot.condition.factors["network"]) for slot in slots if slot.condition.link}
    links = {
        name: calibrate(link, machine.netem, machine.relay_cpus, machine.probe_cpus)
        for name, link in store.plan.links.items()
        if name in networks
    }
    if links:
        modes = sorted({slot.condition.mode for slot in slots} & set(LOADS))
        clients = {mode: version for mode in modes if (version := LOADS[mode].version())}
        sitting |= {"client_versions": clients, "links": links}
    store.begin(sitting)
    for slot in slots:
        # Within a repetition every condition has the same users, so runs can be compared in pairs.
        condition = replace(slot.condition, seed=store.seed + slot.repetition)
        started_at = _now()
        recording = take_run(condition, servers[condition.server], machine)
        factors = {name: neutral_paths(str(level)) for name, level in condition.factors.items()}
        if not recording.failure:
            load = ("connections", "file_size_kb", *(("network", "site") if condition.link else ()))
            load += ("users", "policy") if condition.mode == USERS else ()
            configured = {name: level for name, level in factors.items() if name not in load}
            store.note_setup({"factors": configured, **recording.setup})
        row = {
            **factors,
            **_run_facts(slot, recording),
            "started_at": started_at,
            "machine": str(facts["machine"]),
            "server_version": versions[condition.server],
            "server_cores": str(len(machine.server_cpus)),
        }
        if condition.link:
            row |= _link_facts(slot, links[factors["network"]]["fault"], recording)
        store.add_run(row, recording.files)
        yield slot, recording.failure


def _run_facts(slot: Slot, recording: Recording) -> dict[str, str]:
    condition = slot.condition
    return {
        "run": slot.run,
        "scenario": condition.scenario,
        "repetition": str(slot.repetition),
        **{name: f"{seconds:g}" for name, seconds in recording.times.items()},
        "client_cores": str(recording.client_cores),
        "failure": recording.failure,
    }


def _link_facts(slot: Slot, calibration_fault: str, recording: Recording) -> dict[str, str]:
    link, website = slot.condition.link, slot.condition.website
    assert link
    return {
        "link_rtt_ms": f"{link.rtt_ms:g}",
        "link_down_mbit_per_s": f"{link.down_mbit_per_s:g}" if link.down_mbit_per_s else "",
        "link_loss_percent": f"{link.down_loss_percent:g}",
        "link_fault": "; ".join(filter(None, (calibration_fault, recording.link_fault))),
        "site_kind": website.label if website else "",
    }


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
