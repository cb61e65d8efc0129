import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError, summarize

HEADER = "COMMAND   PID   TID TASKCMD   USER   FD   TYPE DEVICE SIZE/OFF NODE NAME\n"
DATE = "Mon Dec 28 10:34:01 UTC 2026\n"


def printed(fd):
    return str(fd) if fd < 10_000 else f"*{fd % 1000:03}"


def socket_row(fd, thread="", user="www"):
    return f"srv 4711 {thread:16} {user} {printed(fd):>4}u IPv4 9{fd} 0t0 TCP *:80 (ESTABLISHED)\n"


descriptors = st.sets(st.integers(4, 30) | st.sampled_from([9999, 10_005, 11_005, 12_005]))
samples = st.lists(descriptors.map(lambda fds: [3, *sorted(fds)]), min_size=1, max_size=4)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    samples=samples,
    threads=st.sampled_from([[""], ["", "4712"], ["", "4712 mem", "4713 1w", "4714 7"]]),
    user=st.sampled_from(["www", "1000", "Debian-exim"]),
    around=st.sampled_from(
        [("", ""), (HEADER, ""), (DATE, ""), ("", DATE), (DATE + HEADER, ""), (HEADER, "=======\n")]
    ),
)
def test_loops_of_tables(summary_of, samples, threads, user, around):
    got = summary_of(
        "".join(
            "".join(socket_row(fd, thread, user) for thread in threads for fd in fds).join(around)
            for fds in samples
        )
    )
    assert got["fds"] == got["tcp"] == [len(fds) for fds in samples]
    header_lines = around[0].count(HEADER)
    assert got["lines"] == [len(fds) * len(threads) + header_lines for fds in samples]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(samples, st.sampled_from(["", "m\n", DATE]), st.sampled_from(["\n", "\0"]))
def test_loops_of_fields(summary_of, samples, between, end):
    def fields(*texts):
        return "".join(text + end for text in texts).removesuffix("\n") + "\n"

    got = summary_of(
        "".join(
            fields("p4711", "csrv")
            + "".join(fields(f"f{printed(fd)}", "tIPv4", "PUDP", "n*:443") for fd in fds)
            + between
            for fds in samples
        )
    )
    assert got["fds"] == got["udp"] == [len(fds) for fds in samples]


def test_a_headerless_sample_may_start_with_a_new_descriptor(summary_of):
    assert summary_of("".join(map(socket_row, [5, 6, 4, 5, 6])))["fds"] == [2, 3]


def test_headerless_samples_may_differ_in_width(summary_of):
    narrow = socket_row(3) + socket_row(4)
    assert summary_of(narrow + narrow.replace("www ", "www    "))["fds"] == [2, 2]


def test_rows_with_no_mode_or_a_rare_type(summary_of):
    rows = [
        "srv 4711 1000  4   unknown                /proc/4711/fd/4 (readlink: No such file)\n",
        "srv 4711 1000  5u     0000    0,9   0  77 anon_inode\n",
        "srv 4711 1000  6r      REG    8,1   9  78 /srv/a TCP b\n",
    ]
    got = summary_of(HEADER + socket_row(3, user="1000") + "".join(rows))
    assert (got["fds"], got["tcp"]) == ([4], [1])


@pytest.mark.parametrize(
    "text",
    [
        "      22\n      24\n",
        "22\n24",
        f"{DATE}22\n{DATE}24\n",
        "1798194906\n22\n1798194907\n24\n",
        "1798194906 22\n1798194907 24\n",
        f"{DATE.strip()} 22\n{DATE.strip()} 24\n",
        "lsof: WARNING: can't stat() fuse\n      Output information may be incomplete.\n22\n24\n",
    ],
)
def test_counts_as_loops_write_them(summary_of, text):
    got = summary_of(text)
    assert (got["lines"], got["fds"]) == ([22, 24], None)


def test_counts_after_the_process_exited_are_left_out(summary_of):
    got = summary_of("22\n24\n0\n0\n")
    assert got["lines"] == [22, 24]
    assert "exited by line 3" in got["warnings"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n", ":1: a count of 0 means that the process was not running"),
        ("0\n22\n", ":1: a count of 0"),
        ("22\n0\n24\n", ":2: a count of 0"),
        ("22\n2", ":2: cut short"),
        (HEADER, "header has no rows"),
        (HEADER + "srv 4711 www cwd DIR 8,1 4096 2 /\n", "before the first descriptor"),
        (HEADER + socket_row(3) + "srv 4711 www\n" + socket_row(5), ":3: cut short or damaged"),
        (HEADER + socket_row(3) + "=======\n" + HEADER + socket_row(3), "lacks the marker"),
        ("p4711\nf3\nn/a\nf4\n", "has no name"),
    ],
)
def test_refusals(summary_of, text, cause):
    with pytest.raises(DataError, match=cause):
        summary_of(text)


def test_a_pid_file_is_no_count(tmp_path):
    (tmp_path / "nginx.pid").write_text("4711\n")
    with pytest.raises(DataError, match="not the output of"):
        summarize(tmp_path / "nginx.pid")
