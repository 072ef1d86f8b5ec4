"""The oddest rows, each cell beside those of the similar rows. Its size is bounded."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from aloof.reasons import Comparison
from aloof.report.summary import spell_number
from aloof.runtime.arrays import Floats, Integers

Result = Any

MOST_ROWS = 500
_MOST_CELLS = 5000  # of all the listed rows together; each brings those of its similar rows
_CELLS_OF_A_ROW = 24
_ROWS_WITHOUT_OUTLIERS = 5
_LONGEST_TEXT, _LONGEST_REASON = 80, 600


@dataclass(frozen=True)
class Listing:
    """The flagged rows, oddest first; or if there are none, those that came closest."""

    names: tuple[str, ...]  # of the compared columns, which rows refer to by their place here
    rows: list[dict[str, Any]]
    columns: dict[int, dict[str, Any]]  # the `values` that cells refer to, their `texts`, `extent`
    labels: dict[int, str]  # of the similar rows

    @classmethod
    def of(cls, result: "Result", most: int = MOST_ROWS) -> "Listing":
        names = tuple(column.name for column in result.explainer.columns)
        flagged = int(result.is_outlier.sum())
        most = min(most, _MOST_CELLS // min(len(names), _CELLS_OF_A_ROW) // 100 * 100)
        ranked = result.ranked(min(flagged or _ROWS_WITHOUT_OUTLIERS, most))
        rows: list[dict[str, Any]] = [
            {
                "number": row + 1,
                "label": None if label == f"row {row + 1}" else shorten(label),
                "score": finite(result.scores[row]),
                "score_text": spell_number(result.scores[row], 3),
                "is_outlier": bool(flagged),
                "group": shorten(group.name) if (group := result.group_of(row)) else "",
                "cells": [],
                # For vectors, which have no cells to compare.
                "reason": shorten(verdict.reason, _LONGEST_REASON),
                "others": "nearest rows",
                "blamed": [],
                "similar": [],
            }
            for row, label, verdict in zip(
                ranked.tolist(), result.table.labels(ranked), result.verdicts(ranked), strict=True
            )
        ]
        cells = _Cells()
        for places, comparison, similar_rows in result.explainer.comparisons(ranked):
            members = [rows[place] for place in places]
            for number, line in enumerate(comparison.lines()):
                blamed = comparison.attribution.columns[number]
                similar = [] if similar_rows is None else similar_rows[number].tolist()
                members[number] |= {
                    "reason": shorten(line, _LONGEST_REASON),
                    "others": comparison.others,
                    "blamed": blamed[blamed >= 0].tolist(),
                    "similar": [row + 1 for row in similar if row >= 0],
                }
            cells.add(comparison, members)
        similar_numbers = sorted({number for row in rows for number in row["similar"]})
        labels = result.table.labels(np.array(similar_numbers) - 1) if result.fitted else []
        named = {
            number: shorten(label)
            for number, label in zip(similar_numbers, labels, strict=False)
            if label != f"row {number}"
        }
        return cls(names, rows, cells.finish(result), named)


class _Cells:
    """Gives rows their cells, in which each value is its place among its column's values."""

    def __init__(self) -> None:
        self._waiting: dict[int, list[tuple[list[dict[str, Any]], Floats]]] = defaultdict(list)

    def add(self, comparison: Comparison, rows: list[dict[str, Any]]) -> None:
        shown = _shown_cells(comparison.attribution.columns, len(comparison.columns))
        for place in np.unique(shown).tolist():
            chosen = np.flatnonzero((shown == place).any(axis=1))
            usual = comparison.phrases(chosen, place)[1]
            cells = [{"column": place, "usual": shorten(text)} for text in usual]
            for row, cell in zip(chosen.tolist(), cells, strict=True):
                rows[row]["cells"].append(cell)
            values = [comparison.rows[chosen, place], comparison.similar_values(chosen, place)]
            self._waiting[place].append((cells, np.column_stack(values)))

    def finish(self, result: "Result") -> dict[int, dict[str, Any]]:
        columns = {}
        for place, parts in self._waiting.items():
            column = result.explainer.columns[place]
            distinct = np.unique(np.concatenate([values.ravel() for _, values in parts]))
            for cells, values in parts:
                for cell, own in zip(
                    cells, np.searchsorted(distinct, values).tolist(), strict=True
                ):
                    cell["values"] = own  # the row's own, then the similar rows'
            texts = column.show_all(distinct)
            is_ordered = column.role not in ("categorical", "binary")
            columns[place] = {
                "name": shorten(column.name),
                "texts": texts
                if max(map(len, texts)) <= _LONGEST_TEXT
                else list(map(shorten, texts)),
                "values": json_numbers(to_draw(distinct)) if is_ordered else None,
                "extent": normal_extent(result, column.values) if is_ordered else None,
            }
        return columns


def _shown_cells(blamed: Integers, width: int) -> Integers:
    """For each row, the columns of its reasons and then the table's first ones."""
    first = np.tile(np.arange(min(width, _CELLS_OF_A_ROW)), (len(blamed), 1))
    last = slice(first.shape[1] - blamed.shape[1], None)
    if width > _CELLS_OF_A_ROW:
        first[:, last] = np.where(blamed >= last.start, blamed, first[:, last])[:, ::-1]
    return first


def normal_extent(result: "Result", values: Floats) -> list[float] | None:
    """The lowest and highest of a column's values in a sample of the rows that aren't flagged."""
    step = max(len(result.scores) // 5000, 1)
    values = values[::step][result.scores[::step] <= result.threshold]
    values = values[~np.isnan(values)]
    return [float(values.min()), float(values.max())] if len(values) else None


def shorten(text: str, most: int = _LONGEST_TEXT) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def finite(value: float) -> float:
    """JSON has no infinity."""
    return min(max(float(value), -sys.float_info.max), sys.float_info.max)


def to_draw(values: Floats) -> Floats:
    """Rounded to a millionth of their range, which no screen shows, so that the page is smaller."""
    half_range = np.fmax.reduce(values / 2, initial=-np.inf) - np.fmin.reduce(
        values / 2, initial=np.inf
    )
    return values.round(6 - int(np.log10(half_range))) if 1e-15 < half_range < 1e15 else values


def json_numbers(values: Floats) -> list[float | None]:
    """JSON has no NaN either."""
    return [None if value != value else value for value in np.clip(values, -1e308, 1e308).tolist()]
