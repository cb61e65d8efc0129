"""How many requests a soak test had sent by each of its samples."""

import numpy as np
import pandas as pd

from analysis.design.columns import has
from analysis.doubts import Doubt
from analysis.estimators.growth_sentences import length
from analysis.notebook.study import Study
from analysis.topics.latency import request_logs
from analysis.topics.soak_limits import SoakLimits

_HOUR_S = 3600
_SLIGHT = 0.05  # so much of a run may be left out without a word


def with_requests(
    study: Study, run: pd.Series, samples: pd.DataFrame, limits: SoakLimits, doubts: list[Doubt]
) -> pd.DataFrame:
    """Return one run's samples with their `requests`, taking both to have begun together.

    An idle process leaks nothing, so the samples after the load are left out, unless `until_s` says
    where to stop. That adds to the doubts.
    """
    load = _load(study, run)
    if load is None or not has(samples, "time_s"):
        return samples
    end_s = float(load.index[-1])
    sent = np.interp(samples["time_s"], load.index, load, right=np.nan)
    samples = samples.assign(requests=sent)
    if limits.until_s:
        return samples
    is_idle = samples["time_s"] > end_s
    if is_idle.mean() > _SLIGHT:
        text = (
            f"The load lasted {length(end_s / _HOUR_S)}, so the samples after that are left out. "
            "If it began later than they did, or went on, set warmup_s and until_s."
        )
        doubts.append(Doubt(text, "left out"))
    return samples[~is_idle]


def _load(study: Study, run: pd.Series) -> pd.Series | None:
    """Return the requests sent so far, by seconds: from a log, or else at a summary's mean rate."""
    for _, log in request_logs(study, run.to_frame().T):
        sent = log.groupby("start_s")["requests"].sum().cumsum()
        if len(sent) > 1:
            return sent.set_axis(sent.index - sent.index[0])
    if not run["requests_per_s"] > 0 or not run["requests_ok"] > 0:
        return None
    duration_s = run["requests_ok"] / run["requests_per_s"]
    return pd.Series([0, np.nansum(run[["requests_ok", "requests_failed"]])], [0, duration_s])
