"""A ramp's log as windows of time. It is apart from `ramps`, which must be quick to import."""

from pathlib import PurePath

import pandas as pd

from analysis.errors import DataError
from analysis.estimators.ramp.result import fit_ramp as fit_ramp  # for the stub of `topics`
from analysis.estimators.ramp.windows import Windows, windows_of
from analysis.notebook.study import Study
from analysis.readers.ramps.timeline import read_timeline


def ramp_windows(study: Study, run: pd.DataFrame, percentile: float, warmup_s: float) -> Windows:
    """Read one run's log, find where its load rises, and cut that into about 40 windows of time.

    The load is the count of users if the log has one that follows a plan. Otherwise it is the
    requests offered in a second, with k6's dropped iterations, or the requests under way. A slow
    start, pauses and the way down are left out.

    Parameters
    ----------
    study : Study
        The study that has the raw file.
    run : pandas.DataFrame
        The run's one row of the run table.
    percentile : float
        The percentile of the response times to give as `latency_tail_s`.
    warmup_s : float
        How much of the start to leave out in any case.

    Returns
    -------
    Windows
        Its `.table` has a row for each endpoint and window, and `.x` says what the load counts.
    """
    row = run.iloc[0]
    path = study.raw and (study.raw.file(row, "requests") or study.raw.file(row, "client"))
    if not study.raw or not path:
        raise DataError("a ramp is read from its log, and the study has only the run's totals")
    try:
        timeline = read_timeline(path, study.raw.columns)
    except DataError as error:  # an answer names files as the study does
        name = PurePath(error.path or path).name
        raise DataError(error.cause, name, error.line) from None
    return windows_of(timeline, percentile, warmup_s)
