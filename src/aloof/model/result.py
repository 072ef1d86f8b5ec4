"""Scores and flags, beside the table that they belong to."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aloof.model.groups import Group
from aloof.model.outcome import Listed, Outcome
from aloof.model.prepare import Prepared
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.stats.ranking import Ranking
from aloof.stats.thresholds import Cut
from aloof.table import Table, check_destination, to_frame, write_table

if TYPE_CHECKING:
    import polars as pl

    from aloof.model.explaining import Explainer
    from aloof.model.model import Model
    from aloof.reasons import Explanation


@dataclass(frozen=True, eq=False, repr=False)
class Result(Outcome):
    """What `detect` and `Model.score` return. Arrays are in the input's order."""

    model: "Model"
    prepared: Prepared
    groups: list[Group]
    scores: Floats  # higher is more unusual; NaN for a row that could not be scored
    threshold: float
    remarks: list[str]  # from preparing the table; `notes` has all
    cut: Cut = field(default_factory=Cut)
    fitted: bool = False  # whether these are the rows that the model was fitted to

    @property
    def table(self) -> Table:
        return self.prepared.table

    @property
    def row_count(self) -> int:
        return len(self.scores)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.scores)

    @property
    def unscored_counts(self) -> dict[str, int]:
        return {reason: len(rows) for reason, rows in self.unscored.items()}

    @cached_property
    def is_outlier(self) -> Flags:
        return self.scores > self.threshold

    @cached_property
    def details(self) -> dict[str, Any]:
        """The distance, the search algorithm and why it was chosen, and the method's findings."""
        details = self._distance_details()
        if by := self.model.row_options.by:
            details |= {"by": list(by), "groups": len(self.groups)}
        # With several groups, only what holds for all of them.
        first, *others = [group.detector.details for group in self.groups] or [{}]
        shared = (item for item in first.items() if all(item in other.items() for other in others))
        return details | dict(shared)

    @cached_property
    def unscored(self) -> dict[str, Integers]:
        """For each reason, the rows that it left without a score."""
        lost = np.isnan(self.scores)
        for rows in self.prepared.unscored.values():
            lost[rows] = False
        alone = {self.model.recipe.method.why_unscored: np.flatnonzero(lost)}
        return self.prepared.unscored | (alone if lost.any() else {})

    def ranked(self, count: int) -> Integers:
        return highest_rows(self.scores, count)

    def listed(self, rows: Integers) -> list[Listed]:
        found = (
            self.table.numbers_of(rows).tolist(),
            self.table.labels(rows),
            self.scores[rows].tolist(),
            self.is_outlier[rows].tolist(),
            self.explainer.lines(rows),
            [group.name if group else "" for group in map(self.group_of, rows)],
        )
        return [Listed(*row) for row in zip(*found, strict=True)]

    def top_rows(self) -> Integers:
        found = []
        for group in self.groups:
            ranks = group.detector.fit.columns["outlier_rank"]
            ranked = np.flatnonzero(ranks > 0)
            found.append(group.members[ranked[np.argsort(ranks[ranked])]])
        return np.concatenate(found)

    def scores_of(self, rows: Integers) -> Floats:
        return self.scores[rows]

    def group_of(self, row: int) -> Group | None:
        """The group in which a row was scored, with its detector and index."""
        number = self.group_numbers[row]
        return self.groups[number] if number >= 0 else None

    def explain(self, row: int) -> "Explanation":
        """The cells that set a row apart from the normal rows most like it. Rows count from 0."""
        return self.explainer.explanations([row])[0]

    @property
    def explainer(self) -> "Explainer":
        """Reasons for many rows at once. It is not kept: a cycle would keep the table alive."""
        from aloof.model.explaining import Explainer

        return Explainer(self)

    def _with_cut(self, model: "Model", threshold: float, cut: Cut) -> "Result":
        return replace(self, model=model, threshold=threshold, cut=cut)

    def to_frame(self) -> Any:
        """The input, as the same kind of frame, with the scores, flags and reasons added."""
        return to_frame(self.table, self.added_columns())

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write what `to_frame` holds. The extension picks the format."""
        check_destination(path, *self.inputs)
        write_table(self.table, self.added_columns(), path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained web page, with the finding, the reasons and the plots."""
        from aloof.report.rendering import write_report

        write_report(self, path)

    def figures(self, x: str | None = None, y: str | None = None) -> dict[str, Any]:
        """The report's plots as Plotly figures: "scatter" (of the columns `x` and `y`, if given),
        "scores" and, if the method has a picture of its own, "method"."""
        from aloof.report.rendering import plotly_figures

        return plotly_figures(self, x, y)

    def _repr_html_(self) -> str:
        from aloof.report.rendering import render_for_notebook

        return render_for_notebook(self)

    def added_columns(self) -> dict[str, Any]:
        """What the output has beyond the input."""
        return {
            "outlier_score": self.scores,
            "is_outlier": self.is_outlier,
            "outlier_reason": self._reasons,
            **self._method_columns(),
        }

    @cached_property
    def _reasons(self) -> "pl.Series":
        import polars as pl

        reasons = pl.repeat(None, len(self.scores), dtype=pl.String, eager=True)
        for reason, rows in self.unscored.items():
            reasons.scatter(rows, f"Not scored: {reason}")
        flagged = np.flatnonzero(self.is_outlier)
        return reasons.scatter(flagged, pl.Series(self.explainer.lines(flagged), dtype=pl.String))

    def _method_columns(self) -> dict[str, NDArray[Any]]:
        """The method's further output, such as clusters."""
        columns: dict[str, NDArray[Any]] = {}
        for group in self.groups:
            own = group.detector.fit.columns
            if own and not self.fitted:
                own = group.detector.describe(self.prepared.take(group.members))
            for name, values in own.items():
                if name not in columns:
                    gap = {"f": np.nan, "i": -1}.get(values.dtype.kind, 0)
                    columns[name] = np.full(len(self.scores), gap, values.dtype)
                columns[name][group.members] = values
        return columns

    @cached_property
    def group_numbers(self) -> Integers:
        """The place of each row's group in `groups`, or -1."""
        numbers = np.full(len(self.scores), -1)
        for number, group in enumerate(self.groups):
            numbers[group.members] = number
        return numbers


def highest_rows(scores: Floats, count: int) -> Integers:
    """The numbers of the `count` rows with the highest scores, the oddest first."""
    is_scored = ~np.isnan(scores)
    if not 0 < count < (scored := np.count_nonzero(is_scored)):
        rows = np.flatnonzero(is_scored)
    else:
        lowest = np.partition(scores, scored - count)[scored - count]  # NaN goes last.
        # Of those that tie at the end, only the first can be listed, and they may be very many.
        tied = np.flatnonzero(scores == lowest)[:count]
        rows = np.sort(np.concatenate([np.flatnonzero(scores > lowest), tied]))
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]
