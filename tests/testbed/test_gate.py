"""The gate on real servers. These need idle cores."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import analysis
from repositories import commit, git

ROOT = Path(__file__).parents[2]
PLAN = """
scheme = "http"
protocol = "h1.1"
duration_s = 0.2
warmup_s = 0
timeout_s = 1
servers.api.command = ["PYTHON", "-S", "{plan_dir}/api.py", "{port}", "{build}"]
requests.read.path = "/items/1"
requests.write = { path = "/items", body = "x" }

[scenarios.api]
mode = "reuse"
server = "api"
connections = 2
build = ["old", "new", "heavy", "slow", "broken"]
request = ["read", "write"]
"""
ONE_ROUTE = PLAN.replace('["read", "write"]', '"write"')


def gate(bench, plan, options, status):
    said = bench.measure(plan, *options.split(), command="gate", status=status)
    return said, json.loads((bench.study / "verdict.json").read_text())


def regressions(verdict):
    cells = [cell for cell in verdict["cells"] if cell["verdict"] == "regression"]
    return {cell["metric"] for cell in cells}


@pytest.mark.parametrize(
    ("build", "metrics", "words"),
    [
        ("leak", {"memory_growth_b_per_request"}, r"memory per request rose .* to 1[4-9]\.\d kB"),
        ("descriptors", {"fds_growth_per_request"}, r"descriptors per request rose from 0 to 0.2"),
        ("empty", {"reply_mean_bytes"}, r"reply size fell from 400 B to 0 B"),
        ("drop", {"failed_request_share"}, r"requests failed \(closed with no reply: \d+\)"),
        ("wait", {"requests_per_s", "latency_p50_s", "latency_p99_s"}, r"(rate fell|time rose)"),
    ],
)
def test_a_fault_is_caught_with_no_options(bench, build, metrics, words):
    shutil.copy(ROOT / "benchmarks/services/app.py", bench.plan.with_name("api.py"))
    plan = ONE_ROUTE.replace('"broken"', f'"{build}"').replace(
        "duration_s = 0.2", "duration_s = 0.3"
    )
    plan = plan.replace('{ path = "/items", body = "x" }', '{ path = "/search" }')
    said, verdict = gate(bench, plan, f"build=old build={build}", status=1)
    assert regressions(verdict) & metrics
    assert re.search(f"On GET /search, .*{words}", said)


def test_a_gate_is_killed_resumed_and_names_the_slow_route(bench):
    options = "build=old build=heavy --metric cpu_s_per_request --tolerance 100%"
    first = bench.start(PLAN, *options.split(), command="gate")
    bench.wait_for(lambda: bench.rows() and sum("api.py" in p for p in bench.processes()) == 2)
    os.killpg(first.pid, signal.SIGKILL)
    bench.wait_for(lambda: not bench.processes())
    assert (bench.study / "verdict.md").read_text().startswith("**No verdict")
    kept = bench.rows()

    _, verdict = gate(bench, PLAN, f"{options} --resume", status=1)
    assert bench.rows()[: len(kept)] == kept
    verdicts = {cell["request"]: cell["verdict"] for cell in verdict["cells"]}
    assert verdicts == {"read": "no regression", "write": "regression"}
    assert verdict["sentence"] == "Regression: build=heavy is worse than build=old on POST /items."
    runs = analysis.load_runs(bench.study)
    assert set(runs["pairing"]) == {"slices"} and not runs.attrs["notes"]

    with bench.plan.with_name("api.py").open("a") as script:
        script.write("# changed\n")
    said, _ = gate(bench, PLAN, f"{options} --resume", status=2)
    assert "a gate with other builds" in said


def test_a_second_gate_measures_afresh_and_keeps_the_users_files(bench):
    said, _ = gate(bench, PLAN, "build=old build=new --max-time 2.5s --turns", status=3)
    assert "--resume goes on" in said and {row["pairing"] for row in bench.rows()} == {"turns"}
    (bench.study / "notes.txt").write_text("mine")
    gate(bench, ONE_ROUTE, "build=old build=new --max-time 1.1s", status=3)
    assert {(row["request"], row["pairing"]) for row in bench.rows()} == {("write", "slices")}
    assert len(list(bench.study.glob("runs/*"))) == len(bench.rows())
    assert (bench.study / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("pace", "per_s"), [("", 2 / 0.021), ("fixed_rate_per_s = 40", 40)])
def test_a_run_in_slices_reads_like_an_unbroken_one(bench, pace, per_s):
    """The slow build waits 20 ms, so two connections carry under 100 requests a second."""
    plan = ONE_ROUTE.replace("duration_s = 0.2", "duration_s = 1") + pace
    gate(bench, plan, "build=old build=slow --max-time 2.7s", status=3)
    runs = analysis.load_runs(bench.study).set_index("build")
    slow = runs.loc["slow"]
    assert slow["requests_per_s"] == pytest.approx(per_s, rel=0.25)
    assert 0.02 < slow["latency_p50_s"] < 0.03
    assert runs["slice_s"].nunique() == 1 and slow["slice_s"] >= 0.08
    assert runs.loc["old", "latency_p50_s"] < 0.01


def test_a_window_in_which_the_server_still_warms_up_is_taken_again(bench):
    plan = ONE_ROUTE.replace("warmup_s = 0\n", "").replace("duration_s = 0.2\n", "")
    gate(
        bench, plan.replace('"broken"', '"cold"'), "build=old build=cold --max-time 3.2s", status=3
    )
    runs = analysis.load_runs(bench.study)
    assert runs["warmup_s"].min() >= 1.25
    assert runs["cpu_s_per_request"].max() < 1.3 * runs["cpu_s_per_request"].min()


@pytest.mark.parametrize(
    ("sides", "status", "who"),
    [("build=old build=broken", 1, "candidate"), ("build=broken build=old", 2, "baseline")],
)
def test_a_build_that_does_not_start_is_named_with_its_log(bench, sides, status, who):
    said, _ = gate(bench, ONE_ROUTE, sides, status)
    for text in (said, (bench.study / "verdict.md").read_text().replace("\\", "")):
        assert f"The {who}, build=broken, failed" in text and "cannot open the database" in text


SERVICE = """
import sys, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from settings import ROUTES, WAIT_S

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    def do_GET(self):
        time.sleep(WAIT_S)
        self.send_response(200 if self.path in ROUTES else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def in_manual(language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs/gate.md").read_text())[1]


@pytest.fixture
def project(tmp_path):
    """A repository with the manual's plan, whose candidate waits and has a new route."""
    folder = tmp_path / "project"
    plan = "duration_s = 0.2\nwarmup_s = 0\n" + in_manual("toml")
    settings = "ROUTES = {}; WAIT_S = {}".format
    commit(folder, {"app.py": SERVICE, "plan.toml": plan, "settings.py": settings(["/item"], 0)})
    commit(folder, {"README": "a commit that a shallow clone ends at"})
    commit(folder, {"settings.py": settings(["/item", "/search"], 0.01)})
    return folder


def test_the_manuals_ci_job_judges_a_shallow_clone(bench, project, tmp_path):
    job = in_manual("yaml")
    depth = re.search(r"fetch-depth: (\d+)", job)[1]
    clone, summary = tmp_path / "clone", tmp_path / "summary.md"
    git(tmp_path, "clone", f"--depth={depth}", project.as_uri(), clone)
    (clone / "settings.py").write_text("raise SystemExit('not committed')")
    _install, *steps = re.findall(r"run: (.*)", job)
    env = bench.env | {"GITHUB_STEP_SUMMARY": str(summary)}
    statuses = [subprocess.call(["bash", "-ec", step], cwd=clone, env=env) for step in steps]
    assert statuses == [1, 0]
    text = summary.read_text().replace("\\", "")
    old, new = (git(project, "rev-parse", name)[:12] for name in ("HEAD^", "HEAD"))
    assert f"HEAD ({new}) is worse than HEAD^ ({old}) on GET /item." in text
    assert "New in the candidate, and so neither passed nor failed: GET /search." in text
    assert git(clone, "status", "--porcelain").split() == ["M", "settings.py", "??", "gate/"]
    assert list(bench.scratch.iterdir()) == []


@pytest.mark.parametrize(("sides", "status"), [("HEAD^ HEAD", 1), ("HEAD HEAD^", 2)])
def test_a_revision_that_does_not_build_is_named_with_its_output(bench, project, sides, status):
    commit(project, {"settings.py": "def broken("})
    bench.plan = project / "plan.toml"
    plan = 'servers.api.build = ["PYTHON", "settings.py"]\n' + bench.plan.read_text()
    _, verdict = gate(bench, plan, sides, status)
    (finding,) = verdict["findings"]
    assert f"({git(project, 'rev-parse', 'HEAD')[:12]}), does not build" in finding
    assert "SyntaxError" in finding and str(bench.scratch) not in finding
