"""The figures in the README and docs are what the data gives. nbval ties the notebooks to the data.

docs/performance.md is left out: it has timings on simulated data, which `make bench` takes anew.
"""

import ast
import itertools
import json
import re
from functools import cache
from pathlib import Path

import pytest

import doc_figures
import doc_replications
import doc_sources
from doc_figures import MANUAL, RESULTS, STATED
from doc_sources import NUMBER, ROOT

# Digits that are no figure: link targets, names such as h2load, papers, and the level of intervals.
NAMES = (
    r"\]\([^)\s]*\)|HTTP/(?:1\.[01]|2|3)\b|RSA-(?:2048|4096)\b|P-256\b|\bh1\.[01]\b|95% interval"
    r"|(?:Kutter|Krah|Sochor|Crovella|et al\.|kutter)[ -](?:19|20)\d\d\b|\b[A-Za-z]\w*"
)
INTERVAL = rf"\((?:95% interval )?{NUMBER} to {NUMBER}\)"


def flat(text):
    """Without the line breaks and padding that Markdown ignores."""
    return " ".join(re.sub(r"(?m)^\|[-:| ]*-[-:| ]*\|$", "", text).split())


def page(name):
    return flat((ROOT / name).read_text(encoding="utf-8"))


@cache
def passages(name):
    looked_up = [passage for section in (RESULTS | MANUAL)[name] for passage in section()]
    return [flat(str(passage)) for passage in (*looked_up, *STATED.get(name, ()))]


def numbers(text):
    return [found for found in re.finditer(f"{NAMES}|({NUMBER})", text) if found[1]]


def faults(text, expected):
    """Each passage that does not stand once or in its place, then each number outside them all."""
    covered, last_row = set(), 0
    for passage in expected:
        if (count := text.count(passage)) != 1:
            yield f"should stand once, not {count} times: {passage}"
        if count:
            start = text.index(passage)
            covered.update(range(start, start + len(passage)))
            if passage.startswith("|"):  # a row may take its label from the one above
                if start < last_row:
                    yield f"table rows should be in the order in which they are yielded: {passage}"
                last_row = start
    for found in numbers(text):
        if not covered.issuperset(range(*found.span())):
            around = text[max(found.start() - 40, 0) : found.end() + 20]
            yield f"{found[1]} has no source in tests/doc_figures.py: ...{around}..."


@pytest.mark.parametrize("name", RESULTS)
def test_every_number_is_what_its_source_gives(name):
    found = list(faults(page(name), passages(name)))
    assert not found, "\n".join([name, *found])


@pytest.mark.parametrize("name", MANUAL)
def test_the_manual_quotes_the_data_rightly(name):
    assert [passage for passage in passages(name) if passage not in page(name)] == []


def test_no_other_page_holds_an_interval():
    for path in [*ROOT.glob("docs/*.md"), ROOT / "notebooks/README.md"]:
        name = path.relative_to(ROOT).as_posix()
        if name not in RESULTS:
            assert not re.findall(INTERVAL, page(name)), f"add {name} to RESULTS"


def test_an_interval_stands_once_in_the_docs():
    docs = " ".join(page(name) for name in RESULTS if name != "README.md")
    figures = re.findall(rf"{NUMBER}[^\d(|]*{INTERVAL}", docs)
    assert len(figures) > 30
    assert {figure for figure in figures if figures.count(figure) > 1} == set()


def test_no_decimal_or_interval_is_typed_into_a_passage():
    files = (Path(module.__file__) for module in (doc_figures, doc_replications))
    tree = ast.parse("".join(file.read_text(encoding="utf-8") for file in files))
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    nodes = [node for function in functions for node in ast.walk(function)]
    texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    typed = [text for text in texts if any(re.search(r"\d\.", n[1]) for n in numbers(text))]
    typed += [text for text in [*texts, *map(str, STATED.values())] if re.search(INTERVAL, text)]
    assert typed == []


def mutants(text):
    """The page with one number's last digit, sign or length changed, or swapped with the next."""
    found = numbers(text)
    for match in found:
        old = match[1]
        digit = old[:-1] + str((int(old[-1]) + 1) % 10)
        sign = old[1:] if old[0] == "-" else "-" + old.lstrip("+")
        for new in (digit, sign, old + "0"):
            yield text[: match.start()] + new + text[match.end() :]
    for a, b in itertools.pairwise(found):
        if a[1] != b[1]:
            yield text[: a.start()] + b[1] + text[a.end() : b.start()] + a[1] + text[b.end() :]
    yield text + " HTTP/3 is 12% faster."
    yield text + f" It is also {found[-1][1]}."


@pytest.mark.parametrize("name", RESULTS)
def test_a_change_to_any_number_is_found(name):
    text, expected = page(name), passages(name)
    assert not any(faults(text, expected)), "the page must pass before its mutants can fail"
    assert [mutant for mutant in mutants(text) if not any(faults(mutant, expected))] == []


def test_swapped_rows_are_found():
    rows = ["| QUIC | DSL | 1 |", "| | LTE | 2 |", "| TCP | DSL | 3 |", "| | LTE | 4 |"]
    assert not any(faults(" ".join(rows), rows))
    assert any(faults(" ".join(rows[i] for i in (0, 3, 2, 1)), rows))


def test_a_change_to_a_notebook_is_found(monkeypatch):
    outputs = doc_sources._outputs
    estimate = doc_sources.table("memory", "The fitted lines")("nginx", "HTTP/2")["estimate"]
    monkeypatch.setattr(doc_sources, "_outputs", lambda name: outputs(name).replace(estimate, "7"))
    first = next(faults(page("README.md"), list(doc_figures.readme())))
    assert "KiB per idle HTTP/2 connection" in first


def test_a_whole_table_can_be_a_passage(tmp_path, monkeypatch):
    shown = (
        "<p><em>Counts.</em></p>\n<table><thead><tr><th>paper</th><th>claims</th></tr></thead>"
        "<tbody><tr><td>A &amp; B</td><td>12</td></tr></tbody></table>"
    )
    (tmp_path / "notebooks").mkdir()
    notebook = {"cells": [{"outputs": [{"data": {"text/html": shown}}]}]}
    (tmp_path / "notebooks/counts.ipynb").write_text(json.dumps(notebook))
    monkeypatch.setattr(doc_sources, "ROOT", tmp_path)
    expected = [flat(str(doc_sources.table("counts", "Counts")))]
    text = flat("| paper | claims |\n|---|--:|\n| A & B |   12 |")
    assert not any(faults(text, expected))
    assert any(faults(text.replace("12", "21"), expected))
