"""The bounds of a comparison against their definitions, and on noise like the real runs'."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from analysis import compare
from analysis.stats.intervals import MIXTURE, Confidence

_SPEC = importlib.util.spec_from_file_location(
    "verdicts", Path(__file__).parents[2] / "benchmarks/verdicts.py"
)
verdicts = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(verdicts)


@pytest.mark.parametrize(("n", "tests"), [(4, 1), (8, 20), (60, 5)])
def test_the_sequence_ends_where_its_martingale_reaches_one_over_alpha(n, tests):
    """The martingale is the likelihood ratio of the t statistic, mixed over normal effects."""
    t, effects = float(Confidence(tests, sequential=True).errors(n - 1)), np.linspace(-12, 12, 2001)
    # t is a normal over a chi, so its density is an integral over the chi.
    chi = np.linspace(0, 4, 801)[:, None]
    weight = chi * stats.chi.pdf(chi, n - 1, scale=(n - 1) ** -0.5)
    density = integrate.simpson(
        weight * stats.norm.pdf(t * chi - effects * n**0.5), dx=0.005, axis=0
    )
    mixed = integrate.simpson(density * stats.norm.pdf(effects, scale=MIXTURE**-0.5), x=effects)
    assert mixed / stats.t.pdf(t, n - 1) == pytest.approx(tests / 0.05, rel=1e-3)


def test_further_values_are_the_fewest_that_close_the_gap():
    def more(gap, sequential):
        logs = np.log(1.05) + gap + np.array([-1, -1, 0, 1, 1])  # whose spread is 1
        new = pd.DataFrame({"repetition": range(5), verdicts.Y: np.exp(logs)})
        old = new.assign(**{verdicts.Y: 1})
        return compare(old, new, verdicts.Y, sequential=sequential).table["more"].item()

    assert more(0.5, sequential=False) == 13  # t ÷ √n is 0.514 at 17 values and 0.497 at 18
    assert more(0, sequential=True) == 1000


@pytest.mark.parametrize("shape", verdicts.SHAPES)
@pytest.mark.parametrize("cells", [1, 20])
def test_looking_after_every_pair_keeps_the_error_rates(rng, shape, cells):
    real = verdicts.residuals()
    ratios = verdicts.noise(rng, real, (300, cells, 60), shape) * 0.015 / (2**0.5 * real.std())
    rates = verdicts.gate_rates(ratios)
    assert max(rate for name, rate in rates.items() if name.startswith("false")) <= 5
    assert min(rates["unchanged passes"], rates["10% caught"]) >= 95


def test_the_simulated_gate_stops_where_compare_does(rng):
    ratios = rng.normal([[[0], [0]], [[0], [0.1]]], 0.03, (2, 2, 40))
    for study, (verdict, pairs) in zip(ratios, verdicts.gate(ratios).to_numpy(), strict=True):
        new = pd.DataFrame(np.exp(study)).rename_axis("route").reset_index()
        new = new.melt("route", var_name="repetition", value_name=verdicts.Y)
        taken = np.ones(2, int)
        while True:
            runs = new[new["repetition"] < taken[new["route"]]]
            found = compare(runs.assign(**{verdicts.Y: 1}), runs, verdicts.Y, sequential=True)
            if found.verdict != "inconclusive":
                break
            taken += found.table["more"].to_numpy() > 0
        assert (found.verdict, taken.max()) == (verdict, pairs)


def test_joint_bounds_hold_when_cells_differ_in_noise(rng):
    ratios = verdicts.noise(rng, verdicts.residuals(), (200, 20, 3), "uneven")
    assert verdicts.missed(ratios) <= 5
