"""What is wrong with some rows of a table in memory, or of a batch, and why."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods.findings import Blame, Diagnosis
from aloof.model.events import Events
from aloof.model.fitted import FittedModel
from aloof.model.prepare import GroupKey, Prepared, name_group
from aloof.model.vector_reasons import nearest_rows
from aloof.reasons import Comparison, Explanation, Reason, Reference
from aloof.reasons.sentences import plain_value
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.table import Column

# The scalings that do not give every column about the same say.
_RAW_SCALES = ("none", "center", "maxabs", "sum", "decimal")
_MOST_KEPT_REFERENCES = 64  # one for each group, of up to about 1.5 MB
_NEIGHBOURS = 32  # the most that a spatial outlier is shown beside


@dataclass(frozen=True, eq=False)
class View:
    """All that it takes, besides a row and its score, to say what is wrong with it."""

    model: FittedModel
    threshold: float
    is_fitted: bool  # whether these are the rows that the model was fitted to
    events: Events

    def with_threads(self, threads: int) -> "View":
        return replace(self, model=self.model.with_threads(threads))


class Verdict(NamedTuple):
    """A row's diagnosis in the file's own terms. An unscored row has no kind."""

    kind: str | None
    reason: str
    column: str | None = None
    expected: str | None = None  # as it could be pasted into the cell
    problem: str | int | None = None  # what it shares with other rows, or the number of its event
    group: str | None = None


class _Normal(NamedTuple):
    reference: Reference
    positions: Integers  # among the detector's rows
    numbers: Integers | None  # in the fitted table
    copies: Index


class Explainer:
    """Rows are given by their positions in the prepared table, which may be part of a larger
    one."""

    def __init__(self, view: View, prepared: Prepared, scores: Floats) -> None:
        self.view, self.prepared, self.scores = view, prepared, scores
        self.table, self._judged = prepared.table, view.model.selection.judged
        self._every_column = view.model.selection.columns_in(self.table)
        self.columns = self._every_column[self._judged]
        self._verdicts: dict[int, Verdict] = {}

    def verdicts(self, rows: Integers) -> list[Verdict]:
        if len(new := np.array(sorted(set(rows.tolist()) - self._verdicts.keys()), np.int64)):
            self._verdicts.update(zip(new.tolist(), self._work_out(new), strict=True))
        return [self._verdicts[row] for row in rows.tolist()]

    def labels(self, rows: Integers) -> list[str]:
        return self.table.labels(rows)

    def why_unscored(self, rows: Integers) -> list[str | None]:
        reasons = np.full(len(rows), None, object)
        reasons[np.isnan(self.scores[rows])] = self.view.model.method.why_unscored
        for reason, unscored in self.prepared.unscored.items():
            reasons[np.isin(rows, unscored)] = reason
        return reasons.tolist()

    def explanations(self, rows: Integers) -> list[Explanation]:
        heads = zip(
            self.table.numbers_of(rows).tolist(),
            self.labels(rows),
            self.scores[rows].tolist(),
            (self.scores[rows] > self.view.threshold).tolist(),
            (verdict.reason for verdict in self.verdicts(rows)),
            strict=True,
        )
        explanations = [Explanation(*head) for head in heads]
        if self.view.model.selection.is_vector:
            for place, (_, nearest) in self._nearest_rows(rows).items():
                explanations[place] = replace(explanations[place], similar_rows=nearest)
            return explanations
        for places, comparison, similar_rows in self.comparisons(rows):
            for number, place in enumerate(places.tolist()):
                similar = [] if similar_rows is None else similar_rows[number].tolist()
                similar = [row for row in similar if row >= 0]
                explanations[place] = comparison.fill(explanations[place], number, similar)
        for place, diagnosis in self.diagnoses(rows).items():
            explanations[place] = self._with_diagnosis(explanations[place], rows[place], diagnosis)
        return explanations

    def diagnoses(self, rows: Integers) -> dict[int, Diagnosis]:
        """By their places in `rows`: those that an event or the method itself accounts for."""
        return {place: own for place, own in self._diagnoses(rows).items() if own.reason}

    def _diagnoses(self, rows: Integers) -> dict[int, Diagnosis]:
        """Those without a reason too, which may still share a problem."""
        found = self.view.events.diagnoses(self.table.numbers_of(rows))
        model = self.view.model
        if model.selection.is_vector:
            nearest = self._nearest_rows(rows).items()
            return {place: Diagnosis("row", reason) for place, (reason, _) in nearest} | found
        if not (model.method.diagnoses and (method := model.method.row_wise)):
            return found
        context = model.context_for(self.table, is_later=not self.view.is_fitted)
        scorer = model.detectors[()].learned.scorer(method, context)
        places = [
            p for p in np.flatnonzero(~np.isnan(self.scores[rows])).tolist() if p not in found
        ]
        for alike, columns in self._by_unreadable_cells(rows, places):
            values = self.prepared.rows[rows[alike]]
            diagnoses = method.diagnose(scorer, values, replace(context, columns=columns))
            found |= dict(zip(alike, diagnoses, strict=True))
        return found

    def comparisons(self, rows: Integers) -> Iterator[tuple[Integers, Comparison, Integers | None]]:
        """For each group: the places in `rows` of its scored rows, those rows beside their similar
        rows, and the similar rows' positions in the fitted table."""
        if not self.view.model.selection.is_vector:  # whose single numbers mean nothing
            for key, places in self._by_group(rows):
                yield places, *self._compare(key, rows[places])

    def _nearest_rows(self, rows: Integers) -> dict[int, tuple[str, list[int]]]:
        found: dict[int, tuple[str, list[int]]] = {}
        for key, places in self._by_group(rows):
            own = self.table.numbers_of(rows[places]) if self.view.is_fitted else None
            nearest = nearest_rows(self.view.model, key, self.prepared.rows[rows[places]], own)
            found.update(zip(places.tolist(), nearest, strict=True))
        return found

    def _by_group(self, rows: Integers) -> Iterator[tuple[GroupKey, Integers]]:
        """The places in `rows` of each group's scored rows."""
        keys = list(self.prepared.groups)
        numbers = np.where(np.isnan(self.scores[rows]), -1, self._group_numbers[rows])
        order = np.argsort(numbers, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            if len(places) and numbers[places[0]] >= 0:
                yield keys[numbers[places[0]]], places

    def group_keys(self, rows: Integers) -> list[GroupKey | None]:
        """The key of the detector that scored each row."""
        keys = [*self.prepared.groups, None]
        return [keys[number] for number in self._group_numbers[rows].tolist()]

    def group_names(self, rows: Integers) -> Sequence[str | None]:
        selection = self.view.model.selection
        if selection.split_by:
            return [key and name_group(key) for key in self.group_keys(rows)]  # type: ignore[misc]
        if not selection.row_options.by:
            return [None] * len(rows)
        parts = [self.table.text(name, rows.tolist()) for name in selection.row_options.by]
        return list(map(name_group, zip(*parts, strict=True)))

    def _work_out(self, rows: Integers) -> list[Verdict]:
        # A line for each field, since making a tuple for each row at each step takes far longer.
        fields = np.full((len(Verdict._fields), len(rows)), None, object)
        kinds, reasons, columns, expected, problems, groups = fields
        is_unscored = np.isnan(self.scores[rows])
        reasons[is_unscored] = "Not scored: " + np.array(
            self.why_unscored(rows[is_unscored]), object
        )
        diagnoses = self._diagnoses(rows)
        for place, diagnosis in diagnoses.items():
            fields[:, place] = self._verdict(diagnosis)
        rest = np.delete(np.arange(len(rows)), [p for p, own in diagnoses.items() if own.reason])
        for among_rest, comparison, _ in self.comparisons(rows[rest]):
            places = rest[among_rest]
            kinds[places], reasons[places] = "row", np.array(comparison.lines(), object)
            columns[places], expected[places] = comparison.first_reasons()
        events = self.view.events.numbers_at(self.table.numbers_of(rows))
        problems[events >= 0] = events[events >= 0].tolist()
        groups[:] = np.array(self.group_names(rows), object)
        return list(map(Verdict._make, fields.T.tolist()))

    def _verdict(self, diagnosis: Diagnosis) -> Verdict:
        name = expected = None
        if diagnosis.blamed:
            column = self._every_column[diagnosis.blamed[0].column]
            name, expected = column.name, column.show_plain(diagnosis.blamed[0].expected) or None
        return Verdict(diagnosis.kind, diagnosis.reason, name, expected, diagnosis.problem)

    def _with_diagnosis(self, found: Explanation, row: int, diagnosis: Diagnosis) -> Explanation:
        reasons = [self._reason(row, blame, diagnosis.reason) for blame in diagnosis.blamed]
        rival = None if diagnosis.or_else is None else self._every_column[diagnosis.or_else].name
        return replace(found, text=diagnosis.reason, reasons=reasons, or_else=rival)

    def _reason(self, row: int, blame: Blame, text: str) -> Reason:
        column, value = self._every_column[blame.column], self.prepared.rows[row, blame.column]
        own = self._as_typed(column, row) if np.isinf(value) else plain_value(column, value)
        expected, low, high = (
            plain_value(column, v) for v in (blame.expected, blame.low, blame.high)
        )
        return Reason(column.name, own, expected, low, high, blame.strength, text)

    def _as_typed(self, column: Column, row: int) -> str:
        return self.table.text(column.name, [int(row)])[0] or ""

    def _by_unreadable_cells(
        self, rows: Integers, places: list[int]
    ) -> Iterator[tuple[list[int], list[Column]]]:
        """Places whose rows have the same unreadable cells, with columns that can quote those."""
        typed: dict[int, list[tuple[int, str]]] = defaultdict(list)
        is_infinite = np.isinf(self.prepared.rows[rows[places]])
        for column in np.flatnonzero(is_infinite.any(axis=0)).tolist():
            own = np.array(places)[is_infinite[:, column]].tolist()
            texts = self.table.text(self._every_column[column].name, rows[own].tolist())
            for place, text in zip(own, texts, strict=True):
                typed[place].append((column, text or ""))
        alike = defaultdict(list)
        for place in places:
            alike[tuple(typed.get(place, ()))].append(place)
        for cells, members in alike.items():
            columns = list(self._every_column)
            for column, text in cells:
                columns[column] = replace(columns[column], unreadable_text=text)
            yield members, columns

    @cached_property
    def _group_numbers(self) -> Integers:
        numbers = np.full(len(self.scores), -1)
        for number, members in enumerate(self.prepared.groups.values()):
            numbers[members] = number
        return numbers

    def _compare(self, key: GroupKey, rows: Integers) -> tuple[Comparison, Integers | None]:
        model, normal = self.view.model, self._normal(key)
        detector, members = model.detectors[key], model.members.get(key)
        whole = self.prepared.rows[rows]
        values = np.where(np.isinf(whole), np.nan, whole)[:, self._judged]
        own = np.full(len(rows), -1)
        if self.view.is_fitted and model.method.places:
            own = np.searchsorted(self.prepared.groups[key], rows)
        places = detector.method.held_to(
            detector.index, detector.fit.state, whole, own, _NEIGHBOURS
        )
        if places is None:
            attribution = normal.reference.explain(values, self._itself(normal, rows, values))
            places = normal.positions[attribution.similar]
            comparison = Comparison(self.columns, normal.reference, values, attribution)
        else:
            used = np.unique(places[places >= 0])
            pool = np.vstack([detector.index.rows[used, self._judged], values[0] * np.nan])
            similar = np.where(places < 0, -1, np.searchsorted(used, places))
            attribution = normal.reference.compare(values, pool, similar)
            comparison = Comparison(
                self.columns, normal.reference, values, attribution, "neighbours", pool
            )
        return comparison, None if members is None else np.where(places < 0, -1, members[places])

    def _itself(self, normal: _Normal, rows: Integers, values: Floats) -> Integers | None:
        """Where each row is among the normal ones; or else a copy, so that copies agree; or -1."""
        if not self.view.is_fitted or normal.numbers is None:
            return None
        numbers, by_number = self.table.numbers_of(rows), np.argsort(normal.numbers)
        own = by_number[np.searchsorted(normal.numbers[by_number[:-1]], numbers)]
        copy = np.append(normal.copies.first_rows, -1)[normal.copies.find(as_rows(values))]
        return np.where(normal.numbers[own] == numbers, own, copy)

    def _normal(self, key: GroupKey) -> _Normal:
        model = self.view.model
        if (normal := model.references.get(key)) is not None:
            return normal
        rows, positions = model.normal_rows(key)
        rows, members = as_rows(rows[:, self._judged]), model.members.get(key)
        normal = _Normal(
            reference=self._reference(rows, model.detectors[key].index.metric),
            positions=positions,
            numbers=None if members is None else members[positions],
            copies=Index(rows, Metric.minkowski(rows.shape[1])),
        )
        # The first ones stay. Batches go through the groups in turn, so the latest never serve.
        if len(model.references) < _MOST_KEPT_REFERENCES:
            model.references[key] = normal
        return normal

    def _reference(self, rows: Floats, metric: Metric) -> Reference:
        options, chosen = self.view.model.options, self.view.model.selection.row_options.weights
        nominal = np.array([column.role in ("categorical", "binary") for column in self.columns])
        if options.distance.scale in _RAW_SCALES:
            weights = np.abs(metric.weights[self._judged])
            return Reference(rows, nominal, weights, options.search, raw_units=True)
        weights = np.array([(chosen or {}).get(column.name, 1.0) for column in self.columns])
        return Reference(rows, nominal, weights, options.search)


def require_row(row: object, count: int) -> int:
    if isinstance(row, bool) or not isinstance(row, Integral) or not -count <= int(row) < count:
        raise AloofError(
            "bad-row",
            "A row is given by its position, from 0 to {last:,}, not as {given!r}.",
            last=count - 1,
            given=row,
        )
    return int(row) % count
