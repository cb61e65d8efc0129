"""What part a run can play in a paper's experiment, where its labels do not say."""

from typing import Any

import pandas as pd

from analysis.questions.groups import has, of_scenario
from analysis.questions.loads import LoadQuestion
from analysis.questions.memory import idle_runs
from analysis.questions.study import Study
from analysis.stats.flags import failed, numbers

_OF_THE_THESIS = ("descriptors", "keep_alive", "concurrency", "requests", "file_size", "udp_buffer")
_SMALL_KB = 20  # the thesis loads its server with 5 kB


def stack_role(name: Any, over_quic: bool) -> str:
    """`stock`, `tuned`, `bbr`, `quic` or `quic-bbr`, going by a stack's name, or else empty."""
    named = next((word for word in ("bbr", "tuned", "stock") if word in str(name).lower()), "")
    return ("quic-bbr" if named == "bbr" else "quic") if over_quic else named


def claimable(study: Study) -> pd.DataFrame:
    """The runs that did not fail, with page loads as their notebooks take them, and a `stack`."""
    runs = study.runs[~failed(study.runs)]
    runs.attrs = {}
    pages = LoadQuestion(study)
    if len(pages.loads):
        rest = runs[~(numbers(runs, pages.y) > 0)]
        runs = pd.concat([pages.loads, rest]) if len(rest) else pages.loads
    runs = runs.dropna(axis=1, how="all").reset_index(drop=True)
    if has(runs, "setup", "protocol") and "stack" not in runs:
        roles = map(stack_role, runs["setup"], runs["protocol"] == "h3")
        runs = runs.assign(stack=[role or None for role in roles])
    return runs


def standing_in(runs: pd.DataFrame, scenario: str) -> pd.DataFrame:
    """The runs that look like a scenario of the thesis, and are not named as another one."""
    runs = runs[numbers(runs, "users").isna()]  # the thesis's clients never think
    if scenario == "descriptors":  # any open connection will do
        return runs
    runs = runs.drop(index=of_scenario(runs, *_OF_THE_THESIS, "mix").index)
    requests, connections = (numbers(runs, f"{noun}_per_s") for noun in ("requests", "connections"))
    reused = connections < requests / 2
    small = ~(numbers(runs, "file_size_kb") > _SMALL_KB)
    if scenario == "keep_alive":
        return idle_runs(runs)
    alike = {
        "concurrency": small & (connections > 0) & ~reused,
        "requests": small & reused,
        "file_size": (numbers(runs, "file_size_kb") > 0) & ~reused,
        "udp_buffer": numbers(runs, "udp_buffer_kib") > 0,
    }
    return runs[alike[scenario]] if scenario in alike else runs.iloc[:0]
