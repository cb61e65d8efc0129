"""The notebooks and the command as a user has them: from a wheel, away from the checkout."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import notebook_run
import simulated
from analysis import load_runs
from httpstudy.cli import main

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
START = ROOT / "notebooks/start.ipynb"
STUDIES = sorted(table.parent for table in ROOT.glob("data/*/runs.csv"))
COMMAND = "import sys, httpstudy.cli; sys.exit(httpstudy.cli.main())"


def python(*arguments, cwd, package):
    """Run Python with the package from another place than the checkout."""
    env = {**os.environ, "PYTHONPATH": str(package)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (built,) = folder.glob("*.whl")
    assert built.stat().st_size < 10e6
    with zipfile.ZipFile(built) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.mark.acceptance
def test_the_report_on_the_bundled_studies(wheel, tmp_path):
    # nbval runs every notebook, so one will do.
    fewer = "from httpstudy.report import catalogue as c; one = c.notebooks()['memory']; "
    fewer += "c.notebooks = lambda _: {'memory': one}; "
    done = python("-c", fewer + COMMAND, "report", "--out", "out", cwd=tmp_path, package=wheel)
    assert (done.returncode, done.stderr) == (0, "")
    assert "20.9 KiB" in done.stdout
    assert len(pd.read_csv(tmp_path / "out/memory.csv")) > 0
    assert 'id="memory"' in (tmp_path / "out/index.html").read_text("utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_wheel_carries_every_study_and_notebook(wheel):
    shipped = wheel / "analysis/shipped"
    for study in STUDIES:
        table = shipped / "data" / study.name / "runs.csv"
        assert table.read_bytes() == (study / "reduced.csv").read_bytes()
        stored = {path.name for path in study.glob("p*.*")}
        assert {path.name for path in table.parent.iterdir()} == {"runs.csv", *stored}
    assert {path.name for path in shipped.glob("notebooks/*")} >= {p.name for p in NOTEBOOKS}


@pytest.mark.acceptance
def test_init_then_papermill_on_a_users_study(wheel, tmp_path, rng):
    simulated.sweep(rng, server=["a", "b"]).to_csv(tmp_path / "mine.csv", index=False)
    assert python("-c", COMMAND, "init", "nb", cwd=tmp_path, package=wheel).returncode == 0
    assert sorted(p.name for p in (tmp_path / "nb").iterdir()) == [p.name for p in NOTEBOOKS]
    papermill = ["-m", "papermill", "nb/crossover.ipynb", "out.ipynb", "-p", "data", "mine.csv"]
    options = ["-p", "out", "results", "-p", "select", "server=b"]
    assert python(*papermill, *options, cwd=tmp_path, package=wheel).returncode == 0
    (answer,) = pd.read_csv(tmp_path / "results" / "crossover.csv").to_dict("records")
    assert (answer["server"], answer["verdict"]) == ("b", "crossover")
    assert answer["estimate"] == pytest.approx(simulated.CROSSOVER_KB, rel=0.15)

    (tmp_path / "mine.csv").write_text("protocol,requests_per_s\nh2,fast\n")
    stopped = python(*papermill, cwd=tmp_path, package=wheel)
    assert stopped.returncode != 0
    assert "DataError: mine.csv:2" in stopped.stderr


def test_the_start_notebook_links_every_other():
    text = START.read_text("utf-8")
    assert set(re.findall(r"\]\((.*?)\)", text)) == {p.name for p in NOTEBOOKS if p != START}


def test_init_keeps_a_notebook_that_the_user_changed(tmp_path, capsys):
    (tmp_path / "memory.ipynb").write_text("mine")
    assert main(["init", str(tmp_path)]) == 2
    assert "would replace your memory.ipynb" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_cut_file_is_one_message_and_no_report(tmp_path, capsys):
    (tmp_path / "a").mkdir()
    (tmp_path / "runs.csv").write_text("run,protocol\na,h2\n")
    shutil.copy(ROOT / "tests/samples/broken/pmap_cut_mid_line.txt", tmp_path / "a" / "pmap.txt")
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert re.fullmatch(r"httpstudy: \S+pmap\.txt:15: .+\n", capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


@pytest.mark.acceptance
def test_nbval_fails_when_a_raw_number_changes(tmp_path):
    beside = ("data/thesis", "data/proxygen-whole")
    for folder in ("src", "notebooks", "data/proxygen", "data/published", *beside):
        unread = shutil.ignore_patterns("runs") if folder in beside else None
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=unread)
    runs = pd.read_csv(tmp_path / "data/proxygen/runs.csv")
    run = runs.query("scenario == 'keep_alive' and connections == 100")["run"].iloc[0]
    pmap = tmp_path / "data/proxygen" / run / "pmap.txt"
    text = pmap.read_text()
    rss = text.split()[-2]
    pmap.write_text(str(int(rss) + 2000).join(text.rsplit(rss, 1)))
    nbval = ["-m", "pytest", "-v", "--nbval", "--nbval-current-env", "notebooks/memory.ipynb"]
    changed = python(*nbval, cwd=tmp_path, package=tmp_path / "src")
    assert changed.returncode == 1
    # The study opens as it was committed, and it is the answer that differs.
    answer = [tags for tags, _ in notebook_run.cells("memory")].index(["answer"])
    verdicts = dict(re.findall(r"Cell (\d+) (PASSED|FAILED)", changed.stdout))
    assert (verdicts["1"], verdicts[str(answer)]) == ("PASSED", "FAILED")
    assert "Cell outputs differ" in changed.stdout
    assert "Cell execution caused" not in changed.stdout


@pytest.mark.parametrize("path", sorted({*NOTEBOOKS} - {START}), ids=lambda path: path.stem)
def test_a_notebook_is_committed_with_outputs_and_the_usual_parameters(path):
    notebook = nbformat.read(path, as_version=4)
    first, *rest = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert notebook.metadata.kernelspec.name == "python3"
    assert first.metadata.tags == ["parameters"]
    usual = {"data", "pattern", "columns", "select", "skip_bad", "out"}
    assert usual <= set(re.findall(r"(?m)^(\w+) =", first.source))
    # nbval passes a cell whose output was cleared.
    assert all(cell.execution_count for cell in rest)
    assert all(
        cell.outputs for cell in rest if {"answer", "headline"} & {*cell.metadata.get("tags", ())}
    )
    assert "error" not in {output.output_type for cell in rest for output in cell.outputs}


@pytest.mark.acceptance
@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.name)
def test_a_reduced_table_is_what_the_raw_files_give(study):
    reduced = load_runs(study / "reduced.csv").drop(columns="reduced_by")
    pd.testing.assert_frame_equal(reduced, load_runs(study), check_dtype=False)


@pytest.mark.parametrize("study", STUDIES, ids=lambda path: path.name)
def test_a_study_holds_its_plan_and_no_key_or_local_path(study):
    assert json.loads((study / "provenance.json").read_text())["sittings"]
    assert (study / "plan.toml").is_file() == (study.name != "earlier")  # taken without a plan
    for path in filter(Path.is_file, study.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert not re.search(rb"PRIVATE KEY|/(home|root|tmp|work)/", content), path
