"""What the `row` check compares: the table's columns within their groups, and then durations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aloof.engine.distance import ColumnKind, Metric
from aloof.methods.auto.check import CheckContext
from aloof.methods.auto.durations import Span, durations, find_spans
from aloof.runtime.arrays import Floats


@dataclass(frozen=True)
class Inputs:
    context: CheckContext
    spans: Sequence[Span]

    @classmethod
    def choose(cls, sample: Floats, context: CheckContext) -> Self:
        """A metric that the user chose is over the table's own columns."""
        dates = [place for place, column in enumerate(context.columns) if column.role == "date"]
        is_free = context.metric.family == "gower"
        return cls(context, find_spans(sample, context.columns, dates) if is_free else [])

    @property
    def metric(self) -> Metric:
        metric, added = self.context.metric, (0, len(self.spans))
        if metric.kinds is None:
            return metric
        weights = np.pad(metric.weights, added, constant_values=metric.weights.max())
        kinds = np.pad(metric.kinds, added, constant_values=ColumnKind.NUMERIC.value)
        return replace(metric, weights=weights, kinds=kinds)

    def of(self, rows: Floats) -> Floats:
        groups = self.context.groups
        values = groups.standardise(rows) if groups else rows
        seconds = durations(rows, self.spans, self.context.columns)
        return np.column_stack([values, *seconds]) if seconds else values
