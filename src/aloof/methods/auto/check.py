"""The interface of a check: one kind of fault, learned from a sample and judged row by row.

Checks see one float64 matrix with a column for each of `CheckContext.columns`: numbers, codes of
categories, days since 1970 or hours since midnight. NaN is an empty cell, and infinity is one that
cannot be read. A check picks the columns that it understands by their roles.

A row's score depends on no other row of its batch, so a table can be scored in any pieces, in any
order and on any machine, with the same answers.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from aloof.methods import dataset
from aloof.methods.auto.groups import Groups
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo, Diagnosis
from aloof.runtime.arrays import Flags, Floats

# All checks score on one scale: from 0 up to this at the cut, and more for a worse fault, growing
# with the logarithm of its size.
THRESHOLD = 1.0


def softplus(values: Floats) -> Floats:
    """Near 0 for values far below 0, near the value itself far above, and never level."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


@dataclass(frozen=True)
class CheckContext(dataset.Context):
    """What a check knows besides the values."""

    groups: Groups | None = None  # with `by`, what is usual in each group

    @classmethod
    def of(cls, context: dataset.Context, groups: Groups | None) -> Self:
        return replace(cls(**vars(context)), groups=groups)


class Check(ABC):
    kind: ClassVar[str]

    @classmethod
    @abstractmethod
    def learn(cls, sample: Floats, context: CheckContext) -> Self | None:
        """None if the sample gives it nothing to look for."""

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """One finite score for each row. It is called from several threads, on pieces."""

    @abstractmethod
    def diagnose(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[Diagnosis]:
        """What is wrong with each row. A later table's `columns` may have further levels."""

    def without_faults(self, rows: Floats) -> Floats:
        """The rows with the cells that this check condemns made empty, and not changed in place.

        Later checks get these, so they neither learn from a fault nor report it again.
        """
        return rows

    def misfit(self, rows: Floats) -> Floats:
        """How ill each row's cells fit each other, as the logarithm of odds, if it can tell."""
        return np.zeros(len(rows))

    def mended(self, rows: Floats) -> Floats:
        """Flagged rows with what it expects in place of the likeliest wrong cell, if that is only
        a prediction."""
        return rows

    def refutes(self, rows: Floats, mended: Floats) -> Flags:
        """Which rows are ordinary as they stand, and would be odd if they were so mended."""
        return np.zeros(len(rows), bool)

    def consulting(self, others: Sequence["Check"]) -> Self:
        """The check with the other ones to help it choose the cell to blame."""
        return self

    def for_later_table(self, columns: Sequence[ColumnInfo]) -> Self:
        """The check for rows that were not fitted, whose `columns` may have further levels."""
        return self

    @abstractmethod
    def to_state(self) -> State:
        """Arrays and JSON values, under keys that are spelled out: they are the saved format."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, context: CheckContext) -> Self:
        """Raises ValueError if the arrays do not fit each other. Kernels do not check bounds."""
