"""The placeholders of a client's command: their values in a run, and the command that they make.

A placeholder has a list of values, and what holds it stands once for each. So `{header}` repeats
its argument, and a placeholder with no value leaves its argument out.
"""

import itertools
import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from httpstudy.testbed.clients import ssh
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.conditions.condition import FIXED_RATE
from httpstudy.testbed.stage.stage import Stage
from httpstudy.testbed.system.templates import fill, placeholders_in

# The testbed fills these. Any other placeholder names a factor.
PLACEHOLDERS = frozenset(
    {
        "url",
        "host",
        "port",
        "method",
        "body_file",
        "header",
        "expect_status",
        "expect_body",
        "connections",
        "threads",
        "duration_s",
        "timeout_s",
        "longest_run_s",
        "protocol",
        "http_version",
        "alpn",
        "if_h1",
        FIXED_RATE,
        "cert",
        "output",
        "request_log",
        "plan_dir",
    }
)
_HTTP_PORT = 80
_HTTPS_PORT = 443

Values = Mapping[str, Sequence[object]]


class _Argument(NamedTuple):
    """A template, with one value for each of its placeholders."""

    template: str
    values: dict[str, object]


def run_values(stage: Stage, target: Target, body_file: Path, plan_dir: Path) -> Values:
    """Return the values of all placeholders but those of the duration and of the files to write."""
    condition = stage.condition
    request = target.request
    url = urlsplit(target.url)
    default_port = _HTTP_PORT if url.scheme == "http" else _HTTPS_PORT
    one_or_none = {
        **condition.factors,
        "url": target.url,
        "host": url.hostname,
        "port": url.port or default_port,
        "method": request.method,
        "body_file": body_file if request.body else None,
        "expect_status": ",".join(map(str, request.expect_status)) or None,
        "expect_body": request.expect_body.decode() or None,
        "threads": _threads(condition.connections, cores=len(stage.client_cpus)),
        "timeout_s": math.ceil(condition.timeout_s),
        "if_h1": "" if target.protocol == "h1.1" else None,
        "http_version": target.protocol.removeprefix("h"),
        "alpn": _alpn(target.protocol, url.scheme),
        FIXED_RATE: condition.factors.get(FIXED_RATE),
        "cert": target.certificate,
        "plan_dir": plan_dir,
    }
    values: dict[str, Sequence[object]] = {}
    for name, value in one_or_none.items():
        values[name] = [] if value is None else [value]
    headers = list(request.header_lines)
    if request.body == b"":  # which gets no `body_file`, since h2load refuses an empty one
        headers.append("Content-Length: 0")
    values["header"] = headers
    return values


def filled_argv(groups: Sequence[Sequence[str]], values: Values) -> list[str]:
    """Return the command that groups of templates make. A group stands or falls as a whole.

    ssh hands its command to a shell, so what follows the destination is quoted.
    """
    arguments = []
    for group in groups:
        for chosen in _combinations(group, values):
            arguments += [_Argument(template, chosen) for template in group]
    argv = [fill(argument.template, argument.values) for argument in arguments]
    if not ssh.is_ssh(argv[0]):
        return argv

    start = ssh.remote_command_start(argv)
    local, remote = argv[:start], argv[start:]
    if len(remote) == 1:  # one item is a line for that shell, but its values are text
        line = arguments[start]
        return [*local, ssh.shell_line(line.template, line.values)]
    return local + [shlex.quote(argument) for argument in remote]


def filled_environment(templates: Mapping[str, str], values: Values) -> dict[str, str]:
    """Return our environment without its proxies, and with the client's own variables.

    Such a variable has a line for each value, and is unset if it has none.
    """
    env = {name: text for name, text in os.environ.items() if not name.lower().endswith("_proxy")}
    for name, template in templates.items():
        lines = [fill(template, chosen) for chosen in _combinations([template], values)]
        if lines:
            env[name] = "\n".join(lines)
        else:
            env.pop(name, None)
    return env


def _combinations(templates: Sequence[str], values: Values) -> Iterator[dict[str, object]]:
    """Yield each way to choose one value for every placeholder of the templates."""
    names = sorted(placeholders_in(*templates))
    choices = [values[name] for name in names]
    for chosen in itertools.product(*choices):
        yield dict(zip(names, chosen, strict=True))


def _threads(connections: int, cores: int) -> int:
    """Return the most threads that share the connections evenly, since wrk drops any left over."""
    return max(threads for threads in range(1, cores + 1) if connections % threads == 0)


def _alpn(protocol: str, scheme: str) -> str:
    if protocol == "h1.1":
        return "http/1.1"
    if protocol == "h2" and scheme == "http":
        return "h2c"
    return protocol
