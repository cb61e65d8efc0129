"""How runs that are up at the same time share their cores: one at a time, in short turns."""

import ctypes
import math
import mmap
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class _Standing(ctypes.Structure):
    _fields_ = (("meetings", ctypes.c_double), ("bid", ctypes.c_double))


class Meeting:
    """Keeps forked processes in step. Unlike multiprocessing's barrier, it lets one be killed."""

    def __init__(self, parties: int, seed: int) -> None:
        standings = _Standing * parties
        self.standings = standings.from_buffer(mmap.mmap(-1, ctypes.sizeof(standings)))
        self.chance = random.Random(seed)  # each process draws the same from its own copy
        self._bells = [os.eventfd(0) for _ in range(parties)]

    def meet(self, party: int) -> None:
        """Wait until every party that is left has come as far."""
        own = self.standings[party]
        own.meetings += 1
        self._ring()
        while any(other.meetings < own.meetings for other in self.standings):
            os.eventfd_read(self._bells[party])

    def leave(self, party: int) -> None:
        """Let the others go on without this party."""
        self.standings[party].bid = 0
        self.standings[party].meetings = math.inf
        self._ring()

    def close(self) -> None:
        for bell in self._bells:
            os.close(bell)

    def _ring(self) -> None:
        for bell in self._bells:
            os.eventfd_write(bell, 1)


class Turns(NamedTuple):
    """One run's part in a meeting. All runs must make the same calls in the same order."""

    meeting: Meeting
    party: int

    def meet(self) -> None:
        """Wait for the other runs."""
        self.meeting.meet(self.party)

    def largest(self, bid: float) -> float:
        """Return the largest of the runs' bids."""
        self.meeting.standings[self.party].bid = bid
        self.meet()
        largest = max(standing.bid for standing in self.meeting.standings)
        self.meet()  # or one could bid again before the other has looked
        return float(largest)

    @contextmanager
    def ours(self) -> Iterator[None]:
        """Play one round, in a random order. The body runs while all other runs wait."""
        order = list(range(len(self.meeting.standings)))
        self.meeting.chance.shuffle(order)
        for party in order:
            if party == self.party:
                yield
            self.meet()
