"""What do persistent connections cost and save, under users who think between pages?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.plots import persistence as plots
from analysis.plots.style import label, shown_unit
from analysis.plots.sweep import sweeps
from analysis.questions import users
from analysis.questions.claims import Claims
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import Group
from analysis.questions.published import Claim, read_claims
from analysis.questions.question import Question, bounds
from analysis.questions.study import Study
from analysis.questions.users import CLIENT, HANDSHAKES, HELD, OPEN, PACKETS, TIMEOUT, TRADE, USERS
from analysis.stats.cheapest import BEST, UNDECIDED, against_cheapest
from analysis.stats.factors import split
from analysis.stats.ratios import ratio_of
from analysis.stats.sample import origin_of
from analysis.stats.slope import Slope, fit_slope
from analysis.wording import WARNING

_PAPER = "barford-crovella-1998"
_NO_LIMIT = "itself without the limit"
_COMPARED = ("requests_per_s", "page_mean_s", PACKETS, HELD)
_MEMORY = ("memory_rss_kib", "memory_pss_kib")
_SPEED = ("requests_per_s", "goodput_mb_per_s", "latency_mean_s", "page_mean_s")


class Comparison(NamedTuple):
    """One client's metrics over another's, each as a ratio with its bounds."""

    group: Group
    users: float
    client: str
    against: str
    ratios: dict[str, tuple[float, float, float]]


class Sweep(NamedTuple):
    """One client at one load over several timeouts."""

    group: Group
    labels: dict[str, Any]
    runs: pd.DataFrame
    costs: pd.DataFrame

    @property
    def title(self) -> str:
        client, load = (wording.level(self.labels[factor]) for factor in (CLIENT, USERS))
        return f"{self.group.name}, {client}, {load} users ({origin_of(self.runs)})"


class Persistence(Question):
    """Compares ways of using connections, and finds the keep-alive timeout that costs least."""

    name = "persistence"
    needs = (
        "runs of users who think between pages, as the plan `persistence` records: each with "
        + wording.listing(users.NEEDED)
    )

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.groups = users.user_groups(study.runs)
        self._all = {group: users.described(group.runs) for group in self.groups}
        self._usual = {group: users.at_usual_timeout(runs) for group, runs in self._all.items()}
        self._slopes = {
            group: fits
            for group, runs in self._usual.items()
            if (fits := dict(self._fit_memory(group, runs)))
        }

    def _fit_memory(
        self, group: Group, runs: pd.DataFrame
    ) -> Iterator[tuple[tuple[str, str], Slope]]:
        for client, rows in users.each_client(runs):
            for y in _MEMORY:
                known = rows.dropna(subset=[y])
                if known[USERS].nunique() > 1:
                    # The users are what moves the connections, and so no second factor.
                    line = group.runs.loc[known.index].drop(columns=USERS)
                    about = f"{group.name}, {wording.level(client)}, {wording.name(y)}"
                    if fit := self._attempt(about, fit_slope, line, OPEN, y):
                        yield (client, y), fit

    @cached_property
    def _confined(self) -> dict[Group, pd.DataFrame]:
        """For each group under a limit, the runs of the same clients and loads without it."""
        found: dict[Group, pd.DataFrame] = {}
        for group in filter(users.limits_of, self.groups):
            if free := users.unconfined(group, self.groups):
                keys = [CLIENT, USERS, TIMEOUT]
                twins = self._all[free].merge(self._usual[group][keys].drop_duplicates())
                found |= {group: twins} if len(twins) else {}
        return found

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        found = []
        for group, runs in self._usual.items():
            for load, rows in runs.groupby(USERS):
                (first, base), *others = users.each_client(rows)
                found += [_compare(group, load, *other, first, base) for other in others]
            for (client, load), free in self._confined.get(group, runs[:0]).groupby(
                [CLIENT, USERS]
            ):
                limited = runs[(runs[CLIENT] == client) & (runs[USERS] == load)]
                found.append(_compare(group, load, str(client), limited, _NO_LIMIT, free))
        return [comparison for comparison in found if comparison.ratios]

    @cached_property
    def _sweeps(self) -> list[Sweep]:
        return [
            Sweep(group, labels, rows, against_cheapest(rows, TIMEOUT, TRADE))
            for group, runs in self._all.items()
            for labels, rows in split(
                runs[(runs[TRADE] > 0) & (runs[TIMEOUT] > 0)], [CLIENT, USERS]
            )
            if rows[TIMEOUT].nunique() > 1
        ]

    def _findings(self) -> Iterator[str]:
        for group, runs in self._usual.items():
            yield _load_finding(group, users.at_most_users(runs))
            own = (c for c in self._comparisons if c.group is group)
            yield from (_ratio_finding(c) for c in own if c.users == runs[USERS].max())
            yield from _pipelining_findings(runs)
            yield from self._memory_findings(group)
        yield from map(_timeout_finding, self._sweeps)
        if not self._sweeps:
            yield "To find the best keep-alive timeout, measure two or more values of keep_alive_s."
        if not any(map(users.limits_of, self.groups)):
            yield "No run had a memory_limit_mib, so these runs do not show a slow disk."
        if self._comparisons or self._slopes:
            yield "Brackets are 95% intervals. Ratios pair the runs of one repetition."

    def _memory_findings(self, group: Group) -> Iterator[str]:
        fits = self._slopes.get(group, {})
        for y in _MEMORY:
            if costs := wording.listing(
                f"{wording.bracketed(fit.estimate, fit.low, fit.high)} with {wording.level(client)}"
                for (client, metric), fit in fits.items()
                if metric == y
            ):
                yield f"In KiB of {wording.name(y)}, each established connection adds {costs}."
        # RSS and PSS come from the same runs, so the last one's doubts stand for both.
        for client, fit in {client: fit for (client, _), fit in fits.items()}.items():
            yield from self._doubts(fit, f"{wording.level(client)}, {wording.name(fit.y)}")

    def _rows(self) -> Iterator[tuple[Mapping[str, Any], Mapping[str, Any]]]:
        for c in self._comparisons:
            labels = c.group.factors | {CLIENT: c.client, USERS: c.users, "against": c.against}
            for y, ratio in c.ratios.items():
                values = dict(zip(("estimate", "low", "high"), ratio, strict=True))
                yield labels, {"quantity": f"ratio of {y}", **values}
        for group, fits in self._slopes.items():
            for (client, y), fit in fits.items():
                quantity = {"quantity": f"{y} per established connection"}
                yield group.factors | {CLIENT: client}, quantity | bounds(fit)
        for sweep in self._sweeps:
            for row in sweep.costs.to_dict("records"):
                labels = sweep.group.factors | sweep.labels | {TIMEOUT: row.pop(TIMEOUT)}
                yield labels, {"quantity": f"{TRADE}, over the least"} | _named(row)

    def _by_load(self, key: str, caption: str, metrics: Sequence[str]) -> Picture | None:
        free = {g: runs for g, runs in self._usual.items() if g not in self._confined}
        parts = {group.title: runs for group, runs in free.items()}
        caption += " Bars are 95% intervals of means."
        return self._picture(key, caption, sweeps, parts, USERS, metrics, CLIENT)

    def _means(self, caption: str, metrics: Sequence[str]) -> Table | None:
        rows = [
            {"runs of": group.name, USERS: load, CLIENT: client} | _mean_cells(some, metrics)
            for group, runs in self._usual.items()
            for load, loaded in runs.groupby(USERS)
            for client, some in users.each_client(loaded)
        ]
        return self._table(caption, pd.DataFrame(rows).dropna(axis=1, how="all"))

    def figure(self) -> Picture | None:
        """Throughput and latency against load."""
        metrics = ("requests_per_s", "latency_mean_s", "page_mean_s")
        return self._by_load("load", "Throughput and latency against load.", metrics)

    def speeds(self) -> Table | None:
        """The means behind that figure."""
        return self._means("Means of throughput, latency and CPU", (*_SPEED, "cpu_cores"))

    def ratios(self) -> Table | None:
        """Each client against the first, at each load."""
        rows = [
            {"runs of": c.group.name, USERS: c.users, CLIENT: c.client, "÷": c.against}
            | {wording.name(y): wording.bracketed(*ratio) for y, ratio in c.ratios.items()}
            for c in self._comparisons
        ]
        return self._table("Ratios within a repetition, with 95% intervals", rows)

    def memory_figure(self) -> Picture | None:
        """Memory against established connections, with the fitted lines."""
        parts = {group.title: (self._usual[group], fits) for group, fits in self._slopes.items()}
        caption = "The server's memory against its established connections, with fitted lines."
        return self._picture("memory", caption, plots.memory, parts, CLIENT, OPEN, _MEMORY)

    def memory(self) -> Table:
        """What a connection adds, beside the paper's two slopes."""
        rows: list[dict[str, Any]] = [
            {"origin": "published", "runs of": "Apache 1.3.0", CLIENT: client}
            | {"memory as": "the paper's", "estimate": claim.value}
            for claim in self._claims
            for client in ("h1.0", "h1.1")
            if claim.id == f"memory-{client}"
        ]
        rows += [
            {"origin": fit.origin, "runs of": group.name, CLIENT: client}
            | {"memory as": wording.name(y)}
            | bounds(fit)
            for group, fits in self._slopes.items()
            for (client, y), fit in fits.items()
        ]
        return self._kept(Table("KiB for each established connection.", pd.DataFrame(rows)))

    def connections_figure(self) -> Picture | None:
        """Connection-seconds, handshakes and the congestion window against load."""
        metrics = (HELD, HANDSHAKES, "cwnd_mean_packets")
        return self._by_load("connections", "Connections and their windows against load.", metrics)

    def connections(self) -> Table | None:
        """The means behind that figure."""
        metrics = (HELD, OPEN, HANDSHAKES, "cwnd_mean_packets", "cwnd_max_packets")
        return self._means("Means within the measured window", metrics)

    def packets_figure(self) -> Picture | None:
        """Packets for each request by type, at the highest load."""
        parts = {
            f"{group.title}, {wording.level(runs[USERS].max())} users": counted
            for group, runs in self._usual.items()
            if len(counted := users.at_most_users(runs).dropna(subset=[PACKETS]))
        }
        caption = "Packets in both directions for each request, by type."
        return self._picture(
            "packets", caption, plots.packets, parts, CLIENT, [*users.PACKET_TYPES]
        )

    def packets(self) -> Table | Text | None:
        """The same at every load, with the share of requests that were seen pipelined."""
        if self.groups and not any(runs[PACKETS].count() for runs in self._usual.values()):
            return Text("Packets are counted only in runs that have a network.")
        metrics = (*users.PACKET_TYPES, PACKETS, "pipelined_share")
        return self._means("Mean packets for each request", metrics)

    def disk_figure(self) -> Picture | None:
        """Each client with and without the limits."""
        parts = {}
        for group, free in self._confined.items():
            free = users.at_most_users(free)
            limited = self._usual[group][self._usual[group][USERS].isin(free[USERS])]
            parts[f"{group.title}, {wording.level(free[USERS].max())} users"] = (free, limited)
        caption = "With and without the limits. Bars are 95% intervals of means."
        metrics = ("requests_per_s", "page_mean_s", "disk_read_mb_per_s")
        return self._picture("disk", caption, plots.limits, parts, CLIENT, metrics)

    def timeout_figure(self) -> Picture | None:
        """Memory, handshakes and their product against the keep-alive timeout."""
        parts = {sweep.title: sweep.runs for sweep in self._sweeps}
        caption = (
            "What a longer keep-alive timeout costs and saves. Bars are 95% intervals of means."
        )
        metrics = ("memory_pss_kib", HANDSHAKES, TRADE)
        return self._picture("timeout", caption, sweeps, parts, TIMEOUT, metrics, "protocol")

    def timeouts(self) -> Table | None:
        """Each timeout's means, and its cost as a multiple of the least."""
        rows = []
        for sweep in self._sweeps:
            for row in sweep.costs.to_dict("records"):
                runs = sweep.runs[sweep.runs[TIMEOUT] == row[TIMEOUT]]
                labels = {"runs of": sweep.group.name, **sweep.labels, TIMEOUT: row[TIMEOUT]}
                means = _mean_cells(runs, (OPEN, "memory_pss_kib", HANDSHAKES))
                rows.append(labels | means | _named(row))
        return self._table("Memory × handshakes over the least, with 95% intervals", rows)

    @cached_property
    def _claims(self) -> list[Claim]:
        return [claim for claim in read_claims() if claim.paper == _PAPER]

    def beside_paper(self) -> Table | None:
        """The paper's claims that these runs test, as the notebook `claims` scores them."""
        if not self.groups:
            return None
        rows = Claims(self.study, self._claims).table().query("runs > 0")
        shown = rows[
            ["section", "claim", "published", "estimate", "low", "high", "unit", "verdict"]
        ]
        caption = "Barford and Crovella's claims. Estimates and their 95% bounds are measured."
        return self._kept(Table(caption, shown)) if len(shown) else None


def _compare(
    group: Group, load: Any, client: str, top: pd.DataFrame, against: str, bottom: pd.DataFrame
) -> Comparison:
    sides = {y: (top[top[y] > 0], bottom[bottom[y] > 0]) for y in _COMPARED}
    ratios = {y: ratio_of(a, b, y) for y, (a, b) in sides.items() if len(a) and len(b)}
    return Comparison(group, load, client, against, ratios)


def _named(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name): value for name, value in row.items()}


def _mean_cells(runs: pd.DataFrame, metrics: Sequence[str]) -> dict[str, float]:
    return {label(y).replace("\n", " "): runs[y].mean() * shown_unit(y)[0] for y in metrics}


def _load_finding(group: Group, runs: pd.DataFrame) -> str:
    limits = wording.listing(
        f"{wording.name(name)} of {wording.level(level)} {wording.unit(name)}"
        for name, level in users.limits_of(group).items()
    )
    rates = runs.groupby(CLIENT)["requests_per_s"].mean().agg(["min", "max"])
    span = " to ".join(dict.fromkeys(map(wording.number, rates)))
    cpu = runs["cpu_cores"].max()
    return (
        f"{group.title}{f', under a {limits}' * bool(limits)}: "
        f"{wording.level(runs[USERS].max())} users make {span} requests a second"
        + (f", on at most {wording.number(cpu, 2)} cores." if pd.notna(cpu) else ".")
    )


def _ratio_finding(comparison: Comparison) -> str:
    ratios = wording.listing(
        f"{wording.name(y)} {wording.bracketed(*ratio)}" for y, ratio in comparison.ratios.items()
    )
    return f"{wording.level(comparison.client)} ÷ {wording.level(comparison.against)}: {ratios}."


def _pipelining_findings(runs: pd.DataFrame) -> Iterator[str]:
    if (meant := runs[runs["policy"] == "pipelined"]).empty:
        return
    shares = meant["pipelined_share"].dropna()
    if shares.empty:
        yield "Pipelining was not checked on the wire, which takes a network and no TLS."
    elif not shares.all():
        unseen = wording.count(int((shares == 0).sum()), "run")
        yield f"{WARNING}In {unseen}, no pipelining was seen."
    else:
        yield (
            f"On the wire, the pipelining client sent {shares.mean():.0%} of its requests before "
            "the answer to an earlier one had begun."
        )


def _timeout_finding(sweep: Sweep) -> str:
    def seconds(verdict: str) -> str:
        chosen = sweep.costs.loc[sweep.costs["verdict"] == verdict, TIMEOUT]
        return wording.listing(map(wording.level, chosen))

    tried = wording.listing(map(wording.level, sweep.costs[TIMEOUT]))
    text = (
        f"{sweep.title}: of keep-alive timeouts of {tried} s, {seconds(BEST)} s trades best, with "
        "the least product of memory (PSS) and handshakes per page."
    )
    if undecided := seconds(UNDECIDED):
        text += f" Not shown to be worse: {undecided} s."
    for end, beyond in ((0, "shorter"), (-1, "longer")):
        if sweep.costs["verdict"].iloc[end] == BEST:
            text += f" A {beyond} one was not tried, and may be better still."
    return text
