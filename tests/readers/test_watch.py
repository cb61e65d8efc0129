import json

import pytest

from analysis import DataError

USAGE = ("time_s", "server_cpu_ns", "client_cpu_ns", "disk_read_bytes")
WATCH = {
    "httpstudy_watch": 1,
    "window_s": 10,
    "connections_opened": 7,
    "pages": 20,
    "page_mean_s": 0.5,
    "page_median_s": 0.1,
    "killed_for_memory": 0,
    "usage": [
        dict(zip(USAGE, values, strict=True)) for values in ((0, 1e9, 0, 0), (10, 3e9, 5e9, 4e7))
    ],
    "memory": [
        {"processes": 2, "rss_kib": 1000, "pss_kib": 100},
        {"processes": 4, "rss_kib": 3000, "pss_kib": 200},
    ],
    "sockets": [{"open": 3, "cwnd": {"10": 3}}, {"open": 1, "cwnd": {"30": 1}}],
    "wire": {
        "syn": 14,
        "data": 90,
        "requests": 40,
        "pipelined": 10,
        "connection_s": 25,
        "missed": 0,
    },
}


def test_the_values_are_those_worked_out_by_hand(summary_of):
    expected = {
        "connections_open": 2.5,
        "server_processes": 3,
        "memory_rss_kib": 2000,
        "memory_pss_kib": 150,
        "cpu_cores": 0.2,
        "client_cpu_cores": 0.5,
        "disk_read_mb_per_s": 4,
        "cwnd_mean_packets": 15,
        "cwnd_p50_packets": 10,
        "cwnd_p75_packets": 10,
        "cwnd_p90_packets": 30,
        "cwnd_max_packets": 30,
        "packets_syn": 14,
        "packets_fin": 0,
        "pipelined_share": 0.25,
    }
    found = summary_of(json.dumps(WATCH))
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert not found["warnings"]


def test_an_incomplete_count_of_packets_is_not_used(summary_of):
    found = summary_of(json.dumps(WATCH | {"wire": WATCH["wire"] | {"missed": 3}}))
    assert found.get("packets_syn") is None and found["connections_open"] == 2
    assert "passed uncounted" in found["warnings"][0]


def test_killed_processes_are_a_warning(summary_of):
    assert "killed" in summary_of(json.dumps(WATCH | {"killed_for_memory": 2}))["warnings"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"httpstudy_watch": 2}, "a later release"),
        ({"window_s": 0}, "window_s should be above 0"),
        ({"memory": []}, "memory should be a list"),
        ({"usage": WATCH["usage"][:1]}, "usage needs two samples"),
        ({"sockets": [{"open": 1, "cwnd": {"big": 1}}]}, "no congestion window"),
    ],
)
def test_a_fault_is_named(summary_of, change, message):
    with pytest.raises(DataError, match=message):
        summary_of(json.dumps(WATCH | change))


ODD_VALUES = [None, True, 0, -1, 1e30, float("nan"), "x", [], [None], {}, {"10": "x"}]


def with_one_value_replaced(content, odd):
    """Yield a copy of `content` for each place in it, at any depth, with `odd` in that place."""
    yield odd
    if isinstance(content, dict):
        for key, value in content.items():
            for changed in with_one_value_replaced(value, odd):
                yield content | {key: changed}
    elif isinstance(content, list):
        for changed in with_one_value_replaced(content[-1], odd):
            yield [*content[:-1], changed]


@pytest.mark.parametrize("odd", ODD_VALUES, ids=repr)
def test_any_value_is_read_or_refused(summary_of, odd):
    for watch in with_one_value_replaced(WATCH, odd):
        try:
            found = summary_of(json.dumps(watch))
        except DataError as error:
            assert error.path and error.cause
        else:
            assert all(value >= 0 for value in found.values() if isinstance(value, int | float))
