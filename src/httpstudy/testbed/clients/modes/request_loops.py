"""The modes `reconnect` and `reuse`, in which every slot repeats one request."""

from collections.abc import Callable

import pycurl

from httpstudy.testbed.clients.modes.mode import Mode
from httpstudy.testbed.conditions.condition import FIXED_RATE


class RequestLoop(Mode):
    """Each slot asks again as soon as its reply is complete, or at a fixed rate when it is due."""

    options = ("request", FIXED_RATE)

    def run(self, loaded: Callable[[], None]) -> None:
        if self.condition.pace_per_s:
            self._run_open_loop(loaded)
        else:
            self._run_closed_loop(loaded)

    def _run_open_loop(self, loaded: Callable[[], None]) -> None:
        free = list(self.transfers)

        def has_room() -> bool:
            return len(free) > 0

        def begin(due: float) -> None:
            self.start(free.pop(), due)

        loaded()
        for ended in self.paced(has_room, begin):
            for transfer, error in ended:
                self.log_request(transfer, error, self.target)
                self.pump.remove(transfer)
                free.append(transfer)
        self._log_the_rest(len(self.transfers) - len(free))

    def _run_closed_loop(self, loaded: Callable[[], None]) -> None:
        # Slots that start together stay in step and finish in batches, which makes a short
        # window's count coarse. So each reply lets one more slot join, at the server's own pace.
        waiting = list(self.transfers)

        def let_one_join() -> None:
            self.start(waiting.pop())
            if not waiting:
                loaded()

        let_one_join()
        while not self.pump.stopped:
            for transfer, error in self.pump.finished():
                self.log_request(transfer, error, self.target)
                self.pump.remove(transfer)
                self.start(transfer)
                if waiting:
                    let_one_join()
        self._log_the_rest(len(self.transfers) - len(waiting))

    def _log_the_rest(self, under_way: int) -> None:
        for transfer, error in self.pump.drain(under_way):
            self.log_request(transfer, error, self.target)


class Reconnect(RequestLoop):
    """One request on each connection, after a full handshake."""

    opens_beforehand = False

    def prepare(self) -> None:
        self.set_option(pycurl.FRESH_CONNECT, 1)
        self.set_option(pycurl.FORBID_REUSE, 1)


class Reuse(RequestLoop):
    """One request at a time on each of a fixed set of connections."""

    opens_by_asking = True

    def prepare(self) -> None:
        self.set_option(pycurl.FRESH_CONNECT, 1)
        for transfer in self.open_connections():
            self.pump.remove(transfer)
        self.set_option(pycurl.FRESH_CONNECT, 0)
