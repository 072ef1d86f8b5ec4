"""The estimator for angle-based outliers."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

import numpy as np

from aloof.estimators.base import OutlierEstimator, documented
from aloof.model.detector import Detector
from aloof.runtime.arrays import Floats


@documented
@dataclass(eq=False, repr=False)
class ABOD(OutlierEstimator):
    """Scores a row by how little the directions to its neighbours vary.

    Parameters
    ----------
    n_neighbors : int or 'all', default=50
        The number of nearest rows that a row is judged by.
    factor : {'weighted', 'cosine', 'angle'}, default='weighted'
        What varies between pairs of neighbours.
    gap : float, default=1.5
        The step between scores that parts outliers from the rest.
    max_outliers : int or None, default=None
        The most rows to flag. By default 5% of the rows.

    Attributes
    ----------
    factors_ : ndarray of shape (n_samples,)
        Those variances. A score is minus the logarithm of one.

    References
    ----------
    Kriegel, Schubert and Zimek (2008), Angle-based outlier detection in high-dimensional data.

    Examples
    --------
    >>> rows = [[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0.5], [5, 5]]
    >>> ABOD(n_neighbors=5).fit_predict(rows).tolist()
    [1, 1, 1, 1, 1, -1]
    """

    _method = "angle"

    n_neighbors: int | Literal["all"] = 50
    _: KW_ONLY
    factor: Literal["weighted", "cosine", "angle"] = "weighted"
    gap: float = 1.5
    max_outliers: int | None = None

    factors_: Floats = field(init=False)

    def _describe(self, detector: Detector) -> None:
        with np.errstate(over="ignore"):  # In tiny units a factor can pass what a float holds.
            self.factors_ = np.exp(-detector.fit.scores)
