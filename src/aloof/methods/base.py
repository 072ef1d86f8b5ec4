"""What every method is: a dataclass of options that declares its needs, and fits a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aloof.engine import Index
from aloof.engine.settings import TRAVERSALS
from aloof.messages import Message
from aloof.methods.dataset import Context, Dataset, PerRow, Scorer, State
from aloof.methods.findings import Diagnosis, Event
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import declared_options

ONE_MACHINE = Message(
    "needs-one-machine", "the nested loop runs on one machine. Leave out `algorithm` and `buffer`"
)


@dataclass(frozen=True)
class Fit(Generic[PerRow]):
    """What a method learned from a dataset, and what it found there."""

    scores: PerRow  # higher is more unusual
    threshold: float  # the method's own cut, used unless the user gives another
    state: State = field(default_factory=dict)  # all that scoring new rows needs but the index
    details: dict[str, Any] = field(default_factory=dict)  # JSON values, shown to the user
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)  # further output, one per row
    events: Sequence[Event] = ()  # their rows are positions in the dataset
    notes: Sequence[Message] = ()
    ranked: Integers | None = None  # if the method lists rows in an order of its own
    series: Any = None  # a `SeriesView`, if the rows were judged in time


class Places(NamedTuple):
    """Where a method needs rows to be: at coordinates, or at the nodes of a graph."""

    coordinates: Sequence[str] | None
    degrees: tuple[int, int] | None  # which coordinates are a longitude and a latitude
    edges: Any
    node: str | None  # the column of IDs
    nodes: Sequence[str]  # the IDs, once the edges are read

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.coordinates or [str(self.node)])


@dataclass(frozen=True)
class Method(ABC):
    """Subclasses declare their options with `option`, and check them in `__post_init__`."""

    name: ClassVar[str]
    finds: ClassVar[str]  # one line: the kind of outlier that it finds
    cost: ClassVar[str]  # one line: how its time grows
    citation: ClassVar[str]

    # What it needs of the columns and the options.

    default_scale: ClassVar[str | None] = "trimmed"  # None if no scaling can change its scores
    default_metric: ClassVar[str] = "euclidean"
    scales_itself: ClassVar[bool] = False  # given Gower's metric, it reads only kinds and weights
    scales_arrays: ClassVar[bool] = True  # or else it takes bare numbers as an estimator does
    takes_categories: ClassVar[bool] = True
    takes_gaps: ClassVar[bool] = True
    # Whether it gets every column: after the compared ones come the dates, the IDs and those of
    # `by`, at weight 0, and a cell that cannot be read is infinite. It then handles groups itself.
    takes_every_column: ClassVar[bool] = False
    algorithms: ClassVar[tuple[str, ...]] = TRAVERSALS  # those that can answer its questions
    unused_options: ClassVar[tuple[str, ...]] = ()  # common options that mean nothing to it

    # What its scores mean.

    has_plateaus: ClassVar[bool] = False  # whether normal rows often share a score; see `Cut.place`
    fewest_rows_to_flag: ClassVar[int] = 0  # With fewer, no score can pass its own cut.
    why_unscored: ClassVar[str] = "no other row has values in the same columns"  # for a NaN
    diagnoses: ClassVar[bool] = False  # whether it says itself what is wrong with a row
    oldest_format: ClassVar[int] = 1  # A model that was saved in an older one is fitted again.
    picture: ClassVar[str | None] = None  # the figure that the report adds for it

    # What it needs of the machine.

    searches_every_row: ClassVar[bool] = False  # for neighbours, which is slow in many columns

    def why_whole_table(self, on_cluster: bool) -> Message | None:
        """Why it cannot fit a table in pieces, with the cure; None if it can."""
        return Message(
            "needs-whole-table",
            "the method {method} needs the whole table. Use auto, knn or lof",
            method=self.name,
        )

    def rows_to_learn(self, rows: float, width: int) -> float:
        """How many rows it holds in memory at once, to fit a table that is in pieces."""
        return 0

    def row_bytes(self) -> int:
        """The memory that a fit takes for each row, on top of an index."""
        return 0

    def row_seconds(self, width: int) -> float:
        """Roughly the time of one core for each row, without reading it or a long search."""
        return 1e-7

    # Fitting and scoring.

    @abstractmethod
    def fit(self, data: Dataset[PerRow]) -> Fit[PerRow]:
        """Score the rows of the dataset."""

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        """Score rows that equal no fitted row, each as if it were the only one.

        A method has this, or else it is `row_wise`.
        """
        raise TypeError(f"{self.name} does not score rows against an index")

    @property
    def row_wise(self) -> "RowMethod | None":
        """Itself, if it scores a row without the fitted ones."""
        return None

    def fits(self, index: Index, state: State) -> bool:
        """Whether a loaded state suits the index. Kernels do not check bounds.

        Unless a method says otherwise, its arrays hold one value for each distinct row.
        """
        arrays = (value for value in state.values() if isinstance(value, np.ndarray))
        return all(array.shape == (len(index.distinct_rows),) for array in arrays)

    def describe(self, index: Index, state: State, rows: Floats) -> dict[str, NDArray[Any]]:
        """What `Fit.columns` would hold for these rows of a later table."""
        return {}

    def continued(
        self, state: State, context: Context, rows: Floats, keep_last: int | None
    ) -> State | None:
        """The state once it has taken in these later rows; or None to be fitted again with them."""
        return None

    def why_no_refit(self, state: State) -> Message | None:
        """Why this fit cannot be repeated on a share of its rows, as in "This one ..."."""
        return None

    def saved_options(self) -> dict[str, Any]:
        """By their public names, which are part of the saved format."""
        return {name: getattr(self, name) for name in declared_options(self)}

    @classmethod
    def from_saved(cls, options: dict[str, Any]) -> Self:
        return cls(**options)

    # Suiting the options to a table.

    def for_size(self, rows: int, given: frozenset[str]) -> Self:
        """The method for so few rows. The user has set the `given` options."""
        return self

    def for_vectors(self) -> "Method":
        """The method for rows that are vectors, whose single columns mean nothing."""
        return self

    def for_rows(self, members: Integers, scored: Integers) -> Self:
        """The method for a dataset of the rows `members`, among all the `scored` rows of a table.

        Only an option that names rows by their numbers needs to change.
        """
        return self

    @property
    def places(self) -> Places | None:
        """Its rows begin with the columns of these places, which are not judged."""
        return None

    def at_places(self, places: Places, links: Integers | None = None) -> Self:
        """The method with its places found in a table, and the `links` that its edges hold."""
        return self

    def held_to(
        self, index: Index, state: State, rows: Floats, itself: Integers, most: int
    ) -> Integers | None:
        """For each row, up to `most` fitted rows that it was held to, and then -1; or None if
        those are simply the most similar. `itself` has each row's own position, or -1."""
        return None


@dataclass(eq=False)
class Learned:
    """All that a `RowMethod` knows of a table."""

    state: State
    threshold: float
    details: dict[str, Any]
    _ready: tuple[Context, Scorer] | None = field(default=None, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_ready": None}

    def scorer(self, method: "RowMethod", context: Context) -> Scorer:
        """The last one is kept, since making one can take longer than scoring a few rows."""
        if (ready := self._ready) is None or ready[0] is not context:
            ready = self._ready = context, method.scorer(self.state, context)
        return ready[1]


@dataclass(frozen=True)
class RowMethod(Method):
    """A method that learns something small, and then scores each row on its own.

    That is all it takes to run on disk and on a cluster, and to save a model of any table.
    """

    @property
    def row_wise(self) -> "RowMethod":
        return self

    def why_whole_table(self, on_cluster: bool) -> Message | None:
        return None

    @abstractmethod
    def learn(self, data: Dataset[Any]) -> Learned: ...

    @abstractmethod
    def scorer(self, state: State, context: Context) -> Scorer:
        """Raises ValueError if a loaded state does not suit the context."""

    def fit(self, data: Dataset[PerRow]) -> Fit[PerRow]:
        return self.judge(data, self.learn(data))

    def judge(self, data: Dataset[PerRow], learned: Learned) -> Fit[PerRow]:
        """Score the fitted table, or a later one. Override it to add what no row shows alone."""
        scores = data.score_rows(partial(learned.scorer, self))
        return Fit(scores, learned.threshold, learned.state, learned.details)

    def diagnose(self, scorer: Scorer, rows: Floats, context: Context) -> list[Diagnosis]:
        """If it `diagnoses`: what is wrong with each row. The context has these rows' columns.

        A row of the kind "row" that is given no blame gets the reason of its similar rows.
        """
        return [Diagnosis("row", "")] * len(rows)


def require_one_for_each_column(context: Context, *arrays: Floats) -> None:
    if any(array.shape != (len(context.columns),) for array in arrays):
        raise ValueError("its arrays do not fit together")


class PlainColumn(NamedTuple):
    """A column of an array, of which nothing more is known."""

    name: str
    role: str = "numeric"
    kind: str = "number"
    levels: tuple[str, ...] = ()
    decimals: int | None = None
    repeats: bool = False
    names_files: bool = False

    def show(self, value: float) -> str:
        return f"{value:.6g}"


class PlainColumns(Sequence[Any]):
    """Made as they are asked for, since a sparse matrix may have millions."""

    def __init__(self, width: int) -> None:
        self._places = range(width)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        return PlainColumn(str(self._places[place]))
