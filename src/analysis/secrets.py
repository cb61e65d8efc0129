"""Keeping keys, passwords and cookies out of the text that we write."""

import hashlib
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

MASK = "MASKED"  # a plain word, which means nothing to a URL, a shell, TOML or Markdown

_TAG_DIGITS = 4  # enough to tell a few values apart, and far too few to give one back
_ANY_MASK = rf"{MASK}(?:-[0-9a-f]{{{_TAG_DIGITS}}})?"
_PLACEHOLDER = r"\$?\{(?:env:)?[A-Za-z_]\w*\}|\$[A-Z_][A-Z0-9_]*"
_STAND_IN = rf"(?:{_ANY_MASK}|{_PLACEHOLDER})"
# What is left of a value once it has no secret: `Bearer {env:TOKEN}`, or `id={env:ID}; x=MASKED`.
_HOLDS_NOTHING = re.compile(
    rf"(?:[A-Za-z-]{{1,12}} )?(?:(?:[\w.-]+=)?{_STAND_IN}[;:,&\s]*+)++"
    r"|\{\w+\}/[\w./-]*|[\w./-]+\.(?:pem|key)"  # a file, as in {plan_dir}/key.pem
    r"|(?i:on|off|yes|no|true|false|none|null|\d\d?)?[\s.,:;)]*"  # a switch
)
# A level of a factor: 50, 0.5, 10kb, 640x480, v2, h1.1, fast, price_desc or a.png.
_LEVEL = (
    r"(?:-?\d{1,8}(?:\.\d{1,6}){0,2}(?:[A-Za-z]{1,3}|x\d{1,5})?|[a-z]{1,4}\d(?:\.\d)?"
    r"|[A-Za-z][a-z]{0,11}(?:[-_.][a-z]{1,12})?|[A-Z]{1,4}|\d{4}-\d\d-\d\d)"
)
_ORDINARY = re.compile(_LEVEL)
_SECRET_PARAMETER = re.compile(
    r"key(?!word)|token|secret|pass|pwd|auth(?!or\b)|sess|cookie|credential|signature|jwt|bearer"
    r"|csrf|xsrf|ticket|nonce|hmac|(?:\b|_)(?:k|pw|sig|sid|code|otp|pin|app_?id)(?:\b|_)",
    re.IGNORECASE,
)
# The name of a header, a field of JSON or a variable, by its ending.
_SECRET_NAME = (
    r"(?i:authorization|authentication|cookie|token|secret|passw(?:or)?d|credentials?"
    r"|(?:api|access|secret|private|auth)key|session[-_]?id|-(?:auth|session|jwt|signature)"
    r"|(?<!certificate)(?<!public)[-_]key)"
)
_NAME_SIGNS = ("auth", "cookie", "token", "secret", "passw", "sign", "cred", "key", "sess", "jwt")
_WHOLE_NAME = rf"[\w-]{{0,60}}?{_SECRET_NAME}"
_ENDS_AS_SECRET_NAME = re.compile(rf"{_SECRET_NAME}$")
_NEVER_A_FACTOR = re.compile("passw|secret", re.IGNORECASE)
_TO_ARGUMENT = r"""(?: +|",\s*)\\?["']?"""  # from an option, in a command or a list of its words
_QUOTE = r"""(?P<quote>\\?"(?:"")?|'(?:'')?)"""
_UP_TO_QUOTE = r"(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\\n]))*+)"
_WORD = r"""(?P<value>[^\s"'\\&]++)"""
_IN_A_QUERY = r"""(?:[^\s"'`<>&#\\,;?]|\\/|\\u003[dD])"""


class _Rule(NamedTuple):
    """Where a secret may stand, as the pattern's group `value`, and what is shown in its place."""

    signs: tuple[str, ...]  # a text with none of these, in lower case, is spared the slow search
    pattern: re.Pattern[str]
    shown: Callable[[re.Match[str]], str]


def masked(text: str) -> str:
    """Return the text with `MASKED` in place of whatever is or may be a secret.

    That is a URL's user and password, the value of a header or field such as `Authorization`,
    `Cookie` or `X-Api-Key`, and that of a query parameter, unless it has a harmless name and is a
    short number or word. What only may be a secret gets a tag, as in `MASKED-3fa2`, so that two
    URLs which differ in it still differ. Placeholders such as `{env:TOKEN}` stay, and masking twice
    changes nothing. Mask a text before cutting it short.

    >>> masked("http://ann:pw@host/items?size=50&api_key=abc")
    'http://MASKED@host/items?size=50&api_key=MASKED'
    """
    for rule in _rules_for(text):
        text = _applied(rule, text)
    return text


def masked_field(name: str, value: str) -> str:
    """Return the value of a header or variable, masked whole if its name is that of a secret."""
    if _ENDS_AS_SECRET_NAME.search(name) and not _HOLDS_NOTHING.fullmatch(value):
        return MASK
    return masked(value)


def masked_level(factor: str, level: str) -> str:
    """Return a factor's level masked, and tagged so that levels which differ are not pooled.

    A plain word stays, since a factor `token` may well have the levels `signed` and `opaque`.
    """
    if _ORDINARY.fullmatch(level) and not _NEVER_A_FACTOR.search(factor):
        return level
    shown = masked_field(factor, level)
    return level if shown == level else re.sub(_ANY_MASK, _tagged(level), shown)


def masked_arguments(arguments: Sequence[str]) -> list[str]:
    """Return the words of a command masked, each in the light of the option before it."""
    shown = []
    for before, argument in pairwise(["", *arguments]):
        option = f"{before} " if re.fullmatch(r"-[\w-]+", before) else ""
        if option and not argument.startswith("-") and _ENDS_AS_SECRET_NAME.search(before):
            shown.append(masked_field(before, argument))
        else:
            shown.append(masked(option + argument).removeprefix(option))
    return shown


def secrets_in(text: str) -> set[str]:
    """Return the values that `masked` takes out of the text."""
    found = set()
    for rule in _rules_for(text):
        matches = rule.pattern.finditer(text)
        found |= {match["value"] for match in matches if _shown(rule, match) != match["value"]}
        text = _applied(rule, text)
    return found


def _rules_for(text: str) -> list[_Rule]:
    lower_case = text.lower()
    found = {sign for sign in _SIGNS if sign in lower_case}
    return [rule for rule in _RULES if not found.isdisjoint(rule.signs)]


def _applied(rule: _Rule, text: str) -> str:
    def with_value_replaced(match: re.Match[str]) -> str:
        before = text[match.start() : match.start("value")]
        after = text[match.end("value") : match.end()]
        return before + _shown(rule, match) + after

    return rule.pattern.sub(with_value_replaced, text)


def _shown(rule: _Rule, match: re.Match[str]) -> str:
    return match["value"] if _HOLDS_NOTHING.fullmatch(match["value"]) else rule.shown(match)


def _mask(_: re.Match[str]) -> str:
    return MASK


def _tagged_mask(match: re.Match[str]) -> str:
    return _tagged(match["value"])


def _tagged(value: str) -> str:
    digest = hashlib.sha256(value.encode(errors="replace")).hexdigest()
    return f"{MASK}-{digest[:_TAG_DIGITS]}"


def _parameter(match: re.Match[str]) -> str:
    if _SECRET_PARAMETER.search(match["name"]):
        return MASK
    return _unless_ordinary(match)


def _unless_ordinary(match: re.Match[str]) -> str:
    without_placeholders = re.sub(_PLACEHOLDER, "1", match["value"])
    return match["value"] if _ORDINARY.fullmatch(without_placeholders) else _tagged_mask(match)


def _path(match: re.Match[str]) -> str:
    """Return a URL's path without its long runs of mixed letters and digits, as a webhook has."""
    long_run = r"(?<![^\W_])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])(?P<value>[A-Za-z0-9]{24,})"
    return re.sub(long_run, _tagged_mask, match["value"])


def _rule(
    signs: tuple[str, ...], pattern: str, shown: Callable[[re.Match[str]], str] = _mask
) -> _Rule:
    return _Rule(signs, re.compile(pattern), shown)


_RULES = (
    # http://user:password@host, and the same in a quotation that was cut before the @
    _rule(("@",), r""":\\?/\\?/(?P<value>[^\s/?#"<>,]+)@"""),
    _rule(("://",), r"""://(?P<value>[\w.%-]++:(?![\d{$])[^\s/"'@]++)["']"""),
    # ?name=value, also after a fragment's #, a path's ; and an & as JSON or XML spells it
    _rule(
        ("?", "&", "#", ";", "\\u0026"),
        r"(?:[?&]|[#;](?<!\s.)|\\u0026)(?:amp;)?(?P<name>[\w.%\[\]$-]{1,80}+)(?:=|\\u003[dD])"
        rf"(?P<value>{_IN_A_QUERY}+)(?<![.:)\]])",  # less the punctuation of a sentence
        _parameter,
    ),
    # /path?value
    _rule(("?",), r"\?(?<=[\w/].)(?P<value>[\w.~%+-]{16,}+)(?![=\[])", _unless_ordinary),
    # http://host/hooks/value
    _rule(
        ("://",),
        r"""://[^\s/"',]++(?P<value>(?:[^\s?"',:]|:(?!//))*?[A-Za-z0-9]{24}[^\s?"',]*+)""",
        _path,
    ),
    # {"name": "Cookie", "value": "..."}, as in a HAR file
    _rule(_NAME_SIGNS, rf'{_SECRET_NAME}",\s*"value":\s*{_QUOTE}{_UP_TO_QUOTE}'),
    # -H "Cookie: ..."
    _rule(_NAME_SIGNS, rf"{_QUOTE}{_WHOLE_NAME}: *+(?!\\?[\"']){_UP_TO_QUOTE}"),
    # "Cookie": "...", "Cookie": ["..."] and Cookie = "..."
    _rule(_NAME_SIGNS, rf"""{_SECRET_NAME}(?:\\?["'])? *[:=] *(?:\[\s*)?{_QUOTE}{_UP_TO_QUOTE}"""),
    # Cookie: ..., to the end of the line or quotation; but not a place, as in requests.token: ...
    _rule(
        _NAME_SIGNS,
        rf"""(?<![\w./-])(?=[\w-]++:){_WHOLE_NAME}: *+(?!\[?\\?["'])"""
        r"""(?P<value>(?:=\\?"[^"\n]*+"|[^\r\n"'\\])++)""",
    ),
    # API_KEY=..., --token=... and --token ...
    _rule(_NAME_SIGNS, rf"{_SECRET_NAME}=(?!{_STAND_IN}){_WORD}"),
    _rule(_NAME_SIGNS, rf"(?<![\w-])-{_WHOLE_NAME}{_TO_ARGUMENT}(?!-){_WORD}"),
    # curl -u user:password, ab -A user:password, and their options for a cookie
    _rule(
        ("-u", "-a", "-p"),
        rf"(?<![\w-])(?:-[uaAP]|--user){_TO_ARGUMENT}"
        r"""(?P<value>[^\s"'\\:/]++:(?![/\d{])[^\s"'\\]++)""",
    ),
    _rule(("-b", "-c"), rf"(?<![\w-])-[bC]{_TO_ARGUMENT}[\w.-]++={_WORD}"),
    # what is a secret wherever it stands: a bearer's token, and a JSON Web Token
    _rule(("bearer",), r"\bBearer +(?P<value>[\w.~+/=-]{8,})"),
    _rule(("eyj",), r"(?<![\w-])(?P<value>eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*+)"),
)
_SIGNS = {sign for rule in _RULES for sign in rule.signs}
