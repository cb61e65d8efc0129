"""The loads in HAR, Browsertime and curl files, screen frames, and a link's counters."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import page_files
from analysis import DataError, load_runs, summarize
from analysis.readers.loads import PHASES
from analysis.readers.probes.screen import Frame, visual_metrics
from analysis.runs import RawRuns
from page_files import entry, har

SAMPLES = Path(__file__).parents[1] / "samples"
QUICK = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="file"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


def phases(values):
    return [values[name] for name in PHASES]


@QUICK
@given(st.lists(st.integers(4, 20_000), min_size=1, max_size=5), st.randoms())
def test_a_hars_last_byte_is_from_the_sites_own_hosts_in_any_order(saved, times_ms, random):
    archive = json.loads(page_files.har_of_loads([ms / 1e3 for ms in times_ms]))
    random.shuffle(archive["log"]["entries"])
    path = saved(json.dumps(archive))
    for hosts, more_ms in (((), 0), (["shop.example", "ads.example"], 1000)):
        loads = RawRuns(path).loads({"run": path.name}, hosts)
        found = [1e3 * load["last_byte_s"] for load in loads]
        assert found == pytest.approx([ms + more_ms for ms in times_ms], abs=0.01)


def test_a_site_is_where_the_redirect_leads_and_a_longer_name_is_another_host(saved):
    entries = [
        entry("http://short.example/", 0, 50, status=301),
        entry("https://shop.example/", 50, 100, dns=10, connect=60, ssl=40, wait=25, blocked=-1),
        entry("https://SHOP.example:8443/a", 200, 100),
        entry("https://othershop.example/b", 200, 900),
        entry("https://shop.example/never", 200, 5000, status=0),
    ]
    values = summarize(saved(har(entries)))
    assert (values["last_byte_s"], values["hosts_contacted"]) == (pytest.approx(0.25), 3)
    assert phases(values) == pytest.approx([0.01, 0.02, 0.04, 0.025, 0.155])


def test_a_page_whose_document_failed_is_no_load(saved):
    entries = [
        entry("https://a.example/", 0, 5, status=503),
        entry("https://a.example/", 9, 70, "p1"),
    ]
    values = summarize(saved(har(entries, (5, 80))))
    assert (values["loads_in_run"], values["last_byte_s"]) == (1, pytest.approx(0.07))


def test_playwright_counts_the_handshake_twice(saved):
    timings = {"dns": 0.083, "connect": 31.036, "ssl": 31.036, "wait": 28.137, "receive": 4.952}
    entries = [entry("https://a.example/", 0, 95.244, **timings)]
    values = summarize(saved(har(entries, creator="Playwright")))
    assert values["last_byte_s"] == values["mean_latency_s"] == pytest.approx(0.064208)
    assert any("leaves queueing out" in text for text in values["warnings"])


def test_a_har_whose_numbers_are_text(saved):
    text = page_files.har_of_loads([1, 2, 4])
    quoted = json.dumps(json.loads(text, parse_int=str, parse_float=str))
    assert summarize(saved(quoted)) == summarize(saved(text))


def test_browsertimes_paints_and_visual_metrics(saved):
    values = summarize(saved(page_files.browsertime([1, 4, 2])))
    assert values["page_load_s"] == [1, 4, 2]
    names = ("first_paint_s", "largest_paint_s", "speed_index_s", "loads_in_run")
    assert [values[name] for name in names] == [0.5, 1.5, 1, 3]


def test_browsertimes_phases_without_connect_end(saved):
    (page,) = json.loads(page_files.browsertime([0.183]))
    page["browserScripts"][0]["timings"]["navigationTiming"] = {
        **{"fetchStart": 10, "domainLookupStart": 16, "domainLookupEnd": 19, "connectStart": 19},
        **{"secureConnectionStart": 21, "requestStart": 32, "responseStart": 34},
    }
    values = summarize(saved(json.dumps([page])))
    assert phases(values) == pytest.approx([0.003, 0.002, 0.011, 0.002, 0.165])


def test_browsertimes_two_files_are_one_run(saved, tmp_path):
    (tmp_path / "a").mkdir()
    saved(page_files.browsertime([2, 3]), "a/browsertime.json")
    saved(page_files.har_of_loads([1, 2]), "a/browsertime.har")
    saved("run\na\n", "runs.csv")
    (run,) = load_runs(tmp_path).itertuples()
    assert (run.speed_index_s, run.last_byte_s, run.requests_ok) == (1.25, 1.5, 6)


@pytest.mark.parametrize("spelt", ["{:.6f}s", "{:.0f}", "comma"])
def test_curls_phases_in_every_spelling(saved, spelt):
    def number(seconds):
        if spelt == "comma":
            return f"{seconds:.3f}".replace(".", ",")
        return spelt.format(seconds * (1e6 if spelt == "{:.0f}" else 1))

    timers = {
        "namelookup": 0.2,
        "connect": 0.6,
        "appconnect": 1.2,
        "starttransfer": 1.5,
        "total": 2,
    }
    block = "http_code: 200\n" + "".join(f"time_{k}: {number(v)}\n" for k, v in timers.items())
    labelled, as_json = summarize(saved(block * 3)), summarize(saved(page_files.curl([2] * 3)))
    assert phases(labelled) == pytest.approx([0.2, 0.4, 0.6, 0.3, 0.5]) == phases(as_json)
    assert (labelled["last_byte_s"], labelled["loads_in_run"]) == (2, 3)


def test_curls_transfers_of_different_things_are_no_repeated_loads(saved):
    two = page_files.curl([1]) + page_files.curl([2], url="https://shop.example/other")
    assert "last_byte_s" not in summarize(saved(two))
    assert "last_byte_s" not in summarize(SAMPLES / "curl/labelled_blocks.txt")


def test_with_start_times_curls_transfers_are_one_load(saved):
    rows = map(json.loads, page_files.curl([1, 3, 1]).splitlines())
    text = "".join(
        json.dumps(r | {"start_s": s}) + "\n" for r, s in zip(rows, (0, 1, 2), strict=True)
    )
    values = summarize(saved(text))
    assert (values["last_byte_s"], values["loads_in_run"]) == (4, 1)
    assert phases(values) == pytest.approx([0.1, 0.2, 0.3, 0.15, 3.25])


def screen(*frames):
    listed = [{"ms": ms, "histogram": counts} for ms, counts in frames]
    return json.dumps({"httpstudy_screen": 1, "frames": listed})


def test_visual_metrics_by_hand(saved):
    frames = (-40, [0, 0]), (500, [0, 0]), (1000, [40, 0]), (2000, [80, 30]), (4000, [60, 40])
    values = summarize(saved(screen(*frames, (9000, [60, 40]))))
    assert (values["first_visual_change_s"], values["last_visual_change_s"]) == (1, 4)
    assert values["visually_complete_85_s"] == 2
    assert values["speed_index_s"] == pytest.approx(1 + 0.6 + 2 * 0.1)


@QUICK
@given(st.lists(st.lists(st.integers(0, 9), min_size=3, max_size=3), min_size=1, max_size=8))
def test_the_speed_index_lies_between_the_first_and_the_last_change(histograms):
    found = visual_metrics([Frame(n + 1.0, counts) for n, counts in enumerate(histograms)])
    if not any(histograms[-1]):
        assert found == {}
        return
    for name in ("speed_index_s", "visually_complete_85_s"):
        assert found["first_visual_change_s"] <= found[name] <= found["last_visual_change_s"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (screen((0, [0]), (5, [1]))[:-9], "cut or invalid"),
        (screen(), "one frame or more"),
        (screen((9, [0]), (5, [1])), "frame 2 is out of order"),
        (screen((0, [0]), (5, [1, 2])), "other bins"),
        (screen((0, [0]), ("5", [1])), "frame 2 needs ms"),
        (screen((0, [-1])), "frame 1 needs ms"),
        (screen((0, [0]), (5, ["7"])), "frame 2 needs ms, and a histogram"),
        (screen((0, [0])).replace(": 1", ": 2"), "later release"),
    ],
)
def test_damaged_frames_are_refused(saved, text, cause):
    with pytest.raises(DataError, match=cause):
        summarize(saved(text))


COUNTERS = """\
# httpstudy /proc snapshots, format 2, ticks per second: 100
snapshot 0.0
wire server wire: 140 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0
wire client wire: 0 0 0 0 0 0 0 0 140 1 0 0 0 0 0 0
cpu_ns 1000000
snapshot 0.5
wire server wire: 680 11 0 0 0 0 0 0 151400 100 0 0 0 0 0 0
wire client wire:136260 90 0 0 0 0 0 0 734 12 0 0 0 0 0 0
cpu_ns 26000000
end
"""


def test_a_links_counters(saved):
    values = summarize(saved(COUNTERS))
    assert (values["wire_down_bytes"], values["wire_up_bytes"]) == (90 * 1500, 10 * 40)
    assert (values["wire_down_packets"], values["wire_lost_packets"]) == (90, 11)
    assert (values["server_cpu_s"], values["cpu_cores"]) == pytest.approx((0.025, 0.05))
    with pytest.raises(DataError, match="needs a `wire` line"):
        summarize(saved(COUNTERS.replace("wire client", "wire other", 1)))
