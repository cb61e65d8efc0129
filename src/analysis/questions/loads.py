"""What the questions about page loads share: a row per load, each with its network."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.questions.groups import Group, has, with_protocol
from analysis.questions.parameters import as_hosts, as_numbers_by_name, level_in
from analysis.questions.question import Question
from analysis.questions.study import Study
from analysis.readers.loads import BROWSER_RATES, NO_CLOCK, PER_LOAD
from analysis.stats.direction import better_direction
from analysis.stats.factors import cell_numbers, design_factors, differs_within, levels
from analysis.stats.flags import failed, name_runs, numbers
from analysis.stats.sample import require_columns, take_sample
from analysis.vocabulary import METRICS
from analysis.wording import WARNING

RTT, RATE, LOSS = "link_rtt_ms", "link_down_mbit_per_s", "link_loss_percent"
# A user's column or parameter of the first name gives the second, and is worded as the third.
_OWN = (("rtt_ms", RTT, "{} ms"), ("loss_percent", LOSS, "{}% loss"))
UNNAMED = "unnamed network"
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
            self.loads = self._with_networks(self._each_load(self.loads, as_hosts(hosts)), link)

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

    def _with_networks(self, runs: pd.DataFrame, given: Mapping[str, Any]) -> pd.DataFrame:
        runs = runs.assign(**{fact: numbers(runs, fact) for fact in (RTT, RATE, LOSS)})
        for own, fact, spelt in _OWN:
            if not has(runs, own):
                continue
            values = numbers(runs, own)
            if (wrong := runs[own].notna() & ~(values >= 0)).any():
                self._notes.append(f"{own} should be a number, not {runs.loc[wrong, own].iloc[0]}.")
                continue
            names = values.map(wording.level).map(spelt.format)
            if not has(runs, "network"):
                runs["network"] = names
            elif differs_within(runs, own, ["network"]):
                runs["network"] = runs["network"].map(wording.level) + ", " + names
            runs = runs.assign(**{fact: runs[fact].fillna(values)}).drop(columns=own)
        if not has(runs, "network"):
            runs["network"] = UNNAMED
        for own, fact, _ in _OWN:
            for name, value in as_numbers_by_name(own, given.get(own)).items():
                chosen = runs["network"] == level_in(runs, "network", name) if name else runs.index
                runs.loc[chosen, fact] = value
        return runs.assign(network=runs["network"].map(wording.level))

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


def runs_of(found: Sequence[Group]) -> pd.DataFrame:
    """The runs of several groups, in the study's order."""
    return pd.concat(group.runs for group in found).sort_index()


def networks_in_order(runs: pd.DataFrame) -> list[str]:
    """From the best to the worst, as far as their delay, loss and rate are known."""
    links = runs.groupby("network")[[RTT, LOSS, RATE]].first().loc[levels(runs["network"])]
    links[RATE] = 1 / links[RATE]
    return list(links.fillna(0).sort_values([RTT, LOSS, RATE], kind="stable").index)


def by_network(found: Sequence[Group]) -> list[Group]:
    """Groups of one network each, in the order of their networks."""
    order = networks_in_order(runs_of(found)) if found else []
    return sorted(found, key=lambda group: order.index(network_of(group)))


def network_of(group: Group) -> str:
    """The network of a group that has one."""
    return str(group.runs["network"].iloc[0])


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
