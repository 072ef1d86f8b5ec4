"""An input in batches on a back end: passes over it, and the roles of its columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from aloof.errors import AloofError, ScratchError
from aloof.partitioned.backends import Backend, Each
from aloof.table import Schema, Table, TableOptions, about_file, source_name, type_cells
from aloof.table.infer import role_sample
from aloof.table.infer.role_sample import RoleSample
from aloof.table.read.source import Batch, Source, count_rows

_MOST_NOTES = 30


@dataclass(frozen=True)
class Typing:
    """How a task turns its batch into a table."""

    options: TableOptions
    schema: Schema | None
    array_format: str
    path: str | None

    def table_of(self, cells: Any) -> Table:
        table = type_cells(cells, self.options, self.schema, self.array_format)
        table.source = source_name(self.path)
        return table


class _Seen(NamedTuple):
    rows: int
    found: Any = None
    error: str | None = None  # Its row numbers count from the batch's start.


class Guard:
    """Has the source check each batch before this process first reads it."""

    def __init__(self, source: Source) -> None:
        self._source, self._passed = source, set[int]()
        self._turn = Lock()  # Each check at the same time would take a process of its own.

    def check(self, partition: int, read: Batch) -> None:
        if partition not in self._passed:
            with self._turn:
                self._source.check([read])
            self._passed.add(partition)


@dataclass(frozen=True, eq=False)
class Batches:
    backend: Backend
    readers: Sequence[Batch]
    source: Source
    original: Any  # what the user passed, if it can be read again as a whole
    together: int  # as in `Backend.stream`
    may_fit: bool  # whether aloof chose the disk for a table that memory might yet hold
    guard: Guard | None

    @property
    def path(self) -> str | None:
        return self.source.path

    def typing(self, options: TableOptions, schema: Schema | None) -> Typing:
        return Typing(options, schema, self.source.array_format, self.path)

    @contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        """Free the scratch data at once, which a traceback would keep alive."""
        try:
            yield
        except BaseException:
            self.backend.close()
            raise

    def first_pass(
        self, title: str, work: Callable[..., Any], *given: Any, count: int | None = None
    ) -> Iterator[tuple[int, int, int, Any]]:
        """Each batch's partition, first row, size and `work(partition, cells, *given)`.

        A batch does not know how many rows come before it, so its errors are renumbered here.
        """
        partitions, start = range(count or len(self.readers)), 0
        given = Each(self.readers), self.guard, work, *given
        seen = self.backend.stream(title, _see, partitions, *given, together=self.together)
        for partition, (rows, found, error) in enumerate(seen):
            if error is not None:
                with about_file(self.path):
                    raise AloofError(renumber(error, start.__add__))
            if rows:
                yield partition, start, rows, found
            start += rows
        if not start and not count:
            with about_file(self.path):
                raise AloofError("The table has no rows.")

    def find_roles(self, options: TableOptions) -> Table:
        """The columns as the whole table's would be, without any rows."""
        typing = self.typing(options, None)
        looks = list(self.first_pass("Reading the table", _look, typing, count=1))
        outline, uncertain = looks[0][3] if looks else (None, None)
        if outline and not uncertain:
            return outline
        found: list[RoleSample] = []
        counts: Any = 0
        share = 1 / len(self.readers)
        for _, start, _, (part, filled) in self.first_pass(
            "Finding roles", _hear, uncertain, share
        ):
            found.append(part._replace(numbers=part.numbers + start))
            counts = counts + filled
            if sum(len(part.numbers) for part in found[1:]) > len(found[0].numbers) + 10_000:
                found = [RoleSample.join(found).thinned(uncertain)]
        cells, numbers, _ = RoleSample.join(found).thinned(uncertain)
        if not isinstance(cells, np.ndarray):
            cells.whole_counts = dict(zip(cells.frame.columns, counts.tolist(), strict=True))
        with about_file(self.path):
            try:
                table = typing.table_of(cells)
            except AloofError as error:
                raise AloofError(renumber(str(error), numbers.take)) from error
        return replace(table.outline(), notes=[renumber(str(n), numbers.take) for n in table.notes])


def _see(
    partition: int, read: Batch, guard: Guard | None, work: Callable[..., Any], *given: Any
) -> _Seen:
    try:
        if guard:
            guard.check(partition, read)
        rows = count_rows(cells := read())
        return _Seen(rows, work(partition, cells, *given) if rows else None)
    except ScratchError:
        raise
    except AloofError as error:
        return _Seen(0, error=str(error))


def _look(_: int, cells: Any, typing: Typing) -> tuple[Table | None, dict[int, int] | None]:
    try:
        table = typing.table_of(cells)
    except AloofError:  # Later rows may settle what these leave open, such as the order of dates.
        return None, None
    return table.outline(), role_sample.uncertain_columns(table)


def _hear(
    _: int, cells: Any, uncertain: dict[int, int] | None, share: float
) -> tuple[RoleSample, Any]:
    return RoleSample.of(cells, uncertain, share), role_sample.value_counts(cells)


def renumber(message: str, number_of: Callable[[int], Any]) -> str:
    """A message about part of a table, with the row numbers of the whole."""
    return re.sub(r"\b([Rr]ow) ([1-9]\d*)\b", lambda row: _renumbered(row, number_of), message)


def _renumbered(row: re.Match[str], number_of: Callable[[int], Any]) -> str:
    try:
        return f"{row[1]} {number_of(int(row[2]) - 1) + 1}"
    except IndexError:  # The words were in a quoted cell.
        return row[0]


class Notes:
    """The notes of all batches. Those that differ only in their figures are given once."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, int, int]] = {}
        self._kinds: Counter[str] = Counter()
        self._texts: Counter[str] = Counter()
        self._batches = 0

    def add(self, notes: Sequence[str], start: int, rows: int) -> None:
        self._batches += 1
        for note in dict.fromkeys(notes):
            kind = _kind_of(note)
            self._first.setdefault(kind, (note, start, rows))
            self._kinds[kind] += 1
            self._texts[note] += self._first[kind][0] == note

    def merged(self, general: Sequence[str] = ()) -> list[str]:
        """With the `general` notes that no batch has made."""
        notes = [note for note in general if _kind_of(note) not in self._first]
        for kind, (note, start, rows) in self._first.items():
            if self._texts[note] < self._batches:
                others = self._kinds[kind] - 1
                note = f"In rows {start + 1:,} to {start + rows:,}: {renumber(note, start.__add__)}"
                note += f" The like holds in {others:,} more of the batches." if others else ""
            notes.append(note)
        return notes[:_MOST_NOTES]


def _kind_of(note: str) -> str:
    return re.sub(r"[\d,]+", "", note.partition(": ")[0])
