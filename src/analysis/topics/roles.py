"""What part a run can play in a paper's experiment, where its labels do not say."""

import pandas as pd

from analysis.groups import of_scenario
from analysis.stats.factors import LOADED, has
from analysis.stats.flags import failed, numbers
from analysis.study import Study
from analysis.topics.loads import page_loads
from analysis.topics.stacks import stack_role
from analysis.topics.thesis import quiet_runs

_OF_THE_THESIS = ("descriptors", "keep_alive", "concurrency", "requests", "file_size", "udp_buffer")
_SMALL_KB = 20  # the thesis loads its server with 5 kB


def claimable(runs: pd.DataFrame, study: Study | None = None) -> pd.DataFrame:
    """The runs that did not fail, with page loads as their notebooks take them, and a `stack`."""
    loaded, runs = runs.attrs.get(LOADED), runs[~failed(runs)]
    loads, y = page_loads(study or Study(runs))
    if len(loads):
        rest = runs[~(numbers(runs, y) > 0)]
        runs = pd.concat([loads, rest]) if len(rest) else loads
    runs.attrs = {LOADED: loaded} if loaded else {}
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
        return quiet_runs(runs)
    alike = {
        "concurrency": small & (connections > 0) & ~reused,
        "requests": small & reused,
        "file_size": (numbers(runs, "file_size_kb") > 0) & ~reused,
        "udp_buffer": numbers(runs, "udp_buffer_kib") > 0,
    }
    return runs[alike[scenario]] if scenario in alike else runs.iloc[:0]
