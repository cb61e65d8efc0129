"""A client process that repeats one request, but only in its run's turns.

The run has a clock of its own, which stands still between its turns. Its log so reads like that of
an unbroken run.
"""

import heapq
import math
from statistics import median
from time import monotonic
from typing import NamedTuple

from httpstudy.testbed.clients.libcurl import Transfer
from httpstudy.testbed.clients.modes.mode import Mode

_LEAST_PATIENCE_S = 0.5  # with a reply, once its turn is over. A later one may never come.


class Turn(NamedTuple):
    """When requests may be sent, on the run's clock."""

    begins_s: float
    ends_s: float
    slice_s: float


class TurnTaken(NamedTuple):
    """Where the run's clock stands, and the turn's replies with their median time, if any."""

    clock_s: float
    replies: int
    reply_s: float | None


class _Idle(NamedTuple):
    """A connection's transfer that has no request under way, from a time on the run's clock."""

    since_s: float
    number: int
    transfer: Transfer


class _Busy(NamedTuple):
    zero: float  # of the run's clock on the monotonic one, when the request was sent
    number: int


class SlicedLoop:
    """Gives the load of a `reuse` or `reconnect` mode that has been prepared."""

    def __init__(self, mode: Mode) -> None:
        self._mode = mode
        self._idle = [_Idle(0, *numbered) for numbered in enumerate(mode.transfers)]  # a heap
        self._busy: dict[Transfer, _Busy] = {}
        self._gap_s = mode.gap_s
        self._due_s = 0.0  # of the next request, which stays 0 if there is no pace
        self._awaited: set[Transfer] = set()  # sent in this turn
        self._replies_s: list[float] = []

    def restart_clock(self) -> None:
        """End the warm-up. What is still under way was sent before the window."""
        now = monotonic()
        self._idle = sorted(idle._replace(since_s=0) for idle in self._idle)
        self._busy = {transfer: busy._replace(zero=now) for transfer, busy in self._busy.items()}
        self._due_s = 0
        self._mode.begin_log()

    def take(self, turn: Turn) -> TurnTaken:
        """Send requests until the turn ends, and then wait for their replies.

        The clock goes on until the last reply that comes within one more slice. A slower reply
        costs only its own connection the time, as under an unbroken load: that one then sits out
        until the clock has caught up with it.
        """
        zero = monotonic() - turn.begins_s
        self._replies_s = []
        while monotonic() < zero + turn.ends_s:
            self._send_what_is_due(zero)
            self._receive(until=zero + min(self._next_due_s(), turn.ends_s))

        clock_s = max(turn.begins_s, turn.ends_s)
        patience_ends = monotonic() + max(_LEAST_PATIENCE_S, 2 * turn.slice_s)
        while self._awaited and monotonic() < patience_ends:
            for end_s in self._receive(until=patience_ends):
                if clock_s < end_s <= turn.ends_s + turn.slice_s:
                    clock_s = end_s
        self._replies_s += [monotonic() - self._mode.started[each] for each in self._awaited]
        self._awaited.clear()

        keeps_its_pace = self._due_s >= turn.ends_s  # then waiting has held back no request
        if keeps_its_pace:
            clock_s = turn.ends_s
        replies_s = self._replies_s
        return TurnTaken(clock_s, len(replies_s), median(replies_s) if replies_s else None)

    def finish(self) -> None:
        """Wait for the requests that outlasted our patience, which their timeout ends at last."""
        while self._busy:
            self._receive(until=math.inf)

    def _next_due_s(self) -> float:
        return max(self._idle[0].since_s, self._due_s) if self._idle else math.inf

    def _send_what_is_due(self, zero: float) -> None:
        while zero + self._next_due_s() <= monotonic():
            _, number, transfer = heapq.heappop(self._idle)
            self._busy[transfer] = _Busy(zero, number)
            self._awaited.add(transfer)
            if self._gap_s:
                self._mode.start(transfer, due=zero + self._due_s)
                self._mode.log.sent += 1
                self._due_s += self._gap_s
            else:
                self._mode.start(transfer)

    def _receive(self, until: float) -> list[float]:
        """Wait once for the network, log what has ended, and return when on the run's clock."""
        mode, ends_s = self._mode, []
        for transfer, error in mode.pump.finished(until):
            zero, number = self._busy.pop(transfer)
            now = monotonic()
            mode.log_since(zero, transfer, error, mode.target)
            mode.pump.remove(transfer)
            self._awaited.discard(transfer)
            self._replies_s.append(now - mode.started[transfer])
            heapq.heappush(self._idle, _Idle(now - zero, number, transfer))
            ends_s.append(now - zero)
        return ends_s
