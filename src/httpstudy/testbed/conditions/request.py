"""What the client asks a service for, and which answers are right."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from httpstudy.testbed.system.templates import VARIABLE, fill, placeholders_in, variables_in

_IN_A_URL = "/?&=%:@!$'()*+,;[]"


@dataclass(frozen=True, eq=False)
class Request:
    """A `[requests.NAME]` table. Its path and headers are templates until it is `filled`."""

    method: str = "GET"
    path: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    expect_status: tuple[int, ...] = ()  # none stands for any from 200 to 299
    expect_body: bytes = b""  # what the body of a successful reply must contain
    body_variables: frozenset[str] = frozenset()  # a body has no other placeholders, as JSON would

    @property
    def controls(self) -> frozenset[str]:
        """The factors that it names."""
        return placeholders_in(self.path, *self.headers.values())

    @property
    def variables(self) -> frozenset[str]:
        """The environment's variables that it names."""
        return variables_in(self.path, *self.headers.values()) | self.body_variables

    @property
    def header_lines(self) -> list[str]:
        return [f"{name}: {value}" for name, value in self.headers.items()]

    def filled(self, factors: Mapping[str, object]) -> "Request":
        """Return the request as it is sent, with these levels and with its secrets."""
        body = self.body
        if body and self.body_variables:
            body = os.fsencode(VARIABLE.sub(lambda match: os.environ[match[1]], body.decode()))
        # A secret that was read from a file often ends in a line break, which would end the header.
        headers = {
            name: " ".join(fill(text, factors).strip().splitlines())
            for name, text in self.headers.items()
        }
        path = quote(fill(self.path, factors), safe=_IN_A_URL)
        return replace(self, path=path, headers=headers, body=body)

    def expects(self, status: int) -> bool:
        """Return whether a reply with this status has succeeded."""
        if self.expect_status:
            return status in self.expect_status
        return 200 <= status < 300
