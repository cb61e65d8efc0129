"""What does packet loss do to each protocol, and from which rate does HTTP/3 lead?"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from analysis import wording
from analysis.plots import loss as plots
from analysis.questions import papers
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group, groups, has, runs_of
from analysis.questions.loads import LoadQuestion
from analysis.questions.networks import LOSS, RATE, RTT, networks_in_order
from analysis.questions.parameters import as_selection, as_switch
from analysis.questions.study import Study
from analysis.stats.factors import levels, split
from analysis.stats.flags import numbers
from analysis.stats.gains import difference
from analysis.stats.means import cell_means
from analysis.stats.overtaking import Overtaking, overtaking, within_fences
from analysis.stats.ratios import pairwise_ratios, ratio_of
from analysis.stats.result import ALPHA
from analysis.stats.sample import origin_of

_CELL = ["network", "protocol"]
_COSTS = ("server_cpu_s", "wire_down_bytes", "wire_up_bytes")
_RULES = ("all loads", "without outliers")
_PAIR = ("h2", "h3")


class Loss(LoadQuestion):
    """`pages` compare protocols over networks; `pushed` and `moved` are the two side questions."""

    name = "loss"
    needs = (
        "loads of one page over two or more protocols on two or more networks: HAR, Browsertime "
        "or curl files with a network or a loss_percent, or what the plan `loss` records"
    )

    def __init__(self, study: Study, y: str = "", hosts: Any = "", loss_percent: Any = "") -> None:
        super().__init__(study, y, hosts, loss_percent=loss_percent)
        self.pages: list[Group] = []
        self.pushed: list[Group] = []
        self.moved: list[Group] = []
        self.results: dict[tuple[Group, str], Overtaking] = {}
        if self.loads.empty:
            return
        self.pushed, self.moved = self._switched("push"), self._switched("address_change")
        aside = [row for group in (*self.pushed, *self.moved) for row in group.runs.index]
        self.pages = [
            group
            for group in groups(self.loads.drop(index=aside), _CELL, self.y)
            if group.runs[_CELL].nunique().min() > 1
        ]
        for group in self.pages:
            for rule in _RULES:
                sweep = self._sweep(self._under(rule, group))
                if sweep[LOSS].nunique() > 1 and set(_PAIR) <= set(sweep["protocol"]):
                    found = self._attempt(group.name, overtaking, sweep, LOSS, self.y, _PAIR)
                    self.results |= {(group, rule): found} if found else {}
        self.groups = [*self.pages, *self.pushed, *self.moved]

    def _switched(self, factor: str) -> list[Group]:
        """The groups in which `factor` was both off and on."""
        if not has(self.loads, factor):
            return []
        runs = self.loads.dropna(subset=[factor])
        on = self._attempt(factor, runs[factor].map, lambda v: as_switch(factor, wording.level(v)))
        if on is None:
            return []
        runs = runs.assign(**{factor: on.map({False: "off", True: "on"})})
        cell = [factor, "network"] if factor == "push" else [factor]
        return [g for g in groups(runs, cell, self.y, by=factor) if g.runs[factor].nunique() > 1]

    def _under(self, rule: str, group: Group) -> pd.DataFrame:
        runs = group.runs
        return runs if rule == _RULES[0] else runs[within_fences(runs, _CELL, self.y)]

    @staticmethod
    def _sweep(runs: pd.DataFrame) -> pd.DataFrame:
        """The most networks that differ in nothing known but their loss, one for each rate."""
        alike = [rows.dropna(subset=[LOSS]) for _, rows in split(runs, [RTT, RATE])]
        apart = [rows for rows in alike if rows[LOSS].nunique() == rows["network"].nunique()]
        return max(apart, key=lambda rows: rows[LOSS].nunique(), default=runs.iloc[:0])

    def _ratios(self, runs: pd.DataFrame, factor: str, y: str) -> pd.DataFrame:
        table = pairwise_ratios(runs, y, factor, ["network"])
        table = table.rename(columns={"ratio": "estimate"}).drop(columns=["p_value", "p_fdr"])
        shown = table["estimate"].map(lambda ratio: "lower" if ratio < 1 else "higher")
        table["verdict"] = shown.where(table["p_holm"] < ALPHA, "not shown")
        order = networks_in_order(runs)
        return table.sort_values("network", key=lambda names: names.map(order.index), kind="stable")

    def _findings(self) -> Iterator[str]:
        for group in self.pages:
            worst = networks_in_order(group.runs)[-1]
            for rule in _RULES:
                ratios = self._ratios(self._under(rule, group), "protocol", self.y)
                said = wording.listing(
                    f"{wording.level(r.protocol)} ÷ {wording.level(r.against)} is "
                    f"{wording.interval(r.estimate, r.low, r.high)}"
                    for r in ratios[ratios["network"] == worst].itertuples()
                )
                there = f"On {worst}, in {wording.name(self.y)}, {said}. " if said else ""
                yield f"{group.title}, {rule}: {there}{self._overtakes(group, rule)}"
        for group in self.pushed:
            said = wording.listing(
                f"{wording.interval(r.estimate, r.low, r.high)} on {r.network}"
                for r in self._ratios(group.runs, "push", self.y).itertuples()
            )
            yield f"{group.title}: push multiplies the {wording.name(self.y)} by {said}."
        for group in self.moved:
            row = self._move(group)
            added = wording.interval(row["estimate"], row["low"], row["high"], wording.unit(self.y))
            yield f"{group.title}: after a change of address, {row['verdict']}; it added {added}."
        yield from self._shared_doubts()

    def _experiments(self) -> Iterator[pd.DataFrame]:
        yield from (runs_of(found) for found in (self.pages, self.pushed) if found)
        if self.moved:  # there a broken transfer is the result, not a fault
            runs = runs_of(self.moved)
            failures = numbers(runs, "requests_failed")
            yield runs.assign(requests_failed=failures.where(runs["address_change"] == "off"))

    def _overtakes(self, group: Group, rule: str) -> str:
        found = self.results.get((group, rule))
        if not found:
            return "A rate of overtaking needs h2 and h3 at two or more values of loss_percent."
        if found.verdict == "crossover" and found.estimate is not None:
            rate = wording.interval(found.estimate, found.low, found.high, "% loss")
            again = " They change places again further on." * (found.crossings > 1)
            rates = found.table.index
            after = max(int(rates.searchsorted(found.estimate)), 1)
            span = " and ".join(map(wording.level, rates[after - 1 : after + 1]))
            return (
                f"{wording.level(found.above)} overtakes {wording.level(found.below)} at {rate}, "
                f"if the curve runs straight between the measured {span}%.{again}"
            )
        leads = "; ".join(
            f"{wording.level(who)} is ahead at {wording.listing(map(wording.level, rows.index))}%"
            for who, rows in found.table.groupby("lead")
        )
        span = " and ".join(map(wording.level, found.table.index[[0, -1]]))
        verdict = (
            "No overtaking" if found.verdict == "none" else "No overtaking is shown or ruled out"
        )
        return f"{verdict} between {span}% loss: {leads or 'neither is shown ahead'}."

    def _move(self, group: Group) -> dict[str, Any]:
        before, after = (group.runs[group.runs["address_change"] == on] for on in ("off", "on"))
        broken = numbers(after, "requests_failed").dropna() > 0
        verdict = f"the connection survived in {(~broken).sum()} of {len(broken)} loads"
        return difference(after[self.y], before[self.y]) | {"verdict": verdict}

    @cached_property
    def _answers(self) -> list[tuple[Group, str, dict[str, Any]]]:
        return list(self._find_answers())

    def _find_answers(self) -> Iterator[tuple[Group, str, dict[str, Any]]]:
        for group in self.pages:
            for rule in _RULES:
                ratios = self._ratios(self._under(rule, group), "protocol", self.y)
                for row in ratios.to_dict("records"):
                    yield group, "ratio", {"loads": rule} | row
                if found := self.results.get((group, rule)):
                    kept = {
                        name: getattr(found, name)
                        for name in ("estimate", "low", "high", "verdict")
                    }
                    yield group, "overtaking", {"loads": rule} | kept
        for group in self.pushed:
            for y in [self.y, *(["server_cpu_s"] if has(group.runs, "server_cpu_s") else [])]:
                for row in self._ratios(group.runs, "push", y).to_dict("records"):
                    yield group, "push", {"y": y} | row
        for group in self.moved:
            yield group, "address change", self._move(group)

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, answer, found in self._answers:
            row = dict(found)
            named = ("network", "protocol", "push", "against", "loads")
            labels = {name: row.pop(name) for name in named if name in row}
            values = {"y": self.y, "origin": origin_of(group.runs)} | row
            yield {"answer": answer} | group.factors | labels, values

    def _listed(self, answer: str, caption: str) -> Table | None:
        rows = [group.levels | row for group, kind, row in self._answers if kind == answer]
        return self._table(caption, rows)

    def figure(self) -> Picture | None:
        """Each load's time on each network, and its cost."""
        metrics = [self.y, *(m for m in _COSTS[:2] if m != self.y and has(self.loads, m))]
        parts = {g.title: (g.runs, networks_in_order(g.runs)) for g in self.pages}
        caption = "Each load, and geometric means with 95% intervals."
        return self._picture("networks", caption, plots.over_networks, parts, metrics)

    def means(self) -> Table | None:
        """The arithmetic means that the paper reports, with and without outliers."""
        rows = []
        for group in self.pages:
            every, kept = (cell_means(self._under(rule, group), _CELL, self.y) for rule in _RULES)
            both = every.merge(kept, on=_CELL, suffixes=("", " kept")).set_index("network")
            rows += [
                group.levels
                | {"network": network, "protocol": row["protocol"], "loads": row["n"]}
                | {"estimate": row["mean"], "low": row["low"], "high": row["high"]}
                | {"outliers": row["n"] - row["n kept"], "mean without them": row["mean kept"]}
                for network, row in both.loc[networks_in_order(group.runs)].iterrows()
            ]
        unit = wording.unit(self.y)
        return self._table(f"Mean {wording.name(self.y)} in {unit}, with 95% intervals", rows)

    def ratios(self) -> Table | None:
        """Each protocol over each older one."""
        return self._listed("ratio", f"Ratios of the {wording.name(self.y)}, with 95% intervals")

    def overtaking_figure(self) -> Picture | None:
        """HTTP/3 over HTTP/2 against the loss rate."""
        parts = {f"{group.title}, {rule}": found for (group, rule), found in self.results.items()}
        caption = "HTTP/3 ÷ HTTP/2 against the loss rate, with 95% intervals."
        return self._picture("overtaking", caption, plots.overtakings, parts, self.y)

    def costs(self) -> Table | Text | None:
        """The server's CPU time and the bytes on the wire, for one load."""
        recorded = [metric for metric in _COSTS if has(self.loads, metric)]
        if self.pages and not recorded:
            return Text(f"These runs record none of {wording.listing(_COSTS)}.")
        rows = []
        for group in self.pages:
            for network in networks_in_order(group.runs):
                runs = group.runs[group.runs["network"] == network]
                for protocol in levels(runs["protocol"]):
                    means = runs.loc[runs["protocol"] == protocol, recorded].mean()
                    rows.append(
                        group.levels | {"network": network, "protocol": protocol} | means.to_dict()
                    )
        return self._table("Mean cost of one load", rows)

    def push(self) -> Table | Text:
        """With push over without."""
        lacking = Text("No loads differ in the factor push.")
        return self._listed("push", "With push ÷ without, with 95% intervals") or lacking

    def address_change(self) -> Table | Text:
        """What a new address in mid-transfer adds."""
        caption = f"What a change of address adds, in {wording.unit(self.y)}, with 95% intervals"
        lacking = Text("No loads differ in the factor address_change.")
        return self._listed("address change", caption) or lacking

    def beside_paper(self) -> Table:
        """The ratios that the paper states or implies, from all loads."""

        def side(runs: pd.DataFrame, selection: str) -> pd.DataFrame:
            runs = runs.assign(loss=runs[LOSS], mbit=runs[RATE].fillna(0))
            for factor, (value,) in as_selection(selection).items():
                runs = runs[
                    runs[factor].map(lambda v: v if isinstance(v, str) else f"{v:g}") == value
                ]
            return runs if runs["network"].nunique() == 1 else runs.iloc[:0]

        def ours(claim: Any) -> Iterable[str]:
            among, y = self.pushed if "push" in claim.top else self.pages, claim.metric or self.y
            for group in among:
                runs = group.runs[numbers(group.runs, y) > 0]
                top, bottom = side(runs, claim.top), side(runs, claim.bottom)
                if len(top) and len(bottom):
                    name = f"{group.name}: " if len(among) > 1 else ""
                    yield name + wording.bracketed(*ratio_of(top, bottom, y))

        return self._kept(papers.beside("krah-2020", "Krah", origin_of(self.study.runs), ours))
