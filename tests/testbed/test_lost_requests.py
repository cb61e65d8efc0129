"""With a shipped generator, every request that was sent ends as a success or a failure."""

import pytest

from analysis import load_runs
from analysis.errors import DataError

CONNECTIONS = 4
CLIENTS = ["wrk", "h2load", "oha", "k6"]
PLAN = f"""
duration_s = 1
warmup_s = 0
timeout_s = 2
probes = []
repetitions = 1
server = "lossy"
protocol = "h1.1"
connections = {CONNECTIONS}

[servers.lossy]
command = [
    "PYTHON", "{{plan_dir}}/lossy.py", "{{host}}", "{{port}}", "{{cert}}", "{{key}}",
    "{{plan_dir}}/{{log}}.seen",
]

[requests]
spoilt = {{ path = "/404/drop/200/empty", expect_status = 404 }}
checked = {{ path = "/404/drop/200/empty", expect_status = 404, expect_body = 'an "itém" [1]' }}
hung = {{ path = "/200/hang/302/hang" }}

[scenarios]
"""


def plan(**request_by_client):
    scenarios = [
        f'{client} = {{ client = "{client}", log = "{client}", request = "{request}" }}\n'
        for client, request in request_by_client.items()
    ]
    return PLAN + "".join(scenarios)


def measured(bench, **request_by_client):
    """Return a run for each client, with the requests that reached the server and are uncounted."""
    bench.measure(plan(**request_by_client))
    runs = load_runs(bench.study).set_index("client")
    received = [bench.plan.with_name(f"{name}.seen").read_text().count("\n") for name in runs.index]
    return runs.assign(uncounted=received - runs["requests_ok"] - runs["requests_failed"])


def test_a_dropped_request_and_a_wrong_reply_are_failures(bench, need):
    need(*CLIENTS)
    runs = measured(bench, wrk="checked", k6="checked", h2load="spoilt", oha="spoilt")
    assert runs["requests_failed"].to_dict() == {"wrk": 3, "k6": 3, "h2load": 2, "oha": 2}
    uncounted = runs["uncounted"].to_dict()
    assert 0 <= uncounted.pop("h2load") <= CONNECTIONS - 1  # it cuts off its last requests
    assert uncounted == {"wrk": 0, "oha": 0, "k6": 1}  # k6 sent the dropped one twice
    assert (runs["latency_p50_s"] > 0.005).all()


@pytest.mark.acceptance
def test_a_hung_request_fails_and_the_wait_for_it_is_no_part_of_the_rate(bench, need):
    need(*CLIENTS)
    runs = measured(bench, **dict.fromkeys(CLIENTS, "hung"))
    assert runs["requests_failed"].to_dict() == dict.fromkeys(CLIENTS, 3)  # one is a redirect
    uncounted = runs["uncounted"].to_dict()
    assert 0 <= uncounted.pop("h2load") <= CONNECTIONS - 2
    assert uncounted == {"wrk": 0, "oha": 0, "k6": 0}
    in_one_second = runs["requests_ok"].to_dict()
    assert runs["requests_per_s"].to_dict() == pytest.approx(in_one_second, rel=0.05)


@pytest.mark.parametrize("client", ["h2load", "oha"])
def test_a_client_that_cannot_check_bodies_is_refused(plan_from, client):
    cause = f"the client {client} cannot check expect_body; use wrk or k6 or the testbed's own"
    with pytest.raises(DataError, match=cause):
        plan_from(plan(**{client: "checked"}))


def test_an_error_status_is_expected_only_of_a_client_that_can_tell(plan_from):
    text = plan(own="spoilt")
    text += '[clients.own]\ncommand = ["hey", "{url}"]\n'
    with pytest.raises(DataError, match=r"has no \{expect_status\}"):
        plan_from(text)
    assert plan_from(text + "lists_statuses = true").conditions
