"""Parquet and Arrow files, and folders of Parquet files as Dask, Spark and DuckDB write them.

PyArrow reads them, since it knows every type and refuses damage with an ordinary error.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from aloof.errors import AloofError
from aloof.runtime.atomic import as_path
from aloof.table.cells import Cells, parsing
from aloof.table.read import subprocess_reader
from aloof.table.read.arrow import INTERVAL, cells_from_arrow
from aloof.table.read.frames import cells_from_polars
from aloof.table.read.opening import Stamped, opening, parquet_paths
from aloof.table.read.paths import about_file

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_columnar(data: bytes, format: str) -> Cells:
    """From the bytes of a Parquet file, or of an Arrow file or stream."""
    with parsing(f"a file in {format.title()} format"):
        if format == "parquet":
            file = _open(pa.BufferReader(data))
            table = _checked(_marked(file.read(), file))
        else:
            opener = pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream
            table = _checked(opener(data).read_all())
        return cells_from_arrow(table, format)


def read_parquet_in_place(path: str) -> Cells:
    """A file or a folder."""
    files = parquet_files(path)
    try:
        tables = [file.read() for file in files]
    except AloofError as error:
        if not isinstance(error.__cause__, pa.ArrowNotImplementedError):
            raise
        with parsing("a file in Parquet format"):  # Polars has integers that Arrow lacks.
            subprocess_reader.rehearse(partial(_collect, files))
            return cells_from_polars(_collect(files), "parquet")
    with parsing("a file in Parquet format"):
        schema = common_schema([table.schema for table in tables])
        return cells_from_arrow(joined(tables, schema), "parquet")


def _collect(files: Sequence["ParquetFile"]) -> pl.DataFrame:
    return pl.concat([file.scan() for file in files], how="diagonal_relaxed").collect()


def _open(source: Any) -> pq.ParquetFile:
    # In nanoseconds, Spark's timestamps would wrap around after the year 2262.
    return pq.ParquetFile(source, coerce_int96_timestamp_unit="us", pre_buffer=False)


def _checked(table: pa.Table) -> pa.Table:
    """Polars trusts the offsets and the text that it is handed."""
    for column in table.columns:
        # Other types are checked for their range too, in which writers are lax and no harm lies.
        column.validate(full=not pa.types.is_temporal(column.type))
    return table


def _marked(table: pa.Table, file: pq.ParquetFile) -> pa.Table:
    """The table, in which intervals are told from other bytes."""
    if pa.binary(12) not in table.schema.types:
        return table
    intervals = {column.path for column in file.schema if column.converted_type == "INTERVAL"}
    fields = [f.with_metadata(INTERVAL) if f.name in intervals else f for f in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields, table.schema.metadata))


class Footer(NamedTuple):
    """What a Parquet file says about itself."""

    schema: pa.Schema
    rows: int
    group_bytes: float  # in a row group on average, as stored
    has_int96: bool  # Spark's timestamps


class ParquetFile(NamedTuple):
    file: Stamped
    keys: tuple[tuple[str, str], ...] = ()  # from folders with names such as `year=2024`
    is_one_of_many: bool = False

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name this file in any error, if the input's own name would not."""
        naming = about_file(str(self.file.path)) if self.is_one_of_many else nullcontext()
        with naming, parsing("a file in Parquet format"):
            yield

    def footer(self) -> Footer:
        with self.reading(), _open(self.file.unchanged()) as file:
            about = file.metadata
            return Footer(
                self._with_keys(_marked(file.read_row_groups([]), file)).schema,
                rows=about.num_rows,
                group_bytes=self.file.stamp[0] / max(about.num_row_groups, 1),
                has_int96=any(column.physical_type == "INT96" for column in file.schema),
            )

    def read(self, part: slice | None = None) -> pa.Table:
        with self.reading(), _open(self.file.unchanged()) as file:
            table = file.read() if part is None else _read_part(file, part)
            return self._with_keys(_checked(_marked(table, file)))

    def scan(self) -> pl.LazyFrame:
        """By Polars, which can skip to any row. It may panic or abort on a damaged file."""
        frame = pl.scan_parquet(self.file.unchanged(), glob=False, hive_partitioning=False)
        return frame.with_columns(self._key_columns(frame.collect_schema())) if self.keys else frame

    def _key_columns(self, stored: Any) -> list[pl.Expr]:
        return [
            pl.lit(None if value == _NO_VALUE else value, pl.String).alias(name)
            for name, value in self.keys
            if name not in stored
        ]

    def _with_keys(self, table: pa.Table) -> pa.Table:
        for key in self._key_columns(table.column_names):
            column = pl.select(pl.repeat(key, table.num_rows)).to_series().to_arrow()
            table = table.append_column(key.meta.output_name(), column)
        return table


def _read_part(file: pq.ParquetFile, part: slice) -> pa.Table:
    """PyArrow can start only where a row group does."""
    kept, start = [file.read_row_groups([])], 0
    for group in range(file.num_row_groups):
        stop = start + file.metadata.row_group(group).num_rows
        if start < part.stop and stop > part.start:
            for rows in file.iter_batches(part.stop - part.start, [group]):
                if start + len(rows) > part.start:
                    wanted = rows[max(part.start - start, 0) : part.stop - start]
                    kept.append(pa.Table.from_batches([wanted]))
                if (start := start + len(rows)) >= part.stop:
                    break
        start = stop
    return pa.concat_tables(kept[1:] or kept)


def parquet_files(name: str) -> list[ParquetFile]:
    """The file, or those in a folder."""
    path = as_path(name)
    with opening():
        if not path.is_dir():
            return [ParquetFile(Stamped.of(path))]
        return [
            ParquetFile(Stamped.of(file), _keys_of(file.relative_to(path)), is_one_of_many=True)
            for file in parquet_paths(path)
        ]


def _keys_of(file: Path) -> tuple[tuple[str, str], ...]:
    pairs = (folder.partition("=") for folder in file.parent.parts if "=" in folder)
    return tuple((unquote(name), unquote(value)) for name, _, value in pairs)


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every file's columns, with types that are wide enough for all."""
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    fields: dict[str, pa.Field] = {}
    for field in (field for schema in schemas for field in schema):
        both = [pa.schema([fields.get(field.name, field)]), pa.schema([field])]
        fields[field.name] = pa.field(field.name, pa.large_string())
        with suppress(pa.ArrowTypeError, pa.ArrowInvalid):
            unified = pa.unify_schemas(both, promote_options="permissive")
            fields[field.name] = unified.field(0).with_nullable(True)
    return pa.schema(fields.values())


def joined(tables: Sequence[pa.Table], schema: pa.Schema) -> pa.Table:
    """The tables as one with that schema. A column that one of them lacks is empty there."""

    def columns(table: pa.Table) -> list[Any]:
        if table.schema.equals(schema):
            return list(table.columns)
        present = dict(zip(table.column_names, table.columns, strict=True))
        return [present.get(f.name, pa.nulls(len(table), f.type)).cast(f.type) for f in schema]

    return pa.concat_tables([pa.table(columns(table), schema=schema) for table in tables])
