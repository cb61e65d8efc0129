"""A run whose load alternates with another's in slices, so that both meet the same slow spells."""

import math
from multiprocessing.connection import Connection
from statistics import median

from httpstudy.testbed.clients.modes.mode import Mode
from httpstudy.testbed.clients.modes.sliced_loop import SlicedLoop, Turn, TurnTaken
from httpstudy.testbed.clients.modes.window_run import Lengths, WindowRun
from httpstudy.testbed.probes.cpu_time import family_cpu_ns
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
_STILL_WARMING = 1.2  # the cost of a reply in the first quarter of a window, over that in the rest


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
        self._clock_s = 0.0
        warm_up = self._alternate(_ends_of_turns(warmup_s, _WARM_UP_SLICE_S), _WARM_UP_SLICE_S)
        round_s = self._turns.largest(self._round_s(warm_up))
        duration_s = condition.window_s(round_s)
        slice_s = min(max(ROUNDS_IN_A_SLICE * round_s, SHORTEST_SLICE_S), duration_s)

        # A window in which either run was still warming up counts as more warm-up.
        while True:
            was_warming = self._measure(duration_s, slice_s)
            may_try_again = warmup_s + duration_s <= condition.longest_warmup_s
            if not self._turns.largest(was_warming and may_try_again):
                break
            warmup_s += duration_s
        self._pause.end()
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

    def _measure(self, duration_s: float, slice_s: float) -> bool:
        """Take a window, and return whether requests got cheaper in it, as under a JIT compiler."""
        stage = self.stage
        self.window.duration_s = duration_s
        self._clock_s = 0
        for client in self._clients:
            client.tell("open")
        stage.hear(self._clients)  # "opened"
        snapshots = stage.snapshots([client.pid for client in self._clients])
        snapshots.take_at(0)
        ends_s = _ends_of_turns(duration_s, slice_s)
        quarter = len(ends_s) // 4
        early_cost = self._cost_of_a_reply(ends_s[:quarter], slice_s)
        late_cost = self._cost_of_a_reply(ends_s[quarter:], slice_s)
        snapshots.take_at(self._clock_s)
        stage.recording.files["proc.txt"] = snapshots.report()
        return early_cost > _STILL_WARMING * late_cost

    def _cost_of_a_reply(self, ends_s: list[float], slice_s: float) -> float:
        """Take turns, and return the CPU time of a reply, which a neighbour hardly moves."""
        before_ns = family_cpu_ns(self.stage.pid)
        self._turns.meet()
        replies = sum(turn.replies for turn in self._alternate(ends_s, slice_s))
        return (family_cpu_ns(self.stage.pid) - before_ns) / replies if replies else 0

    def _alternate(self, ends_s: list[float], slice_s: float) -> list[TurnTaken]:
        """Take the turns that end at these times on the run's clock, and return their reports.

        What a turn overruns is taken from the next, so that both runs have as many.
        """
        taken: list[TurnTaken] = []
        for end_s in ends_s:
            with self._turns.ours():
                reports = self._take(Turn(self._clock_s, end_s, slice_s))
            self._clock_s = max(report.clock_s for report in reports)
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


def _ends_of_turns(length_s: float, slice_s: float) -> list[float]:
    """Return the ends of equal turns that fill a time, each of at most one slice."""
    turns = math.ceil(round(length_s / slice_s, 6))
    return [length_s * number / turns for number in range(1, turns + 1)]
