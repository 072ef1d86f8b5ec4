"""Reasons for the rows of a result: which rows count as normal, in each group."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import ColumnKind
from aloof.errors import AloofError
from aloof.methods.spatial.method import Spatial
from aloof.model.detector import Detector
from aloof.model.groups import Group
from aloof.reasons import Comparison, Explanation, Reference, reference_size
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.sampling import sample_positions
from aloof.table import Column

if TYPE_CHECKING:
    from aloof.model.model import Model
    from aloof.model.result import Result

# The scalings that do not give every column about the same say.
_RAW_SCALES = ("none", "center", "maxabs", "sum", "decimal")
_ROWS_OF_A_CATEGORY = 24
_NEIGHBOURS = 32  # the most that a spatial outlier is shown beside


def draw_normal_rows(model: "Model", detector: Detector) -> Integers:
    """The places, among a detector's rows, of a bounded sample of its normal ones.

    The sample depends on their values, and never on their order.
    """
    index, scores = detector.index, detector.fit.scores
    # A strict cut, such as the top 1, must not turn the other outliers into examples.
    cut = min(model.threshold, model.scale.threshold)
    normal = np.flatnonzero(model.scale.apply(scores, detector) <= cut)
    if len(normal) < 2:
        normal = np.flatnonzero(~(scores > np.nanmedian(scores)))
    size, distinct_rows = reference_size(index.rows.shape[1]), index.inverse[normal]
    if len(normal) <= size:
        return normal[np.argsort(distinct_rows, kind="stable")]
    # Only the rows at the drawn distinct rows are sorted, which is what keeps this cheap.
    ends = np.cumsum(np.bincount(distinct_rows))
    drawn = np.searchsorted(ends, sample_positions(len(normal), size), "right")
    is_drawn = np.zeros(len(ends), bool)
    is_drawn[drawn] = True
    candidates = normal[is_drawn[distinct_rows]]
    candidates = candidates[np.argsort(index.inverse[candidates], kind="stable")]
    copy_numbers = np.arange(size) - np.searchsorted(drawn, drawn)
    sample = candidates[np.searchsorted(index.inverse[candidates], drawn) + copy_numbers]
    sample = np.union1d(sample, _of_rare_categories(index, normal, size))
    return sample[np.argsort(index.inverse[sample], kind="stable")]


def _of_rare_categories(index: Index, normal: Integers, size: int) -> Integers:
    """Some rows of each category that a sample of this size would all but miss.

    Without them, what is ordinary for a rare category would be given as a reason.
    """
    columns, drawn = np.flatnonzero(index.metric.columns_of(ColumnKind.NOMINAL)), [normal[:0]]
    for column in columns:
        levels = np.nan_to_num(index.rows[normal, column] + 1).astype(np.int64)  # 0 is a gap.
        counts = np.bincount(levels)
        is_rare = (counts > 0) & (counts * size < _ROWS_OF_A_CATEGORY * len(normal))
        # Together they add no more rows than the sample has.
        each = min(_ROWS_OF_A_CATEGORY, size // max(len(columns) * int(is_rare.sum()), 1))
        rare = np.flatnonzero(is_rare[levels]) if each else normal[:0]
        rows = normal[rare[np.lexsort((index.inverse[normal[rare]], levels[rare]))]]
        sizes = counts[is_rare, None]
        spaced = (np.arange(each) + 0.5) * sizes // max(each, 1)
        drawn.append(rows[(sizes.cumsum(axis=0) - sizes + spaced).astype(np.int64).ravel()])
    return np.concatenate(drawn)


def make_reference(
    model: "Model", columns: Sequence[Column], rows: Floats, scaling: Floats
) -> Reference:
    """A reference of these normal rows. `scaling` is the weights of the detector's metric."""
    nominal = np.array([column.role in ("categorical", "binary") for column in columns])
    if model.recipe.distance.scale in _RAW_SCALES:
        return Reference(rows, nominal, np.abs(scaling), model.recipe.search, raw_units=True)
    chosen = model.row_options.weights or {}
    weights = np.array([chosen.get(column.name, 1.0) for column in columns])
    return Reference(rows, nominal, weights, model.recipe.search)


def _among(drawn: Integers, rows: Integers, distinct_rows: Integers) -> Integers:
    """Where each row is among the drawn ones; or else a copy, so that copies agree; or else -1."""
    by_place = np.argsort(drawn)
    own = by_place[np.searchsorted(drawn[by_place[:-1]], rows)]
    copy = np.searchsorted(
        distinct_rows[drawn[:-1]], distinct_rows[rows]
    )  # They are drawn in this order.
    found = np.where(drawn[own] == rows, own, copy)
    return np.where((distinct_rows[drawn[found]] == distinct_rows[rows]) & (rows >= 0), found, -1)


class Explainer:
    """Works out reasons when they are asked for."""

    def __init__(self, result: "Result") -> None:
        self._result = result
        # Columns that only say where a row is come first, and are never a reason.
        self._judged = slice(len(result.model.recipe.method.place_columns), None)
        self.columns = [result.table.column(name) for name in result.model.columns[self._judged]]

    def lines(self, rows: Sequence[int] | Integers) -> list[str]:
        """One line for each of these rows."""
        rows = np.asarray(rows, np.int64)
        lines = self._unscored_lines(rows)
        for places, comparison, _ in self.comparisons(rows):
            lines[places] = comparison.lines()
        return list(lines)

    def explanations(self, rows: Sequence[int]) -> list[Explanation]:
        result = self._result
        numbers = np.array([require_row(row, result.row_count) for row in rows], np.int64)
        verdicts = zip(
            result.table.numbers_of(numbers).tolist(),
            result.table.labels(numbers),
            result.scores[numbers].tolist(),
            result.is_outlier[numbers].tolist(),
            self._unscored_lines(numbers),
            strict=True,
        )
        explanations = [Explanation(*verdict) for verdict in verdicts]
        for places, comparison, similar_rows in self.comparisons(numbers):
            for number, place in enumerate(places.tolist()):
                similar = [] if similar_rows is None else similar_rows[number].tolist()
                similar = [row for row in similar if row >= 0]
                explanations[place] = comparison.fill(explanations[place], number, similar)
        return explanations

    def comparisons(self, rows: Integers) -> Iterator[tuple[Integers, Comparison, Integers | None]]:
        """For each group: the places in `rows` of its scored rows, those rows beside their similar
        rows, and the similar rows' numbers in the fitted table."""
        result = self._result
        numbers = np.where(np.isnan(result.scores[rows]), -1, result.group_numbers[rows])
        order = np.argsort(numbers, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            if len(places) and numbers[places[0]] >= 0:
                yield places, *self._compare(result.groups[numbers[places[0]]], rows[places])

    def _compare(self, group: Group, rows: Integers) -> tuple[Comparison, Integers | None]:
        result, method = self._result, group.detector.method
        reference, drawn = self._normal_rows(group)
        values = result.prepared.rows[rows, self._judged]
        own = np.searchsorted(group.members, rows) if result.fitted else np.full(len(rows), -1)
        if group.places is not None:
            own = group.places[own]
        if isinstance(method, Spatial):
            index, state = group.detector.index, group.detector.fit.state
            places = method.neighbours(index, state, result.prepared.rows[rows], own, _NEIGHBOURS)
            used = np.unique(places[places >= 0])
            pool = np.vstack([index.rows[used, self._judged], np.full(len(self.columns), np.nan)])
            similar = np.where(places < 0, -1, np.searchsorted(used, places))
            findings = reference.compare(values, pool, similar)
            comparison = Comparison(self.columns, reference, values, findings, "neighbours", pool)
        else:
            itself = _among(drawn, own, group.detector.index.inverse) if result.fitted else None
            findings = reference.explain(values, itself)
            places = drawn[findings.similar]
            comparison = Comparison(self.columns, reference, values, findings)
        members = result.model.members.get(group.key)
        return comparison, None if members is None else np.where(places < 0, -1, members[places])

    def _normal_rows(self, group: Group) -> tuple[Reference, Integers]:
        """The group's reference, and the places of its rows among the detector's."""
        model, index = self._result.model, group.detector.index
        if group.key not in model.references:
            drawn = draw_normal_rows(model, group.detector)
            rows, scaling = index.rows[drawn, self._judged], index.metric.weights[self._judged]
            model.references[group.key] = make_reference(model, self.columns, rows, scaling), drawn
        return model.references[group.key]

    def _unscored_lines(self, rows: Integers) -> np.ndarray:
        lines = np.empty(len(rows), object)
        for reason, unscored in self._result.unscored.items():
            lines[np.isin(rows, unscored)] = f"Not scored: {reason}"
        return lines


def require_row(row: object, count: int) -> int:
    if isinstance(row, bool) or not isinstance(row, Integral) or not -count <= int(row) < count:
        raise AloofError(
            f"A row is given by its position, from 0 to {count - 1:,}, not as {row!r}."
        )
    return int(row) % count
