"""The reference lacks nothing that is public, links lead somewhere, and the tutorial works."""

import os
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from statistics import geometric_mean
from urllib.parse import unquote

import pandas as pd
import pytest

import analysis
from httpstudy.cli import main
from httpstudy.report.catalogue import Notebook
from notebook_run import cells

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(set(ROOT.glob("notebooks/*.ipynb")) - {ROOT / "notebooks/start.ipynb"})
PAGES = sorted(
    path
    for pattern in ("*.md", "docs/*.md", "data/*.md", "data/*/*.md", "data/published/*/*.md")
    for path in ROOT.glob(pattern)
)


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def section(heading):
    """One section of the reference."""
    return read("docs/reference.md").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def code(text):
    return set(re.findall("`([^`]+)`", text))


def rows(text, header):
    """The rest of each row by its first cell, in the tables whose first column has this header."""
    tables = re.findall(rf"(?m)^\| {header} \|.*\n.*\n((?:\|.*\n)+)", text)
    return dict(re.findall(r"(?m)^\| (.+?) \|(.*)$", "".join(tables)))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_reference_has_a_notebooks_parameters(path):
    (source,) = (source for tags, source in cells(path) if "parameters" in tags)
    text = section("Notebooks")
    usual = code(" ".join(rows(text, "Parameter of every notebook")))
    own = set(re.findall(r"(?m)^(\w+) =", source)) - usual
    assert f"`{path.stem}`" in rows(text, "Notebook"), f"its row should list {sorted(own)}"
    assert code(rows(text, "Notebook")[f"`{path.stem}`"]) == own
    assert own - code(" ".join(rows(text, "Parameter"))) == set(), "these have no meaning given"


def test_the_reference_has_the_public_names():
    listed = {re.match(r"`(\w+)", call)[1] for call in rows(section("Functions"), "Call")}
    assert listed == set(analysis.__all__)


def test_the_reference_has_the_topics_that_notebooks_call():
    sources = [source for path in NOTEBOOKS for _, source in cells(path)]
    imported = set(re.findall(r"\btopics\.(\w+)", "\n".join(sources)))
    paragraph = section("Functions").partition("`analysis.topics`")[2].partition(". `explore`")[0]
    assert code(paragraph) == imported


def test_the_reference_has_each_key_of_a_notebooks_metadata():
    listed = code(" ".join(rows(section("Tags and metadata"), "Key")))
    assert listed == set(Notebook._fields[Notebook._fields.index("order") :])


def flags(parser):
    return {flag for action in parser._actions for flag in action.option_strings} - {"-h", "--help"}


def test_the_reference_has_each_command_with_its_flags(monkeypatch):
    def hand_over(parser, _):
        raise SystemExit(parser)

    monkeypatch.setattr(ArgumentParser, "parse_args", hand_over)
    with pytest.raises(SystemExit) as stop:
        main([])
    parser = stop.value.code
    (commands,) = (action.choices for action in parser._actions if action.choices)
    text = section("Commands")
    listed = {
        re.match(r"`httpstudy (\w+)", usage)[1]: code(rest.split("|")[-2])
        for usage, rest in rows(text, "Command").items()
    }
    assert listed == {name: flags(command) for name, command in commands.items()}
    explained = set(re.findall(r"--[\w-]+", " ".join(rows(text, "Option"))))
    every = flags(parser).union(*listed.values())
    assert {flag for flag in every if flag.startswith("--")} - explained == set()


def prose(path):
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text(encoding="utf-8"))


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(path)):
        name, _, anchor = unquote(link).partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_relative_links_resolve(path):
    assert broken_links(path) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# One's own\n[a](a.md#ones-own) [b](b.md) [c](#two) [d](https://example.org)")
    assert broken_links(page) == ["b.md", "#two"]


def test_the_manuals_plan_of_a_service_is_read(tmp_path):
    plans = pytest.importorskip("httpstudy.testbed.plan")
    (tmp_path / "item.json").write_text("{}")
    blocks = re.findall(r"(?ms)^```toml\n(.*?)^```", read("docs/services.md"))
    (tmp_path / "plan.toml").write_text("".join(blocks))
    assert len(plans.load_plan(str(tmp_path / "plan.toml")).conditions) == 4


@pytest.mark.acceptance
def test_the_tutorial_leads_from_wrk_files_to_a_figure(tmp_path):
    """The recorded files stand in for the reader's own, which the `bash` block records."""
    shutil.copytree(ROOT / "docs/wrk", tmp_path / "results")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = ""
    for language, program in (("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"])):
        script = "".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", read("docs/tutorial.md")))
        done = subprocess.run(
            [*program, script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    assert "{server}_c{connections}_run{repetition}.txt" in printed
    for name in ("index.html", "versus.csv", "saturation.csv"):
        assert (tmp_path / "report" / name).is_file()
    for name in ("versus-overview.tex", "versus-changes.pdf"):
        assert (tmp_path / "paper" / name).is_file()
    rates = pd.read_csv(tmp_path / "paper/versus.csv").query("y == 'requests_per_s'")
    assert set(rates["against"]) == {"nginx"}
    printed_rates = [
        [float(re.search(r"Requests/sec: *(\S+)", path.read_text())[1]) for path in files]
        for files in (ROOT.glob(f"docs/wrk/{server}_*") for server in ("caddy", "nginx"))
    ]
    caddy, nginx = map(geometric_mean, printed_rates)
    assert geometric_mean(rates["estimate"]) == pytest.approx(caddy / nginx, rel=1e-3)
    assert b"/MediaBox [ 0 0 237.6 172.8 ]" in (tmp_path / "paper/rate.pdf").read_bytes()
