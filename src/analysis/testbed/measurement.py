"""Taking the runs of a plan that a study still lacks."""

import datetime
from collections.abc import Iterator

from analysis.testbed.machine import Machine
from analysis.testbed.neutral import neutral_message, neutral_paths
from analysis.testbed.run import Recording, take_run
from analysis.testbed.schedule import Slot, schedule
from analysis.testbed.store import Store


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
    store.begin({"started_at": _now(), **facts, "server_versions": versions})
    for slot in slots:
        condition, started_at = slot.condition, _now()
        recording = take_run(condition, servers[condition.server], machine)
        factors = {name: neutral_paths(str(level)) for name, level in condition.factors.items()}
        if not recording.failure:
            load = ("connections", "file_size_kb")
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


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
