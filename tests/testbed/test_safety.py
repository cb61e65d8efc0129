"""Faulty servers, interruptions and second writers."""

import json
import os
import signal
import socket

import pytest

import analysis


def plan(fault='"none"', mode="reuse", protocol="h1.1", duration_s=0.2, top=""):
    return f"""
        repetitions = 1
        {top}
        [servers.faulty]
        command = ["PYTHON", "-S", "{{plan_dir}}/faulty.py", "{{host}}", "{{port}}", "{{cert}}",
                   "{{key}}", "{{file}}", "{{fault}}"]
        [scenarios.trial]
        server = "faulty"
        fault = {fault}
        mode = "{mode}"
        protocol = "{protocol}"
        connections = 2
        duration_s = {duration_s}
        warmup_s = 0
        probes = []
    """


def test_each_faulty_run_is_recorded_and_the_rest_go_on(bench):
    faults = plan('["none", "long", "missing", "crash"]')
    assert "4 runs, 3 failed" in bench.measure(faults, status=1)
    rows = {row["fault"]: row for row in bench.rows()}
    assert rows["none"]["failure"] == ""
    assert rows["long"]["failure"].startswith("no request succeeded: wrong length")
    assert rows["missing"]["failure"].startswith("no request succeeded: status 404")
    assert rows["crash"]["failure"] == "the server exited with status 3; see server.log"
    log = (bench.study / rows["crash"]["run"] / "server.log").read_text()
    assert "giving up on HOST in /.../faulty.py" in log and socket.gethostname() not in log.split()
    assert not (bench.study / rows["none"]["run"] / "server.log").exists()
    assert analysis.load_runs(bench.study)["requests_ok"].notna().sum() == 1

    before = bench.files()
    bench.measure(faults, status=1)
    assert bench.files() == before
    bench.measure(faults, "--retry-failed", status=1)
    assert len(bench.rows()) == 4
    assert bench.rows()[0] == rows["none"]  # since the retaken ones have moved to the end
    provenance = json.loads((bench.study / "provenance.json").read_text())
    assert len(provenance["sittings"]) == 2  # an invocation counts only once it takes a run


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"protocol": "h2"}, "no request succeeded: fallback to h1.1"),
        ({"protocol": "h2", "mode": "idle"}, "fallback to h1.1 on an idle connection"),
        ({"fault": '"impatient"', "mode": "idle"}, "the server dropped idle connections"),
    ],
)
def test_a_fallback_or_a_lost_idle_connection_is_a_failure(bench, options, cause):
    bench.measure(plan(**options), status=1)
    assert bench.rows()[0]["failure"].startswith(cause)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_not_even_a_detached_grandchild_outlives_the_command(bench, stop):
    process = bench.start(plan('"daemon"', duration_s=100))
    bench.wait_for(lambda: any(line.startswith("sleep") for line in bench.processes()))
    os.killpg(process.pid, stop)
    output, _ = process.communicate(timeout=30)
    bench.wait_for(lambda: not bench.processes())
    assert not list(bench.scratch.iterdir())  # which held the private key
    assert "Traceback" not in output
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "the same command resumes" in output


def test_a_second_writer_is_refused(bench):
    bench.start(plan(duration_s=100))
    bench.wait_for((bench.study / "plan.toml").exists)
    assert "another httpstudy measure" in bench.measure(plan(duration_s=100), status=2)


def test_a_changed_plan_is_refused_but_a_comment_is_no_change(bench):
    bench.measure(plan())
    before = bench.files()
    assert "begun with another plan" in bench.measure(plan(duration_s=0.3), status=2)
    bench.measure(plan(top="format = 1  # as it was"))
    assert bench.files() == before
    assert (bench.study / "plan.toml").read_text().startswith("format = 1\n")


def test_a_folder_of_other_files_is_left_alone(bench):
    bench.study.mkdir()
    (bench.study / "runs.csv").write_text("mine")
    assert "holds other files" in bench.measure(plan(), status=2)
    assert list(bench.files().values()) == [b"mine"]


def test_nothing_is_written_by_a_dry_run_or_for_a_missing_server(bench):
    assert "total      2 runs" in bench.measure(plan('["a", "b"]'), "--dry-run")
    output = bench.measure(plan().replace("PYTHON", "no-such-server"), status=2)
    assert "no-such-server is not on PATH" in output
    assert not bench.study.exists()


def test_a_level_reaches_the_server_as_one_argument_on_the_hosts_loopback(bench):
    marker = bench.scratch / "ran"
    bench.measure(plan(f'"a b; touch {marker} $(touch {marker})"', top='loopback = "host"'))
    assert not marker.exists()
    (sitting,) = json.loads((bench.study / "provenance.json").read_text())["sittings"]
    assert sitting["network"]["loopback"] == "host"
    assert str(bench.scratch) not in (bench.study / "plan.toml").read_text()
