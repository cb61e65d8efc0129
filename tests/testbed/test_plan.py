import json
import os
import shutil
import tomllib
from collections import Counter
from unittest import mock
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import DataError, bundled
from httpstudy.cli import main

PLAN = """\
server = ["nginx", "caddy"]
protocol = ["h2", "h3"]

[scenarios.sizes]
mode = "reconnect"
connections = 8
file_size_kb = [5, 100]
"""


SHIPPED_RUNS = {
    "quick": 54,
    "thesis": 670,
    "thesis-full": 830,
    "handshake": 400,
    "servers": 540,
    "servers-full": 900,
    "loss": 400,
    "loss-full": 4000,
    "stacks": 768,
    "stacks-full": 38 * 4 * 4 * 31,
    "winner": 720,
    "crossover": 51,
    "keys": 384,
    "proxygen-whole": 212,
    "bottlenecks": 51,
    "servers-unshaped": 240,
    "loss-between": 475,
    "persistence": 72,
    "persistence-full": 225,
}


@pytest.mark.parametrize("name", SHIPPED_RUNS)
def test_shipped_plans_are_found_by_name(name):
    from httpstudy.testbed.plan import load_plan
    from httpstudy.testbed.schedule import schedule

    plan = load_plan(name)
    assert len(schedule(plan, seed=0)) == SHIPPED_RUNS[name]
    assert all(plan.expected_s(condition) > 0 for condition in plan.conditions)


def test_a_dry_run_counts_the_runs_of_a_plan_with_links(capsys):
    assert main(["measure", "loss", "--dry-run"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["total", "400"]


def test_a_factor_is_crossed_only_where_it_changes_something(plan_from):
    conditions = plan_from(PLAN + "udp_buffer_kib = [208, 4096]").conditions
    levels = Counter((each.server, each.factors.get("udp_buffer_kib")) for each in conditions)
    assert levels == {("nginx", 208): 4, ("nginx", 4096): 4, ("caddy", None): 4}
    assert not any("gso" in each.factors for each in conditions)


def test_each_server_runs_with_the_certificates_that_it_can_have(plan_from):
    both = PLAN.replace('"caddy"', '"proxygen"')
    conditions = plan_from(both + 'certificate = ["builtin", "thesis"]').conditions
    had = {(each.server, each.factors["certificate"]) for each in conditions}
    assert had == {("nginx", "thesis"), ("proxygen", "builtin")}
    with pytest.raises(DataError, match="proxygen takes only builtin, ecdsa"):
        plan_from(both + 'certificate = "rsa2048"')
    with pytest.raises(DataError, match="nginx takes only"):
        plan_from(PLAN + 'certificate = ["builtin", "ecdsa"]')


def test_other_spellings_mean_the_same(plan_from):
    typed = PLAN.replace('"h2"', '"HTTP/2"').replace("nginx", "NGINX").replace("= 8", "= 8.0")
    typed = "\ufeff" + typed.replace("\n", "\r\n") + 'gso = true\ncertificate = "RSA-2048"'
    clean = PLAN + 'gso = "on"\ncertificate = "rsa2048"'
    assert list(map(str, plan_from(typed).conditions)) == list(
        map(str, plan_from(clean).conditions)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "connections",
            "conections",
            ":6: scenarios.sizes.conections: unknown key; did you mean c",
        ),
        ("scenarios", "scenario", ":4: scenario: unknown key; did you mean scenarios?"),
        ("= 8", "= 0", ":6: scenarios.sizes.connections: expected a whole number from 1 to 50,000"),
        ("= 8", '= "8"', "got '8'"),
        ("= 8", "= true", "got True"),
        ("= 8", "= nan", "got nan"),
        ("= 8", "= [8, 8]", "a list of different ones"),
        ("= 8", "= 8\nrepetitions = 2", ":7: scenarios.sizes.repetitions: belongs at the top"),
        ('"h3"', '"h4"', ":2: protocol: expected one of h1.0, h1.1, h2, h3, got 'h4'"),
        ('mode = "reconnect"', "", "scenarios.sizes: needs mode"),
        ("reconnect", "idle", ":7: scenarios.sizes.file_size_kb: would change nothing"),
        ("= 8", '= 8\nserver = "caddy"\nudp_buffer_kib = 208', "would change nothing"),
        ("= 8", '= 8\nsetup = "=1+1"', "does not start with ="),
        ("= 8", f"= {list(range(1, 3000))}", "a plan may have 100,000"),
        ("= 8", "= " + "[" * 5000, "not a TOML file"),
        ("server =", "format = 2\nserver =", "reads format 1"),
        ("= 8", "= 8\nrate = 100", "did you mean fixed_rate_per_s?"),
        ("= 8", '= 8\nscheme = "http"', "h3 needs TLS"),
        ("= 8", '= 8\nrequest = "a"', ":7: scenarios.sizes.request: expected one of"),
        ("= 8", '= 8\nclient = "wrk"', "is for the mode reuse"),
        ('"reconnect"', '"reuse"\nclient = "wrk"', "the client wrk cannot speak h2"),
        ('"h3"]', '"h3"]\nhost = "0.0.0.0"', ":3: host: expected an IPv4 address"),
        ('"h3"]', '"h3"]\nrequests.a.path = "@elsewhere/"', ":3: requests.a.path: expected a path"),
        ('"h3"]', '"h3"]\nrequests.a = { path = "/", body_file = "no" }', "there is no file no"),
        ('"h3"]', '"h3"]\nrequests.a = { path = "/", method = "G T" }', "expected a method"),
        ('"h3"]', '"h3"]\nclients.a.command = ["a"]', "would miss the server"),
        ('"caddy"]', '"x"]\nservers.x = { url = "http://a", pid = "{env:P}" }', "shows the pid"),
        ('"caddy"]', '"x"]\nservers.x = { url = "http://a", trust = "no" }', 'expected "system"'),
        ('"h3"]', '"h3"]\nrequests.a.path = "/{server_share}"', "has a meaning of its own"),
        ('"h3"]', '"h3"]\nrequests.a = { pth = "/" }', "a.pth: unknown key; did you mean path?"),
        ('"h3"]', '"h3"]\nrequests.a = {}', ":3: requests.a.path: expected a path that starts"),
        ('"h3"]', '"h3"]\nrequests = "a"', ":3: requests: did you mean request?"),
        ('"h3"]', '"h3"]\nclient_cores = 0', ":3: client_cores: expected a whole number"),
        (
            '"h3"]',
            '"h3"]\nrequests.a = { path = "/", body = "", body_file = "plan.toml" }',
            ":3: requests.a: give either body or body_file",
        ),
        ('"caddy"]', '"x"]\nservers.x.command = "x {port}"', "expected a list"),
        ('"caddy"]', '"x"]\nservers.x.command = ["x", "{prot}"]', "no value for {prot}"),
        ('"caddy"]', '"x"]\nservers.x.command = ["x", "{port.real}"]', "placeholders such as"),
        ('"caddy"]', '"x"]\nservers.x.command = ["x", "{run}"]', "{run} has a meaning of its own"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named(plan_from, old, new, message):
    with pytest.raises(DataError) as refusal:
        plan_from(PLAN.replace(old, new))
    assert message in str(refusal.value)


KEYS = [
    "format",
    "seed",
    "host",
    "mode",
    "probes",
    "gso",
    "setup",
    "certificate",
    "duration_s",
    "scheme",
    "fixed_rate_per_s",
    "request",
    "client",
    "scenarios",
    "scenarios.y.server",
    "servers",
    "servers.x",
    "servers.x.command",
    "servers.x.env",
    "servers.x.url",
    "requests",
    "requests.x.path",
    "requests.x.headers",
    "clients",
    "clients.x.command",
]
VALUES = [
    "1",
    "-1",
    "inf",
    "true",
    '""',
    '"{"',
    "[]",
    "[[]]",
    "{}",
    "{a = 1}",
    "2020-01-01",
    '["x"]',
]


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=2))
def test_any_value_is_taken_or_refused_with_a_message(plan_from, extra):
    try:
        plan = plan_from("".join(f"{key} = {value}\n" for key, value in extra.items()) + PLAN)
    except DataError as error:
        assert error.path.endswith("plan.toml")
    else:
        assert len(plan.conditions) == 8


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_categories=["C", "Z"]), min_size=8))
def test_a_secret_is_hidden_however_it_is_spelt(secret):
    from httpstudy.testbed.system.templates import fill, hide

    with mock.patch.dict(os.environ, SECRET=secret):
        assert fill("{{a}} {b} {env:SECRET}", {"b": "{env:SECRET}"}) == "{a} {env:SECRET} " + secret
        for spelt in (secret, quote(secret), json.dumps(secret)[1:-1]):
            assert hide(f" {spelt} ", ["SECRET"]) == " {env:SECRET} "


def test_each_repetition_is_a_new_shuffle_of_all_conditions(plan_from):
    from httpstudy.testbed.schedule import schedule

    def order(text, seed):
        return [str(slot.condition) for slot in schedule(plan_from(text), seed)]

    runs = order(PLAN, 1)
    passes = [tuple(runs[first : first + 8]) for first in range(0, 40, 8)]
    assert all(len(set(each)) == 8 for each in passes) and len(set(passes)) == 5
    assert runs == order(PLAN.replace("[5, 100]", "[100, 5]"), 1) != order(PLAN, 2)


def test_a_window_stretches_to_its_rounds_within_a_limit(plan_from):
    condition = plan_from(PLAN + "duration_s = 3\nmin_rounds = 8").conditions[0]
    assert [condition.window_s(round_s) for round_s in (0.01, 0.7, 30)] == [3, 5, 12]


def test_doctor_says_how_to_get_what_is_missing(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["doctor", "quick"]) == 1
    said = capsys.readouterr().out
    assert "missing caddy" in said and "conda-forge caddy" in said
    assert "limited perf: not on PATH, so CPU time comes from /proc" in said
    assert "nginx" not in said


def test_the_missing_extra_is_explained(monkeypatch, capsys):
    monkeypatch.setattr("httpstudy.cli.measure.find_spec", lambda name: None)
    assert main(["doctor"]) == 2
    assert "pip install 'httpstudy[testbed]'" in capsys.readouterr().err


def with_empty_pages(plan, folder):
    """Copy a plan beside HARs that stand in for those which the repository does not keep."""
    response = {"status": 200, "content": {"mimeType": "text/html", "text": "<p>"}}
    entry = {"request": {"method": "GET", "url": "https://example.org/"}, "response": response}
    for site in tomllib.loads(plan.read_text())["sites"].values():
        (folder / site["har"]).write_text(json.dumps({"log": {"entries": [entry]}}))
    return str(shutil.copy(plan, folder))


@pytest.mark.parametrize("name", [s for s in bundled.studies() if "/" not in s and s != "earlier"])
def test_a_stored_study_is_still_the_whole_of_its_plan(name, tmp_path):
    from httpstudy.testbed.plan import load_plan
    from httpstudy.testbed.schedule import schedule
    from httpstudy.testbed.store import Store

    plan = name.rstrip("-0123456789")
    if name == "sites":
        plan = with_empty_pages(bundled.ROOT / "scripts/sites/plan.toml", tmp_path)
    store = Store(bundled.study(name), load_plan(plan))
    slots = schedule(store.plan, store.seed)
    assert not store.remaining(retry_failed=False)
    assert len(slots) == sum(not row.get("searched") for row in store.rows.values())
    for slot in slots:
        levels = {factor: str(level) for factor, level in slot.condition.factors.items()}
        assert levels.items() <= store.rows[slot.run].items()
