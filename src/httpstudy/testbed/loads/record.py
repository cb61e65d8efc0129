"""A run that is one load of a file or a page."""

from multiprocessing.connection import Connection
from time import monotonic

from httpstudy.testbed.conditions import Condition
from httpstudy.testbed.generator import Generator
from httpstudy.testbed.loads.load import Load
from httpstudy.testbed.processes import Child, wait_until_quiet
from httpstudy.testbed.stage import START_TIMEOUT_S, Stage


class SingleLoad(Generator):
    def __init__(self, kind: type[Load]) -> None:
        self.kind, self.protocols = kind, kind.protocols
        self.needs, self.options = kind.factors, kind.options
        self.defaults = {"network": ["unshaped"], "timeout_s": 120}
        self.fixed = {"warmup_s": 0, "min_rounds": 0, "probes": ()}

    def obstacle(self, condition: Condition | None) -> tuple[str, str] | None:
        return self.kind.obstacle()

    def version(self) -> str:
        return self.kind.version()

    def expected_s(self, condition: Condition) -> float:
        assert condition.link
        size = condition.website.size if condition.website else condition.file_bytes
        return self.kind.overhead_s + condition.link.expected_s(size)

    def record(self, stage: Stage) -> None:
        condition, machine = stage.condition, stage.machine
        stage.client_cpus = machine.client_cpus
        if len(stage.client_cpus) < self.kind.least_cores:  # or a browser would measure itself
            stage.client_cpus = sorted({*machine.client_cpus, *machine.server_cpus})

        def be_client(channel: Connection) -> dict[str, str]:
            stage.become_client(stage.client_cpus)
            load = self.kind(condition, stage.origins, stage.scratch)
            for step in (load.prepare, load.run):
                step()
                channel.send("done")
                channel.recv()
            return load.files()

        stage.furnish()
        client = Child(be_client)
        stage.start_server()
        stage.hear([client], monotonic() + 2 * START_TIMEOUT_S)
        wait_until_quiet(client.pid, 2)
        snapshots, began = stage.snapshots([]), monotonic()
        snapshots.take(began)
        client.tell("go")
        stage.hear([client], began + 2 * condition.timeout_s + START_TIMEOUT_S)
        snapshots.take(began)
        client.tell("stop")
        (files,) = stage.hear([client], monotonic() + START_TIMEOUT_S)
        stage.recording.files |= {**files, "proc.txt": snapshots.report()}
