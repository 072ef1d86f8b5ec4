"""CSV and its relatives. Every cell is read as text, so that it can be written back as typed."""

from itertools import islice

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Listing, Message, count_of
from aloof.runtime.arrays import Flags, Integers
from aloof.runtime.progress import tracked
from aloof.table.cells import READING, Cells, distinct_names
from aloof.table.limits import LONGEST_CELL, cell_too_long
from aloof.table.options import TableOptions
from aloof.table.read.decoding import has_bare_returns, with_newlines
from aloof.table.read.dialect import (
    NO_SEPARATOR,
    Dialect,
    guess_dialect,
    is_spaced,
    line_start,
    records,
)
from aloof.table.read.rows import drop_padding, find_data_rows, with_totals
from aloof.table.read.totals import TotalFinder
from aloof.table.schema import Schema
from aloof.table.spellings import quote

_LAST_LINES = 100  # A last line is cut off if it is short, unlike these and the first ones.


def read_delimited(data: bytes, options: TableOptions, schema: Schema | None) -> Cells:
    """Read a whole file of UTF-8 text."""
    data = with_newlines(data) if has_bare_returns(data) else data
    dialect = guess_dialect(data, options, schema)
    return read_rows(data, dialect, options, dialect.skip_lines)


def read_rows(
    data: bytes, dialect: Dialect, options: TableOptions, skip_lines: int = 0, lines_before: int = 0
) -> Cells:
    """Read whole lines of data, after the first `skip_lines`.

    For a batch of a larger file, `lines_before` is the number of lines in earlier batches, and
    every batch but the last needs the option `skip_footer=0`.
    """
    layout, lines_above = dialect.layout, lines_before + skip_lines
    parsed = _parse_quickly(data, dialect, skip_lines, lines_above)
    if parsed is None:
        parsed = _parse_carefully(data[line_start(data, skip_lines) :], dialect, lines_above)
    frame, counts, lines = parsed
    keep, notes, set_aside = find_data_rows(frame, layout, options, lines, counts)
    is_plain = keep.copy()
    for rows in set_aside.values():
        is_plain[np.flatnonzero(keep)[rows]] = False
    is_end = options.skip_footer is None or not data.endswith(b"\n")
    notes += _check_lengths(
        frame, counts, lines, dialect, keep=keep, is_plain=is_plain, is_end=is_end
    )
    frame = frame if keep.all() else frame.filter(pl.Series(keep))
    if layout.is_whole:
        totals = TotalFinder.of(layout.numeric, len(layout.header)).find(frame)
        set_aside = with_totals(set_aside, totals)
        frame, names = drop_padding(frame, layout.header)
    else:
        frame, names = frame[:, : len(layout.header)], list(layout.header)
    frame.columns = distinct_names(names)
    reading = {"format": "csv", "header": layout.named}
    if dialect.separator != NO_SEPARATOR:
        reading["separator"] = dialect.separator
    return Cells(
        frame,
        reading,
        notes=[*layout.notes, *notes],
        header=names,
        named=layout.named,
        newline=dialect.newline,
        set_aside=set_aside,
    )


def _check_lengths(
    frame: pl.DataFrame,
    counts: Integers,
    lines: Integers,
    dialect: Dialect,
    *,
    keep: Flags,
    is_plain: Flags,
    is_end: bool,
) -> list[Message]:
    """Refuse lines with too many cells. Those with too few get a note, unless they may be cut.

    The rows that are kept and not in doubt are plain. With `is_end`, no batch follows.
    """
    header = dialect.layout.header
    needed = max((p + 1 for p, name in enumerate(header) if name.strip()), default=len(header))
    is_short = (counts < needed) & is_plain
    # Between spaces, the absent cell may be any of the line's.
    is_faulty = is_short & (dialect.separator == " ")
    if is_end and len(counts) and counts[-1] < min(dialect.layout.lengths):
        is_faulty[-1] |= (
            is_short[-1] and counts[-1] not in counts[-_LAST_LINES:-1][keep[-_LAST_LINES:-1]]
        )
    if (rows := np.flatnonzero(is_short[:-1] & is_short[1:])).size:  # A line broken in two.
        is_unusual = ~np.isin(counts[rows], list(dialect.layout.lengths))
        is_faulty[rows[is_unusual & (counts[rows] + counts[rows + 1] == needed + 1)]] = True
    for extra in frame.get_columns()[len(header) :]:
        is_faulty |= (extra.str.strip_chars() != "").fill_null(False).to_numpy() & keep

    def shown(row: int) -> str:
        return quote(dialect.separator.join(filter(None, frame.row(row))))

    if is_faulty.any():
        row = int(is_faulty.argmax())
        raise AloofError(
            "ragged-line",
            "Line {line} has {cells} where the table has {needed}: {text}. If the file is cut "
            "short, export it again. Otherwise mend the line, or set `separator`, `skip_rows` or "
            "`skip_footer`.",
            line=int(lines[row]),
            cells=count_of(counts[row], "cell"),
            needed=needed,
            text=shown(row),
        )
    short = np.flatnonzero(is_short)
    examples = [f"line {lines[row]} ({shown(row)})" for row in short[:2].tolist()]
    note = Message(
        "short-lines",
        "Some lines have too few cells, so their last ones count as empty: {lines}.",
        lines=Listing(examples, len(short), most=2),
    )
    return [note] if examples else []


def _parse_quickly(
    data: bytes, dialect: Dialect, skip_lines: int, lines_above: int
) -> tuple[pl.DataFrame, Integers, Integers] | None:
    """The cells, and each row's cell count and line; or None if the text is at all irregular."""
    start = line_start(data, skip_lines)  # Slicing the header off would copy the whole file.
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
            raise cell_too_long(int(lines[longest.arg_max()]))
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
    spaced = dialect.spaced or is_spaced(text, dialect.separator)
    schema = {str(place): pl.String for place in range(width + 1)}
    found = tracked(
        records(text, dialect.separator, spaced, lines_above), READING, text.count("\n")
    )
    frames, counts, lines = [pl.DataFrame(schema=schema)], [], []
    while batch := list(islice(found, 2**18 // width + 1)):
        lines += [line for line, _ in batch]
        counts += [len(row) for _, row in batch]
        rows = [
            [*row[:width], *[""] * (width - len(row)), " ".join(row[width:])] for _, row in batch
        ]
        frames.append(pl.DataFrame(rows, schema=schema, orient="row"))
    frame = pl.concat(frames).select(pl.all().replace("", None))
    return frame, np.array(counts, dtype=np.int64), np.array(lines, dtype=np.int64)
