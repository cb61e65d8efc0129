"""A service of one's own, under `measure` and `gate`."""

import ast
import gzip
import os
import subprocess
import sys
import tomllib

import pytest

import analysis
from httpstudy.testbed.plan.masking import literal_secrets, masked_plan

TOKEN = "s3cr3t/t0ken+x"
PLAN = """
scheme = "http"
protocol = "h1.1"
repetitions = 1
duration_s = 0.2
warmup_s = 0
probes = []

[servers.api]
command = ["{python}", "-S", "{plan_dir}/api.py", "{port}", "{build}"]

[requests.read]
path = "/items/1"

[requests.write]
method = "POST"
path = "/items"
body_file = "item.json"
headers = { Authorization = "Bearer {env:API_TOKEN}" }
expect_status = 201

[requests.missing]
method = "head"
path = "/missing"
expect_status = 404

[requests.moved]
path = "/moved"

[scenarios.api]
python = "PYTHON"
mode = "reuse"
server = "api"
connections = 2
"""


@pytest.fixture
def api(bench):
    (bench.plan.parent / "item.json").write_text('{"a": 1}')
    bench.env |= {"API_TOKEN": TOKEN, "SEEN": str(bench.plan.parent / "seen")}

    def seen():
        lines = bench.plan.with_name("seen").read_text().splitlines()
        return {ast.literal_eval(line) for line in lines}

    bench.seen = seen
    return bench


def test_requests_arrive_as_planned_and_a_study_is_extended(api):
    plan = PLAN + 'build = "old"\nrequest = ["write", "missing", "moved"]'
    assert "no request succeeded: status 302" in api.measure(plan, status=1)
    assert api.seen() == {
        ("POST", "/items", f"Bearer {TOKEN}", "application/json", b'{"a": 1}'),
        ("HEAD", "/missing", None, None, b""),
        ("GET", "/moved", None, None, b""),
    }
    runs = analysis.load_runs(api.study).set_index("request").drop("moved")
    assert (runs["requests_ok"] > 0).all() and (runs["requests_failed"] == 0).all()
    assert runs["other_cpu_cores"].between(0, os.cpu_count()).all()

    first, longer = api.rows(), plan.replace("repetitions = 1", "repetitions = 2")
    said = api.measure(longer, status=1)
    assert "3/6 runs" in said and "0/6 runs" not in said
    assert api.rows()[:3] == first and len(api.rows()) == 6
    assert "repetitions = 2" in (api.study / "plan.toml").read_text()
    assert "another plan" in api.measure(plan, status=2)


def test_a_secret_is_neither_stored_nor_printed(api):
    plan = PLAN + 'build = ["simple", "broken", "wrong"]\nrequest = "write"'
    plan = plan.replace("[requests.read]", 'env = { KEY = "{env:API_TOKEN}" }\n[requests.read]')
    said = api.measure(plan, status=1)
    assert "cannot open the database with {env:API_TOKEN}" in said
    assert "'Bearer {env:API_TOKEN}'" in said and "2 failed" in said
    stored = [gzip.decompress(d) if p.suffix == ".gz" else d for p, d in api.files().items()]
    assert not any(TOKEN[:6].encode() in data for data in [*stored, said.encode()])
    del api.env["API_TOKEN"]
    assert "export API_TOKEN" in api.measure(plan, status=2)


def test_a_fixed_rate_counts_the_wait_and_the_shortfall(api):
    """Two connections carry at most 100 requests/s of 20 ms each."""
    plan = PLAN.replace("duration_s = 0.2", "duration_s = 1")
    api.measure(plan + 'build = "slow"\nrequest = "read"\nfixed_rate_per_s = [20, 400]')
    easy, hard = analysis.load_runs(api.study).sort_values("fixed_rate_per_s").to_dict("records")
    assert easy["sent_share"] > 0.9 and easy["requests_per_s"] == pytest.approx(20, abs=3)
    assert hard["sent_share"] == pytest.approx(hard["requests_per_s"] / 400, abs=0.02)
    assert hard["sent_share"] < 0.27 and hard["latency_p99_s"] > 0.6 > easy["latency_p99_s"]


def test_an_overloaded_mix_is_kept_with_its_shortfall(bench, need):
    need("nginx")
    bench.measure("""
        repetitions = 1
        [scenarios.open]
        mode = "mix"
        server = "nginx"
        protocol = "h1.1"
        connections = 1
        new_connections_per_s = 100000
        requests_per_connection = 1
        sizes_kb = "5:1"
        duration_s = 2
        warmup_s = 0
        probes = []
    """)
    assert 0 < float(bench.rows()[0]["sent_share"]) < 0.5


def test_a_running_server_is_trusted_only_as_the_plan_says(api):
    from httpstudy.testbed.system.certificates import certificate

    script, ca, key = (api.plan.with_name(name) for name in ("api.py", "ca.pem", "key.pem"))
    ca.write_bytes(certificate("ecdsa").pem)
    key.write_bytes(certificate("ecdsa").key_pem)
    command = [sys.executable, "-S", script, "0", "old", ca, key]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, env=api.env)
    api.started.append(server)
    address = f"127.0.0.1:{int(server.stdout.readline())}"
    url = f'url = "https://{address}/v1?a=b"'
    api.env["https_proxy"] = f"http://{address}"  # which would fail, if it were used
    plan = f"""
        repetitions = 1
        servers.own = {{ {url}, trust = "ca.pem", pid = {server.pid} }}
        servers.any = {{ {url}, trust = "any" }}
        servers.system = {{ {url} }}
        [scenarios.api]
        server = ["own", "any", "system"]
        mode = "reuse"
        protocol = "h1.1"
        connections = 1
        duration_s = 0.2
        warmup_s = 0
        probes = ["pmap"]
    """
    api.measure(plan, status=1)
    runs = analysis.load_runs(api.study).set_index("server")
    assert "certificate not trusted" in runs["failure"]["system"]
    assert list(runs["cpu_s_per_request"].dropna().index) == ["own"]
    assert runs["requests_ok"]["any"] > 0 and runs["memory_delta_kib"].count() == 1
    assert api.seen() == {("GET", "/v1?a=b", None, None, b"")} and server.poll() is None


def test_a_secret_in_a_url_stays_out_of_a_clients_output(api, need):
    need("wrk")
    command = [sys.executable, api.plan.with_name("api.py"), "0", "old"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE)
    api.started.append(server)
    api.measure(f"""
        repetitions = 1
        servers.api.url = "http://127.0.0.1:{int(server.stdout.readline())}/{{env:API_TOKEN}}"
        [scenarios.api]
        server = "api"
        client = "wrk"
        protocol = "h1.1"
        connections = 1
        duration_s = 1
        warmup_s = 0
    """)
    assert "/{env:API_TOKEN}" in (api.study / "runs/0001/client.txt").read_text()
    assert not any(TOKEN.encode() in data for data in api.files().values())


def test_a_literal_secret_is_sent_but_not_stored_and_the_study_resumes(api):
    plan = PLAN.replace("{env:API_TOKEN}", TOKEN) + 'build = ["old", "broken"]\nrequest = "write"'
    said = api.measure(plan, status=1)
    assert ("POST", "/items", f"Bearer {TOKEN}", "application/json", b'{"a": 1}') in api.seen()
    assert "cannot open the database with MASKED" in said and TOKEN not in said
    for path, data in api.files().items():
        assert TOKEN.encode() not in (gzip.decompress(data) if path.suffix == ".gz" else data)
    copy = (api.study / "plan.toml").read_text()
    assert "give the plan that the study was begun with" in api.measure(copy, status=2)
    assert "4 runs" in api.measure(plan.replace("repetitions = 1", "repetitions = 2"), status=1)


def test_a_plan_is_masked_however_its_secrets_are_spelt():
    plan = """
    # Cookie: id=HIDDEN-0
    servers.a.command = ["app", "--token", "HIDDEN 1", ["-u", "ann:HIDDEN-2"], "{port}"]
    servers.a.env = { DB_PASSWORD = 'HIDDEN#3', MODE = "fast" }
    scenarios.a = { token = ["HIDDEN-4", "HIDDEN-5"], cookie = ["with", "without"] }
    [requests.a]
    path = "/a?size=5&key=HIDDEN-6"
    body = '''{"password": "HIDDEN-7"}'''
    headers.X-Api-Key = 123456789
    headers."Cookie" = \"""
    a=b; id=HIDDEN-8\"""
    """
    text = masked_plan(plan)
    assert "HIDDEN" not in text and "123456789" not in text
    stored = tomllib.loads(text)
    assert stored["requests"]["a"]["path"] == "/a?size=5&key=MASKED"
    assert stored["servers"]["a"]["env"]["MODE"] == "fast"
    assert stored["scenarios"]["a"]["cookie"] == ["with", "without"]
    assert len(set(stored["scenarios"]["a"]["token"])) == 2
    assert {"HIDDEN-2", "HIDDEN-6", "HIDDEN-8"} <= literal_secrets(tomllib.loads(plan))


def test_a_second_client_lingers_and_a_server_keeps_to_its_share(bench, need):
    from httpstudy.testbed.stage import confinement

    need("nginx")
    if confinement.obstacle({"server_share": 0.1}):
        need("a control group")
    bench.measure("""
        repetitions = 1
        server = "nginx"
        probes = []
        connections = 4
        [scenarios.idle]
        mode = "linger"
        protocol = ["h2", "h3"]
        window_kib = 1
        request_first = true
        duration_s = 0.1
        [scenarios.busy]
        mode = "reuse"
        protocol = "h2"
        server_share = 0.1
        duration_s = 0.6
        warmup_s = 0.1
    """)
    runs = analysis.load_runs(bench.study).set_index("scenario")
    assert list(runs.loc["idle", "connections_held"]) == [4, 4]
    assert runs.loc["busy", "server_cores"] == 0.1
    assert 0.03 < runs.loc["busy", "cpu_cores"] < 0.13
