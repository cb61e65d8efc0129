"""What a paper states, beside what a study gives for the same thing."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from analysis import bundled
from analysis.questions.display import Table


def beside(paper: str, credit: str, origin: str, ours: Callable[[Any], Iterable[str]]) -> Table:
    """A row per line of the paper's `stated.csv`. `ours` words the study's side of a line."""
    path = bundled.ROOT / "data" / "published" / paper / "stated.csv"
    rows = [
        {
            "quantity": claim.quantity,
            "section": claim.section,
            "published": claim.published,
            f"this study ({origin})": "; ".join(ours(claim)) or "not in these runs",
        }
        for claim in pd.read_csv(path, dtype=str, keep_default_na=False).itertuples()
    ]
    return Table(f"Beside {credit}. Brackets are 95% intervals.", pd.DataFrame(rows))
