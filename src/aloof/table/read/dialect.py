"""How a text file spells its table: the separator, the quotes and the lines above the data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from aloof.errors import AloofError
from aloof.table.limits import LONGEST_CELL, cell_too_long, require_few_columns
from aloof.table.options import TableOptions
from aloof.table.read.layout import HEAD_ROWS, Layout, find_layout
from aloof.table.schema import Schema
from aloof.table.spellings import is_moment, is_value, read_number

_SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # For a single column, whose commas belong to its cells.


@dataclass(frozen=True)
class Dialect:
    """What was guessed from a file's first lines."""

    separator: str
    spaced: bool  # Whether spaces stand between the separators and the quotes.
    newline: str
    layout: Layout
    skip_lines: int  # The lines above the first data row.
    width: int  # The cells in a usual line, which a separator at its end adds to.


def line_start(data: bytes, line: int) -> int:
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
    start, stop = line_start(data, skipped), line_start(data, skipped + HEAD_ROWS)
    head = data[start:stop].decode()
    separator = separator or _guess_separator(head, "\t" if options.format == "tsv" else ",")
    spaced = is_spaced(head, separator)
    # Not strict, since a title may hold a stray quote and the last cell may be cut off.
    found = list(islice(records(head, separator, spaced, skipped, strict=False), HEAD_ROWS))
    lines, rows = [line for line, _ in found], [row for _, row in found]
    if separator == " ":
        texts = head.split("\n")
        rows = _with_whole_names(rows, [texts[line - skipped - 1] for line in lines])
    require_few_columns(max(map(len, rows), default=0))
    layout = find_layout(rows, options, schema, lines, is_aligned=separator == " ")
    below = rows[layout.start :]
    return Dialect(
        separator=separator,
        spaced=spaced,
        newline="\r\n" if head.partition("\n")[0].endswith("\r") else "\n",
        layout=layout,
        skip_lines=lines[layout.start] - 1 if below else skipped + head.count("\n") + 1,
        width=max(_usual_length(below), len(layout.header)),
    )


def _usual_length(rows: list[list[str]]) -> int:
    return Counter(map(len, filter(None, rows))).most_common(1)[0][0] if any(rows) else 0


def _with_whole_names(rows: list[list[str]], texts: list[str]) -> list[list[str]]:
    """In a table that is aligned by spaces, a single one may stand within a name."""
    width, whole = _usual_length(rows), []
    for row, text in zip(rows, texts, strict=True):
        # NumPy's savetxt puts "# " before its header.
        row = row[1:] if row[:1] == ["#"] else row
        text = text.strip().removeprefix("#").strip()
        ways = [] if len(row) == width else [re.split(r"\s{2,}", text), text.split()]
        whole.append(next((cells for cells in ways if len(cells) == width), row))
    return whole


def _guess_separator(head: str, usual: str) -> str:
    # Some programs pad a cell with a tab, so that a spreadsheet keeps its digits.
    head = re.sub(r"\t(?=[,;])|(?<=[,;])\t", "", re.sub(r'"[^"]*"', '"', head))
    lines = [line for line in head.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("# ")] or lines
    counts = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    most = max(counts.values())
    candidates = [mark for mark, count in counts.items() if 2 * count > most]
    if not lines:
        return usual
    with_commas = (line for line in lines if "," in line)
    if candidates == [","] and "," not in lines[0] and all(map(read_number, with_commas)):
        return NO_SEPARATOR  # One column of numbers such as 1,5.
    if 2 * most <= len(lines):
        if _is_aligned(lines):
            return " "
        if not any(mark in lines[0] or 10 * counts[mark] > len(lines) > 20 for mark in candidates):
            return NO_SEPARATOR
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # Only here, as the import takes longer than reading a small file.

    marked = (line[:1000] for line in lines if any(mark in line for mark in candidates))
    sample = "\n".join(marked)[:5000].replace('"', "x")
    found = clevercsv.Detector().detect(sample, delimiters=candidates)
    if found is None or found.delimiter not in candidates:
        raise AloofError(
            "ambiguous-separator",
            "Its cells may be separated by {marks}. Say which with `separator`.",
            marks=" or ".join(map(repr, candidates)),
        )
    return str(found.delimiter)


def _is_aligned(lines: list[str]) -> bool:
    """Whether spaces separate the cells. A lone quote stands for a whole quoted cell here."""
    later = lines[len(lines) // 4 :][-20:]
    width = _usual_length([line.split() for line in later])
    rows = [words for line in later if len(words := line.split()) == width]
    if width < 2 or 5 * len(rows) < 4 * len(later):
        return False
    if any(read_number(line) or is_moment(line) for line in lines[-3:]):
        return False  # One column of such cells as 1 234 or 12 kg.
    values = sum(word == '"' or is_value(word) for row in rows for word in row)
    is_named = len(lines[0].split()) == width > 2 and values >= len(rows) - 1 > 0
    return is_named or 2 * values >= width * (len(rows) - (len(lines) < 4))


def is_spaced(text: str, separator: str) -> bool:
    """Whether a space stands between a separator and a quote, outside any quoted cell."""
    if f'{separator} "' not in text or separator == " ":
        return separator == " "
    quoted = rf'(?m)(?:^|(?<={re.escape(separator)}))"(?:[^"]|"")*+"'
    return f'{separator} "' in re.sub(quoted, "x", text)


def records(
    text: str, separator: str, spaced: bool, lines_above: int, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells, by Python's parser, which takes odd quotes as Excel does."""
    mark = re.escape(separator)
    if re.search(rf'\\"[^"{mark}\r\n]', text):
        text = text.replace('\\"', '""')  # Some databases escape quotes with a backslash.
    padding, end = " " if separator == "\t" else r" \t", rf"(?={mark}|\r?\n|\Z)"
    if re.search(rf'"[{padding}]+{end}', text):  # It must go, but not from within a cell.
        start = rf"(?:^|(?<={mark})){' *' * spaced}"
        text = re.sub(rf'(?m)({start}"(?:[^"]|"")*+")(?:[{padding}]+{end})?', r"\1", text)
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
            raise cell_too_long(line) from error
        raise AloofError(
            "stray-quote",
            "Line {line} has a quote or a line break out of place ({detail}). "
            "The file may be cut short. Mend the line, or export the file again.",
            line=line,
            detail=str(error).split(" - ")[0],
        ) from error
