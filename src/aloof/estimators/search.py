"""The exact search itself, as drop-ins for scikit-learn's classes."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from aloof.engine import Index, Queries, SearchSettings
from aloof.engine.row_lists import RowLister, RowLists
from aloof.errors import AloofError
from aloof.estimators.inputs import CheckedEstimator
from aloof.estimators.matrices import index_for, suited_to
from aloof.estimators.sklearn_bases import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from aloof.model.choices import DeviceName, MetricName
from aloof.model.distance import DistanceOptions
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import require_choice, require_count

Mode: TypeAlias = Literal["connectivity", "distance"]
Algorithm: TypeAlias = Literal["auto", "tree", "dense", "kd_tree", "ball_tree", "brute"]
Lists: TypeAlias = NDArray[np.object_]  # an array for each query

_THEIR_ALGORITHMS = {"kd_tree": "tree", "ball_tree": "tree", "brute": "dense"}


class _Fitted:
    """What `fit` sets. It is declared here, since a dataclass would take it for parameters."""

    n_samples_fit_: int
    effective_metric_: str
    effective_metric_params_: dict[str, Any]
    details_: dict[str, Any]


@dataclass(eq=False, repr=False)
class _Search(_Fitted, CheckedEstimator):
    _takes_matrices = True

    n_neighbors: int = 5
    _: KW_ONLY
    algorithm: Algorithm = "auto"
    metric: MetricName = "minkowski"
    p: float | None = 2
    threads: int | None = None
    device: DeviceName = "cpu"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows of `X` for searching. `y` is ignored."""
        self.__dict__.pop("_lister", None)
        if self.n_neighbors is not None:
            require_count("n_neighbors", self.n_neighbors)
        require_choice("algorithm", self.algorithm, ("auto", "tree", "dense", *_THEIR_ALGORITHMS))
        # As in scikit-learn, `p` means nothing to a metric that has its own.
        distance = DistanceOptions(self.metric, None, "none")
        if distance.metric == "minkowski":
            distance = DistanceOptions("minkowski", self.p, "none")
        rows = self._validate(X, fitting=True)
        algorithm = _THEIR_ALGORITHMS.get(self.algorithm, self.algorithm)
        if self.algorithm == "brute" and not isinstance(rows, np.ndarray):
            algorithm = "auto"  # which is what such rows get
        search = SearchSettings(algorithm, self.threads, self.device)
        index = index_for(rows, distance, self._column_names, search)
        self._lister = RowLister(index)

        names: dict[Any, str] = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
        self.effective_metric_ = names.get(distance.p, self.metric)
        is_minkowski = self.effective_metric_ == "minkowski"
        self.effective_metric_params_ = {"p": self.p} if is_minkowski else {}
        self.n_samples_fit_, self.details_ = len(rows), index.details
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_lister" in vars(self)

    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: Literal[True] = True
    ) -> tuple[Floats, Integers]: ...

    @overload
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, *, return_distance: Literal[False]
    ) -> Integers: ...

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest fitted rows, nearest first, and their numbers.

        Without `X` the rows are the fitted ones, and none is its own neighbour.
        """
        starts, rows, distances = self._nearest(X, n_neighbors)
        rows = rows.reshape(len(starts) - 1, -1)
        return (distances.reshape(rows.shape), rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: Mode = "connectivity"
    ) -> Any:
        """The same as a sparse matrix, of ones or of distances."""
        require_choice("mode", mode, ("connectivity", "distance"))
        return self._graph(self._nearest(X, n_neighbors), mode)

    def _nearest(self, X: Any, n_neighbors: int | None) -> RowLists:
        queries = self._queries(X)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        require_count("n_neighbors", count)
        if count > (most := self.n_samples_fit_ - (X is None)):
            raise AloofError(
                "too-many-neighbours",
                "`n_neighbors` is {count:,}, but with n_samples_fit = {rows}, a row has only "
                "{most:,} neighbours. Lower it.",
                count=count,
                rows=self.n_samples_fit_,
                most=most,
            )
        return self._lister.nearest(int(count), queries, X is not None and queries is None)

    def _queries(self, X: Any) -> Queries | None:
        """None for the fitted rows, where each pair is measured once and copies are merged."""
        if "_lister" not in self.__dict__:
            check_is_fitted(self)
        if X is None:
            return None
        index = self._lister.index
        rows: Any = suited_to(index, self._validate(X, fitting=False))
        if isinstance(index, Index) and np.array_equal(rows, index.rows):
            return None
        return index.new_queries(rows)

    def _graph(self, lists: RowLists, mode: Mode) -> Any:
        values = lists.distances if mode == "distance" else np.ones(len(lists.rows))
        is_array = get_config().get("sparse_interface") == "sparray"
        kind = sparse.csr_array if is_array else sparse.csr_matrix
        shape = len(lists.starts) - 1, self.n_samples_fit_
        return kind((values, lists.rows, lists.starts), shape=shape)


@dataclass(eq=False, repr=False)
class NearestNeighbors(_Search):
    """Finds the nearest rows, or those within a radius, exactly as float64 brute force would.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that `kneighbors` lists, unless it is told.
    radius : float, default=1.0
        The distance out to which `radius_neighbors` lists them, unless it is told.
    algorithm : {'auto', 'tree', 'dense'}, default='auto'
        It changes the time, never the answer. scikit-learn's names are accepted too.
    metric : str, default='minkowski'
        Or manhattan, euclidean, chebyshev, cosine, haversine, mahalanobis or precomputed.
    p : float, default=2
        The order of a Minkowski distance, at least 1.
    threads : int or None, default=None
        By default, one for each core.
    device : {'cpu', 'cuda'}, default='cpu'
        Where to compare rows.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The shape of the fitted rows.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if `X` had any.
    effective_metric_ : str
        The metric, under its own name if `p` gives it one.
    effective_metric_params_ : dict
        `p`, if it does not.
    details_ : dict
        The algorithm of the first search, and why it was chosen.

    References
    ----------
    docs/internals/engine.md describes the search, and why it is exact.

    Examples
    --------
    >>> distances, rows = NearestNeighbors(2).fit([[0], [1], [3], [7]]).kneighbors([[2.5]])
    >>> distances.tolist(), rows.tolist()
    ([[0.5, 1.5]], [[2, 1]])
    """

    _: KW_ONLY
    radius: float = 1.0

    @overload
    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: Literal[True] = True,
        sort_results: bool = False,
    ) -> tuple[Lists, Lists]: ...

    @overload
    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        *,
        return_distance: Literal[False],
        sort_results: bool = False,
    ) -> Lists: ...

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances to the fitted rows within `radius` of each row, and their numbers.

        The edge is included. They are always nearest first, whatever `sort_results` is.
        """
        starts, rows, distances = self._within(X, radius)
        numbers = _split(rows, starts)
        return (_split(distances, starts), numbers) if return_distance else numbers

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: Mode = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """The same as a sparse matrix, of ones or of distances."""
        require_choice("mode", mode, ("connectivity", "distance"))
        return self._graph(self._within(X, radius), mode)

    def _within(self, X: Any, radius: float | None) -> RowLists:
        queries, radius = self._queries(X), self.radius if radius is None else radius
        if not isinstance(radius, Real) or not radius >= 0:
            raise AloofError(
                "bad-option-value",
                "`radius` must be a number of at least 0, not {value!r}.",
                value=radius,
            )
        return self._lister.within(radius, queries, X is not None and queries is None)


@dataclass(eq=False, repr=False)
class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Search):
    """Turns rows into a sparse graph of their nearest fitted rows, for `metric="precomputed"`.

    Parameters
    ----------
    mode : {'distance', 'connectivity'}, default='distance'
        Whether the graph holds distances or ones.
    n_neighbors : int, default=5
        A fitted row is its own neighbour, so a graph of distances holds one more than this.
    algorithm, metric, p, threads, device
        As for `NearestNeighbors`.

    Attributes
    ----------
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, details_
        As for `NearestNeighbors`.

    References
    ----------
    docs/internals/engine.md describes the search, and why it is exact.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [3]]).toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]
    """

    _: KW_ONLY
    mode: Mode = "distance"

    def transform(self, X: Any) -> Any:
        """A sparse matrix with a line for each row of `X`, and a column for each fitted row."""
        require_count("n_neighbors", self.n_neighbors)
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform` for the same rows."""
        return self.fit(X).transform(X)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


def _split(entries: NDArray[Any], starts: Integers) -> Lists:
    parts = (entries[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(parts, object, len(starts) - 1)
