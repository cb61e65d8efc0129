"""The rule that scores a claim, on cases worked by hand."""

import math
from itertools import pairwise

import numpy as np
import pytest

from analysis import DataError
from analysis.claims.arithmetic import evaluate
from analysis.claims.verdicts import Expectation, judge

THREE_TIMES = Expectation("ratio", 1, 3.0)  # an effect of 2; its band is the ratios from 2 to 5
A_THIRD = Expectation("ratio", -1, 1 / 3)  # the same effect; the ratios from 1/5 to 1/2
FASTER = Expectation("gain", -1, -0.2)  # 1/0.8 - 1 = 0.25; the gains from -1/3 to -1/9
AMOUNT = Expectation("amount", 1, 22.0)  # from 11 to 44
MEMORY = Expectation("amount", 1, 22.0, directed=False)
LOWER = Expectation("ratio", -1)
EQUAL = Expectation("ratio", 0)  # from 1/1.1 to 1.1


@pytest.mark.parametrize(
    ("expected", "low", "high", "verdict"),
    [
        (THREE_TIMES, 2.0, 5.0, "within a factor of two"),
        (THREE_TIMES, 1.99, 3.0, "same direction only"),
        (THREE_TIMES, 3.0, 5.01, "same direction only"),
        (THREE_TIMES, 1.01, 1.02, "same direction but other size"),
        (THREE_TIMES, 5.01, 9.0, "same direction but other size"),
        (THREE_TIMES, 0.5, 0.99, "contradicted"),
        (THREE_TIMES, 0.9, 1.99, "smaller or none"),
        (THREE_TIMES, 0.9, 2.01, "inconclusive"),
        (THREE_TIMES, -1.0, 4.0, "inconclusive"),  # Fieller's bounds may be negative
        (THREE_TIMES, None, 4.0, "inconclusive"),
        (THREE_TIMES, math.nan, math.nan, "inconclusive"),
        (A_THIRD, 0.21, 0.49, "within a factor of two"),
        (A_THIRD, 0.19, 0.49, "same direction only"),
        (A_THIRD, 0.51, 1.2, "smaller or none"),
        (A_THIRD, 0.49, 1.2, "inconclusive"),
        (A_THIRD, 2.5, 3.5, "contradicted"),
        (FASTER, -0.33, -0.112, "within a factor of two"),
        (FASTER, -0.34, -0.112, "same direction only"),
        (FASTER, -0.11, 0.3, "smaller or none"),
        (AMOUNT, 11.0, 44.0, "within a factor of two"),
        (AMOUNT, 50.0, 60.0, "same direction but other size"),
        (MEMORY, 50.0, 60.0, "contradicted"),
        (MEMORY, 40.0, 60.0, "inconclusive"),
        (MEMORY, 11.0, 44.0, "within a factor of two"),
        (Expectation("amount", 1), 0.0, 0.0, "contradicted"),
        (AMOUNT, 0.0, 0.0, "contradicted"),
        (LOWER, 0.1, 0.99, "same direction only"),
        (LOWER, 0.999, 1.001, "inconclusive"),
        (LOWER, 1.001, 1.002, "contradicted"),
        (EQUAL, 0.91, 1.09, "about equal"),
        (EQUAL, 1.02, 1.03, "about equal"),
        (EQUAL, 0.9, 1.0, "inconclusive"),
        (EQUAL, 1.11, 2.0, "contradicted"),
        (EQUAL, 0.5, 0.9, "contradicted"),
        (Expectation("amount", 0, margin=1), -0.9, 0.9, "about equal"),
    ],
)
def test_the_rule(expected, low, high, verdict):
    assert judge(expected, low, high)[0] == verdict


# What each verdict may turn into when the interval grows: only what it already implies.
WEAKER = {
    "within a factor of two": {"same direction only", "inconclusive"},
    "about equal": {"inconclusive"},
    "same direction but other size": {"same direction only", "smaller or none", "inconclusive"},
    "contradicted": {"smaller or none", "inconclusive"},
    "same direction only": {"inconclusive"},
    "smaller or none": {"inconclusive"},
    "inconclusive": set(),
}


def test_a_wider_interval_never_says_more(rng):
    steps = set()
    for expected in (THREE_TIMES, A_THIRD, FASTER, AMOUNT, MEMORY, LOWER, EQUAL):
        unit = 22 if expected.scale == "amount" else 1
        for estimate in unit * rng.normal(1, 2, 300):
            below, above = unit * np.sort(rng.lognormal(-1.5, 2, (2, 8)))
            found = [
                judge(expected, *ends)[0]
                for ends in zip(estimate - below, estimate + above, strict=True)
            ]
            steps |= {(old, new) for old, new in pairwise(found) if old != new}
    assert steps == {(old, new) for old, weaker in WEAKER.items() for new in weaker}


def test_the_clause_says_on_which_side_of_the_band_an_interval_lies():
    assert "under half" in judge(A_THIRD, 0.6, 0.9)[1]
    assert "over twice" in judge(A_THIRD, 0.1, 0.15)[1]


def test_arithmetic():
    assert evaluate("(a+b)/-2*3-1", {"a": 1, "b": 3}.get) == -7


@pytest.mark.parametrize("text", ["abs(1)", "2**3", "1/0", "1+", "a", "'1'"])
def test_what_is_not_arithmetic_is_refused(text):
    with pytest.raises(DataError, match="is not made of numbers"):
        evaluate(text)
