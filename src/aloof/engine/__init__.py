"""The exact neighbour engine. A method asks an `Index` questions; the planner decides how.

`scanned` has the indexes of sparse rows and of given distances, which answer those of `interface`.
"""

from aloof.engine.index import Index
from aloof.engine.queries.graph import Graph
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries, neighbour_distances
from aloof.engine.settings import SearchSettings

__all__ = ["Graph", "Index", "Neighbourhoods", "Queries", "SearchSettings", "neighbour_distances"]
