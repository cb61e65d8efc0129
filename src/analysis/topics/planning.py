"""From a pilot's noise to the repetitions that a goal takes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.notes import refusal
from analysis.design.columns import has, origin_of
from analysis.design.roles import design_of
from analysis.design.scenarios import LOAD, MEMORY, SIZE
from analysis.estimators import planning
from analysis.estimators.crossover import find_crossover
from analysis.estimators.result import Finding
from analysis.estimators.slope import fit_slope
from analysis.notebook.groups import choose_metric
from analysis.notebook.parameters import as_number
from analysis.plot.repetitions import plot_widths

# The repetitions at which a curve of widths starts, and the least at which it ends.
_FIRST_DRAWN, _LAST_DRAWN = 3, 30


def repeated_runs(runs: pd.DataFrame, y: str = "") -> pd.DataFrame:
    """Return the runs that can serve as a pilot.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str, optional
        The metric. By default, the usual one.

    Returns
    -------
    pandas.DataFrame
        The runs that have `y`, if some cell among them was run more than once. Otherwise it has no
        runs, and an answer from it says what is missing.
    """
    y = choose_metric(runs, y)
    if not has(runs, y):
        return refusal(runs, f"No run has {y}.")
    measured = runs.dropna(subset=[y])
    if planning.noise_of(measured, design_of(measured, metrics=[y]).cell, y) is None:
        return refusal(measured, f"No condition has two runs with {y} above 0.")
    return measured


def plan_repetitions(
    runs: pd.DataFrame, y: str, width: Any = 0.05, change: Any = 0.05
) -> Finding | None:
    """Work out the repetitions for an interval of some width, and for detecting some change.

    The noise is the standard deviation of the logs, pooled over the connections and sizes. A pilot
    knows its own noise only roughly, so each count allows for that, and meets its goal in about
    four studies of five.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's runs, which differ only in `connections` and `file_size_kb`.
    y : str
        The metric.
    width : float or str, default 0.05
        Half the width of the 95% interval, as a share of the mean: `0.05` or `5%`.
    change : float or str, default 0.05
        The share by which two conditions differ, which a paired t test is to find.

    Returns
    -------
    Finding or None
        Its `.table` has a row for each `goal`, with the `noise`, and the repetitions as `estimate`,
        which is missing if they are over 1,000. It is None if no cell was repeated.

    Examples
    --------
    >>> runs = pd.DataFrame({"requests_per_s": [100, 104, 97, 102, 95]})
    >>> plan_repetitions(runs, "requests_per_s", width="2%").table[["goal", "estimate"]]
                           goal  estimate
    0        an interval of ±2%        34
    1  detecting a change of 5%        16
    """
    noise = planning.noise_of(runs, [factor for factor in (LOAD, SIZE) if factor in runs], y)
    if noise is None:
        return None
    width, change = _as_share("width", width), _as_share("change", change)
    enough = planning.repetitions_for_width(noise, width)
    goals = {
        f"an interval of ±{100 * width:g}%": enough,
        f"detecting a change of {100 * change:g}%": planning.repetitions_to_detect(noise, change),
    }
    takes = wording.listing(f"{goal} takes {_in_words(count)}" for goal, count in goals.items())
    text = f"The {wording.name(y)} varies by {noise.sd:.1%} from run to run, so {takes}."
    rows = [
        {"y": y, "goal": goal, "estimate": count, "noise": noise.sd}
        for goal, count in goals.items()
    ]
    return _advice(runs, text, rows, draw=partial(_draw, noise=noise, goal=width, enough=enough))


def _draw(ax: Any, noise: planning.Noise, goal: float, enough: int | None, **look: Any) -> None:
    """Draw the widths out to twice the repetitions that are enough."""
    last = max(_LAST_DRAWN, 2 * enough) if enough else planning.MOST_REPETITIONS
    counts = np.union1d(np.geomspace(_FIRST_DRAWN, last).round(), [enough or _FIRST_DRAWN])
    widths = pd.Series([planning.assured_width(noise, int(count)) for count in counts], counts)
    plot_widths(ax, widths, goal, enough, **look)


def plan_crossover(runs: pd.DataFrame, y: str, between: Any, width: Any = 0.05) -> Finding:
    """Work out which sizes to measure next for a crossover, and how often.

    A crossover's interval rests on the sizes at and inside its ends, so those are proposed, with
    the repetitions that would narrow it to `width` in about four studies of five. With no crossover
    the undecided sizes are proposed, and further ones where the curves draw together.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's sweep of `file_size_kb`.
    y : str
        The metric.
    between : list of str
        The two protocols.
    width : float or str, default 0.05
        Half the width of the 95% interval, as a share of the crossover: `0.05` or `5%`.

    Returns
    -------
    Finding
        Its `.table` has one row, with the repetitions as `estimate` and the sizes in `next_kb`.

    Examples
    --------
    >>> cells = [["h2", "h3"], [10, 100], [1, 2, 3]]
    >>> names = ["protocol", "file_size_kb", "repetition"]
    >>> runs = pd.MultiIndex.from_product(cells, names=names).to_frame(index=False)
    >>> runs["requests_per_s"] = [800, 820, 790, 400, 410, 395, 1000, 990, 1020, 300, 295, 306]
    >>> plan_crossover(runs, "requests_per_s", ["h2", "h3"], width="10%").sentence
    'To narrow the crossover to ±10%, run 21 and 34 kB with 16 repetitions.'
    """
    found = find_crossover(runs, SIZE, y, between)
    width = _as_share("width", width)
    sizes = planning.next_sizes(found)
    listed = wording.listing(wording.level(size) for size in sizes)
    count = None
    if found.estimate and found.low and found.high:
        so_far = max(round(runs.groupby([SIZE, "protocol"]).size().median()), 2)
        noise = planning.noise_behind(found.estimate, found.low, found.high, so_far)
        count = planning.repetitions_for_width(noise, width)
        plan = f"run {listed} kB with {_in_words(count)}"
        text = f"To narrow the crossover to ±{100 * width:g}%, {plan}."
    elif sizes:
        text = f"No crossover is shown; measure {listed} kB next, with 3 or more repetitions."
    else:
        text = "No crossover is shown, and the curves draw together at neither end."
    row = {
        "y": y,
        "goal": f"a crossover within ±{100 * width:g}%",
        "estimate": count,
        "next_kb": " ".join(f"{size:g}" for size in sizes),
    }
    return _advice(runs, text, [row])


def plan_slope(runs: pd.DataFrame, width: Any = 0.05) -> pd.DataFrame:
    """Work out the repetitions for a memory per connection within some width.

    The noise is what lies behind the interval of `fit_slope`, and the count meets its goal in about
    four studies of five.

    Parameters
    ----------
    runs : pandas.DataFrame
        One group's idle runs over one protocol.
    width : float or str, default 0.05
        Half the width of the 95% interval, as a share of the slope: `0.05` or `5%`.

    Returns
    -------
    pandas.DataFrame
        One row, with the repetitions as `estimate` and the half-width so far as `reached, ± %`. It
        is empty unless whole repetitions gave a slope above 0 with an interval.

    Examples
    --------
    >>> runs = pd.DataFrame({"connections": [10, 20, 30] * 3, "repetition": sorted([1, 2, 3] * 3)})
    >>> runs["memory_delta_kib"] = [100, 200, 300, 105, 210, 312, 96, 190, 288]
    >>> plan_slope(runs).round(1)
       estimate  reached, ± %
    0        13           9.3
    """
    slope = fit_slope(runs, LOAD, MEMORY)
    so_far = len(slope.by_repetition)
    if not (so_far and slope.estimate > 0 and slope.low and slope.high):
        return pd.DataFrame()
    noise = planning.noise_behind(slope.estimate, slope.low, slope.high, so_far)
    needed = planning.repetitions_for_width(noise, _as_share("width", width))
    reached = 100 * (slope.high / slope.estimate - 1)
    return pd.DataFrame([{"estimate": needed, "reached, ± %": reached}])


def _as_share(name: str, value: Any) -> float:
    return as_number(name, value, least=0.0001, below=1)


def _in_words(repetitions: int | None) -> str:
    if repetitions is None:
        return f"over {planning.MOST_REPETITIONS:,} repetitions"
    return f"{repetitions:,} repetitions"


def _advice(
    runs: pd.DataFrame,
    text: str,
    rows: list[dict[str, Any]],
    draw: Callable[..., None] | None = None,
) -> Finding:
    """Return the finding that these rows of repetitions make."""
    return Finding(
        text=text,
        table=pd.DataFrame(rows).assign(unit="repetitions"),
        draw=draw,
        labels=("y", "goal"),
        n_runs=len(runs),
        origin=origin_of(runs),
        runs=runs,
    )
