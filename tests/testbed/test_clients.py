"""The shipped generators send what the plan says, also from a second host."""

import gzip
import json
import math
import os
import shutil
import subprocess

import pytest

from analysis import load_runs

TOKEN = "s3cret-t0ken"
AWKWARD = "two  words, 'single' \"double\" $(echo run) `echo run` ; * = \\ end"
BODY = bytes(range(256)) * 3
SHORT = "duration_s = 1\nwarmup_s = 0\nconnections = 2\nprobes = []\nrepetitions = 1\n"
RECORDED = f"""
[servers.recorder]
command = ["PYTHON", "{{plan_dir}}/recorder.py", "{{host}}", "{{port}}", "{{cert}}", "{{key}}"]

[requests.write]
method = "PUT"
path = "/items?key={{env:TOKEN}}"
body_file = "body.bin"
headers = {{ Authorization = "Bearer {{env:TOKEN}}", Note = {json.dumps(AWKWARD)} }}
expect_status = 201

[scenarios.api]
server = "recorder"
protocol = "h1.1"
request = "write"
"""


@pytest.fixture
def seen(bench, tmp_path):
    """The requests that reached the recorder, less the testbed's own first one."""
    (tmp_path / "body.bin").write_bytes(BODY)
    bench.env |= {"SEEN": str(tmp_path / "seen"), "TOKEN": TOKEN}
    return lambda: list(map(json.loads, (tmp_path / "seen").read_text().splitlines()))[1:]


def assert_whole(requests):
    wanted = {
        "line": f"PUT /items?key={TOKEN} HTTP/1.1",
        "authorization": f"Bearer {TOKEN}",
        "note": AWKWARD,
        "body": BODY.hex(),
    }
    assert len(requests) > 20
    for request in requests:
        assert {name: request.get(name) for name in wanted} == wanted
        assert request["alpn"] != "h2"


def assert_no_secret(bench):
    for path, content in bench.files().items():
        assert TOKEN.encode() not in (gzip.decompress(content) if path.suffix == ".gz" else content)


@pytest.mark.parametrize("client", ["wrk", "h2load", "oha", "k6"])
def test_a_shipped_client_sends_the_request_whole_and_counts_failures(bench, need, seen, client):
    need(client)
    assert TOKEN not in bench.measure(f'{SHORT}{RECORDED}client = "{client}"')
    assert_whole(seen())
    assert_no_secret(bench)
    (run,) = load_runs(bench.study).itertuples()
    assert run.tool == client
    assert run.requests_ok + run.requests_failed == pytest.approx(len(seen()), abs=4)
    assert run.requests_failed == pytest.approx(len(seen()) / 2, abs=4)
    assert 0 < run.latency_p50_s <= run.latency_p99_s


def test_shipped_clients_speak_http2_and_keep_a_fixed_rate(bench, need):
    need("h2load", "oha", "k6", "nghttpd", "nginx")
    bench.measure(f"""{SHORT}
        protocol = "h2"  # nghttpd speaks nothing else, and k6's script checks
        [scenarios]
        closed = {{ client = "h2load", server = "nghttpd" }}
        open = {{ client = "oha", server = "nghttpd", scheme = "http", fixed_rate_per_s = 20 }}
        tls = {{ client = "k6", server = "nginx", fixed_rate_per_s = 20 }}
    """)
    runs = load_runs(bench.study).set_index("client")
    assert (runs["requests_failed"] == 0).all() and runs.loc["h2load", "requests_ok"] > 21
    assert runs.loc[["oha", "k6"], "requests_ok"].between(10, 21).all()
    assert (runs.loc[["oha", "k6"], "sent_share"] > 0.5).all()
    assert math.isnan(runs.loc["h2load", "sent_share"])


@pytest.mark.parametrize(
    "remote",
    [
        ["printf", "%s", "{header}"],
        ["true && printf %s {header}"],
        ["printf '%s' '{header}'"],
        ['printf "%s" "{header}"'],
    ],
)
def test_a_value_stays_text_in_the_shell_that_ssh_starts(remote):
    from httpstudy.testbed.clients.placeholders import filled_argv

    ssh = ["ssh", "-p", "2222", "second", "-T"]
    argv = filled_argv([[item] for item in ssh + remote], {"header": [AWKWARD]})
    assert argv[:5] == ssh
    assert subprocess.check_output(["sh", "-c", " ".join(argv[5:])], text=True) == AWKWARD


def test_a_placeholder_repeats_or_drops_what_holds_it(monkeypatch):
    from httpstudy.testbed.clients.placeholders import filled_argv, filled_environment

    values = {"header": ["A: 1", "B: 2"], "body_file": []}
    groups = [["load"], ["-H", "{header}"], ["-D", "{body_file}"]]
    assert filled_argv(groups, values) == ["load", "-H", "A: 1", "-H", "B: 2"]

    monkeypatch.setenv("BODY", "the user's own")
    monkeypatch.setenv("HTTPS_PROXY", "unused")
    env = filled_environment({"HEADERS": "{header}", "BODY": "{body_file}"}, values)
    assert env["HEADERS"] == "A: 1\nB: 2"
    assert "BODY" not in env and "HTTPS_PROXY" not in env


@pytest.fixture
def first_host(need, tmp_path):
    """Two new networks, joined by a veth. In the second an sshd runs, with users of its own."""
    from httpstudy.testbed.links.namespaces import Namespace

    need("links", "ssh", "sshd", "ssh-keygen", "unshare", "wrk")
    if os.geteuid():
        pytest.skip("only root can give an sshd a network and users of its own")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    files = {
        "passwd": f"load:*:0:0::{tmp_path}:/bin/sh\nsshd:*:65534:65534::/run/sshd:/bin/false\n",
        "known": "192.0.2.2 " + (tmp_path / "host.pub").read_text(),
        "sshd_config": f"ListenAddress 192.0.2.2\nHostKey {tmp_path}/host\nPidFile none\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\n"
        f"StrictModes no\nSetEnv PATH={os.environ['PATH']}\n",
        "ssh_config": f"HostName 192.0.2.2\nUser load\nIdentityFile {tmp_path}/user\n"
        f"IdentityAgent none\nUserKnownHostsFile {tmp_path}/known\nBatchMode yes\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    first, second = Namespace.new(), Namespace.new()
    first.run("ip", f"link add wire type veth peer name wire netns {second.path}", peer=second)
    for number, host in enumerate((first, second), 1):
        address = f"address add 192.0.2.{number}/24 dev wire"
        host.run("ip", address, "link set wire up", "link set lo up")
    start = (
        "mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /run && "
        'mkdir /run/sshd && exec "$0" -De -f "$PWD/sshd_config"'
    )
    with second.entered():
        command = ["unshare", "--mount", "sh", "-c", start, shutil.which("sshd")]
        sshd = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    try:
        assert "listening" in sshd.stderr.readline()
        yield first
    finally:
        sshd.kill()
        sshd.communicate()


def test_a_client_on_a_second_host_gets_its_arguments_as_text(bench, seen, first_host, tmp_path):
    from httpstudy.testbed.plan.client_tables import SHIPPED_CLIENTS

    shutil.copy(SHIPPED_CLIENTS.with_name("wrk.lua"), tmp_path)
    with first_host.entered():
        bench.measure(f"""host = "192.0.2.1"\n{SHORT}{RECORDED}client = "far"
            [clients.far]
            command = [
                "ssh", "-F", "{{plan_dir}}/ssh_config", "second", "wrk", "--latency", "-t1",
                "-c{{connections}}", "-d{{duration_s}}", ["-H", "{{header}}"],
                "-s", "{{plan_dir}}/wrk.lua", "{{url}}", "--", "{{method}}", "{{body_file}}",
            ]
        """)
    assert_whole(seen())
    assert_no_secret(bench)
    assert {request["peer"] for request in seen()} == {"192.0.2.2"}
    (run,) = load_runs(bench.study).itertuples()
    assert math.isnan(run.client_cpu_cores)
    assert run.requests_ok + run.requests_failed == pytest.approx(len(seen()), abs=4)
