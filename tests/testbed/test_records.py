"""What the testbed writes, read back by the readers."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import DataError, readers


def stat(name, user, system):
    return f"7 ({name}) S 1 7 7 0 -1 4194304 900 0 0 0 {user} {system} 0 0 20 0 1 0 5 1 1"


def snapshot(time_s, server, client, all_drops, server_drops):
    return f"""\
snapshot {time_s}
server {stat("master", 1, 1)}
server {stat("a) S (b", *server)}
client {stat("python", *client)}
snmp Udp: InDatagrams NoPorts InErrors OutDatagrams RcvbufErrors SndbufErrors
snmp Udp: 10 0 999 10 {all_drops} 0
socket 1: 0100007F:20FB 00000000:0000 07 00000000:00000000 00:00000000 0 0 0 5 2 0 {server_drops}
"""


PROC = (
    "# httpstudy /proc snapshots, format 1, ticks per second: 100\n"
    + snapshot(0.5, (10, 10), (5, 0), 3, 1)
    + snapshot(2.5, (110, 60), (45, 10), 10, 6)
    + "end\n"
)


def read(tmp_path, text, duration_s=None):
    (tmp_path / "file").write_bytes(text.encode())
    return readers.read(tmp_path / "file", duration_s=duration_s).values


@pytest.mark.parametrize("text", [PROC, "\ufeff" + PROC.replace("\n", "\r\n\r\n")])
def test_proc_gives_the_rise_between_snapshots(tmp_path, text):
    # In 2 s, or 200 ticks, the server used 100 + 50 and the client 40 + 10.
    assert read(tmp_path, text) == {
        "cpu_cores": 0.75,
        "client_cpu_cores": 0.25,
        "udp_drops": 7,
        "server_udp_drops": 5,
    }


def test_format_3_has_the_servers_clock_or_no_server_at_all(tmp_path):
    text = PROC.replace("format 1", "format 3")
    clocked = text.replace("0.5\n", "0.5\ncpu_ns 5\n").replace("2.5\n", "2.5\ncpu_ns 1234000005\n")
    assert read(tmp_path, clocked).items() >= {("cpu_cores", 0.617), ("server_cpu_s", 1.234)}
    lines = [line for line in text.splitlines() if not line.startswith("server")]
    assert read(tmp_path, "\n".join(lines))["cpu_cores"] is None
    assert not readers.read(tmp_path / "file").warnings


def family_file(first, last):
    """Return a file of format 4 in which the server 7 loses its child 8 within a second."""
    before = f"cpu_ns 100000000\nserver {stat('a', 9, 0)}\nserver 8{stat('b', 1, 0)[1:]}"
    return (
        "# httpstudy /proc snapshots, format 4, ticks per second: 100\n"
        f"snapshot 0\n{before}\n{first}\nsnapshot 1\ncpu_ns 300000000\n{last}\nend\n"
    )


@pytest.mark.parametrize(
    ("childrens_faults", "group_ns", "cores"),
    [
        (50, None, 0.2),  # it was waited for
        (0, None, None),  # it was discarded, as under SA_NOCLDWAIT
        (0, 900_000_000, 0.9),
        (50, 1000, 0.2),  # the server has moved to another group
    ],
)
def test_a_child_that_has_gone_must_be_accounted_for(tmp_path, childrens_faults, group_ns, cores):
    first, last = "", f"server {stat('a', 29, 0)}".replace(" 900 0 ", f" 900 {childrens_faults} ")
    if group_ns:
        first, last = "group_cpu_ns 5", f"{last}\ngroup_cpu_ns {5 + group_ns}"
    assert read(tmp_path, family_file(first, last))["cpu_cores"] == cores
    kinds = [doubt.kind for doubt in readers.read(tmp_path / "file").warnings]
    assert kinds == ([] if cores else ["file.cpu"])


def test_on_the_hosts_loopback_only_the_servers_drops_are_known(tmp_path):
    lines = [line for line in PROC.splitlines() if not line.startswith("snmp")]
    assert read(tmp_path, "\n".join(lines))["udp_drops"] == 5


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.integers(0, len(PROC) - 2))
def test_a_cut_proc_file_is_refused(tmp_path, length):
    with pytest.raises(DataError):
        read(tmp_path, PROC[:length])


def test_a_bad_proc_line_is_named(tmp_path):
    with pytest.raises(DataError, match=":9: not a line of a /proc snapshot"):
        read(tmp_path, PROC.replace("snapshot 2.5", "snapshot 2,5"))


def test_both_kinds_of_client_log_give_the_same_numbers(tmp_path):
    from httpstudy.testbed.clients.client_log import ClientLog, as_csv

    def values(most_rows):
        logs = [ClientLog(most_rows), ClientLog(most_rows)]  # each numbers its connections from 0
        for number in range(220):
            log, end_s = logs[number % 2], number / 200
            start_s = end_s - 0.01 - number / 1e4
            reply = (0, 0, "", "timeout") if number % 11 == 10 else (200, 5000, "h2", "")
            log.count(start_s, end_s, reply, new_connection=number < 2)
            if log.wants_rows:
                log.rows.append((0, start_s, None, None, end_s, reply))
        text = as_csv(logs, 1.1)
        assert text.startswith("connection," if most_rows >= 220 else "interval_start_s,")
        return read(tmp_path, text, 1.1)

    rows, intervals = values(220), values(219)
    for key, right in {"requests_ok": 200, "requests_failed": 20, "connections": 2}.items():
        assert rows[key] == intervals[key] == right
    assert intervals["mean_latency_s"] == pytest.approx(rows["mean_latency_s"], rel=1e-4)
    assert intervals["p50_latency_s"] == pytest.approx(rows["p50_latency_s"], rel=0.01)


@pytest.mark.parametrize(
    ("cores", "server", "client", "shares"),
    [
        ("a", 1, None, ([0], [0], [0])),
        ("ab", 1, None, ([0], [1], [1])),
        ("aa", 1, None, ([0], [1], [1])),
        ("aabbcc", 1, None, ([0], [2, 4], [2, 4])),
        ("abcdabcd", 2, 1, ([0, 1], [2], [3])),
    ],
)
def test_server_and_client_get_different_physical_cores(cores, server, client, shares):
    from httpstudy.testbed.stage.machine import share_cpus

    assert share_cpus(dict(enumerate(cores)), server, client) == shares


def test_only_this_machines_folders_are_neutralised():
    from httpstudy.testbed.system.neutral import neutral_paths

    text = '--root=/tmp/a/www "/tmp/b" /usr/lib/libc.so https://h/tmp/x {root}/tmp/x /no-folder/y'
    assert neutral_paths(text) == text.replace("/tmp/a/", "/.../").replace("/tmp/b", "/.../b")
    assert neutral_paths('"/tmp/a?b=1,2" /tmp/c', ["/tmp/a?b=1,2"]) == '"/tmp/a?b=1,2" /.../c'
