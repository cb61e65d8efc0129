"""The file `screen.json`: the colours on a browser's screen while a page loads, from its trace."""

import base64
import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from httpstudy.testbed.system.errors import RunFailed

FORMAT = 1
BINS = 32  # for each of red, green and blue
_LEVELS_PER_BIN = 256 // BINS
_WHITE = 250  # a pixel is white if all three of its levels are at least this

TraceEvent = dict[str, Any]


def screen_json(events: list[TraceEvent], url: str) -> str:
    """Return the text of `screen.json` for the load of a page, from the events of its trace."""
    screen = {"httpstudy_screen": FORMAT, "frames": list(_changed_frames(events, url))}
    return json.dumps(screen, separators=(",", ":")) + "\n"


def histogram(picture: bytes) -> list[int]:
    """Return how many pixels that are not white fall in each bin of red, then green, then blue."""
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"))
    red, green, blue = pixels.reshape(-1, 3).T
    is_drawn = (red < _WHITE) | (green < _WHITE) | (blue < _WHITE)
    counts: list[int] = []
    for levels in (red, green, blue):
        bins = levels[is_drawn] // _LEVELS_PER_BIN
        counts += np.bincount(bins, minlength=BINS).tolist()
    return counts


def _changed_frames(events: list[TraceEvent], url: str) -> Iterator[dict[str, Any]]:
    """Yield each frame whose colours differ from the last, in ms since the navigation began."""
    starts_us = [event["ts"] for event in events if _begins_navigation(event, url)]
    screenshots = [event for event in events if event["name"] == "Screenshot"]
    if not starts_us or not screenshots:
        raise RunFailed("the browser's trace has no frames of the page")
    zero_us = min(starts_us)
    previous = None
    for screenshot in sorted(screenshots, key=lambda event: event["ts"]):
        counts = histogram(base64.b64decode(screenshot["args"]["snapshot"]))
        if counts != previous:
            yield {"ms": round((screenshot["ts"] - zero_us) / 1000, 1), "histogram": counts}
        previous = counts


def _begins_navigation(event: TraceEvent, url: str) -> bool:
    if event["name"] != "navigationStart":
        return False
    details: dict[str, object] = event["args"].get("data", {})
    return details.get("documentLoaderURL") == url
