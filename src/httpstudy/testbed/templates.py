"""A plan's text with placeholders: `{name}` for a value of the run, `{env:NAME}` for a secret."""

import json
import os
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

VARIABLE = re.compile(r"\{env:([A-Za-z_]\w*)\}", re.ASCII)
_SHORT = 8  # a shorter value is hidden only where it stands alone, since it may be a mere number


def _fields(template: str) -> Iterator[tuple[str, str, str]]:
    """Each stretch of text, with the placeholder's or the variable's name that follows it."""
    for text, name, spec, conversion in string.Formatter().parse(template):
        if name is None:
            yield text, "", ""
        elif conversion is None and VARIABLE.fullmatch(f"{{{name}:{spec}}}"):
            yield text, "", str(spec)
        elif conversion is None and name.isidentifier() and not spec:
            yield text, name, ""
        else:
            raise ValueError("a placeholder is a plain name in braces")


def placeholders_in(*templates: str) -> frozenset[str]:
    """Raises ValueError for anything fancier than `{name}` and `{env:NAME}`."""
    return frozenset(name for each in templates for _, name, _ in _fields(each) if name)


def variables_in(*templates: str) -> frozenset[str]:
    return frozenset(name for each in templates for _, _, name in _fields(each) if name)


def fill(template: str, values: Mapping[str, object], spell: Callable[[str], str] = str) -> str:
    parts = []
    for text, name, variable in _fields(template):
        value = str(values[name]) if name else os.environ.get(variable, "")
        parts += [text, spell(value) if name or variable else ""]
    return "".join(parts)


def hide(text: str, variables: Iterable[str]) -> str:
    """With `{env:NAME}` for each variable's value, also as a URL, JSON or Python would spell it."""
    names = {
        spelling: name
        for name in variables
        if (value := os.environ.get(name, "").strip())
        for spelling in (
            *(value, quote(value), quote(value, safe=""), quote_plus(value)),
            *(json.dumps(value)[1:-1], repr(value)[1:-1], repr(os.fsencode(value))[2:-1]),
        )
    }
    either = "|".join(
        rf"(?<![^\W_]){re.escape(each)}(?![^\W_])" if len(each) < _SHORT else re.escape(each)
        for each in sorted(names, key=len, reverse=True)
    )
    return re.sub(either, lambda match: f"{{env:{names[match[0]]}}}", text) if names else text
