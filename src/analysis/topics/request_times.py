"""Percentiles of the requests within one run."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def percentiles_ms(log: pd.DataFrame, percents: ArrayLike) -> np.ndarray:
    """Return percentiles of the response times of a log's successful requests.

    They are what `numpy.percentile` gives if each row is repeated as often as it has `requests`,
    without taking the memory for that.

    Parameters
    ----------
    log : pandas.DataFrame
        One run's log as `request_logs` gives it, with `latency_s`, `ok` and `requests`.
    percents : array-like
        The percentiles wanted, from 0 to 100.

    Returns
    -------
    numpy.ndarray
        A time in ms for each. They are NaN if no request succeeded.

    Examples
    --------
    >>> log = pd.DataFrame({"latency_s": [0.01, 0.03], "ok": True, "requests": [3, 1]})
    >>> percentiles_ms(log, [50, 90]).round(1).tolist()
    [10.0, 24.0]
    """
    shares = np.asarray(percents, dtype=float) / 100
    good = log.loc[log["ok"], ["latency_s", "requests"]].sort_values("latency_s")
    if good.empty:
        return np.full(len(shares), np.nan)
    # In the order of all requests, a row's own take the places from `first` to `last`.
    last = good["requests"].cumsum().to_numpy() - 1
    first = last - good["requests"].to_numpy() + 1
    places = np.column_stack([first, last]).ravel()
    times_s = np.interp(shares * last[-1], places, good["latency_s"].repeat(2))
    return np.asarray(1e3 * times_s)
