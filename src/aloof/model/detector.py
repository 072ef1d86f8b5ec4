"""A method fitted to an array of rows. Estimators hold one, and a model holds one per group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aloof.engine import Index, SearchSettings
from aloof.errors import AloofError
from aloof.methods.base import Fit, Learned, Method
from aloof.methods.dataset import Context, Dataset, PerRow, Scorer
from aloof.methods.in_memory import InMemory
from aloof.runtime.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Detector:
    method: Method
    context: Context
    index: Index
    fit: Fit[Floats]  # with a score for each row of the index
    details: dict[str, Any]  # the search's and the method's
    # A saved fit may come from another version or processor, whose last bits differ.
    is_fitted_here: bool = False
    is_sample: bool = False  # whether the index has only some normal rows, for reasons

    @classmethod
    def train(cls, method: Method, index: Index) -> "Detector":
        """Fit `method` to bare numbers, which must not change afterwards."""
        data = InMemory.of(index)
        fit = method.fit(data)
        details = data.details | fit.details
        return cls(method, data.context, data.index(), fit, details, is_fitted_here=True)

    @cached_property
    def learned(self) -> Learned:
        return Learned(self.fit.state, self.fit.threshold, self.fit.details)

    @property
    def can_score(self) -> bool:
        return not self.is_sample or self.method.row_wise is not None

    def with_search(self, search: SearchSettings) -> "Detector":
        if search == self.context.search:
            return self
        index = Index(self.index.rows, self.index.metric, search)
        return replace(self, context=replace(self.context, search=search), index=index)

    def judge(self, data: Dataset[PerRow]) -> Fit[PerRow]:
        """Score a later table."""
        if (row_wise := self.method.row_wise) and not self._looks_rows_up:
            return row_wise.judge(data, self.learned)
        return Fit(data.score_rows(partial(_scorer, self)), self.fit.threshold)

    def score(self, rows: Floats) -> Floats:
        """A row equal to a fitted row gets its fitted score; any other is scored as new."""
        if not self._looks_rows_up:
            return self._score_as_new(rows)
        distinct_rows = self.index.find(rows)
        new = distinct_rows < 0
        new_count = np.count_nonzero(new)
        if new_count == len(rows):
            return self._score_as_new(rows)
        scores = self._distinct_row_scores[distinct_rows]
        if new_count:
            scores[new] = self._score_as_new(rows[new])
        return scores

    def describe(self, rows: Floats) -> dict[str, NDArray[Any]]:
        """The method's further output, such as clusters, for the rows of a later table."""
        return self.method.describe(self.index, self.fit.state, rows)

    @property
    def _looks_rows_up(self) -> bool:
        return not (self.method.row_wise and (self.is_fitted_here or self.is_sample))

    def _score_as_new(self, rows: Floats) -> Floats:
        if row_wise := self.method.row_wise:
            return self.learned.scorer(row_wise, self.context)(rows)
        return self.method.score(self.index, self.fit.state, rows)

    @cached_property
    def _distinct_row_scores(self) -> Floats:
        scores = np.empty(len(self.index.distinct_rows))
        scores[self.index.inverse] = self.fit.scores
        return scores


def _scorer(detector: Detector, context: Context) -> Scorer:
    return detector.with_search(context.search).score


def require_two_rows(count: int) -> None:
    if count < 2:
        raise AloofError(
            "too-few-rows",
            "Finding outliers takes at least two usable rows, and there is {found}.",
            found="only one sample" if count else "none",
        )


def first_cell(cells: Flags, names: Sequence[str] = ()) -> tuple[int, str]:
    """The row of the first true cell, and what to call its column."""
    row, column = divmod(int(cells.argmax()), cells.shape[1])
    return row, repr(str(names[column])) if len(names) else str(column)
