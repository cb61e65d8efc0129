"""The questions of the four papers on page loads and browsing users."""

from typing import Any

import pandas as pd
import seaborn as sns

from analysis import topics
from analysis.figures import Facets
from analysis.groups import fit_each, grouped, joined
from analysis.questions.question import Question
from analysis.readers.loads import PHASES
from analysis.stats.factors import GROUP
from analysis.stats.gains import site_gains
from analysis.stats.means import cell_means
from analysis.study import Study
from analysis.topics.thesis import SIZE
from analysis.topics.users import CLIENT, HANDSHAKES, HELD, OPEN, PACKET_TYPES, PACKETS, TRADE

_COSTS = ["server_cpu_s", "wire_down_bytes", "wire_up_bytes"]


class Servers(Question):
    def __init__(self, study: Study, y: str = "", hosts: Any = "") -> None:
        self.study, (loads, self.y) = study, topics.page_loads(study, y, hosts=hosts)
        self.runs = grouped(
            topics.with_contenders(loads), self.y, ["server", "protocol", "who"], ""
        )
        self._places = fit_each(self.runs, GROUP, topics.rank_loads, y=self.y)
        self.found = self._places.drop(columns="who", errors="ignore")

    def figure(self) -> Any:
        return self._results("medians", self.found, sharex=False, sharey=False)

    def ranking(self) -> Any:
        return self._table("medians", f"Median {self.y}", self.found, "n", "verdict")

    def _phases(self) -> pd.DataFrame:
        runs = self.runs.reindex(columns=[GROUP, "who", *PHASES])
        return 1e3 * runs.groupby([GROUP, "who"]).median().dropna(how="all")

    def phases_figure(self) -> Any:
        return self._stacked("phases", "The median of each phase", self._phases(), "ms")

    def phases(self) -> Any:
        return self._table("phases", "The median of each phase in ms", self._phases())

    def beside_paper(self) -> Any:
        return self._paper("balej-sochor-2024")


class Loss(Question):
    def __init__(self, study: Study, y: str = "", hosts: Any = "", loss_percent: Any = "") -> None:
        loads, y = topics.page_loads(study, y, hosts=hosts, loss_percent=loss_percent)
        self.study, self.runs, self.y = study, loads, y
        self._pages, pushed, moved = topics.loss_parts(loads, y)
        kept = self._pages[~self._pages["outlier"]].assign(loads="without outliers")
        rules, keys = pd.concat([self._pages.assign(loads="all loads"), kept]), [GROUP, "loads"]
        self._ratios = fit_each(rules, keys, topics.network_ratios, y=y).assign(answer="ratio")
        self._turns = fit_each(rules, keys, topics.overtaking, y=y).assign(answer="overtaking")
        self._push = fit_each(pushed, GROUP, topics.push_effect, y=y).assign(answer="push")
        self._moves = fit_each(moved, GROUP, topics.address_change, y=y).assign(
            answer="address change"
        )
        main = joined(self._ratios, self._turns).sort_values(keys, kind="stable")
        self.found = joined(main, self._push, self._moves)
        self.sayings = [self.found[self.found["loads"] != "without outliers"]]

    def figure(self) -> Any:
        metrics = [self.y, *_COSTS[:2]]
        options = {"metrics": metrics, "log": metrics, "height": 4, "sharey": True}
        return self._sweep("networks", self._pages, "Value", "network", "protocol", **options)

    def means(self) -> Any:
        pages, cell = self._pages, [GROUP, "network", "protocol"]
        means = cell_means(pages, cell, self.y).set_index(cell)
        means["outliers"] = pages.groupby(cell)["outlier"].sum()
        means["mean without them"] = pages[~pages["outlier"]].groupby(cell)[self.y].mean()
        return self._table("means", f"Mean {self.y}, with 95% intervals", means)

    def ratios(self) -> Any:
        return self._table("ratios", f"Ratios of {self.y}", self._ratios, "p_holm", "verdict")

    def overtaking_figure(self) -> Any:
        panels = self._turns[GROUP].astype(str) + ", " + self._turns["loads"].astype(str)
        return self._results("overtaking", self._turns.assign(Group=panels), sharex=False)

    def costs(self) -> Any:
        cell = [GROUP, "network", "protocol"]
        means = self._pages.reindex(columns=[*cell, *_COSTS]).groupby(cell).mean()
        return self._table("costs", "Mean cost of one load", means.dropna(how="all"))

    def push(self) -> Any:
        return self._table("push", "With push ÷ without", self._push, "y", "p_holm", "verdict")

    def address_change(self) -> Any:
        return self._table("address", "What a change of address adds", self._moves, "verdict")

    def beside_paper(self) -> Any:
        return self._paper("krah-2020", "time-* push-*")


class Stacks(Question):
    def __init__(
        self, study: Study, y: str = "", by: str = "", reference: Any = "", rtt_ms: Any = ""
    ) -> None:
        usual = ["speed_index_s", "page_load_s", "last_byte_s"]
        self.study, (loads, self.y) = study, topics.page_loads(study, y, usual, rtt_ms=rtt_ms)
        loads, self.by = topics.stack_runs(loads, by)
        self.runs = grouped(loads, self.y, [self.by, "site"], self.by)
        self._given = {"by": self.by, "reference": reference}
        self.found = fit_each(self.runs, GROUP, topics.stack_gains, y=self.y, **self._given)

    def figure(self) -> Any:
        def draw() -> Facets:
            sites = self._gathered("detail").query("against == against.iloc[0]")
            share = sites.groupby([GROUP, self.by])["estimate"].rank(method="max", pct=True)
            sites = sites.assign(
                gain=sites["estimate"], share=share, origin=self.found["origin"][0]
            )
            step = {"x": "gain", "y": "share", "drawstyle": "steps-post"}
            return Facets(sites, self.by).map_dataframe(sns.lineplot, **step)

        return self._picture("gains", "The share of sites up to each gain", self.found, draw)

    def gains(self) -> Any:
        shown = "verdict", "sites", "sites faster", "sites slower"
        return self._table("gains", f"Mean gain in {self.y}", self.found, *shown)

    def sites(self) -> Any:
        return self._table("sites", f"Each site's gain in {self.y}", self._gathered("detail"))

    def metrics(self) -> Any:
        recorded = self.runs.filter(regex="paint_s$|visual|index_s|load_s").dropna(
            axis=1, how="all"
        )
        groups, rows = dict(list(self.runs.groupby(GROUP))), []
        for row in self.found.filter([GROUP, self.by, "against"]).to_dict("records"):
            gains = {
                y: site_gains(groups[row[GROUP]], y, self.by, *list(row.values())[1:])
                for y in recorded
            }
            rows.append(row | {y: table["estimate"].mean() for y, table in gains.items()})
        return self._table("metrics", "Mean gain in each metric", pd.DataFrame(rows))

    def one_round_trip(self) -> Any:
        left = fit_each(self.runs, GROUP, topics.round_trip_left, **self._given)
        return self._table("round-trip", "QUIC less TCP plus one round trip", left, "p_value")

    def beside_paper(self) -> Any:
        return self._paper("wolsing-2019", "???-*-stock *-quic-tuned mss-bbr-tuned")


class Winner(Question):
    def __init__(self, study: Study, y: str = "", between: Any = "", rtt_ms: Any = "") -> None:
        self.study, (loads, self.y) = study, topics.page_loads(study, y, rtt_ms=rtt_ms)
        loads = topics.two_protocols(loads, between)
        self.runs = grouped(loads, self.y, ["protocol", "network", SIZE])
        self.found = fit_each(self.runs, GROUP, topics.winner_map, y=self.y)

    def figure(self) -> Any:
        return self._results("map", self.found, height=3.1, sharex=False, sharey=False)

    def cells(self) -> Any:
        return self._table("cells", f"The ratio in {self.y}", self.found, "verdict", "p_fdr")

    def beside_thesis(self) -> Any:
        return self._paper("kutter-2022", "crossover")


class Persistence(Question):
    def __init__(self, study: Study) -> None:
        self.study, self.runs = study, topics.user_groups(topics.user_runs(study.runs))
        self._usual = usual = self.runs[self.runs["usual"]]
        self._ratios = fit_each(usual, GROUP, topics.client_ratios, among=self.runs)
        self._slopes = topics.memory_lines(usual)
        self._timeouts = fit_each(self.runs, [GROUP, CLIENT, "users"], topics.timeout_costs)
        self.found = joined(self._ratios, self._slopes.loc[:, :"high"], self._timeouts)
        lines = "Each established connection adds [{interval:KiB} to the {y} with {client}]."
        self.sayings = [self._ratios, (self._slopes, lines), self._timeouts]

    def _by_load(self, key: str, *metrics: str) -> Any:
        return self._sweep(key, self._usual, "users", "Value", CLIENT, metrics=metrics, log=metrics)

    def _means(self, key: str, *metrics: str) -> Any:
        means = self._usual.groupby([GROUP, "users", CLIENT])[list(metrics)].mean()
        return self._table(key, "Means of each condition", means.dropna(how="all"))

    def figure(self) -> Any:
        return self._by_load("load", "requests_per_s", "latency_mean_s", "page_mean_s")

    def speeds(self) -> Any:
        return self._means("speeds", "requests_per_s", "latency_mean_s", "page_mean_s", "cpu_cores")

    def ratios(self) -> Any:
        return self._table("ratios", "Ratios within a repetition", self._ratios, "quantity")

    def memory_figure(self) -> Any:
        panels = self._slopes[GROUP].astype(str) + ", " + self._slopes["quantity"].astype(str)
        return self._results("memory", self._slopes.assign(Group=panels), CLIENT, sharey=False)

    def memory(self) -> Any:
        return self._table("memory", "KiB for each connection", self._slopes, "quantity")

    def connections_figure(self) -> Any:
        return self._by_load("connections", HELD, HANDSHAKES, "cwnd_mean_packets")

    def connections(self) -> Any:
        return self._means("connections", HELD, OPEN, HANDSHAKES, "cwnd_mean_packets")

    def packets_figure(self) -> Any:
        runs = self._usual[self._usual["users"] == self._usual["users"].max()]
        parts = runs.groupby([GROUP, CLIENT])[list(PACKET_TYPES)].mean()
        return self._stacked("packets", "Packets by type, at the highest load", parts, PACKETS)

    def packets(self) -> Any:
        return self._means("packets", *PACKET_TYPES, PACKETS, "pipelined_share")

    def disk_figure(self) -> Any:
        runs = topics.with_and_without_limit(self.runs)
        metrics = ["requests_per_s", "page_mean_s", "disk_read_mb_per_s"]
        return self._sweep("disk", runs, "memory", "Value", CLIENT, metrics=metrics, log=metrics)

    def timeout_figure(self) -> Any:
        keys = [GROUP, CLIENT, "users"]
        runs = (
            self.runs.merge(self._timeouts[keys].drop_duplicates())
            if len(self._timeouts)
            else self.runs[:0]
        )
        metrics = ["memory_pss_kib", HANDSHAKES, TRADE]
        return self._sweep("timeout", runs, "keep_alive_s", "Value", CLIENT, metrics=metrics)

    def timeouts(self) -> Any:
        return self._table(
            "timeout", "Memory × handshakes over the least", self._timeouts, "verdict"
        )

    def beside_paper(self) -> Any:
        runs = self.study.runs.loc[self.runs.index]
        scored = topics.claims.beside_paper(runs, "barford-crovella-1998").dropna(subset="estimate")
        return self._table("paper", "Published claims beside measured estimates", scored)
