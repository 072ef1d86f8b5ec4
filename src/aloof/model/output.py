"""The columns that are added to the input, for a whole table or for one batch of it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.model.explaining import Explainer, View
from aloof.runtime.arrays import Floats, Integers
from aloof.table.forks import require_working_polars


class RowNumbers(NamedTuple):
    """A number for each of a few rows."""

    rows: Integers  # ascending
    numbers: Integers

    def between(self, start: int, stop: int) -> "RowNumbers":
        part = slice(*np.searchsorted(self.rows, [start, stop]))
        return RowNumbers(self.rows[part] - start, self.numbers[part])


class Annotations(NamedTuple):
    """What the output says of rows that only the whole table can tell."""

    findings: RowNumbers  # of the flagged rows
    ranks: RowNumbers | None  # if the method lists rows in an order of its own

    def between(self, start: int, stop: int) -> "Annotations":
        ranks = self.ranks and self.ranks.between(start, stop)
        return Annotations(self.findings.between(start, stop), ranks)


def added_columns(
    view: View,
    scores: Floats,
    annotations: Annotations,
    look_at: Callable[[Integers], tuple[Explainer, Integers]],
) -> dict[str, Any]:
    """`look_at` gives an explainer that has these rows, and their positions in it."""
    import polars as pl

    require_working_polars()

    def sparse(rows: Integers, values: Any, kind: Any = pl.String) -> pl.Series:
        column = pl.repeat(None, len(scores), dtype=kind, eager=True)
        return column.scatter(rows, pl.Series(values, dtype=kind)) if len(rows) else column

    has_own_columns = any(detector.fit.columns for detector in view.model.detectors.values())
    has_reason = ~(scores <= view.threshold)
    seen = np.flatnonzero(has_reason | has_own_columns)
    explainer, positions = look_at(seen)
    verdicts, rows = explainer.verdicts(positions[has_reason[seen]]), seen[has_reason[seen]]
    added = {
        "outlier_score": scores,
        "is_outlier": scores > view.threshold,
        "outlier_reason": sparse(rows, [verdict.reason for verdict in verdicts]),
        "outlier_kind": sparse(rows, [verdict.kind for verdict in verdicts]),
        "outlier_column": sparse(rows, [verdict.column for verdict in verdicts]),
        "outlier_expected": sparse(rows, [verdict.expected for verdict in verdicts]),
        "outlier_finding": sparse(*annotations.findings, pl.Int64),
    }
    if annotations.ranks:
        added["outlier_rank"] = ranks = -np.isnan(scores).astype(np.int32)  # -1 if it has no score
        ranks[annotations.ranks.rows] = annotations.ranks.numbers
    return added | (_own_columns(explainer) if has_own_columns else {})


def _own_columns(explainer: Explainer) -> dict[str, NDArray[Any]]:
    """The method's further output, such as clusters."""
    view, prepared = explainer.view, explainer.prepared
    first = next(iter(view.model.detectors.values())).fit.columns
    columns = {
        name: np.full(len(prepared.rows), {"f": np.nan, "i": -1}.get(own.dtype.kind, 0), own.dtype)
        for name, own in first.items()
    }
    for key, members in prepared.groups.items():
        detector = view.model.detectors[key]
        own = detector.fit.columns if view.is_fitted else detector.describe(prepared.take(members))
        for name, values in own.items():
            columns[name][members] = values
    return columns
