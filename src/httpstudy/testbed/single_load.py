"""A run that is one load of a file or a page."""

from multiprocessing.connection import Connection
from time import monotonic

from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.loads import LOADS
from httpstudy.testbed.processes import Child, wait_until_quiet
from httpstudy.testbed.stage import START_TIMEOUT_S, Recording, Stage


def record_load(stage: Stage) -> Recording:
    condition, machine = stage.condition, stage.machine
    kind = LOADS[condition.mode]
    cpus = machine.client_cpus
    if len(cpus) < kind.least_cores:  # a browser on one core would measure little but itself
        cpus = sorted({*cpus, *machine.server_cpus})

    def be_client(channel: Connection) -> dict[str, str]:
        stage.become_client(cpus)
        load = kind(condition, stage.origins, stage.scratch)
        for step in (load.prepare, load.run):
            step()
            channel.send("done")
            channel.recv()
        return load.files()

    try:
        stage.furnish()
        client = Child(be_client)
        stage.start_server()
        stage.hear([client], monotonic() + 2 * START_TIMEOUT_S)
        wait_until_quiet(client.pid, 2)
        snapshots, began = stage.snapshots([]), monotonic()
        snapshots.take(began)
        client.channel.send("go")
        stage.hear([client], began + 2 * condition.timeout_s + START_TIMEOUT_S)
        snapshots.take(began)
        client.channel.send("stop")
        (files,) = stage.hear([client], monotonic() + START_TIMEOUT_S)
        return stage.finished(len(cpus), {**files, "proc.txt": snapshots.report()})
    except (RunFailed, BrokenPipeError, ChildProcessError) as failure:
        return stage.failed(len(cpus), failure)
