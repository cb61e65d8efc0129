"""Kinds of warnings and notes, rows by their line, and rows that were entered twice."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis import DataError, bundled, load_runs
from analysis.runs import read_study
from analysis.runs.duplicates import duplicate_note
from analysis.runs.export import as_csv, write_table
from analysis.runs.load import UnmatchedFilesWarning
from analysis.vocabulary import protocol_name

SAMPLES = Path(__file__).parents[1] / "samples"


def table(rng, repetitions=6, sd=50.0):
    cells = pd.MultiIndex.from_product([range(repetitions), ["h2", "h3"], [5, 50]])
    runs = cells.to_frame(False, ["repetition", "protocol", "file_size_kb"])
    return runs.assign(requests_per_s=rng.normal(1000, sd, len(runs)).round())


def accused(*parts):
    return duplicate_note(pd.concat(parts, ignore_index=True)) is not None


def test_each_warning_has_a_kind_which_an_export_keeps(write, raw):
    log = (SAMPLES / "jmeter/transaction_rows.jtl").read_text()
    folder = write({"runs.csv": "run,warnings\na,noisy\n", "a/r.jtl": log, "a/m": raw.pmap(5)})
    runs = load_runs(folder)
    assert runs["warning_kinds"][0] == "file\ntool\nfile"
    assert "JMeter's bytes" in runs["warnings"][0].split("\n")[1]
    write_table(runs, folder / "new.csv")
    write_table(runs.drop(columns="warning_kinds"), folder / "old.csv")
    assert load_runs(folder / "new.csv")["warning_kinds"][0] == "file\ntool\nfile"
    assert load_runs(folder / "old.csv")["warning_kinds"][0] == "file\nfile\nfile"


def test_notes_keep_their_kind_in_the_cache(write, raw):
    folder = write({"h2.txt": raw.pmap(1, 2), "other.csv": "x"})
    for _ in range(2):
        with pytest.warns(UnmatchedFilesWarning):
            notes = load_runs(folder, "{protocol}.txt").attrs["notes"]
        assert [note.kind for note in notes] == ["unmatched"]


def test_rows_are_known_by_their_line(write):
    folder = write({"t.csv": "A title\nprotocol,fds\nh2,1\n\nh3,2\n", "runs.csv": "run,n\n\n,1\n"})
    runs = load_runs(folder / "t.csv")
    assert runs["table_line"].tolist() == [3, 5]
    assert b"table_line" not in as_csv(runs)
    with pytest.raises(DataError, match=r"runs\.csv:3: the run has neither"):
        load_runs(folder)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        *((label, "h3") for label in ("HTTP/3 (QUIC)", "h3 over quic", "QUIC (HTTP/3)", "h3_quic")),
        ("HTTP/2 (TCP)", "h2"),
        *((label, label) for label in ("HTTP/3 (BBR)", "HTTP/3 (QUIC, BBR)", "h3 (quic-go)")),
        *((label, label) for label in ("HTTP/2 over QUIC", "HTTP/1.1 (TLS)", "QUIC", "TCP_TLS")),
    ],
)
def test_only_the_usual_transport_adds_nothing_to_a_protocol(label, name):
    assert protocol_name(label) == name


def test_a_table_appended_twice_counts_once(write):
    once = table(np.random.default_rng(1))
    text = once.to_csv(index=False)
    runs = load_runs(write({"runs.csv": text + text}))
    (note,) = runs.attrs["notes"]
    assert runs["requests_per_s"].tolist() == once["requests_per_s"].tolist()
    assert note.startswith("Left out: 24 rows that duplicate earlier ones (line 27, 28,")


def test_a_bundled_study_is_loaded_by_its_name():
    name = "published/kutter-2022"
    assert load_runs(f"bundled:{name}").equals(load_runs(bundled.study(name)))
    assert read_study(f"bundled:{name}").runs.equals(load_runs(bundled.study(name)))
    with pytest.raises(DataError, match=r"no bundled study is called 'nope'; there are .*proxygen"):
        load_runs("bundled:nope")


def test_duplicates_are_found_with_or_without_repetitions():
    runs = table(np.random.default_rng(1))
    assert accused(runs, runs[:1])
    runs = runs.drop(columns="repetition")
    assert accused(runs, runs[-8:])
    assert accused(pd.concat([runs, runs]).sort_values(list(runs)))


@pytest.mark.parametrize("sd", [0, 0.5, 2, 10])
@pytest.mark.parametrize("repetitions", [2, 4, 30])
def test_rounded_figures_that_coincide_are_not_accused(repetitions, sd):
    rng = np.random.default_rng(2)
    for _ in range(10):
        assert not accused(table(rng, repetitions, sd).drop(columns="repetition"))
