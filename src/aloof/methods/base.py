"""What every method is: a dataclass of options that can fit an index and score new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aloof.engine import Index
from aloof.engine.settings import TRAVERSALS
from aloof.runtime.arrays import Floats, Integers

# NumPy arrays and JSON values, which is what a saved model can hold.
State: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Fit:
    """What a method learned from a table."""

    scores: Floats  # one for each row of the index, in its order; higher is more unusual
    threshold: float  # the method's own cut, used unless the user gives another
    state: State = field(default_factory=dict)  # all that `Method.score` needs besides the index
    details: dict[str, Any] = field(default_factory=dict)  # JSON values, shown to the user
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)  # further output, one per row


@dataclass(frozen=True)
class Method(ABC):
    """Subclasses declare their options with `option`, and check them in `__post_init__`."""

    name: ClassVar[str]
    finds: ClassVar[str]  # one line: the kind of outlier that it finds
    cost: ClassVar[str]  # one line: how its time grows
    citation: ClassVar[str]

    default_scale: ClassVar[str | None] = "trimmed"  # None if no scaling can change its scores
    default_metric: ClassVar[str] = "euclidean"
    scales_itself: ClassVar[bool] = False  # given Gower's metric, it reads only kinds and weights
    takes_categories: ClassVar[bool] = True
    takes_gaps: ClassVar[bool] = True
    algorithms: ClassVar[tuple[str, ...]] = TRAVERSALS  # those that can answer its questions
    has_plateaus: ClassVar[bool] = False  # whether normal rows often share a score; see `Cut.place`
    # Whether `score` gives a fitted row its fitted score to the last bit, with no need to find it.
    scores_any_row: ClassVar[bool] = False
    fewest_rows_to_flag: ClassVar[int] = 0  # With fewer, no score can pass its own cut.
    unused_options: ClassVar[tuple[str, ...]] = ()  # common options that mean nothing to it
    why_unscored: ClassVar[str] = "no other row has values in the same columns"  # for a NaN

    @property
    def place_columns(self) -> tuple[str, ...]:
        """Columns that say where a row is, and are not judged. They come first in its rows."""
        return ()

    @abstractmethod
    def fit(self, index: Index) -> Fit:
        """Score the rows of the index."""

    @abstractmethod
    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        """Score rows that equal no fitted row, each as if it were the only one."""

    def fits(self, index: Index, state: State) -> bool:
        """Whether a loaded state suits the index. Kernels do not check bounds.

        Unless a method says otherwise, its arrays hold one value for each distinct row.
        """
        arrays = (value for value in state.values() if isinstance(value, np.ndarray))
        return all(array.shape == (len(index.distinct_rows),) for array in arrays)

    def describe(self, index: Index, state: State, rows: Floats) -> dict[str, NDArray[Any]]:
        """What `Fit.columns` would hold for these rows of a later table."""
        return {}

    def for_rows(self, members: Integers, scored: Integers) -> Self:
        """The method for an index of the rows `members`, among all the `scored` rows of a table.

        Only an option that names rows by their numbers needs to change.
        """
        return self
