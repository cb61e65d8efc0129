"""A few endpoints from a log that may have thousands of URLs."""

import re
from collections.abc import Iterable

from analysis.secrets import masked

OTHERS = "(others)"

_MOST_NAMES = 500
_ORIGIN_OR_QUERY = re.compile(r"https?://[^/\s]*|[?#].*")
_ID = re.compile(r"(?<=/)(?:\d+|(?=[a-f-]*\d)[\da-f-]{8,})(?=[/.]|$)", re.IGNORECASE)


def endpoint_of(name: str) -> str:
    """Return `/items/{id}` for `http://shop/items/17?page=2`. A label with no path stays."""
    if "/" not in name:
        return masked(name)
    return masked(_ID.sub("{id}", _ORIGIN_OR_QUERY.sub("", name)) or "/")


class Endpoints:
    """Gives each name its endpoint. Those that come after the first 500 are pooled."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def of(self, names: Iterable[str]) -> dict[str, str]:
        """Return the endpoint of each name. Give the busiest names first."""
        found = {}
        for name in names:
            endpoint = endpoint_of(name)
            if len(self._known) < _MOST_NAMES:
                self._known.add(endpoint)
            found[name] = endpoint if endpoint in self._known else OTHERS
        return found
