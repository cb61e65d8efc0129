"""The questions of the four papers on page loads and browsing users."""

from typing import Any

import pandas as pd
import seaborn as sns

from analysis import topics, wording
from analysis.figures import Facets
from analysis.groups import fit_each, grouped, joined
from analysis.questions import question as make
from analysis.questions.question import Question, curves, gathered, paper, results, shown, table
from analysis.readers.loads import PHASES
from analysis.stats.factors import GROUP
from analysis.stats.means import cell_means
from analysis.study import Study
from analysis.topics.thesis import SIZE
from analysis.topics.users import CLIENT, HANDSHAKES, HELD, OPEN, PACKET_TYPES, PACKETS, TRADE

_COSTS = "server_cpu_s", "wire_down_bytes", "wire_up_bytes"
_SPEEDS = "requests_per_s", "latency_mean_s", "page_mean_s"
_HELD = HELD, HANDSHAKES, "cwnd_mean_packets"
_DOWN: Any = {"sideways": True, "log": ["{y}", *_COSTS], "height": 4, "sharey": True}
_PAINTS = "first_paint_s", "first_visual_change_s", "speed_index_s", "page_load_s"


class Servers(Question):
    def __init__(self, study: Study, y: str = "", hosts: Any = "") -> None:
        self.study, (loads, self.y) = study, topics.page_loads(study, y, hosts=hosts)
        loads = topics.with_contenders(loads)
        self.runs = grouped(loads, self.y, ["server", "protocol", "who"], "")
        places = fit_each(self.runs, GROUP, topics.rank_loads, y=self.y)
        self.found = places.drop(columns="who", errors="ignore")

    def _phases(self) -> pd.DataFrame:
        runs = self.runs.reindex(columns=[GROUP, "who", *PHASES]).groupby(
            [GROUP, "who"], observed=True
        )
        return 1e3 * runs.median().dropna(how="all").rename(columns=wording.name)

    figure = results("medians", "found")
    ranking = table("medians", "Median {y}", "found", "n", "verdict")
    phases_figure = make.stacked("phases", "The median of each phase", _phases, "ms")
    phases = table("phases", "The median of each phase in ms", _phases)
    beside_paper = paper("balej-sochor-2024")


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
        self._moves = fit_each(moved, GROUP, topics.address_change, y=y)
        main = joined(self._ratios, self._turns).sort_values(keys, kind="stable")
        self.found = joined(main, self._push, self._moves.assign(answer="address change"))
        self.sayings = [self.found[self.found["loads"] != "without outliers"]]

    def _means(self) -> pd.DataFrame:
        pages, cell = self._pages, [GROUP, "network", "protocol"]
        means = cell_means(pages, cell, self.y).set_index(cell)
        means["outliers"] = pages.groupby(cell, observed=True)["outlier"].sum()
        means["mean without them"] = (
            pages[~pages["outlier"]].groupby(cell, observed=True)[self.y].mean()
        )
        return means

    figure = curves("networks", "_pages", "network", "protocol", "{y}", *_COSTS[:2], **_DOWN)
    means = table("means", "Mean {y}, with 95% intervals", _means)
    ratios = table("ratios", "Ratios of {y}", "_ratios", "p_holm", "verdict")
    overtaking_figure = results("overtaking", "_turns", apart="loads")
    costs = make.means("costs", "_pages", ["network", "protocol"], *_COSTS)
    push = table("push", "With push ÷ without", "_push", "y", "p_holm", "verdict")
    address_change = table("address", "What a new address adds", "_moves", "p_value", "verdict")
    beside_paper = paper("krah-2020", "time-* push-*")


class Stacks(Question):
    def __init__(
        self, study: Study, y: str = "", by: str = "", reference: Any = "", rtt_ms: Any = ""
    ) -> None:
        usual = ["speed_index_s", "page_load_s", "last_byte_s"]
        self.study, (loads, self.y) = study, topics.page_loads(study, y, usual, rtt_ms=rtt_ms)
        loads, self.by = topics.stack_runs(loads, by)
        self.runs = grouped(loads, self.y, [self.by, "site"], self.by)
        self._given = {"by": self.by, "reference": reference}
        self.found = self._gains(self.y)

    def _gains(self, y: str) -> pd.DataFrame:
        return fit_each(self.runs, GROUP, topics.stack_gains, y=y, **self._given)

    def _shares(self, sites: pd.DataFrame) -> Facets:
        sites = sites.query("against == against.iloc[0]").rename(columns={"estimate": "gain"})
        share = sites.groupby([GROUP, self.by], observed=True)["gain"].rank(method="max", pct=True)
        grid = Facets(sites.assign(share=share, origin=self.found["origin"][0]), self.by)
        return grid.map_dataframe(sns.lineplot, x="gain", y="share", drawstyle="steps-post")

    def _left(self) -> pd.DataFrame:
        return fit_each(self.runs, GROUP, topics.round_trip_left, **self._given)

    figure = shown("gains", "The share of sites up to each gain", gathered("detail"), _shares)
    gains = table("gains", "Mean gain in {y}", "found", "verdict", "sites faster", "sites slower")
    sites = table("sites", "Each site's gain in {y}", gathered("detail"))
    metrics = table("metrics", "Mean gains", lambda q: joined(*map(q._gains, _PAINTS)), "y")
    one_round_trip = table("round-trip", "QUIC less TCP plus one round trip", _left, "p_value")
    beside_paper = paper("wolsing-2019", "???-*-stock *-quic-tuned mss-bbr-tuned")


class Winner(Question):
    def __init__(self, study: Study, y: str = "", between: Any = "", rtt_ms: Any = "") -> None:
        self.study, (loads, self.y) = study, topics.page_loads(study, y, rtt_ms=rtt_ms)
        loads = topics.two_protocols(loads, between)
        self.runs = grouped(loads, self.y, ["protocol", "network", SIZE])
        self.found = fit_each(self.runs, GROUP, topics.winner_map, y=self.y)

    figure = results("map", "found", height=3.1)
    cells = table("cells", "The ratio in {y}", "found", "verdict", "p_fdr")
    beside_thesis = paper("kutter-2022", "crossover")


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

    def _packets(self) -> pd.DataFrame:
        runs = self._usual[self._usual["users"] == self._usual["users"].max()]
        return (
            runs.groupby([GROUP, CLIENT], observed=True)[list(PACKET_TYPES)]
            .mean()
            .dropna(how="all")
        )

    def _limited(self) -> pd.DataFrame:
        return topics.with_and_without_limit(self.runs)

    def _tried(self) -> pd.DataFrame:
        tried = self._timeouts[[GROUP, CLIENT, "users"]].drop_duplicates()
        return self.runs.merge(tried) if len(tried) else tried

    figure = curves("load", "_usual", "users", CLIENT, *_SPEEDS, log=_SPEEDS)
    speeds = make.means("speeds", "_usual", ["users", CLIENT], *_SPEEDS, "cpu_cores")
    ratios = table("ratios", "Ratios within a repetition", "_ratios", "quantity")
    memory_figure = results("memory", "_slopes", CLIENT, apart="quantity")
    memory = table("memory", "KiB for each connection", "_slopes", "quantity")
    connections_figure = curves("connections", "_usual", "users", CLIENT, *_HELD, log=_HELD)
    connections = make.means("connections", "_usual", ["users", CLIENT], OPEN, *_HELD)
    packets_figure = make.stacked("packets", "Packets at the highest load", _packets, PACKETS)
    packets = make.means("packets", "_usual", ["users", CLIENT], *PACKET_TYPES, "pipelined_share")
    disk_figure = curves("disk", _limited, "memory", CLIENT, *_SPEEDS, log=_SPEEDS)
    timeout_figure = curves("timeout", _tried, "keep_alive_s", CLIENT, HANDSHAKES, TRADE)
    timeouts = table("timeout", "Memory × handshakes over the least", "_timeouts", "verdict")
    beside_paper = paper("barford-crovella-1998", of=lambda q: q.study.runs.loc[q.runs.index])
