"""SURGE, the model of web users in table 8 of Barford and Crovella (1998), drawn from a seed.

A study's runs are drawn from its seed, so a change here, even in the order of the draws, changes
what a stored plan measures.
"""

import bisect
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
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
_LEAST_SHARE = 1e-12  # in place of 0, which has no quantile


class SizeDistribution(NamedTuple):
    """A lognormal, whose mass above `tail_from` is spread as a Pareto of shape `alpha` instead."""

    mu: float
    sigma: float
    tail_from: float = math.inf
    alpha: float = 1

    def quantile(self, share: float) -> float:
        """Return the size in bytes below which this share of the sizes lies."""
        body_share = _NORMAL.cdf((math.log(self.tail_from) - self.mu) / self.sigma)
        if share < body_share:
            return math.exp(self.mu + self.sigma * _NORMAL.inv_cdf(share))
        return self.tail_from * math.pow((1 - body_share) / (1 - share), 1 / self.alpha)


FILE_SIZES = {
    "base": SizeDistribution(mu=7.630, sigma=1.001, tail_from=10_000, alpha=1.0),
    "embedded": SizeDistribution(mu=8.215, sigma=1.460),
    "small_single": SizeDistribution(mu=7.101, sigma=1.200),
    "large_single": SizeDistribution(mu=11.151, sigma=1.143),
}
REQUEST_SIZES = SizeDistribution(mu=7.881, sigma=1.339, tail_from=34_102, alpha=1.177)
# Shares of all requests. None of the body's bands is narrower than the most popular file's share.
_BAND_EDGES = (0.14, 0.28, 0.42, 0.56, 0.70, 0.84, 0.92, 0.96, 0.98, 0.99, 0.997)


def file_sizes(kind: str, count: int, rng: random.Random) -> list[int]:
    """Draw a size from each of `count` equally likely strata, so that every site has a tail."""
    sizes = []
    for stratum in range(count):
        share = (stratum + rng.random()) / count
        size = round(FILE_SIZES[kind].quantile(max(share, _LEAST_SHARE)))
        sizes.append(min(max(size, 1), LARGEST_FILE_BYTES))
    return sizes


def idle_think_s(rng: random.Random) -> float:
    """Draw the OFF time between two pages, which is at least a second."""
    return rng.paretovariate(alpha=1.4)


def active_think_s(rng: random.Random) -> float:
    """Draw the pause between a page's first file and the rest, which is less than a second.

    Table 8 has none. This Weibull is from the authors' earlier paper on SURGE.
    """
    while True:
        pause_s = rng.weibullvariate(alpha=1.46, beta=0.382)
        if pause_s < 1:
            return pause_s


def files_in_page(rng: random.Random) -> int:
    """Draw how many files a page has: one, or with embedded files a Pareto from two on."""
    if rng.random() >= SHARE_WITH_EMBEDDED:
        return 1
    files = int(2 * rng.paretovariate(alpha=1.245))
    return min(files, MOST_FILES_IN_PAGE)


def pages_in_session(rng: random.Random) -> int:
    """Draw how many pages a user loads in one session."""
    return max(1, round(_inverse_gaussian(rng, mean=3.86, shape=6.08)))


def stack_distance(rng: random.Random) -> int:
    """Draw how far down the list of recently requested files the next lies; 1 is the latest."""
    return max(1, round(rng.lognormvariate(mu=1.5, sigma=0.80)))


def _inverse_gaussian(rng: random.Random, mean: float, shape: float) -> float:
    """Draw by the method of Michael, Schucany and Haas, which chooses between two roots."""
    square = mean * rng.normalvariate() ** 2
    smaller_root = mean + mean / (2 * shape) * (square - math.sqrt(square * (4 * shape + square)))
    if rng.random() <= mean / (mean + smaller_root):
        return smaller_root
    return mean * mean / smaller_root


def file_name(file: int) -> str:
    return f"{file}.bin"


class Page(NamedTuple):
    """What the paper calls a web object, and what its user does around it."""

    files: list[int]
    active_think_s: float
    idle_think_s: float
    ends_session: bool


class Workload:
    """A site, and what each of its users does. Files are numbered from the most popular.

    `sizes` has the bytes of each file. `requests` is one sequence of files, which every user
    follows round and round from a place of their own.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed
        rng = random.Random(f"{seed} site")
        sizes = []
        for kind, share in KINDS.items():
            sizes += file_sizes(kind, round(share * FILES), rng)
        request_counts = [round(FILES / rank) for rank in range(1, FILES + 1)]  # Zipf's law
        self.sizes = _match_sizes(sorted(sizes), request_counts)
        self.requests = _order_requests(request_counts, rng)

    def pages(self, user: int) -> Iterator[Page]:
        """Yield a user's pages, for ever.

        They are the same whatever the server, the protocol, the pace or the number of other users.
        """
        rng = random.Random(f"{self.seed} user {user}")
        place = rng.randrange(len(self.requests))
        while True:
            session_pages = pages_in_session(rng)
            for number in range(1, session_pages + 1):
                files = []
                for _ in range(files_in_page(rng)):
                    files.append(self.requests[place])
                    place = (place + 1) % len(self.requests)
                ends_session = number == session_pages
                yield Page(files, active_think_s(rng), idle_think_s(rng), ends_session)


@dataclass
class _Band:
    """The sizes between two quantiles of REQUEST_SIZES that no file has been given yet."""

    sizes: list[int]
    lacking_requests: float


def _match_sizes(sorted_sizes: list[int], request_counts: list[int]) -> list[int]:
    """Return a size for each file, so that the sizes of requests follow their own distribution.

    From the most popular on, a file joins the band of sizes that most lacks requests. A band's
    sizes are handed out from its middle.
    """
    bands = _bands(sorted_sizes, sum(request_counts))
    matched = []
    for count in request_counts:
        open_bands = [band for band in bands if band.sizes]
        neediest = max(open_bands, key=lambda band: band.lacking_requests)
        neediest.lacking_requests -= count - 1
        middle = len(neediest.sizes) // 2
        matched.append(neediest.sizes.pop(middle))
    return matched


def _bands(sorted_sizes: list[int], total_requests: int) -> list[_Band]:
    bands = []
    first = 0
    for low, high in itertools.pairwise([0, *_BAND_EDGES, 1]):
        largest_size = REQUEST_SIZES.quantile(high) if high < 1 else math.inf
        end = bisect.bisect(sorted_sizes, largest_size)
        sizes = sorted_sizes[first:end]
        # Every file gets at least one request, so only those beyond it can be steered.
        bands.append(_Band(sizes, lacking_requests=(high - low) * total_requests - len(sizes)))
        first = end
    return bands


def _order_requests(request_counts: list[int], rng: random.Random) -> list[int]:
    """Return every file as often as its count says, in an order with temporal locality."""
    requests_left = list(request_counts)
    stack = list(range(len(request_counts)))  # the latest file is the last
    rng.shuffle(stack)
    order = []
    while stack:
        distance = min(stack_distance(rng), len(stack))
        file = stack.pop(-distance)
        order.append(file)
        requests_left[file] -= 1
        if requests_left[file] > 0:
            stack.append(file)
    return order
