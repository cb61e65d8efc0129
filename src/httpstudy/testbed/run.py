"""Taking a run, or two whose loads alternate on the same cores."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.plan import Plan
from httpstudy.testbed.stage.confinement import Confinement
from httpstudy.testbed.stage.machine import Machine
from httpstudy.testbed.stage.recording import Recording
from httpstudy.testbed.stage.served import certificate_of
from httpstudy.testbed.stage.stage import Stage
from httpstudy.testbed.stage.turns import Meeting, Turns
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.processes import Job, all_contained


def take_runs(plan: Plan, conditions: Sequence[Condition], machine: Machine) -> list[Recording]:
    """Take one run of each condition, and return their recordings.

    Each has a network and a server of its own. Several are up at once, and are loaded in slices.
    """
    meeting = Meeting(len(conditions), seed=conditions[0].seed)

    def work(party: int, condition: Condition, scratch: Path) -> Recording:
        turns = Turns(meeting, party) if len(conditions) > 1 else None
        try:
            stage = Stage(condition, plan.server_of(condition), machine, scratch, turns)
            try:
                plan.generator_of(condition).record(stage)
            except (RunFailed, ChildProcessError) as failure:
                return stage.failed(failure)
            return stage.finished()
        finally:
            meeting.leave(party)

    def tidy(party: int, condition: Condition, scratch: Path) -> None:
        meeting.leave(party)  # also if it was killed
        Confinement(condition.limits, scratch).remove()

    jobs = []
    for party, condition in enumerate(conditions):
        certificate_of(condition)  # made once, here, for every later run to inherit
        jobs.append(Job(partial(work, party, condition), partial(tidy, party, condition)))
    with closing(meeting):
        return all_contained(jobs)
