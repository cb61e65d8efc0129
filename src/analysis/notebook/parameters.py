"""Notebook parameters as papermill delivers them: `-p` leaves lists and `false` as text."""

import math
import re
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from analysis import wording
from analysis.design.columns import nearest, require_columns
from analysis.design.roles import Role
from analysis.errors import DataError
from analysis.vocabulary import protocol_name

_YES = ("true", "yes", "on", "1")
_NO = ("false", "no", "off", "0")
_NAME_AND_EQUALS = re.compile(r"(?:^|[,;\s])(\w+)\s*==?")
_SCHEME_AND_WILDCARD = re.compile(r"^(\w+://)?(\*?\.)?")
_PORT_AND_PATH = re.compile(r"(:\d+)?(/.*)?$")
_LONGEST_QUOTE = 200


def is_given(data: Any) -> bool:
    """Return whether a parameter has a value. A DataFrame, being neither true nor false, does."""
    if isinstance(data, str):
        return data != ""
    return data is not None


def as_path(name: str, value: Any) -> str:
    """Return a path, or "" for none. A number is refused: papermill reads `2024_01` as 202401."""
    if value is None:
        return ""
    if isinstance(value, str | PathLike):
        return str(fspath(value))
    raise DataError(
        f"{name} arrived as {value!r}, not as a path; start it with ./ or use -r for -p"
    )


def as_switch(name: str, value: Any) -> bool:
    """Return true or false, however it was typed."""
    word = str(value).strip().lower()
    if word not in _YES + _NO:
        raise DataError(f"{name} must be true or false, not {value!r}")
    return word in _YES


def as_number(name: str, value: Any, least: float, below: float = math.inf) -> float:
    """Return a number that is within its range. `5%` is 0.05."""
    text = str(value).strip()
    number = float(pd.to_numeric(text.removesuffix("%").strip(), errors="coerce"))
    if text.endswith("%"):
        number /= 100
    if least <= number < below:
        return number
    allowed = f"from {least:g}"
    if below < math.inf:
        allowed += f" and below {below:g}, as 0.05 or 5%"
    raise DataError(f"{name} must be a number {allowed}, not {value!r}")


def as_list(value: Any) -> list[Any]:
    """Return a list from a list, from a single value, from `a, b`, or from `["a", "b"]`."""
    if value is None:
        return []
    if isinstance(value, str):
        items = _parsed(value) if _opens_with(value, "[") else value.split(",")
        words = [str(item).strip() for item in items]
        return [word for word in words if word]
    return list(value) if isinstance(value, Iterable) else [value]


def _opens_with(value: Any, bracket: str) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(bracket)


def _parsed(text: str) -> Any:
    """Return the list or mapping that is spelt as in JSON or Python, with its values as text."""
    import yaml  # not above, since few commands need it

    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        start = text[:_LONGEST_QUOTE]
        raise DataError(f"cannot read {start!r}; check its brackets and quotes") from error


def as_selection(select: Any) -> dict[str, list[Any]]:
    """Return the factors' values to keep, from a mapping or `server=nginx, file_size_kb=5,100`."""
    if _opens_with(select, "{"):
        select = _parsed(select)
    if isinstance(select, Mapping):  # in which a text is one value, even if it has commas
        return {
            factor: [values] if isinstance(values, str) else as_list(values)
            for factor, values in select.items()
        }
    before, *parts = _NAME_AND_EQUALS.split(str(select or "").strip())
    if before:
        raise DataError(f"select must look like server=nginx, protocol=h2,h3, not {select!r}")
    factors, typed = parts[::2], parts[1::2]
    selection: dict[str, list[Any]] = {}
    for factor, values in zip(factors, typed, strict=True):
        selection.setdefault(factor, []).extend(as_list(values.strip("; ")))
    return selection


def as_roles(roles: Any) -> dict[str, Role]:
    """Return each column's role, from a mapping or from `workers=factor, day=fact`."""
    try:
        typed = as_selection(roles)
    except DataError:
        raise DataError(f"roles must look like workers=factor, day=fact, not {roles!r}") from None
    return {column: _role(column, words) for column, words in typed.items()}


def _role(column: str, words: Iterable[Any]) -> Role:
    word = ", ".join(map(str, words)).lower()
    try:
        return Role(word)
    except ValueError:
        *others, last = Role
        choices = f"{', '.join(others)} or {last}"
        raise DataError(f"the role of {column} must be {choices}, not {word!r}") from None


def as_hosts(value: Any) -> list[str]:
    """Return host names, also from addresses as `https://Example.org:8443/` or `*.example.org`."""
    hosts = []
    for item in as_list(value):
        for address in str(item).replace(";", " ").split():
            host = _PORT_AND_PATH.sub("", _SCHEME_AND_WILDCARD.sub("", address))
            hosts.append(host.lower())
    return hosts


def as_numbers_by_name(name: str, value: Any) -> dict[str, float]:
    """Return numbers from a mapping or from `dsl=24, lte=74`. A lone one has the empty name.

    Each may be followed by the unit in which the parameter's `name` ends.
    """
    if _opens_with(value, "{"):
        value = _parsed(value)
    typed = value if isinstance(value, Mapping) else _named_items(name, value)
    unit = "%" if name.endswith("percent") else name.split("_")[-1]
    return {
        key: as_number(name, str(amount).strip().removesuffix(unit), least=0)
        for key, amount in typed.items()
    }


def _named_items(name: str, value: Any) -> dict[str, str]:
    items = as_list(value)
    named = {}
    for item in items:
        key, _, amount = str(item).rpartition("=")
        if not key and len(items) > 1:
            raise DataError(f"{name} must look like 24, or like dsl=24, lte=74.5, not {value!r}")
        named[key.strip()] = amount
    return named


def level_in(runs: pd.DataFrame, factor: str, typed: Any) -> Any:
    """Return the value of `factor` that the user means by `typed`."""
    require_columns(runs, [factor])
    column = runs[factor]
    present = list(column.dropna().unique())
    word = str(typed).strip()
    if is_numeric_dtype(column) and not is_bool_dtype(column):
        number = pd.to_numeric(word, errors="coerce")
        matches = [value for value in present if value == number]
    else:
        spellings = _spellings(factor, typed)
        exact = [value for value in present if str(value) == word]
        matches = exact or [value for value in present if str(value).lower() in spellings]
    if not matches:
        hint = nearest(word, present)
        raise DataError(
            f"no run has {factor} {typed!r}.{hint} They have {wording.listing(present)}."
        )
    return matches[0]


def _spellings(factor: str, typed: Any) -> tuple[str, ...]:
    """Return how a table may spell a level that was typed so, in lower case."""
    word = str(typed).strip()
    if factor == "protocol":
        return (protocol_name(word).lower(),)
    if isinstance(typed, bool):  # YAML turns `on` into True before it gets here
        return _YES if typed else _NO
    return (word.lower(),)


def selected(runs: pd.DataFrame, selection: Mapping[str, list[Any]]) -> pd.DataFrame:
    """Return the runs that have one of the chosen values in every chosen factor."""
    keep = pd.Series(True, index=runs.index)
    for factor, values in selection.items():
        require_columns(runs, [factor])
        keep &= runs[factor].isin([level_in(runs, factor, value) for value in values])
    if selection and not keep.any():
        raise DataError(f"no run has the selected values of {wording.listing(selection)} together")
    return runs[keep]
