"""Taking a run, or several at the same time on the same cores."""

import math
import mmap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import sleep

from httpstudy.testbed.conditions import Condition, RunFailed
from httpstudy.testbed.confinement import Confinement
from httpstudy.testbed.machine import Machine
from httpstudy.testbed.processes import all_contained
from httpstudy.testbed.servers.base import Server
from httpstudy.testbed.stage import Recording, Stage, certificate_of


def take_runs(runs: Sequence[tuple[Condition, Server]], machine: Machine) -> list[Recording]:
    """Each has a network and a server of its own, and waits for the others at every step."""
    steps = memoryview(mmap.mmap(-1, 8 * len(runs))).cast("d")  # shared with the children

    def meet(index: int) -> None:
        steps[index] += 1
        while min(steps) < steps[index]:
            sleep(0.001)

    def work(index: int, scratch: Path) -> Recording:
        condition, server = runs[index]
        try:
            stage = Stage(condition, server, machine, scratch, partial(meet, index))
            try:
                condition.generator.record(stage)
            except (RunFailed, ChildProcessError) as failure:
                return stage.failed(failure)
            return stage.finished()
        finally:
            steps[index] = math.inf

    def tidy(index: int, scratch: Path) -> None:
        steps[index] = math.inf  # also if it was killed
        Confinement(runs[index][0].limits, scratch).remove()

    for condition, _ in runs:
        certificate_of(condition)  # made once, here, for every later run to inherit
    return all_contained([(partial(work, at), partial(tidy, at)) for at in range(len(runs))])
