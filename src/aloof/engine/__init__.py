"""The exact neighbour engine. A method asks an `Index` questions; the planner decides how."""

from aloof.engine.graph import Graph
from aloof.engine.index import Index
from aloof.engine.settings import SearchSettings
from aloof.search.neighbourhoods import Neighbourhoods, Queries, neighbour_distances

__all__ = ["Graph", "Index", "Neighbourhoods", "Queries", "SearchSettings", "neighbour_distances"]
