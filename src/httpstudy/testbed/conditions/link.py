"""What a link is asked to be, and the papers' networks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

_SEGMENT_BYTES = 1460
_INITIAL_WINDOW = 10  # segments
_OPENING_ROUNDS = 2.5  # for the handshakes and the request
_SHORTEST_STALL_S = 0.02  # that a lost packet costs


class Way(NamedTuple):
    """One direction. A packet may be lost, then queues for the rate, then is delayed."""

    bytes_per_s: float  # of IP packets; infinite where there is no limit
    delay_s: float
    queue_s: float
    loss: float


@dataclass(frozen=True)
class Link:
    """The fields are the keys of a plan's `[networks.NAME]`. Down is towards the client."""

    down_mbit_per_s: float | None = None
    up_mbit_per_s: float | None = None
    rtt_ms: float = 0
    queue_ms: float = 200
    down_loss_percent: float = 0
    up_loss_percent: float = 0

    @property
    def shaped(self) -> bool:
        """Whether it has any rate, delay or loss."""
        return self != Link(queue_ms=self.queue_ms)

    @property
    def only_rates(self) -> bool:
        """Whether it limits both rates, and neither delays nor loses."""
        down, up = self.down_mbit_per_s, self.up_mbit_per_s
        return bool(down and up) and self == Link(down, up, queue_ms=self.queue_ms)

    @property
    def down(self) -> Way:
        return self._way(self.down_mbit_per_s, self.down_loss_percent)

    @property
    def up(self) -> Way:
        return self._way(self.up_mbit_per_s, self.up_loss_percent)

    def _way(self, mbit_per_s: float | None, loss_percent: float) -> Way:
        return Way(
            bytes_per_s=mbit_per_s * 1e6 / 8 if mbit_per_s else math.inf,
            delay_s=self.rtt_ms / 2000,
            queue_s=self.queue_ms / 1000,
            loss=loss_percent / 100,
        )

    def expected_s(self, size: int) -> float:
        """Return roughly how long `size` bytes take on a new connection, for a plan's estimate."""
        rtt_s = self.rtt_ms / 1000
        segments = size / _SEGMENT_BYTES
        slow_start_rounds = math.log2(1 + segments / _INITIAL_WINDOW)
        stalls_s = segments * self.down.loss * max(rtt_s / 2, _SHORTEST_STALL_S)
        sending_s = size / self.down.bytes_per_s
        return (_OPENING_ROUNDS + slow_start_rounds) * rtt_s + sending_s + stalls_s


def _each_way(percent: float) -> float:
    """Return the loss each way at which a request and its reply together fail this often."""
    return round(100 * (1 - math.sqrt(1 - percent / 100)), 3)


# A stored plan names these, so their values never change. docs/networks.md says which values the
# papers print and which are ours.
PRESETS = {
    "unshaped": Link(),
    "balej-unshaped": Link(300, 300, 2),
    "balej-lan": Link(100, 100, 5, 200, 0.001, 0.001),
    "balej-home": Link(60, 60, 25, 200, 0.01, 0.01),
    "balej-cafe": Link(25, 25, 70, 200, 0.05, 0.05),
    "balej-vehicle": Link(10, 10, 250, 200, 0.1, 0.1),
    "krah-4mbit": Link(down_mbit_per_s=4, queue_ms=1000),
    "krah-loss-5": Link(down_loss_percent=5),
    "krah-loss-10": Link(down_loss_percent=10),
    "wolsing-dsl": Link(25, 5, 24, 12),
    "wolsing-lte": Link(10.5, 2.8, 74, 200),
    "wolsing-da2gc": Link(0.468, 0.468, 262, 200, _each_way(3.3), _each_way(3.3)),
    "wolsing-mss": Link(1.89, 1.89, 760, 200, _each_way(6), _each_way(6)),
}
