"""The base of methods that score a row by passes over its nearest neighbours."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from aloof.engine import Index, Neighbourhoods, Queries
from aloof.engine.settings import NEAREST_ALGORITHMS, TRAVERSALS
from aloof.errors import AloofError, AloofWarning
from aloof.messages import Listing, Message, Option
from aloof.methods.base import Fit, Method
from aloof.methods.dataset import (
    Context,
    Dataset,
    PerRow,
    Stage,
    StageNeeds,
    StageValues,
    State,
)
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.options import option, require_count
from aloof.runtime.simd import element
from aloof.stats.columns import ColumnStatistics
from aloof.stats.directions import FEWEST_VECTOR_COLUMNS
from aloof.stats.fence import at_least_the_fence
from aloof.stats.ranking import Ranking

_NEIGHBOUR_SECONDS = 6e-8
BOUNDED_RATIO = 1.1  # the lowest cut of a ratio, where distances are bounded


def is_bounded(context: Context) -> bool:
    """Whether even near rows are a good part of the way to unrelated ones, as embeddings are."""
    return context.metric.family == "cosine" and len(context.columns) >= FEWEST_VECTOR_COLUMNS


def notes_on_gaps(data: Dataset[Any], n_neighbors: int) -> list[Message]:
    """Rows that lack a column are near whatever a row has there, and may be all its neighbours."""
    if not data.has_gaps:
        return []
    gaps, context = len(data) - data.statistics().extent[2], data.context
    places = np.flatnonzero((gaps > n_neighbors) & (context.metric.weights != 0))
    note = Message(
        "gaps-hide-values",
        "Many rows lack {columns}, so an odd value there can hide among them. The default method "
        "is not affected, and {option} leaves those rows out.",
        columns=Listing([repr(context.columns[place].name) for place in places.tolist()]),
        option=Option("missing", "drop"),
    )
    return [note] if len(places) else []


@dataclass(frozen=True)
class UsesNeighbours(Method):
    """A method that judges a row by a number of its nearest rows."""

    algorithms = (*TRAVERSALS, *NEAREST_ALGORITHMS)
    searches_every_row = True

    n_neighbors: int = option(20, "The number of nearest rows that a row is judged by.")

    def __post_init__(self) -> None:
        require_count("n_neighbors", self.n_neighbors)

    def row_bytes(self) -> int:
        return 14 * self.n_neighbors  # Each neighbour's number and distance are kept.

    def row_seconds(self, width: int) -> float:
        return _NEIGHBOUR_SECONDS * self.n_neighbors

    def for_size(self, rows: int, given: frozenset[str]) -> Self:
        """Fewer neighbours, if those that nobody asked for would be all the rows.

        An outlier that is every row's neighbour raises every row's score, and so hides.
        """
        if "n_neighbors" in given or rows > self.n_neighbors + 1:
            return self
        return replace(self, n_neighbors=max(3, rows // 2))

    def usable_neighbors(self, rows: int) -> int:
        if rows < 2:
            raise AloofError(
                "too-few-rows",
                "{method} compares rows with each other, so it needs at least 2.",
                method=self.name,
            )
        if self.n_neighbors >= rows:
            warnings.warn(
                AloofWarning(
                    "fewer-neighbours",
                    "There are only {rows} rows, so `n_neighbors` is {used} instead of {asked}.",
                    rows=rows,
                    used=rows - 1,
                    asked=self.n_neighbors,
                ),
                stacklevel=2,
            )
        return min(int(self.n_neighbors), rows - 1)


@dataclass(frozen=True)
class NeighbourMethod(UsesNeighbours):
    """The same stages serve the table's rows and new ones, so a method is written once."""

    def why_whole_table(self, on_cluster: bool) -> Message | None:
        return None

    @property
    def stage_needs(self) -> StageNeeds:
        return StageNeeds()

    @abstractmethod
    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        """The passes by name, in order. The last is called "score"."""

    @abstractmethod
    def threshold(self, scores: Ranking) -> float:
        """The method's own cut for the scores of a table."""

    def bounded_threshold(self, scores: Ranking) -> float:
        """The same where distances are bounded, so that no row is twice as far as its neighbours
        are. This suits a ratio that is about 1 for an ordinary row."""
        return min(self.threshold(scores), at_least_the_fence(BOUNDED_RATIO, scores))

    def threshold_among_gaps(self, scores: Ranking) -> float:
        """The same where many rows have gaps."""
        return self.threshold(scores)

    def calibrate(self, scores: ColumnStatistics) -> State:
        """What `finish` must know of the last stage's values for the whole table."""
        return {}

    def finish(self, scores: Floats, state: State) -> Floats:
        """From the last stage's values to scores. For most methods they are the same."""
        return scores

    def fit(self, data: Dataset[PerRow]) -> Fit[PerRow]:
        details = {"n_neighbors": self.usable_neighbors(len(data))}
        scores, state = data.run_stages(self, details["n_neighbors"])
        if calibration := self.calibrate(data.statistics(scores)):
            scores = data.transform(scores, self.finish, calibration)
        own_cut = self.bounded_threshold if is_bounded(data.context) else self.threshold
        if notes := notes_on_gaps(data, details["n_neighbors"]):
            own_cut = self.threshold_among_gaps
        threshold = own_cut(data.ranking(scores))
        return Fit(scores, threshold, state | details | calibration, details, notes=notes)

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        values = self.run_stages(index, state["n_neighbors"], index.new_queries(rows), state)
        return self.finish(values["score"], state)

    def run_stages(
        self, index: Index, n_neighbors: int, queries: Queries | None, fitted: StageValues | None
    ) -> dict[str, Floats]:
        stages = self.stages(index, n_neighbors)
        graph = index.nearest(n_neighbors, queries, keep=len(stages) > 1)
        own: dict[str, Floats] = {} if queries is None else {"rows": queries.rows}
        for name, stage in stages.items():
            own[name] = graph.map(partial(_apply, stage, own, own if fitted is None else fitted))
        return own


def _apply(stage: Stage, own: StageValues, fitted: StageValues, batch: Neighbourhoods) -> Floats:
    return stage(batch, own, fitted)


def ratio_to_neighbours(name: str) -> Stage:
    """The stage that divides an earlier stage's value by its mean over the neighbours."""

    def stage(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
        ratios = np.empty(len(batch.queries))
        _ratio_to_mean(batch, own[name], fitted[name], ratios)
        return ratios

    return stage


@kernel
def _ratio_to_mean(batch: Neighbourhoods, own: Floats, fitted: Floats, ratios: Floats) -> None:
    for query in range(len(ratios)):
        total, count = 0.0, 0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            rows = batch.rows_at(query, entry)
            total += rows * element(fitted, batch.neighbours[entry])
            count += rows
        # The total is 0 only where there is no second distinct row to give a scale.
        ratios[query] = own[batch.queries[query]] / (total / count) if total > 0 else 1.0
