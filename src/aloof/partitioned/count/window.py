"""A box of the grid around most rows, in which a plain array can hold a number for each cell."""

from dataclasses import dataclass

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.grid.grid import Grid, place_in_window, window_for
from aloof.partitioned.backends import Inbox
from aloof.partitioned.pages import read_page
from aloof.runtime.arrays import Floats, Integers

_LARGEST = 2**28


@dataclass(frozen=True, eq=False)
class Window:
    metric: Metric
    grid: Grid
    corner: Floats
    shape: Floats

    @classmethod
    def around(cls, sample: Floats, metric: Metric, grid: Grid, most_cells: float) -> "Window":
        """It has no cells at all if even the bulk of the sample would take too many."""
        return cls(metric, grid, *window_for(grid, sample, int(min(most_cells, _LARGEST)) + 1))

    @property
    def size(self) -> int:
        """Also the place of the *stragglers*, which are the rows outside."""
        return int(self.shape.prod())

    def places_of(self, rows: Floats) -> tuple[Floats, Integers]:
        """The rows as the engine compares them, and their places."""
        rows = np.ascontiguousarray(self.metric.place(rows))
        places = np.zeros(len(rows), np.int32)
        if self.size:
            grid = Grid(*(part.copy() for part in self.grid))  # writable, even off the wire
            place_in_window(grid, self.corner.copy(), self.shape.copy(), rows, self.size, places)
        return rows, places

    def read(self, page: Inbox) -> tuple[Floats, Integers]:
        return self.places_of(read_page(page))

    def occupied(self, places: Integers) -> tuple[Integers, Integers]:
        """The distinct places inside, and the rows at each."""
        places = np.sort(places)
        places = places[: np.searchsorted(places, np.int32(self.size))]
        starts = np.flatnonzero(np.diff(places, prepend=np.int32(-1)) != 0)
        return places[starts], np.diff(starts, append=len(places))
