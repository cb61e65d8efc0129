"""What every estimator does with a table before it estimates."""

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import (
    DataError,
    anova,
    find_crossover,
    fit_saturation,
    fit_slope,
    variance_components,
)

X, Y = "file_size_kb", "requests_per_s"
ESTIMATORS = {
    "slope": lambda runs: fit_slope(runs[runs["protocol"] == "h2"], X, Y),
    "crossover": lambda runs: find_crossover(runs, X, Y),
    "anova": lambda runs: anova(runs, Y, ["protocol", X], log=True),
    "saturation": lambda runs: fit_saturation(runs[runs["protocol"] == "h2"], X, Y),
    "variance": lambda runs: variance_components(runs[runs["protocol"] == "h2"], Y, X),
}


@pytest.fixture(params=ESTIMATORS)
def estimate(request):
    return ESTIMATORS[request.param]


@pytest.mark.parametrize("blocks", [True, False])
@pytest.mark.parametrize(
    "factor", [{"server": ["a", "b"]}, {"tuning": ["a", "b"]}, {"rtt_ms": [0.5, 20.0]}]
)
def test_it_never_pools_over_a_factor(rng, estimate, factor, blocks):
    runs = simulated.sweep(rng, **factor)
    with pytest.raises(DataError, match=f"differ in {next(iter(factor))}"):
        estimate(runs if blocks else runs.drop(columns="repetition"))


def test_ids_remarks_and_other_metrics_are_no_factors(rng, estimate):
    runs = simulated.sweep(rng).drop(columns="repetition")
    more = runs.assign(
        id=[f"r{i}" for i in runs.index],
        heat=rng.normal(size=len(runs)),
        retries=(runs.index % 20 == 0).astype(int),
        aside=["the fan was loud" if i % 30 == 1 else None for i in runs.index],
    )
    assert repr(estimate(more)) == repr(estimate(runs))


def test_the_table_is_left_as_it_was_and_its_index_does_not_matter(rng, estimate):
    runs = simulated.sweep(rng)
    twisted = runs.set_axis([0] * len(runs)).astype({"protocol": "category", Y: "Float64"})
    before = twisted.copy()
    assert estimate(twisted).sentence == estimate(runs).sentence
    pd.testing.assert_frame_equal(twisted, before)


def test_published_and_measured_never_mix(rng, estimate):
    runs = simulated.sweep(rng)
    runs["origin"] = np.where(runs["repetition"] == 1, "published", "measured")
    with pytest.raises(DataError, match="mix measured and published"):
        estimate(runs)


def test_what_is_left_out_or_flagged_is_said(rng, estimate):
    runs = simulated.sweep(rng).sort_values("protocol", ignore_index=True)
    runs.loc[0, "failure"] = "pmap.txt: empty"
    runs.loc[1, Y] = np.nan
    runs.loc[2, ["client_limited", "cpu_cores", "server_cores"]] = 1, 0.61, 1
    runs.loc[3, "udp_drops"] = 2528
    runs.loc[4, ["requests_failed", "requests_ok"]] = 1, 3
    runs.loc[5, "warnings"] = "the file says h1.1"
    said = "\n".join(estimate(runs).warnings)
    for phrase in (
        "1 run that failed or could not be read (row 0)",
        "1 run with no requests_per_s (row 1)",
        "as little as 61% busy",
        "up to 2,528 in a run",
        "up to 25% in a run",
        "row 5: the file says h1.1",
    ):
        assert phrase in said


def test_unusable_columns_are_named(rng, estimate):
    runs = simulated.sweep(rng)
    with pytest.raises(DataError, match="no column 'requests_per_s'"):
        estimate(runs.drop(columns=Y))
    with pytest.raises(DataError, match="must hold numbers, but has 'fast'"):
        estimate(runs.assign(**{Y: "fast"}))
    with pytest.raises(DataError, match="no run has usable values"):
        estimate(runs.assign(**{Y: np.inf}))


def test_a_factor_that_goes_with_the_protocol_is_named(rng):
    runs = simulated.sweep(rng)
    runs["certificate"] = runs["protocol"].map({"h2": "rsa4096", "h3": "ecdsa"})
    assert "also differ in certificate" in find_crossover(runs, X, Y).warnings[0]
