"""One look at all the rows that a page lists or draws, wherever they are kept."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aloof.methods.findings import SERIES_KINDS
from aloof.model.explaining import Explainer
from aloof.model.findings import NamedRow, named_rows
from aloof.model.prepare import name_group
from aloof.model.reporting.limits import (
    LONGEST_CELL,
    MOST_COLUMNS,
    PageLimits,
    shorten,
)
from aloof.model.reporting.private import group_columns
from aloof.model.reporting.problems import SortedOut
from aloof.model.run import Run
from aloof.reasons import Explanation
from aloof.runtime.arrays import Floats, Integers
from aloof.table import Table
from aloof.table.cell_text import text_of

_MOST_AXES, _MOST_DATES = 12, 8
_FEWEST_COMPARED_ROWS, _COMPARED_OF_A_FINDING = 10, 10
# What is wrong with these has nothing to do with the rows that they resemble.
_NOT_COMPARED = (*SERIES_KINDS, "duplicate")


@dataclass(frozen=True, eq=False)
class RowRequest:
    """What to bring back."""

    listed: Integers  # rows whose cells are wanted
    compared: Integers  # those of them whose similar rows are wanted too
    columns: Sequence[str]  # of the listed rows
    axes: Sequence[str]  # of all rows, the most blamed first
    groups: Sequence[str]  # the columns that name a row's group
    private: frozenset[str]

    @classmethod
    def of(
        cls,
        run: Run,
        sorted_out: SortedOut,
        listed: Integers,
        private: frozenset[str],
        limits: PageLimits,
        axes: Sequence[str],
    ) -> "RowRequest":
        selection, columns = run.model.selection, run.table.columns
        blame = Counter(finding.column for finding in sorted_out.findings)
        compared = {*selection.names[selection.judged]}
        # One value of a vector means nothing alone.
        drawable = [c for c in columns if c.name not in private and c.role != "vector"]
        measures = sorted(
            (column for column in drawable if column.name in compared),
            key=lambda c: (not c.is_number or c.role == "binary", -blame[c.name]),
        )
        dates = [column for column in drawable if column.kind in ("date", "time")]
        places = [c for c in drawable if c.name in selection.names[: selection.judged.start]]
        usual = [c.name for c in (*measures[:_MOST_AXES], *dates[:_MOST_DATES], *places)]

        firsts = [
            run.findings.rows_of(finding.number - 1)[:_COMPARED_OF_A_FINDING]
            for finding in sorted_out.listed
            if finding.kind not in _NOT_COMPARED
        ]
        wanted = listed[np.isin(listed, np.concatenate([listed[:0], *firsts]))]
        wanted = wanted if sorted_out.listed else listed
        most = limits.compared_cells // max(len(compared), 10)
        kept = {c.name for c in sorted(columns, key=lambda c: -blame[c.name])[:MOST_COLUMNS]}
        return cls(
            listed=listed,
            compared=wanted[: limits.compared_cells and max(most, _FEWEST_COMPARED_ROWS)],
            columns=[column.name for column in columns if column.name in kept],
            axes=list(dict.fromkeys([*usual, *axes])),
            groups=group_columns(run),
            private=private,
        )


class Details(NamedTuple):
    """Of a listed row."""

    named: NamedRow
    cells: Sequence[str]
    values: Sequence[float | None]
    explanation: Explanation | None


class Seen(NamedTuple):
    rows: Integers
    scores: Floats
    values: Floats  # a column for each axis
    groups: Sequence[str | None]
    details: Sequence[Details | None]


def finding_numbers(run: Run, rows: Integers) -> list[int]:
    """0 for a row that is not flagged."""
    flagged, numbers = run.findings.of_rows
    places = np.searchsorted(flagged, rows)
    return (np.append(numbers, 0)[places] * (np.append(flagged, -1)[places] == rows)).tolist()


def look_at(run: Run, request: RowRequest, rows: Integers) -> Seen:
    """Rows without a score are left out."""
    scores = run.scored.scores_of(rows) if len(rows) else np.empty(0)
    rows, scores = rows[~np.isnan(scores)], scores[~np.isnan(scores)]
    answers = run.scored.visit(run.view, rows, partial(_look, request=request)) if len(rows) else []
    values = np.array([answer[0] for answer in answers]).reshape(len(rows), len(request.axes))
    return Seen(rows, scores, values, [a[1] for a in answers], [a[2] for a in answers])


def _look(
    explainer: Explainer, rows: Integers, request: RowRequest
) -> list[tuple[Floats, str | None, Details | None]]:
    numbers, some = explainer.table.numbers_of(rows), explainer.table.take(rows)
    values = np.empty((len(rows), len(request.axes)))
    for place, name in enumerate(request.axes):
        values[:, place] = some.column(name).values
    groups = explainer.group_names(rows)
    if request.groups and not explainer.view.model.selection.row_options.by:
        groups = list(map(name_group, zip(*map(some.text, request.groups), strict=True)))

    details: list[Details | None] = [None] * len(rows)
    if len(listed := np.flatnonzero(np.isin(numbers, request.listed))):
        names = named_rows(
            explainer, rows[listed]
        )  # first, since it works out all verdicts at once
        compared = listed[np.isin(numbers[listed], request.compared)]
        explained = explainer.explanations(rows[compared]) if len(compared) else []
        explanations = dict(zip(compared.tolist(), explained, strict=True))
        cells, sortable = _cells(some.take(listed), request.columns)
        for turn, named in enumerate(names):
            place = int(listed[turn])
            details[place] = Details(named, cells[turn], sortable[turn], explanations.get(place))
    return list(zip(values, groups, details, strict=True))


def _cells(table: Table, names: Sequence[str]) -> tuple[list[Any], list[Any]]:
    """For each row, its cells as typed, and as numbers where they have an order."""
    texts, values = [], []
    for name in names:
        column, typed = table.column(name), text_of(table.typed(name)).to_list()
        texts.append([shorten(text or "", LONGEST_CELL) for text in typed])
        is_ordered = column.kind != "text" and column.role not in ("id", "text", "vector")
        own = column.values if is_ordered else np.full(table.row_count, np.nan)
        values.append(np.where(np.isfinite(own), own, None).tolist())  # type: ignore[call-overload]
    return list(zip(*texts, strict=True)), list(zip(*values, strict=True))
