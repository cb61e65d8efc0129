"""The mode `mix`: an open-loop mix of traffic, beside connections that stay idle."""

import bisect
import itertools
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import replace

import pycurl

from analysis.traffic import FIELDS
from httpstudy.testbed.clients.libcurl import Transfer, new_load_transfer
from httpstudy.testbed.clients.modes.idle import Idle
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.servers.base import FILE_NAME, mix_file_name

_MOST_VISITS = 1000  # under way at once, in one client process
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


class _FileMix:
    """Files of several sizes, each of which is to have its share of the requests."""

    def __init__(self, file: Target, shares_by_size: Mapping[int, float], seed: int) -> None:
        folder = file.url.removesuffix(FILE_NAME)
        self._targets = [
            replace(file, url=folder + mix_file_name(size), file_bytes=size)
            for size in shares_by_size
        ]
        self._cumulative_shares = list(itertools.accumulate(shares_by_size.values()))
        self._position = random.Random(seed).random()

    def next_target(self) -> Target:
        """Return the file to ask for next.

        Steps of the golden ratio spread the sizes evenly, so that a short run has their shares.
        """
        self._position = (self._position + _GOLDEN_RATIO) % 1
        index = bisect.bisect(self._cumulative_shares, self._position)
        if index == len(self._targets):  # rounding left the sum of the shares below 1
            index = 0
        return self._targets[index]


class Mix(Idle):
    """Visits begin at a fixed pace, each a new connection that makes its requests and closes."""

    sends_requests = True
    factors = FIELDS

    def run(self, loaded: Callable[[], None]) -> None:
        self._files = _FileMix(self.target, self.condition.mix_bytes, seed=len(self.transfers))
        # For each visit, what it is asking for, and how many requests are to follow.
        self._visits: dict[Transfer, tuple[Target, int]] = {}
        self._spare: list[Transfer] = []
        loaded()
        for ended in self.paced(self._has_room, self._begin_visit):
            for transfer, error in ended:
                target, requests_left = self._visits.pop(transfer)
                self.log_request(transfer, error, target)
                self.pump.remove(transfer)
                if requests_left > 0 and not error:
                    transfer.setopt(pycurl.FRESH_CONNECT, 0)
                    self._request(transfer, requests_left)
                else:
                    self._spare.append(transfer)
            self.acknowledge_quic(wait_s=0)
        for transfer, error in self.pump.drain(len(self._visits)):
            target, _ = self._visits[transfer]
            self.log_request(transfer, error, target)
        self.prove_open()

    def _has_room(self) -> bool:
        return len(self._visits) < _MOST_VISITS

    def _begin_visit(self, due: float) -> None:
        transfer = self._spare.pop() if self._spare else new_load_transfer(self.target)
        transfer.setopt(pycurl.FRESH_CONNECT, 1)
        self._request(transfer, int(self.condition.factors["requests_per_connection"]), due)

    def _request(self, transfer: Transfer, requests_left: int, due: float = math.inf) -> None:
        """Start the next of a visit's requests. The last one closes the connection."""
        target = self._files.next_target()
        transfer.setopt(pycurl.URL, target.url)
        transfer.setopt(pycurl.FORBID_REUSE, requests_left == 1)
        self._visits[transfer] = (target, requests_left - 1)
        self.start(transfer, due)
