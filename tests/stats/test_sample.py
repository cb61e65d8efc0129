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
from analysis.estimators.cost import fit_cost
from analysis.notebook.study import Study
from simulated import kinds, warning

X, Y = "file_size_kb", "requests_per_s"
ESTIMATORS = {
    "slope": lambda runs: fit_slope(runs[runs["protocol"] == "h2"], X, Y),
    "crossover": lambda runs: find_crossover(runs, X, Y),
    "anova": lambda runs: anova(runs, Y, ["protocol", X], log=True),
    "saturation": lambda runs: fit_saturation(runs[runs["protocol"] == "h2"], X, Y),
    "variance": lambda runs: variance_components(runs[runs["protocol"] == "h2"], Y, X),
    "cost": lambda runs: fit_cost(runs[runs["protocol"] == "h2"], Y),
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


def in_samples(runs):
    """Each run as three rows, whose mean is the run's value."""
    samples = [runs.assign(**{Y: runs[Y] * factor}) for factor in (0.999, 1, 1.001)]
    return pd.concat(samples).sort_index(kind="stable").reset_index(drop=True)


def test_the_samples_of_a_run_count_as_that_one_run(rng, estimate):
    runs = simulated.sweep(rng)
    plain, sampled = estimate(runs), estimate(in_samples(runs))
    assert (sampled.sentence, sampled.n_runs) == (plain.sentence, plain.n_runs)
    assert list(sampled.runs[Y]) == pytest.approx(list(plain.runs[Y]))
    assert kinds(sampled) == ["samples", *kinds(plain)]


def test_many_samples_make_no_effect_out_of_the_noise_between_runs(rng):
    runs = pd.DataFrame({"protocol": ["h2", "h3"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    runs[Y] = [100.0, 110, 104, 98, 95, 106]
    samples = runs.loc[runs.index.repeat(40)].reset_index(drop=True)
    samples[Y] += rng.normal(0, 1, len(samples))
    assert anova(samples, Y, "protocol").verdicts["protocol"] == "not shown"
    as_runs = samples.drop(columns="repetition")
    assert anova(as_runs, Y, "protocol").verdicts["protocol"] == "effect"


def test_a_doubt_about_a_run_names_all_its_samples(rng):
    runs = simulated.sweep(rng, noise=0.01, protocol=["h2"])
    runs.loc[2, Y] *= 2
    samples = in_samples(runs)
    samples.loc[4, "udp_drops"] = 9
    found = anova(samples, Y, X, log=True)
    assert warning(found, "outlying runs").runs == (6, 7, 8)
    assert warning(found, "dropped datagrams").runs == (3, 4, 5)


def test_rows_stay_apart_if_they_name_no_repetition_or_are_grouped_by_it():
    runs = pd.DataFrame({"repetition": [1, 1, 1, 2, 2, 2], Y: [1, 2, 3, 4, 6, 8]})
    assert variance_components(runs, Y, "repetition").within == pytest.approx(2.5)
    unnamed = runs.assign(day=runs["repetition"], repetition=np.nan)
    assert variance_components(unnamed, Y, "day").within == pytest.approx(2.5)


def test_a_doubt_names_the_metrics_that_it_touches(rng):
    runs = simulated.sweep(rng, noise=0.01, protocol=["h2"])
    runs = runs.assign(memory_delta_kib=9000.0, memory_late_share=0.0, client_limited=0)
    runs.loc[1, ["client_limited", "udp_drops", "memory_late_share"]] = 1, 9, 0.5
    runs.loc[2, Y] *= 2
    of_rate, of_memory = (fit_slope(runs, X, y) for y in (Y, "memory_delta_kib"))
    touched = {
        doubt.kind: [y for y in (Y, "latency_mean_s", "memory_delta_kib") if doubt.touches(y)]
        for doubt in (*of_rate.warnings, *of_memory.warnings)
    }
    assert touched["dropped datagrams"] == [Y, "latency_mean_s", "memory_delta_kib"]
    assert touched["client as the limit"] == [Y, "latency_mean_s"]
    assert touched["memory growth"] == ["memory_delta_kib"]
    assert warning(of_rate, "outlying runs").metrics == (Y,)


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
