"""One sheet of a workbook as rows of values. This runs in a helper process, without Polars."""

import io
from bisect import bisect_left, bisect_right
from typing import Any, NamedTuple

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from aloof.errors import AloofError
from aloof.messages import Listing, Message
from aloof.table.limits import MOST_SHEET_CELLS
from aloof.table.options import TableOptions
from aloof.table.read.sheet_xml import sheet_facts
from aloof.table.spellings import find_name, quote


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]  # without the empty columns; an empty cell is ""
    first_row: int  # on the sheet, from 0
    merges: list[tuple[int, int, int, int]]  # top, bottom, left and right, as places in `rows`
    uncalculated: list[int]  # the columns whose formulas have no results
    notes: list[Message]


def too_far() -> AloofError:
    return AloofError(
        "sheet-too-large",
        "A sheet reaches past the limit of {limit:,} cells, or is damaged. Delete any "
        "stray far cell (Ctrl+End goes there), or save the sheet as CSV.",
        limit=MOST_SHEET_CELLS,
    )


def read_sheet(data: bytes, options: TableOptions, saved: str) -> Sheet:
    """`saved` is the sheet that a model was fitted to."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    name, notes = _choose_sheet(book, options.sheet, saved)
    facts = sheet_facts(data, name)
    sheet = _load(book, name, with_merges=facts.may_have_merges)
    if (sheet.total_height + 1) * (sheet.total_width + 1) > MOST_SHEET_CELLS:
        raise too_far()
    rows = sheet.to_python(skip_empty_area=options.skip_rows is None, preserve_errors=True)
    top, left = (sheet.start or (0, 0)) if options.skip_rows is None else (options.skip_rows, 0)
    rows = rows[options.skip_rows or 0 :]
    for column, formulas in (facts.uncalculated or {}).items():
        for row in formulas:
            if 0 <= row - top < len(rows) and 0 <= column - left < len(rows[0]):
                rows[row - top][column - left] = ""
    # One stray cell far from the table makes millions of empty ones.
    filled = enumerate(zip(*(row for row in rows if row.count("") < len(row)), strict=True))
    kept = [place for place, column in filled if column.count("") < len(column)]
    columns = [left + place for place in kept]
    ranges = sheet.merged_cell_ranges if facts.may_have_merges else []
    merges = [
        (first - top, last - top, bisect_left(columns, start), bisect_right(columns, stop) - 1)
        for (first, start), (last, stop) in ranges
    ]
    return Sheet(
        name,
        [[row[p].value if type(row[p]) is CellError else row[p] for p in kept] for row in rows],
        first_row=top,
        merges=[merge for merge in merges if 0 <= merge[0] < len(rows) and merge[2] <= merge[3]],
        uncalculated=[p for p, c in enumerate(columns) if c in (facts.uncalculated or {})],
        notes=notes,
    )


def _load(book: CalamineWorkbook, name: str, with_merges: bool = False) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=with_merges)
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise too_far() from error
        raise


def _choose_sheet(book: CalamineWorkbook, given: Any, saved: str) -> tuple[str, list[Message]]:
    """The sheet that the user names, or else the first visible one that is no mere cover page."""
    names = book.sheet_names
    if given is not None:
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        if (name := find_name(str(given), names) or numbered.get(str(given))) is None:
            raise AloofError(
                "no-such-sheet",
                "It has no sheet {sheet!r}. Its sheets are {sheets}.",
                sheet=given,
                sheets=Listing(list(map(quote, names)), len(names), most=20),
            )
        return name, []
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if saved in names or len(shown) == 1:
        return saved if saved in names else shown[0], []
    sizes = {name: (sheet := _load(book, name)).height * sheet.width for name in shown}
    name = next(name for name, size in sizes.items() if 5 * size >= max(sizes.values()))
    others = [quote(other) for other, size in sizes.items() if size and other != name]
    template = "Read the sheet {sheet!r}, not {others}. `sheet` picks another."
    note = Message("sheet-chosen", template, sheet=name, others=Listing(others))
    return name, [note] if others else []
