"""The papers' claims, figures and conflicting numbers, read from `data/published`."""

import csv
import functools
from collections.abc import Iterator
from dataclasses import fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from analysis import bundled, wording
from analysis.claims.arithmetic import evaluate
from analysis.claims.claim import Claim, validate
from analysis.claims.filters import matching, terms
from analysis.errors import DataError

PUBLISHED = bundled.ROOT / "data" / "published"
_CLAIM_COLUMNS = {field.name for field in fields(Claim)} - {"paper"}


class _Row(NamedTuple):
    """A row of a paper's file, and where it stands."""

    path: Path
    line: int
    cells: dict[str, str]

    @property
    def paper(self) -> str:
        return self.path.parent.name


class PaperFigure(NamedTuple):
    """A row of a paper's `figures.csv`. data/published/README.md explains the columns."""

    paper: str
    number: str
    title: str
    study: str
    where: str
    recorded: str
    varies: str
    within: str
    follows: str
    some: str
    prefer: str
    printed: str
    claims: str
    needs: str

    @property
    def studies(self) -> list[str]:
        """The bundled studies from which it is drawn."""
        return self.study.split("|") if self.study else []


def paper_name(folder: str) -> str:
    """Return `Balej and Sochor 2024` for `balej-sochor-2024`."""
    *authors, year = folder.split("-")
    names = " and ".join(author.title() for author in authors)
    return f"{names} {year}".strip()


@functools.cache
def read_claims(root: Path = PUBLISHED) -> list[Claim]:
    """Return every paper's claims. A row that cannot be scored raises, and names its line."""
    claims: dict[tuple[str, str], Claim] = {}
    for row in _rows(root, "claims.csv"):
        try:
            claim = _claim_in(row)
        except DataError as error:
            raise DataError(error.cause, row.path, row.line) from error
        if (claim.paper, claim.id) in claims:
            raise DataError(f"the id {claim.id} is used twice", row.path, row.line)
        claims[claim.paper, claim.id] = claim
    return list(claims.values())


def claims_like(paper: str, ids: str) -> list[Claim]:
    """Return a paper's claims whose ids fit one of some patterns, which spaces part."""
    claims = [
        claim
        for claim in read_claims()
        if claim.paper == paper and any(fnmatchcase(claim.id, pattern) for pattern in ids.split())
    ]
    if not claims:
        raise DataError(f"no claim of {paper!r} has an id like {ids!r}")
    return claims


def read_figures() -> list[PaperFigure]:
    """Return every paper's figures of results."""
    return [PaperFigure(row.paper, **row.cells) for row in _rows(PUBLISHED, "figures.csv")]


def printed_values(figure: PaperFigure) -> pd.DataFrame:
    """Return the rows of a paper's `runs.csv` that belong to a figure."""
    if not figure.printed:
        return pd.DataFrame()
    rows = pd.read_csv(PUBLISHED / figure.paper / "runs.csv")
    for term in terms(figure.printed):
        rows = rows[matching(rows, *term)]
    return rows


def _claim_in(row: _Row) -> Claim:
    unknown = sorted(row.cells.keys() - _CLAIM_COLUMNS)
    if unknown:
        raise DataError(f"unknown column {wording.listing(unknown)}")
    claim = Claim(row.paper, **row.cells)
    validate(claim)
    return claim


def read_conflicts(root: Path = PUBLISHED) -> pd.DataFrame:
    """Return the figures of a paper that disagree with what its other figures imply.

    Parameters
    ----------
    root : pathlib.Path, optional
        A folder with a folder for each paper, which may hold a `conflicts.csv`. By default, the
        bundled `data/published`.

    Returns
    -------
    pandas.DataFrame
        A row for each conflict, with its `paper`, `section` and `subject`, the `stated` value, the
        `implied` one, the arithmetic that this comes `from`, how far they are `apart, %` of the
        stated one, a `note`, and the `origin`, which is `published`.

    Examples
    --------
    >>> conflicts = read_conflicts().set_index("from")
    >>> print(conflicts.loc["107932/44560", "implied"].round(2))
    2.42
    """
    conflicts = []
    for row in _rows(root, "conflicts.csv"):
        stated = float(evaluate(row.cells["stated"]))
        implied = float(evaluate(row.cells["implied"]))
        conflicts.append(
            {
                "paper": paper_name(row.paper),
                "section": row.cells["section"],
                "subject": row.cells["subject"],
                "stated": stated,
                "implied": implied,
                "from": row.cells["implied"],
                "apart, %": 100 * (implied / stated - 1),
                "note": row.cells.get("note", ""),
                "origin": "published",
            }
        )
    return pd.DataFrame(conflicts)


def _rows(root: Path, name: str) -> Iterator[_Row]:
    """Yield the rows of each paper's file of that name."""
    for path in sorted(root.glob(f"*/{name}")):
        with path.open(encoding="utf-8", newline="") as file:
            reader = csv.DictReader(file, restval="")
            for cells in reader:
                if reader.restkey in cells:
                    raise DataError("the row has more cells than the header", path, reader.line_num)
                stripped = {column: text.strip() for column, text in cells.items()}
                yield _Row(path, reader.line_num, stripped)
