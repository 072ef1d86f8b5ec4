"""The rows that a model holds, and fitting it again to some rows: for updates and p-values."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aloof.messages import Message
from aloof.methods.in_memory import InMemory
from aloof.model.columns import lay_out
from aloof.model.fit import fit_prepared
from aloof.model.fitted import FittedModel, cannot_refit
from aloof.model.kept_sample import draw_kept_sample
from aloof.model.prepare import GroupKey, Prepared
from aloof.model.tables import Describe
from aloof.model.whole_table import PreparedRows
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.stats.thresholds import Cut
from aloof.table import Column, Table
from aloof.table.column import Parsed


class HeldRows(NamedTuple):
    """One group's rows, in the table's order."""

    rows: Floats
    positions: Integers  # in the fitted table, which each update lengthens
    weight: float = 1.0  # how many fitted rows each stands for

    def take(self, chosen: Integers) -> "HeldRows":
        return HeldRows(self.rows[chosen], self.positions[chosen], self.weight)


def held_rows(model: FittedModel) -> dict[GroupKey, HeldRows]:
    """All the fitted rows; or where a saved model would have only a sample of them, that."""
    model, held, start = model.able_to_score(), {}, 0
    if obstacle := _why_no_refit(model):
        raise cannot_refit(obstacle)
    for key, detector in model.detectors.items():
        rows, context = detector.index.rows, detector.context
        # A model of format 1 may not know where its rows were.
        positions = model.members.get(key, start + np.arange(len(rows)))
        if model.sample:
            rows, positions = model.sample
        elif model.method.takes_every_column:
            rows, positions = draw_kept_sample(InMemory(rows, context, positions))
        held[key] = HeldRows(rows, positions, context.row_count / len(rows))
        start += len(rows)
    return held


def _why_no_refit(model: FittedModel) -> Message | None:
    if not model.sample and any(detector.is_sample for detector in model.detectors.values()):
        return Message("no-fair-sample", "holds no fair sample of its table: fit that table again")
    return model.method.why_no_refit(next(iter(model.detectors.values())).fit.state)


def fit_rows(model: FittedModel, held: Mapping[GroupKey, HeldRows]) -> FittedModel:
    """A model with the options and schema of this one, and the method's own cut."""
    selection = replace(model.selection, options=replace(model.options, cut=Cut()))
    rows = as_rows(np.concatenate([group.rows for group in held.values()]))
    ends = np.cumsum([len(group.rows) for group in held.values()])
    members = dict(zip(held, np.split(np.arange(len(rows)), ends[:-1]), strict=True))
    specs = {spec.name: spec for spec in model.schema.columns}
    columns = [
        Column(**vars(specs[name]), load=partial(Parsed, values))
        for name, values in zip(selection.names, rows.T, strict=True)
    ]
    width = selection.judged.stop
    layout = lay_out(columns[:width], selection.row_options.weights, columns[width:])
    table = Table(len(rows), columns, [], {}, model.schema, np.empty((0, len(columns))))
    prepared = Prepared(table, rows, members, {}, bool(np.isfinite(rows).all()))
    weighted = _Weighted(prepared, selection)
    weighted.weights = {key: group.weight for key, group in held.items()}
    fitted = fit_prepared(weighted, selection, layout).model
    positions = {key: group.positions for key, group in held.items()}
    return replace(fitted, members=positions, inputs=model.inputs, path=model.path)


class _Weighted(PreparedRows):
    """A sample tells the method how long its table was."""

    weights: Mapping[Any, float]

    def dataset(self, key: GroupKey | None, describe: Describe) -> InMemory:
        weight = self.weights[key]
        return super().dataset(key, lambda columns, rows: describe(columns, round(rows * weight)))
