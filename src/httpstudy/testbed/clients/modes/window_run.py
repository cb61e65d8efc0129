"""What the two ways to lead a sustained load share: the client processes and their logs."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from httpstudy.testbed.clients.client_log import ClientLog, as_csv, require_success
from httpstudy.testbed.clients.modes.mode import Mode, Window
from httpstudy.testbed.clients.pump import Pump
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.stage.stage import Stage
from httpstudy.testbed.system.processes import Child


class Lengths(NamedTuple):
    """How long a run's two parts were."""

    warmup_s: float
    duration_s: float


class WindowRun(ABC):
    """Leads a process on each of the client's cores through a warm-up and a window."""

    def __init__(self, stage: Stage, mode: type[Mode], target: Target) -> None:
        self.stage = stage
        self.condition = stage.condition
        self.mode_type = mode
        self.window = Window.shared()
        self._target = target

    def record(self) -> None:
        """Take the run, and fill the stage's recording."""
        stage = self.stage
        processes = range(len(stage.client_cpus))
        clients = [Child(partial(self._be_client, index)) for index in processes]
        stage.hear(clients)  # "ready"
        lengths = self.lead(clients)
        stage.sample("pmap", "lsof")  # outside the window, but with the connections still open
        for client in clients:
            client.tell("stop")
        self._keep(stage.hear(clients), lengths)

    @abstractmethod
    def lead(self, clients: list[Child]) -> Lengths:
        """Have the clients load the server, and watch it, until the window has closed."""

    @abstractmethod
    def follow(self, mode: Mode, channel: Connection) -> None:
        """In a client process, give the load that the leader asks for, until it says "stop"."""

    def _be_client(self, index: int, channel: Connection) -> ClientLog:
        cpus = self.stage.client_cpus
        self.stage.become_client([cpus[index]])
        gc.disable()  # a collection would show up as a slow reply
        our_connections = range(index, self.condition.connections, len(cpus))
        count = len(our_connections)
        pump = Pump(count, stop_descriptor=channel.fileno())
        # It outlives this call, so that no time goes into closing connections one by one.
        self._mode = self.mode_type(self.condition, self._target, count, pump, self.window)
        self._mode.prepare()
        channel.send("ready")
        self.follow(self._mode, channel)
        return self._mode.log

    def _keep(self, logs: Sequence[ClientLog], lengths: Lengths) -> None:
        """Put the clients' logs, and the facts that go with them, into the recording."""
        recording = self.stage.recording
        if self.mode_type.sends_requests:
            require_success(logs)
            recording.facts["duration_s"] = lengths.duration_s
            recording.facts["warmup_s"] = round(lengths.warmup_s, 2)
        if self.condition.pace_per_s:
            due = self.condition.pace_per_s * lengths.duration_s
            # Each process may have had one more due just as the window closed.
            sent = sum(log.sent + 1 for log in logs)
            recording.facts["sent_share"] = round(min(sent / due, 1), 4)
        recording.files["client.csv"] = as_csv(logs, lengths.duration_s)
