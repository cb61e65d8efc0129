"""A run that is one load of a file or a page."""

from functools import partial
from multiprocessing.connection import Connection
from time import monotonic

from httpstudy.testbed.clients.generator import Generator, Obstacle
from httpstudy.testbed.clients.loads.load import Load
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.stage.stage import START_TIMEOUT_S, Stage
from httpstudy.testbed.system.processes import Child, wait_until_quiet

_LONGEST_SETTLING_S = 2  # of a client that has just started


class SingleLoad(Generator):
    """Runs one kind of load, between two snapshots of /proc."""

    def __init__(self, kind: type[Load]) -> None:
        self.kind = kind
        self.protocols = kind.protocols
        self.needs = kind.factors
        self.options = kind.options
        self.defaults = {"network": ["unshaped"], "timeout_s": 120}
        self.fixed = {"warmup_s": 0, "min_rounds": 0, "probes": ()}

    def obstacle(self, condition: Condition | None) -> Obstacle | None:
        return self.kind.obstacle()

    def version(self) -> str:
        return self.kind.version()

    def expected_s(self, condition: Condition) -> float:
        assert condition.link
        size = condition.website.size if condition.website else condition.file_bytes
        return self.kind.overhead_s + condition.link.expected_s(size)

    def record(self, stage: Stage) -> None:
        stage.client_cpus = self._client_cpus(stage)
        stage.furnish()
        client = Child(partial(self._be_client, stage))
        stage.start_server()
        stage.hear([client], monotonic() + 2 * START_TIMEOUT_S)  # "ready"
        wait_until_quiet(client.pid, _LONGEST_SETTLING_S)

        snapshots = stage.snapshots([])
        began = monotonic()
        snapshots.take(began)
        client.tell("go")
        stage.hear([client], began + 2 * stage.condition.timeout_s + START_TIMEOUT_S)  # "done"
        snapshots.take(began)

        client.tell("stop")
        (files,) = stage.hear([client], monotonic() + START_TIMEOUT_S)
        stage.recording.files.update(files)
        stage.recording.files["proc.txt"] = snapshots.report()

    def _client_cpus(self, stage: Stage) -> list[int]:
        """Return the client's CPUs, and the server's too if a browser would else measure itself."""
        machine = stage.machine
        if len(machine.client_cpus) >= self.kind.least_cores:
            return machine.client_cpus
        return sorted({*machine.client_cpus, *machine.server_cpus})

    def _be_client(self, stage: Stage, channel: Connection) -> dict[str, str]:
        stage.become_client(stage.client_cpus)
        load = self.kind(stage.condition, stage.origins, stage.scratch)
        load.prepare()
        channel.send("ready")
        channel.recv()  # "go"
        load.run()
        channel.send("done")
        channel.recv()  # "stop"
        return load.files()
