"""Models that earlier releases saved. Each step has fixtures in tests/fixtures."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from aloof.errors import AloofWarning
from aloof.messages import Message
from aloof.model.columns import lay_out
from aloof.model.fit import fit_prepared
from aloof.model.fitted import FittedModel
from aloof.model.prepare import Prepared, Selection
from aloof.model.whole_table import PreparedRows
from aloof.runtime.arrays import Floats
from aloof.table import Column, ColumnSchema, Schema, Table, read_table
from aloof.table.column import Parsed


def from_version_1(plain: dict[str, Any]) -> dict[str, Any]:
    sampled_from = int(plain.get("sampled_from") or 0)
    groups = [
        {"members": None, **group}
        | {"metric": group["metric"] | {"whitening": None, "sphere_radius": 0.0}}
        | {"fitted_rows": sampled_from or len(group["rows"]), "is_sample": bool(sampled_from)}
        for group in plain["groups"]
    ]
    return plain | {"given": [], "context_columns": 0, "profile": None, "groups": groups}


def fit_again(selection: Selection, schema: Schema, groups: Sequence[Any]) -> FittedModel:
    """A model of a method that has changed since, from the rows and options that it holds."""
    by, specs = selection.row_options.by or (), {spec.name: spec for spec in schema.columns}
    sizes = [len(group["rows"]) for group in groups]
    keys = [
        _values_of([group["key"][place] for group in groups], specs[name])
        for place, name in enumerate(by)
    ]
    rows = np.column_stack(
        [np.concatenate([group["rows"] for group in groups]), *(key.repeat(sizes) for key in keys)]
    )
    names = (*selection.names, *by)
    columns = [
        Column(**vars(specs[name]), load=partial(Parsed, values))
        for name, values in zip(names, rows.T, strict=True)
    ]
    options, fitted_rows = selection.options, sum(group["fitted_rows"] for group in groups)
    if options.cut.top and fitted_rows > len(rows):  # It holds a sample, which has its share.
        top = -(-options.cut.top * len(rows) // fitted_rows)
        options = replace(options, cut=replace(options.cut, top=top))
    width = len(selection.names)
    layout = lay_out(columns[:width], selection.row_options.weights, columns[width:])
    selection = replace(selection, options=options, names=names, context_count=len(by))
    table = Table(len(rows), columns, [], {}, schema, rows)
    prepared = Prepared(table, rows, {(): np.arange(len(rows))}, {}, not np.isnan(rows).any())
    model = fit_prepared(PreparedRows(prepared, selection), selection, layout).model
    note = Message(
        "model-fitted-again",
        "This model was saved by an earlier aloof, whose {method} scored rows differently. It "
        "was fitted again to the {rows:,} rows that it holds, with the same roles, groups and "
        "kind of cut. Save it again to keep that, or better, fit the original table.",
        method=options.method.name,
        rows=len(rows),
    )
    warnings.warn(AloofWarning.of(note), stacklevel=2)
    members = [group["members"] for group in groups]
    known: dict[Any, Any] = (
        {} if any(own is None for own in members) else {(): np.concatenate(members)}
    )
    return replace(model, members=known, notes=(note,))


def _values_of(names: list[str | None], spec: ColumnSchema) -> Floats:
    """The values that a column has for these names of groups."""
    import polars as pl

    cells = pl.Series(spec.name, names, pl.String)
    if spec.kind == "number" and spec.role != "id":  # Such a name is how Python prints a float.
        cells = cells.cast(pl.Float64, strict=False)
    schema = Schema((replace(spec, date_order="ymd"),))
    return read_table(cells.to_frame(), schema=schema).columns[0].values
