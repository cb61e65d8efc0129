"""Files that hold several runs, or one among other lines."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs, summarize
from analysis.design.roles import design_of
from analysis.notebook.opening import open_study
from analysis.runs import RawRuns
from httpstudy.cli.survey.steps import survey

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
    assert {"run_in_file", "warm_up"} & set(design_of(runs).factors) == {"warm_up"}
    assert RawRuns(folder, "{server}.txt").file(runs.iloc[7], "client") == folder / "b.txt"
    assert "b.txt#2" in "".join(survey(folder, "{server}.txt"))


def test_runs_alike_are_repetitions_and_the_pattern_wins_but_pools_nothing(write, raw):
    folder = write({"c5/wrk.txt": wrk(8) + wrk(16) + wrk(8), "c5/pmap.txt": raw.pmap(1, 2)})
    runs = load_runs(folder, "c{connections}")
    assert runs["connections"].tolist() == [5, 5, 5]
    assert runs["test"].tolist() == ["connections 8", "connections 16", "connections 8"]
    assert runs["repetition"].tolist() == [1, 1, 2]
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


def vegeta(seconds, per_s=200):
    requests = round(seconds * per_s)
    return (
        f"Requests      [total, rate, throughput]  {requests}, {per_s}.00, {per_s}.00\n"
        f"Duration      [total, attack, wait]      {seconds}s, {seconds}s, 812.4µs\n"
        "Latencies     [min, mean, 50, 99, max]   1ms, 4ms, 3ms, 8ms, 23ms\n"
        f"Bytes In      [total, mean]              {requests * 210}, 210.00\n"
        f"Status Codes  [code:count]               200:{requests}\n"
        "Error Set:\n"
    )


@pytest.mark.parametrize(
    ("seconds", "between", "runs"),
    [
        ([5, 10, 15, 15.2], "\x1b[2J\x1b[0;0H", [15.2]),
        ([1, 2, 2], "", [2]),
        ([5, 10, 12, 5, 10, 12], "", [12, 12]),
        ([10, 10.01, 10.02], "", [10, 10.01, 10.02]),
        ([5, 10], "Run 1\n", [5, 10]),
    ],
)
def test_running_totals_are_one_run(write, seconds, between, runs):
    path = write({"log.txt": "".join(between + vegeta(each) for each in seconds)}) / "log.txt"
    assert load_runs(path)["requests_ok"].tolist() == [round(200 * each) for each in runs]


@pytest.mark.parametrize("summary", [wrk(), vegeta(5)], ids=["wrk", "vegeta"])
@pytest.mark.parametrize(
    ("above", "tests"),
    [
        (["# v2\n## list\n```", "```\n## cart\n```", "```\n## list"], ["list", "cart", "list"]),
        (["## a\n### run 1", "### run 2", "## b\n### run 1"], ["a", "a", "b"]),
        (["## a\n### x", "### y", "## b\n### x"], ["a, x", "a, y", "b, x"]),
        (["=== h2 (1/2) ===", "sleep 5\n=== h3 (1/2) ===", "=== h2 (2/2) ==="], ["h2", "h3", "h2"]),
        (["nginx\nRun 1", "Run 2", "caddy\nRun 1"], ["nginx", "nginx", "caddy"]),
        (["list\n----", "cart\n----", "login\n-----"], ["list", "cart", "login"]),
        (["workers=1", "workers=8", "workers=8"], ["workers=1", "workers=8", "workers=8"]),
        (["$ go http://h:1/a", "$ go http://h:1/b", ""], ["go /a", "go /b", "go /b"]),
        (["Starting\nRun 1 of 3", "next\nRun 2 of 3", "next\nRun 3 of 3"], None),
        ([f"== Thu Jan  1 10:0{n}:00 UTC 2026 ==\nserver has pid {n}7" for n in range(3)], None),
        (["## Trial 1", "## Trial 2", "## Trial 3"], None),
        (["## 1", "## 2", "## 3"], None),
    ],
)
def test_headings_part_tests_and_counters_do_not(write, summary, above, tests):
    text = "".join(f"{lines}\n{summary}" for lines in above)
    runs = load_runs(write({"log.md": text}) / "log.md")
    if tests:
        assert runs["test"].tolist() == tests
        assert design_of(runs).cell == ("test",)
    else:
        assert "test" not in runs
        assert runs["repetition"].tolist() == [1, 2, 3]


def test_answers_leave_a_warm_up_out_unless_it_is_selected(write):
    text = f"Warming up\n{wrk(8, 10)}Run 1\n{wrk()}Run 2\n{wrk()}"
    path = write({"log.txt": text}) / "log.txt"
    study = open_study(path)
    assert study.runs["run_in_file"].tolist() == [2, 3]
    assert [note.kind for note in study.notes] == ["warm-up"]
    assert open_study(path, select="warm_up=yes").runs["requests_ok"].tolist() == [10]


def test_a_warm_up_whose_output_was_not_kept_takes_no_run_with_it(write):
    path = write({"log.txt": f"Warming up\nRun 1\n{wrk()}Run 2\n{wrk()}"}) / "log.txt"
    assert len(open_study(path).runs) == 2


@pytest.mark.parametrize("code_page", ["cp437", "cp850", "cp1252", "gbk"])
def test_text_that_a_shell_garbled_is_quoted(tmp_path, code_page):
    garbled = vegeta(5).encode().decode(code_page)
    (tmp_path / "log.txt").write_text(f"Run 1\n{garbled}", encoding="utf-16")
    unit = "µs".encode().decode(code_page)
    with pytest.raises(DataError, match=f"log.txt:3: '812.4{unit}' is garbled.*PowerShell"):
        load_runs(tmp_path / "log.txt")


def test_the_four_files_of_locust_are_one_run(write):
    def four(name):
        return {
            f"{name}_stats.csv": (SAMPLES / "locust/stats.csv").read_text(),
            f"{name}_stats_history.csv": "Timestamp,Requests/s,Total Average Content Size\n",
            f"{name}_failures.csv": "Method,Name,Error,Occurrences\n",
            f"{name}_exceptions.csv": "Count,Message,Traceback,Nodes\n",
        }

    ok = summarize(SAMPLES / "locust/stats.csv")["requests_ok"]
    folder = write(four("a/x1") | four("b/x2"))
    assert load_runs(folder / "a")["requests_ok"].tolist() == [ok]
    for pattern in ("{build}", "{build}/x{repetition}_*.csv", "{build}/x{repetition}_stats.csv"):
        runs = load_runs(folder, pattern)
        assert runs["requests_ok"].tolist() == [ok, ok]
        assert not runs.attrs["notes"]
