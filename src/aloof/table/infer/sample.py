"""The rows whose shares and shapes decide roles. Nothing here imports Polars."""

from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Integers

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 2**21, 10_000, 500


class RoleSample(NamedTuple):
    """Some rows of a table. They depend on its shape alone, so they are the same on disk."""

    rows: Integers  # Their positions, rising.
    total: int  # The number of rows in the table.

    @classmethod
    def of(cls, total: int, width: int) -> "RoleSample":
        size = min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)
        if total <= size:
            return cls(np.arange(total), total)
        # At random, since an even spread would never meet two lines of one order.
        return cls(np.sort(np.random.default_rng(0).choice(total, size, replace=False)), total)

    @property
    def share(self) -> float:
        """How much of the table it is."""
        return len(self.rows) / self.total
