"""CSV and its relatives. Every cell is read as text, so that it can be written back as typed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Integers
from aloof.runtime.messages import count_of
from aloof.runtime.progress import tracked
from aloof.table.cells import READING, Cells, distinct_names
from aloof.table.options import TableOptions
from aloof.table.read.decoding import has_bare_returns, with_newlines
from aloof.table.read.layout import HEAD_ROWS, Layout, drop_padding, find_data_rows, find_layout
from aloof.table.read.limits import LONGEST_CELL, require_few_columns
from aloof.table.schema import Schema
from aloof.table.spellings import is_moment, quote, read_number

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # For a single column, whose commas belong to its cells.


@dataclass(frozen=True)
class Dialect:
    """How a text file spells its table, as guessed from its first lines."""

    separator: str
    spaced: bool  # Whether spaces stand between the separators and the quotes.
    newline: str
    layout: Layout
    skip_lines: int  # The lines above the first data row.
    width: int  # The cells in a usual line, which a separator at its end adds to.


def read_delimited(data: bytes, options: TableOptions, schema: Schema | None) -> Cells:
    """Read a whole file of UTF-8 text."""
    data = with_newlines(data) if has_bare_returns(data) else data
    dialect = guess_dialect(data, options, schema)
    return read_rows(data, dialect, options, dialect.skip_lines)


def _line_start(data: bytes, line: int) -> int:
    """The offset of a line, counted from 0."""
    start = 0
    for _ in range(line):
        if not (start := data.find(b"\n", start) + 1):
            return len(data)
    return start


def guess_dialect(data: bytes, options: TableOptions, schema: Schema | None = None) -> Dialect:
    """Guess from the start of a file of UTF-8 text."""
    skipped, separator = options.skip_rows or 0, options.separator
    if declared := re.match(rb'"?sep=([ -~\t])"?\r?\n', data):  # A hint for Excel.
        skipped, separator = max(skipped, 1), separator or declared[1].decode()
    start, stop = _line_start(data, skipped), _line_start(data, skipped + HEAD_ROWS)
    head = data[start:stop].decode()
    separator = separator or _guess_separator(head, "\t" if options.format == "tsv" else ",")
    spaced = _is_spaced(head, separator)
    # Not strict, since a title may hold a stray quote and the last cell may be cut off.
    records = list(islice(_records(head, separator, spaced, skipped, strict=False), HEAD_ROWS))
    # NumPy's savetxt puts "# " before its header.
    rows = [row[1:] if separator == " " and row[:1] == ["#"] else row for _, row in records]
    require_few_columns(max(map(len, rows), default=0))
    layout = find_layout(rows, options, schema)
    below = rows[layout.start :]
    width = Counter(map(len, filter(None, below))).most_common(1)[0][0] if any(below) else 0
    first_line = records[layout.start][0] - 1 if below else skipped + head.count("\n") + 1
    newline = "\r\n" if head.partition("\n")[0].endswith("\r") else "\n"
    return Dialect(separator, spaced, newline, layout, first_line, max(width, len(layout.header)))


def _guess_separator(head: str, usual: str) -> str:
    lines = [line for line in re.sub(r'"[^"]*"', "x", head).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    counts = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    most = max(counts.values())
    candidates = [mark for mark, count in counts.items() if 2 * count > most]
    if not lines:
        return usual
    with_commas = (line for line in lines if "," in line)
    if candidates == [","] and "," not in lines[0] and all(map(read_number, with_commas)):
        return _NO_SEPARATOR  # One column of numbers such as 1,5.
    if 2 * most <= len(lines):
        words = [line.split() for line in lines[-20:]]
        cells = [word for row in words for word in row]
        aligned = len({len(row) for row in words}) == 1 and len(words[0]) > 1
        values = sum(bool(read_number(cell)) for cell in cells)
        whole = any(read_number(line) or is_moment(line) for line in lines[-3:])
        if aligned and 2 * values >= len(cells) - len(words[0]) and not whole:
            return " "
        if not any(mark in lines[0] or 10 * counts[mark] > len(lines) > 20 for mark in candidates):
            return _NO_SEPARATOR
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # Only here, as the import takes longer than reading a small file.

    sample = "\n".join(line[:1000] for line in lines if any(mark in line for mark in candidates))
    found = clevercsv.Detector().detect(sample[:5000], delimiters=candidates)
    if found is None or found.delimiter not in candidates:
        raise AloofError(
            f"Its cells may be separated by {' or '.join(map(repr, candidates))}. "
            "Say which with --separator."
        )
    return str(found.delimiter)


def _is_spaced(text: str, separator: str) -> bool:
    """Whether a space stands between a separator and a quote, outside any quoted cell."""
    if f'{separator} "' not in text or separator == " ":
        return separator == " "
    quoted = rf'(?m)(?:^|(?<={re.escape(separator)}))"(?:[^"]|"")*+"'
    return f'{separator} "' in re.sub(quoted, "x", text)


def _records(
    text: str, separator: str, spaced: bool, lines_above: int, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells, by Python's parser, which takes odd quotes as Excel does."""
    if re.search(rf'\\"[^"{re.escape(separator)}\r\n]', text):
        text = text.replace('\\"', '""')  # Some databases escape quotes with a backslash.
    if spaced:
        text = re.sub(rf'(?<=") +(?={re.escape(separator)}|\r?\n|\Z)', "", text)
    if separator == " ":
        text = re.sub(r"(?<! ) +(?=\r?\n|\Z)", "", text)
    # The limit is global, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = io.StringIO(text, newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)
    line = lines_above + 1
    try:
        for row in reader:
            yield line, row
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise _too_long(line) from error
        raise AloofError(
            f"Line {line} has a quote or a line break out of place ({str(error).split(' - ')[0]}). "
            "The file may be cut short. Mend the line, or export the file again."
        ) from error


def _too_long(line: int) -> AloofError:
    return AloofError(
        f"A cell on line {line} is longer than the limit of {LONGEST_CELL:,} characters. "
        "Look there for a quote that is never closed."
    )


def read_rows(
    data: bytes, dialect: Dialect, options: TableOptions, skip_lines: int = 0, lines_before: int = 0
) -> Cells:
    """Read whole lines of data, after the first `skip_lines`.

    For a batch of a larger file, `lines_before` is the number of lines in earlier batches, and
    every batch but the last needs the option `skip_footer=0`.
    """
    header = dialect.layout.header
    needed = max((p + 1 for p, name in enumerate(header) if name.strip()), default=len(header))
    lines_above = lines_before + skip_lines
    parsed = _parse_quickly(data, dialect, skip_lines, lines_above)
    if parsed is None:
        parsed = _parse_carefully(data[_line_start(data, skip_lines) :], dialect, lines_above)
    frame, counts, lines = parsed
    is_short = counts < needed
    keep, notes = find_data_rows(
        frame, dialect.layout, options, is_short | (counts > dialect.width)
    )
    ragged = is_short.copy()
    for extra in frame.get_columns()[len(header) :]:
        ragged |= (extra.str.strip_chars() != "").fill_null(False).to_numpy()
    if (ragged & keep).any():
        row = int((ragged & keep).argmax())
        shown = dialect.separator.join(filter(None, frame.row(row)))
        raise AloofError(
            f"Line {lines[row]} has {count_of(counts[row], 'cell')} where the table has {needed}: "
            f"{quote(shown)}. If the file is cut short, export it again. Otherwise mend the line, "
            "or set --separator, --skip-rows or --skip-footer."
        )
    frame = frame if keep.all() else frame.filter(pl.Series(keep))
    if dialect.layout.is_whole:
        frame, names = drop_padding(frame, header)
    else:
        frame, names = frame[:, : len(header)], list(header)
    frame.columns = distinct_names(names)
    reading = {"format": "csv", "header": dialect.layout.named}
    if dialect.separator != _NO_SEPARATOR:
        reading["separator"] = dialect.separator
    notes = [*dialect.layout.notes, *notes]
    return Cells(frame, reading, notes, names, dialect.layout.named, newline=dialect.newline)


def _parse_quickly(
    data: bytes, dialect: Dialect, skip_lines: int, lines_above: int
) -> tuple[pl.DataFrame, Integers, Integers] | None:
    """The cells, and each row's cell count and line; or None if the text is at all irregular."""
    start = _line_start(data, skip_lines)  # Slicing the header off would copy the whole file.
    if dialect.spaced or start == len(data):
        return None
    has_quotes = data.find(b'"', start) >= 0
    if has_quotes and not _has_regular_quotes(data, start, dialect.separator):
        return None
    try:
        frame = pl.read_csv(
            data,
            skip_lines=skip_lines,
            has_header=False,
            separator=dialect.separator,
            schema={str(place): pl.String for place in range(dialect.width)},
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None
    counts = np.full(frame.height, dialect.width)
    lines = np.arange(frame.height) + lines_above + 1
    # Polars pads a short line and says nothing.
    if frame.to_series(-1).has_nulls() and (
        has_quotes or _count(dialect.separator, data, start) < (dialect.width - 1) * frame.height
    ):
        counts, lines = _count_cells(data[start:], dialect.separator)
        lines += lines_above
        if len(counts) != frame.height:
            return None
    if len(data) > LONGEST_CELL and _has_long_line(data, has_quotes):
        longest = frame.select(pl.max_horizontal(pl.all().str.len_chars())).to_series()
        if (longest > LONGEST_CELL).any():
            raise _too_long(int(lines[longest.arg_max()]))
    return frame, counts, lines


def _has_regular_quotes(data: bytes, start: int, separator: str) -> bool:
    """Whether quotes only enclose whole cells. Polars drops others, or joins the rows between."""
    codes = np.frombuffer(data, dtype=np.uint8)[start:]
    places = np.flatnonzero(codes == ord('"'))
    # At either end of the text a quote is clipped onto itself, and passes.
    before = codes.take(places[0::2] - 1, mode="clip")
    after = codes.take(places[1::2] + 1, mode="clip")
    allowed = np.zeros(256, dtype=bool)
    allowed[list(f'{separator}"\r\n'.encode())] = True
    return len(places) % 2 == 0 and bool(allowed[before].all() and allowed[after].all())


def _count(character: str, data: bytes, start: int) -> int:
    """As `bytes.count`, several times as fast."""
    codes = np.frombuffer(data, dtype=np.uint8)
    blocks = (codes[place : place + 2**18] for place in range(start, len(data), 2**18))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _has_long_line(body: bytes, has_quotes: bool) -> bool:
    """False if no cell can be too long, which is much quicker to show than measuring them all."""
    step = LONGEST_CELL // 2
    return has_quotes or any(
        body.find(b"\n", start, start + step) < 0 for start in range(0, len(body) - step, step)
    )


def _count_cells(body: bytes, separator: str) -> tuple[Integers, Integers]:
    """Each row's cell count and first line, from the separators, quotes and line ends alone."""
    others = bytes(set(range(256)) - set(f'{separator}"\n'.encode()))
    ending = b"" if body.endswith(b"\n") else b"\n"
    marks = np.frombuffer(body.translate(None, others) + ending, dtype=np.uint8)
    quotes = marks == ord('"')
    outside = ~(np.logical_xor.accumulate(quotes) | quotes)
    ends = np.flatnonzero(marks[outside] == ord("\n"))
    last_lines = np.flatnonzero(outside[marks == ord("\n")]) + 1
    return np.diff(ends, prepend=-1), np.append(0, last_lines[:-1]) + 1


def _parse_carefully(
    body: bytes, dialect: Dialect, lines_above: int
) -> tuple[pl.DataFrame, Integers, Integers]:
    """As `_parse_quickly`, for any text. Cells past the usual width are joined in one more."""
    text, width = body.decode(), dialect.width
    spaced = dialect.spaced or _is_spaced(text, dialect.separator)
    schema = {str(place): pl.String for place in range(width + 1)}
    records = _records(text, dialect.separator, spaced, lines_above)
    records = tracked(records, READING, text.count("\n"))
    frames, counts, lines = [pl.DataFrame(schema=schema)], [], []
    while batch := list(islice(records, 2**18 // width + 1)):
        lines += [line for line, _ in batch]
        counts += [len(row) for _, row in batch]
        rows = [
            [*row[:width], *[""] * (width - len(row)), " ".join(row[width:])] for _, row in batch
        ]
        frames.append(pl.DataFrame(rows, schema=schema, orient="row"))
    frame = pl.concat(frames).select(pl.all().replace("", None))
    return frame, np.array(counts, dtype=np.int64), np.array(lines, dtype=np.int64)
