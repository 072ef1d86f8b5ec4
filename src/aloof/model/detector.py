"""A method fitted to an array of rows. Estimators hold one, and a model holds one per group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.methods.base import Fit, Method
from aloof.runtime.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Detector:
    method: Method
    index: Index
    fit: Fit
    details: dict[str, Any]  # the search's and the method's
    # A saved fit may come from another version or processor, whose last bits differ.
    is_fitted_here: bool = False

    @classmethod
    def train(
        cls, method: Method, rows: Floats, metric: Metric, search: SearchSettings
    ) -> "Detector":
        """Fit `method` to C-contiguous float64 rows, which must not change afterwards."""
        index = Index(rows, metric, search)
        fit = method.fit(index)
        return cls(method, index, fit, {**index.details, **fit.details}, is_fitted_here=True)

    def score(self, rows: Floats) -> Floats:
        """A row equal to a fitted row gets its fitted score; any other is scored as new."""
        if self.method.scores_any_row and self.is_fitted_here:
            return self.method.score(self.index, self.fit.state, rows)
        distinct_rows = self.index.find(rows)
        new = distinct_rows < 0
        new_count = np.count_nonzero(new)
        if new_count == len(rows):
            return self.method.score(self.index, self.fit.state, rows)
        scores = self._distinct_row_scores[distinct_rows]
        if new_count:
            scores[new] = self.method.score(self.index, self.fit.state, rows[new])
        return scores

    def describe(self, rows: Floats) -> dict[str, NDArray[Any]]:
        """The method's further output, such as clusters, for the rows of a later table."""
        return self.method.describe(self.index, self.fit.state, rows)

    @cached_property
    def _distinct_row_scores(self) -> Floats:
        scores = np.empty(len(self.index.distinct_rows))
        scores[self.index.inverse] = self.fit.scores
        return scores


def require_two_rows(count: int) -> None:
    if count < 2:
        found = "only one sample" if count else "none"
        raise AloofError(f"Finding outliers takes at least two usable rows, and there is {found}.")


def first_cell(cells: Flags, names: Sequence[str] = ()) -> tuple[int, str]:
    """The row of the first true cell, and what to call its column."""
    row, column = divmod(int(cells.argmax()), cells.shape[1])
    return row, repr(str(names[column])) if len(names) else str(column)
