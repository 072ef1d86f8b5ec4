"""From the user's options and a table's columns to all that a fit needs to know."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aloof.engine.distance import ColumnKind
from aloof.errors import AloofError
from aloof.messages import Message
from aloof.methods import Method
from aloof.model.distance import ColumnTraits
from aloof.model.latitudes import latitude_and_longitude
from aloof.model.options import Options, RowOptions
from aloof.model.places import read_links
from aloof.model.prepare import Selection
from aloof.model.vectors import resolve_vectors
from aloof.table import Column, Schema, Table


def resolve_columns(
    table: Table, options: Options, row_options: RowOptions
) -> tuple[Selection, ColumnTraits, list[Message]]:
    """The options with their columns found and their defaults filled in, and the columns used."""
    notes: list[Message] = []
    if row_options.by or row_options.weights:
        given = (row_options.weights or {}).items()
        weights = {table.column(name).name: weight for name, weight in given}
        by = _find_columns(table, row_options.by or ())
        row_options = replace(row_options, by=by, weights=weights)
    if as_vectors := resolve_vectors(table, options, row_options):
        return as_vectors
    method, distance = _with_places(table, options.method), options.distance
    is_array = table.reading["format"] in ("array", "npy")
    if is_array and not method.scales_arrays and distance.metric != "gower":
        distance = replace(distance, scale=distance.scale or "none")
    options = replace(options, method=method, distance=distance)
    places = method.places.columns if method.places else ()
    compared = _choose_columns(table, options, [*(row_options.by or ()), *places], notes)
    if distance.metric == "haversine":
        compared = latitude_and_longitude(compared, notes)
    context = _context_columns(table, compared, row_options) if method.takes_every_column else []
    layout = lay_out([*map(table.column, places), *compared], row_options.weights, context)
    distance = distance.settled(method, any(map(_is_category, compared)), method.default_scale)
    options = replace(options, distance=distance)
    return Selection(options, row_options, tuple(layout.names), len(context)), layout, notes


def schema_to_keep(schema: Schema, selection: Selection) -> Schema:
    """A model must not give away IDs that it does not use, nor ask for columns beside a vector."""
    needed, columns = {*selection.names, *selection.split_by}, []
    for spec in schema.columns:
        if spec.name not in needed and spec.used and selection.vector_column:
            spec = replace(spec, role="ignored", reason="it is beside a vector", levels=())
        elif spec.name not in needed and spec.repeats:
            spec = replace(spec, levels=())
        columns.append(spec)
    return replace(schema, columns=tuple(columns))


def _with_places(table: Table, method: Method) -> Method:
    """The method with the columns of its places found in the table, and its edges read."""
    if not (places := method.places):
        return method
    if places.coordinates:
        return method.at_places(
            places._replace(coordinates=_find_columns(table, places.coordinates))
        )
    return method.at_places(*read_links(places, table))


def _context_columns(table: Table, compared: list[Column], row_options: RowOptions) -> list[Column]:
    by, taken = row_options.by or (), {column.name for column in compared}
    others = (column for column in table.columns if column.name not in taken)
    return [
        column for column in others if column.role not in ("ignored", "vector") or column.name in by
    ]


def _find_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The columns meant by names that may have been joined with commas."""
    known = {column.name for column in table.columns}
    parts = (part for name in names for part in ([name] if name in known else name.split(",")))
    return [table.column(part if part in known else part.strip()).name for part in parts]


def _is_category(column: Column) -> bool:
    """Whether the column needs Gower distance. Zeros and ones can pass for numbers."""
    if column.role == "constant":
        return False
    return column.asymmetric or not (column.role == "numeric" or column.is_number)


def _choose_columns(
    table: Table, options: Options, by: Sequence[str], notes: list[Message]
) -> list[Column]:
    """The columns that enter the distance."""
    candidates = [column for column in table.columns if column.name not in by]
    columns = [column for column in candidates if column.used]
    categories = [column.name for column in columns if _is_category(column)]
    if categories and not options.distance.keeps_categories(options.method):
        cause = (
            "only Gower distance compares them, and a metric, scale or distance was given"
            if options.method.takes_categories
            else f"the method {options.method.name} takes numbers only"
        )
        notes.append(
            Message(
                "categories-left-out",
                "Categories are left out, because {cause}: {names}.",
                cause=cause,
                names=", ".join(categories),
            )
        )
        columns = [column for column in columns if not _is_category(column)]
        if not columns:
            raise AloofError(
                "no-columns", "No numeric column is left to compare rows on. {why}", why=notes[-1]
            )
    if columns:
        return columns
    # A table of identical rows is valid: it has no outliers.
    constants = [c for c in candidates if c.role == "constant" and c.kind == "number"]
    if not constants:
        roles = ", ".join(f"{column.name} ({column.role})" for column in candidates[:20])
        raise AloofError(
            "no-columns",
            "No column holds numbers or categories to compare rows on: {roles}. "
            "If one of them does, set its role with `roles`.",
            roles=roles or "none is left",
        )
    notes.append(
        Message(
            "all-constant", "Every column that could be compared is constant, so no row stands out."
        )
    )
    return constants


def lay_out(
    columns: Sequence[Column], weights: Mapping[str, float] | None, context: Sequence[Column]
) -> ColumnTraits:
    """The columns of the `context` come last, and count for nothing."""
    names = tuple([column.name for column in columns])
    for name in weights or ():
        if name not in names:
            raise AloofError(
                "weight-of-unused-column",
                "`weights` names {column!r}, which is not among the columns that are compared: "
                "{names}.",
                column=name,
                names=", ".join(names),
            )
    if weights and not any(weights.get(name, 1.0) for name in names):
        raise AloofError(
            "bad-option-value", "`weights` gives every column 0. At least one must count."
        )
    chosen = None
    if weights or context:
        chosen = np.array([(weights or {}).get(name, 1.0) for name in names] + [0.0] * len(context))
    has_categories, columns = any(map(_is_category, columns)), [*columns, *context]
    names = tuple([column.name for column in columns])
    if not has_categories:
        return ColumnTraits(names, weights=chosen)
    kinds = np.array([_kind(column) for column in columns], np.int64)
    return ColumnTraits(names, kinds, np.array([_range(column) for column in columns]), chosen)


def _range(column: Column) -> float:
    """What Gower distance divides by, or NaN if that is up to the values."""
    if _kind(column) != ColumnKind.NUMERIC:
        return 1.0
    return len(column.levels) - 1.0 if column.role == "ordinal" else math.nan


def _kind(column: Column) -> ColumnKind:
    if column.asymmetric:
        return ColumnKind.ASYMMETRIC
    ordered = column.role == "ordinal" or not _is_category(column)
    return ColumnKind.NUMERIC if ordered else ColumnKind.NOMINAL
