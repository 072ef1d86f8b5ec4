"""Parquet and Arrow files, and folders of Parquet files as Dask, Spark and DuckDB write them.

Polars may panic or abort on a damaged file, so a helper process tries each read first.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from aloof.errors import AloofError
from aloof.runtime.atomic import as_path
from aloof.table import about_file
from aloof.table.cells import Cells, parsing
from aloof.table.read import subprocess_reader
from aloof.table.read.formats import is_parquet_file
from aloof.table.read.frames import cells_from_polars
from aloof.table.read.opening import Stamped, opening

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_columnar(data: bytes, format: str) -> Cells:
    read_arrow = pl.read_ipc if data.startswith(b"ARROW1") else pl.read_ipc_stream
    return _read(partial(pl.read_parquet if format == "parquet" else read_arrow, data), format)


def read_parquet_in_place(path: str) -> Cells:
    """A file or a folder, whose bytes need not be sent to the helper."""
    with opening():
        files = parquet_files(path)
    with naming_the_damaged(files):
        return _read(partial(_collect, files), "parquet")


@contextmanager
def naming_the_damaged(files: Sequence["ParquetFile"]) -> Iterator[None]:
    """If reading a folder fails, look for a file that fails alone."""
    try:
        with parsing("a file in Parquet format"):
            yield
    except AloofError:
        for file in files if len(files) > 1 else ():
            with about_file(str(file.file.path)), parsing("a file in Parquet format"):
                subprocess_reader.call(partial(_scan_through, file))
        raise


def _scan_through(file: "ParquetFile") -> None:
    with Path(os.devnull).open("wb") as nowhere:
        file.scan().sink_ipc(nowhere)


def _read(read: Callable[[], pl.DataFrame], format: str) -> Cells:
    with parsing(f"a file in {format.title()} format"):
        subprocess_reader.rehearse(read)
        return cells_from_polars(read(), format)


class ParquetFile(NamedTuple):
    file: Stamped
    keys: tuple[tuple[str, str], ...] = ()  # from folders with names such as `year=2024`

    def scan(self) -> pl.LazyFrame:
        frame = pl.scan_parquet(self.file.unchanged(), glob=False, hive_partitioning=False)
        stored = frame.collect_schema() if self.keys else ()
        return frame.with_columns(
            pl.lit(None if value == _NO_VALUE else value, pl.String).alias(name)
            for name, value in self.keys
            if name not in stored
        )

    def row_group_bytes(self, rows: int) -> float:
        """The mean size of this file's row groups, which Polars reads whole but does not list.

        In the footer, the length of their list follows the number of `rows`. Both are in Thrift's
        compact form. A footer that is laid out in another way gives 0.
        """
        with self.file.unchanged().open("rb") as stream:
            size = stream.seek(-8, os.SEEK_END)
            stream.seek(-8 - int.from_bytes(stream.read(4), "little"), os.SEEK_END)
            footer = stream.read()
        number = re.escape(_varint(2 * rows))
        found = re.search(
            rb"\x16" + number + rb"\x19(?:\xfc([\x80-\xff]*.)|(.))", footer, re.DOTALL
        )
        if not found:
            return 0
        digits = found[1] or [found[2][0] >> 4]
        return size / max(sum((d & 127) << 7 * place for place, d in enumerate(digits)), 1)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def parquet_files(name: str | Path) -> list[ParquetFile]:
    """The file, or those in a folder in natural order: part.2 comes before part.10."""
    path = as_path(name)
    if not path.is_dir():
        return [ParquetFile(Stamped.of(path))]
    # Writers keep their own notes under names that begin with a dot or an underscore.
    found = [
        file.relative_to(path)
        for file in path.rglob("*")
        if not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        and file.is_file()
        and (file.suffix.lower() in (".parquet", ".pq", ".parq") or is_parquet_file(file))
    ]
    if not found:
        raise AloofError("It is a folder without Parquet files. Give the path of a readable file.")
    found.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    return [ParquetFile(Stamped.of(path / file), _keys_of(file)) for file in found]


def _keys_of(file: Path) -> tuple[tuple[str, str], ...]:
    pairs = (folder.partition("=") for folder in file.parent.parts if "=" in folder)
    return tuple((unquote(name), unquote(value)) for name, _, value in pairs)


def scan_files(files: Sequence[ParquetFile]) -> pl.LazyFrame:
    """A column that a file lacks is empty there, and types widen to hold every file's."""
    return pl.concat([file.scan() for file in files], how="diagonal_relaxed")


def _collect(files: Sequence[ParquetFile]) -> pl.DataFrame:
    return scan_files(files).collect()
