"""Files that hold several runs, or one among other lines."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs, summarize
from analysis.runs import RawRuns
from analysis.runs.survey import survey
from analysis.stats.factors import varying_factors

SAMPLES = Path(__file__).parents[1] / "samples"
SUMMARIES = [
    *("wrk/non_2xx.txt", "wrk/wrk2_latency.txt", "ab/non_2xx.txt", "hey/summary.txt"),
    *("h2load/h2_ok.txt", "h2load/new_layout_h3.txt", "h2load/new_output_file.json"),
    *("oha/summary.txt", "oha/summary.json", "vegeta/report.txt", "vegeta/report.json"),
    *("k6/summary_export.json", "k6/machine_readable.json", "k6/printed_old.txt"),
    *("k6/printed_new.txt", "siege/summary.txt", "siege/summary.json", "fortio/summary.txt"),
    *("fortio/quiet_with_errors.txt", "gatling/summary.txt", "gatling/columns.txt"),
]
MARGINS = ["", "2026-01-01T10:00:{:02}.1234567Z ", "[10:00:{:02}] ", "load-1  | ", "job\t{}Z "]
CHATTER = [
    "",
    "$ ./bench.sh\n",
    "run\n",
    "=== next ===\n\n",
    '{"status": "up"}\n',
    "[1] 4242\nSummary:\n-\n",
]


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8").rstrip("\n") + "\n"


def wrk(connections=8, requests=1000, url="http://host/"):
    return (
        f"Running 10s test @ {url}\n"
        f"  2 threads and {connections} connections\n"
        "  Thread Stats   Avg      Stdev     Max   +/- Stdev\n"
        "    Latency     1.00ms  100.00us   5.00ms   90.00%\n"
        "    Req/Sec     5.00k   100.00     6.00k    70.00%\n"
        f"  {requests} requests in 10.00s, 10.00MB read\n"
        f"Requests/sec:  {requests / 10:.2f}\n"
        "Transfer/sec:      1.00MB\n"
    )


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.tuples(st.sampled_from(SUMMARIES), st.sampled_from(CHATTER)), min_size=1, max_size=4
    ),
    st.sampled_from(MARGINS),
    st.sampled_from(["", "$ "]),
)
def test_each_run_reads_as_it_does_alone(write, script, margin, prompt):
    lines = "".join(chatter + sample(name) for name, chatter in script).splitlines(keepends=True)
    text = "".join(margin.format(n % 60) + line for n, line in enumerate(lines)) + prompt
    runs = load_runs(write({"log.txt": text}) / "log.txt", cache=False)
    alone = [summarize(SAMPLES / name) for name, _ in script]
    assert runs["requests_ok"].tolist() == [run["requests_ok"] for run in alone]
    assert runs["requests_failed"].tolist() == [run["requests_failed"] for run in alone]
    assert runs["tool"].tolist() == [run["tool"].split()[0] for run in alone]


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_run_that_was_cut_is_a_bad_run_at_its_own_lines(write, name):
    whole = sample(name)
    cut = whole[: len(whole) // 3] + "\n"
    path = write({"log.txt": whole + cut + whole}) / "log.txt"
    runs = load_runs(path, skip_bad=True)
    assert runs["failure"].notna().tolist() == [False, True, False]
    line = int(runs["failure"][1].split(":")[1])
    lead = 6  # the lines that k6 prints before its first landmark
    assert whole.count("\n") < line <= (whole + cut).count("\n") + lead


def test_runs_without_a_start_or_a_connection_are_not_lost(write):
    refused = "unable to connect to host:80 Connection refused\n"
    text = wrk() + wrk().split("\n", 2)[2] + refused + wrk()
    runs = load_runs(write({"log.txt": text}) / "log.txt", skip_bad=True)
    assert runs["failure"].notna().tolist() == [False, False, True, False]
    assert runs["failure"][2].startswith("log.txt:15: wrk sent no requests")


def test_sweep_with_warm_ups(write):
    def script(host):
        url = f"http://{host}/plain"
        text = f" Running Primer\n{wrk(8, 1, url)} Running Warmup\n{wrk(16, 2, url)}"
        for connections, depth in ((16, 1), (16, 8), (32, 8)):
            text += f"wrk -s pipeline.lua -- {depth}\n{wrk(connections, 30, url)}"
        return text + "Warm-up done\n" + wrk(32, 40, f"http://{host}/json")

    folder = write({"a.txt": script("a:80"), "b.txt": script("b:81")})
    runs = load_runs(folder, "{server}.txt")
    assert runs["run"][7] == "b.txt#2"
    assert runs["run_in_file"].tolist() == [1, 2, 3, 4, 5, 6] * 2
    assert runs["warm_up"].tolist() == ["yes", "yes", "no", "no", "no", "no"] * 2
    assert runs["connections"].tolist() == [8, 16, 16, 16, 32, 32] * 2
    assert runs["pipeline"].fillna(0).tolist() == [0, 0, 1, 8, 8, 0] * 2
    assert runs["url"].tolist() == (["/plain"] * 5 + ["/json"]) * 2
    assert {"run_in_file", "warm_up"} & set(varying_factors(runs)) == {"warm_up"}
    assert RawRuns(folder, "{server}.txt").file(runs.iloc[7], "client") == folder / "b.txt"
    assert "b.txt#2" in "".join(survey(folder, "{server}.txt", None, lambda runs: {}))


def test_runs_alike_are_repetitions_and_the_pattern_wins(write, raw):
    folder = write({"c5/wrk.txt": wrk(8) + wrk(16), "c5/pmap.txt": raw.pmap(1, 2)})
    runs = load_runs(folder, "c{connections}")
    assert runs["connections"].tolist() == [5, 5]
    assert runs["repetition"].tolist() == [1, 2]
    assert "differ in connections" in runs.attrs["notes"][0]
    assert runs["memory_delta_kib"].isna().all()
    assert runs["warnings"].str.contains("pmap.txt was not used").all()


def test_one_run_a_file_gains_no_column(write):
    files = {"a/wrk.txt": wrk(8), "b/wrk.txt": wrk(16)}
    files["a/server.log"] = "up\nunable to connect to db:5432 yet\n"
    runs = load_runs(write(files), "{server}/*")
    assert {"connections", "url", "run_in_file", "repetition"}.isdisjoint(runs)


def test_a_run_in_a_probes_file_is_spoken_of(write, raw):
    runs = load_runs(write({"log.txt": wrk() + raw.perf()}) / "log.txt")
    assert runs["cpu_cores"][0] == 0.5
    assert "summary in the same file was not read" in runs["warnings"][0]


def test_summarize_refuses_two_tools(write):
    path = write({"log.txt": wrk() + sample("h2load/h2_ok.txt")}) / "log.txt"
    with pytest.raises(DataError, match=r"log\.txt:9: a second run starts here"):
        summarize(path)
