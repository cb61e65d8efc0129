"""On a small table, the commands start without the libraries that are slow to import."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

SLOW = {"IPython", "matplotlib", "nbformat", "polars", "scipy.optimize", "scipy.stats"}
SLOW |= {"seaborn", "statsmodels"}
LISTING_MODULES = """
import sys
from httpstudy.cli import main
status = main(sys.argv[1:])
print(status, *sys.modules, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("command", "also_spared"),
    [("inspect old.csv", {"scipy.special"}), ("compare old.csv new.csv", set())],
)
def test_a_small_table_needs_no_slow_import(tmp_path, command, also_spared):
    """The cells differ in level and in noise, so that every check and the shared noise apply."""
    rng = np.random.default_rng(0)
    levels = {"repetition": range(6), "protocol": ["h2", "h3"], "file_size_kb": [5, 50, 500]}
    runs = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    for name in ("old.csv", "new.csv"):
        rates = rng.lognormal(0, runs["file_size_kb"] / 10_000) * 1e5 / runs["file_size_kb"]
        runs.assign(requests_per_s=rates).to_csv(tmp_path / name, index=False)

    arguments = [sys.executable, "-c", LISTING_MODULES, *command.split()]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    status, *imported = done.stderr.split()
    assert status in ("0", "3")
    assert "pandas" in imported
    assert not (SLOW | also_spared).intersection(imported)
