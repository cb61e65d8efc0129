"""Is the change real, and is it a regression?"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled
from analysis.plots import compare as plots
from analysis.questions.display import Picture, Table
from analysis.questions.groups import Group, has
from analysis.questions.parameters import as_number, as_selection, selected
from analysis.questions.question import Question, usual_metrics
from analysis.questions.study import Study, open_study
from analysis.stats.compare import compare
from analysis.vocabulary import METRICS

_EXAMPLE = "handshake", "gso=off", "gso=on"


def shared_metric(baseline: pd.DataFrame, candidate: pd.DataFrame) -> str:
    """The request rate, or else the first metric that both have."""
    metrics = [*usual_metrics(baseline), "cpu_s_per_request", "memory_delta_kib", *METRICS]
    return next((m for m in metrics if has(baseline, m) and has(candidate, m)), metrics[0])


def is_selection(side: Any) -> bool:
    """Whether a side of a comparison chooses runs, as `gso=on` does, or is a path."""
    if isinstance(side, str):
        return not side or (("=" in side or side[0] == "{") and not Path(side).exists())
    return side is None or isinstance(side, Mapping)


class Compare(Question):
    """`result` is the candidate against the baseline.

    Each side is another study's path, or a selection from this study such as `gso=on`. An empty
    baseline is this whole study.
    """

    name = "compare"
    needs = "a candidate: a second study, or a selection from this one such as gso=on"

    def __init__(
        self,
        study: Study,
        baseline: Any = "",
        candidate: Any = "",
        y: str = "",
        tolerance: Any = 0.05,
        better: Any = "",
    ) -> None:
        super().__init__(study)
        if not (baseline or candidate) and study.path == bundled.study(_EXAMPLE[0]):
            baseline, candidate = _EXAMPLE[1:]
        if candidate:
            old, new = self._side(baseline), self._side(candidate)
            tolerance = as_number("tolerance", tolerance, least=0, below=1)
            y = y or shared_metric(old, new)
            self.result = compare(old, new, y, tolerance, better=better or None)
            self.groups = [Group({}, old), Group({}, new)]

    @staticmethod
    def home(data: Any, baseline: Any) -> Any:
        """The study to open: `data`, or else the baseline if that is a study of its own."""
        return data or ("" if is_selection(baseline) else baseline)

    def _side(self, side: Any) -> pd.DataFrame:
        if is_selection(side):
            return selected(self.study.runs, as_selection(side))
        other = open_study(side, **self.study.options, out=self.study.out)
        for suffix in ("csv", "md", "tex"):
            other.output(f"{self.name}.{suffix}")  # refuses to replace this input too
        return other.runs

    def _findings(self) -> Iterator[str]:
        yield self.result.sentence
        yield from self._doubts(self.result)

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        if self.groups:
            found = self.result
            whole = {"y": found.y, "overall": found.verdict, "warnings": "\n".join(found.warnings)}
            for row in found.table.rename(columns={"ratio": "estimate"}).to_dict("records"):
                yield {factor: row[factor] for factor in found.factors}, row | whole

    def figure(self) -> Picture | None:
        """Each cell's ratio, against the tolerance."""
        if not self.groups:
            return None
        caption = (
            "Candidate ÷ baseline in each cell. The 95% intervals hold for all cells together."
        )
        return self._shown("ratios", caption, plots.ratios(self.result))

    def cells(self) -> Table | None:
        """The numbers behind the figure."""
        rows = self.result.table if self.groups else []
        return self._table("Each cell's geometric means, and candidate ÷ baseline", rows)
