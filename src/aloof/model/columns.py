"""From the user's options and a table's columns to all that a fit needs to know."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aloof.engine.distance import ColumnKind
from aloof.errors import AloofError, AloofWarning
from aloof.methods import Method
from aloof.methods.neighbours.base import UsesNeighbours
from aloof.methods.neighbours.top import Farthest
from aloof.methods.spatial.method import Spatial
from aloof.model.distance import Layout
from aloof.model.options import Recipe, RowOptions
from aloof.model.places import with_edges
from aloof.table import Column, Table


def settle(
    table: Table, recipe: Recipe, options: RowOptions, notes: list[str]
) -> tuple[Recipe, RowOptions, Layout]:
    """The options with their columns found and their defaults filled in, and the columns used."""
    if options.by or options.weights:
        given = (options.weights or {}).items()
        weights = {table.column(name).name: weight for name, weight in given}
        options = replace(options, by=_find_columns(table, options.by or ()), weights=weights)
    method = _tied_to(table, recipe.method)
    is_array = table.reading["format"] in ("array", "npy")
    if is_array and type(method) is Farthest and recipe.distance.metric != "gower":
        scale = recipe.distance.scale or "none"  # It takes bare numbers as an estimator does.
        recipe = replace(recipe, distance=replace(recipe.distance, scale=scale))
    places = method.place_columns
    columns = _choose_columns(table, recipe, [*(options.by or ()), *places], notes)
    layout = _lay_out([*map(table.column, places), *columns], options.weights)
    has_categories = layout.kinds is not None and any(map(_is_category, columns))
    distance = recipe.distance.settled(method, has_categories, method.default_scale)
    return Recipe(method, distance, recipe.cut, recipe.search, recipe.given), options, layout


def suit_small_table(recipe: Recipe, rows: int, warn: bool = True) -> Method:
    """The method with fewer neighbours, if those that nobody asked for would be all the rows.

    An outlier that is every row's neighbour raises every row's score, and so hides.
    """
    method = recipe.method
    if not isinstance(method, UsesNeighbours) or method.place_columns:
        return method
    if "n_neighbors" in recipe.given or rows > method.n_neighbors + 1:
        return method
    suited = replace(method, n_neighbors=max(3, rows // 2))
    if warn and suited != method:
        message = f"The table is small, so n_neighbors is {suited.n_neighbors}."
        warnings.warn(message, AloofWarning, stacklevel=5)
    return suited


def _tied_to(table: Table, method: Method) -> Method:
    """The method with the columns that it names found in the table, and its edges read."""
    if not isinstance(method, Spatial):
        return method
    if method.coordinates:
        return replace(method, coordinates=_find_columns(table, method.coordinates))
    return with_edges(method, table)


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
    table: Table, recipe: Recipe, by: Sequence[str], notes: list[str]
) -> list[Column]:
    """The columns that enter the distance."""
    candidates = [column for column in table.columns if column.name not in by]
    columns = [column for column in candidates if column.used]
    categories = [column.name for column in columns if _is_category(column)]
    if categories and not recipe.distance.keeps_categories(recipe.method):
        cause = (
            "only Gower distance compares them, and a metric, scale or distance was given"
            if recipe.method.takes_categories
            else f"the method {recipe.method.name} takes numbers only"
        )
        notes.append(f"Categories are left out, because {cause}: {', '.join(categories)}.")
        columns = [column for column in columns if not _is_category(column)]
        if not columns:
            raise AloofError(f"No numeric column is left to compare rows on. {notes[-1]}")
    if columns:
        return columns
    # A table of identical rows is valid: it has no outliers.
    constants = [c for c in candidates if c.role == "constant" and c.kind == "number"]
    if not constants:
        roles = ", ".join(f"{column.name} ({column.role})" for column in candidates[:20])
        raise AloofError(
            f"No column holds numbers or categories to compare rows on: {roles or 'none is left'}. "
            "If one of them does, set its role with the roles option."
        )
    notes.append("Every column that could be compared is constant, so no row stands out.")
    return constants


def _lay_out(columns: Sequence[Column], weights: Mapping[str, float] | None) -> Layout:
    names = tuple([column.name for column in columns])
    for name in weights or ():
        if name not in names:
            raise AloofError(
                f"weights names {name!r}, which is not among the columns that are compared: "
                f"{', '.join(names)}."
            )
    if weights and not any(weights.get(name, 1.0) for name in names):
        raise AloofError("weights gives every column 0. At least one must count.")
    chosen = np.array([weights.get(name, 1.0) for name in names]) if weights else None
    if not any(map(_is_category, columns)):
        return Layout(names, weights=chosen)
    kinds = np.array([_kind(column) for column in columns], np.int64)
    return Layout(names, kinds, np.array([_range(column) for column in columns]), chosen)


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
