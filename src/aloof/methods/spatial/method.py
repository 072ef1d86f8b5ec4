"""Spatial outliers: values that are wrong for their surroundings, on a map or in a graph.

A row starts with its place, which is its coordinates or its node's number; its attributes follow.
`model.places` ties the options to a table's columns, and reads the edges.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.messages import Message
from aloof.methods.base import Fit, Places
from aloof.methods.dataset import (
    Dataset,
    State,
)
from aloof.methods.neighbours.base import UsesNeighbours
from aloof.methods.spatial.globe import degree_columns, unit_vectors
from aloof.methods.spatial.sites import Sites, adjacent_nodes
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import option, require_choice
from aloof.stats.ellipsoid import Ellipsoid

_DEFAULT_NEIGHBORS = 8
_BEYOND_THREE_SIGMAS = math.erfc(3 / math.sqrt(2))


@dataclass(frozen=True)
class Spatial(UsesNeighbours):
    name = "spatial"
    finds = "values that are wrong for their surroundings, on a map or in a network"
    cost = "one neighbour search over the coordinates, or one pass over the edges"
    citation = "Shekhar, Lu and Zhang (2001); medians and several columns: Lu, Chen and Kou (2003)"

    takes_categories = False
    takes_gaps = False
    picture = "surroundings"
    unused_options = ("metric", "p", "weights")
    why_unscored = "it has no neighbour with values"

    coordinates: Sequence[str] | None = option(None, "The columns that say where a row is: X,Y.")
    geographic: bool | None = option(
        None,
        "Whether the coordinates are longitude and latitude in degrees. By default, if their "
        "names say so.",
    )
    # In Python also a frame, an array or a list of pairs.
    edges: str | None = option(None, "A file of neighbours: two columns of IDs, or a .gal file.")
    node: str | None = option(None, "The column that holds the edges' IDs, if it isn't plain.")
    n_neighbors: int = option(_DEFAULT_NEIGHBORS, "The number of nearest places.")
    aggregate: str = option("mean", "Compare a value with its neighbours' mean, or their median.")

    # What `edges` held: the sorted IDs, and each link's source above its target, in order.
    nodes: Sequence[str] = field(default=(), repr=False, compare=False)
    links: Integers | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("aggregate", self.aggregate, ("mean", "median"))
        if (given := self.coordinates) is not None:
            several = isinstance(given, Iterable) and not isinstance(given, str)
            object.__setattr__(self, "coordinates", tuple(map(str, given if several else [given])))
        if (self.edges is None) == (not self.coordinates):
            raise AloofError(
                "no-places",
                "spatial must know which rows are neighbours. Give either `coordinates`, as in "
                "X,Y, or `edges`, a file of pairs of IDs.",
            )
        if self.geographic not in (None, True, False):
            raise AloofError(
                "bad-option-value",
                "`geographic` must be True or False, not {value!r}.",
                value=self.geographic,
            )
        if self.coordinates and self.node is not None:
            raise AloofError(
                "node-without-edges",
                "`node` goes with `edges`, and not with `coordinates`. Leave it out.",
            )
        if not self.coordinates and (self.geographic or self.n_neighbors != _DEFAULT_NEIGHBORS):
            raise AloofError(
                "unused-with-edges",
                "`edges` says who the neighbours are. Omit `n_neighbors` and `geographic`.",
            )
        if self.links is not None and ((self.links < 0) | (self.links >= len(self.nodes))).any():
            raise ValueError("its edges name nodes that it does not have")

    def saved_options(self) -> dict[str, Any]:
        return super().saved_options() | {"nodes": self.nodes, "links": self.links}

    @classmethod
    def from_saved(cls, options: dict[str, Any]) -> Self:
        own = {name: value for name, value in options.items() if name not in ("nodes", "links")}
        return cls(**own, nodes=options["nodes"], links=options["links"])

    def for_size(self, rows: int, given: frozenset[str]) -> Self:
        return self

    @property
    def places(self) -> Places:
        degrees = self.degrees if len(self.coordinates or ()) > 1 else None
        return Places(self.coordinates, degrees, self.edges, self.node, self.nodes)

    def why_no_refit(self, state: State) -> Message | None:
        if self.coordinates:
            return None
        return Message("one-row-a-node", "has one row at each node of its `edges`")

    def at_places(self, places: Places, links: Integers | None = None) -> Self:
        coordinates, _, edges, node, nodes = places
        return replace(
            self, coordinates=coordinates, edges=edges, node=node, nodes=nodes, links=links
        )

    @property
    def place_columns(self) -> tuple[str, ...]:
        return tuple(self.coordinates or [str(self.node)])

    @property
    def degrees(self) -> tuple[int, int] | None:
        """Which coordinate is the longitude and which the latitude, if they are that."""
        if self.geographic and len(self.place_columns) != 2:
            raise AloofError(
                "geographic-needs-two",
                "`geographic` needs two coordinates: longitude, then latitude.",
            )
        return degree_columns(self.place_columns, self.geographic)

    def fit(self, data: Dataset[Any]) -> Fit[Any]:
        index = data.index()
        details: dict[str, Any] = {"n_neighbors": None}
        sites, places = index.remember(self, _sites_of)
        if places is not None:
            details = {"n_neighbors": self.usable_neighbors(len(index.rows))}
        expected = self._expect(index, details["n_neighbors"], None)
        differences = sites.values - expected
        alone = np.isnan(expected[:, 0])
        if alone.all():
            raise AloofError(
                "no-usable-edge",
                "No edge joins two rows that have values. Check the edges and gaps.",
            )
        ellipsoid = Ellipsoid.around(differences[~alone] if alone.any() else differences)
        scores = np.empty(len(differences))
        scores[sites.order] = _lengths(ellipsoid, differences, index)
        state = {"ellipsoid": tuple(ellipsoid), **details}
        if places is not None:
            details |= {"geographic": self.degrees is not None, **places.details}
            details["distinct_places"] = details.pop("distinct_rows")
        return Fit(scores, _three_sigmas(ellipsoid.rank), state, details)

    def fits(self, index: Index, state: State) -> bool:
        return Ellipsoid(*state["ellipsoid"]).fits(index.rows.shape[1] - len(self.place_columns))

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        expected = self._expect(index, state["n_neighbors"], rows)
        differences = rows[:, len(self.place_columns) :] - expected
        return _lengths(Ellipsoid(*state["ellipsoid"]), differences, index)

    def held_to(
        self, index: Index, state: State, rows: Floats, itself: Integers, most: int
    ) -> Integers:
        sites, places = index.remember(self, _sites_of)
        found = np.full((len(rows), most), -1)

        def keep(batch: Neighbourhoods) -> None:
            sites.list_rows(batch, itself, found)

        if places is None:
            assert self.links is not None, "model.places reads the edges before a fit"
            keep(adjacent_nodes(self.links, np.diff(sites.starts), rows[:, 0].astype(np.int64)))
        else:
            queries = places.new_queries(self.points(rows, index))
            places.nearest(state["n_neighbors"], queries).visit(keep)
        return found

    def points(self, rows: Floats, index: Index) -> Floats:
        if self.degrees is None:
            return np.ascontiguousarray(rows[:, : len(self.place_columns)])
        return unit_vectors(rows[:, self.degrees[0]], rows[:, self.degrees[1]], index.workers)

    def _expect(self, index: Index, n_neighbors: int, rows: Floats | None) -> Floats:
        """The neighbours' mean or median: for new rows, or for the fitted ones in site order."""
        sites, places = index.remember(self, _sites_of)
        expected = np.empty((len(sites.values if rows is None else rows), sites.values.shape[1]))
        median = self.aggregate == "median"
        if places is not None:
            queries = None if rows is None else places.new_queries(self.points(rows, index))
            graph = places.nearest(n_neighbors, queries)
            graph.visit(lambda batch: sites.expect(batch, median, expected))
        else:
            assert self.links is not None, "model.places reads the edges before a fit"
            nodes = None if rows is None else rows[:, 0].astype(np.int64)
            sites.expect(adjacent_nodes(self.links, np.diff(sites.starts), nodes), median, expected)
        return expected


def _sites_of(index: Index, method: Spatial) -> tuple[Sites, Index | None]:
    """The fitted rows by site, and an index of their coordinates if they have any."""
    values, places = index.rows[:, len(method.place_columns) :], None
    if method.coordinates:
        points = method.points(index.rows, index)
        places = Index(points, Metric.minkowski(points.shape[1]), index.settings)
        sites, counts = places.inverse, places.copies
    else:
        sites = index.rows[:, 0].astype(np.int64)
        counts = np.bincount(sites, minlength=len(method.nodes))
    return Sites.sort(sites, counts, values), places


def _lengths(ellipsoid: Ellipsoid, differences: Floats, index: Index) -> Floats:
    lengths = ellipsoid.distances(differences, index.workers)
    lengths[np.isnan(differences[:, 0])] = np.nan
    return lengths


def _three_sigmas(rank: int) -> float:
    """The distance that normal rows of so many columns pass as seldom as one passes 3 sigmas."""
    if rank <= 1:
        return 3.0
    from scipy.special import chdtri

    return math.sqrt(chdtri(rank, _BEYOND_THREE_SIGMAS))
