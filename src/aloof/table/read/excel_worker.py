"""One sheet of a workbook as rows of values. This runs in a helper process, without Polars."""

import io
from dataclasses import dataclass
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from aloof.errors import AloofError
from aloof.table.options import TableOptions
from aloof.table.read.limits import MOST_SHEET_CELLS
from aloof.table.spellings import find_name, listing

TOO_FAR = (
    f"A sheet reaches past the limit of {MOST_SHEET_CELLS:,} cells, or is damaged. Delete any "
    "stray far cell (Ctrl+End goes there), or save the sheet as CSV."
)


@dataclass(frozen=True)
class ErrorValue:
    """A cell such as #DIV/0!. The library's own class cannot be pickled."""

    text: str

    def __str__(self) -> str:
        return self.text


def read_sheet(
    data: bytes, options: TableOptions, saved: str
) -> tuple[str, list[list[Any]], list[str]]:
    """The sheet's name, its rows, and notes. `saved` is the sheet that a model was fitted to."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    name, notes = _choose_sheet(book, options.sheet, saved)
    sheet = _load(book, name)
    if (sheet.total_height + 1) * (sheet.total_width + 1) > MOST_SHEET_CELLS:
        raise AloofError(TOO_FAR)
    cells = sheet.to_python(skip_empty_area=options.skip_rows is None, preserve_errors=True)
    return name, _without_empty_columns(cells[options.skip_rows or 0 :]), notes


def _without_empty_columns(rows: list[list[Any]]) -> list[list[Any]]:
    """One stray cell far from the table makes millions of empty ones."""
    filled = [row for row in rows if row.count("") < len(row)]
    columns = enumerate(zip(*filled, strict=True))
    kept = [place for place, column in columns if column.count("") < len(column)]
    return [
        [ErrorValue(row[p].value) if type(row[p]) is CellError else row[p] for p in kept]
        for row in rows
    ]


def _load(book: CalamineWorkbook, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise AloofError(TOO_FAR) from error
        raise


def _choose_sheet(book: CalamineWorkbook, given: Any, saved: str) -> tuple[str, list[str]]:
    """The sheet that the user names, or else the first visible one that is no mere cover page."""
    names = book.sheet_names
    if given is not None:
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        if (name := find_name(str(given), names) or numbered.get(str(given))) is None:
            raise AloofError(f"It has no sheet {given!r}. Its sheets are {listing(names, 20)}.")
        return name, []
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if saved in names or len(shown) == 1:
        return saved if saved in names else shown[0], []
    sizes = {name: (sheet := _load(book, name)).height * sheet.width for name in shown}
    name = next(name for name, size in sizes.items() if 5 * size >= max(sizes.values()))
    others = [other for other, size in sizes.items() if size and other != name]
    note = f"Read the sheet {name!r}, not {listing(others)}. --sheet picks another."
    return name, [note] if others else []
