"""The statistics and the reading behind a ramp's answer, each against an independent one."""

import numpy as np
import pytest
import scipy

import simulated_ramps as simulated
from analysis import read_requests, summarize
from analysis.readers.ramps.climb import find_climb
from analysis.readers.ramps.endpoints import endpoint_of
from analysis.readers.ramps.profile import Profile
from analysis.readers.ramps.timeline import read_timeline
from analysis.stats import ramp_curve
from analysis.stats.threshold import first_crossing

LOAD = np.linspace(2.5, 100, 40)


def correlated(rng, size, rho=0.6):
    shocks = rng.normal(0, np.sqrt(1 - rho**2), size + 50)
    return scipy.signal.lfilter([1], [1, -rho], shocks)[50:]


def test_whitening_agrees_with_the_inverse_of_the_covariance():
    one, other = np.random.default_rng(0).normal(size=(2, 1, 1, 9))
    products = ramp_curve._product(one, other).ravel()
    for rho, product in zip(ramp_curve._CORRELATIONS, products, strict=True):
        covariance = scipy.linalg.toeplitz(rho ** np.arange(9)) / (1 - rho**2)
        assert product == pytest.approx(one.ravel() @ np.linalg.solve(covariance, other.ravel()))


@pytest.mark.parametrize("knee", [7, 33.3, 70])
def test_a_corner_without_noise_is_found(knee):
    curve = ramp_curve.fit_ramp_curve(LOAD, 3 * np.minimum(LOAD, knee))
    assert curve.top.estimate == pytest.approx(3 * knee, rel=0.01)
    assert curve.knee.low < knee < curve.knee.high < 1.1 * knee
    assert curve.p_level > 0.99 and curve.p_fallen < 0.01


@pytest.mark.acceptance
def test_the_bounds_hold_under_correlated_noise_and_a_line_has_no_knee():
    rng = np.random.default_rng(2026)
    held = false_knees = 0
    for _ in range(40):
        speed = np.exp(0.08 * correlated(rng, 40))
        counting = np.exp(rng.normal(0, 0.1 / np.sqrt(LOAD)))
        top = ramp_curve.fit_ramp_curve(LOAD, np.minimum(LOAD, 30 * speed) * counting).top
        held += top.low <= 30 <= top.high
        false_knees += ramp_curve.fit_ramp_curve(LOAD, LOAD * speed * counting).p_level > 0.95
    assert held >= 36 and false_knees <= 2


def test_a_crossing_lies_between_the_loads_around_it_whatever_one_stall_says():
    excess = (LOAD - 41) / 20
    excess[3] = 1.5
    assert first_crossing(LOAD, excess, np.ones(40)) == pytest.approx((41, 40, 42.5))
    assert first_crossing(LOAD, excess - 9, np.ones(40)) == (None, 100, None)


@pytest.mark.parametrize(
    ("name", "endpoint"),
    [
        ("https://shop:8443/items/17?token=abc", "/items/{id}"),
        ("GET /u/3f2a9c1e-77aa-4bcd-8000-0123456789ab/cart", "GET /u/{id}/cart"),
        ("/v2/feedface.json", "/v2/feedface.json"),
        ("http://shop", "/"),
        ("Step #2?", "Step #2?"),
    ],
)
def test_an_endpoint_has_no_host_query_or_id(name, endpoint):
    assert endpoint_of(name) == endpoint


@pytest.mark.parametrize("seed", range(3))
def test_a_timeline_adds_up_to_its_log_in_any_order(seed, tmp_path):
    requests = simulated.closed_loop(simulated.rising(40, 20), seed, longest_wait_s=0.1)
    path = tmp_path / "log.jtl"
    simulated.jmeter(requests).sample(frac=1, random_state=seed).to_csv(path, index=False)
    profile, replies, _ = read_timeline(path)
    assert profile.sent.sum() == profile.ended.sum() == len(requests)
    assert replies.loc[replies["ok"], "requests"].sum() == summarize(path)["requests_ok"]
    assert replies["waited_s"].sum() == pytest.approx(read_requests(path)["latency_s"].sum())


def test_any_profile_gives_a_climb_inside_it_or_none():
    rng = np.random.default_rng(0)
    climbs = 0
    for _ in range(300):
        size = rng.integers(1, 80)
        walk = np.abs(rng.integers(-1, rng.integers(1, 4), size).cumsum()).astype(float)
        users = np.where(rng.random(size) < rng.choice([0, 0.3, 1]), np.nan, walk)
        sent = rng.poisson(walk * rng.choice([0, 0.1, 5])).astype(float)
        dropped = rng.poisson(rng.choice([0, 1]), size)
        climb = find_climb(Profile(np.arange(size), users, sent, sent, dropped, 0.1 * sent))
        if climb:
            climbs += 1
            assert 0 < climb.rising_share < 1 and np.isfinite(climb.load).all()
            assert (np.diff(climb.places) > 0).all() and len(climb.places) == len(climb.load)
    assert climbs > 30
