"""What some runs hold fixed, by which others are matched with them."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from analysis.design.cells import shared_levels
from analysis.design.roles import Design, Role
from analysis.vocabulary import FACTORS


def fixed_setup(runs: pd.DataFrame, design: Design, free: Collection[str]) -> dict[str, Any]:
    """Return the value of each factor that the runs agree in, less the `free` factors.

    `design` is that of a larger table. A user's own factor counts only if it varies there.
    """
    known = [name for name in FACTORS if design.roles.get(name) is Role.FACTOR]
    return shared_levels(runs, [name for name in (*known, *design.factors) if name not in free])
