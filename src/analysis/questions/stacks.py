"""How much of QUIC's lead is left once TCP is tuned, and once one round trip is taken off?"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from analysis import wording
from analysis.plots import gains as plots
from analysis.questions import papers
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, groups, has
from analysis.questions.loads import LoadQuestion
from analysis.questions.networks import RTT, by_network, network_of
from analysis.questions.parameters import level_in
from analysis.questions.roles import stack_role
from analysis.questions.study import Study
from analysis.readers.loads import VISUAL
from analysis.stats.factors import levels
from analysis.stats.flags import numbers
from analysis.stats.gains import difference, site_gains
from analysis.stats.over_sites import mean_of, over_sites
from analysis.stats.sample import origin_of, require_columns
from analysis.wording import WARNING

Pair = tuple[Any, Any]  # a candidate and its reference
_METRICS = ("first_paint_s", "largest_paint_s", *VISUAL, "page_load_s")
_MOST_STACKS = 8


class Stacks(LoadQuestion):
    """`results[group][candidate, reference]` has each site's gain on one network."""

    name = "stacks"
    needs = (
        "loads of one or more sites with two or more values of setup or protocol: HAR, Browsertime "
        "or curl files, or what the plan `stacks` records"
    )
    usual = ("speed_index_s", "page_load_s", "last_byte_s")

    def __init__(
        self, study: Study, y: str = "", by: str = "", reference: Any = "", rtt_ms: Any = ""
    ) -> None:
        super().__init__(study, y, rtt_ms=rtt_ms)
        require_columns(study.runs, [by] if by else [])
        self.results: dict[Group, dict[Pair, pd.DataFrame]] = {}
        loads = self.loads
        self.by = by or (
            "setup" if has(loads, "setup") and loads["setup"].nunique() > 1 else "protocol"
        )
        if loads.empty or (not by and has(loads, "file_size_kb") and not has(loads, "site")):
            return
        loads = loads.assign(site=loads.get("site", "unnamed site")).dropna(
            subset=["site", self.by]
        )
        self._over_quic = (loads["protocol"] == "h3").groupby(loads[self.by]).all()
        first = level_in(loads, self.by, reference) if reference != "" else None
        # The reference, then TCP before QUIC, so that each is set against the plainer ones.
        self.order = sorted(
            levels(loads[self.by]),
            key=lambda s: (s != first, self._over_quic[s], "stock" not in str(s).lower()),
        )
        if len(self.order) > _MOST_STACKS:
            self._refusals.append(f"{self.by} has over {_MOST_STACKS} values; select some of them.")
            return
        pairs = [(new, old) for old, new in itertools.combinations(self.order, 2)]
        for group in by_network(groups(loads, [self.by, "site"], self.y, self.by)):
            gains = {pair: site_gains(group.runs, self.y, self.by, *pair) for pair in pairs}
            if gains := {pair: table for pair, table in gains.items() if len(table)}:
                self.results[group] = gains
        self.groups = list(self.results)

    def _findings(self) -> Iterator[str]:
        yield (
            f"The mean gain in {wording.name(self.y)} over the sites, where a negative gain is "
            "faster, and the sites on which a difference is shown at a false discovery rate of 5%:"
        )
        for group, gains in itertools.islice(self.results.items(), 12):
            against_first = [pair for pair in gains if pair[1] == self.order[0]]
            last_on_others = [pair for pair in gains if pair[0] == self.order[-1]]
            chosen = dict.fromkeys([*against_first, *last_on_others])
            yield f"{group.title}: {'; '.join(self._worded(pair, gains[pair]) for pair in chosen)}."
        for row in self._remainders():
            if row["metric"] == "page_load_s":
                left = wording.interval(row["estimate"], row["low"], row["high"], "round trips")
                quic, tcp = (wording.level(row[role]) for role in (self.by, "against"))
                yield (
                    f"{row['network']}: with one round trip taken off its lead, the page load time "
                    f"of {quic} less that of {tcp} is {left}, on "
                    f"{wording.count(row['sites'], 'site')}."
                )
        tables = [table for gains in self.results.values() for table in gains.values()]
        if any((table["verdict"] == "not tested").any() for table in tables):
            yield f"{WARNING}A site with a single load of a stack cannot be tested; repeat it."
        if any(len(table) < 2 for table in tables):
            yield f"{WARNING}A gain on a single site, and its interval, say nothing of other sites."
        yield from self._shared_doubts()

    def _worded(self, pair: Pair, table: pd.DataFrame) -> str:
        row = self._summary(table)
        return (
            f"{' against '.join(map(wording.level, pair))} "
            f"{wording.bracketed(row['estimate'], row['low'], row['high'])}, faster on "
            f"{row['sites faster']} and slower on {row['sites slower']} of {row['sites']}"
        )

    def _summary(self, table: pd.DataFrame) -> dict[str, Any]:
        row = over_sites(table)
        good, bad = ("lower", "higher") if self.lower_is_better else ("higher", "lower")
        shown = row["low"] is not None and row["low"] * row["high"] > 0
        better = (row["estimate"] < 0) == self.lower_is_better
        return row | {
            "verdict": ("faster" if better else "slower") if shown else "not shown",
            "sites": len(table),
            "sites faster": int((table["verdict"] == good).sum()),
            "sites slower": int((table["verdict"] == bad).sum()),
        }

    def _pairs(self) -> Iterator[tuple[Group, dict[str, Any], pd.DataFrame]]:
        for group, gains in self.results.items():
            for (new, old), table in gains.items():
                yield group, {self.by: new, "against": old}, table

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, pair, table in self._pairs():
            facts = {"y": self.y, "origin": origin_of(group.runs)}
            yield group.factors | pair, self._summary(table) | facts

    def figure(self) -> Picture | None:
        """The distribution over sites of each stack's gain on the reference."""
        parts = {
            group.title: {new: t["gain"] for (new, old), t in gains.items() if old == self.order[0]}
            for group, gains in self.results.items()
        }
        if not (parts := {title: curves for title, curves in parts.items() if curves}):
            return None
        against = f"gain in {wording.name(self.y)} against {wording.level(self.order[0])}"
        caption = f"The share of sites up to each {against}."
        return self._picture("gains", caption, plots.distributions, parts, against)

    def gains(self) -> Table | None:
        """Each stack against each plainer one."""
        rows = [group.levels | pair | self._summary(table) for group, pair, table in self._pairs()]
        return self._table(f"Mean gain in {wording.name(self.y)}, with 95% intervals", rows)

    def sites(self) -> Table | None:
        """The test on each site."""
        rows = [
            group.levels | pair | row
            for group, pair, table in self._pairs()
            for row in table.to_dict("records")
        ]
        return self._table(
            f"Each site's gain in {wording.name(self.y)}, 95% interval and test", rows
        )

    def metrics(self) -> Table | None:
        """Whether the choice of metric changes the picture."""
        rows = [
            group.levels
            | pair
            | {
                wording.name(y): site_gains(group.runs, y, self.by, *pair.values())["gain"].mean()
                for y in dict.fromkeys([*_METRICS, self.y])
                if has(group.runs, y)
            }
            for group, pair, _ in self._pairs()
            if pair["against"] == self.order[0]
        ]
        return self._table("Mean gain in each metric", rows)

    def _tuned(self) -> Any:
        """The TCP stack that QUIC is held against: the one called tuned, or else the reference."""
        over_tcp = [stack for stack in self.order if not self._over_quic[stack]]
        return self._playing("tuned") or next(iter(over_tcp), None)

    def _playing(self, role: str) -> Any:
        """The stack in a role of the paper's, going by its protocol and its name."""
        return next((s for s in self.order if stack_role(s, self._over_quic[s]) == role), None)

    def _remainders(self, each_site: bool = False) -> Iterator[dict[str, Any]]:
        """QUIC less TCP plus one round trip, in round trips, on the sites that have one host."""
        quic, tcp = (self._playing("quic"), self._tuned()) if self.groups else (None, None)
        for group in self.groups:
            runs = group.runs[~(numbers(group.runs, "hosts_contacted") > 1)]
            rtt_s = group.runs[RTT].iloc[0] / 1e3
            early = (
                "first_visual_change_s" if has(runs, "first_visual_change_s") else "first_paint_s"
            )
            for y in (
                metric for metric in (early, "page_load_s") if rtt_s > 0 and has(runs, metric)
            ):
                found = {}
                for site, loads in runs.dropna(subset=[y]).groupby("site"):
                    new, old = (loads.loc[loads[self.by] == s, y] / rtt_s for s in (quic, tcp))
                    if len(new) and len(old):
                        found[site] = difference(new + 1, old)
                labels = group.levels | {"network": network_of(group), self.by: quic}
                labels |= {"against": tcp, "metric": y}
                if each_site:
                    for site, row in found.items():
                        yield labels | {"site": site} | row | {"ms": 1e3 * rtt_s * row["estimate"]}
                elif len(found) > 1:
                    yield (
                        labels
                        | mean_of(r["estimate"] for r in found.values())
                        | {"sites": len(found)}
                    )
                else:
                    yield from (labels | row | {"sites": 1} for row in found.values())

    def one_round_trip(self) -> Table | Text | None:
        """What is left of QUIC's lead once its shorter handshake is taken off."""
        caption = "QUIC less TCP plus one round trip, in round trips, with 95% intervals"
        lacking = Text(
            "This needs page loads over HTTP/3 and over TCP of a site with one host, and each "
            "network's round trip, from a column or the parameter rtt_ms."
        )
        table = self._table(caption, list(self._remainders(each_site=True)))
        return (table or lacking) if self.groups else None

    def beside_paper(self) -> Table:
        """The paper's mean gains, for networks and stacks that are named like its own."""

        def ours(claim: Any) -> Iterable[str]:
            alike = [g for g in self.groups if claim.network in network_of(g).lower()]
            for group in (group for group in alike if has(group.runs, claim.metric)):
                pair = self._playing(claim.candidate), self._playing(claim.reference)
                if len(table := site_gains(group.runs, claim.metric, self.by, *pair)):
                    name = f"{group.name}: " if len(alike) > 1 else ""
                    yield name + wording.bracketed(*over_sites(table).values())

        origin = origin_of(self.study.runs)
        return self._kept(papers.beside("wolsing-2019", "Wolsing et al", origin, ours))
