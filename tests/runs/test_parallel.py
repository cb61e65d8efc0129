import importlib
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import loky
import pytest

from analysis import DataError, load_runs
from analysis.runs import parallel, progress


@pytest.mark.parametrize("method", ["threads", *multiprocessing.get_all_start_methods()])
def test_standard_executors(study, method):
    expected = load_runs(study, cache=False)  # polars has now started its threads
    if method == "threads":
        executor = ThreadPoolExecutor(2)
    else:
        executor = ProcessPoolExecutor(1, multiprocessing.get_context(method))
    with executor:
        assert load_runs(study, executor=executor, cache=False).equals(expected)
        assert executor.submit(abs, -1).result() == 1


def test_dask_cluster(study, write):
    need = importlib.import_module if os.environ.get("CI") else pytest.importorskip
    distributed = need("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        runs = load_runs(study, executor=client.get_executor(), cache=False)
        assert runs.equals(load_runs(study, cache=False))
        assert any(
            client.run(lambda: "analysis.readers.probes.pmap" in __import__("sys").modules).values()
        )
        with pytest.raises(DataError, match=r"b/pmap\.txt"):
            load_runs(write({"b/pmap.txt": ""}), executor=client)


def test_unguarded_script_runs_once_and_keeps_order(write, raw, tmp_path):
    study = write({f"c{n}": raw.pmap(1, n + 1) for n in range(600)})
    script = tmp_path / "script.py"
    script.write_text(
        "from analysis.runs import load_runs, parallel, progress\n"
        "parallel.WORKER_DELAY_S = progress.BAR_DELAY_S = 0\n"
        "parallel._worker_count = lambda: 2\n"
        "print('started')\n"
        f"runs = load_runs({str(study)!r}, 'c{{connections}}')\n"
        "print(runs['memory_delta_kib'].tolist() == list(range(600)))\n"
        "import sys; print('loky' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("started\nTrue\nTrue\n", "")


def test_a_worker_that_ends_early_names_its_file(write, raw, monkeypatch):
    study = write({f"c{n}": raw.pmap(1, 2) for n in range(9)})

    def start_doomed_worker():
        return loky.ProcessPoolExecutor(1, initializer=os._exit, initargs=(1,))

    monkeypatch.setattr(parallel, "WORKER_DELAY_S", 0)
    monkeypatch.setattr(parallel, "_worker_count", lambda: 1)
    monkeypatch.setattr(parallel, "_start_worker", start_doomed_worker)
    with pytest.raises(ChildProcessError, match=r"the process reading c\d ended early"):
        load_runs(study, "c{connections}", cache=False)


def test_a_worker_ends_with_a_parent_that_is_killed():
    code = (
        "import os; from analysis.runs import parallel\n"
        "worker = parallel._start_worker()\n"
        "print(worker.submit(abs, -1).result(), flush=True)\n"
        "os.kill(os.getpid(), 9)"
    )
    # The worker shares the output, whose end does not come while it lives.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.stdout == "1\n"


def test_a_daemon_which_may_have_no_children_reads_alone(study, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    monkeypatch.setattr(parallel, "WORKER_DELAY_S", 0)
    monkeypatch.delattr(parallel, "_start_worker")
    assert load_runs(study, cache=False)["memory_delta_kib"].tolist() == [700, 100]


@pytest.mark.parametrize(
    ("terminal", "setting", "wanted", "delay_s", "shown"),
    [
        (True, "", None, 0, True),
        (True, "", None, 60, False),
        (True, "0", None, 0, False),
        (True, "", False, 0, False),
        (False, "", None, 0, False),
        (False, "", True, 0, True),
    ],
)
def test_progress_bar(study, capsys, monkeypatch, terminal, setting, wanted, delay_s, shown):
    monkeypatch.setenv("HTTPSTUDY_PROGRESS", setting)
    monkeypatch.setattr(progress, "BAR_DELAY_S", delay_s)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    load_runs(study, progress=wanted)
    assert ("Reading" in capsys.readouterr().err) == shown


def test_bar_in_a_kernel_only_with_someone_at_it(study, monkeypatch):
    from jupyter_client.manager import run_kernel

    monkeypatch.delenv("HTTPSTUDY_PROGRESS", raising=False)
    code = (
        "from analysis.runs import load_runs, progress; progress.BAR_DELAY_S = 0\n"
        f"runs = load_runs({str(study)!r}, cache=False)"
    )
    with run_kernel(kernel_name="python3") as kernel:
        for attended in (True, False):
            messages = []
            reply = kernel.execute_interactive(
                code, allow_stdin=attended, output_hook=messages.append, timeout=120
            )
            shown = [m["content"]["data"] for m in messages if "data" in m["content"]]
            assert not any(message["msg_type"] == "stream" for message in messages)
            assert reply["content"]["status"] == "ok"
            if attended:
                assert "Reading" in shown[0]["text/plain"]
                assert not any(shown[-1].values())
            else:
                assert shown == []
