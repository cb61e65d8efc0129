"""The memory of `anova` does not go with runs × cells."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from analysis import anova


@pytest.mark.parametrize("repetitions", [400, 2000])
def test_many_runs(rng, repetitions):
    row = np.arange(40_000)
    runs = pd.DataFrame(
        {"a": row % 2, "b": row // 2 % 50, "repetition": row * repetitions // len(row)}
    )
    runs["y"] = rng.normal(100 + runs["a"])
    anova(runs[:400], "y", ["a", "b"])  # its imports are not counted
    tracemalloc.start()
    table = anova(runs, "y", ["a", "b"]).table
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # a single matrix of runs × cells is 32 MB
    gap = np.ptp(runs.groupby("a")["y"].mean())
    assert table.loc["a", "sum_sq"] == pytest.approx(len(runs) * gap**2 / 4)
    assert ("repetition" in table.index) == (repetitions <= 1000)
