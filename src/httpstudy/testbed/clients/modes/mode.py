"""What the modes of sustained load share: the window, opening connections, pacing and logging."""

import ctypes
import math
import mmap
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic
from typing import ClassVar, Self

import pycurl

from httpstudy.testbed.clients.client_log import NO_STATUS, ClientLog, LateRequest, Reply
from httpstudy.testbed.clients.libcurl import Transfer, new_load_transfer, reply_of
from httpstudy.testbed.clients.pump import Ended, Pump
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.system.errors import RunFailed

# Opening hundreds at once doubles a server's memory per connection, and it keeps that memory.
HANDSHAKES_AT_ONCE = 8
AT_ONCE = "opened_at_once"  # the factor that changes it
_LONGEST_PACED_WAIT_S = 0.01


class Window(ctypes.Structure):
    """When measuring begins on the monotonic clock, and how long it lasts."""

    _fields_ = (("start", ctypes.c_double), ("duration_s", ctypes.c_double))
    start: float
    duration_s: float

    @classmethod
    def shared(cls) -> Self:
        """Return a window that is not open yet, in memory that forked processes will share."""
        window = cls.from_buffer(mmap.mmap(-1, ctypes.sizeof(cls)))
        window.start = math.inf
        return window

    def open(self, start: float, duration_s: float) -> None:
        self.duration_s = duration_s  # first, since the clients are reading
        self.start = start


class Mode(ABC):
    """The load that one client process gives, over its share of the connections."""

    sends_requests: ClassVar[bool] = True
    opens_beforehand: ClassVar[bool] = True
    opens_by_asking: ClassVar[bool] = False  # so a connection that breaks is opened again later
    factors: ClassVar[tuple[str, ...]] = ("file_size_kb",)  # those that say what it asks for
    options: ClassVar[tuple[str, ...]] = ()
    protocols: ClassVar[tuple[str, ...]] = ("h1.1", "h2", "h3")
    packages: ClassVar[tuple[str, ...]] = ()  # besides pycurl

    def __init__(
        self, condition: Condition, target: Target, connections: int, pump: Pump, window: Window
    ) -> None:
        self.condition = condition
        self.target = target
        self.pump = pump
        self.window = window
        self.transfers = [new_load_transfer(target) for _ in range(connections)]
        self.started: dict[Transfer, float] = {}
        self._waited_s: dict[Transfer, float] = {}
        self.begin_log()

    def begin_log(self) -> None:
        """Start with an empty log."""
        self.log = ClientLog(self.condition.request_rows)
        self._counted_connections: set[int] = set()

    @property
    def gap_s(self) -> float:
        """The time between two of this process's requests or visits, or 0 if there is no pace."""
        if not self.condition.pace_per_s:
            return 0
        return self.condition.connections / len(self.transfers) / self.condition.pace_per_s

    @abstractmethod
    def prepare(self) -> None:
        """Open what must be open before the warm-up."""

    @abstractmethod
    def run(self, loaded: Callable[[], None]) -> None:
        """Keep up the load until the pump is stopped. Call `loaded` once it is at full strength."""

    def set_option(self, option: int, value: int) -> None:
        """Set one of libcurl's options on every transfer."""
        for transfer in self.transfers:
            transfer.setopt(option, value)

    def start(self, transfer: Transfer, due: float = math.inf) -> None:
        """Start a transfer.

        Its latency counts from when it was `due`, so that a slow server cannot hide a queue.
        """
        now = monotonic()
        self.started[transfer] = now
        self._waited_s[transfer] = now - due if now > due else 0
        transfer.attempt.begin()
        self.pump.add(transfer)

    def open_connections(self) -> Iterator[Transfer]:
        """Open every connection, a few at a time, and yield each transfer as it is ready."""
        our_share = len(self.transfers) / self.condition.connections
        all_at_once = int(self.condition.factors.get(AT_ONCE, HANDSHAKES_AT_ONCE))
        ours_at_once = math.ceil(all_at_once * our_share)
        waiting = deque(self.transfers)
        opening = failed = opened = 0
        while waiting or opening:
            while waiting and opening < ours_at_once:
                self.start(waiting.popleft())
                opening += 1
            for transfer, error in self.pump.finished():
                if error:
                    failed += 1
                else:
                    opened += 1
                is_the_requests_fault = transfer.attempt.was_sent and self.opens_by_asking
                is_hopeless = not opened and failed >= HANDSHAKES_AT_ONCE
                if error and (is_hopeless or not is_the_requests_fault):
                    raise RunFailed(f"a connection could not be opened: {error}")
                opening -= 1
                yield transfer

    def paced(
        self, has_room: Callable[[], bool], begin: Callable[[float], None]
    ) -> Iterator[Iterator[Ended]]:
        """Run an open loop, and yield after each wait the transfers that have ended.

        `begin(due)` is called at this process's share of the pace. While there is no room, those
        that are due wait their turn.
        """
        gap_s = self.gap_s
        due = monotonic()
        while not self.pump.stopped:
            while has_room():
                now = monotonic()
                if now < due:
                    break
                begin(due)
                due += gap_s
                if 0 <= now - self.window.start < self.window.duration_s:
                    self.log.sent += 1
            wake = monotonic() + _LONGEST_PACED_WAIT_S
            if has_room() and due < wake:
                wake = due
            yield self.pump.finished(until=wake)

    def log_request(self, transfer: Transfer, error: str, target: Target) -> None:
        """Log a request that has just ended, if it was under way at any time in the window."""
        self.log_since(self.window.start, transfer, error, target)

    def log_since(self, zero: float, transfer: Transfer, error: str, target: Target) -> None:
        """Log such a request, for a window that opened at `zero` on the monotonic clock."""
        end_s = monotonic() - zero
        start_s = self.started[transfer] - zero
        if end_s < 0 or start_s >= self.window.duration_s:
            return
        due_s = start_s - self._waited_s[transfer]
        reply = reply_of(transfer, target, error)
        connection = transfer.getinfo(pycurl.CONN_ID)
        if end_s > self.window.duration_s:
            self.log.late.append(LateRequest(due_s, end_s, reply))
        else:
            first_success = not reply.error and connection not in self._counted_connections
            if first_success:
                self._counted_connections.add(connection)
            self.log.count(due_s, end_s, reply, first_success)
        if self.log.wants_rows:
            connected_s = _time_of(transfer, pycurl.APPCONNECT_TIME_T, start_s)
            first_byte_s = _time_of(transfer, pycurl.STARTTRANSFER_TIME_T, start_s)
            self.log.add_row(connection, due_s, connected_s, first_byte_s, end_s, reply)

    def log_held(self, started: float, connected: float, released: float) -> None:
        """Log a connection that was held idle, by its times on the monotonic clock."""
        zero = self.window.start
        self.log.add_row(
            connection=len(self.log.rows),
            start_s=started - zero,
            connected_s=connected - zero,
            first_byte_s=None,
            end_s=released - zero,
            reply=Reply(NO_STATUS, size=0, protocol=self.target.protocol, error=""),
        )


def _time_of(transfer: Transfer, timer: int, start_s: float) -> float | None:
    """Return when a transfer reached the step that one of libcurl's timers marks, if it did."""
    microseconds: int = transfer.getinfo(timer)
    return start_s + microseconds / 1e6 if microseconds else None
