"""Checking what a client's command wrote, and keeping it without its secrets."""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from analysis import readers
from analysis.errors import DataError
from analysis.readers.terms import TERMS_FILE
from httpstudy.testbed.clients.command import OUTPUT, REQUEST_LOG
from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.stage.recording import Recording
from httpstudy.testbed.system.errors import RunFailed
from httpstudy.testbed.system.neutral import neutral_message, neutral_paths
from httpstudy.testbed.system.templates import hide

_KEPT_OF_A_FAILURE = 2000  # characters, from the end


def with_output_checked(
    recording: Recording, condition: Condition, secrets: frozenset[str]
) -> Recording:
    """Return the recording with the client's outputs as files, or else as a failed run's log."""
    if not recording.outputs:
        return recording
    hidden = {
        name: hide(text, secrets, condition.literal_secrets)
        for name, text in recording.outputs.items()
    }
    kept = {name: neutral_paths(text) for name, text in hidden.items()}
    terms = recording.files[TERMS_FILE]
    try:
        measured = {
            name: _measurement(text, kept[name], terms) for name, text in recording.outputs.items()
        }
        values = measured.get(REQUEST_LOG) or measured[OUTPUT]  # a log knows every status
        if not values.get("requests_ok"):
            raise RunFailed("no request succeeded; see client.log")
    except RunFailed as failure:
        log = neutral_message(hidden[OUTPUT][-_KEPT_OF_A_FAILURE:])
        cause = hide(str(failure), secrets, condition.literal_secrets)
        return replace(recording, files={"client.log": log}, failure=cause)
    facts = dict(recording.facts)
    if condition.pace_per_s:
        ended = values["requests_ok"] + (values.get("requests_failed") or 0)
        sent = ended + condition.connections  # each connection may have had one more under way
        planned = condition.pace_per_s * math.ceil(condition.duration_s)
        facts["sent_share"] = round(min(sent / planned, 1), 4)
    return replace(recording, files=recording.files | kept, facts=facts)


def _measurement(output: str, kept: str, terms: str) -> dict[str, Any]:
    """Return the output's values, once what is kept of it is seen to hold the same."""
    try:
        values = _values_in(output, terms)
    except DataError as error:
        raise RunFailed(f"the client's output cannot be read: {error.cause}") from None
    try:
        is_same = kept == output or _numbers(_values_in(kept, terms)) == _numbers(values)
    except DataError:
        is_same = False
    if not is_same:
        cause = "a secret or {env:...} is also part of the client's results; make it longer"
        raise RunFailed(cause)
    return values


def _numbers(values: dict[str, Any]) -> dict[str, Any]:
    """Return the values that are no text. A URL may rightly differ once its key is hidden."""
    return {name: value for name, value in values.items() if not isinstance(value, str)}


def _values_in(text: str, terms: str) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        Path(folder, TERMS_FILE).write_text(terms)
        path = Path(folder, "output")
        path.write_bytes(text.encode())
        return readers.read(path).values
