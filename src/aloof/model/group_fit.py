"""Fitting one group, in this process or in a task. Without `by`, the table is the one group."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.errors import AloofWarning
from aloof.messages import Message, Row
from aloof.methods import Fit, Method
from aloof.methods.dataset import Context, Dataset
from aloof.model.detector import Detector
from aloof.model.distance import ColumnTraits, build_metric, lacks_direction, no_direction
from aloof.model.events import Events
from aloof.model.normal_rows import NormalRows, holding_only
from aloof.model.prepare import GroupKey, Selection
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.columns import ColumnStatistics
from aloof.table import Column


class GroupFit(NamedTuple):
    method: Method  # as it suits the group
    size: int
    context: Context
    fit: Fit[Any]
    details: dict[str, Any]  # the search's and the method's
    events: Events  # in the table's rows
    ranked: Integers | None  # the same for `Fit.ranked`
    data: Dataset[Any] | None  # None if it was in a task, which has ended

    def detector(self, rows: Index | NormalRows, columns: Sequence[Column]) -> Detector:
        """With all its rows, or with some normal ones for reasons."""
        fit, context = self.fit, replace(self.context, columns=columns)
        if fit.events or fit.series:
            fit = replace(fit, events=(), series=None)
        index = rows if isinstance(rows, Index) else Index(rows.rows, context.metric)
        detector = Detector(self.method, context, index, fit, self.details, is_fitted_here=True)
        return detector if isinstance(rows, Index) else holding_only(rows, detector)


@dataclass(frozen=True)
class GroupFitter:
    selection: Selection
    layout: ColumnTraits
    columns: Sequence[Column]

    def describe(self, statistics: ColumnStatistics, row_count: int) -> Context:
        selection, options = self.selection, self.selection.options
        metric = build_metric(statistics, options.distance, self.layout)
        by, smallest = selection.by_places, selection.row_options.min_group_size
        return Context(self.columns, row_count, metric, options.search, by, smallest)

    def method_for(self, key: GroupKey, size: int) -> Method:
        options = self.selection.options
        method = options.method.for_size(size, options.given)
        if not key and method != options.method:
            template = "The table is small, so `n_neighbors` is {count}."
            warning = AloofWarning("small-table", template, count=vars(method)["n_neighbors"])
            warnings.warn(warning, stacklevel=2)
        return method


def fit_group(method: Method, data: Dataset[Any]) -> GroupFit:
    _require_directions(data)
    fit = method.fit(data)
    events = Events.in_table(fit.events, data.table_rows)
    ranked = None if fit.ranked is None else data.table_rows(fit.ranked)
    details = data.details | fit.details
    return GroupFit(method, len(data), data.context, fit, details, events, ranked, data)


def _require_directions(data: Dataset[Any]) -> None:
    if (metric := data.context.metric).family == "cosine":
        for positions in data.over_chunks(_first_without_direction, None, metric):
            if len(positions):
                raise no_direction(
                    Message("row", "row {row}", row=Row(data.table_rows(positions)[0]))
                )


def _first_without_direction(rows: Floats, start: int, _: None, metric: Metric) -> Integers:
    return start + np.flatnonzero(lacks_direction(rows, metric))[:1]
