"""What a plan asked of an outside load generator, which that tool's own files do not say.

`httpstudy measure` writes it into each such run's folder, and it holds for the files beside it.
"""

import tomllib
from pathlib import Path
from typing import NamedTuple

from analysis.errors import DataError

TERMS_FILE = "httpstudy-terms.toml"

_MOST_BYTES = 16_384
_STATUSES_WITHOUT_A_PLAN = range(200, 400)


class Terms(NamedTuple):
    """How to judge a run's requests. What is not stated is empty or None."""

    expect_status: tuple[int, ...] = ()  # every status that is a success
    timeout_s: float | None = None
    window_s: float | None = None  # after which the tool only waited for its last replies

    def accepts(self, status: str) -> bool:
        """Return whether a status such as `302` is a success, or any of a class such as `3xx`."""
        digits = status.removesuffix("xx")
        if len(status) != 3 or not digits.isdecimal():
            return False
        successes = self.expect_status or _STATUSES_WITHOUT_A_PLAN
        return any(str(success).startswith(digits) for success in successes)

    def as_toml(self) -> str:
        """Return the text of the file."""
        lines = [f"expect_status = {list(self.expect_status)}"]
        if self.timeout_s:
            lines.append(f"timeout_s = {self.timeout_s}")
        if self.window_s:
            lines.append(f"window_s = {self.window_s}")
        return "\n".join(lines) + "\n"


def terms_beside(raw_file: Path) -> Terms:
    """Return the terms in a file's folder, or unstated ones if it has none."""
    path = raw_file.parent / TERMS_FILE
    try:
        if not path.is_file():
            return Terms()
        with path.open("rb") as stream:
            stated = tomllib.loads(stream.read(_MOST_BYTES).decode("utf-8-sig"))
        return Terms(
            expect_status=tuple(int(status) for status in stated["expect_status"]),
            timeout_s=_seconds(stated.get("timeout_s")),
            window_s=_seconds(stated.get("window_s")),
        )
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        raise DataError(f"{TERMS_FILE} beside it is damaged; restore it", raw_file) from None


def _seconds(stated: float | None) -> float | None:
    if stated is not None and not stated > 0:
        raise ValueError("a time must be above 0")
    return stated
