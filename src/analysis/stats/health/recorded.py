"""Checks of what each run recorded about itself."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.stats import flags
from analysis.stats.flags import numbers
from analysis.stats.health.check import Check, where
from analysis.stats.interval import mean_and_error

_MILD_SLOWDOWN, _UNLIKELY = 0.05, 0.005


def _per_run(
    name: str,
    runs: pd.DataFrame,
    column: str,
    raised: Callable[[pd.DataFrame], pd.Series],
    observed: Callable[[pd.DataFrame], str],
    next_step: str,
) -> Check:
    """A check that some runs fail, among those that record `column`."""
    known = int(runs[column].notna().sum()) if column in runs else 0
    if not known:
        return Check(name, "not checked", f"No run records {column}.")
    rows = runs[raised(runs)]
    if rows.empty:
        meant = (numbers(runs, column) > 0).sum() * (column in ("udp_drops", "requests_failed"))
        besides = f", besides {meant} that were set up to show it" * bool(meant)
        text = f"None in the {wording.count(known, 'run')} that record it{besides}."
        return Check(name, "passed", text)
    return Check(name, "warning", observed(rows), next_step, tuple(rows.index))


def _above_zero(column: str) -> Callable[[pd.DataFrame], pd.Series]:
    return lambda runs: flags.above_zero(runs, column)


def client_limit(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether a rate measures the client."""

    def observed(rows: pd.DataFrame) -> str:
        busy = (numbers(rows, "cpu_cores") / numbers(rows, "server_cores")).min()
        idle = f", with the server as little as {busy:.0%} busy" if pd.notna(busy) else ""
        return f"The client was the limit in {where(rows, runs, cell)}{idle}."

    step = "Those rates measure the client: give it more cores, or compare cpu_s_per_request."
    column = "client_limited"
    return _per_run("client as the limit", runs, column, _above_zero(column), observed, step)


def shortfall(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether each open loop sent the load that was planned."""

    def observed(rows: pd.DataFrame) -> str:
        least = wording.number(100 * numbers(rows, "sent_share").min())
        return f"The load fell short in {where(rows, runs, cell)}: as little as {least}% was sent."

    step = "Those runs did not test the planned rate: lower it, or allow more connections."
    return _per_run("load fell short", runs, "sent_share", flags.fell_short, observed, step)


def drops(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether a UDP buffer overflowed."""

    def observed(rows: pd.DataFrame) -> str:
        most = numbers(rows, "udp_drops").max()
        return f"Datagrams were dropped in {where(rows, runs, cell)}, up to {most:,.0f} in a run."

    step = "Raise the UDP receive buffer."
    return _per_run(
        "dropped datagrams", runs, "udp_drops", _above_zero("udp_drops"), observed, step
    )


def failed_requests(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether any request failed."""
    column = "requests_failed"

    def observed(rows: pd.DataFrame) -> str:
        lost = numbers(rows, column)
        share = (lost / (lost + numbers(rows, "requests_ok"))).max()
        worst = f"{wording.number(100 * share, 2)}%" if pd.notna(share) else f"{lost.max():,.0f}"
        return f"Requests failed in {where(rows, runs, cell)}, up to {worst} in a run."

    step = "Look up their errors in the client's file."
    return _per_run("failed requests", runs, column, _above_zero(column), observed, step)


def fallback(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether the client spoke the protocol on the label."""

    def observed(rows: pd.DataFrame) -> str:
        seen = wording.listing(map(wording.level, rows["protocol_seen"].unique()))
        return f"The protocol was {seen}, not the one labelled, in {where(rows, runs, cell)}."

    step = "Forbid the client to fall back, and measure those again."
    return _per_run("fallback protocol", runs, "protocol_seen", flags.fell_back, observed, step)


def link(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether each emulated link was what its name says."""

    def observed(rows: pd.DataFrame) -> str:
        faults = wording.listing(rows["link_fault"].unique(), most=3)
        return f"The link was off its target in {where(rows, runs, cell)}: {faults}."

    def raised(rows: pd.DataFrame) -> pd.Series:
        return flags.has_text(rows, "link_fault")

    step = "Measure those again on a quieter machine, or with a slower link."
    return _per_run("emulated link", runs, "link_rtt_ms", raised, observed, step)


def warm_up(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether single runs start far slower than they go on, or all of them a little."""
    if (browsed := flags.browsed(runs)).any():
        if browsed.all():
            return Check("warm-up", "not checked", "Users who think make no steady load.")
        runs = runs[~browsed]
    slowdowns = flags.start_slowdowns(runs)

    def observed(rows: pd.DataFrame) -> str:
        worst = np.exp(slowdowns.loc[rows.index].max(axis=None))
        return (
            f"The warm-up had not ended in {where(rows, runs, cell)}: the first quarter was up to "
            f"{worst:.1f} times as slow as the rest."
        )

    step = "Warm up for longer before measuring."
    check = _per_run(
        "warm-up",
        runs,
        "start_rate_ratio",
        partial(flags.started_slowly, cell=cell),
        observed,
        step,
    )
    for kind, column in slowdowns.items():
        if check.verdict == "passed" and column.count() >= 3:
            mean, se, df = mean_and_error(column.dropna())
            if mean > max(_MILD_SLOWDOWN, se * scipy.stats.t.isf(_UNLIKELY, df)):
                text = (
                    f"The warm-up had not ended: over {df + 1:,} runs, the first quarter's {kind} "
                    f"was {np.expm1(mean):.0%} worse than the rest's."
                )
                return Check(check.name, "warning", text, step)
    return check


def memory_growth(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Whether memory had settled when the run ended."""

    def observed(rows: pd.DataFrame) -> str:
        return (
            f"Memory was still growing in {where(rows, runs, cell)}: up to "
            f"{numbers(rows, 'memory_late_share').max():.0%} of it came in the last third."
        )

    step = "The peak is too low; run for longer, and suspect a leak if it never levels off."
    return _per_run("memory growth", runs, "memory_late_share", flags.still_growing, observed, step)


def file_doubts(runs: pd.DataFrame, rates: bool = True, most: int = 5) -> Check:
    """What the readers doubted, each doubt once however many runs share it."""
    doubted = runs[flags.has_text(runs, "warnings")].reindex(columns=["warnings", "warning_kinds"])
    lines, kinds = (doubted[name].astype(str).str.split("\n").explode() for name in doubted)
    kinds = kinds.to_numpy() if len(kinds) == len(lines) else np.full(len(lines), "file")
    kept = (kinds != "rates") | rates
    lines, faults = lines[kept], lines[kept & (kinds != "tool")]  # a tool's habit is no fault
    if lines.empty:
        return Check("raw files", "passed", "No reader had a doubt.")
    shared = lines.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    doubts = [
        f"{flags.name_runs(runs.loc[lines.index[lines == text].unique()])}: {text.rstrip('.')}."
        for text in shared.index[:most]
    ]
    if len(shared) > most:
        doubts.append(f"There are {len(shared) - most:,} more.")
    step, flagged = "See the runs' warnings column.", tuple(faults.index.unique())
    return Check("raw files", "warning", " ".join(doubts), step, flagged)
