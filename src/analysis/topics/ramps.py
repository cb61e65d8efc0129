"""The runs whose load rises, and their windows of time."""

import pandas as pd

from analysis.checks.flags import failed
from analysis.checks.notes import refusal
from analysis.design.columns import GROUP, has, numbers
from analysis.design.roles import design_of
from analysis.design.scenarios import RATES
from analysis.notebook.groups import choose_metric, grouped, sweeping
from analysis.vocabulary import RISING_SHARE_OF_RAMP

_MOST_RAMPS = 50


def plain_ramps(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs if all are ramps of one set-up, and otherwise none. No file is opened.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        The runs, if the load of each rises for over a quarter of its time, and no factor varies.
    """
    ramps = _with_files(runs)
    is_ramp = numbers(ramps, "rising_share") >= RISING_SHARE_OF_RAMP
    if ramps.empty or not is_ramp.all() or design_of(ramps).factors:
        return runs.head(0)
    return ramps


def rising_load_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that sweep the connections, or else those whose own load rises.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        The runs that the notebook `saturation` can answer for. No file is opened.
    """
    swept = sweeping(runs, choose_metric(runs, among=RATES), ["connections"], least=3)
    if len(swept):
        return swept
    logged = _with_files(runs)
    return logged[numbers(logged, "rising_share") >= RISING_SHARE_OF_RAMP]


def ramp_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs to read as ramps, each with a `Group` of its own.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        The runs whose load was seen to rise. A study's only run is kept in any case, since another
        tool's log may be a ramp too, and since reading it tells why it is none.
    """
    logged = _with_files(runs)
    ramps = logged if len(runs) == 1 else logged[numbers(logged, "rising_share").notna()]
    if len(ramps) > _MOST_RAMPS:
        why = f"{len(ramps):,} ramps are over the limit of {_MOST_RAMPS}; select some."
        return refusal(ramps, why, [GROUP])
    if ramps.empty:
        return ramps.assign(**{GROUP: pd.Categorical([])})
    ramps = grouped(ramps, "requests_ok", within=[])
    names = ramps[GROUP].astype(str)
    with_file = (names + ", " + ramps["run"].astype(str)).str.removeprefix("all runs, ")
    names = names.mask(names.duplicated(keep=False), with_file)
    return ramps.assign(**{GROUP: pd.Categorical(names, names.unique(), ordered=True)})


def _with_files(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that were read from a load generator's own file."""
    if "reduced_by" in runs or not has(runs, "run", "tool", "requests_ok"):
        return runs.head(0)
    return runs[runs["tool"].notna() & ~failed(runs)]
