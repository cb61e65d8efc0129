"""The notebook `soak`, on the measured recordings and on made-up files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from analysis import DataError, load_runs
from asking import ask, kinds
from httpstudy.cli.survey.steps import survey
from httpstudy.report.catalogue import notebooks

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
LEAK = Path(__file__).parents[2] / "data/recordings/leak"
ODD = "$x$ & $\\oops$ {y} [z] 東京 <script>"
SAMPLES = np.arange(60)
LEAKING = pd.DataFrame({"time_s": 10 * SAMPLES, "rss_kib": 50_000 + 100 * SAMPLES})


def top(*processes):
    """Return a list each 10 s. A process gives its pid, name and KiB for a sample's number."""
    text = ""
    for n in SAMPLES:
        text += f"top - 10:{n // 6:02}:{n % 6}0 up 1 day\n\n  PID USER  RES S COMMAND\n"
        for pid, name, kib in (process(n) for process in processes):
            text += f"{pid} www {kib} S {name}\n"
    return text


def test_the_planted_leaks_are_found_with_their_sizes():
    table = ask("soak", "", memory_limit_mib="1 GiB", descriptor_limit=1024).table.set_index("y")
    assert table["verdict"].tolist() == ["grows", "grows"]
    assert table["estimate"].tolist() == approx([2 * 20 * 3600, 20 * 3600 / 50], rel=0.04)
    assert table["per_request_estimate"].tolist() == approx([2, 1 / 50], rel=0.04)
    assert table.loc["fds", "left"] == approx((1024 - 183) / 1440, rel=0.01)


def test_the_control_is_no_leak():
    notebook = ask("soak", "bundled:recordings/cache", memory_limit_mib=64)
    assert notebook.table["verdict"].tolist() == ["levels off", "flat"]
    assert 3600 * notebook.table["warm_up"][0] == approx(1000 / 20, abs=10)
    assert notebook.table["left"].isna().all()


@pytest.mark.acceptance
def test_samples_without_times_take_an_interval(tmp_path):
    (tmp_path / "pmap").write_text("".join(f"total kB 99999 {k} 8\n" for k in LEAKING["rss_kib"]))
    bare = ask("soak", tmp_path / "pmap", whole=True, memory_limit_mib=100)
    assert (bare.table["per"][0], kinds(bare)) == ("sample", ["no times"])
    assert "hour" not in repr(bare.answer)
    assert ask("soak", tmp_path, interval_s="2 min").table["estimate"][0] == approx(3000, rel=0.01)
    with pytest.raises(DataError, match="set interval_s"):
        ask("soak", tmp_path, warmup_s=10)


@pytest.mark.acceptance
def test_each_process_is_judged_and_the_one_that_leaks_comes_first(tmp_path):
    text = top(lambda n: (7, "db", 900_000), lambda n: (8, "api", 50_000 + 100 * n))
    (tmp_path / "top").write_text(text)
    table = ask("soak", tmp_path / "top", whole=True).table
    assert table[["process", "verdict"]].to_numpy().tolist() == [["api", "grows"], ["db", "flat"]]
    assert ask("soak", tmp_path / "top", process=7).table["verdict"].tolist() == ["flat"]
    with pytest.raises(DataError, match="there are db and api"):
        ask("soak", tmp_path / "top", process="web")


def test_a_restart_does_not_hide_a_leak(tmp_path):
    (tmp_path / "top").write_text(top(lambda n: (7 + n // 40, "api", 50_000 + 100 * (n % 40))))
    notebook = ask("soak", tmp_path / "top")
    assert notebook.table["estimate"][0] == approx(36_000, rel=0.01)
    assert "restarted 1 time" in notebook.answer.warnings[0]


@pytest.mark.acceptance
def test_growth_follows_a_changing_load_and_not_the_idle_time_after_it(tmp_path):
    start_s = np.concatenate([np.arange(0, 200, 1), np.arange(200, 400, 0.25)])
    log = pd.DataFrame({"start_s": start_s, "end_s": start_s + 0.01, "status": 200})
    log.to_csv(tmp_path / "client.csv", index=False)
    rss_kib = 50_000 + 8 * np.searchsorted(start_s, LEAKING["time_s"])
    LEAKING.assign(rss_kib=rss_kib).to_csv(tmp_path / "memory.csv", index=False)
    notebook = ask("soak", tmp_path)
    assert notebook.table["verdict"][0] == "grows" and kinds(notebook) == ["left out"]
    assert notebook.table["per_request_estimate"][0] == approx(8, rel=0.01)


@pytest.mark.acceptance
def test_a_study_has_an_answer_for_each_soak(tmp_path):
    LEAKING.to_csv(tmp_path / "new.csv", index=False)
    LEAKING.assign(rss_kib=50_000).to_csv(tmp_path / "old.csv", index=False)
    LEAKING.head(4).to_csv(tmp_path / "short.csv", index=False)
    runs = pd.DataFrame({"run": ["old.csv", "new.csv", "short.csv"], "server": ["a", ODD, "c"]})
    runs.to_csv(tmp_path / "runs.csv", index=False)
    notebook = ask("soak", tmp_path, whole=True)
    verdicts = notebook.table.set_index("server")["verdict"].to_dict()
    assert verdicts == {ODD: "grows", "c": "inconclusive", "a": "flat"}
    assert "<script>" not in notebook.page


def test_it_leads_for_a_soak_but_not_for_a_designed_study():
    soak, one = notebooks()["soak"], load_runs(LEAK)
    assert "soak: can answer, and leads the report" in "\n".join(survey(LEAK))
    builds = pd.concat([one.assign(build="a"), one.assign(build="b")], ignore_index=True)
    assert soak.is_the_question(builds)
    for designed in (builds.assign(probe_span_s=30), builds.assign(connections=[10, 100])):
        assert not soak.may_answer(designed) and not soak.is_the_question(designed)
    assert not soak.may_answer(load_runs(Path(__file__).parents[1] / "released/study"))


def test_bare_numbers_that_may_be_memory_are_not_called_descriptors(tmp_path):
    counts = "".join(f"{20_000 + 50 * sample}\n" for sample in range(40))
    for name in ("ps.txt", "lsof.txt"):
        (tmp_path / name).write_text(counts)
    with pytest.raises(DataError, match=r"ps\.txt: these bare numbers may be memory"):
        ask("soak", tmp_path / "ps.txt")
    assert list(ask("soak", tmp_path / "lsof.txt").table.y) == ["fds"]
