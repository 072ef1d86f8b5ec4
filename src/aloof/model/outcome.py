"""What every result can say of itself, whether its scores are in memory or not."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.messages import count_of, share_of
from aloof.runtime.options import declared_options
from aloof.stats.ranking import Ranking
from aloof.stats.thresholds import Cut
from aloof.table import Table

if TYPE_CHECKING:
    from aloof.model.model import Model


class Listed(NamedTuple):
    """A row as a list of the oddest shows it."""

    row: int
    label: str
    score: float
    is_outlier: bool
    reason: str
    group: str


class Outcome(ABC):
    model: "Model"
    threshold: float
    remarks: list[str]
    cut: Cut
    fitted: bool

    @property
    @abstractmethod
    def table(self) -> Table: ...

    @property
    @abstractmethod
    def row_count(self) -> int: ...

    @property
    @abstractmethod
    def ranking(self) -> Ranking: ...

    @property
    @abstractmethod
    def details(self) -> dict[str, Any]: ...

    @property
    @abstractmethod
    def unscored_counts(self) -> dict[str, int]:
        """For each reason, how many rows it left without a score."""

    @abstractmethod
    def ranked(self, count: int) -> Integers:
        """The numbers of the `count` rows with the highest scores, the oddest first."""

    @abstractmethod
    def listed(self, rows: Integers) -> list[Listed]:
        """These rows with their labels and reasons."""

    @abstractmethod
    def top_rows(self) -> Integers:
        """The rows that `top_outliers` found, in its order."""

    @abstractmethod
    def scores_of(self, rows: Integers) -> Floats:
        """The scores of a few rows."""

    @abstractmethod
    def _with_cut(self, model: "Model", threshold: float, cut: Cut) -> Self: ...

    def __repr__(self) -> str:
        return (
            f"<aloof.Result: {self.outlier_count:,} of {self.row_count:,} rows flagged by "
            f"{self.model.recipe.method.name}, threshold {self.threshold:.6g}>"
        )

    @property
    def inputs(self) -> tuple[str | None, ...]:
        """The files that this result came from, which no output may replace."""
        return self.table.source, *self.model.inputs, self.model.path

    @property
    def outlier_count(self) -> int:
        return self.ranking.around(self.threshold).above

    @cached_property
    def notes(self) -> list[str]:
        """What a reader should know: guesses about the file, rows left out, ties at the cut."""
        notes = list(map(str, [*self.table.notes, *self.remarks]))
        for reason, count in self.unscored_counts.items():
            notes.append(f"No score for {count_of(count, 'row')}, because {reason}.")
        tie = self.cut.explain_tie(self.ranking, self.threshold)
        closing = (tie, self._explain_no_gap(), self._explain_drift())
        return notes + [str(note) for note in closing if note]

    def with_threshold(
        self,
        threshold: float | None = None,
        *,
        top: int | None = None,
        contamination: float | None = None,
        gap: float | None = None,
        max_outliers: int | None = None,
    ) -> Self:
        """The same scores under a new cut. With no argument, under the method's own."""
        cut, model = Cut(top, contamination, threshold, gap, max_outliers), self.model
        placed = cut.place(self.ranking, model.scale.threshold, model.recipe.method.has_plateaus)
        if self.fitted:
            model = replace(
                model,
                recipe=replace(model.recipe, cut=cut),
                threshold=placed,
                flagged_share=flagged_share(self.ranking, placed),
            )
        return self._with_cut(model, placed, cut)

    def summary(self) -> dict[str, Any]:
        """The findings as plain data; `--json` prints it."""
        method = self.model.recipe.method
        compared = set(self.model.columns) - set(method.place_columns)
        return {
            "rows": self.row_count,
            "outliers": self.outlier_count,
            "unscored": sum(self.unscored_counts.values()),
            "method": self.model.recipe.method.name,
            "options": {name: getattr(method, name) for name in declared_options(method)},
            "threshold": self.threshold,
            "details": self.details,
            "columns": {column.name: column.role for column in self.table.columns},
            "compared": [column.name for column in self.table.columns if column.name in compared],
            "places": list(method.place_columns),
            "reading": self.table.reading,
            "notes": self.notes,
        }

    def _distance_details(self) -> dict[str, Any]:
        distance = self.model.recipe.distance
        given = {name: value for name, value in vars(distance).items() if value is not None}
        return given | {"scale": distance.scale or "zscore"}  # None if it standardises for itself

    def _explain_no_gap(self) -> str | None:
        """A note if the gap rule made the cut, and flags nothing."""
        rule = self.model.recipe.method if self.fitted and self.cut == Cut() else self.cut
        if getattr(rule, "gap", None) is None or self.outlier_count:
            return None
        return (
            f"No step of {vars(rule)['gap']:g} parts the highest scores from the rest, so the gap "
            "rule flags nothing. To flag the highest all the same, give top or contamination."
        )

    def _explain_drift(self) -> str | None:
        """A note if a later table's flagged share is far from the fitted table's."""
        if self.fitted or self.threshold != self.model.threshold:
            return None
        scored, flagged = len(self.ranking), self.outlier_count
        before = self.model.flagged_share
        # A share of 0 says only that it is below one row of the fitted table.
        ceiling = 3 * max(before, 1 / self.model.row_count) * scored
        floor = before * scored / 3
        # Sharp is a factor of 3, and beyond that 3 sigma of the count's own noise.
        if floor - 3 * math.sqrt(floor) <= flagged <= ceiling + 3 * math.sqrt(ceiling) + 2:
            return None
        return (
            f"{share_of(flagged, scored)} of these rows are flagged, against {share_of(before)} "
            "when the model was fitted. Check the units and the source; if the data has changed "
            "for good, fit the model again."
        )


def flagged_share(scores: Floats | Ranking, threshold: float) -> float:
    """The share of the scored rows that are outliers."""
    if isinstance(scores, Ranking):
        return scores.around(threshold).above / max(1, len(scores))
    scored = len(scores) - np.count_nonzero(np.isnan(scores))
    return int(np.count_nonzero(scores > threshold)) / max(1, int(scored))
