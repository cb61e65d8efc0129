"""The look that all figures share: print size, fonts, colours and grid."""

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib import font_manager
from matplotlib.rcsetup import cycler

from analysis.plot.palette import COLORS

WIDTH = 7.0  # inches: the text width of a two-column paper
GRID_COLOR = "#ececec"
TRUETYPE = 42  # the type of font whose text can be searched and edited in a PDF


def _fonts() -> list[str]:
    """Return matplotlib's own font, so that figures match across machines, and one for CJK."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    east_asian = sorted(name for name in installed if "CJK" in name)
    return ["DejaVu Sans", *east_asian[:1]]


THEME = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=0.92),
    "font.family": _fonts(),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or each drawing would measure all ticks again, to place the title
    "axes.prop_cycle": cycler(color=COLORS),
    "grid.color": GRID_COLOR,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "figure.figsize": (WIDTH, 2.8),
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.wspace": 0.05,
    "pdf.fonttype": TRUETYPE,
}


def set_theme() -> None:
    """Give all further figures the project's look.

    A figure is then 7 inches wide, which is the text width of a two-column paper, and has Okabe and
    Ito's colours. It changes `matplotlib.rcParams`, so any setting can be overruled after it, as by
    `seaborn.set_palette`. It also tells pandas to show a `$` in a table as text, and not as the
    start of a formula.
    """
    mpl.rcParams.update(THEME)
    pd.set_option("display.html.use_mathjax", False)
