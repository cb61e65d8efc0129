import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError

DATE = "Fri Dec 25 10:34:01 UTC 2026\n"


def total(size, rss, label="total kB"):
    return f"{label:16} {size:7} {rss:7} {4:7}\n"


def listing(pid, resident, quiet=False, doubled=False):
    lines = [f"{pid}:   ./srv\n"]
    if not quiet:
        lines.append("Address           Kbytes     RSS   Dirty Mode  Mapping\n")
    for page, rss in enumerate(resident):
        lines.append(f"{page << 12:016x} {rss + 8:7} {rss:7} {0:7} rw---   [ stack ]\n")
        if doubled:
            lines.append(f"{page << 12:016x} {0:7} {0:7} {0:7} rw---   [ stack ]\n")
    if not quiet:
        lines.append(total(sum(resident) + 8 * len(resident), sum(resident)))
    return "".join(lines)


mappings = st.lists(st.integers(0, 10**9), min_size=1, max_size=4)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    samples=st.lists(st.tuples(mappings, mappings), min_size=1, max_size=4),
    between=st.sampled_from(["", "\n", DATE, "1798194906\n", "---\n"]),
    quiet=st.booleans(),
    doubled=st.booleans(),
)
def test_a_loop_over_two_processes(summary_of, samples, between, quiet, doubled):
    text = "".join(
        between + listing(1, one, quiet, doubled) + listing(2, other, quiet, doubled)
        for one, other in samples
    )
    assert summary_of(text)["rss_kib"] == [sum(one) + sum(other) for one, other in samples]


@pytest.mark.parametrize(
    "label", ["kB gesamt", "ko total", "razem kB", "kB total", "кБ загалом", "총계  kB", "tổng kB"]
)
def test_translated_totals(summary_of, label):
    assert summary_of(total(900, 70, label) + total(900, 80, label))["rss_kib"] == [70, 80]


@pytest.mark.parametrize(
    ("line", "rss_kib"),
    [
        ("total kB   900   70   50   20   0", [70]),  # openSUSE
        ("total kB   900   50   20   0", None),  # busybox: PSS
        ("total kB   900   -   -   -", None),
        (" total           900K", None),
        (" totalt     900 k", None),
        ("mapped: 900K    writeable/private: 70K    shared: 0K", None),
        ("10:34:01 total kB   900   70   20", [70]),
        ("   900 70 50 20 70 0 0 KB ", [70]),  # pmap -X | tail -1
    ],
)
def test_a_total_alone(summary_of, line, rss_kib):
    got = summary_of(line + "\n")
    assert (got["size_kib"], got["rss_kib"]) == ([900], rss_kib)


def test_a_worker_that_appears_joins_its_dated_sample(summary_of):
    got = summary_of(DATE + listing(1, [10]) + DATE + listing(2, [5]) + listing(1, [12]))
    assert got["rss_kib"] == [10, 17]
    assert "the samples are not all of the same processes" in got["warnings"]


def test_totals_of_two_processes_add_up_between_dates(summary_of):
    text = DATE + total(900, 70) + total(500, 20) + DATE + total(900, 90) + total(500, 21)
    assert summary_of(text)["rss_kib"] == [90, 111]


def test_totals_of_two_processes_with_no_dates_are_doubted(summary_of):
    got = summary_of("".join(total(900, 70 + step) + total(500, 20) for step in range(3)))
    assert "repeat a pattern every 2 lines" in got["warnings"][0]


def test_a_rise_and_fall_is_not_doubted(summary_of):
    assert summary_of("".join(total(900, rss) for rss in (20, 70, 90, 40)))["warnings"] == []


def test_a_zombie_at_the_end_is_left_out(summary_of):
    got = summary_of(total(900, 70) + total(900, 80) + total(0, 0))
    assert got["rss_kib"] == [70, 80]
    assert "exited by line 3" in got["warnings"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("16600:   ./srv\n", "could not read"),
        (total(0, 0), "not running"),
        (total(900, 70) + "total kB     900      8\n", "lacks columns"),
        (total(900, 70) + total(900, 1234)[:-10], "cut short"),
        (listing(1, [10]) + listing(1, [10], quiet=True), "without a total"),
        (listing(1, [10], quiet=True).replace("stack", "anon"), "without a total"),
    ],
)
def test_refusals(summary_of, text, cause):
    with pytest.raises(DataError, match=cause):
        summary_of(text)


def test_extended_rows_must_add_up_to_the_total(summary_of, sample_text):
    lines = sample_text("pmap/X_upper.txt").splitlines(keepends=True)
    with pytest.raises(DataError, match="rows are missing"):
        summary_of("".join(lines[:4] + lines[5:]))
