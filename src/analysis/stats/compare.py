"""Is a candidate worse than its baseline by more than a tolerance?"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.stats import failures, matching
from analysis.stats.cells import Cell, Mean
from analysis.stats.comparison import COLUMNS, Comparison
from analysis.stats.direction import Direction, better_direction
from analysis.stats.flags import failed, name_runs, numbers
from analysis.stats.losses import INCONCLUSIVE, PASSED, REGRESSION, Row, Rule, judge_metric
from analysis.stats.matching import Key
from analysis.stats.planning import repetitions_to_settle
from analysis.stats.sample import origin_of, require_columns

_SIGN = {"lower": 1, "higher": -1}
_SIDES = "baseline", "candidate"


def compare(
    baseline: pd.DataFrame,
    candidate: pd.DataFrame,
    y: str | Sequence[str],
    tolerance: float = 0.05,
    *,
    better: Direction | None = None,
    sequential: bool = False,
) -> Comparison:
    """Match the cells of two run tables, and judge in each the loss in `y`, and any failures.

    `y` is one metric or several. `tolerance` is the loss that does not matter, as a share. `better`
    (`"higher"` or `"lower"`) is needed only for a metric of your own. With `sequential`, the runs
    are paired by `repetition`, and the verdict may be looked at after every pair.
    """
    ys = list(dict.fromkeys([y] if isinstance(y, str) else y))
    sides = [
        _checked(name, runs, ys, sequential)
        for name, runs in zip(_SIDES, (baseline, candidate), strict=True)
    ]
    metrics = directions(ys, tolerance, better)
    origins = [origin_of(runs) for runs in sides]
    if origins[0] != origins[1]:
        raise DataError(f"the baseline is {origins[0]} and the candidate {origins[1]}")
    factors = matching.matching_factors(sides[0], sides[1], ys)
    both = pd.concat(runs.dropna(axis=1, how="all") for runs in sides)  # or pandas 2 would warn
    both = both.reindex(columns=sides[0].columns.union(sides[1].columns, sort=False))
    cells = _cells(both, len(baseline), factors, ys, sequential)
    judged = {key: _judged(cell, ys) for key, cell in cells.items()}
    rows, settling = _judge(cells, judged, metrics, tolerance, sequential)
    table = _table(rows, factors)
    verdict = next(v for v in (REGRESSION, INCONCLUSIVE, PASSED) if v in set(table["verdict"]))
    used = np.zeros(len(both), bool)
    for key, cell in cells.items():
        for part in map(cell.used, judged[key]):
            used[part.old] = used[part.new] = True
    notes = [
        Caveat(f"{name.title()}: {note}", Caveat.of(note).kind, Caveat.of(note).runs)
        for name, runs in zip(_SIDES, (baseline, candidate), strict=True)
        for note in runs.attrs.get("notes", ())
    ]
    return Comparison(
        y=ys[0], better=metrics[ys[0]], metrics=metrics, tolerance=tolerance, verdict=verdict,
        sequential=sequential, table=table, factors=tuple(table)[: len(factors)],
        repetitions=_repetitions(table, settling) if verdict == INCONCLUSIVE else None,
        changed=matching.changed_factors(sides[0], sides[1], factors, ys),
        origin=origins[0], n_runs=int(used.sum()), runs=both[used], given=both,
        cells=[cells[row["key"]] for row in rows], cell_factors=tuple(factors),
        notes=(*_left_out(both, len(baseline), cells, judged), *notes),
    )  # fmt: skip


def directions(
    names: Sequence[str], tolerance: float, better: Direction | None
) -> dict[str, Direction]:
    """Which way each metric is better. Among several, `better` is for those of unknown way."""
    if not names:
        raise DataError("name a metric to compare")
    if not 0 <= tolerance < math.inf:
        raise DataError(f"tolerance is a share from 0, as 0.05 for 5%, not {tolerance}")
    found = {}
    for name in names:
        given = better_direction(name, better)
        way = (better_direction(name) if len(names) > 1 else None) or given
        if way is None:
            raise DataError(
                f"say whether higher or lower is better for {name}, with the option better"
            )
        if way == "higher" and tolerance >= 1:
            raise DataError(
                f"a tolerance of {100 * tolerance:g}% would pass any loss in {name}, which cannot "
                "fall by more than 100%; 5% is 0.05"
            )
        found[name] = way
    return found


def _checked(side: str, runs: pd.DataFrame, ys: Sequence[str], sequential: bool) -> pd.DataFrame:
    """A copy with the metrics as numbers. A side needs values, or failures that explain it."""
    runs = matching.plain_copy(runs)
    broken = failed(runs)
    lost, served = numbers(runs, failures.COUNT), numbers(runs, "requests_ok")
    excused = (broken | (lost > 0) | (served == 0)).any()
    try:
        if runs.empty:
            raise DataError("there are no runs")
        require_columns(runs, [*([] if broken.all() else ys), *["repetition"] * sequential])
        if sequential and runs["repetition"].hasnans:
            raise DataError(f"no repetition is given ({name_runs(runs[runs.repetition.isna()])})")
        for y in [*ys, *[failures.COUNT] * (failures.COUNT in runs)]:
            values = numbers(runs, y)
            if y in runs and (wrong := values.isna() & runs[y].notna()).any():
                place = name_runs(runs[wrong][:1])
                raise DataError(f"{y} must hold numbers, not {runs[y][wrong].iloc[0]!r} ({place})")
            runs[y] = values.where(np.isfinite(values))
            if y in ys and not (excused or runs[y].count()):
                raise DataError(f"no run has usable values of {y}")
    except DataError as error:
        raise DataError(f"in the {side}, {error}") from None
    return runs


def _cells(
    both: pd.DataFrame, n_old: int, factors: Sequence[str], ys: Sequence[str], sequential: bool
) -> dict[Key, Cell]:
    blocks = pd.factorize(both["repetition"])[0] if "repetition" in both else -np.ones(len(both))
    columns = {f"y:{y}": both[y].to_numpy(float) for y in ys} | failures.request_columns(both)
    columns["failed"] = failed(both).to_numpy()
    columns["block"] = np.where(blocks < 0, -1 - np.arange(len(both)), blocks)
    cells = {
        key: Cell(columns, at[at < n_old], at[at >= n_old], sequential)
        for key, at in matching.places(both, factors).items()
    }
    if not any(len(cell.old) and len(cell.new) for cell in cells.values()):
        old = [key for key, cell in cells.items() if len(cell.old)]
        new = [key for key in cells if key not in old]
        raise DataError(
            f"the two have no cell in common: the baseline has {matching.named(old, factors, 3)}"
            f", and the candidate {matching.named(new, factors, 3)}"
        )
    return cells


def _judged(cell: Cell, ys: Sequence[str]) -> list[str]:
    """The metrics that either side records. If failures hid them all, all are owed."""
    names = [f"y:{y}" for y in ys]
    recorded = [name for name in names if len(cell.having(name).both(name))]
    return recorded or (names if (cell.both("failed") | (cell.both("lost") > 0)).all() else [])


def _judge(
    cells: Mapping[Key, Cell],
    judged: Mapping[Key, Sequence[str]],
    metrics: Mapping[str, Direction],
    tolerance: float,
    sequential: bool,
) -> tuple[list[Row], list[tuple[Mean, Rule]]]:
    """The rows of all cells, and the log ratios among them that a fixed design can plan from."""
    rows: dict[Key, list[Row]] = {key: [] for key in cells}
    tests, ratios = sum(map(len, judged.values())), []
    for y, way in metrics.items():
        keys = [key for key in cells if f"y:{y}" in judged[key]]
        rule = Rule(_SIGN[way], tolerance, tests, sequential)
        found = judge_metric([cells[key] for key in keys], f"y:{y}", rule)
        for key, (row, ratio) in zip(keys, found, strict=True):
            rows[key].append(row | {"metric": y})
            ratios += [(ratio, rule)] if ratio and ratio.df and not sequential else []
    # Failures have an error rate of their own, so that their absence costs the metrics nothing.
    # Each of the two can err towards a regression in 2.5% of comparisons at most.
    rule = Rule(1, tolerance, 2 * len(cells), sequential)
    for key, cell in cells.items():
        extra = failures.failed_requests(cell, rule), failures.failed_runs(cell, judged[key], rule)
        rows[key] += [row for row in extra if row and row["metric"] not in metrics]
    every = [row | {"key": key} for key, found in rows.items() for row in found]
    unseen = [y for y in metrics if not any(f"y:{y}" in names for names in judged.values())]
    if unseen and all(row["verdict"] == PASSED for row in every):
        raise DataError(f"no run has usable values of {wording.listing(unseen)}")
    return every, ratios


def _table(rows: Sequence[Row], factors: Sequence[str]) -> pd.DataFrame:
    names = [f"{name}_" if name in COLUMNS else name for name in factors]
    differences = any("difference" in row for row in rows)
    kept = [name for name in COLUMNS if differences or not name.startswith("difference")]
    table = pd.DataFrame([{"note": ""} | row for row in rows], columns=kept)
    keys = pd.DataFrame([row["key"] for row in rows], columns=names, index=table.index)
    return pd.concat([keys, table.astype({"more": float})], axis=1)


def _repetitions(table: pd.DataFrame, ratios: Sequence[tuple[Mean, Rule]]) -> int | None:
    """The repetitions in all that would probably settle the verdict."""
    undecided = table[table["verdict"] == INCONCLUSIVE]
    if undecided["more"].hasnans:
        return None
    if len(ratios) < len(table):
        taken = undecided[["n_baseline", "n_candidate"]].min(axis=1)
        return int((taken + undecided["more"]).max())
    mean, variance, n, df = np.array([ratio for ratio, _ in ratios]).T
    signs, tolerance = np.array([rule.sign for _, rule in ratios]), ratios[0][1].tolerance
    return repetitions_to_settle(signs * mean, variance, n, df, signs * np.log1p(signs * tolerance))


def _left_out(
    both: pd.DataFrame, n_old: int, cells: Mapping[Key, Cell], judged: Mapping[Key, Sequence[str]]
) -> list[Caveat]:
    """Every run that a metric does without, by the reason."""
    broken, reasons = failed(both).to_numpy(), np.full(len(both), "", object)
    for key, cell in cells.items():
        everyone = np.append(cell.old, cell.new)
        if not judged[key]:
            reasons[everyone] = "in cells that record no compared metric"
        for name in judged[key]:
            used = cell.used(name)
            lone = np.setdiff1d(everyone, np.append(used.old, used.new))
            empty = np.isnan(cell.columns[name][lone])
            reasons[lone] = np.where(empty, f"with no {name[2:]}", "whose pair has no other side")
    reasons[broken] = "that failed or could not be read"
    said = []
    for side, own in zip(_SIDES, np.split(np.arange(len(both)), [n_old]), strict=True):
        for reason in filter(None, dict.fromkeys(reasons[own])):
            at = own[reasons[own] == reason]
            runs = f"{wording.count(len(at), 'run')} {reason} ({name_runs(both.iloc[at])})"
            kind = "failed runs" if broken[at[0]] else "left out"
            said.append(Caveat(f"{side.title()}: Left out: {runs}.", kind))
    return said
