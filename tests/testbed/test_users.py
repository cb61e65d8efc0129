"""The mode `users`: its parser of responses, its census of packets, and whole runs."""

import itertools
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs

PORT = 8080
FIN, SYN, ACK = 0x01, 0x02, 0x10
TCP, UDP = 6, 17
GET, OK = b"GET /1.bin HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"

bodies = st.binary(max_size=40) | st.sampled_from([b"\r\n\r\n", OK])
responses = st.tuples(st.sampled_from("01"), st.sampled_from([200, 404]), bodies, st.booleans())


@settings(derandomize=True, deadline=None)
@given(st.lists(responses, max_size=5), st.lists(st.integers(0, 500)), st.booleans())
def test_responses_are_found_wherever_the_bytes_are_cut(sent, cuts, shouted):
    from httpstudy.testbed.clients.users.response_parser import ResponseParser

    stream = b""
    expected = []
    for minor, status, body, closes in sent:
        headers = f"Content-Length: {len(body)}\r\n"
        if closes:
            headers += "Connection: close\r\n"
        if shouted:
            headers = headers.upper()
        stream += f"HTTP/1.{minor} {status} x\r\n{headers}\r\n".encode() + body
        keeps_open = minor == "1" and not closes
        expected.append((status, len(body), keeps_open))

    parser = ResponseParser()
    found = []
    for start, end in itertools.pairwise([0, *sorted(cuts), None]):
        found += parser.feed(stream[start:end])
    assert found == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [(OK, "no content-length"), (b"SSH-2.0\r\n\r\n", "malformed"), (b"x" * 70_000, "malformed")],
    ids=["no length", "foreign", "endless"],
)
def test_an_unusable_response_is_named(data, cause):
    from httpstudy.testbed.clients.users.response_parser import BrokenConnection, ResponseParser

    with pytest.raises(BrokenConnection, match=cause):
        ResponseParser().feed(data)


def frame(source, destination, flags=ACK, payload=b"", udp=False):
    """Return an Ethernet frame, padded to the least length as a device would."""
    if udp:
        segment = struct.pack("!HH4x", source, destination) + payload
    else:
        five_words = 5 << 4
        segment = struct.pack("!HH8xBB6x", source, destination, five_words, flags) + payload
    ip = struct.pack("!BxH5xB10x", 0x45, 20 + len(segment), UDP if udp else TCP)
    ethernet = bytes(12) + b"\x08\x00"
    return (ethernet + ip + segment).ljust(60, b"\0")


def census(*timed):
    from httpstudy.testbed.clients.users.tap import Census

    counter = Census(PORT, 10)
    for time_s, data in timed:
        counter.add(time_s, data)
    return counter.report()


def test_packets_are_counted_by_type_within_the_window():
    found = census(
        (-1, frame(PORT, 1, SYN | ACK)),  # open from before the window until 2 s
        (1, frame(2, PORT, SYN)),
        (1.5, frame(PORT, 2, SYN | ACK)),  # open to its end
        (1.6, frame(2, PORT)),
        (1.7, frame(PORT, 2, payload=b"abc")),
        (2, frame(1, PORT, FIN | ACK)),
        (3, frame(PORT, 1, FIN | ACK)),
        (4, frame(PORT, 3, payload=b"quic", udp=True)),
        (5, frame(4, 5, SYN)),
        (10, frame(2, PORT, FIN)),
    )
    assert [found[kind] for kind in ("syn", "ack", "data", "fin", "quic")] == [2, 1, 1, 2, 1]
    assert (found["down_packets"], found["up_packets"], found["data_bytes"]) == (4, 3, 7)
    assert (found["down_bytes"], found["up_bytes"]) == (40 + 43 + 40 + 32, 120)
    assert found["connection_s"] == 2 + 8.5


@pytest.mark.parametrize(
    ("exchange", "pipelined"),
    [([GET, OK, GET, OK, GET], 0), ([GET, OK, GET + GET], 1), ([GET, GET, GET, OK], 2)],
    ids=["in turn", "one packet", "several packets"],
)
def test_a_request_is_pipelined_if_it_overtakes_an_answer(exchange, pipelined):
    frames = {GET: frame(1, PORT, payload=GET), OK: frame(PORT, 1, payload=OK)}
    frames[GET + GET] = frame(1, PORT, payload=GET + GET)
    found = census(*enumerate(frames[payload] for payload in exchange))
    assert (found["requests"], found["pipelined"]) == (3, pipelined)


PLAN = """
repetitions = 1
seed = 5
mode = "users"
users = 30
warmup_s = 0.4
duration_s = 1.5
active_think = "off"
"""


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ('protocol = "h2"\npolicy = "pipelined"', "h2 needs one of persistent, early_close"),
        ('protocol = "h3"\ncertificate = "none"', "h3 needs TLS"),
        ('protocol = "h1.0"\nmode = "reuse"\nconnections = 1', "cannot speak h1.0"),
        ('protocol = "h1.1"\nconnections = 8', "would change nothing"),
    ],
)
def test_a_plan_that_users_cannot_follow_is_refused(tmp_path, scenario, message):
    from httpstudy.testbed.plan import load_plan

    (tmp_path / "plan.toml").write_text(f'{PLAN}[scenarios.a]\nserver = "nginx"\n{scenario}')
    with pytest.raises(DataError, match=message):
        load_plan(str(tmp_path / "plan.toml"))


def test_each_policy_shows_on_the_wire(bench, need):
    need("apache", "links", "ss")
    bench.measure(f"""{PLAN}
        server = "apache"
        network = "unshaped"
        certificate = "none"
        [scenarios.closing]
        protocol = ["h1.0", "h1.1"]
        policy = ["per_file", "early_close"]
        users = 8
        [scenarios.lasting]
        protocol = "h1.1"
        policy = ["persistent", "pipelined"]
        users = 8
        warmup_s = 2  # in which Apache starts a process for each connection
    """)
    runs = load_runs(bench.study).set_index("policy")
    assert (runs["requests_failed"] == 0).all()
    pipelined = runs["pipelined_share"]
    assert pipelined["per_file"] == pipelined["persistent"] == 0
    assert pipelined["pipelined"] > 0 and pipelined["early_close"] > 0
    opened = runs["connections_opened"]
    assert opened["per_file"] == pytest.approx(runs.loc["per_file", "requests_ok"], abs=2)
    assert opened["early_close"] == pytest.approx(runs.loc["early_close", "pages_ok"], abs=2)
    assert runs["packets_syn"].to_dict() == pytest.approx((2 * opened).to_dict(), abs=4)
    assert runs.loc["persistent", "connections_open"] > 5 > runs.loc["per_file", "connections_open"]
    assert (runs["memory_rss_kib"] > 2 * runs["memory_pss_kib"]).all()
    assert not bench.processes()


def test_users_may_have_a_second_connection_and_copies_of_their_site(bench, need):
    need("nginx", "ss")
    bench.measure(f"""{PLAN}
        [scenarios.lanes]
        server = "nginx"
        protocol = "h1.1"
        certificate = "none"
        active_think = "off"
        connections_per_user = [1, 2]
        site_copies = 2
    """)
    runs = load_runs(bench.study).set_index("connections_per_user")
    assert (runs["requests_failed"] == 0).all()
    assert runs.loc[2, "connections_open"] > runs.loc[1, "connections_open"] + 1


def test_users_drive_every_server_and_protocol(bench, need):
    need("apache", "nginx", "caddy", "ss")
    bench.measure(f"""{PLAN}
        [scenarios.new]
        server = ["nginx", "caddy"]
        protocol = ["h2", "h3"]
        [scenarios.old]
        server = "apache"
        protocol = "h1.1"
        users = 4
        warmup_s = 0  # so that the window has each user's first page
        duration_s = 0.6
        [scenarios.plain]
        server = "caddy"
        protocol = "h1.0"
        certificate = "none"
        warmup_s = 0
        duration_s = 0.6
    """)
    runs = load_runs(bench.study)
    assert len(runs) == 6 and (runs["requests_failed"] == 0).all() and (runs["pages_ok"] > 0).all()
    assert (runs["protocol_seen"] == runs["protocol"]).all()
    connections_open = runs.query("scenario == 'new'")["connections_open"]
    assert len(connections_open) == 4 and connections_open.between(20, 31).all()


@pytest.mark.acceptance
def test_a_request_that_hangs_past_the_window_is_a_failure(bench, need):
    need("ss")
    bench.measure(f"""{PLAN}
        [servers.stuck]
        command = ["PYTHON", "{{plan_dir}}/stuck.py", "{{host}}", "{{port}}", "{{root}}"]
        [scenarios.a]
        server = "stuck"
        protocol = "h1.1"
        scheme = "http"
        users = 4
        warmup_s = 0
        timeout_s = 3
    """)
    (run,) = load_runs(bench.study).itertuples()
    assert run.requests_failed == 1


def test_a_limit_that_cannot_be_imposed_fails_the_run(monkeypatch, tmp_path):
    from httpstudy.testbed.stage import confinement
    from httpstudy.testbed.system.errors import RunFailed

    monkeypatch.setattr(confinement, "ROOT", tmp_path)
    monkeypatch.setattr(confinement, "_disk_of", lambda folder: "8:0")
    with pytest.raises(RunFailed, match="no control group can impose the limit"):
        confinement.Confinement({"memory_limit_mib": 64}, tmp_path).impose([])
