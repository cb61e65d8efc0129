"""The output of `curl -w` whose values are labelled with curl's own names: `time_total: 0.01`."""

import re
from collections.abc import Iterator
from typing import Any

from analysis.readers.source import Source

Transfer = dict[str, Any]  # its values, by curl's names

_LABELS = (
    "exitcode",
    "http_code",
    "http_version",
    "num_connects",
    "num_redirects",
    "response_code",
    "size_download",
    "time_appconnect",
    "time_connect",
    "time_namelookup",
    "time_redirect",
    "time_starttransfer",
    "time_total",
)
_LABELLED = re.compile(
    rf"\b({'|'.join(_LABELS)})[ \t]{{0,40}}[:=][ \t]{{0,40}}"
    r"((?>(?:[^\s,;|]|,(?=\d))*))"  # the value, which may have a decimal comma
    r"( ms\b)?",  # a unit that curl never uses; it stays on the value, which is then refused
    re.IGNORECASE,
)
_BEFORE_ERROR = re.compile(r"(?=curl: \(\d)")


def has_time_total(text: str) -> bool:
    """Return whether `text` holds a value that is labelled `time_total`."""
    return any(match[1].lower() == "time_total" for match in _LABELLED.finditer(text))


def labelled_transfers(source: Source) -> Iterator[tuple[int, Transfer]]:
    """Yield each transfer's first line and values. A label that comes again starts the next.

    curl's error stands above the transfer's labels, and gives it a true `erred`.
    """
    transfer: Transfer = {}
    previous: Transfer = {}
    expected_labels: set[str] = set()  # those of the first transfer
    first_line = 0
    erred = False
    text = ""
    for number, text in source.lines():
        for piece in _BEFORE_ERROR.split(text):
            if "Will retry" in piece:
                erred = False
            elif _BEFORE_ERROR.match(piece):
                erred = True
            for spelling, value, unit in _LABELLED.findall(piece):
                label = spelling.lower()
                if label in transfer:
                    expected_labels = expected_labels or set(transfer)
                    _check_labels(source, first_line, transfer, expected_labels)
                    yield first_line, transfer
                    previous = transfer
                    transfer = {}
                if not transfer:
                    first_line = number
                    transfer["erred"] = erred
                    erred = False
                transfer[label] = value + unit
    _check_labels(source, first_line, transfer, expected_labels)
    if source.unfinished_line and transfer and _looks_cut(text, transfer, previous):
        cause = "the last line has no line end and its last value looks cut"
        raise source.error(f"{cause}; if it is whole, add a line end", source.unfinished_line)
    yield first_line, transfer


def _check_labels(source: Source, line: int, transfer: Transfer, expected: set[str]) -> None:
    missing = expected.difference(transfer)
    if missing:
        raise source.error(f"the transfer has no {min(missing)}: it is cut or damaged", line)


def _looks_cut(last_line: str, transfer: Transfer, previous: Transfer) -> bool:
    """Return whether the file ends in a value that is shorter than in the transfer before."""
    last_label = list(transfer)[-1]
    value = transfer[last_label]
    return last_line.endswith(value) and len(value) < len(previous.get(last_label, ""))
