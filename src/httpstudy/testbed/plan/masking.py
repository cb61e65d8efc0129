"""The secrets that a plan spells out, and its text without them."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from analysis.secrets import MASK, masked, masked_arguments, masked_field, masked_level, secrets_in
from httpstudy.testbed.plan.faults import Fault

_TOML_TOKEN = re.compile(
    r"#[^\n]*"  # a comment
    r'|"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^\\"])*"'
    r"|\'{3}.*?'{3,5}|'[^']*'"
    r"|(?<![\w.+:-])[1-9]\d*(?![\w.:-])",  # a header may be a whole number
    re.DOTALL,
)
_TABLES_WITHOUT_FACTORS = ("servers", "requests", "clients")
_SHORTEST_SOUGHT = 6  # anything shorter could be found in a log by chance
_BETWEEN_PARTS = re.compile(r"[\s;:]+(?:[\w.-]+=(?=[^=]))?|^[\w.-]+=(?=[^=])")


class _Value(NamedTuple):
    """A value of a plan: the keys that lead to it, and how it is written and may be shown."""

    place: tuple[str, ...]
    written: str
    shown: str


def refuse_masks(content: dict[str, Any]) -> None:
    """Refuse a study's copy of its plan, which would send the mask in place of a secret."""
    for value in _values(content):
        if re.search(rf"\b{MASK}\b", value.written):
            cause = (
                f"this copy of a plan has {MASK} in place of a secret; "
                "give the plan that the study was begun with, or write the value back in"
            )
            raise Fault(cause, *value.place)


def masked_plan(text: str) -> str:
    """Return a plan's TOML with its secrets masked, and all else as it was typed."""
    values = _values(tomllib.loads(text))
    shown = {value.written: value.shown for value in values if value.shown != value.written}

    def masked_token(match: re.Match[str]) -> str:
        token = match[0]
        if token.startswith("#"):
            return masked(token)
        written = str(tomllib.loads(f"value = {token}")["value"])
        return json.dumps(shown[written], ensure_ascii=False) if written in shown else token

    return _TOML_TOKEN.sub(masked_token, text)


def literal_secrets(content: dict[str, Any]) -> frozenset[str]:
    """Return the secrets and their parts, such as one cookie, which a program may print bare."""
    found = set()
    for value in _values(content):
        if value.shown != value.written:
            found |= secrets_in(value.written) or {value.written}
    found |= {part for secret in found for part in _BETWEEN_PARTS.split(secret)}
    return frozenset(secret for secret in found if _is_distinctive(secret))


def _is_distinctive(secret: str) -> bool:
    """Return whether a text is unlikely to be a scheme's name, a placeholder or a result."""
    is_something_else = re.fullmatch(r"Bearer|Digest|[\d.]{,11}|\{[\w:]+\}", secret)
    return len(secret) >= _SHORTEST_SOUGHT and not is_something_else


def _values(content: Any, place: tuple[str, ...] = ()) -> Iterator[_Value]:
    if isinstance(content, dict):
        for key, inner in content.items():
            yield from _values(inner, (*place, key))
    elif isinstance(content, list) and place[-1] in ("command", "version"):
        words = [value.written for item in content for value in _values(item, (*place, "word"))]
        for written, shown in zip(words, masked_arguments(words), strict=True):
            yield _Value(place, written, shown)
    elif isinstance(content, list):
        for item in content:
            yield from _values(item, place)
    elif isinstance(content, str | int):
        mask = masked_field if place[0] in _TABLES_WITHOUT_FACTORS else masked_level
        yield _Value(place, str(content), mask(place[-1], str(content)))
