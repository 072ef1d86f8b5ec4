"""CSV in batches: the file is cut once, at line ends outside quotes, into ranges of bytes."""

import codecs
import re
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import IO, Any

import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Integers
from aloof.runtime.atomic import scratch_errors
from aloof.table.cells import Cells
from aloof.table.limits import LONGEST_CELL
from aloof.table.options import TableOptions
from aloof.table.read.csv import read_rows
from aloof.table.read.decoding import (
    encoding_of,
    has_bare_returns,
    is_wide,
    label_text,
    to_utf8,
    with_newlines,
)
from aloof.table.read.dialect import Dialect, guess_dialect
from aloof.table.read.formats import format_of_head, is_pipe
from aloof.table.read.layout import HEAD_ROWS
from aloof.table.read.opening import Stamped, open_bytes, unpacked
from aloof.table.read.rows import with_totals
from aloof.table.read.source import Batch, Source
from aloof.table.read.totals import TotalFinder
from aloof.table.schema import Schema

HEAD_BYTES, _BLOCK_BYTES = 2**16, 2**22
_TAIL_LINES = 120  # The last batch has at least so many, so that it holds any footnotes.


class TextSource(Source):
    is_typed = False

    def __init__(
        self,
        path: str,
        size: float,
        head: bytes,
        options: TableOptions,
        schema: Schema | None,
        scratch: str | None,
    ) -> None:
        self.path, self._options, self._schema, self._scratch = path, options, schema, scratch
        lines = max(head.count(b"\n"), head.count(b"\r"), 1)
        self._line_bytes = max(len(head) / lines, 1)
        self.width = max(head.count(mark) for mark in b",;\t|") // lines + 1
        # The bytes, their cells, and each cell's 16 bytes of pointer and 8 as a number.
        self.rows, self.row_bytes = size / self._line_bytes, 2 * self._line_bytes + 24 * self.width

    def batches(self, rows: int) -> Sequence[Batch]:
        path, options = str(self.path), self._options
        with open_bytes(path) as raw:
            stream, name = unpacked(raw, path)
            head = stream.read(HEAD_BYTES)
            if (format := format_of_head(head, name, options)) not in ("csv", "tsv"):
                raise AloofError(
                    "not-in-pieces",
                    "Only CSV can be piped in pieces, and this is {format}. Name it.",
                    format=format,
                )
            # Any other encoding than a wide one may show only late in the file.
            encoding = options.encoding or (encoding_of(head) if is_wide(head) else None)
            decoder = _decoder(head, encoding)
            store: _File | _Copy
            if stream is not raw or is_pipe(path) or decoder:
                store = _Copy(self._scratch or tempfile.gettempdir())
                store.fill(head, stream, decoder)
            else:
                store = _File(Stamped.of(path))
        stored = "utf-8" if decoder and encoding else encoding
        with store.open() as file:
            lines_above = (options.skip_rows or 0) + HEAD_ROWS
            tail = (options.skip_footer or 0) + _TAIL_LINES
            cuts, stored = _cut(file, int(rows * self._line_bytes), lines_above, tail, stored)
        options = replace(options, format=format)
        first = to_utf8(store.read(*cuts[0][:2]), stored)
        dialect = _for_batches(guess_dialect(first, options, self._schema), first, options)
        reader = _Reader(store, stored, encoding or stored, dialect, options, cuts[-1][1])
        totals = _Totals(reader, cuts)
        return [_Batch(reader, cut, partial(totals.of_batch, n)) for n, cut in enumerate(cuts)]


def _decoder(head: bytes, encoding: str | None) -> Any:
    """What turns blocks into text whose lines end in the one byte of a newline, if they don't."""
    if encoding and not "a\n".encode(encoding).endswith(b"a\n"):
        decoder = codecs.getincrementaldecoder(encoding)()
        return lambda block: decoder.decode(block, final=not block).encode()
    return with_newlines if has_bare_returns(head) else None


@dataclass(frozen=True)
class _File:
    file: Stamped

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return open_bytes(self.file.unchanged())

    def read(self, start: int, stop: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(stop - start)


class _Copy:
    """Text that cannot be read twice where it is, or not by offset, in a scratch file."""

    def __init__(self, folder: str) -> None:
        self._folder, self._lock = folder, threading.Lock()
        with scratch_errors(folder):
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> Any:
        raise AloofError(
            "not-in-pieces", "A cluster cannot read this text in pieces. Convert it to Parquet."
        )

    def fill(self, head: bytes, stream: IO[bytes], decoder: Any) -> None:
        for block in chain([head], iter(partial(stream.read, _BLOCK_BYTES), b""), [b""]):
            with scratch_errors(self._folder), self.open("ab") as file:
                file.write(decoder(block) if decoder else block)

    def open(self, mode: str = "rb") -> IO[bytes]:
        self._file.seek(0)
        return open(self._file.fileno(), mode, closefd=False)

    def read(self, start: int, stop: int) -> bytes:
        with self._lock, self.open() as file:
            file.seek(start)
            return file.read(stop - start)


def _cut(
    file: IO[bytes], size: int, first_lines: int, last_lines: int, encoding: str | None
) -> tuple[list[tuple[int, int, int]], str]:
    """Each batch's start, stop and lines before it; and the encoding, if none was given."""
    cuts: list[tuple[int, int, int]] = []
    start = lines = 0
    found = "utf-8"
    for block in _blocks(file, max(size, 1), first_lines):
        if not encoding and found.startswith("utf-8"):
            seen = encoding_of(block)
            found = seen if seen != "utf-8" else found
        cuts.append((start, start + len(block), lines))
        start, lines = start + len(block), lines + block.count(b"\n")
    while len(cuts) > 1 and lines - cuts[-1][2] < last_lines:
        cuts[-2:] = [(cuts[-2][0], start, cuts[-2][2])]
    return cuts, encoding or found


def _blocks(file: IO[bytes], size: int, first_lines: int) -> Iterator[bytes]:
    above = b"".join(file.readline() for _ in range(first_lines))
    while block := above + file.read(max(size - len(above), 0)) + file.readline():
        above, end = b"", file.tell()
        while b'"' in block and _ends_within_quotes(block):
            more = b"".join(file.readline() for _ in range(1 + (file.tell() - end) // 100))
            if not more or file.tell() - end > 4 * LONGEST_CELL:
                break  # The quote is never closed, which the reader will say.
            block += more
        yield block


_CLOSED_CELLS = re.compile(rb'(?:[^"]*+(?:(?<=[^,;\t| \n"\xbf])"+|"(?:[^"]++|"")*+"))*+[^"]*+')


def _ends_within_quotes(block: bytes) -> bool:
    """A quote opens a cell only at its start: the one in `5" pipe` is a letter like any other."""
    return not _CLOSED_CELLS.fullmatch(block)


def _for_batches(dialect: Dialect, first: bytes, options: TableOptions) -> Dialect:
    """Every batch must have the same columns, so only empty ones at the end count as padding."""
    header = dialect.layout.header
    kept = len(header)
    while dialect.layout.named and not header[kept - 1].strip():
        kept -= 1
    dialect = replace(dialect, layout=replace(dialect.layout, is_whole=False))
    if kept < len(header):
        columns = read_rows(first, dialect, options, dialect.skip_lines).frame.get_columns()
        if not any((column.str.strip_chars() != "").any() for column in columns[kept:]):
            return replace(dialect, layout=replace(dialect.layout, header=header[:kept]))
    return dialect


@dataclass(frozen=True)
class _Reader:
    store: _File | _Copy
    stored_encoding: str
    encoding: str
    dialect: Dialect
    options: TableOptions
    end: int

    def text(self, start: int, stop: int) -> bytes:
        return to_utf8(self.store.read(start, stop), self.stored_encoding)

    def read(self, start: int, stop: int, lines_before: int) -> Cells:
        data = self.text(start, stop)
        options = self.options if stop == self.end else replace(self.options, skip_footer=0)
        dialect = self.dialect
        if start:  # What stands at the top of the file concerns the first batch alone.
            layout = replace(dialect.layout, notes=(), may_have_units=False)
            dialect = replace(dialect, layout=layout, skip_lines=0)
        cells = read_rows(data, dialect, options, dialect.skip_lines, lines_before)
        return label_text(cells, self.options.format, self.encoding, self.options)


class _Batch:
    """No dataclass, which Dask would take apart to hash its fields."""

    def __init__(
        self, reader: _Reader, cut: tuple[int, int, int], totals: Callable[[], dict[str, Integers]]
    ) -> None:
        self.reader, self.cut, self.totals = reader, cut, totals

    def __call__(self) -> Cells:
        cells = self.reader.read(*self.cut)
        return replace(cells, set_aside=with_totals(cells.set_aside, self.totals()))

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker is told of the totals, so that it need not read the whole file."""
        return _Batch, (self.reader, self.cut, partial(dict, self.totals()))


class _Totals:
    """Those of the whole file, which are looked for when the first batch is read."""

    def __init__(self, reader: _Reader, cuts: list[tuple[int, int, int]]) -> None:
        self._reader, self._cuts, self._turn = reader, cuts, threading.Lock()
        self._found: list[dict[str, Integers]] | None = None

    def _frame(self, cut: tuple[int, int, int]) -> pl.DataFrame:
        return self._reader.read(*cut).frame

    def of_batch(self, number: int) -> dict[str, Integers]:
        with self._turn:
            if self._found is None:
                dialect = self._reader.dialect
                finder = TotalFinder.of(dialect.layout.numeric, len(dialect.layout.header))
                texts = (self._reader.text(*cut[:2]).decode() for cut in self._cuts)
                self._found = finder.find_in_batches(
                    [partial(self._frame, cut) for cut in self._cuts],
                    suspected=(finder.may_be_in(text, dialect.separator) for text in texts),
                )
            return self._found[number]
