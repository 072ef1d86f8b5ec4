"""The columns that say where a row is, for a method that declares `places`: coordinates, or the IDs
of a graph's nodes.

They come first in a model's columns. In its rows, an ID is replaced by the number of its node.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from aloof.errors import AloofError
from aloof.methods.base import Places
from aloof.methods.spatial.globe import require_degrees
from aloof.runtime.arrays import Floats, Integers
from aloof.table import Table
from aloof.table.column import require_finite
from aloof.table.spellings import find_name, listing

if TYPE_CHECKING:
    from aloof.table.read.edges import Edges


def read_links(places: Places, table: Table) -> tuple[Places, Integers]:
    """The places tied to the table's column of IDs, and the links that their edges hold."""
    from aloof.table.read.edges import identifiers, read_edges

    edges = read_edges(places.edges)
    node = _find_node(table, edges) if places.node is None else table.column(places.node).name
    ids = identifiers(table, node).drop_nulls().unique().sort()
    return places._replace(edges=edges.name, node=node, nodes=ids.to_list()), edges.links(ids, node)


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
            "node-unknown",
            "Cannot tell which column holds the IDs in {edges}. Name one of {columns} with `node`.",
            edges=edges.name,
            columns=listing(labels or names),
        )
    return best[0]


def placed_rows(table: Table, names: Sequence[str], places: Places) -> Floats:
    """The named columns side by side, with the places checked."""
    if places.coordinates:
        for column in map(table.column, places.coordinates):
            if column.levels or np.isnan(column.values).all():
                raise AloofError(
                    "bad-coordinate",
                    "The coordinate {column!r} is not a column of numbers. Name another, or "
                    "set its role to numeric with `roles`.",
                    column=column.name,
                )
            require_finite(column.name, column.values)
        rows = table.matrix(names)
        if places.degrees:
            require_degrees(rows, places.degrees, names, table.name_row)
        return rows

    import polars as pl

    from aloof.table.read.edges import identifiers, places_among

    ids = identifiers(table, names[0])
    nodes = places_among(ids, pl.Series(places.nodes, dtype=pl.String))
    return np.c_[np.where(ids.is_null().to_numpy(), np.nan, nodes), table.matrix(names[1:])]


def require_one_row_a_node(
    table: Table, places: Places, rows: Floats, groups: Iterable[Integers]
) -> None:
    for members in groups:
        by_node = members[np.argsort(rows[members, 0], kind="stable")]
        if (repeats := np.flatnonzero(np.diff(rows[by_node, 0]) == 0)).size:
            first, second = by_node[repeats[0] : repeats[0] + 2].tolist()
            node = places.nodes[int(rows[first, 0])]
            raise AloofError(
                "repeated-node",
                "The ID {node!r} is in {first} and again in {second}, but a node is one row. "
                "Remove one, or if each period has its own row, name the period's column with "
                "`by`.",
                node=node,
                first=table.name_row(first),
                second=table.name_row(second),
            )
