"""Parquet and Arrow files, with the input's own names, types and metadata where it has any."""

import json
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from aloof.table.cell_text import text_of
from aloof.table.read.frames import library_of
from aloof.table.schema import ColumnSchema
from aloof.table.write.as_numbers import Spelling, exact_numbers, spellings_to_try, whole_column
from aloof.table.write.batch import OutputBatch

_GROUP_ROWS, _GROUP_BYTES = 2**18, 2**25  # At most, since a reader holds a whole row group.


def write_columnar(batches: Iterable[OutputBatch], file: IO[bytes], format: str) -> None:
    batches = iter(batches)
    ahead = deque(islice(batches, 2))
    may_differ = len(ahead) > 1 and ahead[0].is_text
    batches = chain((ahead.popleft() for _ in range(len(ahead))), batches)
    with ExitStack() as stack:
        if may_differ:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="aloof-"))
            tables = _typed_alike(batches, Path(folder))
        else:
            tables = (arrow_table(batch, for_parquet=format == "parquet") for batch in batches)
        first = next(tables)
        schema, dictionaries = first.schema, dict[int, pa.Array]()
        writer = stack.enter_context(_open_writer(file, schema, format))
        for table in chain([first], tables):
            table = table if table.schema.equals(schema) else table.cast(schema)
            if format == "arrow":
                table = _with_growing_dictionaries(table, dictionaries)
            rows = min(_GROUP_ROWS, len(table) * _GROUP_BYTES // max(table.nbytes, 1)) or 1
            for start in range(0, len(table), rows):  # Ctrl-C is heard between these.
                writer.write_table(table.slice(start, rows))


def _open_writer(file: IO[bytes], schema: pa.Schema, format: str) -> Any:
    if format == "arrow":
        options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
        return pa.ipc.new_file(file, schema, options=options)
    # Measurements seldom repeat, so looking for copies of them is time lost.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=repeating)


def _with_growing_dictionaries(table: pa.Table, known: dict[int, pa.Array]) -> pa.Table:
    """In an Arrow file, a later batch may only add to a column's dictionary."""
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and len(table):
            column = table.column(place)
            chunks = [*filter(None, [known.get(place)]), *column.chunks]
            unified = pa.chunked_array(chunks).unify_dictionaries()
            own = unified.chunks[len(chunks) - column.num_chunks :]
            known[place] = next(chunk[:1] for chunk in own if len(chunk))
            table = table.set_column(place, field, pa.chunked_array(own, field.type))
    return table


def arrow_table(batch: OutputBatch, for_parquet: bool = False) -> pa.Table:
    """The input's columns and the added ones."""
    own = _own_columns(batch)
    has_index = library_of(batch.cells.original) == "pandas" and bool(own.schema.metadata)
    if for_parquet:
        for place, field in enumerate(own.schema):
            if not _fits_parquet(field):
                stand_in = _to_arrow(batch.cells.frame.to_series(place))
                own = own.set_column(place, field.name, stand_in)
    for place, column in enumerate(batch.leading(with_index=not has_index)):
        own = own.add_column(place, column.name, _to_arrow(column))
    for column in batch.added:
        own = own.append_column(column.name, _to_arrow(column))
    return own


def _own_columns(batch: OutputBatch) -> pa.Table:
    original, schema = batch.cells.original, batch.cells.arrow_schema
    if isinstance(original, pa.Table):
        return _renamed(original, batch.renamed)
    if library_of(original) == "pandas":
        with suppress(pa.ArrowException, TypeError, ValueError):  # Such as names that repeat.
            return _renamed(_from_pandas(batch), batch.renamed)
    columns = batch.typed_columns()
    if library_of(original) == "polars":
        columns = list(map(pl.Series.alias, original, batch.keys()))
    if schema is None:
        return _table_of(columns)
    names = batch.cells.header or batch.cells.frame.columns
    fields = [*schema, *(pa.field(name, pa.large_string()) for name in names[len(schema) :])]
    typed = [_to_arrow(c).cast(field.type) for c, field in zip(columns, fields, strict=True)]
    return _renamed(pa.table(typed, schema=pa.schema(fields, schema.metadata)), batch.renamed)


def _table_of(columns: list[pl.Series]) -> pa.Table:
    """By way of a frame, which notes the levels of an Enum for Polars to read back."""
    return pl.DataFrame(list(map(_for_arrow, columns))).to_arrow()


def _for_arrow(column: pl.Series) -> pl.Series:
    return text_of(column) if column.dtype in (pl.Object, pl.Int128, pl.UInt128) else column


def _to_arrow(column: pl.Series) -> pa.Array:
    return _for_arrow(column).rechunk().to_arrow()


def _from_pandas(batch: OutputBatch) -> pa.Table:
    """As pandas would save it, but for columns of objects, which Arrow refuses if types mix."""
    source, index = batch.cells.original, batch.cells.index
    if not all(isinstance(name, str) for name in source.columns):
        raise TypeError("Arrow's names are text")
    schema = pa.Schema.from_pandas(source.iloc[:0], preserve_index=index is not None)
    levels = map(source.index.get_level_values, range(0 if index is None else index.width))
    columns = [
        _to_arrow(stand_in) if column.dtype == object else pa.array(column, from_pandas=True)
        for column, stand_in in zip(
            [*(column for _, column in source.items()), *levels],
            [*batch.cells.frame, *(() if index is None else index)],
            strict=True,
        )
    ]
    return pa.table(columns, names=schema.names, metadata=schema.metadata)


def _renamed(table: pa.Table, renamed: dict[str, str]) -> pa.Table:
    if not renamed:
        return table
    metadata = dict(table.schema.metadata or {})
    if b"pandas" in metadata:  # It finds each column's type by the name.
        about = json.loads(metadata[b"pandas"])
        for column in about.get("columns", ()):
            column |= {k: renamed[v] for k in ("name", "field_name") if (v := column[k]) in renamed}
        metadata[b"pandas"] = json.dumps(about).encode()
    fields = [field.with_name(renamed.get(field.name, field.name)) for field in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields, metadata))


def _fits_parquet(field: pa.Field) -> bool:
    """It lacks some of Arrow's types, such as unions."""
    if pa.types.is_primitive(field.type) and not pa.types.is_interval(field.type):
        return True
    try:
        empty = pa.table([pa.nulls(1, field.type)], names=["column"])
        pq.write_table(empty, pa.MockOutputStream())
    except pa.ArrowException:
        return False
    return True


def _typed_alike(batches: Iterable[OutputBatch], folder: Path) -> Iterator[pa.Table]:
    """Text waits on disk as it was typed, because a later batch may keep a column from numbers."""
    possible: dict[str, list[Spelling]] = {}
    paths = []
    for number, batch in enumerate(batches):
        batch.for_each_column(partial(_rule_out, possible))
        paths.append(folder / f"{number}.arrow")
        own = map(pl.Series.alias, batch.cells.frame, batch.keys())
        pl.DataFrame([*own, *batch.added]).write_ipc(paths[-1], compression="lz4")
    for path in paths:
        columns = pl.read_ipc(path.read_bytes()).get_columns()
        for place, (cells, column) in enumerate(zip(batch.cells.frame, batch.columns, strict=True)):
            for spelling in possible.get(cells.name, spellings_to_try(cells, column))[:1]:
                columns[place] = exact_numbers(columns[place], spelling, column.decimal)
        yield _table_of(columns)


def _rule_out(possible: dict[str, list[Spelling]], cells: pl.Series, column: ColumnSchema) -> None:
    """Keep the spellings that fit this batch too."""
    if cells.null_count() < len(cells):
        spellings = possible.get(cells.name, spellings_to_try(cells, column))
        fitting = [s for s in spellings if whole_column(cells, s, column.decimal) is not None]
        possible[cells.name] = fitting
