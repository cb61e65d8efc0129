"""Each distribution against table 8 of Barford and Crovella, as SciPy defines it."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from httpstudy.testbed.clients.users import surge

DRAWS = 20_000
SEEDS = [1, 2, 3]
UNLIKELY = 1e-4


def draws(draw, seed):
    rng = random.Random(seed)
    return np.array([draw(rng) for _ in range(DRAWS)])


def lognormal(mu, sigma):
    return stats.lognorm(sigma, scale=math.exp(mu)).cdf


def with_tail(body, k, alpha):
    tail = stats.pareto(alpha, scale=k).cdf
    return lambda x: np.where(x < k, body(x), body(k) + (1 - body(k)) * tail(x))


def rounded_to_one_or_more(cdf):
    return lambda n: np.where(n > 0, cdf(n + 0.5), 0)


def distance(whole_numbers, cdf):
    """Kolmogorov's distance, which for whole numbers is only taken at them."""
    at = np.arange(whole_numbers.min() - 1, whole_numbers.max())
    seen = np.searchsorted(np.sort(whole_numbers), at, side="right") / len(whole_numbers)
    return np.abs(seen - cdf(at)).max()


CHANCE = stats.kstwo(DRAWS).isf(UNLIKELY)
FILE_SIZES = {
    "base": with_tail(lognormal(7.630, 1.001), 10_000, 1.0),
    "embedded": lognormal(8.215, 1.460),
    "small_single": lognormal(7.101, 1.200),
    "large_single": lognormal(11.151, 1.143),
}
REQUEST_SIZES = with_tail(lognormal(7.881, 1.339), 34_102, 1.177)


@pytest.fixture(scope="module", params=SEEDS)
def workload(request):
    return surge.Workload(request.param)


@pytest.mark.parametrize("kind", FILE_SIZES)
def test_file_sizes(kind):
    sizes = surge.file_sizes(kind, DRAWS, random.Random(1))
    # Stratified, so far closer than chance; rounding to bytes is what is left.
    assert stats.kstest(sizes, FILE_SIZES[kind]).statistic < 0.001


@pytest.mark.parametrize("seed", SEEDS)
def test_idle_think_time_is_pareto(seed):
    assert stats.kstest(draws(surge.idle_think_s, seed), stats.pareto(1.4).cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("seed", SEEDS)
def test_active_think_time_is_a_weibull_below_one_second(seed):
    definition = stats.truncweibull_min(0.382, 0, 1 / 1.46, scale=1.46)
    assert stats.kstest(draws(surge.active_think_s, seed), definition.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("seed", SEEDS)
def test_embedded_references_are_pareto(seed):
    files = draws(surge.files_in_page, seed)
    several = files[files > 1]
    rounded_down = distance(several, lambda n: stats.pareto(1.245, scale=2).cdf(n + 1))
    assert rounded_down < stats.kstwo(len(several)).isf(UNLIKELY)
    assert np.median(files) == 1
    assert files.mean() == pytest.approx(3.3, abs=0.25)


@pytest.mark.parametrize("seed", SEEDS)
def test_session_length_is_inverse_gaussian(seed):
    cdf = stats.invgauss(3.86 / 6.08, scale=6.08).cdf
    pages = draws(surge.pages_in_session, seed)
    assert distance(pages, rounded_to_one_or_more(cdf)) < CHANCE


@pytest.mark.parametrize("seed", SEEDS)
def test_stack_distance_is_lognormal(seed):
    cdf = lognormal(1.5, 0.80)
    assert distance(draws(surge.stack_distance, seed), rounded_to_one_or_more(cdf)) < CHANCE


def test_the_site_is_the_papers(workload):
    assert len(workload.sizes) == 2000
    assert np.mean(workload.sizes) == pytest.approx(26_000, rel=0.15)
    assert np.median(workload.sizes) == pytest.approx(3_000, rel=0.1)


def test_popularity_is_zipf(workload):
    counts = np.array(sorted(Counter(workload.requests).values(), reverse=True))
    ranks = np.arange(1, 2001)
    assert np.abs(counts - counts[0] / ranks).max() <= 0.5


def test_request_sizes_follow_their_own_distribution(workload):
    sizes = [workload.sizes[file] for file in workload.requests]
    # One file is 12% of the requests, so no matching can come closer than half of that.
    assert stats.kstest(sizes, REQUEST_SIZES).statistic < 0.1
    unmatched = stats.kstest(workload.sizes, REQUEST_SIZES)
    for edge in (10_000, 34_102):
        assert np.mean(np.less(sizes, edge)) == pytest.approx(REQUEST_SIZES(edge), abs=0.04)
    assert np.mean(np.greater(sizes, 34_102)) < np.mean(np.greater(workload.sizes, 34_102)) / 2
    assert unmatched.statistic > 0.1


def test_requests_have_temporal_locality(workload):
    recent, distances = [], []
    for file in workload.requests:
        if file in recent:
            distances.append(recent.index(file) + 1)
            recent.remove(file)
        recent.insert(0, file)
    logs = np.log(distances)
    assert logs.mean() == pytest.approx(1.5, abs=0.3)
    assert logs.std() == pytest.approx(0.80, abs=0.15)


def test_a_user_follows_the_models(workload):
    pages = list(itertools.islice(workload.pages(0), 5000))
    assert stats.kstest([p.idle_think_s for p in pages], stats.pareto(1.4).cdf).pvalue > UNLIKELY
    assert len(pages) / sum(p.ends_session for p in pages) == pytest.approx(3.86, rel=0.1)
    assert np.mean([len(p.files) for p in pages]) == pytest.approx(3.3, rel=0.15)


def first_pages(workload, user):
    return list(itertools.islice(workload.pages(user), 200))


def test_a_seed_fixes_everything():
    """A stored plan measures these draws, so they may never change."""
    workload = surge.Workload(7)
    assert workload.sizes[:4] == [7063, 4107, 2552, 371]
    assert sum(workload.sizes) == 52_142_424
    assert workload.requests[:4] == [1116, 1019, 1116, 829]

    pages = first_pages(workload, user=3)
    assert pages[-1].files == [214]
    assert sum(len(page.files) for page in pages) == 661
    assert sum(page.ends_session for page in pages) == 56
    think_s = sum(page.active_think_s + page.idle_think_s for page in pages)
    assert think_s == pytest.approx(564.564843)

    assert first_pages(workload, user=3) == pages
    assert first_pages(workload, user=4) != pages
    assert first_pages(surge.Workload(8), user=3) != pages
