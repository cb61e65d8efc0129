"""What the probes record of real processes, read back as a run."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from analysis import load_runs
from analysis.runs.export import write_table

GROWTH = ["memory_growth_b_per_request", "fds_growth_per_request"]
# A parent whose child, at each line of input, takes or gives back 8 MB and 30 descriptors.
HOARDER = """
import os, sys
if os.fork():
    os.wait()
    sys.exit()
print(flush=True)
for line in sys.stdin:
    held = [b"x" * 8_000_000, [open(os.devnull) for _ in range(30)]] if line == "take\\n" else []
    print(flush=True)
"""


@pytest.fixture
def hoarder():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", HOARDER], text=True, **pipes) as process:
        process.stdout.readline()
        yield process


def tell(process, word):
    print(word, file=process.stdin, flush=True)
    process.stdout.readline()


def snapshots_of(pid, **options):
    from httpstudy.testbed.probes.proc import ProcSnapshots

    return ProcSnapshots(pid, [], port=1, private=False, **options)


def run_with(folder, snapshots, reply_mean_bytes=500):
    """Return the run table of these snapshots, with 10 successes and a failure in 2 s."""
    from httpstudy.testbed.clients.client_log import ClientLog, as_csv

    log = ClientLog(100)
    for number in range(11):
        reply = (200, reply_mean_bytes, "h1.1", "") if number else (500, 77, "h1.1", "status 500")
        log.count(number / 10, number / 10 + 0.05, reply, new_connection=number == 0)
        log.rows.append((0, number / 10, None, None, number / 10 + 0.05, reply))
    return run_table(folder, {"client.csv": as_csv([log], 2), "proc.txt": snapshots.report()}, 2)


def run_table(folder, files, duration_s):
    (folder / "1").mkdir()
    for name, text in files.items():
        (folder / "1" / name).write_text(text)
    (folder / "runs.csv").write_text(f"run,duration_s\n1,{duration_s}\n")
    return load_runs(folder, cache=False)


@pytest.mark.parametrize(("before", "during", "sign"), [("give", "take", 1), ("take", "give", -1)])
def test_growth_is_what_the_family_gained_for_each_success(hoarder, tmp_path, before, during, sign):
    snapshots = snapshots_of(hoarder.pid, growth=True)
    tell(hoarder, before)
    snapshots.take_at(0)
    tell(hoarder, during)
    os.kill(hoarder.pid, signal.SIGSTOP)
    snapshots.take_at(2)
    os.kill(hoarder.pid, signal.SIGCONT)
    runs = run_with(tmp_path, snapshots)
    assert "snapshot 2.000000\n" in snapshots.report()
    assert list(runs.loc[0, GROWTH]) == [pytest.approx(sign * 800_000, rel=0.1), sign * 3]
    for name in ("export.csv", "export.parquet"):
        write_table(runs, tmp_path / name)
        again = load_runs(tmp_path / name, cache=False)
        assert list(again.loc[0, GROWTH]) == pytest.approx(list(runs.loc[0, GROWTH]))


@pytest.mark.parametrize("reply_mean_bytes", [0, 500])
def test_a_run_has_its_replies_size_and_no_growth_unless_asked(hoarder, tmp_path, reply_mean_bytes):
    snapshots = snapshots_of(hoarder.pid)
    snapshots.take_at(0)
    snapshots.take_at(2)
    run = run_with(tmp_path, snapshots, reply_mean_bytes).iloc[0]
    assert run["reply_mean_bytes"] == reply_mean_bytes
    assert run[GROWTH].isna().all()


def test_memory_is_unknown_if_a_living_process_hides_it_but_not_if_one_has_ended(monkeypatch):
    from httpstudy.testbed.probes.holdings import memory_kib

    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert memory_kib([zombie.pid]) == 0
    assert memory_kib([zombie.pid]) == 0

    def read_text(path, read=Path.read_text, **options):
        if path.name == "smaps_rollup":
            raise PermissionError
        return read(path, **options)

    monkeypatch.setattr(Path, "read_text", read_text)
    assert memory_kib([os.getpid()]) is None


FORKING = """
scheme = "http"
protocol = "h1.1"
duration_s = 0.4
warmup_s = 0

[servers.forking]
command = ["PYTHON", "-S", "SERVERS/forking.py", "{port}", "{style}"]

[requests.read]
path = "/"

[scenarios.forking]
mode = "reconnect"
server = "forking"
request = "read"
connections = 1
style = "STYLE"
"""


@pytest.fixture
def forking(plan_from, tmp_path):
    """Measure the server whose children each spend 20 ms, and return the run's row."""
    from httpstudy.testbed.run import take_runs
    from httpstudy.testbed.stage.machine import Machine

    def measure(style, probes=()):
        servers = str(Path(__file__).with_name("servers"))
        text = FORKING.replace("PYTHON", sys.executable).replace("SERVERS", servers)
        plan = plan_from(text.replace("STYLE", style))
        machine = Machine.survey()
        if "perf" in probes and "perf" not in machine.probes:
            pytest.skip("perf cannot count here")
        (recording,) = take_runs(plan, [replace(plan.conditions[0], probes=probes)], machine)
        assert not recording.failure
        return run_table(tmp_path, recording.files, duration_s=0.4).iloc[0]

    return measure


@pytest.fixture
def no_control_group(monkeypatch, tmp_path):
    monkeypatch.setenv("HTTPSTUDY_CGROUP", str(tmp_path / "absent"))


def test_a_control_group_counts_children_that_are_not_waited_for(forking):
    from httpstudy.testbed.stage.confinement import _home_of_version_2

    home = _home_of_version_2()
    if not os.access(home / "cgroup.procs", os.W_OK):
        pytest.skip("no control group can be made here")
    assert 0.016 < forking("ignoring")["cpu_s_per_request"] < 0.035


def test_without_a_group_their_time_is_unknown_and_the_run_says_why(forking, no_control_group):
    run = forking("ignoring")
    assert run[["cpu_cores", "cpu_s_per_request", "server_cpu_s"]].isna().all()
    assert "does not wait for its children" in run["warnings"]


def test_orphans_count_without_a_group(forking, no_control_group):
    run = forking("orphaning", probes=("pmap", "growth"))
    assert 0.016 < run["cpu_s_per_request"] < 0.035
    assert run[["memory_delta_kib", *GROWTH]].notna().all()  # although most are zombies


def test_perf_counts_them_where_no_group_does(forking, no_control_group):
    run = forking("ignoring", probes=("perf",))
    assert 0.016 < run["cpu_s_per_request"] < 0.035
    assert "does not wait" not in str(run["warnings"])
