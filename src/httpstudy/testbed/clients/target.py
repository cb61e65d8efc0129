"""What a client asks of a server, whose certificate it trusts, and which replies are right."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from httpstudy.testbed.clients.client_log import Reply
from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.servers.base import FILE_NAME
from httpstudy.testbed.servers.command import Running
from httpstudy.testbed.stage.stage import Stage
from httpstudy.testbed.system.certificates import system_trust


@dataclass(frozen=True)
class Target:
    """One thing that a run asks for, and what a right reply looks like."""

    url: str
    certificate: Path | None  # what to trust; None for anything
    protocol: str
    file_bytes: int | None  # None for a service, whose reply may have any length
    timeout_s: float
    request: Request = field(default_factory=lambda: Request(expect_status=(200,)))
    pinned: bool = True  # to one kind of TLS, which a service may not offer

    def judge(self, status: int, size: int, protocol: str, lacks_body: bool = False) -> Reply:
        """Return a reply that came whole, with its error if it is not the right one."""
        if protocol != self.protocol and not self._tolerates(protocol):
            error = f"fallback to {protocol}"
        elif not self.request.expects(status):
            error = f"status {status}"
        elif size != self.file_bytes and self.file_bytes is not None:
            error = "wrong length"
        elif lacks_body:
            error = "wrong body"
        else:
            error = ""
        return Reply(status, size, protocol, error)

    def _tolerates(self, other_protocol: str) -> bool:
        """Return whether a reply in another protocol counts.

        A simple service may answer HTTP/1.1 as 1.0. That is logged, and `health` flags it.
        """
        is_service = self.file_bytes is None
        return is_service and self.protocol == "h1.1" and other_protocol == "h1.0"


def file_target(stage: Stage, name: str, size: int) -> Target:
    """Return the target for one of the files that the stage's server holds."""
    return Target(
        url=f"{stage.origins[0]}/{name}",
        certificate=_trusted_certificate(stage),
        protocol=stage.condition.protocol,
        file_bytes=size,
        timeout_s=stage.condition.timeout_s,
        pinned=stage.server.offers_x25519,
    )


def main_target(stage: Stage) -> Target:
    """Return the target for the plan's request or running server, or else for the file."""
    condition = stage.condition
    file = file_target(stage, FILE_NAME, condition.file_bytes)
    if isinstance(stage.server, Running):
        url = stage.server.url
    elif condition.request:
        url = stage.origins[0]
    else:
        return file
    request = (condition.request or Request()).filled(condition.factors)
    if request.path:
        url = url.rstrip("/") + request.path
    return replace(file, url=url, file_bytes=None, request=request, pinned=False)


def resource_name(url: str) -> str:
    """Return what follows a URL's host and first slash, which names the file in a message."""
    _scheme, _empty, _host, name = url.split("/", 3)
    return name


def _trusted_certificate(stage: Stage) -> Path | None:
    """Return the file of the certificates to trust, or None to trust any."""
    trust = stage.server.trust
    if trust == "any" or stage.condition.factors.get("certificate") == "builtin":
        return None
    if trust == "system":
        return system_trust()
    if trust == "testbed":
        return stage.scratch / "cert.pem"
    return trust
