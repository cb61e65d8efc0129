"""The built-in servers without TLS, and their settings for older versions."""

import json
import shutil
import socket
import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from analysis import DataError, load_runs


def launch(monkeypatch, tmp_path, name, says, protocol="h2", scheme="https"):
    """A server whose program `says` this of itself, and how it would be started."""
    from httpstudy.testbed.conditions.condition import Condition
    from httpstudy.testbed.servers import BUILT_IN, base

    def output_of(program, flag):
        if flag == "-V":
            return f"{says} --with-http_ssl_module --with-http_v2_module"
        return says

    server = type(BUILT_IN[name])()
    monkeypatch.setattr(f"{type(server).__module__}.output_of", output_of)
    monkeypatch.setattr(base, "find_program", lambda name: name)
    factors = {"protocol": protocol, "scheme": scheme}
    condition = Condition("any", "reuse", factors, 1, 0, 0, 1, 0, ())
    return server, server.launch(condition, base.Site(tmp_path, 8000, 1))


# From nginx's change log.
@pytest.mark.parametrize(
    ("version", "settings"),
    [
        ("1.18.0 (Ubuntu)", {"http2_max_requests", "http2 ssl"}),
        ("1.19.5", {"http2_max_requests", "http2 ssl", " -e "}),
        ("1.19.9", {"http2 ssl", " -e "}),
        ("1.19.10", {"keepalive_time ", "http2 ssl", " -e "}),
        ("1.25.1", {"keepalive_time ", "http2 on", " -e "}),
    ],
)
def test_nginx_gets_the_settings_of_its_version(monkeypatch, tmp_path, version, settings):
    server, start = launch(monkeypatch, tmp_path, "nginx", f"nginx version: nginx/{version}")
    text = " ".join(start.argv) + start.files["nginx.conf"]
    changed = ("http2_max_requests", "keepalive_time ", "http2 ssl", "http2 on", " -e ")
    assert {each for each in changed if each in text} == settings
    assert not server.obstacle("h2") and "without HTTP/3" in server.obstacle("h3")


def test_an_old_nginx_still_speaks_http1_without_tls(monkeypatch, tmp_path):
    _, start = launch(monkeypatch, tmp_path, "nginx", "nginx/1.22.1", "h1.1", "http")
    assert "http2" not in start.files["nginx.conf"]


@pytest.mark.parametrize(
    ("says", "cleaning", "gso"),
    [("2.6.2", False, False), ("v2.8.4 h1:a=", False, True), ("v2.10.0 h1:a=", True, True)],
)
def test_caddy_gets_the_settings_of_its_version(monkeypatch, tmp_path, says, cleaning, gso):
    server, start = launch(monkeypatch, tmp_path, "caddy", says)
    tls = json.loads(start.files["caddy.json"])["apps"]["tls"]
    assert ("disable_storage_clean" in tls, "gso" in server.controls) == (cleaning, gso)
    assert not server.obstacle("h3")


@pytest.mark.parametrize(
    ("name", "says", "needed"),
    [
        ("caddy", "v2.5.2 h1:a=", "2.6"),
        ("nginx", "nginx version: nginx/1.12.2", "1.13"),
        ("apache", "Server version: Apache/2.4.6 (CentOS)", "2.4.36"),
    ],
)
def test_a_version_that_cannot_work_is_an_obstacle(monkeypatch, tmp_path, name, says, needed):
    server, _ = launch(monkeypatch, tmp_path, name, says)
    assert f"takes {needed} or later" in server.obstacle("h1.1")


def test_the_servers_serve_without_tls(bench, need):
    need("nginx", "caddy", "apache")
    bench.measure("""
        scheme = "http"
        mode = "reuse"
        connections = 1
        repetitions = 1
        duration_s = 0.1
        warmup_s = 0
        probes = []
        scenarios.two = { server = ["nginx", "caddy"], protocol = "h2" }
        scenarios.one = { server = "apache", protocol = "h1.1" }
    """)
    runs = load_runs(bench.study)
    assert list(runs["protocol_seen"]) == list(runs["protocol"]) and len(runs) == 3


def test_proxygen_is_started_as_the_plan_says_and_tells_its_build(monkeypatch, tmp_path):
    from httpstudy.testbed.plan import load_plan
    from httpstudy.testbed.servers.base import Site

    (tmp_path / "hq").symlink_to(shutil.copy(shutil.which("true"), tmp_path / "built"))
    (tmp_path / "built.version").write_text("proxygen 0123456789ab\r\n\nls-qpack fedcba98\n")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    plan = load_plan("proxygen")
    assert {"idle_threads", "idle_allocator"} < {each.scenario for each in plan.conditions}
    for condition in plan.conditions:
        server, factors = plan.server_of(condition), condition.factors
        start = server.launch(condition, Site(tmp_path, 8000, 1))
        flags = dict(item.removeprefix("--").split("=") for item in start.argv[1:])
        assert (flags["host"], flags["logdir"]) == ("127.0.0.1", "")
        assert ("cert" in flags) == (factors["certificate"] == "ecdsa")
        assert flags["quic_batching_mode"] == {"off": "0", "on": "1"}[factors["gso"]]
        assert flags["threads"] == ("8" if condition.scenario == "idle_threads" else "1")
        assert ("LD_PRELOAD" in start.env) == (start.build["allocator"] == "jemalloc")
        assert ("LD_PRELOAD" in start.env) == (condition.scenario == "idle_allocator")
    assert (server.version(), start.build["ls-qpack"]) == ("01234567", "fedcba98")
    assert "only h2 and h3" in server.obstacle("h1.1")


def test_proxygen_takes_rsa_keys_only_over_tcp_and_a_links_settings_only_over_quic(plan_from):
    from httpstudy.testbed.servers.base import Site

    plan = """
        server = "proxygen"
        mode = "download"
        congestion_control = "bbr"
        pacing = "on"
        initial_window = 32
        [scenarios.tcp]
        protocol = "h2"
        certificate = "rsa3072"
        [scenarios.quic]
        protocol = "h3"
    """
    loaded = plan_from(plan)
    tcp, quic = (
        set(loaded.server_of(each).launch(each, Site(Path(), 1, 1)).argv)
        for each in loaded.conditions
    )
    assert quic - tcp == {"--congestion=bbr", "--pacing=true", "--init_cwnd_mss=32"}
    with pytest.raises(DataError, match="proxygen takes only builtin, ecdsa"):
        plan_from(plan + 'certificate = "rsa3072"')


def test_connections_that_a_paced_server_accepts_are_paced():
    from httpstudy.testbed.system.sockets import pace_tcp

    def largest_rate(listener):
        with socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
            return accepted.getsockopt(socket.SOL_SOCKET, 47)  # SO_MAX_PACING_RATE

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert largest_rate(listener) == -1
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[listener.fileno()]) as cat:
            pace_tcp(cat.pid)
        assert largest_rate(listener) == 2**31 - 1


def test_only_root_gets_a_udp_buffer_above_the_hosts_limit():
    from httpstudy.testbed.system import sockets

    limit_kib = sockets.largest_udp_buffer_kib()
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[udp.fileno()]) as server:
            sockets.set_receive_buffers(server.pid, 2 * limit_kib)
        got_kib = udp.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 1024
    assert got_kib == (2 * limit_kib if sockets.may_force_buffers() else limit_kib)


def test_a_udp_buffer_is_set_from_outside():
    from httpstudy.testbed.system.sockets import set_receive_buffers

    def buffer_bytes(handle):
        return handle.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)

    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket() as tcp:
        tcp_before = buffer_bytes(tcp)
        shared = [udp.fileno(), tcp.fileno()]
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=shared) as server:
            set_receive_buffers(server.pid, 64)
        assert buffer_bytes(udp) == 64 * 1024
        assert buffer_bytes(tcp) == tcp_before


def test_a_name_for_an_address_leads_there_and_is_in_the_certificate(tmp_path):
    from httpstudy.testbed.clients.handshake import negotiated
    from httpstudy.testbed.clients.target import Target
    from httpstudy.testbed.system.certificates import DOMAIN, certificate

    pem = tmp_path / "both.pem"
    pem.write_bytes(b"".join(certificate("ecdsa")))
    tls, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(pem)
    tls.sni_callback = lambda _, name, __: names.append(name)
    with HTTPServer(("127.0.0.2", 0), BaseHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.handle_request, daemon=True).start()
        url = f"https://127-0-0-2{DOMAIN}:{server.server_port}/"
        agreed = negotiated(Target(url, pem, "h1.1", None, 10))
    assert names == [f"127-0-0-2{DOMAIN}"] and "256" in agreed["public_key"]
