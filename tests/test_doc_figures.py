"""The numbers in the README and the results are those of the notebooks' CSV files.

doc_figures.py names their sources. docs/performance.md has timings, which `make bench` takes anew.
"""

import re
from functools import cache

import pandas as pd
import pytest

from doc_figures import PAGES, PROTOCOLS, ROOT, SERVERS, rows

NUMBER = r"[-+]?\d+(?:,\d{3})*(?:\.\d+)*"
# Digits that are no figure: link targets, names such as h2load, papers, and the level of intervals.
NAMES = (
    r"\]\([^)\s]*\)|HTTP/(?:1\.[01]|2|3)\b|RSA-\d{4}\b|headline-\d\b|95% interval"
    r"|(?:Kutter|Krah|Sochor|Crovella|et al\.) (?:19|20)\d\d\b|\b[A-Za-z]\w*"
)


def page(name):
    return " ".join((ROOT / name).read_text(encoding="utf-8").split())


def numbers(text):
    return [found for found in re.finditer(f"{NAMES}|({NUMBER})", text) if found[1]]


def values(source):
    if isinstance(source, pd.DataFrame):
        return source.rename(columns={"ratio": "estimate"})[["estimate", "low", "high"]].stack()
    return source if isinstance(source, pd.Series) else [source]


@cache
def entries(name):
    found = (entry for section in PAGES[name] for entry in section())
    return [(words, [v for source in rest for v in values(source)]) for words, *rest in found]


def agrees(printed, value):
    """A number is right if it is the value, rounded to the decimals that it shows."""
    if isinstance(value, str):
        return printed == value
    return float(printed.replace(",", "")) == round(value, len(printed.partition(".")[2]))


def faults(text, expected):
    """Each entry whose words are missing, or are followed by other numbers than its values."""
    end, before, due = 0, "the top", []
    for words, wanted in [*expected, ("\0", [])]:
        if (start := f"{text}\0".find(words, end)) < 0:
            yield f"{words!r} should stand after {before!r}"
            return
        printed = [found[1] for found in numbers(text[end:start])]
        if len(printed) != len(due) or not all(map(agrees, printed, due)):
            yield f"after {before!r} the page has {printed}, and its sources {list(map(str, due))}"
        end, before, due = start + len(words), words, wanted


@pytest.mark.acceptance
@pytest.mark.parametrize("name", PAGES)
def test_every_number_is_what_its_source_gives(name):
    assert list(faults(page(name), entries(name))) == []


@pytest.mark.acceptance
@pytest.mark.parametrize("name", PAGES)
def test_a_change_to_any_number_or_source_is_found(name):
    text, expected = page(name), entries(name)
    assert any(faults(f"{text} HTTP/3 is 12% faster.", expected))
    for found in numbers(text):
        changed = found[1][:-1] + str((int(found[1][-1]) + 1) % 10)
        assert any(faults(text[: found.start()] + changed + text[found.end() :], expected)), found
    for at, (words, (first, *rest)) in enumerate(expected):
        moved = (words, [first + ("1" if isinstance(first, str) else 1), *rest])
        assert any(faults(text, [*expected[:at], moved, *expected[at + 1 :]])), words


def test_the_rates_that_the_client_limited_have_a_star():
    row = r"\| (?:New|Requests)[^|]+\|[^|]+" + r"\|([^|]+)" * len(SERVERS)
    cells = re.findall(row, page("docs/results.md"))
    tables = {"proxygen": "data/proxygen-whole/reduced.csv"}
    limited = [
        rows(
            tables.get(server, "data/thesis/reduced.csv"), scenario, protocol, server
        ).client_limited.mean()
        > 0.5
        for scenario in ("concurrency", "requests")
        for protocol in PROTOCOLS
        for server in SERVERS
    ]
    assert ["*" in cell for row in cells for cell in row] == limited


def test_an_interval_stands_once_and_only_in_the_results():
    for path in ROOT.glob("docs/*.md"):
        found = re.findall(rf"{NUMBER}[^\d(|]*\({NUMBER} to {NUMBER}\)", page(path))
        assert len(found) == len(set(found)) * (path.name == "results.md"), path.name
