"""The estimator for density peaks, which also clusters."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from aloof.estimators.base import OutlierEstimator, documented
from aloof.model.detector import Detector
from aloof.runtime.arrays import Floats, Integers


@documented
@dataclass(eq=False, repr=False)
class DensityPeaks(OutlierEstimator):
    """Clusters the rows, and flags those that no chain of ordinary hops joins to a centre.

    Parameters
    ----------
    fraction : float, default=0.02
        The share of pairs of rows that are within the cutoff.
    cutoff : float or None, default=None
        The radius of a row's density, in place of `fraction`.
    sigmas : float, default=3.0
        How many sigmas above its cluster's mean a hop may be.
    n_clusters : int or None, default=None
        Take this many centres, instead of finding them.
    centers : list of int or None, default=None
        Take these rows as centres, counting from 0.
    min_cluster_size : int or None, default=None
        The fewest rows that make a cluster. By default the root of the rows, at least 12.
    density : {'count', 'gaussian'}, default='count'
        Count the rows within the cutoff, or use a Gaussian kernel.

    Attributes
    ----------
    clusters_ : ndarray of shape (n_samples,)
        Each row's cluster, numbered from 0 by the falling density of the centres.
    centers_ : ndarray of shape (n_clusters,)
        The row number of each cluster's centre.
    rho_ : ndarray of shape (n_samples,)
        Each row's density.
    delta_ : ndarray of shape (n_samples,)
        Each row's distance to the nearest denser row.
    cutoff_ : float
        The radius of the density.

    References
    ----------
    Rodriguez and Laio (2014), Clustering by fast search and find of density peaks.

    Examples
    --------
    >>> rows = [[x] for x in (*range(20), 26, *range(500, 700, 10))]
    >>> peaks = DensityPeaks(fraction=0.2).fit(rows)
    >>> peaks.clusters_[[0, -1]].tolist(), peaks.is_outlier_.nonzero()[0].tolist()
    ([0, 1], [20])
    """

    _method = "peaks"

    fraction: float = 0.02
    _: KW_ONLY
    cutoff: float | None = None
    sigmas: float = 3.0
    n_clusters: int | None = None
    centers: Sequence[int] | None = None
    min_cluster_size: int | None = None
    density: Literal["count", "gaussian"] = "count"

    clusters_: Integers = field(init=False)
    centers_: Integers = field(init=False)
    rho_: Floats = field(init=False)
    delta_: Floats = field(init=False)
    cutoff_: float = field(init=False)

    def _describe(self, detector: Detector) -> None:
        state, index = detector.fit.state, detector.index
        self.clusters_ = state["clusters"][index.inverse]
        self.centers_ = index.first_rows[state["centres"]]
        self.rho_, self.delta_ = state["rho"][index.inverse], state["delta"][index.inverse]
        self.cutoff_ = state["cutoff"]

    def predict_cluster(self, X: Any) -> Integers:
        """The cluster of each row's nearest fitted row."""
        rows = self._new_rows(X)
        return self.detector_.describe(rows)["cluster"]
