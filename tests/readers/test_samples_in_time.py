"""The times of samples, and the readers of top and docker stats. The files here are made up."""

import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from pytest import approx

from analysis import DataError, read_samples, summarize

NEW_YEARS_EVE = datetime(2026, 12, 31, 23, 59, 30, tzinfo=UTC)
SPELLINGS = [
    *["%a %b %e %H:%M:%S UTC %Y", "%a %b %d %I:%M:%S %p UTC %Y", "%a %d %b %Y %H:%M:%S GMT"],
    *["%a, %d %b %Y %H:%M:%S +0000", "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%d %H:%M:%S.000"],
    *["%H:%M:%S", "%I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %H:%M:%S", "=== %H:%M:%S ==="],
    *["Do %d. Dez %H:%M:%S CET %Y", "{epoch}", "{epoch}000", "{epoch}.000000000"],
]
LSOF = "COMMAND PID USER FD TYPE DEVICE SIZE/OFF NODE NAME\nsrv 7 root 0r CHR 1,3 0t0 4 /dev/null"
LOOPS = {
    "pmap": "{stamp}\ntotal kB 9000 4000 800\n",
    "pmap on one line": "{stamp} total kB 9000 4000 800\n",
    "lsof": f"{{stamp}}\n{LSOF}\n",
    "lsof -F": "{stamp}\np7\nf0\n",
    "lsof | wc -l": "{stamp}\n38\n",
    "docker": "{stamp}\nNAME  MEM USAGE / LIMIT\napi   4MiB / 1GiB\n",
}
TOP = "top - {} up 1 day\nTasks: 2 total\n\n  PID USER  VIRT  RES S  %CPU COMMAND\n"
DOCKER = "CONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   PIDS\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "samples.txt").write_text(text)
        return tmp_path / "samples.txt"

    return save


def pmap_loop(stamps):
    return "".join(LOOPS["pmap"].format(stamp=stamp) for stamp in stamps)


@pytest.mark.parametrize("loop", LOOPS)
def test_any_spelling_of_the_date_gives_the_same_times_past_midnight(saved, loop):
    rng = np.random.default_rng(1)
    for spelling in SPELLINGS:
        times_s = [0, *np.cumsum(rng.integers(1, 3000, 40)).tolist()]
        times = [NEW_YEARS_EVE + timedelta(seconds=time_s) for time_s in times_s]
        stamps = [time.strftime(spelling).format(epoch=int(time.timestamp())) for time in times]
        samples = read_samples(saved("".join(LOOPS[loop].format(stamp=each) for each in stamps)))
        assert samples["time_s"].tolist() == times_s, spelling


def test_days_between_samples_and_a_change_of_zone_are_counted(saved):
    zones = [timezone(timedelta(hours=hours)) for hours in (2, 1, -5.5)]
    times = [(NEW_YEARS_EVE + timedelta(days)).astimezone(zones[days]) for days in range(3)]
    samples = read_samples(saved(pmap_loop(time.isoformat() for time in times)))
    assert samples["time_s"].tolist() == [0, 86400, 172800]


@pytest.mark.parametrize("hour", ["01", "03"])
def test_a_clock_that_is_set_is_bridged_and_named(saved, hour):
    stamps = ["01:59:30", "01:59:40", "01:59:50", f"{hour}:00:00", f"{hour}:00:10"]
    values = summarize(saved(pmap_loop(stamps)))
    assert values["time_s"] == [0, 10, 20, 30, 40]
    assert "first at sample 4" in values["warnings"][0]


def test_the_date_may_follow_each_sample(saved):
    text = "".join(f"total kB 9000 4000 800\n10:00:{second}\n" for second in (10, 20, 30, 40))
    assert read_samples(saved(text))["time_s"].tolist() == [0, 10, 20, 30]


def test_one_date_at_the_top_gives_no_times(saved):
    assert "time_s" not in read_samples(saved("10:00:00\n" + "total kB 9000 4000 800\n" * 5))


def test_pidstat_has_times_in_twelve_hours_and_descriptors(saved):
    text = "11:59:58 AM UID PID threads fd-nr  Command\n"
    text += "11:59:59 AM 0 7 1 9 srv\n12:00:00 PM 0 7 1 10 srv\n01:00:30 PM 0 7 1 11 srv\n"
    samples = read_samples(saved(text))
    assert samples[["time_s", "fds"]].to_numpy().tolist() == [[0, 9], [1, 10], [3631, 11]]


def test_top_gives_each_process_in_kib_with_its_rounding(saved):
    rows = "7 www 2g 1,5g S 0.0 /usr/bin/java -Dkey=secret\n8 www 9m 4.5m S 0.0 nginx: worker\n"
    rows += "9 www 9000 4000 S 0.0 nginx: master\n2 root 0 0 S 0.0 kthreadd\n"
    samples = read_samples(saved(TOP.format("23:59:59") + rows + TOP.format("00:00:02") + rows))
    assert samples["process"].tolist() == ["java", "nginx 8", "nginx 9"] * 2
    assert samples["rss_kib"].tolist() == [1.5 * 2**20, 4.5 * 1024, 4000] * 2
    assert samples["rounding_kib"][:3].tolist() == approx([2**20 / 10, 102.4, 1])
    assert samples["time_s"].tolist() == [0, 0, 0, 3, 3, 3]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TOP.format("10:00:00"), "listed no process"),
        (TOP.format("10:00:00") + "7 www 2g 12345+ S 0.0 java\n", ":5: RES is no size"),
        (TOP.format("10:00:00").replace("Tasks", "Threads"), ":2: top listed threads"),
        (DOCKER + "0123456789ab api 0.00% 0B / 0B 0.00% 0B / 0B 0\n", "no running container"),
    ],
)
def test_a_list_without_usable_sizes_is_refused(saved, text, cause):
    with pytest.raises(DataError, match=cause):
        read_samples(saved(text))


def docker_frames(sizes):
    table = "{id}   {name}   1.50%   {size} / 7.6GiB   1.0%   1.2kB / 3MB   4\n"
    rows = [{"id": "0123456789ab", "name": "api"}, {"id": "ba9876543210", "name": "db-1"}]
    rows = [row | {"size": size} for row, size in zip(rows, sizes, strict=True)]
    records = [{"BlockIO": "0B / 0B", "MemUsage": f"{row['size']} / 2GiB"} for row in rows]
    records = [record | {"Name": row["name"]} for record, row in zip(records, rows, strict=True)]
    listed = DOCKER + "".join(table.format(**row) for row in rows)
    return {
        "no stream": listed,
        "streamed": "\x1b[2J\x1b[H" + listed,
        "streamed in place": "\x1b[H" + listed.replace("\n", "\x1b[K\n") + "\x1b[K\n\x1b[J",
        "json": "".join(json.dumps(record) + "\n" for record in records),
        "own format": "".join("{name},0.5%,{size} / 2GiB\n".format(**row) for row in rows),
    }


@pytest.mark.parametrize("layout", docker_frames(["1B", "1B"]))
def test_docker_stats_gives_each_container_in_kib(saved, layout):
    text = docker_frames(["512KiB", "1.5GiB"])[layout] + docker_frames(["1.25MiB", "2GiB"])[layout]
    samples = read_samples(saved(text))
    assert samples["process"].tolist() == ["api", "db-1"] * 2
    assert samples["rss_kib"].tolist() == [512, 1.5 * 2**20, 1280, 2 * 2**20]
    assert samples["rounding_kib"][1] == approx(2**20 / 1000)
    assert "time_s" not in samples


def test_a_row_of_docker_stats_may_start_with_its_time(saved):
    text = "".join(f"2026-01-31 10:00:{second},api,4MiB / 1GiB\n" for second in (10, 25))
    samples = read_samples(saved(text))
    assert samples[["process", "time_s"]].to_numpy().tolist() == [["api", 0], ["api", 15]]


def test_a_damaged_list_is_read_or_refused(saved):
    rng = np.random.default_rng(2)
    top = (TOP.format("10:00:00") + "7 www 2g 1.5g S 0.0 java\n") * 3
    for whole in (top, "10:00:00\n" + docker_frames(["5MiB", "1GiB"])["streamed"] * 3):
        for _ in range(60):
            start = rng.integers(len(whole))
            text = whole[:start] + rng.choice(list(" 9:/\n.{")) + whole[start + rng.integers(30) :]
            try:
                assert (read_samples(saved(text))["rss_kib"] > 0).all()
            except DataError as error:
                assert error.path
