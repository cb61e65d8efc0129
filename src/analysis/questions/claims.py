"""Which of the papers' claims carry over to these runs?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from analysis import bundled, wording
from analysis.errors import DataError
from analysis.plots import claims as plots
from analysis.questions.display import Picture, Table, Text
from analysis.questions.published import Claim, paper_name, read_claims, read_conflicts
from analysis.questions.question import Question
from analysis.questions.roles import claimable
from analysis.questions.scoring import Score, score, select
from analysis.questions.study import Study, open_study
from analysis.stats.verdicts import CONTRADICTED, NOT_TESTED, VERDICTS

_SHOWN = (
    *("paper", "id", "section", "claim", "published", "estimate", "low", "high", "unit", "runs"),
    *("verdict", "reason"),
)
_COLUMNS = (
    *_SHOWN,
    *("study", "kind", "metric", "x", "where", "top", "bottom"),
    *("other_groups", "departure", "run_ids"),
)


def _bundled(name: str, out: Any) -> Study:
    """From its reduced table, which is all that a wheel has, and far quicker than raw files."""
    reduced = bundled.study(name) / "reduced.csv"
    return open_study(reduced if reduced.is_file() else "", out=out, example=name)


class Claims(Question):
    """Scores every claim on one study, or with a mapping, each on the study that it names."""

    name = "claims"
    needs = (
        "measured runs like those of a paper: what the plans `quick`, `thesis`, `servers`, `loss`, "
        "`stacks` and `persistence` record, or HTTP/2 and HTTP/3 over several file sizes or "
        "connection counts"
    )

    def __init__(
        self, study: Study | Mapping[str, Study], claims: Sequence[Claim] | None = None
    ) -> None:
        self._own = isinstance(study, Study)
        self.studies = {"": study} if isinstance(study, Study) else dict(study)
        super().__init__(next(iter(self.studies.values())))
        self.claims = list(read_claims() if claims is None else claims)
        self._runs = {name: claimable(found) for name, found in self.studies.items()}
        for claim in self.claims:  # one claim with runs shows that there is an answer
            try:
                self.groups = select(claim, self._runs_for(claim)).groups
                break
            except DataError:
                continue

    @classmethod
    def open(
        cls, data: Any = "", pattern: Any = "", select: Any = "", out: Any = "", **options: Any
    ) -> "Claims":
        """From a notebook's parameters. With no `data`, on the bundled studies."""
        if data not in ("", None):
            return cls(open_study(data, pattern, select, out, **options))
        if select:
            raise DataError("select needs one study; give data too, such as bundled:thesis")
        named = {claim.study for claim in read_claims()}
        return cls({name: _bundled(name, out) for name in bundled.studies() if name in named})

    def _runs_for(self, claim: Claim) -> pd.DataFrame:
        name = "" if self._own else claim.study
        if claim.kind and name not in self._runs:
            raise DataError(f"there is no study called {name}")
        return self._runs.get(name, pd.DataFrame())

    @cached_property
    def results(self) -> dict[Claim, list[Score] | str]:
        """For each claim its scores, the deciding one first, or else why it is not tested."""
        results: dict[Claim, list[Score] | str] = {}
        for claim in self.claims:
            try:
                results[claim] = score(claim, self._runs_for(claim))
            except DataError as error:
                text = str(error).rstrip(".")
                lead = "No runs fit" if claim.kind else "It cannot be tested"
                results[claim] = f"{lead}: {text}."
        return results

    def _scored(self) -> Iterator[tuple[Claim, list[Score]]]:
        return ((c, found) for c, found in self.results.items() if not isinstance(found, str))

    def table(self) -> pd.DataFrame:
        """One row per claim, tested or not."""
        rows = [self._row(claim, found) for claim, found in self.results.items()]
        table = pd.DataFrame(rows, columns=_COLUMNS)
        return table.astype(dict.fromkeys(("estimate", "low", "high"), float))

    def _row(self, claim: Claim, found: list[Score] | str) -> dict[str, Any]:
        row = vars(claim) | {"published": claim.stated}
        if self._own:  # a claim's departure is that of the bundled study
            place = self.study.path.resolve().name if self.study.path else ""
            row |= {"study": place, "departure": ""}
        if isinstance(found, str):
            return row | {"runs": 0, "verdict": NOT_TESTED, "reason": found}
        first, *others = found
        runs = first.group.runs
        folders = runs["run"].dropna().unique() if "run" in runs else ()
        differing = sum(other.verdict != first.verdict for other in others)
        aside = f" Another verdict holds in {differing} of its {len(found)} groups of runs."
        return (
            row
            | first.found._asdict()
            | first.filters
            | {"runs": len(runs), "metric": first.metric, "verdict": first.verdict}
            | {"reason": first.reason + aside * bool(differing)}
            | {"other_groups": "; ".join(f"{s.group.name}: {s.verdict}" for s in others)}
            | {"run_ids": " ".join(map(str, folders))}
        )

    def _findings(self) -> Iterator[str]:
        table = self.table()
        tested = table[table["verdict"] != NOT_TESTED]
        source = wording.listing(self.studies)
        source = "These measured runs" if self._own else f"The bundled studies {source}"
        yield (
            f"{source} test {len(tested)} of the {wording.count(len(table), 'claim')} of "
            f"{wording.count(table['paper'].nunique(), 'paper')}."
        )
        for paper, rows in table.groupby("paper", sort=False):
            counts = Counter(rows["verdict"])
            said = wording.listing(f"{counts[v]} {v}" for v in VERDICTS if counts[v])
            against = wording.listing(rows.loc[rows["verdict"] == CONTRADICTED, "id"], most=20)
            aside = f" The runs go against {against}." if against else ""
            yield f"{paper_name(str(paper))}: {said}.{aside}"
        if mixed := sum(len({s.verdict for s in found}) > 1 for _, found in self._scored()):
            yield (
                f"For {mixed} of the tested claims, another server or condition in the same study "
                "gives another verdict."
            )
        yield (
            "Another server or machine is another experiment. A verdict says whether a claim "
            "carries over to these runs, never that a paper was wrong. The 95% intervals are not "
            "adjusted for the number of claims, so about one in twenty misses its true value."
        )
        for name, study in list(self.studies.items())[1:]:  # `answer` gives those of the first
            yield from (f"{wording.WARNING}{name}: {text}" for text in study.warnings)

    def summary(self) -> Table:
        """The number of claims with each verdict, by paper. `.to_markdown()` suits a README."""
        table = self.table()
        parts = {paper_name(str(p)): rows for p, rows in table.groupby("paper", sort=False)}
        rows = [
            {"paper": name, "claims": len(some)}
            | {verdict: int((some["verdict"] == verdict).sum()) for verdict in VERDICTS}
            for name, some in (parts | {"All": table}).items()
        ]
        return self._kept(
            Table("Published claims by verdict on measured runs.", pd.DataFrame(rows))
        )

    def figure(self) -> Picture | None:
        """Each tested claim's interval against the band that would make it the same size."""
        parts: dict[str, list[plots.Mark]] = {}
        for claim, (first, *_) in self._scored():
            mark = plots.Mark(claim.id, claim.expected, first.found, first.verdict)
            parts.setdefault(paper_name(claim.paper), []).append(mark)
        if not parts:
            return None
        caption = "Measured effects with 95% intervals, against the published ones."
        return self._shown("effects", caption, plots.effects(parts))

    def _listed(self, caption: str, rows: pd.DataFrame) -> Table | None:
        if rows.empty:
            return None
        return self._kept(Table(caption, rows.assign(paper=rows["paper"].map(paper_name))))

    def tested(self) -> Table | None:
        """Each tested claim, with the published and the measured value."""
        rows = self.table().query("runs > 0")[list(_SHOWN)]
        return self._listed("Tested claims. Estimates and their 95% bounds are measured.", rows)

    def untested(self) -> Table | Text:
        """Each other claim, and what is missing."""
        rows = self.table().query("runs == 0")
        shown = ["paper", "id", "section", "claim", "published", "reason"]
        shown += [] if self._own else ["departure"]
        return self._listed("Claims that are not tested.", rows[shown]) or Text("All are tested.")

    def other_groups(self) -> Table | Text:
        """The servers and conditions whose verdict is not that of the claim's row."""
        rows = [
            {"paper": claim.paper, "id": claim.id, "published": claim.stated}
            | {"verdict in its row": first.verdict, "other group": other.group.name}
            | dict(zip(("estimate", "low", "high"), other.found, strict=False))
            | {"verdict there": other.verdict}
            for claim, (first, *others) in self._scored()
            for other in others
            if other.verdict != first.verdict
        ]
        caption = "Where another group of measured runs gives another verdict, with 95% intervals."
        return self._listed(caption, pd.DataFrame(rows)) or Text("No group gives another verdict.")

    def departures(self) -> Table | Text:
        """How the bundled studies differ from the papers' experiments."""
        rows = self.table().query("runs > 0 and departure != ''")
        ids = rows.groupby(["paper", "departure"], sort=False)["id"].agg(", ".join).reset_index()
        lacking = Text("How these runs differ from each paper's experiment is for you to state.")
        return self._listed("Departures from the papers.", ids) or lacking

    def conflicts(self) -> Table:
        """Where a paper's own numbers disagree with each other."""
        caption = "What a paper states, and what its other numbers imply (all published)."
        return self._kept(Table(caption, read_conflicts()))
