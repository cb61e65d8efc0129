"""A run whose load alternates with another's in slices, so that both meet the same slow spells."""

import math
from multiprocessing.connection import Connection
from statistics import median

from httpstudy.testbed.clients.modes.mode import Mode
from httpstudy.testbed.clients.modes.sliced_loop import SlicedLoop, Turn, TurnTaken
from httpstudy.testbed.clients.modes.window_run import Lengths, WindowRun
from httpstudy.testbed.servers.command import Running
from httpstudy.testbed.stage.turns import Turns
from httpstudy.testbed.system.pausing import Pause
from httpstudy.testbed.system.processes import Child

SHORTEST_SLICE_S = 0.01
# A round is the time in which every connection gets a reply. A slice starts with no queue and ends
# with idle connections, which matters little once it has this many rounds.
ROUNDS_IN_A_SLICE = 4
_GAPS_IN_A_ROUND = 2  # at least, between the requests of a fixed rate
_WARM_UP_SLICE_S = 0.05


class SlicedRun(WindowRun):
    """The warm-up shows how long replies take, and the slower run's then set the slice for both."""

    def lead(self, clients: list[Child]) -> Lengths:
        stage, condition = self.stage, self.condition
        assert stage.turns
        self._turns: Turns = stage.turns
        self._clients = clients
        self._pause = Pause(0 if isinstance(stage.server, Running) else stage.pid)
        self._pause.begin()
        self._turns.meet()

        warmup_s = max(condition.warmup_s, _WARM_UP_SLICE_S)
        round_s = self._turns.largest(self._round_s(self._alternate(warmup_s, _WARM_UP_SLICE_S)))
        duration_s = condition.window_s(round_s)
        slice_s = min(max(ROUNDS_IN_A_SLICE * round_s, SHORTEST_SLICE_S), duration_s)

        self.window.duration_s = duration_s
        for client in clients:
            client.tell("open")
        stage.hear(clients)  # "opened"
        snapshots = stage.snapshots([client.pid for client in clients])
        snapshots.take_at(0)
        self._turns.meet()
        taken = self._alternate(duration_s, slice_s)
        snapshots.take_at(max(turn.clock_s for turn in taken))
        self._pause.end()
        stage.recording.files["proc.txt"] = snapshots.report()
        stage.recording.facts["slice_s"] = round(slice_s, 3)
        return Lengths(warmup_s, duration_s)

    def follow(self, mode: Mode, channel: Connection) -> None:
        loop = SlicedLoop(mode)
        for message in iter(channel.recv, "stop"):
            if message == "open":
                loop.restart_clock()
                channel.send("opened")
            else:
                channel.send(loop.take(message))
        loop.finish()

    def _alternate(self, length_s: float, slice_s: float) -> list[TurnTaken]:
        """Take turns until the run's clock has gone from 0 to `length_s`, and return the reports.

        What a turn overruns is taken from the next, so that both runs have as many.
        """
        taken: list[TurnTaken] = []
        clock_s = 0.0
        slices = math.ceil(round(length_s / slice_s, 6))
        for number in range(1, slices + 1):
            turn = Turn(clock_s, ends_s=length_s * number / slices, slice_s=slice_s)
            with self._turns.ours():
                reports = self._take(turn)
            clock_s = max(report.clock_s for report in reports)
            taken += reports
        return taken

    def _take(self, turn: Turn) -> list[TurnTaken]:
        self._pause.end()
        for client in self._clients:
            client.tell(turn)
        reports: list[TurnTaken] = self.stage.hear(self._clients)
        self._pause.begin()
        self.stage.require_alive()
        return reports

    def _round_s(self, warm_up: list[TurnTaken]) -> float:
        reply_s = median([turn.reply_s for turn in warm_up if turn.reply_s] or [0])
        pace_per_s = self.condition.pace_per_s
        return max(reply_s, _GAPS_IN_A_ROUND / pace_per_s) if pace_per_s else reply_s
