"""Angle-based outliers: from outside the data, all other rows lie in much the same direction.

`pairs` works out the factor over a row's neighbours, and `all_pairs` over the whole table.
"""

import warnings
from dataclasses import dataclass
from typing import Any, LiteralString

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.errors import AloofError, AloofWarning
from aloof.messages import Message
from aloof.methods.angle.all_pairs import all_pairs_seconds, enumeration_seconds, score_by_all_pairs
from aloof.methods.angle.pairs import Factor, Viewpoint, score_neighbourhoods
from aloof.methods.base import Fit
from aloof.methods.dataset import (
    Dataset,
    Stage,
    StageNeeds,
    StageValues,
    State,
)
from aloof.methods.neighbours.base import NeighbourMethod
from aloof.runtime.arrays import Floats
from aloof.runtime.options import option, require_choice, require_count
from aloof.stats.ranking import Ranking
from aloof.stats.thresholds import Cut, default_max_outliers, threshold_for_gap

FACTORS = {factor.name.lower(): factor for factor in Factor}
_FEWEST_NEIGHBOURS = 3  # Two make one pair, which has no variance.
_LONG_SECONDS, _TOO_LONG_SECONDS = 300, 3600


@dataclass(frozen=True)
class AngleBased(NeighbourMethod):
    name = "angle"
    finds = "rows outside the data, from which all others lie in the same direction"
    cost = "one neighbour search; with all pairs, the square of the rows"
    citation = (
        "Kriegel, Schubert and Zimek (2008); the gap rule: after a Chinese patent application"
    )

    takes_categories = False
    takes_gaps = False
    picture = "angle_factors"

    n_neighbors: int | str = option(  # type: ignore[assignment]
        50, "The number of nearest rows that a row is judged by, or all."
    )
    factor: str = option("weighted", f"What varies between pairs: {', '.join(FACTORS)}.")
    gap: float = option(1.5, "The step between scores that parts outliers from the rest.")
    max_outliers: int | None = option(None, "The most rows to flag. By default 5% of the rows.")

    def __post_init__(self) -> None:
        if not isinstance(self.n_neighbors, str):
            require_count("n_neighbors", self.n_neighbors)
        elif self.n_neighbors != "all":
            raise AloofError(
                "bad-option-value",
                "`n_neighbors` must be a whole number or all, not {value!r}.",
                value=self.n_neighbors,
            )
        require_choice("factor", self.factor, FACTORS)
        if self.gap is None:
            object.__setattr__(self, "gap", type(self).gap)
        Cut(gap=self.gap, max_outliers=self.max_outliers)

    def why_whole_table(self, on_cluster: bool) -> Message | None:
        if self.n_neighbors != "all":
            return None
        return Message(
            "needs-whole-table", "all pairs need the whole table. Set `n_neighbors` to a number"
        )

    def row_bytes(self) -> int:
        return 0  # Its one stage needs no neighbours kept.

    def row_seconds(self, width: int) -> float:
        if isinstance(self.n_neighbors, str):
            return 0.0
        return super().row_seconds(width) + 3e-11 * self.n_neighbors**2 * (width + 8)

    @property
    def stage_needs(self) -> StageNeeds:
        return StageNeeds(ties=False)

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        def score(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
            view = Viewpoint.of(FACTORS[self.factor], index.exact.weights, n_neighbors)
            scores = np.empty(len(batch.queries))
            queries = own.get("rows", index.distinct_rows)
            score_neighbourhoods(view, batch, n_neighbors, queries, index.distinct_rows, scores)
            return scores

        return {"score": score}

    def threshold(self, scores: Ranking) -> float:
        return threshold_for_gap(scores, self.gap, self.max_outliers)

    def bounded_threshold(self, scores: Ranking) -> float:
        return self.threshold(scores)

    def fit(self, data: Dataset[Any]) -> Fit[Any]:
        wanted = len(data) if isinstance(self.n_neighbors, str) else self.n_neighbors
        distinct = data.count_distinct(enough=max(wanted, _FEWEST_NEIGHBOURS) + 1)
        takes_all = self.n_neighbors == "all" and distinct > _FEWEST_NEIGHBOURS
        n_neighbors = self.n_neighbors if takes_all else self.usable_neighbors(distinct)
        if n_neighbors and data.is_in_memory:  # A long job on disk announces its time instead.
            self._check_time(data.index(), n_neighbors)
        if not n_neighbors:
            scores = data.raise_scores(None, np.empty(0, np.int64), np.empty(0))
        elif n_neighbors == "all":
            index = data.index()
            scores = score_by_all_pairs(index, FACTORS[self.factor], index.distinct_rows)
            scores = scores[index.inverse]
        else:
            scores = data.run_stages(self, int(n_neighbors))[0]
        most = int(self.max_outliers or default_max_outliers(len(data)))
        details = {"n_neighbors": n_neighbors, "max_outliers": most}
        return Fit(
            scores,
            self.threshold(data.ranking(scores)),
            {**details, "gap": float(self.gap)},
            details,
        )

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        if state["n_neighbors"] == "all":
            return score_by_all_pairs(index, FACTORS[self.factor], index.place(rows))
        return super().score(index, state, rows) if state["n_neighbors"] else np.zeros(len(rows))

    def usable_neighbors(self, rows: int) -> int:
        """The neighbours that so many distinct rows allow; 0 if they are too few to judge."""
        if rows <= _FEWEST_NEIGHBOURS:
            _warn(
                "too-few-for-angles",
                "Angles take at least 4 distinct rows, not {rows}, so every score is 0.",
                rows=rows,
            )
            return 0
        usable = min(max(int(self.n_neighbors), _FEWEST_NEIGHBOURS), rows - 1)
        if usable != self.n_neighbors:
            cause = (
                f"There are only {rows} distinct rows"
                if usable < int(self.n_neighbors)
                else "A variance of angles takes three neighbours"
            )
            _warn(
                "other-neighbours",
                "{cause}, so `n_neighbors` is {used} instead of {asked}.",
                cause=cause,
                used=usable,
                asked=self.n_neighbors,
            )
        return usable

    def _check_time(self, index: Index, n_neighbors: int | str) -> None:
        factor, (rows, columns) = FACTORS[self.factor], index.distinct_rows.shape
        if isinstance(n_neighbors, str):
            work, seconds = "All pairs", all_pairs_seconds(factor, rows, columns)
        else:
            work = f"The pairs among {n_neighbors:,} neighbours"
            seconds = enumeration_seconds(factor, n_neighbors, columns)
        seconds *= rows / index.workers.count
        if seconds > _TOO_LONG_SECONDS:
            raise AloofError(
                "too-slow",
                "{work} of {rows:,} distinct rows would take about {hours:,.1f} hours, and the "
                "limit is one. Set `n_neighbors` to a number such as 50, or fit a sample and "
                "score the rest with it.",
                work=work,
                rows=rows,
                hours=seconds / 3600,
            )
        if seconds > _LONG_SECONDS:
            _warn(
                "slow",
                "{work} of {rows:,} distinct rows will take about {minutes:.0f} minutes.",
                work=work,
                rows=rows,
                minutes=seconds / 60,
            )


def _warn(code: LiteralString, template: LiteralString, /, **values: Any) -> None:
    warnings.warn(AloofWarning(code, template, **values), stacklevel=3)
