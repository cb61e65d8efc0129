"""Telling an interval that covers 95% of the time from one that covers 90%, in few trials."""

from scipy.stats import binom

NOMINAL, TOO_LOW = 0.95, 0.90
# By Ville's inequality, the chance that a likelihood ratio ever reaches R by luck is at most 1 / R.
RATIO_TO_PASS, RATIO_TO_FAIL = 20, 100


def assert_covers(trial):
    """Call `trial`, which returns whether its interval held the truth, until the coverage is clear.

    This is Wald's sequential test on the exact binomial likelihoods. A coverage of 90% passes at
    most once in 20, and one of 95% fails at most once in 100. It takes about 180 trials at 95%,
    where a fixed number would have to be over 400.
    """
    hits, trials, ratio = 0, 0, 1.0
    while ratio < RATIO_TO_PASS:
        trials += 1
        if trial():
            hits += 1
        ratio = binom.pmf(hits, trials, NOMINAL) / binom.pmf(hits, trials, TOO_LOW)
        assert ratio > 1 / RATIO_TO_FAIL, f"only {hits} of {trials} intervals held the truth"
