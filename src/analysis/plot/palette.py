"""The colour and marker of each series, from the palette that is in force."""

import colorsys
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis import wording

Look = dict[str, Any]  # keywords for matplotlib, at least a `color` and a `marker`

INK, HIGHLIGHT = "#333333", "#F8F3AA"
# Okabe and Ito's colours. A series has a marker too, so that it survives printing in grey.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9", "#808080"]
_MARKERS = "os^vDPp<"
_PLACES = {"h2": 0, "h3": 1, "h1.1": 2, "h1.0": 3}  # of the protocols, in any palette


def looks(series: Sequence[Any], palette: Any = None) -> dict[Any, Look]:
    """Return a `color` and `marker` for each series.

    A `palette` is what seaborn takes, and colours the series in their order. With none, a protocol
    has the same place in the colour cycle in every figure.
    """
    chosen = _chosen_colors()
    places = _places(series, after_protocols=not chosen)
    if palette is not None:
        colors = _colors_in_order(series, palette)
    elif chosen:
        colors = [chosen[place % len(chosen)] for place in places]
    elif len(series) <= len(COLORS):
        colors = [COLORS[place] for place in places]
    else:
        colors = [_on_the_wheel(place, len(series)) for place in places]
    return {
        name: {"color": color, "marker": _MARKERS[place % len(_MARKERS)]}
        for name, color, place in zip(series, colors, places, strict=True)
    }


def plain_look(palette: Any = None) -> Look:
    """Return the look of a lone series: ink, or the first colour of the user's palette."""
    colors = _chosen_colors() if palette is None else _colors_in_order([""], palette)
    return {"color": colors[0] if colors else INK, "marker": "o"}


def look_of(runs: pd.DataFrame) -> Look:
    """Return the look and label of the runs' protocol, or a plain look unless they have one."""
    spoken = set(runs.get("protocol", ()))
    for protocol in _PLACES:
        if spoken == {protocol}:
            return looks([protocol])[protocol] | {"label": wording.level(protocol)}
    return plain_look()


def _chosen_colors() -> list[Any]:
    """Return the colour cycle if the user has set it, as `seaborn.set_palette` does."""
    import matplotlib as mpl  # a command need not wait for it

    cycle = mpl.rcParams["axes.prop_cycle"]
    colors = list(cycle.by_key().get("color", ()))
    is_ours = colors == COLORS or cycle == mpl.rcParamsDefault["axes.prop_cycle"]
    return [] if is_ours else colors


def _places(series: Sequence[Any], after_protocols: bool) -> list[int]:
    """Return each series' place in the cycle. Others may keep clear of the protocols' colours."""
    taken = {_PLACES[name] for name in series if name in _PLACES}
    first = []
    if after_protocols and len(series) <= len(COLORS):
        first = list(range(len(_PLACES), len(COLORS)))
    free = (place for place in itertools.chain(first, itertools.count()) if place not in taken)
    return [_PLACES[name] if name in _PLACES else next(free) for name in series]


def _colors_in_order(series: Sequence[Any], palette: Any) -> list[Any]:
    import seaborn as sns

    if not isinstance(palette, Mapping):
        return list(sns.color_palette(palette, len(series)))
    in_words = {wording.level(name): color for name, color in palette.items()}
    lacking = [repr(name) for name in series if wording.level(name) not in in_words]
    if lacking:
        raise ValueError(f"the palette has no colour for {wording.listing(lacking)}")
    return [in_words[wording.level(name)] for name in series]


def _on_the_wheel(place: int, count: int) -> tuple[float, float, float]:
    """Return one of evenly spaced hues. Neighbours also differ in lightness."""
    lightness = 0.35 if place % 2 == 0 else 0.5
    return colorsys.hls_to_rgb(place / count, lightness, 0.75)
