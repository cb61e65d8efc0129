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
from analysis.study import Study
from simulated import warning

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


def test_a_column_added_after_loading_is_a_factor_only_if_it_parts_like_runs(rng, estimate):
    runs = Study(simulated.sweep(rng)).runs
    scratch = runs.assign(slow=runs[Y] < runs[Y].median(), mb=runs[X] / 1e3, odd=runs.index % 2)
    assert repr(estimate(scratch)) == repr(estimate(runs))
    with pytest.raises(DataError, match="differ in build"):
        estimate(pd.concat([runs.assign(build=name) for name in "ab"]))


def test_the_table_is_left_as_it_was_and_its_types_do_not_matter(rng, estimate):
    runs = simulated.sweep(rng)
    twisted = runs.set_axis([0] * len(runs)).astype({"protocol": "category", Y: "Float64"})
    before = twisted.copy()
    assert estimate(twisted).sentence == estimate(runs).sentence
    pd.testing.assert_frame_equal(twisted, before)


@pytest.mark.parametrize("keys", [["protocol", X, "repetition"], ["run"]])
def test_a_warning_points_to_runs_by_the_callers_index(rng, estimate, keys):
    runs = simulated.sweep(rng).sort_values("protocol").assign(udp_drops=[1] + [0] * 79)
    runs["run"] = [f"runs/{number}" for number in runs.index]
    indexed = runs.set_index(keys, drop=False)
    found = estimate(indexed)
    assert repr(found) == repr(estimate(runs))
    assert warning(found, "dropped datagrams").runs == (indexed.index[0],)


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
    found = estimate(runs)
    for kind, evidence in {
        "failed runs": "(row 0)",
        "left out": "(row 1)",
        "client as the limit": "61%",
        "dropped datagrams": "2,528",
        "failed requests": "25%",
        "raw files": "row 5: the file says h1.1",
    }.items():
        assert evidence in warning(found, kind)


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
    assert "certificate" in warning(find_crossover(runs, X, Y), "confounded")
