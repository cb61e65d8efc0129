"""Which server and protocol load fastest on each network, and which places are distinct?"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from analysis import wording
from analysis.plots import ranking as plots
from analysis.questions import papers
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, groups, has, runs_of
from analysis.questions.loads import LoadQuestion
from analysis.questions.networks import RTT, UNNAMED, by_network, network_of
from analysis.questions.study import Study
from analysis.readers.loads import PHASES
from analysis.stats.factors import levels, split
from analysis.stats.ranking import LEAST_FOR_INTERVAL, Ranking, rank
from analysis.stats.sample import origin_of
from analysis.wording import WARNING

_WHO = ["server", "protocol"]
_POOR_FROM_MS = 50  # between the paper's home network and its café
_MOST_PANELS = 30


def _name(server: Any, protocol: Any) -> str:
    return " ".join(wording.level(part) for part in (server, protocol) if part != "unlabelled")


class Servers(LoadQuestion):
    """`results[group]` ranks the servers and protocols for one network and content."""

    name = "servers"
    needs = (
        "loads of the same page or file from two or more servers or protocols: HAR, Browsertime "
        "or curl files, or what the plan `servers` records"
    )

    def __init__(self, study: Study, y: str = "", hosts: Any = "") -> None:
        super().__init__(study, y, hosts)
        self.results: dict[Group, Ranking] = {}
        if self.loads.empty:
            return
        loads = self.loads.assign(server=self.loads.get("server", "unlabelled"))
        loads["server"] = loads["server"].fillna("unlabelled")
        for group in by_network(groups(loads, _WHO, self.y, by="")):
            if len(samples := dict(self._contenders(group))) > 1:
                values = {name: rows[self.y] for name, rows in samples.items()}
                self.results[group] = rank(values, self.lower_is_better)
        self.groups = list(self.results)

    @staticmethod
    def _contenders(group: Group) -> Iterator[tuple[str, pd.DataFrame]]:
        return ((_name(*who.values()), rows) for who, rows in split(group.runs, _WHO))

    @staticmethod
    def _content(group: Group) -> str:
        """What sets a group apart, but for its network."""
        rest = {name: value for name, value in group.levels.items() if name != "network"}
        if len(rest) > 1:
            rest.pop("scenario", None)
        return wording.condition(rest)

    def _findings(self) -> Iterator[str]:
        loads = runs_of(self.groups)
        yield (
            f"By the median {wording.name(self.y)} of {len(loads):,} {origin_of(loads)} loads, in "
            f"{wording.count(len(self.groups), 'condition')}:"
        )
        for network, some in itertools.islice(itertools.groupby(self.groups, network_of), 12):
            firsts = [
                f"{content}: {self._first(group)}"
                if (content := self._content(group))
                else self._first(group)
                for group in itertools.islice(some, 6)
            ]
            where = "" if network == UNNAMED else f"On {network}, "
            yield f"{where}{'; '.join(firsts)}."
        if len(self.groups) > 1:
            yield from (f"{duel}." for f in _WHO for duel in self._duels(f, self.groups))
        if min(found.places["n"].min() for found in self.results.values()) < LEAST_FOR_INTERVAL:
            yield f"{WARNING}A median of fewer than {LEAST_FOR_INTERVAL} loads has no 95% interval."
        if not all(found.can_tell for found in self.results.values()):
            yield f"{WARNING}Some have too few loads to be told apart at all; take 10 of each."
        yield from self._shared_doubts()

    def _first(self, group: Group) -> str:
        places, pairs, _ = self.results[group]
        leaders = places.index[places["best"] == 1]
        if len(leaders) == len(places):
            return "no places are told apart"
        if len(leaders) > 1:
            return f"first place is open among {wording.listing(leaders)}"
        gap = abs(pairs["ratio"].iloc[0] - 1)
        return f"{leaders[0]} is first, with the next {wording.number(100 * gap, 2)}% behind"

    def _duels(self, factor: str, among: Iterable[Group]) -> Iterator[str]:
        """How often each level of `factor` is shown ahead of another, with the rest alike."""
        other = next(name for name in _WHO if name != factor)
        wins: dict[tuple[Any, Any, Any], list[Any]] = {}
        for group in among:
            pairs = self.results[group].pairs.query("distinct")
            shown = set(zip(pairs["ahead"], pairs["behind"], strict=True))
            for fixed, rows in group.runs.groupby(other):
                for a, b in itertools.combinations(levels(rows[factor]), 2):
                    one, two = (_name(**{factor: level, other: fixed}) for level in (a, b))
                    winner = a if (one, two) in shown else b if (two, one) in shown else None
                    wins.setdefault((fixed, a, b), []).append(winner)
        for (fixed, a, b), winners in itertools.islice(wins.items(), 12):
            where = "" if fixed == "unlabelled" else f"{wording.level(fixed)}: "
            yield (
                f"{where}{wording.level(a)} is shown ahead in {winners.count(a)} of "
                f"{len(winners)} conditions and {wording.level(b)} in {winners.count(b)}"
            )

    def _places(self) -> Iterator[tuple[Group, dict[str, Any], dict[str, Any]]]:
        for group, found in self.results.items():
            who = {_name(*names.values()): names for names, _ in split(group.runs, _WHO)}
            for name, row in zip(found.places.index, found.places.to_dict("records"), strict=True):
                best, worst = row.pop("best"), row.pop("worst")
                place = f"place {best}" if best == worst else f"place {best} to {worst}"
                yield group, who[name], row | {"verdict": place}

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, who, values in self._places():
            yield group.factors | who, values | {"y": self.y, "origin": origin_of(group.runs)}

    def _panels(self, among: Iterable[Group]) -> dict[str, Group]:
        titled = {"\n".join(filter(None, (network_of(g), self._content(g)))): g for g in among}
        return dict(itertools.islice(titled.items(), _MOST_PANELS))

    def figure(self) -> Picture | None:
        """Every load, and each median with its interval and place."""
        if not self.groups:
            return None
        panels = {
            title: (dict(self._contenders(group)), self.results[group].places)
            for title, group in self._panels(self.groups).items()
        }
        caption = f"Medians with 95% intervals in {len(panels)} of {len(self.groups)} conditions."
        return self._shown("medians", caption, plots.medians(panels, self.y, origin_of(self.loads)))

    def ranking(self) -> Table | None:
        """Each median, and the places that the data allow it."""
        rows = [group.levels | who | values for group, who, values in self._places()]
        unit = wording.unit(self.y)
        return self._table(f"Median {wording.name(self.y)} in {unit}, with 95% intervals", rows)

    def _phases(self, group: Group) -> pd.DataFrame:
        return pd.DataFrame(
            {n: rows[list(PHASES)].median() for n, rows in self._contenders(group)}
        ).T

    def phases_figure(self) -> Picture | Text | None:
        """Where the time goes."""
        if not (timed := [group for group in self.groups if has(group.runs, *PHASES)]):
            lacking = (
                "These files give no phases; have curl write time_connect and its other timers."
            )
            return Text(lacking) if self.groups else None
        panels = {title: self._phases(group) for title, group in self._panels(timed).items()}
        figure = plots.phases(panels, origin_of(self.loads))
        return self._shown("phases", "The median of each phase of a load.", figure)

    def phases(self) -> Table | None:
        """The numbers behind that figure."""
        rows = [
            group.levels | {"who": name} | (1e3 * medians).rename(wording.name).to_dict()
            for group in self.groups
            if has(group.runs, *PHASES)
            for name, medians in self._phases(group).iterrows()
        ]
        return self._table("The median of each phase in ms", rows)

    def beside_paper(self) -> Table:
        """The paper's rankings, and this study's on good and on poor networks."""

        def ours(claim: Any) -> Iterable[str]:
            rtts = {group: group.runs[RTT].iloc[0] for group in self.groups}
            good = [group for group, rtt in rtts.items() if rtt < _POOR_FROM_MS]
            poor = [group for group, rtt in rtts.items() if rtt >= _POOR_FROM_MS]
            among = {"good": good, "poor": poor}.get(claim.networks, [])
            return self._duels(claim.factor, among)

        credit = f"Balej and Sochor; a poor network has a round trip of {_POOR_FROM_MS} ms or more"
        return self._kept(
            papers.beside("balej-sochor-2024", credit, origin_of(self.study.runs), ours)
        )
