"""The notes that name the rows which a reader has set aside, such as totals."""

from collections.abc import Iterator

import polars as pl

from aloof.messages import Listing, Message, Row
from aloof.table.cells import Cells
from aloof.table.spellings import is_value, quote


def set_aside_notes(cells: Cells) -> Iterator[Message]:
    """Name the rows that are set aside."""
    for reason, rows in cells.set_aside.items():
        named = [
            Message("row-named", "{text} in row {row}", text=_name(cells, row), row=Row(row))
            for row in rows[:5].tolist()
        ]
        yield Message(
            "rows-set-aside",
            "Kept but not scored, as {reason}: {rows}.",
            reason=reason,
            rows=Listing(named, len(rows)),
        )


def _name(cells: Cells, row: int) -> str:
    texts = [text.strip() for text in cells.frame[row].select(pl.col(pl.String)).row(0) if text]
    return quote(next((text for text in texts if not is_value(text)), ", ".join(texts)))
