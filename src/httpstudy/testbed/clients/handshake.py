"""One trial request, which shows what client and server agree on in their handshake."""

import re

import pycurl

from httpstudy.testbed.clients.libcurl import new_transfer, reply_of
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.system.errors import RunFailed

_AGREED = ("tls", "cipher", "key_share", "signature")  # in the order in which libcurl names them


def negotiated(target: Target, strict: bool = False) -> dict[str, str]:
    """Ask once, and return what the handshake agreed on. If `strict`, the reply must be right."""
    remarks: list[bytes] = []

    def keep_remark(kind: int, text: bytes) -> None:
        if kind == pycurl.INFOTYPE_TEXT:
            remarks.append(text)

    transfer = new_transfer(target)
    transfer.setopt(pycurl.VERBOSE, 1)
    transfer.setopt(pycurl.DEBUGFUNCTION, keep_remark)
    try:
        transfer.perform()
    except pycurl.error as error:
        _code, message = error.args
        raise RunFailed(f"the server did not answer: {message}") from None
    reply = reply_of(transfer, target)
    if strict and reply.error:
        raise RunFailed(f"the server answered wrongly: {reply.error}")
    return _tls_facts(b"".join(remarks).decode(errors="replace"))


def _tls_facts(verbose_output: str) -> dict[str, str]:
    facts: dict[str, str] = {}
    if agreed := re.search(r"SSL connection using (.+)", verbose_output):
        facts.update(zip(_AGREED, agreed[1].split(" / "), strict=False))
    if key := re.search(r"Public key type (?P<type>\S+) \((?P<bits>\d+)", verbose_output):
        facts["public_key"] = f"{key['type']} ({key['bits']} bits)"
    return facts
