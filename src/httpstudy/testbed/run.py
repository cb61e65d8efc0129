"""Taking a run, or several at the same time on the same cores."""

import ctypes
import math
import mmap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import sleep

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.plan import Plan
from httpstudy.testbed.stage.confinement import Confinement
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.stage.recording import Recording
from httpstudy.testbed.stage.served import certificate_of
from httpstudy.testbed.stage.stage import Stage
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import Job, all_contained


class _Barrier:
    """Keeps forked processes in step. Unlike multiprocessing's, it lets one leave or be killed."""

    def __init__(self, parties: int) -> None:
        counts = ctypes.c_double * parties
        self._steps = counts.from_buffer(mmap.mmap(-1, ctypes.sizeof(counts)))  # shared on fork

    def meet(self, party: int) -> None:
        self._steps[party] += 1
        while min(self._steps) < self._steps[party]:
            sleep(0.001)

    def leave(self, party: int) -> None:
        self._steps[party] = math.inf


def take_runs(plan: Plan, conditions: Sequence[Condition], machine: Machine) -> list[Recording]:
    """Take one run of each condition, all at once, and return their recordings.

    Each has a network and a server of its own, and waits for the others at every step.
    """
    barrier = _Barrier(len(conditions))

    def work(party: int, condition: Condition, scratch: Path) -> Recording:
        meet = partial(barrier.meet, party)
        try:
            stage = Stage(condition, plan.server_of(condition), machine, scratch, meet)
            try:
                plan.generator_of(condition).record(stage)
            except (RunFailed, ChildProcessError) as failure:
                return stage.failed(failure)
            return stage.finished()
        finally:
            barrier.leave(party)

    def tidy(party: int, condition: Condition, scratch: Path) -> None:
        barrier.leave(party)  # also if it was killed
        Confinement(condition.limits, scratch).remove()

    jobs = []
    for party, condition in enumerate(conditions):
        certificate_of(condition)  # made once, here, for every later run to inherit
        jobs.append(Job(partial(work, party, condition), partial(tidy, party, condition)))
    return all_contained(jobs)
