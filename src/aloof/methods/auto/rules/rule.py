"""The interface of one rule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Flags, Floats


class Repair(NamedTuple):
    """For each row, what one cell would have to hold for the rule to be kept. NaN is not known."""

    value: Floats
    low: Floats
    high: Floats
    # How usual the values are that would do, as a share of the rows, if the rule knows.
    share: Floats | None = None


class Rule(ABC):
    form: ClassVar[str]  # its name in a saved model and in `details`
    subject: int  # the column that follows from the others

    @property
    @abstractmethod
    def columns(self) -> tuple[int, ...]: ...

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """0 if a row keeps the rule or has nothing to say, and above the threshold if not."""

    @abstractmethod
    def applies(self, rows: Floats) -> Flags:
        """Which rows either keep the rule or break it."""

    @abstractmethod
    def repair(self, rows: Floats, column: int) -> Repair: ...

    @abstractmethod
    def statement(self, columns: Sequence[ColumnInfo]) -> str:
        """The rule in words."""

    @abstractmethod
    def reasons(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[str]:
        """How each of these rows breaks it."""

    @abstractmethod
    def to_state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self: ...
