"""An input in batches on a back end: passes over it, and the roles of its columns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.errors import AloofError, ScratchError
from aloof.methods import Method
from aloof.partitioned import forecast
from aloof.partitioned.backends import Backend, Each
from aloof.runtime.messages import Message
from aloof.table import Schema, Table, TableOptions, about_file, source_name, type_cells
from aloof.table.infer import role_sample
from aloof.table.infer.role_sample import RoleSample
from aloof.table.read.source import Batch, Source, count_rows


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
    error: Message | None = None  # Its row numbers count from the batch's start.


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

    def announce(self, method: Method, among: Index | None = None) -> None:
        """Say roughly how long a fit will take, or scoring against the rows of a model."""
        source = self.source
        seconds = forecast.least_seconds(method, source.rows, source.width, not source.is_typed)
        if among is not None and method.searches_every_row:
            seconds += forecast.search_seconds(
                among.rows, among.metric, source.rows, len(among.rows)
            )
        forecast.announce(self.backend, seconds)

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
                    raise AloofError.of(error.renumbered(start.__add__))
            if rows:
                yield partition, start, rows, found
            start += rows
        if not start and not count:
            with about_file(self.path):
                raise AloofError("no-rows", "The table has no rows.")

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
                raise AloofError.of(error.message.renumbered(numbers.take)) from error
        return replace(table.outline(), notes=[n.renumbered(numbers.take) for n in table.notes])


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
        return _Seen(0, error=error.message)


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
