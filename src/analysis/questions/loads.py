"""What the questions about page loads share: a row per load, each with its network."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.questions.display import Text
from analysis.questions.groups import runs_of, with_protocol
from analysis.questions.networks import with_networks
from analysis.questions.parameters import as_hosts
from analysis.questions.question import Question
from analysis.questions.study import Study
from analysis.readers.loads import BROWSER_RATES, NO_CLOCK, PER_LOAD
from analysis.stats.direction import better_direction
from analysis.stats.factors import cell_numbers, design_factors
from analysis.stats.flags import failed, name_runs, numbers
from analysis.stats.sample import require_columns, take_sample
from analysis.vocabulary import METRICS
from analysis.wording import WARNING

_ENOUGH_RUNS = 3
# A reader's warning with one of these is about rates, which no answer here uses.
_ABOUT_RATES = (BROWSER_RATES, NO_CLOCK, "goodput is unknown", "lowers the rates")


class LoadQuestion(Question):
    """`loads` has a row for each load with a value of `y`, and always a `network`."""

    usual: ClassVar[tuple[str, ...]] = ("last_byte_s", "page_load_s")

    def __init__(self, study: Study, y: str = "", hosts: Any = "", **link: Any) -> None:
        super().__init__(study)
        require_columns(study.runs, [y] if y else [])
        self._notes: list[str] = []
        runs = study.runs[~failed(study.runs)]
        runs.attrs = {}
        self.y = y or _shared_metric(runs, self.usual)
        self.lower_is_better = better_direction(self.y) != "higher"
        usable = numbers(runs, self.y) > 0
        if usable.any() and not usable.all():
            self._notes.append(
                f"Left out: {wording.count(int((~usable).sum()), 'run')} with no "
                f"{wording.name(self.y)} ({name_runs(runs[~usable])}). A file of curl's gives "
                "one only if all its transfers fetch the same thing."
            )
        self.loads = with_protocol(runs[usable])
        if usable.any():
            self.loads = with_networks(
                self._each_load(self.loads, as_hosts(hosts)), self.y, link, self._notes
            )

    def answer(self) -> Text:
        if not self.groups:  # what was left out may be why
            self._refusals = list(dict.fromkeys([*self._notes, *self._refusals]))
        return super().answer()

    def _each_load(self, runs: pd.DataFrame, hosts: Sequence[str]) -> pd.DataFrame:
        """A run stays one value, its loads' median, unless there are too few runs to go by."""
        repeats = pd.Series(cell_numbers(runs, design_factors(runs, self.y))).value_counts()
        several = (numbers(runs, "loads_in_run") > 1).any() and self.y in PER_LOAD
        raw = None if "reduced_by" in runs or not (hosts or several) else self.study.raw
        apart = bool(raw and several and repeats.median() < _ENOUGH_RUNS)
        if hosts and not raw:
            raise DataError("hosts needs the HAR files themselves, and this study is only a table")
        if raw and (hosts or apart):
            rows = []
            for row, run in zip(runs.index, runs.to_dict("records"), strict=True):
                loads = pd.DataFrame(raw.loads(row, hosts), columns=[*PER_LOAD, "protocol"])
                rows += _apart(run, loads) if apart and len(loads) > 1 else [_as_one(run, loads)]
            runs = pd.DataFrame(rows)
            if not (kept := numbers(runs, self.y) > 0).all():
                lacking = f"no {wording.name(self.y)}" + " from those hosts" * bool(hosts)
                if not kept.any():
                    raise DataError(f"the loads have {lacking}")
                self._notes.append(
                    f"Left out: {wording.count(int((~kept).sum()), 'load')} with {lacking}."
                )
            runs = runs[kept]
        if apart:
            runs = runs.drop(columns="repetition", errors="ignore")
            self._notes.append(
                "Each load in a file counts as a repetition. They were taken one after another, so "
                "a change of the network or machine between files would pass for an effect."
            )
        if "warnings" in runs:
            runs = runs.assign(warnings=runs["warnings"].map(_without_rates, "ignore"))
        return runs

    def _shared_doubts(self) -> Iterator[str]:
        """What concerns the loads as a whole, once."""
        runs = runs_of(self.groups)
        if "site_kind" in runs and runs["site_kind"].astype(str).str.startswith("generated").any():
            yield "The pages were generated from a seed; they are no copies of real sites."
        doubts = list(self._notes)
        for rows in self._experiments():
            cell = design_factors(rows, self.y)
            doubts += take_sample(rows, self.y, cell, unset_is_level=True).warnings
        yield from (WARNING + t for t in dict.fromkeys(doubts) if t not in self._study_warnings)

    def _experiments(self) -> Iterator[pd.DataFrame]:
        """The sets of runs whose health is checked together."""
        yield runs_of(self.groups)


def _shared_metric(runs: pd.DataFrame, usual: Sequence[str]) -> str:
    """The first of those that most runs have."""
    return max(usual, key=lambda metric: numbers(runs, metric).count())


def _as_one(run: dict[str, Any], loads: pd.DataFrame) -> dict[str, Any]:
    values = loads[list(PER_LOAD)].astype(float)
    known = {name: column.median() for name, column in values.items() if column.count()}
    return run | {"last_byte_s": None} | known if len(loads) else run


def _apart(run: dict[str, Any], loads: pd.DataFrame) -> list[dict[str, Any]]:
    """What was recorded of the whole run cannot be shared out, and is left blank."""
    blank = run | dict.fromkeys(METRICS.keys() - {"requests_failed"}, float("nan"))
    rows = []
    for load in loads.to_dict("records"):
        seen = load.pop("protocol") or run["protocol_seen"]
        label = seen if run["protocol"] == "mixed" else run["protocol"]
        rows.append(blank | load | {"protocol": label, "protocol_seen": seen})
    return rows


def _without_rates(warnings: str) -> str | None:
    kept = [line for line in warnings.split("\n") if not any(w in line for w in _ABOUT_RATES)]
    return "\n".join(kept) or None
