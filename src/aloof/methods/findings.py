"""What a method can say is wrong, beyond a score: with one row, or with a stretch of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from aloof.runtime.arrays import Floats, Integers

TABLE_KINDS = ("unreadable", "batch", "rule", "typo", "value", "duplicate", "row")
SERIES_KINDS = ("spike", "stuck", "shift", "shape", "missing", "shared")
KINDS = (*TABLE_KINDS, *SERIES_KINDS, "drift")


class ColumnInfo(Protocol):
    """What a method may know of a column besides its values. `table.Column` is one."""

    @property
    def name(self) -> str: ...

    @property
    def role(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def levels(self) -> tuple[str, ...]: ...

    @property
    def names_files(self) -> bool: ...

    def show(self, value: float) -> str:
        """A value as the file would spell it."""


class Blame(NamedTuple):
    """A cell that is held to be wrong. Values are as the matrix has them; NaN is not known."""

    column: int  # its place in the matrix
    expected: float
    low: float = np.nan
    high: float = np.nan
    strength: float = np.nan  # about how many standard deviations it is off


class Diagnosis(NamedTuple):
    """What is wrong with one row."""

    kind: str
    reason: str  # the line that `outlier_reason` holds
    blamed: Sequence[Blame] = ()  # the likeliest first
    # What it has in common with other rows, as a sentence without a count. The flagged rows that
    # have the same kind and problem are one finding. None makes the row a finding of its own.
    problem: str | None = None
    or_else: int | None = None  # the place of a column that would explain the row about as well


@dataclass(frozen=True)
class Event:
    """A finding that no row shows on its own, such as a stuck sensor or a week without readings."""

    kind: str
    text: str
    score: float  # on the scale of the rows' scores
    column: int | None = None  # its place in the matrix
    rows: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    expected: Floats | None = None  # for each of the rows, what the column should have held
    originals: Integers | None = None  # for each of the rows, the one that it is a copy of
    group: str | None = None
    series: int | None = None  # its number in `Fit.series`, by which it gets its `group`
    start: str | None = None  # in ISO 8601, or a number if time is a column of plain numbers
    end: str | None = None
    name: str | None = None  # of its column, if the matrix lacks that
