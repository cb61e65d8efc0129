"""Handing the parameters that were typed after `-p` to the notebooks that have them."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import yaml

from analysis import wording
from analysis.design.columns import nearest
from analysis.errors import DataError
from httpstudy.report.catalogue import Notebook

_OF_WHOLE_REPORT = ("data", "pattern", "columns", "select", "roles", "skip_bad", "encoding", "out")
_SCIENTIFIC = re.compile(r"[\d.]+e-?\d+")  # such as 1e-2, which YAML takes for text


def option_for(parameter: str) -> str:
    """Return what sets a parameter of the whole report on the command line."""
    return "STUDY" if parameter == "data" else f"--{parameter.replace('_', '-')}"


def own_parameters(
    typed: Mapping[str, str], notebooks: Mapping[str, Notebook]
) -> dict[str, dict[str, Any]]:
    """Return what each notebook gets. `y` goes to all that have it, `crossover.y` to that one."""
    takers = _takers(notebooks)
    given: dict[str, dict[str, Any]] = {name: {} for name in notebooks}
    general_first = sorted(typed, key=lambda key: "." in key)
    for key in general_first:
        _, _, parameter = key.rpartition(".")
        if parameter in _OF_WHOLE_REPORT:
            option = option_for(parameter)
            raise DataError(f"{parameter} holds for the whole report; give it as {option}")
        if key not in takers:
            raise DataError(f"no notebook has the parameter {key!r}.{_hint(key, takers)}")
        for name in takers[key]:
            given[name][parameter] = _value(typed[key], notebooks[name].defaults[parameter])
    return given


def _takers(notebooks: Mapping[str, Notebook]) -> dict[str, list[str]]:
    """Return each key that may be typed, with the notebooks that it goes to."""
    takers = defaultdict(list)
    for name, notebook in notebooks.items():
        for parameter in notebook.defaults:
            if parameter not in _OF_WHOLE_REPORT:
                takers[parameter].append(name)
                takers[f"{name}.{parameter}"].append(name)
    return takers


def _hint(typed: str, keys: Collection[str]) -> str:
    general = sorted(key for key in keys if "." not in key)
    return nearest(typed, keys) or f" They have {wording.listing(general, 40)}."


def _value(text: str, default: str) -> Any:
    """Return typed text as a value. It stays text if the default is, as `2024_01` and `on` must."""
    if default.startswith(("'", '"')):
        return text
    try:
        return float(text) if _SCIENTIFIC.fullmatch(text) else yaml.safe_load(text)
    except (yaml.YAMLError, ValueError):
        return text
