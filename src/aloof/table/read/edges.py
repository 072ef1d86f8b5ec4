"""Edges between the rows of a table, from a list of pairs of IDs or from a .gal file."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Integers
from aloof.table import Table, TableOptions, about_file, read_table
from aloof.table.categories import column_text, missing_spellings
from aloof.table.cells import as_text
from aloof.table.read.decoding import encoding_of, to_utf8
from aloof.table.read.opening import read_bytes
from aloof.table.spellings import quote


@dataclass(frozen=True)
class Edges:
    name: str  # what messages call them
    ends: pl.Series  # the IDs as text: every edge's source, then every edge's target
    directed: bool = False  # A .gal file lists each node's neighbours; a pair holds both ways.
    may_have_header: bool = False
    column: str = ""  # the column of IDs, if the file names it

    def links(self, ids: pl.Series, column: str) -> Integers:
        """Sources above targets, as places in `ids`: sorted, distinct, and without loops."""
        ends = places_among(self.ends, ids).reshape(2, -1)
        unknown = ends < 0
        skipped = int(self.may_have_header and unknown[:, 0].all())
        if (faulty := unknown[:, skipped:].any(axis=0)).any():
            edge = skipped + int(faulty.argmax())
            pair = [quote(self.ends[edge + end * ends.shape[1]] or "") for end in (0, 1)]
            raise AloofError(
                "unknown-node",
                "In {name}, the edge from {source} to {target} names {unknown}, which is not in "
                "the column {column!r}. Remove that edge, or name the column that holds these IDs "
                "with `node`.",
                name=self.name,
                source=pair[0],
                target=pair[1],
                unknown=pair[int(unknown[:, edge].argmax())],
                column=column,
            )
        ends = ends[:, skipped:]
        ends = ends[:, ends[0] != ends[1]]
        if not self.directed:
            ends = np.hstack([ends, ends[::-1]])
        codes = pl.Series(ends[0] * len(ids) + ends[1]).sort().unique(maintain_order=True)
        return np.array(np.divmod(codes.to_numpy(), max(len(ids), 1)), np.int32)


def identifiers(table: Table, name: str) -> pl.Series:
    """A column's cells as trimmed text, with null for a gap."""
    texts = column_text(table.typed(name)).str.strip_chars()
    return texts.set(texts.is_in(list(missing_spellings(table.column(name)))), None)


def places_among(texts: pl.Series, ids: pl.Series) -> Integers:
    """The place of each text among the distinct `ids`, or -1."""
    known = ids.to_frame("id").with_row_index("place")
    found = texts.to_frame("id").join(known, on="id", how="left", maintain_order="left")
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy()


def read_edges(source: Any) -> Edges:
    """From a path, a frame or array of two columns, or a list of pairs."""
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "the given edges"
    if is_path and name.lower().endswith(".gal"):
        return _read_gal(name)
    if isinstance(source, np.ndarray) and source.dtype.kind in "UO":
        source = source.tolist()  # As a table, it would be cast to numbers.
    if isinstance(source, list | tuple | set):
        if not source or any(np.shape(pair) != (2,) for pair in source):
            raise AloofError(
                "bad-edges", "`edges` must be a file, a table of two columns, or pairs of IDs."
            )
        texts = [as_text(end).strip() for side in zip(*source, strict=True) for end in side]
        return Edges(name, pl.Series(texts))
    table = read_table(source, TableOptions(header=False, skip_footer=0) if is_path else None)
    if len(table.columns) != 2:
        raise AloofError(
            "bad-edges",
            "An edge list has two columns of IDs, but there are {count} in {name}. "
            "Keep only those two, or give a .gal file.",
            count=len(table.columns),
            name=name,
        )
    sides = [column_text(table.typed(column.name)).str.strip_chars() for column in table.columns]
    return Edges(name, pl.concat(sides), may_have_header=is_path)


def _read_gal(path: str) -> Edges:
    """After a line with the count, each node has its ID, its number of neighbours and their IDs."""
    with about_file(path):
        data = read_bytes(path)[0]
        text = to_utf8(data, encoding_of(data)).decode()
    first_line, _, rest = text.lstrip().partition("\n")
    # GeoDa's first line is "0 count source column", and the older one is just the count.
    header, words = first_line.split(), rest.split()
    sources: list[str] = []
    targets: list[str] = []
    place = nodes = 0
    while place < len(words):
        node, count = [*words[place : place + 2], ""][:2]
        if not count.isdecimal() or place + 2 + int(count) > len(words):
            raise AloofError(
                "damaged-file",
                "{file} is damaged at the node {node}, which should be followed by its "
                "number of neighbours and that many IDs. Export it again.",
                file=path,
                node=quote(node),
            )
        # The loop is dropped later, but has the ID of a node without neighbours checked too.
        neighbours = words[place + 2 : place + 2 + int(count)] or [node]
        sources += [node] * len(neighbours)
        targets += neighbours
        place, nodes = place + 2 + int(count), nodes + 1
    if not nodes or str(nodes) not in header[:2]:
        raise AloofError(
            "damaged-file",
            "{file} lists {nodes:,} nodes, but its first line is {text}. "
            "It is cut short, or no .gal file. Export it again.",
            file=path,
            nodes=nodes,
            text=quote(first_line.strip()),
        )
    column = header[-1] if len(header) > 3 else ""
    return Edges(path, pl.Series(sources + targets), directed=True, column=column)
