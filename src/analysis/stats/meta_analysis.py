"""The random-effects mean of several studies' estimates, and the prediction of one more."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from analysis.stats.intervals import ALPHA, Interval, t_bounds

# The standard errors in half of a 95% interval that is read as a normal one.
NORMAL_MARGIN = NormalDist().inv_cdf(1 - ALPHA / 2)
# statsmodels divides by each variance, and from a small one takes more than its usual 50 steps.
_LEAST_VARIANCE, _MOST_STEPS = 1e-14, 500


class RandomEffects(NamedTuple):
    """Studies that each have a true value of their own.

    Attributes
    ----------
    mean, se : float
        The mean of those values, and its standard error if the studies' own errors are exact.
    spread : float
        Their standard deviation.
    usual_se : float
        The median study's standard error.
    """

    mean: float
    se: float
    spread: float
    usual_se: float
    n_studies: int

    @classmethod
    def of(cls, estimates: np.ndarray, errors: np.ndarray) -> "RandomEffects":
        """Return the fit to one or more studies, with the spread by Paule and Mandel's method.

        statsmodels' other method can give a negative variance. Hartung and Knapp's error equals
        this one where the spread is above 0, and elsewhere is smaller than the studies' own errors
        allow.
        """
        from statsmodels.stats.meta_analysis import combine_effects

        n_studies, usual_se = len(estimates), float(np.median(errors))
        centre, scale = estimates.mean(), max(np.ptp(estimates), errors.max())
        if n_studies == 1 or not scale:
            return cls(float(centre), float(errors[0]), 0.0, usual_se, n_studies)
        scaled = (estimates - centre) / scale
        variances = np.fmax((errors / scale) ** 2, _LEAST_VARIANCE)
        with np.errstate(divide="ignore", invalid="ignore"):  # its I², where all are equal
            fit = combine_effects(scaled, variances, "iterated", maxiter=_MOST_STEPS)
        return cls(
            mean=float(centre + scale * fit.mean_effect_re),
            se=float(scale * fit.sd_eff_w_re),
            spread=float(scale * fit.tau2**0.5),
            usual_se=usual_se,
            n_studies=n_studies,
        )

    def interval(self) -> Interval:
        """Return the mean with its t interval, no narrower than if all had the usual error.

        A study of few repetitions can have a small error by luck, and so too much weight.
        """
        least_se = math.hypot(self.spread, self.usual_se) / math.sqrt(self.n_studies)
        return self._around_the_mean(max(self.se, least_se))

    def prediction(self, own_se: float = math.nan) -> Interval:
        """Return where a new study's estimate is expected. Its own error counts if it is large."""
        error = np.fmax(own_se, self.usual_se)
        return self._around_the_mean(math.hypot(self.spread, self.se, error))

    def _around_the_mean(self, sd: float) -> Interval:
        return Interval.of(self.mean, *t_bounds(self.mean, sd, self.n_studies - 1))
