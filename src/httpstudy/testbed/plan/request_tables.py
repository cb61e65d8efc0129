"""The `[requests.NAME]` tables: what a client asks a service for."""

import mimetypes
import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import PlainValidator, ValidationInfo, model_validator

from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.plan import checks
from httpstudy.testbed.plan.schema import Table, refuse_reserved
from httpstudy.testbed.system.templates import VARIABLE

MOST_BODY_BYTES = 256 * 2**20
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)  # a method, or the name of a header


def _method(value: Any) -> str:
    if not isinstance(value, str) or not _TOKEN.fullmatch(value) or value.upper() == "CONNECT":
        raise checks.expected('a method such as "POST"', value)
    return value.upper()


def _path(value: Any) -> str:
    if not isinstance(value, str) or not value.startswith("/"):
        raise checks.expected('a path that starts with /, such as "/items?page=2"', value)
    return checks.template(value)


def _headers(value: Any) -> dict[str, str]:
    """Return the headers as templates. No message quotes a value, which may be a secret."""
    if not isinstance(value, dict) or not all(_TOKEN.fullmatch(name) for name in value):
        raise ValueError('expected a table such as { Accept = "text/html" }')
    headers = {}
    for name, written in value.items():
        try:
            headers[name] = checks.template(str(written) if type(written) is int else written)
        except ValueError:
            raise ValueError(f"{name} needs text in quotes, with its own braces doubled") from None
    return headers


def _body_file(value: Any, info: ValidationInfo[Path]) -> Path:
    path = checks.existing_file(value, plan_dir=info.context)
    if path.stat().st_size > MOST_BODY_BYTES:
        raise ValueError("a body may be at most 256 MiB")
    return path


_statuses = checks.levels(checks.whole_number(200, 599))


class RequestTable(Table):
    path: Annotated[str, PlainValidator(_path)]
    method: Annotated[str | None, PlainValidator(_method)] = None
    headers: Annotated[dict[str, str], PlainValidator(_headers)] = {}
    body: Annotated[str | None, PlainValidator(checks.text)] = None
    body_file: Annotated[Path | None, PlainValidator(_body_file)] = None
    expect_status: Annotated[list[int], PlainValidator(_statuses)] = []
    expect_body: Annotated[str, PlainValidator(checks.text)] = ""

    @model_validator(mode="after")
    def _has_one_body_at_most(self) -> Self:
        if self.body is not None and self.body_file is not None:
            raise ValueError("give either body or body_file")
        return self

    @model_validator(mode="after")
    def _can_have_the_expected_body(self) -> Self:
        if self.expect_body and self.method == "HEAD":
            raise ValueError("the reply to HEAD has no body, so leave out expect_body")
        return self


class _Body(NamedTuple):
    content: bytes
    media_type: str


def read_requests(tables: dict[str, dict[str, Any]], plan_dir: Path) -> dict[str, Request]:
    """Return the plan's requests by name."""
    requests = {}
    for name, written in tables.items():
        requests[name] = _request(RequestTable.read(written, "requests", name, plan_dir=plan_dir))
        refuse_reserved(requests[name].controls, "requests", name)
    return requests


def _request(table: RequestTable) -> Request:
    headers = dict(table.headers)
    body = _body(table)
    content: bytes | None
    if body:
        method = table.method or "POST"
        content = body.content
        if not any(name.lower() == "content-type" for name in headers):
            headers["Content-Type"] = body.media_type
    else:
        method = table.method or "GET"
        # Many servers would miss the length of such a request, if it had no body at all.
        content = b"" if method in ("POST", "PUT", "PATCH") else None
    return Request(
        method=method,
        path=table.path,
        headers=headers,
        body=content,
        expect_status=tuple(table.expect_status),
        expect_body=table.expect_body.encode(),
        body_variables=frozenset(VARIABLE.findall(table.body or "")),
    )


def _body(table: RequestTable) -> _Body | None:
    if table.body_file is not None:
        # A table of its own, so that the answer does not depend on this machine's mime.types.
        media_type, _ = mimetypes.MimeTypes().guess_type(table.body_file.name)
        return _Body(table.body_file.read_bytes(), media_type or "application/octet-stream")
    if table.body is not None:
        is_json = table.body.lstrip().startswith(("{", "["))
        return _Body(table.body.encode(), "application/json" if is_json else "text/plain")
    return None
