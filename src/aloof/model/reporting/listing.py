"""The listed rows as the page has them, each beside its similar rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aloof.model.reporting.limits import LONGEST_CELL, LONGEST_NAME, LONGEST_TEXT, shorten
from aloof.model.reporting.rows import RowRequest, Seen, finding_numbers
from aloof.model.run import Run
from aloof.reasons import Explanation
from aloof.report import data
from aloof.table import Table

_MOST_COMPARED_COLUMNS = 24


def listed_rows(
    run: Run, request: RowRequest, seen: Seen
) -> tuple[list[data.ListedRow], list[data.ListedColumn]]:
    columns, rows = _Columns(request), []
    findings = finding_numbers(run, seen.rows)
    for turn in np.lexsort((seen.rows, -seen.scores)).tolist():
        if (details := seen.details[turn]) is None:
            continue
        verdict, label, group = details.named.verdict, details.named.label, seen.groups[turn]
        reasons = details.explanation.reasons if details.explanation else []
        blamed = columns.places_of([verdict.column, *(reason.column for reason in reasons)])
        row = data.ListedRow(
            number=int(seen.rows[turn]) + 1,
            score=float(seen.scores[turn]),
            cells=details.cells,
            values=details.values,
            similar=columns.similar_rows(details.explanation, blamed),
            finding=findings[turn],
            label=label and shorten(label, LONGEST_NAME),
            group=group and shorten(group, LONGEST_NAME),
            kind=verdict.kind,
            reason=shorten(verdict.reason, LONGEST_TEXT),
            column=verdict.column,
            expected=verdict.expected and shorten(verdict.expected, LONGEST_CELL),
            blamed=blamed,
        )
        rows.append(row if row.finding else columns.without_names(row))
    return rows, columns.finish(run.table)


class _Columns:
    """Similar rows share most of their values, so each column keeps a value once."""

    def __init__(self, request: RowRequest) -> None:
        self._places = {name: place for place, name in enumerate(request.columns)}
        self._names, self._private = request.columns, set(self.places_of([*request.private]))
        self._entries: list[dict[Any, int]] = [{} for _ in request.columns]

    def places_of(self, names: Sequence[str | None]) -> list[int]:
        return [self._places[name] for name in dict.fromkeys(names) if name in self._places]

    def without_names(self, row: data.ListedRow) -> data.ListedRow:
        """For a row that only came close. Its reason could quote any of its cells."""
        cells = ["" if place in self._private else own for place, own in enumerate(row.cells)]
        values = [None if place in self._private else own for place, own in enumerate(row.values)]
        return data.ListedRow(row.number, row.score, cells, values, row.similar)

    def similar_rows(
        self, explanation: Explanation | None, blamed: Sequence[int]
    ) -> data.SimilarRows | None:
        if not (explanation and explanation.similar_values):
            return None
        public = set(self.places_of([*explanation.similar_values])) - self._private
        cells = {}
        for place in sorted(public, key=lambda p: (p not in blamed, p))[:_MOST_COMPARED_COLUMNS]:
            entries, values = self._entries[place], explanation.similar_values[self._names[place]]
            cells[place] = [entries.setdefault(value, len(entries)) for value in values]
        return data.SimilarRows([row + 1 for row in explanation.similar_rows], cells)

    def finish(self, table: Table) -> list[data.ListedColumn]:
        columns = []
        for name, entries in zip(self._names, self._entries, strict=True):
            # An explanation has numbers as floats, gaps as None, and all else as text.
            show = table.column(name).show
            texts = [show(own) if isinstance(own, float) else own or "missing" for own in entries]
            columns.append(
                data.ListedColumn(
                    name=shorten(name, LONGEST_CELL),
                    texts=[shorten(text, LONGEST_NAME) for text in texts],
                    values=[own if isinstance(own, float) else None for own in entries],
                )
            )
        return columns
