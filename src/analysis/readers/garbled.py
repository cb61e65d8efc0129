"""Text that a shell read in the wrong encoding before it saved it."""

import re

from analysis.readers.source import Source

_CONSOLE_CODE_PAGES = ("cp437", "cp850", "cp852", "cp866", "cp1250", "cp1251", "cp1252")
_SIGNS = "✓✗█"  # by which k6 tells passes from failures, and marks its sections
_GARBLED_SIGNS = sorted(
    {sign.encode().decode(page, "replace") for sign in _SIGNS for page in _CONSOLE_CODE_PAGES}
)
_GARBLED_MICROSECONDS = re.compile(r"\b\d[\d.]{0,20}(?![µμ]s)(?:[^\x00-\x7f\s]|\?){1,3}s\b")
_GARBLED_SIGN = re.compile("|".join(map(re.escape, _GARBLED_SIGNS)))


def refuse_garbled(source: Source, text: str) -> None:
    """Raise if a unit or a sign in the file's `text` is garbled, since it would be misread."""
    if text.isascii() and "?s" not in text:
        return
    if match := _GARBLED_MICROSECONDS.search(text) or _GARBLED_SIGN.search(text):
        cause = (
            f"{match[0]!r} is garbled: the tool's UTF-8 was read in another encoding, as Windows "
            "PowerShell does with > and |; let the tool write the file, or redirect in cmd.exe"
        )
        raise source.error(cause, text.count("\n", 0, match.start()) + 1)
