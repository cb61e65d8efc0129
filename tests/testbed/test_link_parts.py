"""Networks and sites in plans, the relay's queue, and the checks on a link and a load."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import page_files
from analysis import DataError

PLAN = """\
[networks.wifi]
rtt_ms = 20
down_mbit_per_s = 8

[sites.shop]
resources = 12
size_kb = 200

[scenarios.pages]
mode = "browser"
server = "caddy"
protocol = "h3"
network = ["wifi", "Wolsing-MSS"]
site = "shop"
"""


@pytest.fixture
def load(tmp_path):
    from httpstudy.testbed.plan import load_plan

    def load(text):
        (tmp_path / "plan.toml").write_text(text)
        return load_plan(str(tmp_path / "plan.toml"))

    return load


def test_a_plans_own_network_stands_beside_the_presets(load):
    wifi, mss = load(PLAN).links.values()
    assert (wifi.down.bytes_per_s, wifi.down.delay_s) == (1e6, 0.01)
    assert wifi.up.bytes_per_s == float("inf")
    assert (1 - mss.down.loss) * (1 - mss.up.loss) == pytest.approx(0.94, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rtt_ms", "rtt", ":2: networks.wifi.rtt: unknown key; did you mean rtt_ms"),
        ("= 20\n", '= "20 ms"\n', ":2: networks.wifi.rtt_ms: expected a number"),
        ('"wifi",', '"wlan",', ":13: scenarios.pages.network: expected one of unshaped"),
        ("size_kb = 200", "size_kb = 2", ":5: sites.shop: 12 resources need at least 6 kB"),
        ("size_kb = 200", "", ":5: sites.shop: give either"),
        ("size_kb = 200", "size_kb = 200\nhosts = 13", "13 hosts need"),
        ("resources = 12\nsize_kb = 200", 'folder = "none"', "there is no index.html"),
        ("resources = 12\nsize_kb = 200", 'files_kb = { "../a.js" = 1 }', "a plain name"),
        ('site = "shop"', "", "needs site"),
        ('site = "shop"', 'site = "shop"\nconnections = 4', "connections: would change nothing"),
        ('"caddy"', '"nghttpd"\npush = "on"', "push: would change nothing"),
        ('"browser"', '"nghttp"', "nghttp cannot speak h3"),
        ("[networks", 'loopback = "host"\n[networks', "a network needs namespaces"),
    ],
)
def test_a_faulty_network_or_site_is_named(load, old, new, message):
    with pytest.raises(DataError) as refusal:
        load(PLAN.replace(old, new, 1))
    assert message in str(refusal.value)


def test_tcp_settings_need_a_link_but_their_names_stay_free_for_a_servers_own(load):
    plan = """
        [servers.nghttpd]
        command = ["mine", "{congestion_control}", "{site}"]
        [scenarios.old]
        mode = "reuse"
        server = "nghttpd"
        protocol = "h3"
        connections = 1
        congestion_control = "copa"
        site = "anything"
    """
    (condition,) = load(plan).conditions
    assert (condition.link, condition.factors["congestion_control"]) == (None, "copa")
    with pytest.raises(DataError, match="has a meaning of its own"):
        load(plan + 'network = "unshaped"')
    with pytest.raises(DataError, match="would change nothing"):
        load(plan + "initial_window = 32")


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(1, 30), st.integers(0, 300_000), st.integers(1, 30), st.integers(0, 99))
def test_a_generated_site_has_exactly_what_was_asked(tmp_path_factory, count, spare, hosts, seed):
    from httpstudy.testbed.conditions.sites import Website

    hosts, size = min(hosts, count), 500 * count + spare
    origins = [f"https://10.77.1.{n + 1}:65535" for n in range(hosts)]
    site, folders = Website.drawn(count, size, hosts, seed), []
    for _ in range(2):
        folders.append(tmp_path_factory.mktemp("site"))
        site.write(folders[-1], origins)
    files, again = ({p.name: p.read_bytes() for p in folder.iterdir()} for folder in folders)
    assert files == again
    assert (len(files), sum(map(len, files.values())), site.hosts) == (count, size, hosts)
    for url in site.urls(origins)[1:]:
        assert f'"{url.removeprefix(origins[0])}"'.encode() in files["index.html"]
    for path in folders[0].glob("*.png"):
        with Image.open(path) as picture:
            picture.load()


def test_a_lane_spaces_delays_and_drops():
    from httpstudy.testbed.conditions.link import Link
    from httpstudy.testbed.links.relay import Lane

    lane = Lane(Link(down_mbit_per_s=8, rtt_ms=100, queue_ms=3.5).down, random.Random(0))
    for number in range(10):
        lane.offer(bytes([number]) * 1014, now=5)
    left = [(lane.due, lane.take()[0]) for _ in range(4)]
    assert left == [(pytest.approx(5.051 + n / 1000), n) for n in range(4)]
    assert lane.due == float("inf")


def test_the_kernel_is_told_each_directions_delay_loss_and_rate():
    from httpstudy.testbed.conditions.link import Link
    from httpstudy.testbed.links.netem import netem_commands

    link = Link(down_mbit_per_s=12, rtt_ms=30, queue_ms=100, up_loss_percent=0.5)
    assert netem_commands(link) == [
        "qdisc add dev client root handle 1: netem limit 1000000 delay 15000us loss 0.000000%",
        # tbf counts 1514 bytes for a packet of 1500, and 100 ms of them wait beside one frame.
        "qdisc add dev client parent 1: tbf rate 12112000bit burst 1614 limit 152914",
        "qdisc add dev server root handle 1: netem limit 1000000 delay 15000us loss 0.500000%",
    ]


def test_a_link_that_misses_its_target_has_a_fault():
    from httpstudy.testbed.conditions.link import Link
    from httpstudy.testbed.links.calibration import faults

    link = Link(10, None, 100, down_loss_percent=2)
    good = {"rtt_ms": 104, "down_mbit_per_s": 9.6, "up_mbit_per_s": None}
    good |= {"down_sent": 5000, "down_lost": 120, "up_sent": 5000, "up_lost": 0}
    assert not list(faults(link, good))
    assert list(faults(link, good | {"rtt_ms": 106})) == ["rtt_ms was 106, not 100"]
    for wrong in ({"down_mbit_per_s": 9.4}, {"down_lost": 140}, {"down_lost": 60}, {"up_lost": 1}):
        assert len(list(faults(link, good | wrong))) == 1


def test_one_stall_does_not_change_a_measured_rate():
    from httpstudy.testbed.links.datagrams import steady_rate

    before_stall = [n / 100 for n in range(49)]
    after_stall = [0.2 + n / 100 for n in range(49, 51)]
    assert steady_rate(before_stall + after_stall) == pytest.approx(100)


def test_one_request_over_another_protocol_fails_the_load(load, tmp_path):
    from httpstudy.testbed.clients.loads.browser import Browser
    from httpstudy.testbed.conditions.sites import Website
    from httpstudy.testbed.system.errors import RunFailed

    condition = replace(load(PLAN).conditions[0], website=Website.listed({"a.js": 500}))
    browser = Browser(condition, ["https://10.77.1.1:1"], tmp_path)
    page, script = (page_files.entry(url, 0, 1, protocol="h3") for url in browser.urls)
    browser.check_har(page_files.har([page, script]))
    with pytest.raises(RunFailed, match=r"a\.js did not load"):
        browser.check_har(page_files.har([page]))
    script["response"]["httpVersion"] = "HTTP/2.0"
    with pytest.raises(RunFailed, match=r"fallback to h2 for a\.js"):
        browser.check_har(page_files.har([page, script]))


def test_a_har_gets_the_browsers_own_times():
    from httpstudy.testbed.clients.loads.har_times import with_browser_times

    queued = page_files.entry("https://a/", 77, 90, connect=30, ssl=30, wait=20, receive=10)
    timing = {
        "origin": 1e12,
        "page": {"onLoad": 120, "_x": None},
        "requests": [["https://a/", 5, 105]],
    }
    log = json.loads(with_browser_times(page_files.har([queued]), timing))["log"]
    (entry,) = log["entries"]
    assert entry["startedDateTime"] == "2001-09-09T01:46:40.005000+00:00"
    assert (entry["time"], entry["timings"]["blocked"]) == (100, 40)
    assert log["pages"][0]["pageTimings"] == {"onLoad": 120}
