"""Archives as folders, and what must not be followed or left behind."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile

import pytest

from analysis import DataError, load_runs, open_study, read_samples
from analysis.runs import archive, folder
from httpstudy.cli import main
from httpstudy.cli.survey.steps import survey


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def packed(study, form="zip"):
    return study.parent / shutil.make_archive(study.parent / "res", form, study.parent, study.name)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_archive_is_its_folder(study, scratch, form):
    path = packed(study, form)
    assert load_runs(path).equals(load_runs(study))
    for pattern in ("study/{side}/client.csv", "{side}/client.csv"):
        with pytest.warns(UserWarning, match="do not match"):
            assert load_runs(path, pattern)["side"].tolist() == ["a", "b"]
    assert "  protocol: h2, h3" in survey(path)
    assert not list(scratch.iterdir())
    assert read_samples(open_study(path).raw_file("pmap"))["rss_kib"][1] == 1700


def test_changed_archive_and_its_faults(study, write):
    load_runs(packed(study))
    with pytest.raises(DataError, match=r"res\.zip/study/b/pmap\.txt: the file is empty"):
        load_runs(path := packed(write({"b/pmap.txt": ""})))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DataError, match="cannot be unpacked"):
        load_runs(path)


def test_links_within_an_archive(study):
    (study / "b/perf.txt").symlink_to("../a/perf.txt")
    assert load_runs(packed(study, "tar"))["cpu_cores"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("../out.txt", tarfile.REGTYPE, ""),
        ("{}/out.txt", tarfile.REGTYPE, ""),
        ("a/link", tarfile.SYMTYPE, "../.."),
        ("link", tarfile.SYMTYPE, "{}"),
        ("link", tarfile.LNKTYPE, "../out.txt"),
    ],
)
def test_nothing_outside(tmp_path, scratch, name, kind, link):
    entry = tarfile.TarInfo(name.format(scratch))
    entry.type, entry.linkname = kind, link.format(scratch)
    with tarfile.open(tmp_path / "res.tar", "w") as tar:
        tar.addfile(entry, io.BytesIO())
    with pytest.raises(DataError, match="leads outside the archive"):
        load_runs(tmp_path / "res.tar")
    assert not list(scratch.iterdir())


def test_limits(study, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as large:
        large.writestr("zeros", bytes(30 << 20))
    with pytest.raises(DataError, match="250 times its size"):
        load_runs(tmp_path / "large.zip")
    monkeypatch.setattr(archive, "MAX_ENTRIES", 3)
    with pytest.raises(DataError, match="limit of 3 entries"):
        load_runs(packed(study))


def test_loops_of_links(study, tmp_path, monkeypatch):
    for loop in (tmp_path / "loop", study / "a/loop"):
        loop.symlink_to(loop)
    for path in (tmp_path / "loop", study):
        with pytest.raises(DataError, match="loop: is a loop of links"):
            load_runs(path)
    assert main(["export", str(study), "-o", str(tmp_path / "loop/runs.csv")]) == 2
    for one in "cdefgh":
        (study / one).mkdir()
        for other in "cdefgh":
            (study / one / other).symlink_to(study / other)
    monkeypatch.setattr(folder, "MAX_NESTED_LINKS", 50)
    with pytest.raises(DataError, match="as in a loop"):
        load_runs(study, "{side}/client.csv")


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
def test_killed_writer_leaves_nothing(scratch):
    code = (
        "import os, pathlib, sys; from analysis.files import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as file:\n"
        "    file.write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, scratch / "runs.csv"]).returncode == -9
    assert not list(scratch.iterdir())
