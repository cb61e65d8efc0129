"""What the probes record of real processes, read back as a run."""

import os
import signal
import subprocess
import sys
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


def run_with(folder, snapshots, reply_bytes=500):
    """Return the run table of these snapshots, with 10 successes and a failure in 2 s."""
    from httpstudy.testbed.clients.client_log import ClientLog, as_csv

    log = ClientLog(100)
    for number in range(11):
        reply = (200, reply_bytes, "h1.1", "") if number else (500, 77, "h1.1", "status 500")
        log.count(number / 10, number / 10 + 0.05, reply, new_connection=number == 0)
        log.rows.append((0, number / 10, None, None, number / 10 + 0.05, reply))
    (folder / "1").mkdir()
    (folder / "1/client.csv").write_text(as_csv([log], 2))
    (folder / "1/proc.txt").write_text(snapshots.report())
    (folder / "runs.csv").write_text("run,duration_s\n1,2\n")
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


@pytest.mark.parametrize("reply_bytes", [0, 500])
def test_a_run_has_its_replies_size_and_no_growth_unless_asked(hoarder, tmp_path, reply_bytes):
    snapshots = snapshots_of(hoarder.pid)
    snapshots.take_at(0)
    snapshots.take_at(2)
    run = run_with(tmp_path, snapshots, reply_bytes).iloc[0]
    assert run["reply_bytes"] == reply_bytes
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
