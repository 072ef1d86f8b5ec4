"""`top_outliers`: the rows farthest from their k-th neighbour, by a pruned search."""

from typing import TYPE_CHECKING, Any

from aloof.engine.settings import SearchSettings
from aloof.methods.neighbours.top import Farthest
from aloof.model.distance import DistanceOptions
from aloof.model.fit import fit_data
from aloof.model.options import Recipe, RowOptions
from aloof.model.result import Result
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import option_names, pick, refuse_unknown, require_choice
from aloof.stats.thresholds import Cut
from aloof.table import TableOptions

if TYPE_CHECKING:
    from aloof.model.paged_result import PagedResult

TOP_OPTIONS = (Farthest, DistanceOptions, RowOptions, TableOptions, SearchSettings, StorageOptions)


def top_outliers(
    data: Any, n: int = 10, n_neighbors: int = 20, **options: Any
) -> tuple[Integers, Floats]:
    """The `n` rows farthest from their `n_neighbors`-th nearest row, and those distances.

    The answer is exactly that of `knn`, farthest first, but most rows are dismissed after a few
    comparisons. An array is taken as it is, like an estimator's; a table with named columns is
    prepared as `detect` would. `options` are `knn`'s, without the cuts.

    >>> rows, distances = top_outliers([[0], [1], [2], [7], [50]], n=2, n_neighbors=1)
    >>> rows.tolist(), distances.tolist()
    ([4, 3], [43.0, 5.0])
    """
    result = find_top(data, n=n, n_neighbors=n_neighbors, **options)
    rows = result.top_rows()
    return rows, result.scores_of(rows)


def find_top(data: Any, **options: Any) -> "Result | PagedResult":
    """The same as a result, in which all other rows score 0."""
    refuse_unknown(options, option_names(*TOP_OPTIONS))
    method, search = pick(Farthest, options), pick(SearchSettings, options)
    require_choice("For this search, algorithm", search.algorithm, method.algorithms)
    return fit_data(data, Recipe(method, pick(DistanceOptions, options), Cut(), search), options)
