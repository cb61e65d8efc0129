"""What is written out to spare the import or the call of SciPy gives what SciPy gives."""

import numpy as np
import pytest
from scipy import special, stats

from analysis.stats.intervals import percentile_of, t_beyond
from analysis.stats.outliers import siegel_slope
from analysis.stats.shared_variance import inverse_trigamma


def test_siegels_slope_also_where_points_share_an_x():
    rng = np.random.default_rng(0)
    for n in range(3, 30):
        x, y = np.append([0.0, 1.0], rng.integers(0, 8, n - 2)), rng.normal(size=n)
        assert siegel_slope(x, y) == pytest.approx(stats.siegelslopes(y, x).slope, rel=1e-12)


def test_the_inverse_of_the_trigamma_function():
    for at in np.geomspace(1e-4, 1e7, 50):
        assert inverse_trigamma(float(special.polygamma(1, at))) == pytest.approx(at, rel=1e-10)


@pytest.mark.parametrize(("chance", "df"), [(0.025, 1), (1e-8, 3), (0.4, 500)])
def test_the_t_beyond_a_chance(chance, df):
    assert t_beyond(chance, df) == pytest.approx(stats.t.isf(chance, df), rel=1e-12)


@pytest.mark.parametrize("share", [0.5, 0.99])
@pytest.mark.parametrize("n", [1, 5, 6, 31, 400])
def test_a_percentiles_bounds(n, share):
    values = np.random.default_rng(n).normal(size=n).round(1)
    bounds = stats.quantile_test(values, p=share).confidence_interval(0.95)
    np.testing.assert_array_equal(percentile_of(values, share).floats()[1:], bounds)
