"""The mode `linger`: idle connections whose flow-control window the plan chooses."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import NamedTuple, TypeVar

from httpstudy.testbed.clients.modes.mode import Mode
from httpstudy.testbed.system.errors import RunFailed

T = TypeVar("T")


class _HeldConnection(NamedTuple):
    ask: Callable[[], Awaitable[None]]  # for the file
    started: float
    connected: float


class Linger(Mode):
    """Connections open one at a time, perhaps ask for the file, and then carry nothing."""

    sends_requests = False
    factors = ("window_kib",)
    options = ("request_first",)
    protocols = ("h2", "h3")
    packages = ("aioquic", "h2")

    def prepare(self) -> None:
        # No other mode needs the packages that this module imports.
        from httpstudy.testbed.clients.modes.flow_control import open_h2, open_h3

        factors = self.condition.factors
        window_bytes = 1024 * int(factors["window_kib"])
        connect = open_h3 if self.target.protocol == "h3" else open_h2
        self._loop = asyncio.new_event_loop()
        self._held: list[_HeldConnection] = []
        for _ in self.transfers:
            started = monotonic()
            connection = self._complete(connect(self.target, window_bytes))
            if factors.get("request_first") == "on":
                self._complete(connection.ask())
            self._held.append(_HeldConnection(connection.ask, started, connected=monotonic()))

    def run(self, loaded: Callable[[], None]) -> None:
        loaded()
        self._loop.add_reader(self.pump.stop_descriptor, self._loop.stop)
        self._loop.run_forever()
        self._loop.remove_reader(self.pump.stop_descriptor)
        released = monotonic()
        for held in self._held:
            self._complete(held.ask())  # which proves that it was still open
            self.log_held(held.started, held.connected, released)

    def _complete(self, step: Awaitable[T]) -> T:
        """Run the event loop until a step is done, and return its result."""
        try:
            return self._loop.run_until_complete(asyncio.wait_for(step, self.target.timeout_s))
        except OSError:  # which a timeout is too
            raise RunFailed("a connection could not be opened, or was dropped") from None
