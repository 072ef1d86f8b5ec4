"""The estimators that judge a row by a model of the whole table."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from aloof.estimators.base import OutlierEstimator, documented
from aloof.model.detector import Detector
from aloof.runtime.arrays import Floats
from aloof.stats.ellipsoid import Ellipsoid


@documented
@dataclass(eq=False, repr=False)
class ZScore(OutlierEstimator):
    """Scores a row by the largest z-score among its values. The default cut is 3.

    References
    ----------
    The three-sigma rule.

    Examples
    --------
    >>> ZScore().fit([[0], [0], [0], [0], [5]]).scores_.round(2).tolist()
    [0.5, 0.5, 0.5, 0.5, 2.0]
    """

    _method = "zscore"


@documented
@dataclass(eq=False, repr=False)
class ESD(OutlierEstimator):
    """Rosner's generalised extreme Studentised deviate test of each column; 1 is the cut.

    Parameters
    ----------
    alpha : float, default=0.05
        The chance that anything is flagged in a clean column.
    max_outliers : int or None, default=None
        The most outliers in one column. By default a tenth of its values.

    References
    ----------
    Rosner (1983), Percentage points for a generalized ESD many-outlier procedure.

    Examples
    --------
    >>> ESD().fit_predict([[0], [1], [2], [3], [50]]).tolist()
    [1, 1, 1, 1, -1]
    """

    _method = "esd"

    alpha: float = 0.05
    _: KW_ONLY
    max_outliers: int | None = None


@documented
@dataclass(eq=False, repr=False)
class Mahalanobis(OutlierEstimator):
    """Scores a row by its Mahalanobis distance under a minimum covariance determinant fit.

    Parameters
    ----------
    alpha : float, default=0.001
        The share of normally distributed rows that pass the cut.

    Attributes
    ----------
    location_ : ndarray of shape (n_features,)
        The robust centre.
    covariance_ : ndarray of shape (n_features, n_features)
        The robust covariance, reweighted and made consistent for normal data.
    precision_ : ndarray of shape (n_features, n_features)
        Its inverse. A score is the root of `(x - location_) @ precision_ @ (x - location_)`.

    References
    ----------
    Rousseeuw and Van Driessen (1999), A fast algorithm for the minimum covariance determinant
    estimator.

    Examples
    --------
    >>> rows = [[x, x + x % 3] for x in range(40)] + [[10, 30]]
    >>> Mahalanobis().fit(rows).is_outlier_.nonzero()[0].tolist()
    [40]
    """

    _method = "mahalanobis"

    alpha: float = 0.001

    location_: Floats = field(init=False)
    covariance_: Floats = field(init=False)
    precision_: Floats = field(init=False)

    def _describe(self, detector: Detector) -> None:
        centre, whitening, _ = Ellipsoid(*detector.fit.state["ellipsoid"])
        # A constant column has a line of zeros. The other lines are brought to one length, or
        # the pseudo-inverse would take a column in large units for rounding error.
        lengths = np.abs(whitening).max(axis=1, keepdims=True)
        lengths[lengths == 0] = 1
        self.location_ = centre.copy()
        with np.errstate(over="ignore"):  # In extreme units a square can pass what a float holds.
            colouring = np.linalg.pinv(whitening / lengths) / lengths.T
            self.covariance_, self.precision_ = colouring.T @ colouring, whitening @ whitening.T


@documented
@dataclass(eq=False, repr=False)
class Deviation(OutlierEstimator):
    """Scores a row by its smoothing factor: how much more uniform the rest is without it.

    Parameters
    ----------
    alpha : float, default=0.001
        The share of normally distributed rows that pass the cut.
    max_outliers : int or None, default=None
        The largest exception set to try. By default a tenth of the rows.

    References
    ----------
    Arning, Agrawal and Raghavan (1996), A linear method for deviation detection in large
    databases.

    Examples
    --------
    >>> Deviation().fit([[1], [4], [4], [4]]).scores_.tolist()
    [5.0625, 0.0, 0.0, 0.0]
    """

    _method = "deviation"

    alpha: float = 0.001
    _: KW_ONLY
    max_outliers: int | None = None
