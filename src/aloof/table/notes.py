"""Put a table's notes in one order, whether it was read whole or in batches."""

from collections.abc import Iterable, Sequence

from aloof.messages import Message, merge_notes
from aloof.table.schema import ColumnSchema

_MOST_NOTES = 30


def arrange_notes(notes: Iterable[Message], columns: Sequence[ColumnSchema]) -> list[Message]:
    """Merged; those about the whole table first, then each column's; and not too many."""
    if not (merged := merge_notes(notes)):
        return merged
    places = {column.name: place for place, column in enumerate(columns)}

    def place(note: Message) -> tuple[int, str]:
        column = places.get(note.values.get("column", ""), -1)
        return column, note.code

    merged.sort(key=place)
    if (more := len(merged) - _MOST_NOTES) > 0:
        merged[_MOST_NOTES:] = [Message("more-notes", "There are {more:,} more notes.", more=more)]
    return merged
