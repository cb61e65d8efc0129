"""Taking runs into a study."""

import datetime
from dataclasses import replace
from time import monotonic
from typing import Any

from httpstudy.testbed.client_output import with_output_checked
from httpstudy.testbed.conditions.condition import FIXED_RATE, Condition
from httpstudy.testbed.conditions.link import Link
from httpstudy.testbed.links.calibration import calibrate
from httpstudy.testbed.plan.masking import literal_secrets
from httpstudy.testbed.probes.cpu_time import others_cpu_s
from httpstudy.testbed.run import take_runs
from httpstudy.testbed.schedule import Slot
from httpstudy.testbed.servers.command import Running
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.stage.recording import LOGS, Recording
from httpstudy.testbed.store import Row, Store
from httpstudy.testbed.system.neutral import neutral_message

# Levels of these change the load, and not how the server is set up.
_LOAD = ("connections", "file_size_kb", FIXED_RATE, "network", "site", "users", "policy")
_SHOWN_LOG_LINES = 10
_SHOWN_LINE_LENGTH = 300


class Recorder:
    """Takes the runs of one invocation of a command. The study is untouched until the first."""

    def __init__(self, store: Store, machine: Machine) -> None:
        self.store = store
        self.machine = machine
        self._literal_secrets = literal_secrets(store.plan.content)
        self._provenance: dict[str, Any] = {}  # of this invocation; the store writes it

    def take(self, *slots: Slot) -> list[Row]:
        """Take runs, in alternating slices if there are several, and return their stored rows."""
        if not self._provenance:
            self._provenance = {"started_at": _now(), **self.machine.describe(), "setups": []}
            self.store.begin(self._provenance)
        # Within a repetition every condition has the same users, so runs can be compared in pairs.
        conditions = [
            replace(
                slot.condition,
                seed=self.store.seed + slot.repetition,
                literal_secrets=self._literal_secrets,
            )
            for slot in slots
        ]
        prepared = [self._prepare(condition) for condition in conditions]
        recordings, shared = self._record(conditions)
        runs = []
        for slot, recording, columns in zip(slots, recordings, prepared, strict=True):
            self._note_setup(slot.condition, recording)
            runs.append((self._row(slot, recording) | columns | shared, recording.files))
        self.store.add_runs(runs)
        return [row for row, _ in runs]

    def complaint(self, row: Row) -> str:
        """Return why a run failed, with the end of its logs."""
        lines = [row["failure"]]
        for name in LOGS:
            log = self.store.folder / row["run"] / name
            said = log.read_text("utf-8").strip().splitlines() if log.exists() else []
            if said:
                lines.append(f"  The end of {name}:")
                lines += [f"    {line[:_SHOWN_LINE_LENGTH]}" for line in said[-_SHOWN_LOG_LINES:]]
        return "\n".join(lines)

    def _prepare(self, condition: Condition) -> Row:
        """Note the versions, calibrate a link on its first use, and return their columns."""
        plan, provenance = self.store.plan, self._provenance
        server = plan.server_of(condition)
        server_version = neutral_message(server.version())
        provenance.setdefault("server_versions", {})[condition.server] = server_version
        client_version = neutral_message(plan.generator_of(condition).version())
        if client_version:
            client = condition.client or condition.mode
            provenance.setdefault("client_versions", {})[client] = client_version
        columns = {"machine": provenance["machine"], "server_version": server_version}
        if not isinstance(server, Running):
            cores = len(self.machine.server_cpus) * condition.server_share
            columns["server_cores"] = f"{cores:g}"
        if condition.link:
            self._calibrate(str(condition.factors["network"]), condition.link)
            columns |= _link_columns(condition.link)
            columns["site_kind"] = condition.website.label if condition.website else ""
        return columns

    def _calibrate(self, name: str, link: Link) -> None:
        machine, links = self.machine, self._provenance.setdefault("links", {})
        if name not in links:
            links[name] = calibrate(link, machine.netem, machine.relay_cpus, machine.probe_cpus)

    def _record(self, conditions: list[Condition]) -> tuple[list[Recording], Row]:
        """Take the runs, and return their recordings and the columns that they share."""
        plan = self.store.plan
        servers = [plan.server_of(condition) for condition in conditions]
        running = [server.known_pid() for server in servers if isinstance(server, Running)]
        shared = {"started_at": _now(), "other_cpu_cores": ""}
        began = monotonic()
        others_before_s = others_cpu_s(running)
        recordings = take_runs(plan, conditions, self.machine)
        others_s = max(others_cpu_s(running) - others_before_s, 0)
        # The kernel samples that time at its ticks, where it also halts a server that has a share.
        if all(condition.server_share == 1 for condition in conditions):
            shared["other_cpu_cores"] = f"{others_s / (monotonic() - began):.2f}"
        checked = [
            with_output_checked(recording, condition, self._secrets_of_client(condition))
            for recording, condition in zip(recordings, conditions, strict=True)
        ]
        return checked, shared

    def _secrets_of_client(self, condition: Condition) -> frozenset[str]:
        """Return the variables that a client's output may hold. Of a server it knows the url."""
        server = self.store.plan.servers[condition.server]
        if isinstance(server, Running):
            return condition.variables | server.variables
        return condition.variables

    def _note_setup(self, condition: Condition, recording: Recording) -> None:
        """Add how the server was set up to the provenance, unless it is there already."""
        setup = {"factors": condition.levels(without=("scenario", *_LOAD)), **recording.setup}
        if not recording.failure and setup not in self._provenance["setups"]:
            self._provenance["setups"].append(setup)

    def _row(self, slot: Slot, recording: Recording) -> Row:
        condition = slot.condition
        row = {"run": slot.run, **condition.levels()}
        if slot.pairing:
            row["pairing"] = slot.pairing
        row |= {name: f"{value:g}" for name, value in recording.facts.items()}
        if condition.search:
            row["searched"] = condition.search.factor
            row["search_width"] = f"{condition.search.width:g}"
        if condition.link:
            calibration = self._provenance["links"][str(condition.factors["network"])]
            faults = [calibration["fault"], recording.link_fault]
            row["link_fault"] = "; ".join(fault for fault in faults if fault)
        row["repetition"] = str(slot.repetition)
        row["failure"] = recording.failure
        return row


def _link_columns(link: Link) -> Row:
    return {
        "link_rtt_ms": f"{link.rtt_ms:g}",
        "link_down_mbit_per_s": f"{link.down_mbit_per_s:g}" if link.down_mbit_per_s else "",
        "link_loss_percent": f"{link.down_loss_percent:g}",
    }


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
