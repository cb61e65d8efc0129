"""Predicting a crossover from two costs, and holding the prediction against a sweep."""

import itertools
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.flags import failed
from analysis.checks.notes import refusal
from analysis.checks.sample import take_sample
from analysis.design.cells import levels
from analysis.design.columns import GROUP, has, with_columns
from analysis.design.scenarios import SIZE, scenarios_of
from analysis.errors import DataError
from analysis.estimators.contrasts import contrast_of
from analysis.estimators.result import Finding
from analysis.stats.intervals import Interval, Mean, fieller

HANDSHAKE, PER_KB, SWEEP = "cost_handshake", "cost_kb", "file_size"
TOLERANCE = 0.2  # of the measured crossover

_CPU = "cpu_s_per_request"
_MS_PER_S = 1e3
_SET_UP = ["server", "certificate", "gso"]
_UNSTATED = "unstated"
_PART_BY_PREFIX = {HANDSHAKE: HANDSHAKE, PER_KB: PER_KB, "sweep": SWEEP, SWEEP: SWEEP}
_UNEQUAL_KEYS = {"h2": "rsa4096", "h3": "ecdsa"}  # of the certificates `thesis` and `builtin`


def crossover_setups(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs of each set-up whose crossover can be predicted, with its name as `Group`.

    A set-up is a server, HTTP/2's key, and HTTP/3's offload, while HTTP/3 signs with ECDSA. The key
    changes nothing over HTTP/3, and offload nothing over HTTP/2, so set-ups share runs.

    Parameters
    ----------
    runs : pandas.DataFrame
        A run table as the plans `crossover` and `keys` record it. Scenarios whose names begin with
        `cost_handshake` open a connection for each small file, and those with `cost_kb` fetch a
        large one on kept connections. Those with `sweep`, or else `file_size`, check the result.

    Returns
    -------
    pandas.DataFrame
        Each set-up's runs, all with its `certificate` and `gso`. Their `scenario` is
        `cost_handshake`, `cost_kb` or `file_size`. It is empty unless there are costs and a sweep.
    """
    parts = _as_parts(runs)
    if set(parts["scenario"]) != {HANDSHAKE, PER_KB, SWEEP} or not has(parts, _CPU, SIZE):
        why = "No runs have both costs and a sweep, as the plan crossover records them."
        return refusal(runs, why, [GROUP, "scenario", *_SET_UP])

    setups = {}
    for server, of_server in parts.groupby("server", sort=False, observed=True):
        for key, gso, rows in _each_setup(of_server):
            name = wording.condition({"server": server, "certificate": key, "gso": gso})
            setups[name] = rows.assign(certificate=key, gso=gso, **{GROUP: name})
    if not setups:
        return refusal(runs, "No server has the costs of both protocols.", [GROUP, *_SET_UP])
    whole = pd.concat(setups.values(), ignore_index=True)
    whole[GROUP] = pd.Categorical(whole[GROUP], list(setups), ordered=True)
    return whole


def _as_parts(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that the model takes, with their part as `scenario` and their real key."""
    runs = with_columns(runs[~failed(runs)], [*_SET_UP, "protocol"])
    names = scenarios_of(runs).astype(str)
    if names.str.startswith("sweep").any():  # then any other sweep is of another experiment
        names = names.replace(SWEEP, "")
    part = names.str.extract(f"^({'|'.join(_PART_BY_PREFIX)})", expand=False).map(_PART_BY_PREFIX)
    stated = {name: runs[name].astype(object).fillna(_UNSTATED) for name in _SET_UP}
    is_unequal = stated["certificate"].isin(["thesis", "builtin"])
    keys = runs["protocol"].astype(object).map(_UNEQUAL_KEYS)
    stated["certificate"] = stated["certificate"].mask(is_unequal, keys)
    return runs.assign(scenario=part, **stated).dropna(subset=["scenario"])


def _each_setup(runs: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each of a server's keys with each of its offloads, and the runs that belong to both."""
    h2 = runs[runs["protocol"] == "h2"]
    h3 = runs[(runs["protocol"] == "h3") & runs["certificate"].isin(["ecdsa", _UNSTATED])]
    keys = levels(h2.loc[h2["scenario"] == HANDSHAKE, "certificate"])
    offloads = levels(h3.loc[h3["scenario"] == HANDSHAKE, "gso"])
    for gso, key in itertools.product(offloads, keys):
        with_key = (h2["certificate"] == key) | (h2["scenario"] == PER_KB)
        yield key, gso, pd.concat([h2[with_key], h3[h3["gso"] == gso]]).sort_index()


def predict_crossover(runs: pd.DataFrame) -> Finding:
    """Predict the file size at which HTTP/2 overtakes HTTP/3, from the server's CPU time.

    If a request costs a handshake and so much for each kB, the protocols cost the same at

        HTTP/2's extra CPU per handshake ÷ HTTP/3's extra CPU per kB.

    Each difference is paired by repetition where the runs allow it, and the bounds of their
    quotient are Fieller's. They cover the noise of the costs, and not the error of the model.

    Parameters
    ----------
    runs : pandas.DataFrame
        One `Group` of `crossover_setups`. Its sweep is not looked at.

    Returns
    -------
    Finding
        Its `.table` has one row, with the size in kB as `estimate`, `low` and `high`, and the two
        differences as `ms per handshake` and `ms per MB`. The `verdict` is `crossover`, or `none`
        unless both differences are above 0.

    Examples
    --------
    >>> runs = pd.DataFrame({"scenario": ["cost_handshake"] * 2 + ["cost_kb"] * 2})
    >>> runs = runs.assign(protocol=["h2", "h3"] * 2, file_size_kb=[1, 1, 1000, 1000])
    >>> runs["cpu_s_per_request"] = [0.005, 0.001, 0.002, 0.012]
    >>> print(predict_crossover(runs).table.estimate.round().item())
    400.0
    """
    costs = runs[runs["scenario"].isin([HANDSHAKE, PER_KB])]
    # A client at its limit holds the rate down, but the server's CPU time is its own.
    costs = costs.drop(columns=["client_limited", "client_cpu_cores"], errors="ignore")
    cell = ["scenario", "protocol", SIZE]
    sample = take_sample(costs, _CPU, cell, numeric=[SIZE], positive=[_CPU, SIZE])
    ms = _MS_PER_S * sample.rows[_CPU]
    is_handshake = sample.rows["scenario"] == HANDSHAKE
    rows = sample.rows.assign(cost=ms.where(is_handshake, ms / sample.rows[SIZE]))

    per_handshake = _extra_cost(rows[is_handshake], of="h2", over="h3")
    per_kb = _extra_cost(rows[~is_handshake], of="h3", over="h2")
    crosses = per_handshake.mean > 0 and per_kb.mean > 0
    size = _quotient(per_handshake, per_kb) if crosses else Interval(None)
    row = {
        **size._asdict(),
        "verdict": "crossover" if crosses else "none",
        "ms per handshake": per_handshake.mean,
        "ms per MB": 1e3 * per_kb.mean,
    }
    predicted = f"a crossover at {wording.interval(*size, 'kB')}" if crosses else "no crossover"
    text = f"The two costs predict {predicted}."
    return Finding(text=text, table=pd.DataFrame([row]), **sample.shared_fields())


def _extra_cost(runs: pd.DataFrame, of: str, over: str) -> Mean:
    dearer, cheaper = runs[runs["protocol"] == of], runs[runs["protocol"] == over]
    if dearer.empty or cheaper.empty or runs[SIZE].nunique() > 1:
        raise DataError("each cost needs both protocols, at one file size")
    return contrast_of(cheaper, dearer, "cost").gap


def _quotient(top: Mean, bottom: Mean) -> Interval:
    bounds = fieller(top.mean, bottom.mean, top.se**2, bottom.se**2, min(top.df, bottom.df))
    if bounds is None:
        return Interval(top.mean / bottom.mean)
    low, high = bounds
    return Interval(top.mean / bottom.mean, max(low, 0), high)


def judge_predictions(predicted: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """Hold each predicted crossover against the one that a sweep found.

    The model `holds` where the prediction is within 20% of the measured crossover. Where the sweep
    rules a crossover out, it holds if none is predicted among the sizes swept. Otherwise it
    `fails`. A set-up whose sweep is missing or inconclusive is `not scored`.

    Parameters
    ----------
    predicted : pandas.DataFrame
        What `fit_each` made with `predict_crossover`, for each `Group` of `crossover_setups`.
    measured : pandas.DataFrame
        What it made with `find_crossover`, from the same groups' sweeps.

    Returns
    -------
    pandas.DataFrame
        The rows of `predicted`, with what the `sweep` found, its crossover as `measured`,
        `measured_low` and `measured_high`, the prediction's `error, %`, the `verdict`, and all that
        `in words`.
    """
    sweeps = dict(zip(measured[GROUP], measured["result"], strict=True))
    rows = [_judged(row, sweeps.get(row[GROUP])) for row in predicted.to_dict("records")]
    added = ["sweep", "measured", "measured_low", "measured_high", "error, %", "in words"]
    table = with_columns(pd.DataFrame(rows), [*predicted, *_SET_UP, *added])
    return table.astype(dict.fromkeys(added[1:-1], float) | {GROUP: predicted[GROUP].dtype})


def _judged(row: dict[str, Any], sweep: Any) -> dict[str, Any]:
    size = row["estimate"]
    prediction = "none" if pd.isna(size) else f"{wording.number(size)} kB"
    words = f"{prediction} with {row['certificate']}"
    if sweep is None or sweep.verdict == "inconclusive":
        found = "not run" if sweep is None else "inconclusive"
        return row | {"sweep": found, "verdict": "not scored", "in words": words}

    if sweep.verdict == "none":
        holds = not sweep.table.index.min() <= size <= sweep.table.index.max()
        found = "none"
    else:
        error = size / sweep.estimate - 1
        holds = abs(error) <= TOLERANCE
        found = f"{wording.number(sweep.estimate)} kB"
        row = row | {"measured": sweep.estimate, "error, %": 100 * error}
        row |= {"measured_low": sweep.low, "measured_high": sweep.high}
    return row | {
        "sweep": sweep.verdict,
        "verdict": "holds" if holds else "fails",
        "in words": f"{words} (the sweep finds {found})",
    }
