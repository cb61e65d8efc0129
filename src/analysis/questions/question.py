"""What every notebook's question does: answer, tabulate, draw, and say what it lacks."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from analysis import wording
from analysis.errors import DataError
from analysis.files import replacing
from analysis.plots.style import render
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, first_recorded, has, runs_of
from analysis.questions.study import Study
from analysis.runs.export import write_table
from analysis.stats.factors import levels, split, varying_factors
from analysis.stats.flags import flags
from analysis.stats.result import Result
from analysis.stats.sample import origin_of
from analysis.vocabulary import METRICS
from analysis.wording import WARNING

T = TypeVar("T")
RATES = ("requests_per_s", "connections_per_s", "goodput_mb_per_s")
TIMES = ("latency_mean_s", "latency_p50_s", "page_load_s")
_MOST_PANELS = 12
_ANSWER = ("estimate", "low", "high", "verdict")


class Question:
    """A subclass fits in `__init__`, keeping in `groups` those that gave an answer."""

    name: ClassVar[str]

    def __init__(self, study: Study) -> None:
        self.study = study
        self.groups: list[Group] = []
        self._refusals: list[str] = []
        self._tables: dict[str, Table] = {}

    @property
    def needs(self) -> str:
        """The runs that an answer takes."""
        raise NotImplementedError

    def _findings(self) -> Iterable[str]:
        """The paragraphs of the answer."""
        raise NotImplementedError

    def _rows(self) -> Iterable[tuple[Mapping[str, Any], Mapping[str, Any]]]:
        """Each answer's factors and values."""
        raise NotImplementedError

    def answer(self) -> Text:
        """The answer in words, or the runs that it would take. Writes `NAME.csv` to `out`."""
        if path := self.study.output(f"{self.name}.csv"):
            write_table(self.table(), path)
        found = list(self._findings()) if self.groups else [f"No answer. It needs {self.needs}."]
        refusals = self._refusals[:6]
        if more := len(self._refusals) - len(refusals):
            refusals.append(f"No answer for {more:,} more groups either.")
        return Text(*found, *(WARNING + text for text in refusals + self.study.warnings))

    def table(self) -> pd.DataFrame:
        """One row per answer: its factors, then `estimate`, `low`, `high`, `verdict`, and more."""
        rows = list(self._rows())
        factors = dict.fromkeys(itertools.chain.from_iterable(labels for labels, _ in rows))
        table = pd.DataFrame([{**values, **labels} for labels, values in rows])
        return table.reindex(columns=list(dict.fromkeys([*factors, *_ANSWER, *table.columns])))

    def flags(self) -> Table | Text | None:
        """The conditions in which runs were flagged."""
        if not self.groups:
            return None
        runs = runs_of(self.groups)
        raised = flags(runs)
        if not raised.any(axis=None):
            unknown = [
                column
                for column in ("client_limited", "udp_drops", "requests_failed")
                if column not in runs or runs[column].isna().all()
            ]
            blind = f" They do not record {wording.listing(unknown)}." if unknown else ""
            return Text(f"None of these {len(runs):,} runs is flagged.{blind}")
        kinds = raised.columns[raised.any()]
        rows = [
            labels | {"runs": len(cell)} | counts.to_dict()
            for labels, cell in split(runs, varying_factors(runs))
            if (counts := raised.loc[cell.index, kinds].sum()).any()
        ]
        return self._table("Flagged runs, which are kept in the answers", rows)

    def _attempt(self, name: str, estimate: Callable[..., T], *args: Any, **kw: Any) -> T | None:
        """The estimate, or None with a note of why these runs give none."""
        try:
            return estimate(*args, **kw)
        except DataError as error:
            self._refusals.append(f"No answer for {name}: {error}".rstrip(".") + ".")
            return None

    def _per_protocol(
        self, groups: Iterable[Group], estimate: Callable[..., T], *args: Any
    ) -> dict[Group, dict[str, T]]:
        """An estimate for each protocol of each group, leaving out those that give none."""
        fits: dict[Group, dict[str, T]] = {}
        for group in groups:
            for protocol in levels(group.runs["protocol"]):
                runs = group.runs[group.runs["protocol"] == protocol]
                name = f"{group.name}, {wording.level(protocol)}"
                if (fit := self._attempt(name, estimate, runs, *args)) is not None:
                    fits.setdefault(group, {})[protocol] = fit
        return fits

    def _doubts(self, result: Result, about: str = "") -> list[str]:
        """A result's warnings as paragraphs, but for the study's, which `answer` gives once."""
        lead = f"{WARNING}{about}: " if about else WARNING
        return [lead + text for text in result.warnings if text not in self._study_warnings]

    @functools.cached_property
    def _study_warnings(self) -> list[str]:
        return self.study.warnings

    def _table(self, caption: str, rows: Any) -> Table | None:
        frame = pd.DataFrame(rows)
        if frame.empty:
            return None
        return self._kept(Table(f"{caption} ({origin_of(self.study.runs)}).", frame))

    def _kept(self, table: Table) -> Table:
        """The table for the notebook. Adds it to `NAME.md` and `NAME.tex` in `out`."""
        self._tables[table.caption] = table
        for suffix, convert in (("md", Table.to_markdown), ("tex", Table.to_latex)):
            if path := self.study.output(f"{self.name}.{suffix}"):
                with replacing(path) as scratch:
                    text = "\n\n".join(map(convert, self._tables.values()))
                    scratch.write_text(f"{text}\n", encoding="utf-8")
        return table

    def _picture(
        self,
        key: str,
        caption: str,
        draw: Callable[..., Figure],
        parts: Mapping[str, T],
        *args: Any,
    ) -> Picture | None:
        """Draw a panel or a row of panels for each of `parts`."""
        if not parts:
            return None
        figure = draw(dict(itertools.islice(parts.items(), _MOST_PANELS)), *args)
        if len(parts) > _MOST_PANELS:
            cut = f"The first {_MOST_PANELS} of {len(parts)} groups; use select for the others."
            figure.supxlabel(cut, fontsize=8)
            caption += f" {cut}"
        return self._shown(key, caption, figure)

    def _shown(self, key: str, caption: str, figure: Figure) -> Picture:
        """The figure for the notebook. Writes `NAME-KEY.pdf` and `.png` to `out`."""
        for kind in ("pdf", "png"):
            if path := self.study.output(f"{self.name}-{key}.{kind}"):
                with replacing(path) as scratch:
                    scratch.write_bytes(render(figure, kind))
        return Picture(caption, render(figure, "png", dpi=150))


def usual_metrics(runs: pd.DataFrame) -> tuple[str, ...]:
    """In order of preference. A site that the testbed loaded counts whole, not by request."""
    whole = ("last_byte_s",) if has(runs, "site_kind") else ()
    return (*whole, *RATES, *TIMES)


def usual_metric(runs: pd.DataFrame) -> str:
    """The metric to analyse where none is named."""
    return first_recorded(runs, (*usual_metrics(runs), "memory_delta_kib", *METRICS))


def bounds(result: Any) -> dict[str, Any]:
    """A result's estimate and interval as table cells."""
    return {"estimate": result.estimate, "low": result.low, "high": result.high}
