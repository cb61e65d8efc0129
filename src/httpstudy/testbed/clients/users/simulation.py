"""A run of the mode `users`: the crowd on one side, and a watch on the server on the other."""

import asyncio
import gc
import json
import os
import statistics
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection
from time import monotonic, sleep
from typing import Any

from httpstudy.testbed.clients.client_log import as_csv, require_success
from httpstudy.testbed.clients.generator import Generator, Obstacle
from httpstudy.testbed.clients.target import file_target
from httpstudy.testbed.clients.users import server_samples
from httpstudy.testbed.clients.users.crowd import Crowd, Tally
from httpstudy.testbed.clients.users.surge import Workload, file_name
from httpstudy.testbed.clients.users.tap import Tap
from httpstudy.testbed.conditions.condition import LIMITS, POLICIES, Condition
from httpstudy.testbed.links.ends import DEVICE
from httpstudy.testbed.stage.stage import START_TIMEOUT_S, Stage
from httpstudy.testbed.system.processes import Child, die_with_parent
from httpstudy.testbed.system.programs import find_program

FORMAT = 1  # of watch.json
_OVERHEAD_S = 1.2
_NICEST = 19
_LIMITED_WARMUP_SHARE = 0.15  # the end of the warm-up, in which `server_share` already holds
# A window of any length has this many samples, as each costs the server.
_SOCKET_SAMPLES = 60
_MEMORY_TURNS = range(5, _SOCKET_SAMPLES, 10)  # those of them at which memory is sampled too


class Users(Generator):
    needs = ("users",)
    options = ("scheme", "policy", "active_think", "connections_per_user", "site_copies", *LIMITS)
    protocols = tuple(POLICIES)

    def __init__(self) -> None:
        self.defaults = {"duration_s": 30, "warmup_s": 20, "timeout_s": 30}
        self.fixed = {"probes": ()}

    def expected_s(self, condition: Condition) -> float:
        return _OVERHEAD_S + condition.warmup_s + condition.duration_s

    def obstacle(self, condition: Condition | None) -> Obstacle | None:
        if find_program("ss"):
            return None
        return Obstacle("ss is not on PATH", "apt-get install iproute2")

    def record(self, stage: Stage) -> None:
        _Simulation(stage).record()


class _Simulation:
    """Leads the processes of one run. Each of the `_be_` methods is the work of one of them."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._condition = stage.condition
        self._workload = Workload(stage.condition.seed)
        copies = range(stage.condition.site_copies)
        sizes = [size for size in self._workload.sizes for _ in copies]
        self._sizes = {file_name(file): size for file, size in enumerate(sizes)}

    def record(self) -> None:
        stage = self._stage
        stage.furnish(self._sizes)
        most_popular_last = [stage.scratch / "www" / name for name in reversed(self._sizes)]
        stage.start_server(most_popular_last)
        tallies, server_watch = self._simulate()

        duration_s = self._condition.duration_s
        logs = [tally.log for tally in tallies]
        require_success(logs)
        watch = {
            "httpstudy_watch": FORMAT,
            "seed": self._condition.seed,
            "window_s": duration_s,
            **_summary(tallies),
            **server_watch,
        }
        stage.recording.files = {
            "client.csv": as_csv(logs, duration_s),
            "watch.json": json.dumps(watch, indent=1) + "\n",
        }
        stage.recording.facts = {"duration_s": duration_s, "warmup_s": self._condition.warmup_s}

    def _simulate(self) -> tuple[list[Tally], dict[str, Any]]:
        """Return each client process's tally, and what was seen of the server meanwhile."""
        stage = self._stage
        baseline = server_samples.memory(stage.pid)
        processes = range(len(stage.client_cpus))
        clients = [Child(partial(self._be_client, index)) for index in processes]
        watchers = [Child(self._be_sampler)]
        if stage.wire:
            watchers.append(Child(self._be_tap))
        stage.hear(clients + watchers)  # "ready"
        zero = monotonic() + self._condition.warmup_s
        for child in clients + watchers:
            child.tell(zero)
        with stage.confinement.whole_cores():  # or starting its processes would take minutes
            stage.watch_until(zero - _LIMITED_WARMUP_SHARE * self._condition.warmup_s)

        usage = [
            self._usage_at(zero, 0, clients),
            self._usage_at(zero, self._condition.duration_s, clients),
        ]
        reports = stage.hear(watchers, monotonic() + START_TIMEOUT_S)
        for client in clients:
            client.tell("stop")
        tallies = stage.hear(clients, monotonic() + self._condition.timeout_s + START_TIMEOUT_S)

        server_watch: dict[str, Any] = {
            "killed_for_memory": stage.confinement.kills(),
            "usage": usage,
            "baseline": baseline,
        }
        for report in reports:
            server_watch.update(report)
        return tallies, server_watch

    def _usage_at(self, zero: float, after_s: float, clients: Sequence[Child]) -> dict[str, float]:
        """Wait until `after_s` into the window, and return what has been used by then."""
        self._stage.watch_until(zero + after_s)
        counters = server_samples.usage(self._stage.pid, [client.pid for client in clients])
        return {"time_s": round(monotonic() - zero, 6), **counters}

    def _be_client(self, index: int, channel: Connection) -> Tally:
        cpus = self._stage.client_cpus
        self._stage.become_client([cpus[index]])
        targets = [file_target(self._stage, name, size) for name, size in self._sizes.items()]
        gc.freeze()  # so that a collection is too short to show up as a slow reply
        crowd = Crowd(self._condition, self._workload, targets, _hear_zero(channel))

        # The loop is never closed, and its tasks outlive this call, so that no time goes into
        # closing connections.
        loop = asyncio.new_event_loop()
        stopped = loop.create_future()
        loop.add_reader(channel.fileno(), stopped.cancel)
        our_users = range(index, self._condition.connections, len(cpus))
        self._tasks = [loop.create_task(crowd.browse(user)) for user in our_users]
        first_end = asyncio.wait([stopped, *self._tasks], return_when=asyncio.FIRST_COMPLETED)
        loop.run_until_complete(first_end)
        loop.remove_reader(channel.fileno())
        loop.run_until_complete(crowd.last_replies())
        for task in self._tasks:
            if task.done():
                task.result()  # a user ends only by raising
        return crowd.tally

    def _be_tap(self, channel: Connection) -> dict[str, Any]:
        die_with_parent()
        os.nice(_NICEST)  # it may share a client's core
        tap = Tap(DEVICE)
        zero = _hear_zero(channel)
        return {"wire": tap.count(self._stage.site.port, zero, self._condition.duration_s)}

    def _be_sampler(self, channel: Connection) -> dict[str, Any]:
        die_with_parent()
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))  # it may share a client's core
        window_s = self._condition.duration_s
        zero = _hear_zero(channel)
        memory: list[dict[str, Any]] = []
        sockets: list[dict[str, Any]] = []
        for turn in range(_SOCKET_SAMPLES):
            due = zero + window_s * turn / _SOCKET_SAMPLES
            sleep(max(due - monotonic(), 0))
            time_s = round(monotonic() - zero, 3)
            if time_s > window_s and memory:  # however late, memory is sampled once
                break
            sockets.append({"time_s": time_s, **self._sample_sockets()})
            if turn in _MEMORY_TURNS:
                memory.append({"time_s": time_s, **server_samples.memory(self._stage.pid)})
        return {"memory": memory, "sockets": sockets}

    def _sample_sockets(self) -> dict[str, Any]:
        port = self._stage.site.port
        if self._condition.protocol != "h3":
            return server_samples.tcp_sockets(port)
        with self._stage.as_client():
            return server_samples.quic_sockets(port)


def _summary(tallies: Sequence[Tally]) -> dict[str, Any]:
    """Return the connections and pages of all client processes together."""
    pages_s = [page_s for tally in tallies for page_s in tally.pages_s]
    return {
        "connections_opened": sum(tally.connections_opened for tally in tallies),
        "pages": len(pages_s),
        "page_mean_s": round(statistics.fmean(pages_s), 6) if pages_s else None,
        "page_median_s": round(statistics.median(pages_s), 6) if pages_s else None,
    }


def _hear_zero(channel: Connection) -> float:
    """Say that we are ready, and return when the window opens."""
    channel.send("ready")
    return float(channel.recv())
