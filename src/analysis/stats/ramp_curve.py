"""The rate along one ramp: its highest value and its knee, with noise that is correlated in time.

The rate follows the load at first, bends towards a ceiling, and may then fall. No one curve fits
all servers, so every curve of a grid is weighed by its marginal likelihood, and the bounds are
quantiles of the posterior (Bayesian model averaging). The noise of the log rate is AR(1) with an
unknown correlation, and may be far larger past the bend than before it.
"""

from typing import NamedTuple

import numpy as np
import scipy

from analysis.stats.intervals import ALPHA, Interval

_N_BENDS = 24
_SHARPNESSES = np.array([1, 1.5, 2.2, 3.3, 5, 9, 40])  # from a hyperbola to a corner
# The share of the rate that is lost by the heaviest load, and how far towards that the loss begins.
_FALLS = np.array(
    [(0, 0), *((lost, start) for lost in (0.05, 0.11, 0.2, 0.3, 0.45) for start in (0, 0.35, 0.7))]
)
_PRIOR_OF_NO_FALL = 0.7
_EARLY_NOISES = np.array([0.02, 0.12, 0.5, 3])  # before the bend, as a multiple of that past it
_CORRELATIONS = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.85])  # of neighbouring windows
_LEAST_NOISE = 0.005
_NEGLIGIBLE = 1e-4  # a curve's weight, beside the best one's
_LEVEL = 1.25  # a curve has levelled off if twice the load would raise it by less than this
_PAST_KNEE = 1.1  # and if the load went this far beyond its knee
_FALLEN = 0.1
_SLOW_NOISE = 1.3  # AR(1) understates slow noise that lies under quick noise; set by simulation
_GRID_ERROR = 0.01  # what the gaps between the grid's curves may cost


class RampCurve(NamedTuple):
    """What the curves say together.

    Attributes
    ----------
    top : Interval
        The highest rate at the loads that were tried.
    knee : Interval
        The load at which that rate would be reached if each unit added as much as the first.
    fitted : numpy.ndarray
        The rate in each window.
    p_level, p_fallen : float
        The probabilities that the rate has levelled off, and that it has then fallen by a tenth.
    """

    top: Interval
    knee: Interval
    fitted: np.ndarray
    p_level: float
    p_fallen: float


class _Curves(NamedTuple):
    """Arrays with a row for each curve. `shape` is its log rate in each window, less a constant."""

    bend: np.ndarray
    sharpness: np.ndarray
    lost: np.ndarray
    prior: np.ndarray
    shape: np.ndarray
    saturation: np.ndarray  # in each window, from 0 where the rate follows the load to 1


class _Fits(NamedTuple):
    """The likely pairs of a `curve` and a kind of noise, each with its constant and its error."""

    curve: np.ndarray
    weight: np.ndarray
    constant: np.ndarray
    error: np.ndarray


def fit_ramp_curve(load: np.ndarray, rate: np.ndarray) -> RampCurve:
    """Return the curve of windows that are in the order of time. All values must be above 0."""
    bends = np.geomspace(load.min() / 2, 3 * load.max(), _N_BENDS)
    curves = _grid(load, bends)
    likely = curves.bend[_weigh(curves, rate).curve]
    step = bends[1] / bends[0]
    bends = np.geomspace(likely.min() / step, likely.max() * step, _N_BENDS)
    curves = _grid(load, bends)
    fits = _weigh(curves, rate)

    bend, sharpness, lost, _, shape, _ = (values[fits.curve] for values in curves)
    height = shape.max(axis=1)
    knee = np.log(bend) + height
    heaviest = load.max()
    gain = _log_rise(2 * heaviest, bend, sharpness) - _log_rise(heaviest, bend, sharpness)
    is_flat = (gain < np.log(_LEVEL)) | (lost > _FALLEN)
    is_level = is_flat & (knee < np.log(heaviest / _PAST_KNEE))
    has_fallen = shape[:, load.argmax()] < height + np.log(1 - _FALLEN)
    df = len(load) - 1
    top_error = np.hypot(_SLOW_NOISE * fits.error, _GRID_ERROR / 2)
    knee_error = max(np.log(bends[1] / bends[0]) / 2, _GRID_ERROR)
    return RampCurve(
        top=_quantiles(fits.constant + height, top_error, fits, df),
        knee=_quantiles(knee, knee_error, fits, df),
        fitted=np.exp(fits.weight @ (fits.constant[:, None] + shape)),
        p_level=float(fits.weight @ is_level),
        p_fallen=float(fits.weight @ has_fallen),
    )


def _log_rise(load: np.ndarray | float, bend: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Return the log of a rounded `min(load / bend, 1)`."""
    return np.asarray(-np.logaddexp(0, sharpness * np.log(bend / load)) / sharpness)


def _grid(load: np.ndarray, bends: np.ndarray) -> _Curves:
    """Return a curve for each bend, sharpness and fall. Only one that has bent can fall."""
    grids = np.meshgrid(bends, _SHARPNESSES, np.arange(len(_FALLS)))
    bend, sharpness, fall = (grid.ravel() for grid in grids)
    may_fall = bend * _PAST_KNEE < load.max()
    prior_of_each_fall = (1 - _PRIOR_OF_NO_FALL) / (len(_FALLS) - 1)
    prior = np.where(fall == 0, np.where(may_fall, _PRIOR_OF_NO_FALL, 1), prior_of_each_fall)
    kept = may_fall | (fall == 0)
    bend, sharpness = bend[kept, None], sharpness[kept, None]
    lost, start = _FALLS[fall[kept]].T[:, :, None]

    falls_from = np.minimum(bend + start * (load.max() - bend), 0.99 * load.max())
    way = np.clip((load - falls_from) / (load.max() - falls_from), 0, 1)
    rise = _log_rise(load, bend, sharpness)
    shape = rise + np.log(1 - lost * way)
    saturation = np.exp(sharpness * rise)
    return _Curves(bend[:, 0], sharpness[:, 0], lost[:, 0], prior[kept], shape, saturation)


def _weigh(curves: _Curves, rate: np.ndarray) -> _Fits:
    """Fit each curve's constant by generalised least squares, under each kind of noise.

    The constant has a flat prior and the noise's size Jeffreys's, so both integrate out.
    """
    df = len(rate) - 1
    counting = np.exp(-curves.shape)  # the variance of a log count is one over its mean
    variance = curves.saturation**2 + _EARLY_NOISES[:, None, None] ** 2 * counting
    ones = variance**-0.5
    misses = (np.log(rate) - curves.shape) * ones
    information, overlap = _product(ones, ones), _product(ones, misses)
    squares = _product(misses, misses) - overlap**2 / information
    squares = np.maximum(squares, 0) + _LEAST_NOISE**2 * (ones**2).sum(axis=-1)

    log_determinant = np.log(variance).sum(axis=-1) - np.log(1 - _CORRELATIONS**2)[:, None, None]
    log_likelihood = -(log_determinant + np.log(information) + df * np.log(squares)) / 2
    weight = curves.prior * np.exp(log_likelihood - log_likelihood.max())
    likely = weight > _NEGLIGIBLE * weight.max()
    return _Fits(
        curve=np.nonzero(likely)[-1],
        weight=weight[likely] / weight[likely].sum(),
        constant=(overlap / information)[likely],
        error=np.sqrt(squares / df / information)[likely],
    )


def _product(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the inner product of two series after whitening, for each of `_CORRELATIONS`."""

    def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("...i,...i", first, second))

    rho = _CORRELATIONS[:, None, None]
    inner = dot(one[..., 1:-1], other[..., 1:-1])
    neighbours = dot(one[..., 1:], other[..., :-1]) + dot(one[..., :-1], other[..., 1:])
    return np.asarray(dot(one, other) + rho**2 * inner - rho * neighbours)


def _quantiles(logs: np.ndarray, errors: np.ndarray | float, fits: _Fits, df: int) -> Interval:
    """Return the median and the bounds of a mixture of t distributions of a log."""

    def excess(value: float, share: float) -> float:
        return float(fits.weight @ scipy.special.stdtr(df, (value - logs) / errors)) - share

    least, most = (logs - 10 * errors).min(), (logs + 10 * errors).max()
    shares = (0.5, ALPHA / 2, 1 - ALPHA / 2)
    found = [scipy.optimize.brentq(excess, least, most, (share,), xtol=1e-3) for share in shares]
    return Interval.of(*found).exp()
