"""The runs from which each of the papers' figures can be drawn, and what they say of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.notes import refusal
from analysis.claims import verdicts
from analysis.claims.filters import matching, terms
from analysis.claims.published import (
    PaperFigure,
    claims_like,
    paper_name,
    printed_values,
    read_figures,
)
from analysis.claims.selection import STUDY, Evidence, narrowed
from analysis.design.cells import shared_levels, varies
from analysis.design.columns import GROUP, has
from analysis.errors import DataError
from analysis.notebook.groups import grouped
from analysis.notebook.study import Study
from analysis.topics.claims import claimable, open_for_papers, score_claims

_MOST_DRAWINGS = 4  # of one figure, from one study
_MOST_QUOTED = 2  # claims with one verdict
_COLUMNS = ["paper", "figure", "title", "study", GROUP, "runs", "verdict", "finding", "needs"]


@dataclass(frozen=True, repr=False, eq=False)
class Drawing:
    """What it takes to draw one of a paper's figures from one group of runs.

    Attributes
    ----------
    name : str
        A name for its files, such as `kutter-2022-5.1`.
    caption : str
        The paper, the figure's number there, and what it shows.
    runs : pandas.DataFrame
        The measured runs. Their `Group` says where they are from.
    printed : pandas.DataFrame
        The values that the paper prints of it, under the same columns.
    scores : pandas.DataFrame
        The paper's claims about it, as `score_claims` scores them on these runs.
    """

    name: str
    caption: str
    runs: pd.DataFrame
    printed: pd.DataFrame
    scores: pd.DataFrame

    @property
    def sentence(self) -> str:
        """Which of the claims agree with these runs, and which do not."""
        clauses = []
        for verdict in verdicts.ALL:
            scores = self.scores[self.scores["verdict"] == verdict]
            if len(scores):
                quoted = [_quoted(score) for score in scores.itertuples()]
                clauses.append(f"{verdict}: {wording.listing(quoted, _MOST_QUOTED)}")
        if not clauses:
            return ""
        text = "; ".join(clauses)
        if (self.scores["verdict"] == verdicts.NOT_TESTED).all():
            reason = self.scores["reason"].iloc[0].rstrip(".")
            text += f"; as for the first, {reason[0].lower()}{reason[1:]}"
        return f"{text[0].upper()}{text[1:]}."

    def __repr__(self) -> str:
        return self.caption


def _quoted(score: Any) -> str:
    """Return a claim in the paper's terms, with our estimate if there is one."""
    claim = f"“{score.claim.rstrip('.')}”"
    if pd.isna(score.estimate):
        return claim
    if score.unit == "gain":
        found = wording.change(score.estimate, score.low, score.high)
    else:
        unit = "" if score.unit == "ratio" else score.unit
        found = wording.interval(score.estimate, score.low, score.high, unit)
    measured = "a measured ratio of" if score.unit == "ratio" else "a measured"
    return f"{claim} by {measured} {found.replace(wording.INTERVAL, '')}"


def figure_runs(
    data: Any = "", pattern: Any = "", select: Any = "", out: Any = "", **options: Any
) -> tuple[Study, pd.DataFrame]:
    """Open a study, and return it with the runs from which the papers' figures can be drawn.

    Parameters
    ----------
    data, pattern, select, out, **options
        As for `claim_runs`. If `data` is empty, the bundled studies that a figure names are taken.

    Returns
    -------
    study : Study
    runs : pandas.DataFrame
        As `claim_runs` gives them.
    """
    named = {name for figure in read_figures() for name in figure.studies}
    return open_for_papers(named, data, pattern, select, out, **options)


def drawable_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if some figure can be drawn from them, and else a refusal."""
    evidence = Evidence(claimable(Study(runs)))
    if any(_fitting_groups(figure, evidence) for figure in read_figures()):
        return runs
    return refusal(runs, "No run fits a figure of the papers.")


def paper_figures(runs: pd.DataFrame) -> pd.DataFrame:
    """Find the runs for each figure of results in the five papers.

    Runs that differ in more than the figure shows are never pooled. Each such group gets a drawing
    of its own, up to four from one study.

    Parameters
    ----------
    runs : pandas.DataFrame
        As `figure_runs` returns them.

    Returns
    -------
    pandas.DataFrame
        A row for each `paper`, `figure` and `Group`, with its number of `runs`, the `finding` on
        the paper's claims about it, and a `Drawing` as `result`. A figure that cannot be drawn has
        one row, whose `verdict` is `not drawn` and which says what it `needs`.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": "h2", "connections": [100, 500] * 3})
    >>> runs = runs.assign(repetition=[1, 1, 2, 2, 3, 3], fds=[112, 512, 112, 514, 114, 512])
    >>> paper_figures(runs).query("runs > 0")[["paper", "figure"]].to_numpy().tolist()
    [['kutter-2022', '5.1']]
    """
    studies = {"": Evidence(runs)}
    if STUDY in runs:
        studies = {
            name: Evidence(own.dropna(axis=1, how="all")) for name, own in runs.groupby(STUDY)
        }
    rows = []
    for figure in read_figures():
        about = {"paper": figure.paper, "figure": figure.number, "title": figure.title}
        drawn = [about | row for row in _drawings(figure, studies)]
        rows += drawn or [about | {"runs": 0, "verdict": "not drawn", "needs": figure.needs}]
    return pd.DataFrame(rows, columns=[*_COLUMNS, "result"])


def _drawings(figure: PaperFigure, studies: dict[str, Evidence]) -> Iterator[dict[str, Any]]:
    names = [name for name in ["", *figure.studies] if name in studies]
    found = [(name, runs) for name in names for runs in _fitting_groups(figure, studies[name])]
    for number, (study, runs) in enumerate(found, start=1):
        name = f"{figure.paper}-{figure.number}"
        group = _described(runs, study)
        drawing = Drawing(
            name=name if number == 1 else f"{name}-{number}",
            caption=f"{paper_name(figure.paper)}, figure {figure.number}: {figure.title}",
            runs=runs.assign(**{GROUP: group}),
            printed=printed_values(figure),
            scores=_scores(figure, runs),
        )
        row = {"study": study, GROUP: group, "runs": len(runs), "verdict": "drawn"}
        yield row | {"finding": drawing.sentence, "result": drawing}


def _fitting_groups(figure: PaperFigure, evidence: Evidence) -> list[pd.DataFrame]:
    """Return each group of a study's runs that has what the figure shows, the largest first."""
    if not figure.recorded or evidence.origin != "measured":
        return []
    try:
        runs = evidence.runs.loc[narrowed(evidence, evidence.runs.index, figure.where, notes=[])]
    except DataError:
        return []
    recorded, varying = figure.recorded.split(), figure.varies.split()
    if not has(runs, *recorded) or not all(name in runs for name in varying):
        return []

    within = [name for name in [*varying, *figure.within.split()] if name in runs]
    runs = grouped(runs.dropna(subset=recorded), recorded[0], within, by=figure.follows)
    fitting = [
        group
        for _, group in runs.groupby(GROUP, observed=True)
        if all(varies(group[name]) for name in varying)
        and all(matching(group, *term).any() for term in terms(figure.some))
    ]
    preferred = [
        group
        for group in fitting
        if all(matching(group, *term).all() for term in terms(figure.prefer))
    ]
    return sorted(preferred or fitting, key=len, reverse=True)[:_MOST_DRAWINGS]


def _described(runs: pd.DataFrame, study: str) -> str:
    """Return a group's name, with its bundled study and with any throttle."""
    parts = [str(runs[GROUP].iloc[0])]
    cores = shared_levels(runs, ["server_cores"]).get("server_cores", 1)
    if cores < 1:
        parts.append(f"{cores:g} of a core")
    if study:
        parts.append(f"study {study}")
    return ", ".join(parts).removeprefix("all runs, ")


def _scores(figure: PaperFigure, runs: pd.DataFrame) -> pd.DataFrame:
    claims = [claim for ids in figure.claims.split() for claim in claims_like(figure.paper, ids)]
    own = runs.drop(columns=[GROUP, STUDY], errors="ignore")
    return score_claims(own, claims).drop_duplicates("id")
