"""The notebook `history`, on simulated tables and folders as people keep them."""

import hashlib
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import simulated
from analysis import DataError, bundled, open_study, topics
from analysis.checks.notes import notes_of
from analysis.topics.history.dates import read_dates
from asking import ask

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
NIGHTS, AT = 40, 25
DAYS = pd.date_range("2026-10-20 03:00", periods=NIGHTS)
HASHES = [hashlib.sha1(str(night).encode()).hexdigest()[:7] for night in range(NIGHTS)]
HASHES[AT - 2 : AT + 1] = ["1234567", "12e4567", "0012345"]
RATE = "requests_per_s"


def nightly(rng, step=0.9, **columns):
    rates = 5000 * np.where(np.arange(NIGHTS) < AT, 1, step) * np.exp(rng.normal(0, 0.01, NIGHTS))
    dates = DAYS.strftime("%Y-%m-%d")
    return pd.DataFrame({"date": dates, "commit": HASHES, RATE: rates, **columns})


def changes_in(runs, **given):
    runs, metrics = topics.history_runs(runs, **given)
    assert runs["Group"].nunique() == 1 and metrics == [RATE]
    return topics.find_steps(runs, RATE).changes


def places(runs, **given):
    return [(change.verdict, change.at) for change in changes_in(runs, **given)]


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S+02:00", "%Y_%m_%d"],
        *["%Y%m%d-%H%M%S", "%Y-%m-%dT%H-%M-%SZ", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y %I:%M %p"],
        *["%d %B %Y", "%b %d, %Y", "%d-%b-%y", "%a %b %d %H:%M:%S CET %Y"],
        "%a, %d %b %Y %H:%M:%S +0100",
    ],
)
def test_shuffled_dates_are_read_in_any_spelling(rng, spelling):
    days = pd.Series(DAYS).sample(frac=1, random_state=rng)
    read = read_dates(days.dt.strftime(spelling).rename("date"))
    assert list(read.dt.date) == list(days.dt.date)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["2026-01-01", "2026-02-30"], "'2026-02-30', which is no date"),
        (["Dec 31", "Jan 1"], "which is no date"),
        (["01/02/2026", "01/01/2026", "02/01/2026"], "the day or the month first"),
    ],
)
def test_a_doubtful_date_is_refused(dates, cause):
    with pytest.raises(DataError, match=cause):
        read_dates(pd.Series(dates, name="date"))


def test_the_order_comes_from_dates_builds_versions_or_rows(rng):
    runs, step = nightly(rng), [("step", "0012345")]
    undated = runs.drop(columns="date")
    seconds = (DAYS - pd.Timestamp("1970")).total_seconds().astype(int)
    versions = [f"v1.{night // 2}" + ["-rc1", ""][night % 2] for night in range(NIGHTS)]
    columns = [{"timestamp": seconds}, {"build": range(90, 130)}, {"version": versions}]
    for column in [*columns, {"datum": DAYS.strftime("%d.%m.%Y")}, {"night": range(NIGHTS)}]:
        assert places(undated.assign(**column).sample(frac=1, random_state=rng)) == step
    assert places(runs[::-1]) == places(runs[::-1], x="commit") == places(undated) == step
    assert places(runs[[RATE]]) == [("step", "run 26")]


def test_two_commits_of_one_day_keep_their_order_with_the_newest_first(rng):
    runs = nightly(rng, date=DAYS[: NIGHTS // 2].repeat(2).strftime("%Y-%m-%d"))
    assert places(runs[::-1]) == [("step", "0012345")]


def test_the_runs_of_a_night_are_one_point_even_across_midnight(rng):
    runs = nightly(rng).drop(columns="commit")
    minutes = [pd.Timedelta(minutes=minute) for minute in (-185, -175, -165)]
    thrice = pd.concat([runs.assign(date=DAYS + minute) for minute in minutes])
    assert topics.history_runs(thrice)[0]["Point"].nunique() == NIGHTS


@pytest.mark.acceptance
def test_commits_in_no_known_order_are_refused_until_a_log_orders_them(rng, tmp_path):
    runs = nightly(rng).drop(columns="date")
    shuffled = pd.concat([runs] * 3).sample(frac=1, random_state=rng)
    log = tmp_path / "commits.txt"
    log.write_text("".join(f"{name}{'f' * 33} A subject\n" for name in HASHES))
    for table in (runs.sort_values("commit"), shuffled):
        refused, _ = topics.history_runs(table)
        assert refused.empty and "git log --reverse" in notes_of(refused)[0]
        assert places(table, commits=log) == [("step", "0012345")]
    with pytest.raises(DataError, match="no line begins with the commit abcdef0"):
        places(runs.replace("0012345", "abcdef0"), commits=log)


@pytest.mark.acceptance
def test_a_folder_of_commits_is_ordered_by_its_files_unless_they_were_copied(tmp_path):
    commits, files = HASHES[AT - 8 : AT + 2], bundled.study("recordings/commits").glob("runs/*")
    for night, (commit, file) in enumerate(zip(commits, files, strict=False)):
        os.utime(shutil.copy(file, tmp_path / f"{commit}.json"), (0, 1e9 + 86400 * night))
    runs = open_study(tmp_path, "{commit}.json").runs
    assert list(topics.history_runs(runs, folder=tmp_path)[0]["Commit"]) == commits
    for path in tmp_path.iterdir():
        os.utime(path, (0, 1e9))
    assert topics.history_runs(runs, folder=tmp_path)[0].empty


@pytest.mark.parametrize("column", ["machine", "kernel", "connections"])
def test_a_new_set_up_is_named_and_no_commit_blamed(rng, column):
    runs = nightly(rng, **{column: np.where(np.arange(NIGHTS) < AT, 4, 8)})
    (step,) = changes_in(runs)
    assert (step.cause, step.setup) == ("set-up", f"{column} (4 to 8)")
    (elsewhere,) = changes_in(runs.assign(**{column: np.where(np.arange(NIGHTS) < 10, 4, 8)}))
    assert elsewhere.cause == "code"


@pytest.mark.acceptance
def test_authors_and_throwaway_machines_part_nothing_but_unlike_machines_do(rng):
    runs = nightly(rng, author=rng.choice(["Ada", "Bo"], NIGHTS), machine=HASHES[::-1])
    assert [step.cause for step in changes_in(runs)] == ["code"]
    is_slow = rng.random(NIGHTS) < 0.5
    pool = runs.assign(machine=np.where(is_slow, "slow", "fast"))
    pool.loc[is_slow, RATE] /= 2
    assert topics.history_runs(pool)[0]["Group"].nunique() == 2


def test_a_step_between_nights_of_one_commit_blames_none(rng):
    (step,) = changes_in(nightly(rng, commit=np.repeat(HASHES[:10], 4)))
    assert (step.cause, step.when) == ("same commit", "2026-11-14")


def test_a_revert_is_named(rng):
    runs = nightly(rng)
    runs.loc[AT + 6 :, RATE] /= 0.9
    assert [step.undone_at for step in changes_in(runs)] == [HASHES[AT + 6], ""]


@pytest.mark.acceptance
def test_shared_noise_is_cancelled_and_the_step_goes_to_the_series_that_moved(rng):
    machine = np.exp(rng.normal(0, 0.1, NIGHTS))
    runs = pd.concat([nightly(rng, 1, endpoint="/a"), nightly(rng, 0.88, endpoint="/b")])
    runs[RATE] *= np.tile(machine, 2)
    steps = ask("history", runs).found.query("verdict == 'step'")
    assert steps[["endpoint", "at", "relative_to"]].to_numpy().tolist() == [
        ["/b", "0012345", "endpoint /a"]
    ]


@pytest.mark.acceptance
def test_the_weightiest_of_many_series_leads_and_text_stays_text(rng):
    odd = "/$\\oops$ {y} [z] <script>"
    late = nightly(rng, 1, endpoint="/late")[15:].drop(index=[20, 21])
    tables = [late, nightly(rng, 1.3, endpoint="/faster"), nightly(rng, endpoint=odd)]
    tables.append(nightly(rng, endpoint="/new")[-3:])
    asked = ask("history", pd.concat(tables).drop(columns="date"), whole=True)
    label, sentence = next(iter(asked.answer.findings.items()))
    assert odd in label and "at 0012345. The last one measured before it is 12e4567" in sentence
    assert sorted(asked.table["verdict"]) == ["no change", "step", "step"]
    assert "No answer for endpoint /new" in asked.said and "<script>" not in asked.page


def test_with_no_step_it_says_what_could_hide_and_that_the_last_night_is_open(rng):
    runs = nightly(rng, 1, latency_p99_s=0.02 * np.exp(rng.normal(0, 0.02, NIGHTS)))
    runs.loc[NIGHTS - 1, "latency_p99_s"] *= 2
    asked = ask("history", runs)
    assert list(asked.table["verdict"]) == ["no change", "too early"]
    assert 0.015 < asked.table["unseen"][0] < 0.06
    assert "could have gone unseen" in asked.said and "told from a bad night" in asked.said


@pytest.mark.acceptance
def test_too_few_nights_are_counted(rng):
    asked = ask("history", nightly(rng)[:5])
    assert asked.stopped and "8 or more nights or commits, and this has 5" in asked.said


def test_a_history_leads_and_a_designed_study_does_not(rng):
    assert len(topics.nightly_runs(nightly(rng))) == NIGHTS
    designed = simulated.design(rng, 5, commit=HASHES[:20]).sample(frac=1, random_state=rng)
    times = pd.date_range("2026-01-01", periods=len(designed), freq="min").astype(str)
    assert topics.nightly_runs(designed.assign(started_at=times, **{RATE: 1.0})).empty


@pytest.mark.acceptance
def test_no_bundled_study_is_taken_for_a_history():
    for name in bundled.studies():
        assert topics.nightly_runs(open_study(bundled.table(name)).runs).empty, name


@pytest.mark.acceptance
def test_on_a_noisy_machine_only_the_faulty_endpoint_lost():
    changes = ask("history", "bundled:recordings/commits").table.query("verdict != 'no change'")
    assert set(changes["endpoint"]) == {"/search"} and set(changes["direction"]) == {"worse"}


@pytest.mark.acceptance
def test_the_example_names_the_commit_whose_fault_was_planted():
    planted = pd.read_csv(bundled.study("recordings/commits-waiting") / "runs.csv", dtype=str)
    steps = ask("history", "").table.query("endpoint == '/search' and y == 'latency_p50_s'")
    assert list(steps["at"]) == [planted.commit.unique()[31]]
    assert steps.low.iloc[0] < 1.1 < 1.01 * steps.high.iloc[0]  # the client's own time is unchanged
