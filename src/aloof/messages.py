"""Notes, warnings and errors as data, and the small phrases that they share.

A message is spelled only where it leaves aloof: `--na-values` on the command line, and `na_values`
in Python. Until then its rows can be renumbered, and those of several batches can be merged.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, LiteralString


@dataclass(frozen=True)
class Option:
    """An option that a message advises, with its value if there is one."""

    name: str
    value: object = None

    def spell(self, as_flags: bool) -> str:
        if not as_flags:
            return self.name if self.value is None else f"{self.name}={self.value!r}"
        flag = self.name.replace("_", "-")
        if self.value is None or isinstance(self.value, bool):
            return f"--no-{flag}" if self.value is False else f"--{flag}"
        value = shlex.quote(str(self.value))
        return f"--{flag}{'=' if value.startswith('-') else ' '}{value}"


@dataclass(frozen=True)
class Row:
    """A row's position from 0. It is spelled as its number from 1."""

    position: int


class Tally(int):
    """A count that adds up when the messages of several batches are merged."""


@dataclass(frozen=True)
class Listing:
    """The first few items, which are texts or messages, and how many more there are.

    With a `total`, the items are the first of so many, and batches add theirs in order. Without
    one they are all the distinct items, sorted, and batches unite theirs.
    """

    items: Sequence[Any]
    total: int | None = None
    most: int = 5

    def joined(self, later: "Listing") -> "Listing":
        if self.total is None:
            return replace(self, items=sorted({*self.items, *later.items}))
        items = [*self.items, *later.items][: self.most]
        return replace(self, items=items, total=self.total + (later.total or 0))


class Message:
    """A sentence with a stable `code`.

    The template is a literal, in which {fields} are filled from the values, and a word between
    backticks is an option's name. Users' text goes in the values, so nothing ever parses it. A
    value named `column` is the column that the message is about.

    >>> note = Message("gap", "{column!r} is empty in row {row}. See `na_values`.", column="a",
    ...                row=Row(0))
    >>> note.spell(as_flags=True)
    "'a' is empty in row 1. See --na-values."
    """

    def __init__(self, code: LiteralString, template: LiteralString, /, **values: Any) -> None:
        self.code, self.template, self.values = code, template, values

    def __str__(self) -> str:
        return self.spell()

    def __repr__(self) -> str:
        return f"<Message {self.code}: {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.code, self.template))

    def spell(self, as_flags: bool = False) -> str:
        template = re.sub(r"`(\w+)`", lambda name: Option(name[1]).spell(as_flags), self.template)
        return template.format_map({k: _spell(v, as_flags) for k, v in self.values.items()})

    def renumbered(self, position_of: Callable[[int], Any]) -> "Message":
        """A message about part of a table, with the rows' positions in the whole."""

        def move(value: Any) -> Any:
            if isinstance(value, Row):
                return Row(int(position_of(value.position)))
            if isinstance(value, Listing):
                return replace(value, items=[move(item) for item in value.items])
            return value.renumbered(position_of) if isinstance(value, Message) else value

        return Message(self.code, self.template, **{k: move(v) for k, v in self.values.items()})

    def to_json(self) -> dict[str, Any]:
        """The code, the column and the text, as `--json` gives them."""
        return {"code": self.code, "column": self.values.get("column"), "text": self.spell(True)}


def _spell(value: Any, as_flags: bool) -> Any:
    if isinstance(value, Message | Option):
        return value.spell(as_flags)
    if isinstance(value, Listing):
        shown = [str(_spell(item, as_flags)) for item in value.items[: value.most]]
        return some_of(shown, value.most, value.total or len(value.items))
    return value.position + 1 if isinstance(value, Row) else value


def merge_notes(notes: Iterable[Message]) -> list[Message]:
    """One note for all that differ only in their rows, tallies and listings, in order."""
    merged: dict[Any, Message] = {}
    for note in notes:
        fixed = [v for v in note.values.values() if not isinstance(v, Row | Tally | Listing)]
        key = note.code, note.template, *map(str, fixed)
        if (first := merged.setdefault(key, note)) is not note:
            values = {name: _join(value, note.values[name]) for name, value in first.values.items()}
            merged[key] = Message(note.code, note.template, **values)
    return list(merged.values())


def _join(first: Any, later: Any) -> Any:
    if isinstance(first, Listing):
        return first.joined(later)
    return Tally(first + later) if isinstance(first, Tally) else first


def count_of(count: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 5, total: int | None = None) -> str:
    """The first few names, and how many more there are."""
    more = (total or len(names)) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def share_of(count: float, total: float = 1) -> str:
    """`12%`, `1.3%`, `0.068%`: two significant digits."""
    return f"{Decimal(f'{100 * count / total:.2g}'):f}%"
