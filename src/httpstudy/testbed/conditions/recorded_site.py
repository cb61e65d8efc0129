"""A site that a browser recorded in a HAR, laid out so that a server of static files can replay it.

Such a server has one folder for all hosts, ignores queries, and goes by a file's ending. So a reply
keeps its path only where that path is free and tells its type. Any other is moved, and the links to
it are rewritten.
"""

import base64
import html
import json
import mimetypes
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

LARGEST_HAR_BYTES = 500_000_000
_MOVED = "replayed"  # the folder of the replies that cannot keep their paths
_PLAIN_NAME = re.compile(r"(?:[\w@~+-][\w@~+.-]{0,199}/){0,30}[\w@~+-][\w@~+.-]{0,199}", re.ASCII)
_ENDINGS_WITH_LINKS = (".html", ".css", ".js", ".mjs", ".json", ".svg")
_TYPES = mimetypes.MimeTypes()  # Python's own, whatever this machine has configured


class Reply(NamedTuple):
    """One recorded file, with its `name` in the server's folder."""

    url: str
    name: str
    body: bytes

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def is_moved(self) -> bool:
        return self.name.startswith(f"{_MOVED}/")


@dataclass(frozen=True)
class RecordedSite:
    """The replies to the GET requests of one page load. The page is the first."""

    replies: tuple[Reply, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Return the first page of a HAR. Raises ValueError if it cannot be replayed."""
        if path.stat().st_size > LARGEST_HAR_BYTES:
            raise ValueError(f"{path.name} is larger than {LARGEST_HAR_BYTES // 10**6} MB")
        try:
            entries = json.loads(path.read_bytes())["log"]["entries"]
            return cls(tuple(_replies(_of_first_page(entries, path.name), path.name)))
        except json.JSONDecodeError as error:
            raise ValueError(f"{path.name}:{error.lineno}: not JSON: {error.msg}") from None
        except (KeyError, TypeError, AttributeError, RecursionError, UnicodeError):
            raise ValueError(f"{path.name} is not a HAR with requests and responses") from None

    @cached_property
    def hosts(self) -> list[str]:
        """The recorded hosts, from the page's own on."""
        return list(dict.fromkeys(reply.host for reply in self.replies))

    def write(self, root: Path, origins: Sequence[str]) -> None:
        """Put the files under `root`, with their links pointed at one origin for each host."""
        links = self._links(origins)
        longest_first = sorted(links, key=len, reverse=True)
        any_link = re.compile(b"(?:" + b"|".join(map(re.escape, longest_first)) + rb")(?![\w.:-])")
        for reply in self.replies:
            body = reply.body
            if reply.name.endswith(_ENDINGS_WITH_LINKS):
                body = any_link.sub(lambda found: links[found[0]], body)
                body = body.replace(b" integrity=", b" data-hash=")  # a rewritten file fails it
            path = root / reply.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)

    def _links(self, origins: Sequence[str]) -> dict[bytes, bytes]:
        """Return what is to stand in place of each way of writing a host, or a moved file."""
        origin_of = dict(zip(self.hosts, origins, strict=True))
        links = {}
        for host, origin in origin_of.items():
            for scheme in ("https:", "http:", ""):
                links[f"{scheme}//{host}"] = origin
        for reply in self.replies:
            if not reply.is_moved:
                continue
            _scheme, host, target = re.split("//|(?=/)", reply.url, maxsplit=2)
            for spelling in {target, html.escape(target)}:
                for quote in "\"'(":
                    if target != "/":
                        links[f"{quote}{spelling}"] = f"{quote}/{reply.name}"
                    for scheme in ("https:", "http:", ""):
                        moved = f"{quote}{origin_of[host]}/{reply.name}"
                        links[f"{quote}{scheme}//{host}{spelling}"] = moved
        return {old.encode(): new.encode() for old, new in links.items()}


def _of_first_page(entries: list[dict[str, Any]], har_name: str) -> list[dict[str, Any]]:
    """Return the files that were fetched whole, from the first HTML on, until the next page."""
    fetched = [entry for entry in entries if _is_a_file(entry)]
    for start, page in enumerate(fetched):
        if _ending(page) == ".html":
            return [each for each in fetched[start:] if each.get("pageref") == page.get("pageref")]
    raise ValueError(f"{har_name} has no HTML page with status 200; record it with the cache off")


def _is_a_file(entry: dict[str, Any]) -> bool:
    request = entry["request"]
    is_a_get = request["method"] == "GET" and request["url"].startswith(("http://", "https://"))
    return bool(is_a_get and entry["response"]["status"] == HTTPStatus.OK)


def _replies(entries: list[dict[str, Any]], har_name: str) -> Iterator[Reply]:
    urls: set[str] = set()
    files: set[PurePosixPath] = {PurePosixPath(_MOVED)}
    folders: set[PurePosixPath] = set()
    for number, entry in enumerate(entries):
        address = urlsplit(entry["request"]["url"])
        url = address._replace(path=address.path or "/", fragment="").geturl()
        if url in urls:
            continue
        urls.add(url)

        name = _own_name(urlsplit(url).path, _ending(entry), is_page=number == 0)
        path = PurePosixPath(name)
        is_free = path not in folders and files.isdisjoint([path, *path.parents])
        if name and is_free:
            files.add(path)
            folders.update(path.parents)
        else:
            name = f"{_MOVED}/file-{number}{_ending(entry)}"
        yield Reply(url, name, _body(entry["response"]["content"], har_name, address.path))


def _own_name(url_path: str, ending: str, is_page: bool) -> str:
    """Return the name under which a file can keep its place, or '' if there is none."""
    name = url_path.removeprefix("/")
    if is_page and not name.endswith(ending):  # it stays in its folder, for its relative links
        name = url_path.rpartition("/")[0].removeprefix("/") + "/index.html"
        name = name.removeprefix("/")
    needs_its_ending = ending in _ENDINGS_WITH_LINKS
    has_its_ending = name.replace(".mjs", ".js").endswith(ending)
    if not _PLAIN_NAME.fullmatch(name) or (needs_its_ending and not has_its_ending):
        return ""
    return name


def _ending(entry: dict[str, Any]) -> str:
    """Return the usual ending of a file of the reply's media type."""
    media_type = entry["response"]["content"].get("mimeType", "").partition(";")[0].strip().lower()
    if media_type.endswith("javascript"):  # which has several names
        return ".js"
    return _TYPES.guess_extension(media_type) or ""


def _body(content: dict[str, Any], har_name: str, url_path: str) -> bytes:
    text = content.get("text")
    if not text and content.get("size", 0) > 0:
        raise ValueError(f"{har_name} lacks the content of {url_path[:80]}; save it with content")
    if content.get("encoding") == "base64":
        return base64.b64decode(text or "")
    return str(text or "").encode()
