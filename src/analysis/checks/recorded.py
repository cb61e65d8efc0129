"""Checks of what each run recorded about itself."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks import flags
from analysis.checks.check import Check, where
from analysis.checks.notes import FILE_KINDS, warning_lines
from analysis.design.columns import has, has_text, numbers
from analysis.stats.intervals import Mean
from analysis.vocabulary import RISING_SHARE_OF_RAMP

_MILD_SLOWDOWN = 0.05
_UNLIKELY = 0.01  # on both sides together, of which only the slow one is a fault
_MOST_FILE_DOUBTS = 5
_WARM_UP_LONGER = "Warm up for longer before measuring."


def _unrecorded(name: str, column: str) -> Check:
    return Check(name, "not checked", f"No run records {column}.")


def _passed(name: str, record: pd.Series, on_purpose: int = 0) -> Check:
    text = f"None in the {wording.count(int(record.count()), 'run')} that record it"
    if on_purpose:
        text += f", besides {on_purpose} that were set up to show it"
    return Check(name, "passed", f"{text}.")


def client_limit(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that no rate measures the client."""
    name, column = "client as the limit", "client_limited"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = flags.client_limited(runs)
    if not flagged.any():
        return _passed(name, runs[column])
    rows = runs[flagged]
    observed = f"The client was the limit in {where(rows, runs, cell)}"
    busy = (numbers(rows, "cpu_cores") / numbers(rows, "server_cores")).min()
    if pd.notna(busy):
        observed += f", with the server as little as {busy:.0%} busy"
    step = "Those rates measure the client: give it more cores, or compare cpu_s_per_request."
    return Check(name, "warning", f"{observed}.", step, tuple(rows.index))


def shortfall(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that each open loop sent the load that was planned."""
    name, column = "load fell short", "sent_share"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = flags.fell_short(runs)
    if not flagged.any():
        return _passed(name, runs[column])
    rows = runs[flagged]
    least = wording.number(100 * numbers(rows, column).min())
    observed = f"The load fell short in {where(rows, runs, cell)}: as little as {least}% was sent."
    step = "Those runs did not test the planned rate: lower it, or allow more connections."
    return Check(name, "warning", observed, step, tuple(rows.index))


def drops(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that no UDP buffer overflowed."""
    name, column = "dropped datagrams", "udp_drops"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = flags.dropped_datagrams(runs)
    if not flagged.any():
        return _passed(name, runs[column], on_purpose=(numbers(runs, column) > 0).sum())
    rows = runs[flagged]
    most = numbers(rows, column).max()
    observed = f"Datagrams were dropped in {where(rows, runs, cell)}, up to {most:,.0f} in a run."
    return Check(name, "warning", observed, "Raise the UDP receive buffer.", tuple(rows.index))


def failed_requests(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that no request failed."""
    name, column = "failed requests", "requests_failed"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = flags.lost_requests(runs)
    if not flagged.any():
        return _passed(name, runs[column], on_purpose=(numbers(runs, column) > 0).sum())
    rows = runs[flagged]
    lost = numbers(rows, column)
    share = (lost / (lost + numbers(rows, "requests_ok"))).max()
    worst = f"{wording.number(100 * share, 2)}%" if pd.notna(share) else f"{lost.max():,.0f}"
    observed = f"Requests failed in {where(rows, runs, cell)}, up to {worst} in a run."
    step = "Look up their errors in the client's file."
    return Check(name, "warning", observed, step, tuple(rows.index))


def fallback(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that the client spoke the protocol on the label."""
    name, column = "fallback protocol", "protocol_seen"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = flags.fell_back(runs)
    if not flagged.any():
        return _passed(name, runs[column])
    rows = runs[flagged]
    seen = wording.listing(wording.level(protocol) for protocol in rows[column].unique())
    observed = f"The protocol was {seen}, not the one labelled, in {where(rows, runs, cell)}."
    step = "Forbid the client to fall back, and measure those again."
    return Check(name, "warning", observed, step, tuple(rows.index))


def link(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that each emulated link was what its name says."""
    name, column = "emulated link", "link_rtt_ms"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = has_text(runs, "link_fault")
    if not flagged.any():
        return _passed(name, runs[column])
    rows = runs[flagged]
    faults = wording.listing(rows["link_fault"].unique(), most=3)
    observed = f"The link was off its target in {where(rows, runs, cell)}: {faults}."
    step = "Measure those again on a quieter machine, or with a slower link."
    return Check(name, "warning", observed, step, tuple(rows.index))


def warm_up(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that no single run starts far slower than it goes on, nor all of them a little."""
    name, column = "warm-up", "start_rate_ratio"
    if has(runs, "pages_ok"):
        runs = runs[~flags.browsed(runs)]
        if runs.empty:
            return Check(name, "not checked", "Users who think make no steady load.")
    if has(runs, "rising_share"):
        runs = runs[~(runs["rising_share"] >= RISING_SHARE_OF_RAMP)]
        if runs.empty:
            return Check(name, "not checked", "A ramp makes no steady load.")
    if not has(runs, column):
        return _unrecorded(name, column)

    slowdowns = flags.start_slowdowns(runs)
    flagged = flags.started_slowly(runs, cell)
    if flagged.any():
        rows = runs[flagged]
        worst = np.exp(slowdowns[flagged].max(axis=None))
        observed = (
            f"The warm-up had not ended in {where(rows, runs, cell)}: the first quarter was up to "
            f"{worst:.1f} times as slow as the rest."
        )
        return Check(name, "warning", observed, _WARM_UP_LONGER, tuple(rows.index))
    for quantity, logs in slowdowns.items():
        if _are_slow_together(logs.dropna()):
            observed = (
                f"The warm-up had not ended: over {logs.count():,} runs, the first quarter's "
                f"{quantity} was {np.expm1(logs.mean()):.0%} worse than the rest's."
            )
            return Check(name, "warning", observed, _WARM_UP_LONGER)
    return _passed(name, runs[column])


def _are_slow_together(slowdowns: pd.Series) -> bool:
    if len(slowdowns) < 3:
        return False
    usual = Mean.of(slowdowns)
    return usual.mean > _MILD_SLOWDOWN and usual.p_value < _UNLIKELY


def memory_growth(runs: pd.DataFrame, cell: Sequence[str]) -> Check:
    """Check that memory had settled when each run ended."""
    name, column = "memory growth", "memory_late_share"
    if not has(runs, column):
        return _unrecorded(name, column)
    flagged = flags.still_growing(runs)
    if not flagged.any():
        return _passed(name, runs[column])
    rows = runs[flagged]
    observed = (
        f"Memory was still growing in {where(rows, runs, cell)}: up to "
        f"{numbers(rows, column).max():.0%} of it came in the last third."
    )
    step = "The peak is too low; run for longer, and suspect a leak if it never levels off."
    return Check(name, "warning", observed, step, tuple(rows.index))


def file_doubts(runs: pd.DataFrame, rates: bool = True) -> Check:
    """Check that no reader had a doubt, and say each once however many runs share it.

    Without `rates`, the doubts that touch only a rate do not count.
    """
    name = "raw files"
    passed = Check(name, "passed", "No reader had a doubt.")
    if not has_text(runs, "warnings").any():
        return passed
    kinds = [kind for kind in FILE_KINDS if rates or kind != "rates"]
    lines = warning_lines(runs)
    lines = lines[lines["kind"].isin(kinds)]
    if lines.empty:
        return passed

    counts = lines["text"].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    sentences = []
    for text in counts.index[:_MOST_FILE_DOUBTS]:
        labels = lines.index[lines["text"] == text].unique()
        sentences.append(f"{flags.name_runs(runs.loc[labels])}: {text.rstrip('.')}.")
    if len(counts) > _MOST_FILE_DOUBTS:
        sentences.append(f"There are {len(counts) - _MOST_FILE_DOUBTS:,} more.")
    at_fault = lines.index[lines["kind"] != "tool"].unique()  # a tool's habit is no fault
    step = "See the runs' warnings column."
    return Check(name, "warning", " ".join(sentences), step, tuple(at_fault))
