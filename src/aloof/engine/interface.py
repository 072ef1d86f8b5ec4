"""The part of an index that `knn`, `lof`, `loop` and the public search rely on."""

from typing import Any, Protocol

from aloof.engine.distance import Metric
from aloof.engine.queries.graph import Graph
from aloof.engine.search.neighbourhoods import Queries
from aloof.engine.settings import SearchSettings
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers


class NeighbourIndex(Protocol):
    """`Index` implements it for arrays, and documents it. `scanned` has the other two."""

    metric: Metric
    settings: SearchSettings
    workers: Workers
    details: dict[str, Any]

    @property
    def rows(self) -> Any: ...

    @property
    def distinct_rows(self) -> Any: ...

    @property
    def copies(self) -> Integers: ...

    @property
    def inverse(self) -> Integers: ...

    def find(self, rows: Any) -> Integers: ...

    def new_queries(self, rows: Any) -> Queries: ...

    def nearest(self, count: int, queries: Queries | None = None, keep: bool = False) -> Graph: ...

    def kth_distances(self, count: int, queries: Queries | None = None) -> Floats: ...

    def within(self, radius: float, queries: Queries | None = None) -> Graph: ...
