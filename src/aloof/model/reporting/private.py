"""A page is made to be sent on, so it names only flagged rows. The others go by their numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from aloof.messages import Listing, Message, count_of
from aloof.model.run import Run

# What notes list that is no row's own. Any other list is taken to quote rows.
_ABOUT_THE_FILE = ("columns", "names", "keys", "files", "others")


def private_columns(run: Run) -> frozenset[str]:
    """Those that say who a row is. A date stays public, since it is where a row is drawn."""
    places, series = run.model.method.places, run.series
    naming = {*run.table.label, places and places.node, *(series.entity if series else ())}
    return frozenset(
        column.name
        for column in run.table.columns
        if column.kind not in ("date", "time")
        and (column.role in ("id", "text") or column.name in naming)
    )


def group_columns(run: Run) -> Sequence[str]:
    return run.model.selection.row_options.by or (run.series.entity if run.series else ())


def without_names(run: Run, private: frozenset[str]) -> list[Message]:
    """The notes, with a number for each row that they quote, and without private values."""

    def cleaned(note: Message, name: str, value: Any) -> Any:
        if not isinstance(value, Listing) or name in _ABOUT_THE_FILE:
            return value
        rows = [item.values.get("row") for item in value.items if isinstance(item, Message)]
        if rows and all(rows):
            return replace(value, items=[Message("row", "row {row}", row=row) for row in rows])
        columns = group_columns(run) if name == "groups" else [note.values.get("column")]
        if note.code == "titles-skipped" or (all(columns) and private.isdisjoint(columns)):
            return value
        count = count_of(value.total or len(value.items), "line" if name == "lines" else "name")
        return Message("left-out", "{count}, left out of this page", count=count)

    return [
        Message(
            note.code, note.template, **{k: cleaned(note, k, v) for k, v in note.values.items()}
        )
        for note in run.notes
    ]
