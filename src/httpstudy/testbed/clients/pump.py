"""Many of libcurl's transfers at a time, in one process."""

import math
import select
from collections.abc import Iterator
from time import monotonic

import pycurl

from httpstudy.testbed.clients.libcurl import Transfer, error_name

Ended = tuple[Transfer, str]  # with its error, or ''

_LONGEST_WAIT_S = 1
_SPARE_CONNECTIONS = 2048  # in libcurl's pool, which closes the oldest once it is full


class Pump:
    """Drives transfers from epoll, so that the cost of an event does not grow with their number.

    `add` starts a transfer, and `remove` takes back one that has ended.
    """

    def __init__(self, connections: int, stop_descriptor: int, per_host: int = 0) -> None:
        """The pump is `stopped` once `stop_descriptor` can be read.

        With `per_host`, transfers share that many connections to a host, as in a browser.
        """
        self.stopped = False
        self.stop_descriptor = stop_descriptor
        self._timer_due = math.inf  # when libcurl wants to be called, whatever the network does
        self._epoll = select.epoll()
        self._epoll.register(stop_descriptor, select.EPOLLIN)
        self._watched: set[int] = set()
        self._multi = pycurl.CurlMulti()
        sharing = pycurl.PIPE_MULTIPLEX if per_host else pycurl.PIPE_NOTHING
        self._multi.setopt(pycurl.M_PIPELINING, sharing)
        self._multi.setopt(pycurl.M_MAX_HOST_CONNECTIONS, per_host)
        self._multi.setopt(pycurl.M_MAXCONNECTS, 2 * connections + _SPARE_CONNECTIONS)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)
        self.add = self._multi.add_handle
        self.remove = self._multi.remove_handle

    def finished(self, until: float = math.inf) -> Iterator[Ended]:
        """Wait once for the network, at most `until` a moment, and yield what has ended."""
        for descriptor, events in self._wait(until):
            if descriptor == self.stop_descriptor:
                self.stopped = True
                return
            ready = 0
            if events & select.EPOLLOUT:
                ready |= pycurl.CSELECT_OUT
            if events & ~select.EPOLLOUT:  # an error or a hang-up too is found by reading
                ready |= pycurl.CSELECT_IN
            yield from self._act(descriptor, ready)
        if self._timer_due <= monotonic():
            self._timer_due = math.inf
            yield from self._act(pycurl.SOCKET_TIMEOUT, 0)

    def drain(self, under_way: int) -> Iterator[Ended]:
        """Once stopped, yield that many transfers as they end, which their timeout ensures."""
        self._epoll.unregister(self.stop_descriptor)
        while under_way:
            for ended in self.finished():
                under_way -= 1
                yield ended

    def _wait(self, until: float) -> list[tuple[int, int]]:
        """Return the descriptors that are ready, each with its events."""
        before_timer = until < self._timer_due
        wait_s = (until if before_timer else self._timer_due) - monotonic()
        if wait_s <= 0:
            return self._epoll.poll(0)
        wait_s = min(wait_s, _LONGEST_WAIT_S)
        if before_timer:  # epoll counts whole milliseconds, which would send late
            select.select([self._epoll], [], [], wait_s)
            return self._epoll.poll(0)
        return self._epoll.poll(wait_s)

    def _act(self, descriptor: int, ready: int) -> list[Ended]:
        """Let libcurl work on one socket, and return the transfers that have ended."""
        self._multi.socket_action(descriptor, ready)
        _queued, succeeded, failed = self._multi.info_read()
        ended = []
        for transfer in succeeded:
            ended.append((transfer, ""))
        for transfer, code, _message in failed:
            ended.append((transfer, error_name(code)))
        return ended

    def _watch(self, wanted: int, descriptor: int, multi: object, data: object) -> None:
        """Watch a socket for the events that libcurl wants of it."""
        if wanted == pycurl.POLL_REMOVE:
            self._watched.discard(descriptor)
            self._epoll.unregister(descriptor)
            return
        events = 0
        if wanted & pycurl.POLL_IN:
            events |= select.EPOLLIN
        if wanted & pycurl.POLL_OUT:
            events |= select.EPOLLOUT
        if descriptor in self._watched:
            self._epoll.modify(descriptor, events)
        else:
            self._watched.add(descriptor)
            self._epoll.register(descriptor, events)

    def _set_timer(self, milliseconds: int) -> None:
        """Note when libcurl wants to be called. A negative time cancels the timer."""
        self._timer_due = math.inf if milliseconds < 0 else monotonic() + milliseconds / 1000
