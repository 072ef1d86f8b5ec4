"""The columns that say where a row is, for `spatial`: coordinates, or the IDs of a graph's nodes.

They come first in a model's columns. In its rows, an ID is replaced by the number of its node.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from aloof.errors import AloofError
from aloof.methods.spatial.globe import require_degrees
from aloof.methods.spatial.method import Spatial
from aloof.runtime.arrays import Floats, Integers
from aloof.table import Table
from aloof.table.column import require_finite
from aloof.table.spellings import find_name, listing

if TYPE_CHECKING:
    from aloof.table.read.edges import Edges


def with_edges(method: Spatial, table: Table) -> Spatial:
    """The method with its edges read, and tied to the table's column of IDs."""
    from aloof.table.read.edges import identifiers, read_edges

    edges = read_edges(method.edges)
    node = _find_node(table, edges) if method.node is None else table.column(method.node).name
    ids = identifiers(table, node).drop_nulls().unique().sort()
    links = edges.links(ids, node)
    return replace(method, edges=edges.name, node=node, nodes=ids.to_list(), links=links)


def _find_node(table: Table, edges: "Edges") -> str:
    """The column that the file names, or else the one that holds the most of its IDs."""
    from aloof.table.read.edges import identifiers

    names = [column.name for column in table.columns]
    if named := find_name(edges.column, names):
        return named
    labels = [column.name for column in table.columns if column.role == "id"]
    if len(labels) == 1:
        return labels[0]
    wanted = edges.ends.unique()
    held = {name: identifiers(table, name).unique().is_in(wanted.implode()).sum() for name in names}
    most = max(held[name] for name in labels or names)
    best = [name for name in labels or names if held[name] == most]
    if len(best) > 1 or 2 * most < len(wanted):
        raise AloofError(
            f"Cannot tell which column holds the IDs in {edges.name}. Name one of "
            f"{listing(labels or names)} with node."
        )
    return best[0]


def placed_rows(table: Table, names: Sequence[str], method: Spatial) -> Floats:
    """The named columns side by side, with the places checked."""
    if method.coordinates:
        for column in map(table.column, method.coordinates):
            if column.levels or np.isnan(column.values).all():
                raise AloofError(
                    f"The coordinate {column.name!r} is not a column of numbers. Name another, or "
                    "set its role to numeric with the roles option."
                )
            require_finite(column.name, column.values)
        rows = table.matrix(names)
        if method.degrees:
            require_degrees(rows, method.degrees, names, table.name_row)
        return rows

    import polars as pl

    from aloof.table.read.edges import identifiers, places_among

    ids = identifiers(table, names[0])
    nodes = places_among(ids, pl.Series(method.nodes, dtype=pl.String))
    return np.c_[np.where(ids.is_null().to_numpy(), np.nan, nodes), table.matrix(names[1:])]


def require_one_row_a_node(
    table: Table, method: Spatial, rows: Floats, groups: Iterable[Integers]
) -> None:
    for members in groups:
        by_node = members[np.argsort(rows[members, 0], kind="stable")]
        if (repeats := np.flatnonzero(np.diff(rows[by_node, 0]) == 0)).size:
            first, second = by_node[repeats[0] : repeats[0] + 2].tolist()
            node = method.nodes[int(rows[first, 0])]
            raise AloofError(
                f"The ID {node!r} is in {table.name_row(first)} and again in "
                f"{table.name_row(second)}, but a node is one row. Remove one, or if each period "
                "has its own row, name the period's column with by."
            )
