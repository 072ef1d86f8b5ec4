"""Hand a file to the reader of its format. What the bytes say counts for more than the name."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from aloof.runtime.progress import tracked
from aloof.table.cells import Cells, parsing
from aloof.table.options import TableOptions
from aloof.table.read.csv import read_delimited
from aloof.table.read.decoding import encoding_of, label_text, to_utf8
from aloof.table.read.formats import format_of, identify, is_parquet_file, text_format
from aloof.table.read.opening import is_folder, opening, read_bytes
from aloof.table.read.paths import about_file
from aloof.table.read.several import SharedColumns, as_cells, files_of, join_cells
from aloof.table.schema import Schema


def read_files(
    paths: Sequence[str], options: TableOptions, schema: Schema | None
) -> Cells | np.ndarray:
    """Read files and folders as one table."""
    if (files := files_of(paths, schema)) is None:
        return read_file(paths[0], options, schema)
    parts = {}
    for name, path in tracked(files.items(), "Reading the files", len(files)):
        with about_file(path):
            parts[name] = as_cells(read_file(path, options, schema))
    shared = SharedColumns.of(parts)
    return join_cells([shared.fitted(part, name) for name, part in parts.items()])


def is_empty_batch(data: bytes, name: str, schema: Schema | None) -> bool:
    """JSON Lines has no header, so a later table without rows is an empty file."""
    return schema is not None and format_of(name) == "jsonl" and (not data or data.isspace())


def read_file(path: str, options: TableOptions, schema: Schema | None) -> Cells | np.ndarray:
    """Read a whole file or a folder of Parquet files, or standard input for `-`."""
    with opening():
        is_parquet = options.format is options.sheet is None and is_parquet_file(path)
    if is_parquet or is_folder(path):
        from aloof.table.read.parquet import read_parquet_in_place

        return read_parquet_in_place(path)
    data, name = read_bytes(path)
    if is_empty_batch(data, name, schema):
        return Cells(pl.DataFrame(), {"format": "jsonl"})
    format = identify(data, name, options)
    if format == "excel":
        from aloof.table.read.excel import read_workbook

        return read_workbook(data, options, schema)
    if format in ("parquet", "arrow"):
        from aloof.table.read.parquet import read_columnar

        return read_columnar(data, format)
    if format == "npy":
        with parsing("a .npy file of numbers"):
            return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    encoding = options.encoding or encoding_of(data)
    data = to_utf8(data, encoding)
    format = text_format(data, format, options)
    if format in ("jsonl", "json", "arff"):
        from aloof.table.read.records import read_arff, read_json

        cells = (read_arff if format == "arff" else read_json)(data.decode())
    else:
        cells = read_delimited(data, replace(options, format=format), schema)
    return label_text(cells, format, encoding, options)
