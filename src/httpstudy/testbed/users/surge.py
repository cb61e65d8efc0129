"""SURGE, the model of web users in table 8 of Barford and Crovella (1998), drawn from a seed.

A study's runs are drawn from its seed, so a change here changes what a stored plan measures.
"""

import bisect
import itertools
import math
import random
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

FILES = 2000
LARGEST_FILE_BYTES = 10_000_000  # the base files' tail has no mean, so it must end somewhere
MOST_FILES_IN_PAGE = 150
# Table 8 gives no shares. These yield what the text states: files of 26 kB in the mean and 3 kB in
# the median, and pages of 3.3 files in the mean and 1 in the median.
KINDS = {"base": 0.30, "embedded": 0.38, "small_single": 0.175, "large_single": 0.145}
SHARE_WITH_EMBEDDED = 0.4

_NORMAL = NormalDist()


class Sizes(NamedTuple):
    """A lognormal, whose mass above `tail_from` is spread as a Pareto instead."""

    mu: float
    sigma: float
    tail_from: float = math.inf
    alpha: float = 1

    def quantile(self, share: float) -> float:
        body = _NORMAL.cdf((math.log(self.tail_from) - self.mu) / self.sigma)
        if share < body:
            return math.exp(self.mu + self.sigma * _NORMAL.inv_cdf(share))
        return self.tail_from * math.pow((1 - body) / (1 - share), 1 / self.alpha)


FILE_SIZES = {
    "base": Sizes(7.630, 1.001, 10_000, 1.0),
    "embedded": Sizes(8.215, 1.460),
    "small_single": Sizes(7.101, 1.200),
    "large_single": Sizes(11.151, 1.143),
}
REQUEST_SIZES = Sizes(7.881, 1.339, 34_102, 1.177)
# Shares of all requests. None of the body's bands is narrower than the most popular file's share.
_BANDS = (0.14, 0.28, 0.42, 0.56, 0.70, 0.84, 0.92, 0.96, 0.98, 0.99, 0.997)


def file_sizes(kind: str, count: int, rng: random.Random) -> list[int]:
    """One size from each of `count` equally likely stretches, so that every site has a tail."""
    shares = ((stretch + rng.random()) / count or 1e-12 for stretch in range(count))
    sizes = map(FILE_SIZES[kind].quantile, shares)
    return [min(max(round(size), 1), LARGEST_FILE_BYTES) for size in sizes]


def idle_think_s(rng: random.Random) -> float:
    """The OFF time between two pages."""
    return rng.paretovariate(1.4)


def active_think_s(rng: random.Random) -> float:
    """The pause between a page's first file and the rest, which is shorter than any idle one.

    Table 8 has none. This Weibull is from the authors' earlier paper on SURGE.
    """
    while (pause_s := rng.weibullvariate(1.46, 0.382)) >= 1:
        pass
    return pause_s


def files_in_page(rng: random.Random) -> int:
    if rng.random() >= SHARE_WITH_EMBEDDED:
        return 1
    return min(int(2 * rng.paretovariate(1.245)), MOST_FILES_IN_PAGE)


def pages_in_session(rng: random.Random, mu: float = 3.86, shape: float = 6.08) -> int:
    """An inverse Gaussian, by the method of Michael, Schucany and Haas, rounded."""
    square = mu * rng.normalvariate() ** 2
    root = mu + mu / (2 * shape) * (square - math.sqrt(square * (4 * shape + square)))
    return max(1, round(root if rng.random() <= mu / (mu + root) else mu * mu / root))


def stack_distance(rng: random.Random) -> int:
    """How far down the list of recently requested files the next one lies; 1 is the latest."""
    return max(1, round(rng.lognormvariate(1.5, 0.80)))


def file_name(file: int) -> str:
    return f"{file}.bin"


class Page(NamedTuple):
    """What the paper calls a web object, and what its user does around it."""

    files: list[int]
    active_think_s: float
    idle_think_s: float
    ends_session: bool


class Workload:
    """A site, and what each of its users does. Files are numbered from the most popular."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        rng = random.Random(f"{seed} site")
        sizes = [
            size
            for kind, share in KINDS.items()
            for size in file_sizes(kind, round(share * FILES), rng)
        ]
        counts = [round(FILES / rank) for rank in range(1, FILES + 1)]
        self.sizes = _matched(sorted(sizes), counts)
        self.requests = _ordered(counts, rng)

    def pages(self, user: int) -> Iterator[Page]:
        """The same whatever the server, the protocol, the pace or the number of other users."""
        rng = random.Random(f"{self.seed} user {user}")
        places = itertools.count(rng.randrange(len(self.requests)))
        while True:
            for left in reversed(range(pages_in_session(rng))):
                taken = itertools.islice(places, files_in_page(rng))
                files = [self.requests[place % len(self.requests)] for place in taken]
                yield Page(files, active_think_s(rng), idle_think_s(rng), not left)


def _matched(sizes: list[int], counts: list[int]) -> list[int]:
    """Give each popularity a size, so that the sizes of requests follow their own distribution.

    From the most popular on, a file joins the band of sizes that most lacks requests. A band's
    sizes are handed out from its middle.
    """
    cuts = [0, *(bisect.bisect(sizes, REQUEST_SIZES.quantile(edge)) for edge in _BANDS), len(sizes)]
    bands = [sizes[low:high] for low, high in itertools.pairwise(cuts)]
    shares = (high - low for low, high in itertools.pairwise((0, *_BANDS, 1)))
    # Every file gets at least one request, so only those beyond it can be steered.
    lacking = [share * sum(counts) - len(band) for share, band in zip(shares, bands, strict=True)]
    matched = []
    for count in counts:
        at = max((at for at, band in enumerate(bands) if band), key=lacking.__getitem__)
        lacking[at] -= count - 1
        matched.append(bands[at].pop(len(bands[at]) // 2))
    return matched


def _ordered(counts: list[int], rng: random.Random) -> list[int]:
    """Every file as often as its count says, in an order with temporal locality."""
    left, stack, order = list(counts), list(range(len(counts))), []
    rng.shuffle(stack)
    while stack:
        file = stack.pop(-min(stack_distance(rng), len(stack)))
        order.append(file)
        left[file] -= 1
        if left[file]:
            stack.append(file)
    return order
