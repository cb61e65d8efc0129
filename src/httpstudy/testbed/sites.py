"""The web sites that a page load fetches: generated from a seed, or a user's own folder."""

import base64
import io
import math
import random
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image, PngImagePlugin

from analysis import wording

MOST_HOSTS = 32
MOST_RESOURCES = 2000
SMALLEST_BYTES = 400
INDEX = "index.html"
KINDS = (".css", ".js", ".png")
_PAGE_BYTES_PER_RESOURCE = 100
_WORDS = "a link can lose queue or delay any packet while the page that it carries is drawn"


@dataclass(frozen=True)
class Resource:
    name: str
    size: int
    host: int = 0


@dataclass(frozen=True)
class Website:
    """`resources` has the page first. A user's own site has a `folder`, and one host."""

    resources: tuple[Resource, ...]
    seed: int = 0
    folder: Path | None = None

    @classmethod
    def drawn(cls, count: int, size: int, hosts: int = 1, seed: int = 0) -> "Website":
        """A page and `count - 1` styles, scripts and images of log-normal sizes, `size` in all."""
        if hosts > count:
            raise ValueError(f"{hosts} hosts need at least as many resources")
        least = [_least_page_bytes(count), *[SMALLEST_BYTES] * (count - 1)]
        if (spare := size - sum(least)) < 0:
            raise ValueError(f"{count} resources need at least {sum(least) / 1000:g} kB")
        # random() alone is promised to give the same numbers in every Python.
        chance = random.Random(seed)
        normal = [sum(chance.random() for _ in range(12)) - 6 for _ in range(count)]
        weights = [0.5, *map(math.exp, normal[1:])]
        whole = sum(weights)
        sizes = [low + int(spare * w / whole) for low, w in zip(least, weights, strict=True)]
        sizes[0] += size - sum(sizes)
        kinds = {1: ".css", 3: ".js", 7: ".js"}
        names = [INDEX, *(f"{n}{kinds.get(n % 10, '.png')}" for n in range(1, count))]
        places = [n % hosts for n in range(count)]
        return cls(tuple(map(Resource, names, sizes, places)), seed)

    @classmethod
    def listed(cls, sizes: dict[str, int], seed: int = 0) -> "Website":
        """A small page that needs exactly these files."""
        page = Resource(INDEX, _least_page_bytes(len(sizes) + 1) + sum(map(len, sizes)))
        return cls((page, *(Resource(*each) for each in sizes.items())), seed)

    @classmethod
    def own(cls, folder: Path) -> "Website":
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

    @property
    def size(self) -> int:
        return sum(resource.size for resource in self.resources)

    @property
    def hosts(self) -> int:
        return 1 + max(resource.host for resource in self.resources)

    @property
    def label(self) -> str:
        kind = "own folder" if self.folder else "generated"
        files, hosts = wording.count(len(self.resources), "file"), wording.count(self.hosts, "host")
        return f"{kind}: {files} of {self.size / 1000:.0f} kB on {hosts}"

    def urls(self, origins: Sequence[str]) -> list[str]:
        return [f"{origins[each.host]}/{quote(each.name)}" for each in self.resources]

    def write(self, root: Path, origins: Sequence[str]) -> None:
        """Put the files under `root`, which every host serves."""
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
        """Styles block the first paint, scripts draw a panel each, and images fill a grid."""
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


def _least_page_bytes(count: int) -> int:
    return SMALLEST_BYTES + _PAGE_BYTES_PER_RESOURCE * count


def _padded(start: str, end: str, size: int, chance: random.Random) -> bytes:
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
    """Tinted noise, stored uncompressed, so that it is drawn from the top as its bytes arrive."""
    side = math.isqrt(int((size - 150) / 3.02)) - 1
    noise = np.frombuffer(chance.randbytes(3 * side * side), np.uint8).reshape(side, side, 3)
    picture = Image.fromarray(noise // 8 + np.array(_colour(chance), np.uint8))

    def saved(filler: int) -> bytes:
        notes, stream = PngImagePlugin.PngInfo(), io.BytesIO()
        notes.add(b"fiLl", bytes(filler), after_idat=True)
        picture.save(stream, "PNG", compress_level=0, pnginfo=notes)
        return stream.getvalue()

    return saved(size - len(saved(0)))


_CONTENT = {".css": _style, ".js": _script, ".png": _image}

# A stored plan names these, so they never change.
PRESETS = {
    "balej-page": Website.drawn(30, 5 * 2**20),
    "krah-app": Website.listed(
        {"6.css": 23_000, "main.css": 29_000, "6.js": 743_000, "main.js": 420_000}
    ),
}
