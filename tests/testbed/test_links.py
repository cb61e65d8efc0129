"""Real links between namespaces, with real clients on them."""

import gzip
import json
import os
import signal
from pathlib import Path

import pytest

import analysis

FAST = """
[networks.fast]
rtt_ms = 40
down_mbit_per_s = 20
up_mbit_per_s = 5
"""


def sitting(bench):
    return json.loads((bench.study / "provenance.json").read_text())["sittings"][0]


def test_chromium_loads_over_h3_on_a_shaped_link(bench, need):
    need("caddy", "links", "browser")
    (bench.plan.parent / "site").mkdir()
    (bench.plan.parent / "site/index.html").write_text(
        '<h1>mine</h1><img src="https://elsewhere.example/a.png"><img src="missing.png">'
    )
    bench.measure(f"""
        repetitions = 1
        mode = "browser"
        server = "caddy"
        network = "fast"
        {FAST}
        up_loss_percent = 1
        [sites]
        drawn = {{ resources = 9, size_kb = 300, hosts = 3 }}
        mine = {{ folder = "site" }}
        [scenarios.drawn]
        site = "drawn"
        protocol = ["h1.1", "h3"]
        [scenarios.mine]
        site = "mine"
        protocol = "h2"
    """)
    measured = sitting(bench)["links"]["fast"]["measured"]
    assert measured["rtt_ms"] == pytest.approx(40, rel=0.05)
    assert measured["down_mbit_per_s"] == pytest.approx(20, rel=0.05)
    assert measured["up_mbit_per_s"] == pytest.approx(5, rel=0.05)
    assert measured["down_lost"] == 0 and 20 < measured["up_lost"] < 90

    runs = analysis.load_runs(bench.study).set_index("protocol")
    assert list(runs["protocol_seen"]) == list(runs.index)
    assert runs.loc["h2", "site_kind"].startswith("own folder")
    assert runs.loc["h2", "requests_failed"] >= 2
    for run in runs.loc[["h1.1", "h3"]].itertuples():
        assert run.site_kind == "generated: 9 files of 300 kB on 3 hosts"
        assert (run.requests_ok, run.requests_failed, run.hosts_contacted) == (9, 0, 3)
        assert 300_000 < run.wire_down_bytes < 400_000  # the site, and nothing in the background
        assert 3 * 0.04 + 0.3 * 8 / 20 < run.last_byte_s <= run.page_load_s
        assert 0.08 < run.first_visual_change_s <= run.speed_index_s <= run.last_visual_change_s
        assert 0.08 < run.first_paint_s <= run.largest_paint_s
        assert run.server_cpu_s > 0
    assert not bench.processes() and not list(bench.scratch.iterdir())


def test_tcp_settings_push_and_a_change_of_address(bench, need):
    need("caddy", "nginx", "nghttpd", "links", "nghttp")
    setting = Path("/proc/sys/net/ipv4/tcp_slow_start_after_idle")
    before = setting.read_text()
    bench.measure(f"""
        repetitions = 1
        server = "nginx"
        protocol = "h2"
        network = "fast"
        {FAST}
        [sites.small]
        files_kb = {{ "a.js" = 3, "b.css" = 2 }}
        [scenarios.window]
        mode = "download"
        file_size_kb = 40
        initial_window = [2, 60]
        slow_start_after_idle = "off"
        tcp_buffer_kib = 1024
        [scenarios.moved]
        mode = "download"
        server = "caddy"
        protocol = ["h2", "h3"]
        file_size_kb = 500
        address_change = "on"
        [scenarios.push]
        mode = "nghttp"
        server = "nghttpd"
        site = "small"
        push = ["off", "on"]
        [scenarios.fetch]
        mode = "fetch"
        site = "small"
        protocol = "h3"
        [scenarios.sustained]
        mode = "reuse"
        connections = 2
        duration_s = 0.5
        warmup_s = 0
        probes = []
    """)
    assert setting.read_text() == before
    runs = dict(list(analysis.load_runs(bench.study).groupby("scenario")))
    transfer = runs["window"].set_index("initial_window")["last_byte_s"]
    assert transfer[2] > 6 * 0.04 and transfer[2] > transfer[60]  # 2 + 4 + 8 + 16 packets
    moved = runs["moved"].set_index("protocol")
    assert dict(moved["requests_failed"]) == {"h2": 1, "h3": 0}
    assert (moved["wire_lost_packets"] > 0).all() and (moved["wire_down_bytes"] > 500_000).all()
    for run in runs["push"].itertuples():
        har = gzip.decompress((bench.study / run.run / "page.har.gz").read_bytes())
        assert har.count(b"Pushed Object") == {"off": 0, "on": 2}[run.push]
    assert runs["fetch"]["requests_ok"].item() == 3
    assert runs["fetch"]["last_byte_s"].item() > 3 * 0.04
    assert 0 < runs["sustained"]["requests_per_s"].item() <= 2 / 0.04 + 4


def descendants(pid):
    from httpstudy.testbed.system.processes import family

    return family(pid)[1:]


def is_relay(pid):
    """The only process with packet sockets in its network."""
    return len(Path(f"/proc/{pid}/net/packet").read_text().splitlines()) > 1


def is_browser(pid):
    line = Path(f"/proc/{pid}/cmdline").read_text()
    return "--remote-debugging-pipe" in line and "--type=" not in line


@pytest.mark.parametrize(
    ("victim", "cause"), [(is_relay, "relay died"), (is_browser, "did not load")]
)
def test_a_link_or_browser_that_dies_leaves_a_failed_run_and_nothing_else(
    bench, need, victim, cause
):
    need("caddy", "links", "browser")
    process = bench.start(f"""
        repetitions = 1
        {FAST}
        [sites.large]
        resources = 5
        size_kb = 100_000
        [scenarios.page]
        mode = "browser"
        server = "caddy"
        protocol = "h3"
        site = "large"
        network = "fast"
    """)

    def loading():
        try:
            for pid in filter(is_browser, descendants(process.pid)):
                received = Path(f"/proc/{pid}/net/dev").read_text().partition("wire:")[2].split()[0]
                return int(received) > 100_000
        except OSError:
            return False

    bench.wait_for(loading)
    family = descendants(process.pid)
    ours = {Path(f"/proc/{pid}/ns/net").readlink() for pid in family}
    ours.remove(Path("/proc/self/ns/net").readlink())
    for pid in list(filter(victim, family)):
        os.kill(pid, signal.SIGKILL)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 1 and "Traceback" not in output
    assert cause in bench.rows()[0]["failure"]
    assert len(ours) >= 2  # unnamed, so they end with their processes
    assert not [pid for pid in family if Path(f"/proc/{pid}").exists()]
    assert not bench.processes() and not list(bench.scratch.iterdir())
