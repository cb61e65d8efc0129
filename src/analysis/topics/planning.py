"""From a pilot's noise to the repetitions that a goal takes."""

from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.groups import choose_metric
from analysis.parameters import as_number
from analysis.stats import planning
from analysis.stats.crossover import find_crossover
from analysis.stats.factors import design_factors, has
from analysis.stats.result import Finding
from analysis.stats.sample import origin_of
from analysis.stats.slope import fit_slope
from analysis.topics.thesis import LOAD, MEMORY, SIZE


def repeated_runs(runs: pd.DataFrame, y: str = "") -> pd.DataFrame:
    """The runs with `y`, if some condition among them was run more than once."""
    y = choose_metric(runs, y)
    runs = runs.dropna(subset=[y]) if has(runs, y) else runs[:0]
    return runs if len(runs) and planning.noise_of(runs, design_factors(runs, y), y) else runs[:0]


def _share(name: str, value: Any) -> float:
    return as_number(name, value, least=0.0001, below=1)


def _counted(n: int | None) -> str:
    return f"{n:,} repetitions" if n else f"over {planning.MOST_REPETITIONS:,} repetitions"


def _advice(runs: pd.DataFrame, text: str, rows: list[dict[str, Any]], draw: Any = None) -> Finding:
    about = {"n_runs": len(runs), "origin": origin_of(runs), "runs": runs, "warnings": ()}
    table = pd.DataFrame(rows).assign(unit="repetitions")
    return Finding(text=text, table=table, draw=draw, **about)


def plan_repetitions(
    runs: pd.DataFrame, y: str, width: Any = 0.05, change: Any = 0.05
) -> Finding | None:
    """For an interval of ±`width`, and to detect `change`. The noise is pooled over the loads."""
    if not (noise := planning.noise_of(runs, [f for f in (LOAD, SIZE) if f in runs], y)):
        return None
    width, change = _share("width", width), _share("change", change)
    enough = planning.repetitions_for_width(noise, width)
    goals = {
        f"an interval of ±{100 * width:g}%": enough,
        f"detecting a change of {100 * change:g}%": planning.repetitions_to_detect(noise, change),
    }

    def draw(ax: Any, **look: Any) -> None:
        counts = np.union1d(np.geomspace(3, 2 * max(15, enough or 500)).round(), [enough or 3])
        widths = [100 * planning.assured_width(noise, int(n)) for n in counts]
        ax.plot(counts, widths, markevery=list(counts == enough), **look)
        ax.axhline(100 * width, color="grey", linewidth=0.7, linestyle="--")
        ax.set(xscale="log", yscale="log" if noise.sd else "linear")
        ax.set(xlabel="repetitions", ylabel="95% interval (± %)")

    takes = wording.listing(f"{goal} takes {_counted(n)}" for goal, n in goals.items())
    text = f"The {wording.name(y)} varies by {noise.sd:.1%} from run to run, so {takes}."
    rows = [{"y": y, "goal": goal, "estimate": n, "noise": noise.sd} for goal, n in goals.items()]
    return _advice(runs, text, rows, draw)


def plan_crossover(runs: pd.DataFrame, y: str, between: Any, width: Any = 0.05) -> Finding:
    """The sizes to measure next, and how often, for a crossover within ±`width`."""
    found, width, n = find_crossover(runs, SIZE, y, between), _share("width", width), None
    sizes = planning.next_sizes(found)
    listed = wording.listing(map(wording.level, sizes))
    text = "No crossover is shown, and the curves draw together at neither end."
    if found.estimate and found.low and found.high:
        each = max(round(runs.groupby([SIZE, "protocol"]).size().median()), 2)
        noise = planning.noise_behind(found.estimate, found.low, found.high, each)
        n = planning.repetitions_for_width(noise, width)
        text = f"To narrow the crossover to ±{100 * width:g}%, run {listed} kB with {_counted(n)}."
    elif sizes:
        text = f"No crossover is shown; measure {listed} kB next, with 3 or more repetitions."
    row = {"y": y, "goal": f"a crossover within ±{100 * width:g}%", "estimate": n}
    return _advice(runs, text, [row | {"next_kb": " ".join(f"{size:g}" for size in sizes)}])


def plan_slope(runs: pd.DataFrame, width: Any = 0.05) -> pd.DataFrame:
    """The repetitions for a memory per connection within ±`width`, and the width reached."""
    fit = fit_slope(runs, LOAD, MEMORY)
    if not (len(fit.by_repetition) and fit.estimate > 0 and fit.low and fit.high):
        return pd.DataFrame()
    noise = planning.noise_behind(fit.estimate, fit.low, fit.high, len(fit.by_repetition))
    needed = planning.repetitions_for_width(noise, _share("width", width))
    return pd.DataFrame([{"estimate": needed, "reached, ± %": 100 * (fit.high / fit.estimate - 1)}])
