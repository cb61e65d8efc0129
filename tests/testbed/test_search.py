import csv
import sys

import pandas as pd
import pytest

from analysis import DataError, find_crossover, load_runs

PLAN = f"""
seed = 1
scheme = "http"
protocol = "h1.1"
probes = []
[servers.api]
command = ["{sys.executable}", "-S", "{{plan_dir}}/api.py", "{{port}}", "{{build}}"]
[requests.read]
path = "/"
[scenarios.api]
mode = "reuse"
server = "api"
request = "read"
connections = 2
duration_s = 0.1
warmup_s = 0
build = ["old", "new"]
[scenarios.api.search]
"""
TARGET = """\
range = [10, 5000]
width_percent = 100
target = { latency_p99_s = 0.05 }
"""
CROSSOVER = """\
range = [1, 500]
width_percent = 100
factor = "connections"
between = "build"
crossover = "latency_p99_s"
"""


def rows_of(path):
    with path.open() as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def searched(tmp_path, monkeypatch):
    """Search a made-up service, whose `behave(build, level)` gives each run's columns."""
    from httpstudy.search import search
    from httpstudy.testbed.measurement import Recorder
    from httpstudy.testbed.plan import load_plan
    from httpstudy.testbed.store import Store

    def load_quickly(folder, **_):
        return pd.read_csv(folder / "runs.csv").assign(client_limited=False)

    monkeypatch.setattr("httpstudy.search.curve.load_runs", load_quickly)

    def searched(table, behave, folder="study", interrupt_at=None):
        class MadeUp(Recorder):
            def take(self, slot):
                if len(self.store.rows) == interrupt_at:
                    raise KeyboardInterrupt
                factors, moved = slot.condition.factors, slot.condition.search.factor
                row = {"run": slot.run, "scenario": "api", "repetition": slot.repetition, **factors}
                row |= {"requests_ok": 1000, "requests_failed": 0, "latency_p99_s": 0.01}
                row |= {"sent_share": 1, "failure": ""} | behave(factors["build"], factors[moved])
                row = {name: str(value) for name, value in row.items()}
                self.store.add_runs([(row, {})])
                return [row]

        (tmp_path / "plan.toml").write_text(PLAN + table)
        store = Store(tmp_path / folder, load_plan(str(tmp_path / "plan.toml")))
        store.folder.mkdir(exist_ok=True)
        store.begin({})
        sentences = [answer.sentence for answer in search(MadeUp(store, None), lambda _: None)]
        return rows_of(store.folder / "search.csv"), sentences, rows_of(store.folder / "runs.csv")

    return searched


def holds(answer, truth):
    return answer["verdict"] == "found" and float(answer["low"]) < truth < float(answer["high"])


@pytest.mark.parametrize(
    "overload",
    [
        {"latency_p99_s": 0.06},
        {"requests_failed": 2},
        {"sent_share": 0.9},
        {"failure": "the server died"},
    ],
)
def test_each_way_of_missing_a_target_is_a_limit(searched, overload):
    (old, new), said, _ = searched(
        TARGET, lambda build, rate: overload if build == "old" and rate > 130 else {}
    )
    assert holds(old, 130)
    assert (old["build"], old["below"], old["above"]) == ("old", "met", "missed")
    assert (new["verdict"], new["estimate"], new["below"]) == ("none", "", "met")
    assert ("counted as missing the target" in said[0]) == ("failure" in overload)
    assert said[1].startswith(
        "api, build new: the target (99th percentile response time at most 50 ms and failures at "
        "most 0.1%) is met from 10 to 5,000 "
    )


def crossing(build, connections):
    return {"latency_p99_s": connections / 1000 if build == "old" else 0.04}


def test_a_crossover_resumes_within_a_pair_as_if_never_stopped(searched):
    (answer,), (said,), rows = whole = searched(CROSSOVER, crossing)
    assert holds(answer, 40)
    assert (answer["below"], answer["above"]) == ("old", "new")
    runs = pd.DataFrame(rows).assign(searched="connections", search_width=1)
    again = find_crossover(runs, "connections", "latency_p99_s", ("old", "new"), "build")
    assert (again.low, again.high) == pytest.approx((float(answer["low"]), float(answer["high"])))
    assert (again.verdict, again.below) == ("crossover", "old")
    assert said.startswith("api: old is ahead in 99th percentile response time below ")
    assert {row["build"] for row in rows[::2]} == {"old", "new"}
    with pytest.raises(KeyboardInterrupt):
        searched(CROSSOVER, crossing, "cut", interrupt_at=7)
    assert searched(CROSSOVER, crossing, "cut") == whole
    assert searched(CROSSOVER, None, "cut") == whole


@pytest.mark.parametrize(
    ("table", "truth"), [(TARGET, 50), (CROSSOVER, 40)], ids=["target", "pair"]
)
def test_a_search_that_keeps_failing_stops_and_forgets_it_once_mended(searched, table, truth):
    answers, said, rows = searched(table, lambda *_: {"failure": "no database"})
    assert (answers[0]["verdict"], len(rows)) == ("failed", 6)
    assert "no database" in said[0]
    answers, said, _ = searched(table, crossing)
    assert holds(answers[0], truth)
    assert "Failed" not in said[0]


def test_a_metric_that_no_run_gives_is_named(searched):
    _, (said,), _ = searched(CROSSOVER.replace("latency_p99_s", "page_load_s"), crossing)
    assert said.endswith("gave no page_load_s")


@pytest.mark.parametrize(("share", "latency_s"), [(0.95, 0.01), (0.999, 0.2)])
def test_a_percentile_weighs_the_rows_of_an_interval_log(tmp_path, share, latency_s):
    from httpstudy.search.steps import latency_quantile
    from httpstudy.testbed.clients.client_log import INTERVAL_HEADER

    rows = ["0,1,0.2,3,0,9,200,h2,", "0,1,0.01,97,1,9,200,h2,", "0,1,5,50,0,0,,h2,timeout"]
    (tmp_path / "client.csv").write_text("\n".join([INTERVAL_HEADER, *rows, ""]))
    assert latency_quantile(tmp_path, share, duration_s=1) == latency_s


def test_no_printed_bound_is_rounded_to_beyond_the_range():
    from analysis.stats.search import Finding
    from httpstudy.search.answer import _crossing

    found = Finding("found", estimate=101.2, low=100.45, high=102.55, side=1, next_level=None)
    assert _crossing(found, (10, 5000), "kB").endswith("100 to 103)")
    assert _crossing(found, (100.4, 102.6), "kB").endswith("100.4 to 102.6)")


def test_a_search_keeps_to_its_most_runs(searched):
    (answer,), (said,), rows = searched(CROSSOVER + "max_runs = 17", lambda *_: {})
    assert (answer["verdict"], answer["estimate"], len(rows)) == ("inconclusive", "", 16)
    assert "max_runs" in said


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[10, 5000]", "[50, 10]", ":19: .*lowest level first"),
        ("[10, 5000]", "[0, 10]", ":19: .*a number from"),
        ("[10, 5000]", "10", ":19: .*the lowest and the highest"),
        ("[10, 5000]", "[0.01, 10]", ":19: .*range: expected a number from 0.1 to 1,000,000"),
        ("[10, 5000]", "[10, 2e6]", ":19: .*range: expected a number from 0.1 to 1,000,000"),
        ("[10, 5000]", '[1.5, 8]\nfactor = "server_threads"', ":19: .*range: expected a whole"),
        ("[10, 5000]", '[1, 8]\nfactor = "protocol"', ":19: .*range: expected one of"),
        ("width_percent", "width", ":20: .*unknown key"),
        ("latency_p99_s", "latency_p99", ":21: .*did you mean latency_p99_s"),
        ("0.05", '"50ms"', ":21: .*a number from"),
        ("target", "#", "give either target"),
        ("target = { latency_p99_s = 0.05 }", 'crossover = "fds"', "two levels of protocol"),
        ("range", 'factor = "build"\nrange', "chooses build itself"),
        ("range", 'factor = "users"\nrange', "would change nothing"),
    ],
)
def test_a_faulty_search_is_refused(searched, old, new, cause):
    with pytest.raises(DataError, match=cause):
        searched(TARGET.replace(old, new), None)


def test_a_real_server_that_takes_20_ms_never_answers_within_10(bench):
    plan = PLAN.replace('["old", "new"]', '"slow"')
    plan += "range = [50, 9000]\ntarget = { latency_p95_s = 0.01 }"
    assert "is missed from 50 to 9,000" in bench.measure(plan)
    runs = load_runs(bench.study)
    assert (len(runs), runs.attrs["notes"]) == (len(bench.rows()), ())
    assert bench.processes() == []
