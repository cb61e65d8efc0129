"""The web sites that a page load fetches: generated from a seed, or a user's folder or HAR."""

import base64
import io
import math
import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from PIL import Image, PngImagePlugin

from analysis import wording
from httpstudy.testbed.conditions.recorded_site import RecordedSite

MOST_HOSTS = 32
MOST_RESOURCES = 2000
SMALLEST_BYTES = 400
INDEX = "index.html"
KINDS = (".css", ".js", ".png")
_PAGE_BYTES_PER_RESOURCE = 100
_PAGE_WEIGHT = 0.5  # its size, against the median resource's
_KIND_BY_LAST_DIGIT = {1: ".css", 3: ".js", 7: ".js"}  # of a resource's number; else an image
_PNG_HEADER_BYTES = 150
_PNG_BYTES_PER_PIXEL = 3.02  # with the framing of uncompressed blocks
_WORDS = "a link can lose queue or delay any packet while the page that it carries is drawn"


@dataclass(frozen=True)
class Resource:
    name: str
    size: int
    host: int = 0


@dataclass(frozen=True)
class Website:
    """`resources` has the page first. A user's own site has a `folder` or is `recorded`."""

    resources: tuple[Resource, ...]
    seed: int = 0
    folder: Path | None = None
    recorded: RecordedSite | None = None

    @classmethod
    def drawn(cls, count: int, size: int, hosts: int = 1, seed: int = 0) -> "Website":
        """Return a page and `count - 1` styles, scripts and images, of `size` bytes in all."""
        if hosts > count:
            raise ValueError(f"{hosts} hosts need at least as many resources")
        resources = []
        for number, resource_bytes in enumerate(_drawn_sizes(count, size, seed)):
            kind = _KIND_BY_LAST_DIGIT.get(number % 10, ".png")
            name = INDEX if number == 0 else f"{number}{kind}"
            resources.append(Resource(name, resource_bytes, host=number % hosts))
        return cls(tuple(resources), seed)

    @classmethod
    def listed(cls, sizes: dict[str, int], seed: int = 0) -> "Website":
        """Return a small page that needs exactly these files."""
        page_bytes = _least_page_bytes(len(sizes) + 1) + sum(len(name) for name in sizes)
        files = [Resource(name, size) for name, size in sizes.items()]
        return cls((Resource(INDEX, page_bytes), *files), seed)

    @classmethod
    def own(cls, folder: Path) -> "Website":
        """Return the site in a user's folder, without its hidden files."""
        if not (folder / INDEX).is_file():
            raise ValueError(f"there is no {INDEX} in {folder}")
        found = []
        for path in folder.rglob("*"):
            name = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in name.parts):
                found.append(Resource(name.as_posix(), path.stat().st_size))
            if len(found) > MOST_RESOURCES:
                raise ValueError(f"a site may have at most {MOST_RESOURCES:,} files")
        found.sort(key=lambda each: (each.name != INDEX, each.name))
        return cls(tuple(found), folder=folder)

    @classmethod
    def replayed(cls, har: Path) -> "Website":
        """Return the first page of a HAR that was saved with its content."""
        site = RecordedSite.read(har)
        if len(site.replies) > MOST_RESOURCES or len(site.hosts) > MOST_HOSTS:
            raise ValueError(f"a site may have {MOST_RESOURCES:,} files on {MOST_HOSTS} hosts")
        resources = [
            Resource(reply.name, len(reply.body), site.hosts.index(reply.host))
            for reply in site.replies
        ]
        return cls(tuple(resources), recorded=site)

    @property
    def size(self) -> int:
        return sum(resource.size for resource in self.resources)

    @property
    def hosts(self) -> int:
        return 1 + max(resource.host for resource in self.resources)

    @property
    def label(self) -> str:
        """What runs.csv says of it."""
        kind = "generated"
        if self.folder:
            kind = "own folder"
        elif self.recorded:
            kind = "recorded"
        files = wording.count(len(self.resources), "file")
        hosts = wording.count(self.hosts, "host")
        return f"{kind}: {files} of {self.size / 1000:.0f} kB on {hosts}"

    def urls(self, origins: Sequence[str]) -> list[str]:
        """Return each resource's address, given each host's origin."""
        return [f"{origins[each.host]}/{quote(each.name)}" for each in self.resources]

    def write(self, root: Path, origins: Sequence[str]) -> None:
        """Put the files under `root`, which every host serves."""
        if self.recorded:
            self.recorded.write(root, origins)
            return
        chance = random.Random(self.seed)
        for resource in self.resources:
            path = root / resource.name
            if self.folder:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.folder / resource.name, path)
            elif resource.name == INDEX:
                path.write_bytes(self._page(origins, chance))
            else:
                path.write_bytes(_CONTENT[path.suffix](resource.size, chance))

    def _page(self, origins: Sequence[str], chance: random.Random) -> bytes:
        """Return the HTML. Styles block the first paint, and scripts and images fill it in."""
        tags = {
            ".css": '<link rel="stylesheet" href="{}">',
            ".js": '<script defer src="{}"></script>',
            ".png": '<img src="{}" width=300 height=170>',
        }
        found: dict[str, str] = dict.fromkeys(tags, "")
        for resource, url in zip(self.resources[1:], self.urls(origins)[1:], strict=True):
            kind = Path(resource.name).suffix
            found[kind] += tags[kind].format(url if resource.host else f"/{resource.name}")
        page = (
            '<!doctype html><meta charset="utf-8"><title>Generated site</title>'
            f'<link rel="icon" href="data:,">{found[".css"]}{found[".js"]}'
            f"<h1>A site that httpstudy generated</h1><p>{_WORDS}</p>"
            f'<div id="app" style="display:flex;height:150px"></div>{found[".png"]}'
        )
        return _padded(f"{page}<!--", "-->", self.resources[0].size, chance)


def _drawn_sizes(count: int, size: int, seed: int) -> list[int]:
    """Return sizes that add up to `size`: the page's, and then log-normal ones."""
    least = [_least_page_bytes(count)] + [SMALLEST_BYTES] * (count - 1)
    spare = size - sum(least)
    if spare < 0:
        raise ValueError(f"{count} resources need at least {sum(least) / 1000:g} kB")
    chance = random.Random(seed)
    weights = [math.exp(_standard_normal(chance)) for _ in range(count)]
    weights[0] = _PAGE_WEIGHT
    total = sum(weights)
    sizes = [low + int(spare * weight / total) for low, weight in zip(least, weights, strict=True)]
    sizes[0] += size - sum(sizes)
    return sizes


def _standard_normal(chance: random.Random) -> float:
    """Return a near-normal draw from random(), which alone is the same in every Python."""
    return sum(chance.random() for _ in range(12)) - 6


def _least_page_bytes(count: int) -> int:
    return SMALLEST_BYTES + _PAGE_BYTES_PER_RESOURCE * count


def _padded(start: str, end: str, size: int, chance: random.Random) -> bytes:
    """Return `size` bytes, with random text between `start` and `end`."""
    filler = size - len(start) - len(end)
    return start.encode() + base64.b64encode(chance.randbytes(filler))[:filler] + end.encode()


def _colour(chance: random.Random) -> tuple[int, ...]:
    return tuple(20 + int(180 * chance.random()) for _ in range(3))


def _style(size: int, chance: random.Random) -> bytes:
    rule = f"h1{{margin:0;padding:20px;color:white;background:rgb{_colour(chance)}}}"
    return _padded(f"{rule}/*", "*/", size, chance)


def _script(size: int, chance: random.Random) -> bytes:
    panel = f'<div style="flex:1;background:rgb{_colour(chance)}">{_WORDS}</div>'
    draw = f"document.getElementById('app').insertAdjacentHTML('beforeend','{panel}');"
    return _padded(f"{draw}/*", "*/", size, chance)


def _image(size: int, chance: random.Random) -> bytes:
    """Return tinted noise, uncompressed, so that it is drawn from the top as its bytes arrive."""
    side = math.isqrt(int((size - _PNG_HEADER_BYTES) / _PNG_BYTES_PER_PIXEL)) - 1
    noise = Image.frombytes("RGB", (side, side), chance.randbytes(3 * side * side))
    picture = noise.point([tint + value // 8 for tint in _colour(chance) for value in range(256)])

    def saved(filler: int) -> bytes:
        notes = PngImagePlugin.PngInfo()
        notes.add(b"fiLl", bytes(filler), after_idat=True)
        stream = io.BytesIO()
        picture.save(stream, "PNG", compress_level=0, pnginfo=notes)
        return stream.getvalue()

    return saved(size - len(saved(filler=0)))


_CONTENT = {".css": _style, ".js": _script, ".png": _image}

# A stored plan names these, so they never change.
PRESETS = {
    "balej-page": Website.drawn(30, 5 * 2**20),
    "krah-app": Website.listed(
        {"6.css": 23_000, "main.css": 29_000, "6.js": 743_000, "main.js": 420_000}
    ),
}
