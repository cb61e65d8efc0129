import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import DataError

# The group mark, the decimal mark, and the size of every group but the last.
LOCALES = [
    ("", ".", 3),
    (",", ".", 3),
    (".", ",", 3),
    ("\u202f", ",", 3),
    ("\u00a0", ",", 3),
    (" ", ",", 3),
    (",", ".", 2),
    ("’", ".", 3),
    ("'", ".", 3),
]
counts = st.integers(0, 10**15)
threads = st.text("ab1 2-,;#:/.", min_size=1, max_size=15)


def grouped(number, mark, size):
    digits = str(number)
    groups, digits = [digits[-3:]], digits[:-3]
    while digits:
        groups, digits = [digits[-size:], *groups], digits[:-size]
    return mark.join(groups)


def block(*rows, target="process id '7'", elapsed="2.000000000"):
    lines = [f" Performance counter stats for {target}:", "", *rows, ""]
    return "\n".join([*lines, f"   {elapsed} seconds time elapsed", ""])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(LOCALES), counts, counts, st.none() | threads)
def test_text_in_any_locale_and_thread(summary_of, locale, hundredths, faults, thread):
    mark, point, size = locale
    place = "" if thread is None else f"{thread:>16}-4711 "
    clock = f"{grouped(hundredths // 100, mark, size)}{point}{hundredths % 100:02}"
    got = summary_of(
        block(
            f"{place}{clock:>24} msec task-clock",
            f"{place}{grouped(faults, mark, size):>24}      page-faults  #  1{point}000 K/sec",
            elapsed=f"1{point}250",
        )
    )
    assert got["task_clock_s"] == pytest.approx(hundredths / 1e5)
    assert (got["elapsed_s"], got["counters"]) == (1.25, {"page-faults": faults})


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    separator=st.sampled_from([*",;|\t :@#~", ", ", "::", "<>"]),
    point=st.sampled_from(".,"),
    stamp=st.sampled_from([[], ["     1.000000000"]]),
    thread=st.none() | st.text("ab1 2-,;:", min_size=1, max_size=15),
    variance=st.booleans(),
    faults=counts,
)
def test_csv_with_any_separator(summary_of, separator, point, stamp, thread, variance, faults):
    start = [*stamp, *([] if thread is None else [f"{thread}-4711"])]
    end = [*([f"1{point}25%"] if variance else []), "1500250000", f"100{point}00", "", ""]
    rows = [f"1500{point}25", "msec", "task-clock"], [str(faults), "", "pmu/a=1,b=2/u"]
    got = summary_of("".join(separator.join([*start, *row, *end]) + "\n" for row in rows))
    assert (got["task_clock_s"], got["counters"]) == (1.50025, {"pmu/a=1,b=2/u": faults})


def test_hybrid_rows_of_a_process_are_weighted(summary_of, sample_text):
    got = summary_of(sample_text("perf/text_hybrid.txt"))
    assert got["counters"]["cycles"] == 5e9 * 0.02 + 8e9 * 0.98
    assert got["warnings"] == []


@pytest.mark.parametrize(("target", "cycles"), [("'system wide'", 300), ("'./srv'", None)])
def test_multiplexed_hybrid_rows_add_only_over_a_machine(summary_of, target, cycles):
    rows = "  100  cpu_atom/cycles/  (30.00%)", "  200  cpu_core/cycles/  (40.00%)"
    assert summary_of(block(*rows, target=target))["counters"]["cycles"] == cycles


def test_newest_layout(summary_of):
    got = summary_of(
        block(
            "        12      context-switches   #      8.0 cs/sec  cs_per_second",
            "  1,501.50 msec task-clock         #      0.8 CPUs  CPUs_utilized",
            " 4,000,000      cpu-cycles         #      nan GHz  cycles_frequency   (66.67%)",
        )
    )
    assert (got["task_clock_s"], got["warnings"]) == (1.5015, [])
    assert got["counters"] == {"context-switches": 12, "cpu-cycles": 4_000_000}


def test_two_spellings_of_task_clock_count_once(summary_of):
    got = summary_of(block("  500.00 msec task-clock:u", "  500.00 msec task-clock:k"))
    assert got["task_clock_s"] == 0.5


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("text_repeat_summed_6_3.txt", "with -r, perf prints the mean, the last run or the sum"),
        ("csv_repeat.csv", "with -r"),
        ("text_o_append.txt", "holds 2 runs"),
        ("text_per_cpu.txt", "idle time included"),
        ("text_unitless_ns.txt", "leave out the kernel's work"),
        ("text_idle.txt", "slept throughout"),
        ("text_cgroup.txt", "root cgroup"),
        ("json_6_1.json", "task-clock,duration_time"),
    ],
)
def test_warnings(summary_of, sample_text, name, warning):
    assert warning in "\n".join(summary_of(sample_text(f"perf/{name}"))["warnings"])


def test_heavy_multiplexing_warns_and_is_not_scaled_again(summary_of):
    got = summary_of(block("  1.00 msec task-clock", "  4,000  cycles  # 1.000 GHz  (25.01%)"))
    assert got["counters"] == {"cycles": 4000}
    assert "cycles was counted for only 25% of the time" in got["warnings"][0]


def test_task_clock_is_checked_against_cpus_utilized(summary_of):
    got = summary_of(block("  1000  task-clock  #  0.500 CPUs utilized"))
    assert "is not perf's 0.5 CPUs" in got["warnings"][0]


def test_a_load_generator_in_the_same_file_is_pointed_out(summary_of, sample_text):
    got = summary_of(sample_text("h2load/h2_ok.txt") + block("  500.00 msec task-clock"))
    assert got["task_clock_s"] == 0.5
    assert "file of their own" in got["warnings"][0]


@pytest.mark.parametrize(
    "name", ["csv_comma_de_DE.csv", "csv_summary.csv", "json_6_1.json", "text_interval_de_DE.txt"]
)
def test_appended_runs_add_up(summary_of, sample_text, name):
    once, twice = (summary_of(sample_text(f"perf/{name}") * times) for times in (1, 2))
    assert twice["task_clock_s"] == pytest.approx(2 * once["task_clock_s"])
    assert twice["elapsed_s"] == (once["elapsed_s"] and 2 * once["elapsed_s"])


@pytest.mark.parametrize(
    "name", ["text_interval_de_DE.txt", "text_interval_per_cpu.txt", "csv_per_core_interval.csv"]
)
def test_a_partial_last_interval_is_refused(summary_of, sample_text, name):
    with pytest.raises(DataError, match="the last interval lacks"):
        summary_of("".join(sample_text(f"perf/{name}").splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize("name", ["text_c_locale.txt", "csv_o_file.csv"])
def test_a_second_run_that_printed_nothing_is_refused(summary_of, sample_text, name):
    with pytest.raises(DataError, match="cut short"):
        summary_of(sample_text(f"perf/{name}") + "# started on Fri Dec 25 10:34:00 2026\n\n")


def test_a_damaged_interval_is_refused(summary_of, sample_text):
    with pytest.raises(DataError, match=":4: cut short or damaged"):
        summary_of(sample_text("perf/text_interval_de_DE.txt").replace("6,14 msec", "?,14 msec"))
