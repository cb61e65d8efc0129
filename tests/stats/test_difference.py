"""`difference` against SciPy and its coverage. Run this file for the figures in docs/methods.md."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy
from matplotlib.figure import Figure

from analysis import DataError, difference
from analysis.stats.contrast import contrast


def table(a, b, paired=True):
    runs = pd.concat(
        pd.DataFrame({"build": name, "y": values, "repetition": range(len(values))})
        for name, values in (("a", a), ("b", b))
    )
    return runs if paired else runs.drop(columns="repetition")


def ask(runs, **options):
    return difference(runs, "y", "build", ("a", "b"), **options)


@pytest.mark.parametrize("paired", [True, False])
def test_the_difference_and_the_log_ratio_have_scipys_intervals(rng, paired):
    a, b = rng.normal([[100], [120]], [[3], [9]], (2, 6)) + rng.normal(0, 5, 6)

    peer = scipy.stats.ttest_rel if paired else partial(scipy.stats.ttest_ind, equal_var=False)
    found = ask(table(a, b, paired))
    assert found.paired == paired
    assert (found.low, found.high) == pytest.approx(peer(b, a).confidence_interval())
    assert found.ratio == pytest.approx(scipy.stats.gmean(b) / scipy.stats.gmean(a))
    bounds = np.exp(peer(np.log(b), np.log(a)).confidence_interval())
    assert [found.ratio_low, found.ratio_high] == pytest.approx(bounds)


def test_a_percentile_by_hand():
    # Of 1 to 9, the median's interval is 2 to 8. Doubled, it is 4 to 16: 5 ± √(3² + 6²).
    found = ask(table(np.arange(1, 10), 2 * np.arange(1, 10), False), statistic="median")
    assert (found.estimate, found.low, found.high) == pytest.approx((5, 5 - 45**0.5, 5 + 45**0.5))
    assert found.ratio == pytest.approx(2)


def test_it_says_and_draws_itself():
    found = ask(table([10, 11, 12], [12, 14, 16]))
    assert found.sentence.startswith("In y, build b less build a is 3.00 (95% interval 0.516 to")
    assert found.to_row()["ratio"] == pytest.approx((12 / 10 * 14 / 11 * 16 / 12) ** (1 / 3))
    assert found.plot(ax := Figure().subplots()) is ax


@pytest.mark.parametrize(
    ("n", "statistic", "least"), [(1, "mean", 2), (5, "median", 6), (367, "p99", 368)]
)
def test_too_few_runs_are_told_how_many_would_do(rng, n, statistic, least):
    found = ask(table(*rng.normal(100, 1, (2, n))), statistic=statistic)
    assert found.low is found.high is found.ratio_low is found.ratio_high is None
    assert any(f"takes {least} runs" in text for text in found.warnings)
    assert ask(table(*rng.normal(100, 1, (2, least))), statistic=statistic).low is not None


def test_a_run_with_no_partner_is_named_and_a_ratio_to_zero_is_none():
    found = ask(table([0, 0, 0], [1, 2, 3, 4]))
    assert (found.estimate, found.n_runs, found.ratio) == (2, 6, None)
    assert {"left out", "no interval"} <= {text.kind for text in found.warnings}


def test_refusals():
    runs = table([1, 2, 3], [2, 3, 5])
    with pytest.raises(DataError, match="server"):
        ask(pd.concat([runs.assign(server="x"), runs.assign(server="z")]))
    with pytest.raises(DataError, match="p100"):
        ask(runs, statistic="p100")
    with pytest.raises(DataError, match="build has a and b"):
        difference(runs, "y", "build", ("a", "c"))


def coverage(share, n, sigma, paired, studies):
    """How often the difference's and the ratio's bounds hold the truth.

    The second side is 1.5 times the first. A `sigma` of 0 stands for normal noise of 10%.
    """
    rng, hits = np.random.default_rng([n, studies]), []
    typical = np.exp(sigma * scipy.stats.norm.ppf(share) if share else sigma**2 / 2)
    typical = typical if sigma or not share else 1 + 0.1 * scipy.stats.norm.ppf(share)
    for _ in range(studies):
        z = rng.normal(size=(2, n))
        z = 0.6 * z + 0.8 * rng.normal(size=n) if paired else z
        a, b = (np.exp(sigma * z) if sigma else 1 + 0.1 * z) * [[1], [1.5]]
        found = contrast(dict(enumerate(a)), dict(enumerate(b, start=0 if paired else n)))
        gap, ratio = found.percentiles(share) if share else (found.difference(), found.ratio())
        hits.append((gap.low <= typical / 2 <= gap.high, ratio.low <= 1.5 <= ratio.high))
    return np.mean(hits, axis=0)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(
    ("share", "n", "sigma"), [(None, 3, 0), (None, 10, 0.5), (0.5, 7, 1), (0.9, 60, 1)]
)
@pytest.mark.acceptance
def test_coverage(share, n, sigma, paired):
    # A coverage of 95% falls below this bound once in 1,000, and one of 90% reaches it once in 500.
    studies = 1000
    fewest = scipy.stats.binom.ppf(0.001, studies, 0.95)
    assert min(coverage(share, n, sigma, paired, studies)) >= fewest / studies


if __name__ == "__main__":
    for share, sizes in {None: (3, 5, 10), 0.5: (6, 10, 50), 0.99: (400, 2000)}.items():
        for sigma in (0, 0.5, 1):
            found = [coverage(share, n, sigma, p, 2000) for n in sizes for p in (True, False)]
            print(share or "mean", sigma, np.min(found, 0).round(3), np.max(found, 0).round(3))
