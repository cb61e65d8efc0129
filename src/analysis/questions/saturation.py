"""Where does the server saturate, and what does a request cost it?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis import wording
from analysis.plots import saturation as plots
from analysis.plots.sweep import sweeps
from analysis.questions import thesis
from analysis.questions.display import Picture, Table, Text
from analysis.questions.groups import (
    Group,
    first_recorded,
    groups,
    has,
    of_scenario,
    sweeping,
    with_protocol,
)
from analysis.questions.question import RATES, Question, bounds
from analysis.questions.study import Study
from analysis.stats.factors import split
from analysis.stats.means import cell_means
from analysis.stats.ratios import pairwise_ratios
from analysis.stats.sample import require_columns
from analysis.stats.saturation import fit_saturation

_X, _BUFFER, _CPU = "connections", "udp_buffer_kib", "cpu_s_per_request"
_LITTLE_TOLERANCE = 0.1


class Saturation(Question):
    """`fits[group][protocol]` is the curve of the rate `y` against connections."""

    name = "saturation"

    def __init__(self, study: Study, y: str = "") -> None:
        super().__init__(study)
        require_columns(study.runs, [y] if y else [])
        self.y = y or first_recorded(study.runs, RATES)
        runs = sweeping(study.runs, [_X], self.y, least=3)
        # Listing descriptors slows a server, so those runs serve only if there are no others.
        undisturbed = runs.drop(of_scenario(runs, "descriptors").index)
        runs = with_protocol(undisturbed if len(undisturbed) else runs)
        self.fits = self._per_protocol(
            groups(runs, ["protocol", _X], self.y), fit_saturation, _X, self.y
        )
        self.groups = list(self.fits)

    @property
    def needs(self) -> str:
        return f"runs with {self.y} at three or more values of connections, and otherwise alike"

    def _findings(self) -> Iterator[str]:
        for group, fits in self.fits.items():
            for protocol, fit in fits.items():
                yield f"{group.title}, {wording.level(protocol)}: {fit.sentence}"
                yield from self._doubts(fit)

    def _rows(self) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        for group, fits in self.fits.items():
            for protocol, fit in fits.items():
                yield group.factors | {"protocol": protocol}, fit.to_row()

    def figure(self) -> Picture | None:
        """The rate with its fitted curve, the server's CPU and the response time."""
        caption = "Rate, CPU and response time against connections. The rate's line is the fit."
        parts = {group.title: (group.runs, fits) for group, fits in self.fits.items()}
        return self._picture("curves", caption, plots.curves, parts)

    def curves(self) -> Table | None:
        """The fitted curves."""
        keys = ("verdict", "gamma", "alpha", "beta")
        rows = [
            group.levels
            | {"protocol": protocol}
            | bounds(fit)
            | {key: getattr(fit, key) for key in keys}
            | {"p_lack_of_fit": fit.lack_of_fit_p}
            for group, fits in self.fits.items()
            for protocol, fit in fits.items()
        ]
        return self._table(f"The highest fitted {self.y}, and the curve's parameters", rows)

    def means(self) -> Table | None:
        """The numbers behind the figure."""
        rows = []
        for group in self.groups:
            metrics = [
                m for m in (self.y, "cpu_cores", "latency_mean_s", _CPU) if has(group.runs, m)
            ]
            means = group.runs.groupby(["protocol", _X])[metrics].mean().reset_index()
            rows += [group.levels | row for row in means.to_dict("records")]
        return self._table("Means of each condition", rows)

    def cpu_figure(self) -> Picture | None:
        """CPU per request against connections."""
        parts = {group.title: group.runs for group in self.groups if has(group.runs, _CPU)}
        caption = "Server CPU per request against connections. Bars are 95% intervals of means."
        return self._picture("cpu", caption, plots.one_metric, parts, _CPU)

    def cpu_per_request(self) -> Text | None:
        """What a request costs each protocol at the heaviest load."""
        paragraphs = []
        for group in self.groups:
            if not has(group.runs, _CPU):
                paragraphs.append(f"{group.title}: the server's CPU was not recorded.")
                continue
            runs = group.runs.dropna(subset=[_CPU])
            runs = runs[runs[_X] == runs[_X].max()]
            costs = wording.listing(
                f"{wording.interval(1e3 * c.mean, 1e3 * c.low, 1e3 * c.high, 'ms')} with "
                + wording.level(c.protocol)
                for c in cell_means(runs, ["protocol"], _CPU).itertuples()
            )
            ratios = "".join(
                f" {wording.level(r.protocol)} takes {wording.interval(r.ratio, r.low, r.high)} "
                f"times as much as {wording.level(r.against)}."
                for r in pairwise_ratios(runs, _CPU, "protocol", []).itertuples()
            )
            at = wording.condition({_X: runs[_X].max()})
            paragraphs.append(f"{group.title}: at {at} the CPU per request is {costs}.{ratios}")
        return Text(*paragraphs) if paragraphs else None

    def littles_law(self) -> Text | None:
        """Whether rate times response time gives back the number of connections."""
        paragraphs = [f"{group.title}: {_littles_law(group.runs)}" for group in self.groups]
        return Text(*paragraphs) if paragraphs else None

    def _buffer_groups(self) -> list[Group]:
        runs = with_protocol(sweeping(self.study.runs, [_BUFFER], self.y))
        found = groups(runs, ["protocol", _BUFFER], self.y)
        return [group for group in found if group.runs[_BUFFER].nunique() > 1]

    def buffer_figure(self) -> Picture | None:
        """Drops, rate and tail latency against the UDP receive buffer."""
        parts = {group.title: group.runs for group in self._buffer_groups()}
        caption = "Dropped datagrams, rate and tail latency against the server's UDP buffer."
        metrics = ["udp_drops", self.y, "latency_p99_s"]
        return self._picture("buffer", caption, sweeps, parts, _BUFFER, metrics, "protocol")

    def udp_buffer(self) -> Text:
        """What the smallest UDP receive buffer does, against the largest."""
        paragraphs = [
            f"{group.title}, {wording.condition(protocol)}: {_buffer_effect(runs, self.y)}"
            for group in self._buffer_groups()
            for protocol, runs in split(group.runs.dropna(subset=[_BUFFER]), ["protocol"])
            if runs[_BUFFER].nunique() > 1
        ]
        return Text(*paragraphs or [f"This needs runs that differ only in {_BUFFER}."])

    def beside_thesis(self) -> Table:
        """The thesis's highest rates and their ratio, and this study's."""
        rows = []
        for scenario in ("concurrency", "requests"):
            printed = thesis.printed(scenario)
            limits = printed[printed[_X].isna()].set_index("protocol")
            source = f"Kutter 2022, {limits['source'].iloc[0]}"
            tops = {p: {"estimate": rate} for p, rate in limits[RATES[0]].items()}
            rows += _top_rows(scenario, RATES[0], "published", source, tops)
        for group, fits in self.fits.items():
            tops = {protocol: bounds(fit) for protocol, fit in fits.items()}
            scenario, origin = (
                group.factors.get("scenario", "these runs"),
                next(iter(fits.values())).origin,
            )
            rows += _top_rows(scenario, self.y, origin, group.name, tops)
        return self._kept(thesis.beside(rows))


def _top_rows(
    scenario: str, y: str, origin: str, source: str, tops: dict[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    named = {f"{wording.level(protocol)}, highest {y}": top for protocol, top in tops.items()}
    if {"h2", "h3"} <= set(tops):
        named["HTTP/3 ÷ HTTP/2"] = {"estimate": tops["h3"]["estimate"] / tops["h2"]["estimate"]}
    return [thesis.row(f"{scenario}: {name}", origin, source, top) for name, top in named.items()]


def _littles_law(runs: pd.DataFrame) -> str:
    if not has(runs, "requests_per_s", "latency_mean_s"):
        return "the check needs requests_per_s and latency_mean_s."
    busy = runs["requests_per_s"] * runs["latency_mean_s"] / runs[_X]
    shares = busy.groupby([runs["protocol"], runs[_X]]).mean().dropna()
    text = (
        f"rate × response time gives {shares.min():.0%} to {shares.max():.0%} of the connections."
    )
    off = shares[(shares - 1).abs() > _LITTLE_TOLERANCE]
    if off.empty:
        return f"{text} The client's numbers agree with one another."
    places = wording.listing((f"{wording.level(p)} at {wording.level(n)}" for p, n in off.index), 6)
    return f"{text} It is more than {_LITTLE_TOLERANCE:.0%} off for {places} connections."


def _buffer_effect(runs: pd.DataFrame, y: str) -> str:
    small, large = runs[_BUFFER].min(), runs[_BUFFER].max()
    ends = runs[runs[_BUFFER].isin([small, large])]
    means = ends.reindex(columns=["udp_drops", "requests_failed"]).groupby(ends[_BUFFER]).mean()
    changes = [
        f"takes {wording.name(metric)} from {before:,.0f} to {after:,.0f} a run"
        for metric, (before, after) in means.dropna(axis=1).items()
    ] + [
        f"multiplies the {wording.name(metric)} by {wording.interval(r.ratio, r.low, r.high)}"
        for metric in (y, "latency_p99_s")
        if has(ends, metric)
        for r in pairwise_ratios(ends, metric, _BUFFER, []).itertuples()
    ]
    raising = f"raising the buffer from {wording.level(small)} to {wording.level(large)} KiB"
    return f"{raising} {wording.listing(changes) or 'has no recorded effect'}."
