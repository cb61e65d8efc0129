"""All pairs at once give what the contrast gives pair by pair."""

import itertools

import numpy as np
import pandas as pd
import pytest

from analysis import anova
from analysis.estimators.contrasts import contrast_of
from analysis.stats import pairwise
from analysis.stats.contrast import contrast


def some_sides(rng):
    """Sides that lack runs, have wild or unnumbered ones, or take a few whole values."""
    repetitions, missing = rng.choice([1, 2, 3, 5, 12]), rng.choice([0, 0.1, 0.5])
    unnumbered, is_whole = rng.choice([0, 0, 0.2, 1]), rng.random() < 0.3
    sides = []
    for _ in range(10):
        values = rng.lognormal(3, rng.choice([0.001, 0.1]), repetitions)
        values[rng.random(repetitions) < 0.1] *= 5
        if is_whole:
            values = values.round()
        kept = [0, *np.flatnonzero(rng.random(repetitions) > missing)]
        order = rng.permutation(np.unique(kept))
        sides.append({object() if rng.random() < unnumbered else at: values[at] for at in order})
    return sides


def one_by_one(sides, error=0):
    pairs = [contrast(*two, error) for two in itertools.combinations(sides, 2)]
    return np.array([[*pair.ratio().floats(), pair.tested.p_value] for pair in pairs])


def assert_same(found, expected):
    np.testing.assert_allclose(found[:, :3], expected[:, :3], rtol=1e-9)
    # Between sides that hold one and the same value, p is 1 but for rounding error.
    certain = np.isclose(expected[:, 1:3], 1, rtol=1e-12, atol=0).all(axis=1)
    np.testing.assert_allclose(found[certain, 3], expected[certain, 3], atol=1e-2)
    np.testing.assert_allclose(found[~certain, 3], expected[~certain, 3], rtol=1e-7, atol=1e-9)


def test_all_pairs_at_once_are_the_contrasts(monkeypatch):
    monkeypatch.setattr(pairwise, "contrast", None)  # so that no pair is handed on to it
    rng = np.random.default_rng(0)
    for _ in range(100):
        sides = some_sides(rng)
        assert_same(pairwise.all_ratios(sides), one_by_one(sides))


def test_rounding_widens_every_pair():
    sides = [dict.fromkeys(range(3), float(value)) for value in range(10, 20)]
    found = pairwise.all_ratios(sides, error=0.5)
    assert_same(found, one_by_one(sides, error=0.5))
    assert (found[:, 1] < found[:, 2]).all()


def test_sides_that_each_share_repetitions_only_with_their_neighbours():
    rng = np.random.default_rng(1)
    sides = [{at: rng.lognormal() for at in range(start, start + 3)} for start in range(40)]
    assert_same(pairwise.all_ratios(sides), one_by_one(sides))


def test_each_row_of_an_anova_has_the_contrast_of_its_own_two_levels():
    rng = np.random.default_rng(2)
    levels = {"server": list("hgfedcba"), "protocol": ["h2", "h3"], "repetition": range(5)}
    runs = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    runs = runs.assign(fds=rng.lognormal(5, 0.1, len(runs))).sample(frac=0.9, random_state=2)
    table = anova(runs, "fds", ["server", "protocol"]).pairwise
    cells = dict(list(runs.groupby(["server", "protocol"])))
    assert len(table) == 2 * 28
    for row in table.itertuples():
        pair = contrast_of(cells[row.against, row.protocol], cells[row.server, row.protocol], "fds")
        expected = (*pair.ratio(), pair.tested.p_value)
        assert (row.ratio, row.low, row.high, row.p_value) == pytest.approx(expected)
