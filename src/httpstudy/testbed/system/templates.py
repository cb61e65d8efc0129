"""A plan's text with placeholders: `{name}` for a value of the run, `{env:NAME}` for a secret."""

import json
import os
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from analysis.secrets import MASK, masked

VARIABLE = re.compile(r"\{env:([A-Za-z_]\w*)\}", re.ASCII)
_SHORT = 8  # a shorter value is hidden only where it stands alone, since it may be a mere number


class _Piece(NamedTuple):
    """A stretch of plain text, and the placeholder or the variable that follows it, if any."""

    text: str
    placeholder: str = ""
    variable: str = ""


def _pieces(template: str) -> Iterator[_Piece]:
    for text, name, spec, conversion in string.Formatter().parse(template):
        if name is None:
            yield _Piece(text)
        elif conversion is None and VARIABLE.fullmatch(f"{{{name}:{spec}}}"):
            yield _Piece(text, variable=str(spec))
        elif conversion is None and name.isidentifier() and not spec:
            yield _Piece(text, placeholder=name)
        else:
            raise ValueError("a placeholder is a plain name in braces")


def placeholders_in(*templates: str) -> frozenset[str]:
    """Return the names of the placeholders. Anything fancier than `{name}` raises ValueError."""
    names = {piece.placeholder for template in templates for piece in _pieces(template)}
    return frozenset(names - {""})


def variables_in(*templates: str) -> frozenset[str]:
    """Return the names of the environment's variables, as in `{env:NAME}`."""
    names = {piece.variable for template in templates for piece in _pieces(template)}
    return frozenset(names - {""})


def fill(template: str, values: Mapping[str, object], spell: Callable[[str], str] = str) -> str:
    """Return the template with its placeholders and variables, each passed through `spell`."""
    parts = []
    for piece in _pieces(template):
        parts.append(piece.text)
        if piece.placeholder:
            parts.append(spell(str(values[piece.placeholder])))
        elif piece.variable:
            parts.append(spell(os.environ.get(piece.variable, "")))
    return "".join(parts)


def hide(text: str, variables: Iterable[str], literals: Iterable[str] = ()) -> str:
    """Return the text masked, with `{env:NAME}` in place of each variable's value.

    `literals` are the secrets that a plan spells out. They are masked wherever they stand.
    """
    placeholders = {os.environ.get(name, "").strip(): f"{{env:{name}}}" for name in variables}
    return _replaced(masked(_replaced(text, placeholders)), dict.fromkeys(literals, MASK))


def _replaced(text: str, stand_ins: Mapping[str, str]) -> str:
    """Return the text with each secret's stand-in for every spelling of that secret."""
    shown = {spelling: stand_ins[secret] for secret in stand_ins for spelling in _spellings(secret)}
    if not shown:
        return text
    longest_first = sorted(shown, key=len, reverse=True)
    any_secret = "|".join(_pattern(spelling) for spelling in longest_first)
    return re.sub(any_secret, lambda match: shown[match[0]], text)


def _spellings(secret: str) -> list[str]:
    """Return the secret as it is, and as a URL, JSON or Python would spell it between quotes."""
    if not secret:
        return []
    return [
        secret,
        quote(secret),
        quote(secret, safe=""),
        quote_plus(secret),
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        repr(os.fsencode(secret)).removeprefix("b")[1:-1],
    ]


def _pattern(spelling: str) -> str:
    if len(spelling) >= _SHORT:
        return re.escape(spelling)
    letter_or_digit = r"[^\W_]"
    return f"(?<!{letter_or_digit}){re.escape(spelling)}(?!{letter_or_digit})"
