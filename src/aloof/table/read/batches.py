"""Choose the `Source` for a file, a folder or several files."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from aloof.runtime.atomic import as_path
from aloof.table.cells import Cells
from aloof.table.options import TableOptions
from aloof.table.read.csv_batches import HEAD_BYTES, TextSource
from aloof.table.read.files import is_empty_batch, read_file
from aloof.table.read.formats import format_of_head, is_pipe
from aloof.table.read.opening import is_folder, open_bytes, unpacked
from aloof.table.read.paths import Paths, about_file, paths_of
from aloof.table.read.several import SharedColumns, as_cells, files_of
from aloof.table.read.source import Batch, NpySource, Source, Unbatched
from aloof.table.schema import Schema

_USUAL_PACKING = 8  # Text is taken to shrink this much, which errs towards going to disk.


def open_file(path: Paths, options: TableOptions, schema: Schema | None, scratch: Any) -> Source:
    """Tell an input's format and size from its first bytes. A pipe is left unread."""
    paths = paths_of(path) or []
    if (files := files_of(paths, schema)) is None:
        return _open_one(paths[0], options, schema, scratch)
    sources = {}
    for name, file in files.items():
        with about_file(file):
            sources[name] = _open_one(file, options, schema, scratch)
    return SeveralFiles(paths, sources, options, schema)


def _open_one(path: str, options: TableOptions, schema: Schema | None, scratch: Any) -> Source:
    if is_folder(path):
        return _open_parquet(path)
    if is_pipe(path):
        return TextSource(path, math.inf, b"0,0,0\n", options, schema, scratch)
    with open_bytes(path) as raw:
        stream, name = unpacked(raw, path)
        head = stream.read(HEAD_BYTES)
    size = as_path(path).stat().st_size * (1 if stream is raw else _USUAL_PACKING)
    if is_empty_batch(head, name, schema):
        return Unbatched(path, size, "an empty file")
    format = format_of_head(head, name, options)
    if format in ("csv", "tsv"):
        return TextSource(path, size, head, options, schema, scratch)
    if stream is raw and format in ("parquet", "npy"):
        return _open_parquet(path) if format == "parquet" else NpySource(path)
    return Unbatched(path, size, f"{'a' if stream is raw else 'a compressed'} file of {format}")


def _open_parquet(path: str) -> Source:
    from aloof.table.read.parquet_batches import ParquetSource  # which imports PyArrow

    return ParquetSource(path)


class SeveralFiles(Source):
    """Each file has batches of its own. One that cannot be cut up is a single batch."""

    is_typed = False

    def __init__(
        self,
        paths: list[str],
        sources: dict[str, Source],
        options: TableOptions,
        schema: Schema | None,
    ) -> None:
        self.path = tuple(paths) if len(paths) > 1 else paths[0]
        self._sources, self._options, self._schema = sources, options, schema
        every = sources.values()
        self.rows = sum(source.rows for source in every)
        self.width = max(source.width for source in every) + 1
        self.row_bytes = max(source.row_bytes for source in every) + 24
        self.least_bytes = max(
            source.rows * source.row_bytes if source.obstacle else source.least_bytes
            for source in every
        )

    def batches(self, rows: int) -> Sequence[Batch]:
        own, outlines = {}, {}
        for name, source in self._sources.items():
            with about_file(source.path):
                whole = partial(read_file, str(source.path), self._options, self._schema)
                own[name] = [whole] if source.obstacle else source.batches(rows)
                source.check(own[name])
                if own[name]:
                    outlines[name] = as_cells(own[name][0]()).take(slice(0))
        shared = SharedColumns.of(outlines) if outlines else None
        return [
            partial(_read_fitted, read, shared, name, self._sources[name].path)
            for name, reads in own.items()
            for read in reads
            if shared
        ]


def _read_fitted(read: Batch, shared: SharedColumns, name: str, path: Paths | None) -> Cells:
    with about_file(path):
        return shared.fitted(as_cells(read()), name)
