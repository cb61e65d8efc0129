"""The inside of one run, from its raw files."""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from analysis import wording
from analysis.notebook.display import Picture, Table, Text
from analysis.notebook.excerpt import RawFile
from analysis.notebook.study import Study
from analysis.plot.palette import look_of
from analysis.readers.requests.lookup import read_requests
from analysis.runs.samples import read_samples

Shown = Picture | Table | Text
_Plot = Callable[[Axes, pd.DataFrame, Any], None]

_NO_FILES = (
    "This run has no pmap samples and no log of single requests here. To look into runs, set data "
    "to a folder of their raw files, or to a table whose column run names each one's folder."
)
_NO_TIMES = "No request in this run's log succeeded after a measurable time, so none is drawn."


def inside_of(study: Study, name: str) -> tuple[Shown | None, str]:
    """Return the figure of one run's memory and response times, and why a part is missing."""
    run = study.runs[study.runs["run"] == name]
    pmap = study.raw_file("pmap", run)
    log = study.raw_file("requests", run)
    if not pmap and not log:
        return None, _NO_FILES

    panels: list[tuple[_Plot, pd.DataFrame]] = []
    remark = ""
    if pmap:
        panels.append((_plot_memory, read_samples(pmap)))
    if log:
        answered = _answered_requests(log)
        if len(answered):
            panels.append((_plot_response_times, answered))
        else:
            remark = _NO_TIMES
    if not panels:
        return None, remark

    figure, _ = plt.subplots(1, len(panels))
    for ax, (plot, rows) in zip(figure.axes, panels, strict=True):
        plot(ax, rows, look_of(run)["color"])
    figure.axes[0].set_title(wording.as_text(f"{name} (measured)"))
    return study.show("explore-run", figure, f"The inside of {name}"), remark


def _answered_requests(log: RawFile) -> pd.DataFrame:
    return read_requests(log).query("ok and latency_s > 0")


def _plot_memory(ax: Axes, samples: pd.DataFrame, color: Any) -> None:
    ax.plot(samples["rss_kib"] / 1024, "o-", color=color, clip_on=False)
    ax.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
    ax.set(xlabel="sample (0 is the baseline)", ylabel="RSS (MiB)", ylim=0)


def _plot_response_times(ax: Axes, answered: pd.DataFrame, color: Any) -> None:
    latency_ms = 1e3 * answered["latency_s"]
    sns.ecdfplot(x=latency_ms, weights=answered.get("requests"), log_scale=True, color=color, ax=ax)
    ax.set(xlabel="response time (ms)", ylabel="share of requests within it")
