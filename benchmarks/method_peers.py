"""What a user would run in place of each method. As a script, it does so on a CSV file:

python benchmarks/method_peers.py METHOD FILE [MAX_COUNT RADIUS]

Each peer imports only what it needs, since a script pays for that.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

Scorer = Callable[[np.ndarray], np.ndarray]


def _threads(rows: np.ndarray) -> int:
    return -1 if len(rows) > 1000 else 1


def isolation_forest(rows: np.ndarray) -> Scorer:
    from pyod.models.iforest import IForest

    return IForest().fit(rows).decision_function


def z_scores(rows: np.ndarray) -> Scorer:
    from scipy import stats

    np.abs(stats.zscore(rows)).max(axis=1)
    centre, sigma = rows.mean(axis=0), rows.std(axis=0)
    return lambda new: np.abs((new - centre) / sigma).max(axis=1)


def kd_tree(rows: np.ndarray, count: float = 20, radius: float = np.inf) -> Scorer:
    from scipy.spatial import cKDTree

    tree = cKDTree(rows, balanced_tree=False)
    search = partial(tree.query, k=[int(count) + 1], distance_upper_bound=radius)
    search(rows, workers=_threads(rows))
    return lambda new: search(new, workers=_threads(new))


def robust_covariance(rows: np.ndarray) -> Scorer:
    from sklearn.covariance import MinCovDet

    return MinCovDet(random_state=0).fit(rows).mahalanobis


def local_outlier_factor(rows: np.ndarray, count: int = 20) -> Scorer:
    from sklearn.neighbors import LocalOutlierFactor

    peer = LocalOutlierFactor(count, novelty=True, n_jobs=_threads(rows)).fit(rows)

    def score(new: np.ndarray) -> np.ndarray:
        peer.n_jobs = _threads(new)
        return peer.score_samples(new)

    return score


_OWN_PEERS: dict[str, Callable[..., Scorer] | None] = {
    "auto": isolation_forest,
    "zscore": z_scores,
    "knn": kd_tree,
    "db": kd_tree,
    "mahalanobis": robust_covariance,
    "angle": partial(local_outlier_factor, count=50),
    "esd": None,
    "deviation": None,
}


def peer_of(method: str) -> Callable[..., Scorer] | None:
    """scikit-learn's LOF stands in for the methods that have no peer that is nearly as fast."""
    return _OWN_PEERS.get(method, local_outlier_factor)


if __name__ == "__main__":
    import pandas as pd

    method, path, *settings = sys.argv[1:]
    if peer := peer_of(method):
        peer(pd.read_csv(path).to_numpy(), *map(float, settings))
