"""The kinds of value that a plan may hold.

A check returns the value in its one spelling, or raises a ValueError that says what it expected.
"""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from httpstudy.testbed.conditions.condition import Level
from httpstudy.testbed.system.templates import placeholders_in

Check = Callable[[Any], Any]

# Text that a spreadsheet would not run as a formula. An option such as --fast=1 is harmless.
_SAFE_TEXT = re.compile(r"[^\s=+@-][^\x00-\x1f]*|-[\w.,:=-]+")
_MOST_QUOTED = 60  # characters of a faulty value


def expected(what: str, value: Any) -> ValueError:
    """Return the error for a value that is not `what`. None stands for a key that is missing."""
    given = "nothing" if value is None else repr(value)[:_MOST_QUOTED]
    return ValueError(f"expected {what}, got {given}")


def number(low: float, high: float) -> Check:
    """Return a check for a number from `low` to `high`. It gives 8 for 8.0."""

    def check(value: Any) -> float:
        if not _is_within(value, low, high):
            raise expected(f"a number from {low:,} to {high:,}", value)
        return int(value) if value % 1 == 0 else float(value)

    return check


def whole_number(low: int, high: int) -> Check:
    """Return a check for a whole number from `low` to `high`. It gives 8 for 8.0."""

    def check(value: Any) -> int:
        if not _is_within(value, low, high) or value % 1 != 0:
            raise expected(f"a whole number from {low:,} to {high:,}", value)
        return int(value)

    return check


def _is_within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high  # a bool is no number here


def one_of(*choices: str, respell: Callable[[str], str] = str.strip) -> Check:
    """Return a check for one of the choices, in any case, or in a form that `respell` knows."""

    def check(value: Any) -> str:
        if isinstance(value, str):
            if value in choices:
                return value
            for choice in choices:
                if respell(value).lower() == choice.lower():
                    return choice
        raise expected(f"one of {', '.join(choices)}", value)

    return check


def switch(value: Any) -> Any:
    """Return `on` or `off`, for which a plan may also write true or false."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return one_of("on", "off")(value)


def level(value: Any) -> Level:
    """Return a level of a factor that means nothing to the testbed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return value
    if isinstance(value, str) and _SAFE_TEXT.fullmatch(value):
        return value
    raise expected("a number, or one line of text that does not start with =, + or @", value)


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def levels(check_one: Check) -> Check:
    """Return a check for one value or a list of different ones. It always gives a list."""

    def check(value: Any) -> list[Level]:
        found = [check_one(item) for item in as_list(value)]
        spellings = {str(item) for item in found}
        if not found or len(spellings) < len(found):
            raise expected("one value or a list of different ones", value)
        return found

    return check


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise expected("text in quotes", value)
    return value


def template(value: Any) -> str:
    """Return text whose braces are all placeholders, or else doubled."""
    if not isinstance(value, str) or "\0" in value:
        raise expected("text in quotes", value)
    try:
        placeholders_in(value)
    except ValueError:
        raise expected("placeholders such as {port}, and other braces doubled", value) from None
    return value


def command(value: Any) -> list[str]:
    if not isinstance(value, list) or not value:
        raise expected('a list such as ["program", "--port", "{port}"]', value)
    return [template(item) for item in value]


def environment(value: Any) -> dict[str, str]:
    if not isinstance(value, dict) or not all(name.isidentifier() for name in value):
        raise expected('a table such as { GOGC = "100" }', value)
    return {name: template(setting) for name, setting in value.items()}


def address(value: Any) -> str:
    with suppress(ValueError):
        if isinstance(value, str) and not ipaddress.IPv4Address(value).is_unspecified:
            return value
    raise expected('an IPv4 address of this machine, such as "10.0.0.1"', value)


def existing_file(value: Any, plan_dir: Path) -> Path:
    """Return the path of a file that is named relative to the plan."""
    if not isinstance(value, str) or "\0" in value:
        raise expected("a file's name in quotes", value)
    path = plan_dir / Path(value.replace("{plan_dir}", str(plan_dir))).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no file {value} beside the plan")
    return path
