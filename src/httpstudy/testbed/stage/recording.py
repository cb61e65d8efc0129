"""What a run leaves behind, and how it is made fit to be published."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from httpstudy.testbed.system.neutral import neutral_message, neutral_paths
from httpstudy.testbed.system.templates import hide

LOGS = ("server.log", "client.log")
_LOG_TAIL_BYTES = 16_384


@dataclass
class Recording:
    """A run's files, or its failure and the ends of the logs."""

    files: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)  # a client's files, with any secrets
    setup: dict[str, Any] = field(default_factory=dict)  # for the provenance
    facts: dict[str, float] = field(default_factory=dict)  # columns of runs.csv
    failure: str = ""
    link_fault: str = ""


@dataclass(frozen=True)
class Redactor:
    """Takes the secrets out of a run's texts, and whatever differs from one run to the next."""

    variables: frozenset[str]  # of the environment, whose values are secret
    scratch: Path
    port: int
    literals: frozenset[str] = frozenset()  # the secrets that the plan spells out

    def general(self, text: str) -> str:
        """Return the text with placeholders for secrets, the scratch folder and the port."""
        text = hide(text, self.variables, self.literals).replace(str(self.scratch), "{scratch}")
        text = re.sub(rf"(?:(?<=[:=])|^){self.port}\b", "{port}", text)
        return neutral_paths(text)

    def cause(self, text: str) -> str:
        """Return the cause of a failure on one line, without secrets or this machine's names."""
        return " ".join(neutral_message(hide(text, self.variables, self.literals)).split())

    def listing(self, text: str) -> str:
        """Return a sample of pmap or lsof. Its paths may hold a secret, and its numbers may not."""
        text = text.replace(self.scratch.name, "scratch")
        return re.sub(r"(?<= )/.*", lambda path: hide(path[0], self.variables, self.literals), text)

    def end_of(self, log: Path) -> str:
        """Return the end of a log. Twice as much is read, so that no cut leaves half a secret."""
        with log.open("rb") as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(0, size - 2 * _LOG_TAIL_BYTES))
            tail = stream.read(2 * _LOG_TAIL_BYTES)
        text = neutral_message(self.general(tail.decode(errors="replace")))
        if len(tail) <= _LOG_TAIL_BYTES:
            return text
        surplus_share = 1 - _LOG_TAIL_BYTES / len(tail)
        return text[int(len(text) * surplus_share) :]
