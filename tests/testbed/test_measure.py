"""The whole command against real servers."""

import gzip
import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest

import analysis

TINY = """
repetitions = 2
server = "caddy"
protocol = ["h2", "h3"]

[scenarios.keep_alive]
mode = "idle"
connections = [50, 150, 300]
duration_s = 0.1

[scenarios.file_size]
mode = "reconnect"
connections = 4
file_size_kb = 20
duration_s = 0.5
warmup_s = 0.1
"""


def test_caddy_study_is_killed_resumed_and_analysed(bench, need):
    need("caddy")
    first = bench.start(TINY)
    bench.wait_for(lambda: len(bench.rows()) >= 3 and any("caddy" in p for p in bench.processes()))
    os.killpg(first.pid, signal.SIGKILL)
    bench.wait_for(lambda: not bench.processes())
    assert not list(bench.scratch.iterdir())
    finished = analysis.load_runs(bench.study)
    assert 3 <= len(finished) < 16
    folders = {bench.study / run for run in finished["run"]}
    before = {path: data for path, data in bench.files().items() if path.parent in folders}

    assert "16 runs, 0 failed" in bench.measure(TINY)
    assert before.items() <= bench.files().items()
    runs = analysis.load_runs(bench.study)
    assert list(runs["run"]) == [f"runs/{number:04}" for number in range(1, 17)]
    assert list(runs["repetition"]) == [1] * 8 + [2] * 8

    idle = runs[runs["scenario"] == "keep_alive"]
    assert list(idle["connections_held"]) == list(idle["connections"])
    assert idle["duration_s"].isna().all()
    for protocol, descriptors_each in (("h2", 1), ("h3", 0)):
        rows = idle[idle["protocol"] == protocol]
        assert 10 < analysis.fit_slope(rows, "connections", "memory_delta_kib").estimate < 300
        assert (rows["fds"] - descriptors_each * rows["connections"]).nunique() == 1

    loaded = runs[runs["scenario"] == "file_size"]
    assert (loaded["requests_ok"] > 0).all() and (loaded["requests_failed"] == 0).all()
    assert list(loaded["connections_per_s"]) == pytest.approx(list(loaded["requests_per_s"]))
    assert list(loaded["goodput_mb_per_s"]) == pytest.approx(list(loaded["requests_per_s"] * 0.02))
    assert loaded["cpu_cores"].between(0.01, 1.1).all()
    assert loaded["client_cpu_cores"].between(0.01, 1.1).all()

    for path, data in bench.files().items():
        text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
        assert "PRIVATE KEY" not in text
        assert socket.gethostname() not in text.split()
        tops = set(re.findall(r'(?:^|[\s"])/(\w+)/', text))
        assert tops <= {"dev", "etc", "lib", "lib64", "proc", "sys", "usr"}, path


def test_nginx_reuses_connections_and_gets_the_certificate_of_the_plan(bench, need):
    need("nginx")
    bench.measure("""
        repetitions = 1
        [scenarios.requests]
        mode = "reuse"
        server = "nginx"
        protocol = ["h1.1", "h2", "h3"]
        certificate = "thesis"
        gso = "on"
        udp_buffer_kib = 208
        connections = 12
        duration_s = 0.6
        warmup_s = 0.4
        request_rows = 10
    """)
    assert sorted(row["protocol"] for row in bench.rows()) == ["h1.1", "h2", "h3"]
    for row in bench.rows():
        log = bench.study / row["run"] / "client.csv.gz"
        assert gzip.decompress(log.read_bytes()).startswith(b"interval_start_s,")
        client = analysis.summarize(log)
        assert (client["connections"], client["protocol"]) == (12, row["protocol"])
        assert client["requests_ok"] > 12 and client["requests_failed"] == 0
        baseline, loaded = analysis.summarize(log.with_name("lsof.txt.gz"))["tcp"]
        assert loaded - baseline == (0 if row["protocol"] == "h3" else 12)
        perf = log.with_name("perf.txt")
        if perf.exists():  # many containers forbid it
            assert analysis.summarize(perf)["elapsed_s"] == pytest.approx(0.6, abs=0.25)

    (sitting,) = json.loads((bench.study / "provenance.json").read_text())["sittings"]
    setups = {setup["factors"]["protocol"]: setup for setup in sitting["setups"]}
    assert setups["h2"]["negotiated"]["public_key"] == "RSA (4096 bits)"
    assert setups["h3"]["negotiated"]["public_key"] == "EC/prime256v1 (256 bits)"
    for setup in setups.values():
        assert setup["negotiated"]["cipher"] == "TLS_AES_128_GCM_SHA256"
        assert setup["negotiated"]["key_share"].lower() == "x25519"
    assert "quic_gso on;" in setups["h3"]["files"]["nginx.conf"]
    assert "127.0.0.1:{port} quic reuseport rcvbuf=106496;" in setups["h3"]["files"]["nginx.conf"]


def test_a_small_udp_buffer_shows_as_drops_at_the_server(bench, need):
    need("nginx")
    bench.measure("""
        repetitions = 1
        [scenarios.udp_buffer]
        mode = "reconnect"
        server = "nginx"
        protocol = "h3"
        certificate = "rsa4096"
        udp_buffer_kib = [8, 400]
        connections = 12
        duration_s = 1.5
        warmup_s = 0
        probes = []
    """)
    drops = {
        row["udp_buffer_kib"]: analysis.summarize(bench.study / row["run"] / "proc.txt")
        for row in bench.rows()
    }
    assert drops["8"]["udp_drops"] >= drops["8"]["server_udp_drops"] > 0
    assert drops["400"]["udp_drops"] == 0


def test_hypercorn_by_template_is_probed_over_all_its_processes(bench):
    bench.measure("""
        repetitions = 1
        [servers.hypercorn]
        command = ["hypercorn", "--bind", "{host}:{port}", "--quic-bind", "{host}:{port}",
                   "--certfile", "{cert}", "--keyfile", "{key}", "--workers", "{workers}",
                   "{plan_dir}/app.py:app"]
        env = { FILE = "{file}" }
        [scenarios.requests]
        mode = "reuse"
        server = "hypercorn"
        workers = 1
        protocol = ["h2", "h3"]
        connections = 2
        duration_s = 0.5
        warmup_s = 0.1
    """)
    runs = analysis.load_runs(bench.study)
    assert list(runs["workers"]) == [1, 1]
    assert (runs["requests_ok"] > 0).all()
    assert (runs["cpu_cores"] > 0.05).all()  # the parent alone uses none
    pmap = bench.study / "runs/0001/pmap.txt"
    assert pmap.read_text().count("total") > 2
    assert len(analysis.summarize(pmap)["rss_kib"]) == 2
    assert len(analysis.summarize(pmap.with_name("lsof.txt.gz"))["fds"]) == 2


def test_several_server_and_client_processes_make_one_log(bench, need):
    need("nginx")
    bench.plan.write_text("""
        repetitions = 1
        [scenarios.requests]
        mode = "reuse"
        server = "nginx"
        protocol = ["h2", "h3"]
        connections = 5
        duration_s = 0.6
        warmup_s = 0.1
    """)
    # Two of each, on whichever CPU there is.
    script = """if True:
        import sys, httpstudy.cli, httpstudy.testbed.stage.machine as machine
        machine.share_cpus = lambda cores, *_: ([min(cores)] * 2, [max(cores)] * 2, [max(cores)])
        sys.exit(httpstudy.cli.main())
    """
    arguments = ["measure", bench.plan, "--out", bench.study]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True, timeout=60)
    assert len(bench.rows()) == 2
    for row in bench.rows():
        folder = bench.study / row["run"]
        assert (row["server_cores"], row["client_cores"]) == ("2", "2")
        assert analysis.summarize(folder / "client.csv.gz")["connections"] == 5
        assert (folder / "proc.txt").read_text().count("\nserver ") == 2 * 3  # with the master
        assert len(analysis.summarize(folder / "pmap.txt")["rss_kib"]) == 2


def test_a_mix_keeps_its_pace_its_sizes_and_its_idle_connections(bench, need):
    need("caddy")
    bench.measure("""
        repetitions = 1
        [scenarios.mix]
        mode = "mix"
        server = "caddy"
        protocol = ["h2", "h3"]
        connections = 30
        new_connections_per_s = 20
        requests_per_connection = 5
        sizes_kb = "10:3 90:1"
        duration_s = 2
    """)
    runs = analysis.load_runs(bench.study).to_dict("records")
    assert len(runs) == 2
    for run in runs:
        assert (run["requests_failed"], run["sizes_kb"]) == (0, "10:3 90:1")
        rates = run["connections_per_s"], run["requests_per_s"], run["goodput_mb_per_s"]
        assert rates == pytest.approx((20, 100, 3), rel=0.2)
        assert (run["fds"] > 30) == (run["protocol"] == "h2")
