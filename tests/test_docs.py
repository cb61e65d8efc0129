"""The index and the reference lack nothing that is public, and links lead somewhere."""

import json
import re
from argparse import ArgumentParser
from pathlib import Path
from urllib.parse import unquote

import pytest

import analysis
from httpstudy.cli import main

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
PAGES = sorted(
    path
    for pattern in ("*.md", "docs/*.md", "notebooks/*.md", "data/*/*.md", "data/published/*/*.md")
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


def test_the_index_has_a_row_for_each_notebook():
    listed = code(" ".join(rows(read("notebooks/README.md"), "Notebook")))
    assert {path.stem for path in NOTEBOOKS} - listed == set()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_reference_has_a_notebooks_parameters(path):
    cells = json.loads(path.read_bytes())["cells"]
    (source,) = (c["source"] for c in cells if "parameters" in c["metadata"].get("tags", []))
    text = section("Notebooks")
    usual = code(" ".join(rows(text, "Parameter of every notebook")))
    own = set(re.findall(r"(?m)^(\w+) =", "".join(source))) - usual
    assert f"`{path.stem}`" in rows(text, "Notebook"), f"its row should list {sorted(own)}"
    assert code(rows(text, "Notebook")[f"`{path.stem}`"]) == own
    assert own - code(" ".join(rows(text, "Parameter"))) == set(), "these have no meaning given"


def test_the_reference_has_the_public_names():
    listed = {re.match(r"`(\w+)", call)[1] for call in rows(section("Functions"), "Call")}
    assert listed == set(analysis.__all__)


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
