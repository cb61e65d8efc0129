"""Notebook parameters as papermill delivers them: `-p` leaves lists and `false` as text."""

import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import Any

import pandas as pd
import yaml
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from analysis import wording
from analysis.errors import DataError
from analysis.stats.sample import nearest, require_columns
from analysis.vocabulary import protocol_name

_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def as_path(name: str, value: Any) -> str:
    """A path, or "" for none. papermill reads `2024_01` as 202401, so a number is refused."""
    if value is None or isinstance(value, str | PathLike):
        return str(fspath(value or ""))
    raise DataError(
        f"{name} arrived as {value!r}, not as a path; start it with ./ or use -r for -p"
    )


def as_switch(name: str, value: Any) -> bool:
    """True or false, however it was typed."""
    word = str(value).strip().lower()
    if word not in (*_YES, *_NO):
        raise DataError(f"{name} must be true or false, not {value!r}")
    return word in _YES


def as_number(name: str, value: Any, least: float, below: float = math.inf) -> float:
    """A number within its range. `5%` is 0.05."""
    text = str(value).strip()
    number = float(pd.to_numeric(text.removesuffix("%").strip(), errors="coerce"))
    number /= 100 if text.endswith("%") else 1
    if not least <= number < below:
        limit = "" if below == math.inf else f" and below {below:g}, as 0.05 or 5%"
        raise DataError(f"{name} must be a number from {least:g}{limit}, not {value!r}")
    return number


def as_list(value: Any) -> list[Any]:
    """A list from a list, from `a, b`, or from `["a", "b"]`."""
    if isinstance(value, str):
        items = _parsed(value) if value.lstrip().startswith("[") else value.split(",")
        return [str(item).strip() for item in items if str(item).strip()]
    return list(value) if isinstance(value, Iterable) else [] if value is None else [value]


def _parsed(text: str) -> Any:
    try:
        return yaml.load(text, yaml.BaseLoader)  # JSON or Python spelling; builds only strings
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"cannot read {text[:200]!r}; check its brackets and quotes") from error


def as_selection(select: Any) -> dict[str, list[Any]]:
    """Factor values to keep, from a mapping or from `server=nginx, file_size_kb=5,100`."""
    if isinstance(select, str) and select.lstrip().startswith("{"):
        select = _parsed(select)
    if isinstance(select, Mapping):
        return {key: [v] if isinstance(v, str) else as_list(v) for key, v in select.items()}
    before, *parts = re.split(r"(?:^|[,;\s])(\w+)\s*==?", str(select or "").strip())
    if before:
        raise DataError(f"select must look like server=nginx, protocol=h2,h3, not {select!r}")
    selection: dict[str, list[Any]] = {}
    for factor, values in zip(parts[::2], parts[1::2], strict=True):
        selection.setdefault(factor, []).extend(as_list(values.strip("; ")))
    return selection


def as_hosts(value: Any) -> list[str]:
    """Host names, also from addresses such as `https://Example.org:8443/` or `*.example.org`."""
    names = (word for item in as_list(value) for word in re.split(r"[\s;]+", str(item)))
    return [
        re.sub(r"^(\w+://)?(\*?\.)?|(:\d+)?(/.*)?$", "", name).lower() for name in names if name
    ]


def as_numbers_by_name(name: str, value: Any) -> dict[str, float]:
    """From a mapping or from `dsl=24, lte=74`. A lone number comes under the empty name."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _parsed(value)
    if not isinstance(value, Mapping):
        items = [str(item).rpartition("=") for item in as_list(value)]
        if len(items) > 1 and not all(key for key, _, _ in items):
            raise DataError(f"{name} must look like 24, or like dsl=24, lte=74.5, not {value!r}")
        value = {key.strip(): number for key, _, number in items}
    unit = "%" if name.endswith("percent") else name.rpartition("_")[2]
    return {k: as_number(name, str(v).strip().removesuffix(unit), 0) for k, v in value.items()}


def level_in(runs: pd.DataFrame, factor: str, typed: Any) -> Any:
    """The value of `factor` that the user means by `typed`."""
    require_columns(runs, [factor])
    present = list(runs[factor].dropna().unique())
    word = str(typed).strip()
    if is_numeric_dtype(runs[factor]) and not is_bool_dtype(runs[factor]):
        matches = [value for value in present if value == pd.to_numeric(word, errors="coerce")]
    else:
        # YAML turns `on` into True before it gets here.
        words = (_YES if typed else _NO) if isinstance(typed, bool) else [word.lower()]
        words = [protocol_name(word).lower()] if factor == "protocol" else words
        matches = [value for value in present if str(value) == word] or [
            value for value in present if str(value).lower() in words
        ]
    if not matches:
        hint = nearest(word, present)
        raise DataError(
            f"no run has {factor} {typed!r}.{hint} They have {wording.listing(present)}."
        )
    return matches[0]


def selected(runs: pd.DataFrame, selection: Mapping[str, list[Any]]) -> pd.DataFrame:
    """The runs that have one of the chosen values in every chosen factor."""
    keep = pd.Series(True, index=runs.index)
    for factor, values in selection.items():
        wanted = [level_in(runs, factor, value) for value in values]
        keep &= runs[factor].isin(wanted) if wanted else False
    if selection and not keep.any():
        raise DataError(f"no run has the selected values of {wording.listing(selection)} together")
    return runs[keep]
