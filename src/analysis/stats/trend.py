"""The lasting slope of a series whose warm-up and whose noise are both of unknown form.

Each candidate is a line, plus at most one rise that ends, plus correlated noise. All are fitted by
generalised least squares and averaged by how well they fit (Bayesian model averaging), so the
interval also holds the doubt about which of them is right.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import scipy

from analysis.stats.intervals import ALPHA, USUAL

# Times are shares of the series' length.
# Over which noise stays correlated, each with its prior probability. A random walk gets the most,
# since one short series can hardly tell it from a line with calmer noise.
_MEMORIES = {0.005: 0.1, 0.03: 0.1, 0.1: 0.1, 0.3: 0.1, 10: 0.6}
_WHITE_SHARES = (1e-6, 0.2)  # of the noise's variance, what each point has by itself
_TIME_CONSTANTS = np.geomspace(0.01, 1, 40)
_RAMP_ENDS = np.linspace(0, 0.9, 61)[1:]
_LATE_RAMP_TIMES = np.linspace(0, 0.9, 19)[1:]
_NEARLY_OVER = 0.9  # the share of a rise after which it counts as over

_LINE_ALONE = 0.5  # the prior probability that there is no rise but the line's
_NEGLIGIBLE = 1e-4  # of the likeliest candidate's weight
_LEAST_SQUARES = 1e-12  # keeps an exact fit from having all the weight by rounding error


class Trend(NamedTuple):
    """The slope at a series' end with its 95% bounds, and the likeliest rise before it.

    Attributes
    ----------
    low, high : float
        They also hold the slope that is left once a rise which still goes on has ended.
    lasting : float
        That slope.
    rise, rise_end : float
        The height of the warm-up, and the `x` at which it is over. With none, 0 and the first `x`.
    fitted : numpy.ndarray
        The likeliest candidate at each `x`.
    has_slowed : bool
        Whether the last points rise far less steeply than the estimate.
    """

    estimate: float
    low: float
    high: float
    lasting: float
    rise: float
    rise_end: float
    fitted: np.ndarray
    has_slowed: bool = False


class _Rises(NamedTuple):
    """Curves from 0 to 1, each a column of `shapes`, with where it `ends` and its `prior`."""

    shapes: np.ndarray
    ends: np.ndarray
    prior: np.ndarray
    end_slopes: np.ndarray  # of those that still rise between the last two points


class _Fits(NamedTuple):
    """For one kind of noise, the line alone and then the line with each rise."""

    intercept: np.ndarray
    rise: np.ndarray
    slope: np.ndarray  # of the line
    se: np.ndarray
    end_slope: np.ndarray  # of the line and the rise together, between the last two points
    end_se: np.ndarray
    df: np.ndarray
    log_evidence: np.ndarray


def lasting_trend(x: np.ndarray, y: np.ndarray) -> Trend:
    """Return the slope that remains after any warm-up, from five points or more in rising `x`."""
    length, spread = x[-1] - x[0], np.ptp(y)
    if spread == 0:
        return Trend(0, 0, 0, lasting=0, rise=0, rise_end=x[0], fitted=y)
    t = (x - x[0]) / length
    rises = _rises(t)
    noises = list(product(_MEMORIES, _WHITE_SHARES))
    by_noise = [
        _fit(t, (y - y[0]) / spread, rises, _correlation(t, memory, white))
        for memory, white in noises
    ]
    fits = _Fits(*np.stack(by_noise, axis=1))
    prior = np.outer([_MEMORIES[memory] for memory, _ in noises], rises.prior)
    weights = scipy.special.softmax(fits.log_evidence + np.log(prior))
    at_end = _mixed_interval(fits.end_slope, fits.end_se, fits.df, weights) * spread / length
    lasting = _mixed_interval(fits.slope, fits.se, fits.df, weights) * spread / length

    curve = _likeliest_curve(weights)
    best = int(weights[:, curve].argmax()), curve
    fitted = fits.intercept[best] + fits.slope[best] * t + fits.rise[best] * rises.shapes[:, curve]
    trend = Trend(
        estimate=at_end[0],
        low=min(at_end[1], lasting[1]),
        high=max(at_end[2], lasting[2]),
        lasting=lasting[0],
        rise=fits.rise[best] * spread,
        rise_end=x[0] + rises.ends[curve] * length,
        fitted=y[0] + spread * fitted,
    )
    return _with_last_points(trend, x, y)


def _likeliest_curve(weights: np.ndarray) -> int:
    """Return the line alone unless it is ruled out, and then the likeliest rise."""
    by_curve = weights.sum(axis=0)
    return 0 if by_curve[0] >= ALPHA else 1 + int(by_curve[1:].argmax())


def _with_last_points(trend: Trend, x: np.ndarray, y: np.ndarray) -> Trend:
    """Return the trend with bounds that hold the last quarter's slope, if that is under half."""
    points = max(len(x) // 4, 4)
    line = scipy.stats.linregress(x[-points:], y[-points:])
    margin = float(USUAL.margin(np.nan_to_num(line.stderr), points - 2))
    if trend.estimate <= 0 or line.slope + margin >= trend.estimate / 2:
        return trend
    return trend._replace(low=min(trend.low, line.slope - margin), has_slowed=True)


def _rises(t: np.ndarray) -> _Rises:
    """Return no rise, and then five equally likely families of ways in which a cache may fill."""
    time = t[:, np.newaxis]
    late_starts, late_ends = np.array(list(combinations(_LATE_RAMP_TIMES, 2))).T
    left = 1 - _NEARLY_OVER
    step = 1 / (len(t) - 1)  # a jump shows as a ramp, since each point is a stretch's mean
    jumps = np.arange(0, 1 - step / 2, step / 4)
    families = [
        (np.clip((time - jumps) / step, 0, 1), np.minimum(jumps + step, 1)),
        (np.minimum(time / _RAMP_ENDS, 1), _RAMP_ENDS),
        (np.clip((time - late_starts) / (late_ends - late_starts), 0, 1), late_ends),
        (1 - np.exp(-time / _TIME_CONSTANTS), -np.log(left) * _TIME_CONSTANTS),
        (time / (time + _TIME_CONSTANTS), _NEARLY_OVER / left * _TIME_CONSTANTS),
    ]
    shapes, ends = zip(*families, strict=True)
    of_family = (1 - _LINE_ALONE) / len(families)
    prior = [np.full(len(each), of_family / len(each)) for each in ends]
    columns = np.hstack([np.zeros_like(time), *shapes])
    end_slopes = (columns[-1] - columns[-2]) / (t[-1] - t[-2])
    end_slopes[: -2 * len(_TIME_CONSTANTS)] = 0  # the jumps and the ramps are over
    return _Rises(columns, np.hstack([0, *ends]), np.hstack([_LINE_ALONE, *prior]), end_slopes)


def _correlation(t: np.ndarray, memory: float, white: float) -> np.ndarray:
    """Return that of AR(1) noise with some white noise. With a long memory it is a random walk.

    A point is the mean of a stretch, whose samples are on average a third of its length apart.
    """
    apart = abs(t[:, np.newaxis] - t) + np.eye(len(t)) * np.diff(t).min() / 3
    return np.asarray((1 - white) * np.exp(-apart / memory) + white * np.eye(len(t)))


def _fit(t: np.ndarray, y: np.ndarray, rises: _Rises, correlation: np.ndarray) -> _Fits:
    """Return every candidate's fit. The evidence is the restricted likelihood, with BIC's penalty.

    Taking the line out of `y` and of each shape leaves a regression on one column for each
    candidate (Frisch, Waugh and Lovell), so all are solved at once. The first shape is none.
    """
    root = np.linalg.cholesky(correlation)
    columns = np.column_stack([np.ones_like(t), t, y, rises.shapes])
    whitened = np.linalg.inv(root) @ columns
    line, others = whitened[:, :2], whitened[:, 2:]
    covariance = np.linalg.inv(line.T @ line)
    intercepts, slopes = covariance @ line.T @ others
    beside_line = others - line @ np.array([intercepts, slopes])
    y_left, shapes_left = beside_line[:, :1], beside_line[:, 1:]

    shape_squares = (shapes_left**2).sum(axis=0) + _LEAST_SQUARES
    rise = (shapes_left * y_left).sum(axis=0) / shape_squares
    squares = ((y_left - rise * shapes_left) ** 2).sum(axis=0) + _LEAST_SQUARES
    has_shape = np.arange(len(rise)) > 0
    df = len(t) - 2 - has_shape
    slope = slopes[0] - rise * slopes[1:]
    at_end = rises.end_slopes
    variance = squares / df

    of_noise = np.log(np.linalg.det(covariance)) / 2 - np.log(root.diagonal()).sum()
    of_shape = np.where(has_shape, -np.log(len(t)) / 2, 0)
    return _Fits(
        intercept=intercepts[0] - rise * intercepts[1:],
        rise=rise,
        slope=slope,
        se=np.sqrt(variance * (covariance[1, 1] + slopes[1:] ** 2 / shape_squares)),
        end_slope=slope + rise * at_end,
        end_se=np.sqrt(variance * (covariance[1, 1] + (slopes[1:] - at_end) ** 2 / shape_squares)),
        df=df,
        log_evidence=of_noise + of_shape - (len(t) - 2) / 2 * np.log(squares),
    )


def _mixed_interval(
    slopes: np.ndarray, se: np.ndarray, df: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the median and the bounds of the candidates' t distributions, mixed by weight."""
    matters = weights > _NEGLIGIBLE * weights.max()
    slopes, se, df, weights = (each[matters] for each in (slopes, se, df, weights))

    def excess(slope: float, share: float) -> float:
        below = scipy.special.stdtr(df, (slope - slopes) / se)
        return float(below @ weights / weights.sum()) - share

    least, most = (slopes - 100 * se).min(), (slopes + 100 * se).max()
    shares = (0.5, ALPHA / 2, 1 - ALPHA / 2)
    found = [scipy.optimize.brentq(excess, least, most, (share,), xtol=1e-7) for share in shares]
    return np.round(found, 6)
