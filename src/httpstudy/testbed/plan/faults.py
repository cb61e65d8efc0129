"""What is wrong with a plan, and where."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class Fault(Exception):
    """A cause, and the keys that lead to its place."""

    def __init__(self, cause: str, *place: str) -> None:
        self.cause = f"{'.'.join(place)}: {cause}" if place else cause
        self.place = place

    def line_in(self, text: str) -> int | None:
        """Return the number of the place's line, found key by key, as tomllib keeps no lines."""
        if not self.place:
            return None
        lines = [line.partition("#")[0] for line in text.split("\n")]
        found = 0
        for key in self.place:
            as_key = re.compile(rf"""(?<![\w-]){re.escape(key)}["']?\s*[=.\]]""")
            for index in range(found, len(lines)):
                if as_key.search(lines[index]):
                    found = index
                    break
        return found + 1


@contextmanager
def faults_at(*place: str) -> Iterator[None]:
    """Turn a check's ValueError into a Fault at that place."""
    try:
        yield
    except ValueError as error:
        raise Fault(str(error), *place) from None
