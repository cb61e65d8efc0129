"""The notebook `saturation` on one run whose load rises."""

import numpy as np
import pandas as pd
import pytest

import analysis as hs
import simulated_ramps as simulated
from analysis import topics
from asking import ask, kinds, written
from httpstudy.cli.survey.account import notebook_lines
from simulated_ramps import CAPACITY, KNEE, closed_loop, jmeter, k6, later, rising

acceptance = pytest.mark.acceptance


@pytest.fixture(scope="module")
def requests():
    return closed_loop(rising())


@pytest.fixture
def saved(tmp_path):
    def save(log, name="log.csv", **how):
        if isinstance(log, str):
            (tmp_path / name).write_text(log)
        else:
            log.to_csv(tmp_path / name, index=False, **how)
        return tmp_path / name

    return save


def fit(path, percentile=99, target_ms=400, warmup_s=0):
    study = hs.open_study(path)
    run = topics.ramp_runs(study.runs)
    return topics.fit_ramp(run, topics.ramp_windows(study, run, percentile, warmup_s), target_ms)


def leads(path):
    return len(topics.plain_ramps(hs.open_study(path).runs)) > 0


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def assert_finds_the_server(ramp):
    whole = ramp.limits["(all)"]
    assert (ramp.x, ramp.verdict) == ("users", "ceiling")
    assert ramp.estimate == pytest.approx(CAPACITY, rel=0.04)
    assert whole.knee.estimate == pytest.approx(KNEE, rel=0.12)


def test_the_measured_ramp_agrees_with_the_stepped_study_of_its_server():
    ramp = fit("bundled:recordings/ramp").limits["(all)"]
    steps = hs.open_study("bundled:recordings/steps").runs
    curve = hs.fit_saturation(steps, "connections", "requests_per_s")
    means = steps.groupby("connections")[["requests_per_s", "latency_mean_s"]].mean()
    per_user = means["requests_per_s"].iloc[0] / means.index[0]
    latency_s = means["latency_mean_s"]

    assert ramp.verdict == curve.verdict == "ceiling"
    assert holds(ramp.rate, curve.estimate) and holds(curve, ramp.rate.estimate)
    assert holds(ramp.knee, curve.estimate / per_user)
    assert holds(ramp.doubling, np.interp(2 * latency_s.iloc[0], latency_s, means.index))


def test_the_notebook_answers_for_a_ramp_in_the_columns_of_a_stepped_study(requests, saved):
    notebook = ask("saturation", saved(jmeter(requests)), target_ms="400 ms", percentile="p95")
    (row,) = notebook.table.itertuples()
    released = "estimate low high verdict x y at limit alpha beta gamma lack_of_fit_p n_runs"
    assert set(released.split()) < set(notebook.table)
    assert row.low <= CAPACITY <= row.high and row.knee_low <= KNEE <= row.knee_high
    # Past the knee the mean is users / capacity - thinking, which is 400 ms at 39 users.
    assert row.target_of == "p95" and 28 < row.target < 39
    assert "leave out what differs between runs" in notebook.said
    assert not kinds(notebook)


@acceptance
def test_the_whole_notebook_runs_on_two_ramps_with_odd_names(requests, saved, tmp_path):
    odd = requests.assign(name=requests["name"].replace("/items", r"$\oops$ {y} <b>"))
    saved(jmeter(odd), "a.jtl")
    saved(jmeter(closed_loop(rising(12))), "b.jtl")
    notebook = ask("saturation", tmp_path, pattern="{server}.jtl", whole=True)
    assert list(notebook.table["verdict"]) == ["ceiling", "rising"]
    assert r"$\oops$ {y} <b>" in set(written(notebook, "saturation-limits")["endpoint"])
    assert not len(topics.plain_ramps(notebook.runs))  # a comparison leads such a study
    assert len(topics.rising_load_runs(notebook.runs)) == 2


@acceptance
@pytest.mark.parametrize(
    "write",
    [
        k6,
        lambda requests: simulated.k6_json(k6(requests)),
        lambda requests: jmeter(requests).drop(columns="allThreads"),
        lambda requests: jmeter(requests).sort_values("timeStamp"),
        lambda requests: jmeter(requests).sort_values("label", kind="stable"),
        lambda requests: jmeter(requests).sample(frac=1, random_state=0),
        lambda requests: jmeter(requests).rename(columns=str.upper).to_csv(sep=";", index=False),
        simulated.locust_history,
        lambda requests: simulated.locust_history(requests, interval_s=2.01),
        lambda requests: simulated.locust_history(requests)[::-1].to_csv(sep=";", decimal=","),
    ],
)
def test_each_tool_and_way_of_saving_gives_the_same_server(requests, saved, write):
    path = saved(write(requests))
    assert_finds_the_server(fit(path))
    assert leads(path)


@acceptance
def test_transactions_are_not_counted_beside_their_requests(requests, saved):
    log = jmeter(requests)
    message = "Number of samples in transaction : 1, number of failing samples : 0"
    both = pd.concat([log, log.assign(label="Page", responseMessage=message)])
    ramp = fit(saved(both.sort_index(kind="stable")))
    assert_finds_the_server(ramp)
    assert set(ramp.limits) == {"(all)", "/items", "/search"}


def test_locusts_folder_gives_the_mean_since_its_percentiles_are_cumulative(requests, saved):
    history = simulated.locust_history(requests)
    saved(history, "run_stats_history.csv")
    saved("Method,Name,Error,Occurrences\n", "run_failures.csv")
    saved("Count,Message,Traceback,Nodes\n", "run_exceptions.csv")
    folder = saved(simulated.locust_stats(history), "run_stats.csv").parent
    ramp = fit(folder)
    assert_finds_the_server(ramp)
    assert leads(folder)
    assert ramp.target_of == "mean" and holds(ramp.limits["(all)"].target, 39)
    assert [doubt.kind for doubt in ramp.warnings] == ["no percentile"]


@acceptance
def test_locusts_full_history_gives_what_the_single_requests_give(requests, saved):
    history = fit(saved(simulated.locust_history(requests, full=True), "history.csv"))
    single = fit(saved(jmeter(requests)))
    assert set(history.limits) == set(single.limits)
    for endpoint, limits in single.limits.items():
        assert holds(history.limits[endpoint].rate, limits.rate.estimate)
        assert holds(history.limits[endpoint].target, limits.target.estimate)


def test_an_open_loop_counts_what_was_dropped_as_load(saved):
    ramp = fit(saved(k6(*simulated.open_loop(100))))
    assert (ramp.x, ramp.verdict) == ("offered_per_s", "ceiling")
    assert ramp.windows["load"].max() > 90
    assert holds(ramp, CAPACITY) and holds(ramp.limits["(all)"].knee, CAPACITY)


@acceptance
def test_an_open_loop_that_never_saturates_is_counted_in_requests(saved):
    ramp = fit(saved(k6(*simulated.open_loop(30))))
    assert (ramp.x, ramp.verdict, ramp.high) == ("offered_per_s", "rising", None)


@acceptance
def test_with_no_count_of_users_the_load_is_the_requests_under_way(requests, saved):
    path = saved(k6(requests).query("metric_name != 'vus'"))
    ramp = fit(path)
    assert ramp.x == "under_way" and leads(path)
    assert ramp.estimate == pytest.approx(CAPACITY, rel=0.05) and ramp.verdict == "ceiling"


@acceptance
def test_steps_meet_the_target_at_a_load_that_was_tried(saved):
    ramp = fit(saved(jmeter(closed_loop(np.repeat([5, 10, 25, 45, 60], 15)))))
    assert_finds_the_server(ramp)
    assert set(ramp.windows["load"]) == {5, 10, 25, 45, 60}
    target = ramp.limits["(all)"].target
    assert target.estimate == 25 and target.high >= 45


@acceptance
def test_steps_with_rests_between_them_are_one_ramp(saved):
    loads = [5, 10, 25, 45, 60]
    steps = [later(closed_loop([users] * 15), 25 * place) for place, users in enumerate(loads)]
    assert_finds_the_server(fit(saved(jmeter(pd.concat(steps)))))


@acceptance
def test_a_slow_start_and_the_way_down_are_left_out(saved):
    users = [*rising(), *[60] * 40, *rising(60, 40)[::-1]]
    path = saved(jmeter(closed_loop(users, slowdown=lambda time_s, _: 8 if time_s < 8 else 1)))
    ramp = fit(path)
    assert_finds_the_server(ramp)
    assert ramp.windows["time_s"].between(7, 131).all() and leads(path)
    assert [doubt.kind for doubt in ramp.warnings] == ["left out"]


def test_fast_failures_are_no_rate(saved):
    ramp = fit(saved(jmeter(closed_loop(rising(), longest_wait_s=0.15))))
    assert_finds_the_server(ramp)
    assert 0.7 * KNEE < ramp.limits["(all)"].failures.estimate < 1.3 * KNEE
    assert ramp.limits["(all)"].target.high < 1.5 * KNEE  # though every success is quick


@acceptance
def test_failures_that_do_not_grow_with_the_load_do_not_take_off(requests, saved):
    ok = np.random.default_rng(0).random(len(requests)) > 0.05
    ramp = fit(saved(jmeter(requests.assign(ok=ok))))
    assert ramp.limits["(all)"].failures.high is None
    assert "missed even at the lightest load" in ramp.sentence


@acceptance
def test_a_collapse_leaves_the_peak_as_the_answer(saved):
    requests = closed_loop(rising(), slowdown=lambda _, users: 5 if users > 35 else 1)
    ramp = fit(saved(jmeter(requests)))
    assert ramp.verdict == "peak" and holds(ramp, CAPACITY) and ramp.at < 37


def test_a_ramp_that_never_saturates_gives_lower_bounds(saved):
    ramp = fit(saved(jmeter(closed_loop(rising(10)))))
    assert ramp.verdict == "rising" and ramp.high is None and ramp.low < 25
    assert set(ramp.table["verdict"]) == {"rising", "lower bound"}


@acceptance
def test_a_client_that_paces_itself_shows_no_knee_of_the_server(saved):
    ramp = fit(saved(jmeter(closed_loop(rising(40), pace_s=0.05))))
    assert ramp.verdict == "rising" and ramp.high is None
    assert [doubt.kind for doubt in ramp.warnings] == ["client limited"]


@acceptance
def test_an_endpoint_that_misses_the_target_early_is_named(requests, saved):
    rare = requests[::5].assign(name="/report")
    rare["ms"] += 25 * rare["users"]
    log = jmeter(pd.concat([requests.drop(rare.index), rare]).sort_index())
    ramp = fit(saved(log), percentile=50)
    assert holds(ramp.limits["/report"].target, 14.5)
    assert "missed earlier on /report" in ramp.sentence


@acceptance
def test_thousands_of_urls_make_a_few_endpoints(requests, saved):
    number = requests.index.astype(str)
    names = np.where(
        requests.index % 2, "http://shop/items/" + number + "?key=a", "/page-" + number
    )
    ramp = fit(saved(k6(requests.assign(name=names))))
    assert list(ramp.limits) == ["(all)", "/items/{id}", "(others)"]
    assert ramp.limits["/items/{id}"].rate.estimate == pytest.approx(CAPACITY / 2, rel=0.05)


@acceptance
def test_a_percentile_beyond_the_requests_is_not_called_met(requests, saved):
    ramp = fit(saved(jmeter(requests)), percentile=99.99)
    assert ramp.limits["(all)"].target.low is None and "too few" in ramp.sentence


@acceptance
def test_of_two_appended_ramps_the_last_counts(requests, saved):
    slower = closed_loop(rising(), slowdown=lambda *_: 2)
    ramp = fit(saved(jmeter(pd.concat([slower, later(requests, 86_400)]))))
    assert_finds_the_server(ramp)
    assert "climbs 2 times" in ramp.warnings[0]


@acceptance
def test_a_clock_that_steps_forward_changes_nothing(requests, saved):
    is_late = requests["start_s"] > 50
    log = jmeter(pd.concat([requests[~is_late], later(requests[is_late], 3600)]))
    assert_finds_the_server(fit(saved(log)))


@pytest.mark.parametrize(
    "write", [jmeter, pytest.param(simulated.locust_history, marks=acceptance)]
)
def test_a_clock_that_steps_back_is_refused_at_its_line(requests, saved, write):
    log = write(requests)
    half = len(log) // 2
    log.iloc[half:, 0] -= 20_000 if write is jmeter else 20
    with pytest.raises(hs.DataError, match=rf"log.csv:{half + 2}: the clock steps back by (19|20)"):
        fit(saved(log))


@pytest.mark.parametrize(
    ("users", "cause"),
    [([10] * 40, "does not keep rising, and is mostly 10 users"), (rising(30, 8), "only 9 s")],
)
@acceptance
def test_a_run_that_is_no_ramp_is_told_why(saved, users, cause):
    notebook = ask("saturation", saved(jmeter(closed_loop(users))))
    assert notebook.stopped and cause in notebook.said


def test_a_summary_is_told_that_it_has_no_times():
    summary = hs.open_study("bundled:recordings/steps").path / "runs/3-1.json"
    with pytest.raises(hs.DataError, match="holds only totals"):
        fit(summary)


@pytest.mark.parametrize("with_users", [True, False])
@acceptance
def test_a_steady_run_with_a_ramp_up_or_a_slow_start_does_not_lead(saved, with_users):
    ramp_up = closed_loop([*rising(10, 25), *[10] * 100])
    cold = closed_loop([10] * 60, slowdown=lambda time_s, _: max(10 - time_s / 5, 1))
    spike = closed_loop([*[2] * 30, *[12] * 30, *[2] * 10])
    for requests in (ramp_up, cold, spike):
        points = k6(requests)
        assert not leads(saved(points if with_users else points.query("metric_name != 'vus'")))


@acceptance
def test_inspect_leads_with_a_ramp_and_not_with_steps():
    ramp, steps = (hs.open_study(f"bundled:recordings/{name}").runs for name in ("ramp", "steps"))
    assert notebook_lines(ramp)[0].startswith("saturation: can answer, and leads")
    assert "saturation: can answer" in notebook_lines(steps)


def test_a_ramp_is_not_taken_for_a_warm_up():
    checks = topics.check_runs(hs.load_runs("bundled:recordings/ramp")).set_index("check")
    assert checks.loc["warm-up", "verdict"] == "not checked"
