"""CSV and JSON Lines."""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from math import inf
from typing import IO, Any

import polars as pl

from aloof.runtime.progress import tracked
from aloof.table.cell_text import json_values, text_of
from aloof.table.cells import as_text
from aloof.table.write.batch import OutputBatch

_STEP_CELLS = 2**20
_FORMULA = r"(?:\s*[-=+@]|[\t\r])"
_HARMLESS = r"^\s*(?:[-+]?[0-9.,]*(?:[eE][-+]?[0-9]+)?%?|-+)\s*$"


def guarded(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    rows = ((column > "") & (column < "A")).arg_true()  # Quickly rules out nearly all text.
    text = column.gather(rows)
    risky = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_HARMLESS)
    if not risky.any():
        return column
    return column.clone().scatter(rows.filter(risky), "'" + text.filter(risky))


def unguarded(column: pl.Series) -> pl.Series:
    return column.str.replace(f"^'({_FORMULA})", "$1")


def _in_steps(frame: pl.DataFrame, task: str | None, file: Any) -> Iterator[pl.DataFrame]:
    """Slices that take a moment to write. A plain file is far quicker, and slower if cut up."""
    size = _STEP_CELLS * (32 if isinstance(file, io.BufferedWriter) else 1) // frame.width + 1
    return tracked(frame.iter_slices(size), task, -(-frame.height // size))


def write_csv(batches: Iterable[OutputBatch], file: IO[bytes], format: str) -> None:
    """In the style and the encoding of the input, so that a wrong guess at them does no harm."""
    for number, batch in enumerate(batches):
        reading = batch.cells.reading
        as_typed = reading["format"] in ("csv", "tsv")
        if number == 0:
            separator = reading.get("separator", ",")
            # Between spaces an empty cell would vanish, and the added columns have many.
            if separator == " " or (reading["format"] == "tsv" and format == "csv"):
                separator = ","
            may_have_commas = as_typed or reading["format"] == "plain"
            style = {
                "separator": "\t" if format == "tsv" else separator,
                "line_terminator": batch.cells.newline,
                "include_header": False,
                "decimal_comma": may_have_commas and reading.get("decimal") == ",",
            }
            encoding = reading.get("encoding", "utf-8")
            if not batch.is_text and encoding != "utf-8":  # JSON can spell any letter in any.
                encoding = "utf-8-sig"
            write = _CsvEncoder(file, encoding, format, style).write
            header = pl.Series(batch.header())
            names = [name or None for name in (header if as_typed else guarded(header))]
            write(pl.DataFrame([names], orient="row"))
        own = [
            column if as_typed and column.name != batch.cells.file_column else _for_csv(column)
            for column in batch.cells.frame
        ]
        columns = [*map(_for_csv, batch.leading()), *own, *map(_for_csv, batch.added)]
        frame = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
        for part in _in_steps(frame, batch.task, file):
            write(part)


class _CsvEncoder:
    """Polars writes only UTF-8."""

    def __init__(self, file: IO[bytes], encoding: str, format: str, style: dict[str, Any]) -> None:
        self._file, self._style = file, style
        encoding = codecs.lookup(encoding).name
        # The next program in a pipe would trip over a byte-order mark.
        if format == "stdout" and (encoding.startswith("utf") or file.isatty()):
            encoding = "utf-8"
        if encoding == "utf-8-sig":
            encoding, _ = "utf-8", file.write(codecs.BOM_UTF8)
        # Only the added columns can hold a letter that the input's encoding lacks.
        encoder = codecs.getincrementalencoder(encoding)("replace")
        self._encoder = None if encoding == "utf-8" else encoder

    def write(self, frame: pl.DataFrame) -> None:
        if self._encoder is None:
            return frame.write_csv(self._file, **self._style)
        for part in frame.iter_slices(_STEP_CELLS // frame.width + 1):
            self._file.write(self._encoder.encode(part.write_csv(**self._style)))
        return None


def _for_csv(column: pl.Series) -> pl.Series:
    """A column that aloof composed, or that came from another format, ready for a spreadsheet."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column
    text = text_of(column) if column.dtype.is_temporal() else guarded(text_of(column))
    return text.set(text == "", None)  # Polars would write an empty text as "".


def write_json_lines(batches: Iterable[OutputBatch], file: IO[bytes], format: str) -> None:
    for batch in batches:
        # JSON has no infinity, and a score that is text would break a program's comparisons.
        added = batch.added.with_columns(
            pl.selectors.float().replace([inf, -inf], None)
        ).get_columns()
        before = batch.leading()
        if isinstance(batch.cells.original, list):
            # The records themselves keep their nesting, their mixed types and their absent keys.
            renamed = batch.renamed
            own = ({renamed.get(k, k): v for k, v in row.items()} for row in batch.cells.original)
        else:
            columns = batch.typed_columns()
            if not batch.cells.mixed and all(map(_suits_polars, columns)):
                frame = pl.DataFrame(list(map(_for_json, [*before, *columns, *added])))
                for part in _in_steps(frame, batch.task, file):
                    part.write_ndjson(file)
                continue
            mixed = map(batch.cells.mixed.get, batch.cells.frame.columns)
            values = [
                json_values(c) if m is None else m for c, m in zip(columns, mixed, strict=True)
            ]
            keys = batch.keys()
            own = (dict(zip(keys, row, strict=True)) for row in zip(*values, strict=True))
        height = batch.cells.frame.height
        parts = zip(_records(before, height), own, _records(added, height), strict=True)
        for first, record, last in tracked(parts, batch.task, height):
            line = json.dumps(first | record | last, ensure_ascii=False, default=as_text)
            file.write(line.encode(errors="backslashreplace") + b"\n")


def _suits_polars(column: pl.Series) -> bool:
    """It would write null for NaN and infinity."""
    return (
        bool(column.is_finite().all()) if column.dtype.is_float() else not column.dtype.is_nested()
    )


def _for_json(column: pl.Series) -> pl.Series:
    is_native = column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)
    return column if is_native and not column.dtype.is_decimal() else text_of(column)


def _records(columns: list[pl.Series], height: int) -> Iterator[dict[str, Any]]:
    values = {column.name: json_values(column) for column in columns}
    return ({name: own[row] for name, own in values.items()} for row in range(height))
