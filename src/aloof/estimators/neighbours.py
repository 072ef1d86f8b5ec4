"""The estimators that judge a row by the rows around it."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from aloof.estimators.base import OutlierEstimator, documented


@documented
@dataclass(eq=False, repr=False)
class KNN(OutlierEstimator):
    """Scores a row by its distance to its k-th nearest row, or by an average of the k nearest.

    Parameters
    ----------
    n_neighbors : int, default=20
        The number of nearest rows that a row is judged by.
    aggregate : {'kth', 'mean', 'median'}, default='kth'
        Score by the k-th distance, or by the mean or median of the k.

    References
    ----------
    Ramaswamy, Rastogi and Shim (2000), Efficient algorithms for mining outliers from large
    data sets. The mean: Angiulli and Pizzuti (2002).

    Examples
    --------
    >>> KNN(n_neighbors=1).fit([[0], [1], [2], [3], [50]]).scores_.tolist()
    [1.0, 1.0, 1.0, 1.0, 47.0]
    """

    _method = "knn"
    _takes_matrices = True

    n_neighbors: int = 20
    _: KW_ONLY
    aggregate: Literal["kth", "mean", "median"] = "kth"


@documented
@dataclass(eq=False, repr=False)
class LOF(OutlierEstimator):
    """Scores a row by how much sparser its surroundings are than its neighbours'.

    About 1 is typical, and the default cut is 2. One fit scores both its own rows and new ones.

    Parameters
    ----------
    n_neighbors : int, default=20
        The number of nearest rows that a row is judged by. Rows that tie with the last count too.

    References
    ----------
    Breunig, Kriegel, Ng and Sander (2000), LOF: identifying density-based local outliers.

    Examples
    --------
    >>> LOF(n_neighbors=1).fit_predict([[-3], [-2], [0], [2], [2.5]]).tolist()
    [1, 1, -1, 1, 1]
    """

    _method = "lof"
    _takes_matrices = True

    n_neighbors: int = 20


@documented
@dataclass(eq=False, repr=False)
class COF(OutlierEstimator):
    """Scores a row by how loosely it is chained to its neighbours, against how they are.

    Parameters
    ----------
    n_neighbors : int, default=20
        The number of nearest rows that a row is judged by.

    References
    ----------
    Tang, Chen, Fu and Cheung (2002), Enhancing effectiveness of outlier detections for low
    density patterns.

    Examples
    --------
    >>> COF(n_neighbors=2).fit([[0], [1], [2], [3], [9]]).scores_.round(2).tolist()
    [1.0, 1.0, 1.0, 1.0, 4.33]
    """

    _method = "cof"

    n_neighbors: int = 20


@documented
@dataclass(eq=False, repr=False)
class LoOP(OutlierEstimator):
    """Local outlier probabilities: LOF's idea, on a scale from 0 to 1.

    Parameters
    ----------
    n_neighbors : int, default=20
        The number of nearest rows that a row is judged by.
    extent : float, default=3.0
        The paper's lambda. A larger one lowers every score.

    References
    ----------
    Kriegel, Kröger, Schubert and Zimek (2009), LoOP: local outlier probabilities.

    Examples
    --------
    >>> LoOP(n_neighbors=2).fit([[0], [1], [2], [3], [9]]).scores_.round(2).tolist()
    [0.08, 0.0, 0.0, 0.08, 0.53]
    """

    _method = "loop"
    _takes_matrices = True

    n_neighbors: int = 20
    _: KW_ONLY
    extent: float = 3.0


@documented
@dataclass(eq=False, repr=False)
class INFLO(OutlierEstimator):
    """Scores a row's density against that of its neighbours and its reverse neighbours.

    Parameters
    ----------
    n_neighbors : int, default=20
        The number of nearest rows that a row is judged by.

    References
    ----------
    Jin, Tung, Han and Wang (2006), Ranking outliers using symmetric neighborhood relationship.

    Examples
    --------
    >>> INFLO(n_neighbors=2).fit([[0], [1], [2], [3], [9]]).scores_.round(2).tolist()
    [2.0, 0.67, 0.54, 1.43, 5.25]
    """

    _method = "inflo"

    n_neighbors: int = 20


@documented
@dataclass(eq=False, repr=False)
class LDOF(OutlierEstimator):
    """Scores a row by its distance from its neighbours, over their distance from each other.

    Parameters
    ----------
    n_neighbors : int, default=20
        The number of nearest rows that a row is judged by, at least 2.

    References
    ----------
    Zhang, Hutter and Jin (2009), A new local distance-based outlier detection approach for
    scattered real-world data.

    Examples
    --------
    >>> LDOF(n_neighbors=2).fit([[0], [1], [2], [3], [9]]).scores_.tolist()
    [1.5, 0.5, 0.5, 1.5, 6.5]
    """

    _method = "ldof"

    n_neighbors: int = 20


@documented
@dataclass(eq=False, repr=False)
class DBOutlier(OutlierEstimator):
    """Flags a row that has at most `max_count` rows within `radius`, itself included.

    Parameters
    ----------
    radius : float or None, default=None
        Count the rows within this distance, after scaling. By default it comes from the data,
        and is chosen to suit `top` or `contamination` if one is given.
    fraction : float or None, default=None
        Flag a row if at least this share of the rows is beyond the radius.
    max_count : int or None, default=None
        Instead of `fraction`. By default 20, or a twentieth of a small table.
    buffer : float or None, default=None
        The percentage of the rows that the nested loop holds at a time. By default all.

    References
    ----------
    Knorr and Ng (1998), Algorithms for mining distance-based outliers in large datasets.

    Examples
    --------
    >>> rows = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 1], [4, 1], [9, 9]]
    >>> DBOutlier(radius=2, fraction=0.7).fit(rows).scores_.tolist()
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 1.0]
    """

    _method = "db"

    radius: float | None = None
    _: KW_ONLY
    fraction: float | None = None
    max_count: int | None = None
    buffer: float | None = None
