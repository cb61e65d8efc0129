import itertools
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, load_runs

PORT, SYN, FIN, ACK = 8080, 2, 1, 16
GET, OK = b"GET /1.bin HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"

bodies = st.binary(max_size=40) | st.sampled_from([b"\r\n\r\n", OK])
responses = st.tuples(st.sampled_from("01"), st.sampled_from([200, 404]), bodies, st.booleans())


@settings(derandomize=True, deadline=None)
@given(st.lists(responses, max_size=5), st.lists(st.integers(0, 500)), st.booleans())
def test_responses_are_found_wherever_the_bytes_are_cut(sent, cuts, shouted):
    from httpstudy.testbed.users.http1 import Parser

    stream = b""
    for minor, status, body, closes in sent:
        headers = f"Content-Length: {len(body)}\r\n" + "Connection: close\r\n" * closes
        head = f"HTTP/1.{minor} {status} x\r\n{headers.upper() if shouted else headers}\r\n"
        stream += head.encode() + body
    parser, edges = Parser(), itertools.pairwise([0, *sorted(cuts), None])
    found = [response for start, end in edges for response in parser.feed(stream[start:end])]
    assert found == [(s, len(body), v == "1" and not closes) for v, s, body, closes in sent]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(OK, "no content-length"), (b"SSH-2.0\r\n\r\n", "malformed"), (b"x" * 70_000, "malformed")],
    ids=["no length", "foreign", "endless"],
)
def test_an_unusable_response_is_named(data, cause):
    from httpstudy.testbed.users.http1 import Broken, Parser

    with pytest.raises(Broken, match=cause):
        Parser().feed(data)


def frame(source, destination, flags=ACK, payload=b"", udp=False):
    ports = struct.pack("!HH", source, destination)
    inner = ports + (bytes(4) if udp else bytes([*bytes(8), 5 << 4, flags, *bytes(6)])) + payload
    ip = struct.pack("!BBH5xB10x", 0x45, 0, 20 + len(inner), 17 if udp else 6)
    return (bytes(12) + b"\x08\x00" + ip + inner).ljust(60, b"\0")


def census(*timed):
    from httpstudy.testbed.users.tap import Census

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
    frames = (frame(*((PORT, 1) if data == OK else (1, PORT)), payload=data) for data in exchange)
    found = census(*enumerate(frames))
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
        [scenarios.a]
        server = "apache"
        network = "unshaped"
        certificate = "none"
        protocol = ["h1.0", "h1.1"]
        policy = ["per_file", "persistent", "pipelined", "early_close"]
        users = 8
        warmup_s = 2
    """)
    runs = load_runs(bench.study).set_index("policy")
    assert (runs["requests_failed"] == 0).all()
    assert (runs["pipelined_share"] > 0).to_dict() == {
        "per_file": False, "persistent": False, "pipelined": True, "early_close": True,
    }  # fmt: skip
    opened = runs["connections_opened"]
    assert opened["per_file"] == pytest.approx(runs.loc["per_file", "requests_ok"], abs=2)
    assert opened["early_close"] == pytest.approx(runs.loc["early_close", "pages_ok"], abs=2)
    assert runs["packets_syn"].to_dict() == pytest.approx((2 * opened).to_dict(), abs=4)
    assert runs.loc["persistent", "connections_open"] > 5 > runs.loc["per_file", "connections_open"]
    assert (runs["memory_rss_kib"] > 2 * runs["memory_pss_kib"]).all()
    assert not bench.processes()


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
        [scenarios.plain]
        server = "caddy"
        protocol = "h1.0"
        certificate = "none"
    """)
    runs = load_runs(bench.study)
    assert len(runs) == 6 and (runs["requests_failed"] == 0).all() and (runs["pages_ok"] > 0).all()
    assert (runs["protocol_seen"] == runs["protocol"]).all()
    assert runs.query("scenario == 'new'")["connections_open"].between(20, 31).all()


def test_a_limit_that_cannot_be_imposed_fails_the_run(monkeypatch, tmp_path):
    from httpstudy.testbed import confinement
    from httpstudy.testbed.conditions import RunFailed

    monkeypatch.setattr(confinement, "ROOT", tmp_path)
    monkeypatch.setattr(confinement, "_disk_of", lambda folder: "8:0")
    with pytest.raises(RunFailed, match="no control group can impose the limit"):
        confinement.Confinement({"memory_limit_mib": 64}, tmp_path).impose([])
