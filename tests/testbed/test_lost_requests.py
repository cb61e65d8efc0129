"""With a shipped generator, every request that was sent ends as a success or a failure."""

import pytest

from analysis import load_runs
from analysis.errors import DataError

CONNECTIONS = 4
CLIENTS = ["wrk", "h2load", "oha", "k6"]
BODY = r"""expect_body = 'an "itém" [1]'"""


def plan(client, request):
    return f"""
        duration_s = 1
        warmup_s = 0
        timeout_s = 2
        probes = []
        repetitions = 1
        [servers.lossy]
        command = ["PYTHON", "{{plan_dir}}/lossy.py", "{{host}}", "{{port}}", "{{cert}}", "{{key}}"]
        [requests.get]
        {request}
        [scenarios.api]
        server = "lossy"
        protocol = "h1.1"
        request = "get"
        connections = {CONNECTIONS}
        client = "{client}"
    """


@pytest.fixture
def measured(bench, need, tmp_path):
    """Take one run, and return it with the number of requests that the server got."""

    def measured(client, request):
        need(client)
        bench.env["SEEN"] = str(tmp_path / "seen")
        bench.measure(plan(client, request))
        (run,) = load_runs(bench.study).itertuples()
        return run, len((tmp_path / "seen").read_text().splitlines())

    return measured


@pytest.mark.parametrize("client", CLIENTS)
def test_a_dropped_request_and_a_wrong_reply_are_failures(measured, client):
    checks_bodies = client in ("wrk", "k6")
    request = f'path = "/404/drop/200/empty"\nexpect_status = 404\n{BODY if checks_bodies else ""}'
    run, received = measured(client, request)
    assert run.requests_failed == (3 if checks_bodies else 2)
    # h2load cuts off its last requests, and k6 sends the dropped one twice.
    most_uncounted = {"h2load": CONNECTIONS - 1, "k6": 1}.get(client, 0)
    assert 0 <= received - run.requests_ok - run.requests_failed <= most_uncounted
    assert run.latency_p50_s > 0.005


@pytest.mark.acceptance
@pytest.mark.parametrize("client", CLIENTS)
def test_a_hung_request_fails_and_the_wait_for_it_is_no_part_of_the_rate(measured, client):
    run, received = measured(client, 'path = "/200/hang/302/hang"')
    assert run.requests_failed == 3
    most_uncounted = CONNECTIONS - 2 if client == "h2load" else 0
    assert 0 <= received - run.requests_ok - run.requests_failed <= most_uncounted
    assert run.requests_per_s == pytest.approx(run.requests_ok, rel=0.05)  # in a window of 1 s


@pytest.mark.parametrize("client", ["h2load", "oha"])
def test_a_client_that_cannot_check_bodies_is_refused(plan_from, client):
    cause = f"the client {client} cannot check expect_body; use wrk or k6 or the testbed's own"
    with pytest.raises(DataError, match=cause):
        plan_from(plan(client, f'path = "/200"\n{BODY}'))


def test_an_error_status_is_expected_only_of_a_client_that_can_tell(plan_from):
    text = plan("own", 'path = "/404"\nexpect_status = 404')
    text += '[clients.own]\ncommand = ["hey", "{url}"]\n'
    with pytest.raises(DataError, match=r"has no \{expect_status\}"):
        plan_from(text)
    assert plan_from(text + "lists_statuses = true").conditions
