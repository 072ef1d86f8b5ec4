"""The estimator for density peaks, which also clusters."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from aloof.estimators.base import OutlierEstimator
from aloof.model.detector import Detector
from aloof.runtime.arrays import Integers


class DensityPeaks(OutlierEstimator, method="peaks"):
    """Clusters the rows, and flags those that no chain of ordinary hops joins to a centre.

    Besides the common fitted attributes it has:

    - `clusters_`: each row's cluster, numbered from 0 by the falling density of the centres.
    - `centers_`: the row number of each cluster's centre.
    - `rho_` and `delta_`: each row's density, and its distance to the nearest denser row.
    - `cutoff_`: the radius of the density.

    >>> rows = [[x] for x in (*range(20), 26, *range(500, 700, 10))]
    >>> peaks = DensityPeaks(fraction=0.2).fit(rows)
    >>> peaks.clusters_[[0, -1]].tolist(), peaks.is_outlier_.nonzero()[0].tolist()
    ([0, 1], [20])
    """

    def _describe(self, detector: Detector) -> None:
        state, index = detector.fit.state, detector.index
        self.clusters_ = state["clusters"][index.inverse]
        self.centers_ = index.first_rows[state["centres"]]
        self.rho_, self.delta_ = state["rho"][index.inverse], state["delta"][index.inverse]
        self.cutoff_ = state["cutoff"]

    def predict_cluster(self, X: Any) -> Integers:
        """The cluster of each row's nearest fitted row."""
        check_is_fitted(self)
        return self.detector_.describe(self._validate(X, fitting=False))["cluster"]
