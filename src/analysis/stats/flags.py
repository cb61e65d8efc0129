"""What was recorded against single runs: a limiting client, dropped datagrams, failures."""

from collections.abc import Sequence

import pandas as pd

from analysis import wording


def _column(runs: pd.DataFrame, name: str) -> pd.Series:
    values = runs[name] if name in runs else pd.Series(index=runs.index, dtype=float)
    return pd.to_numeric(values, errors="coerce").astype(float)


def _has_text(runs: pd.DataFrame, name: str) -> pd.Series:
    if name not in runs:
        return pd.Series(False, index=runs.index)
    return runs[name].notna() & (runs[name].astype(str) != "")


def failed(runs: pd.DataFrame) -> pd.Series:
    """The runs that broke off or could not be read."""
    return _has_text(runs, "failure")


def flags(runs: pd.DataFrame) -> pd.DataFrame:
    """One true-or-false column per flag."""
    return pd.DataFrame(
        {
            "client was the limit": _column(runs, "client_limited") > 0,
            "datagrams dropped": _column(runs, "udp_drops") > 0,
            "requests failed": _column(runs, "requests_failed") > 0,
        }
    )


def name_runs(rows: pd.DataFrame) -> str:
    """The first few runs by their folder, or by their row of the table."""
    names = rows["run"] if "run" in rows else (f"row {index}" for index in rows.index)
    return wording.listing(names, most=3)


def flag_warnings(runs: pd.DataFrame, cell: Sequence[str]) -> list[str]:
    """One warning for each kind of flag raised, with where, how much, and what to do."""

    def where(rows: pd.DataFrame) -> str:
        cells = rows[list(cell)].drop_duplicates().astype(object)
        places = sorted(cells.to_dict("records"), key=lambda row: [*map(_sortable, row.values())])
        shown = "; ".join(wording.condition(place) for place in places[:4])
        more = f"; {len(places) - 4} more" if len(places) > 4 else ""
        return f"{len(rows):,} of {wording.count(len(runs), 'run')} ({shown}{more})"

    limited, dropping, failing = (runs[raised] for _, raised in flags(runs).items())
    warnings = []
    if len(limited):
        busy = (_column(limited, "cpu_cores") / _column(limited, "server_cores")).min()
        observed = f", with the server as little as {busy:.0%} busy" if pd.notna(busy) else ""
        warnings.append(
            f"The client was the limit in {where(limited)}{observed}. Those rates measure the "
            "client: give it more cores, or compare cpu_s_per_request."
        )
    if len(dropping):
        warnings.append(
            f"Datagrams were dropped in {where(dropping)}, up to "
            f"{_column(dropping, 'udp_drops').max():,.0f} in a run. Raise the UDP receive buffer."
        )
    if len(failing):
        lost = _column(failing, "requests_failed")
        share = (lost / (lost + _column(failing, "requests_ok"))).max()
        worst = f"{wording.number(100 * share, 2)}%" if pd.notna(share) else f"{lost.max():,.0f}"
        warnings.append(
            f"Requests failed in {where(failing)}, up to {worst} in a run. Look up their errors "
            "in the client's file."
        )
    return warnings + _file_warnings(runs)


def _sortable(value: object) -> tuple[bool, object]:
    return isinstance(value, str), value


def _file_warnings(runs: pd.DataFrame, most: int = 5) -> list[str]:
    """The readers' doubts, each once however many runs share it."""
    if not (doubted := _has_text(runs, "warnings")).any():
        return []
    lines = runs.loc[doubted, "warnings"].str.split("\n").explode()
    shared = lines.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    warnings = [
        f"{name_runs(runs.loc[lines.index[lines == text].unique()])}: {text}"
        for text in shared.index[:most]
    ]
    if len(shared) > most:
        warnings.append(f"{len(shared) - most:,} more doubts stand in the runs' warnings column.")
    return warnings
