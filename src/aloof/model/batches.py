"""An input in batches on a back end: passes over it, and the roles of its columns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.errors import AloofError, ScratchError
from aloof.messages import Message
from aloof.methods import Method
from aloof.partitioned import forecast
from aloof.partitioned.backends import Backend, Each
from aloof.runtime.arrays import Integers
from aloof.table import Schema, Table, TableOptions, about_file, as_cells, source_name, type_batch
from aloof.table.infer.excerpt import ArrayExcerpt, Excerpt, excerpt_of
from aloof.table.infer.sample import RoleSample
from aloof.table.read.source import Batch, Source, count_rows


@dataclass(frozen=True)
class Typing:
    """How a task turns its batch into a table."""

    options: TableOptions
    outline: Table  # as `Batches.find_roles` gives it
    path: str | tuple[str, ...] | None

    def table_of(self, cells: Any) -> Table:
        table = type_batch(cells, self.outline, self.options)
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
    def path(self) -> str | tuple[str, ...] | None:
        return self.source.path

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
        self, title: str, work: Callable[..., Any], *given: Any
    ) -> Iterator[tuple[int, int, int, Any]]:
        """Each batch's partition, first row, size and `work(partition, cells, *given)`.

        A batch does not know how many rows come before it, so its errors are renumbered here.
        """
        partitions, start = range(len(self.readers)), 0
        given = Each(self.readers), self.guard, work, *given
        seen = self.backend.stream(title, _see, partitions, *given, together=self.together)
        for partition, (rows, found, error) in enumerate(seen):
            if error is not None:
                with about_file(self.path):
                    raise AloofError.of(error.renumbered(start.__add__))
            if rows:
                yield partition, start, rows, found
            start += rows
        if not start:
            with about_file(self.path):
                raise AloofError("no-rows", "The table has no rows.")

    def find_roles(self, options: TableOptions, schema: Schema | None = None) -> Table:
        """The columns as the whole table's would be, without any rows.

        The sample's rows are known only once all rows are counted, which may take a pass.
        """
        sizes, width = np.zeros(len(self.readers), np.int64), self.source.width
        if self.source.batch_sizes:
            sizes[:] = self.source.batch_sizes
        else:
            for partition, _, rows, columns in self.first_pass("Counting rows", _count_columns):
                sizes[partition], width = rows, columns
        sample, starts = RoleSample.of(int(sizes.sum()), width), sizes.cumsum() - sizes
        parts = np.split(sample.rows, np.searchsorted(sample.rows, starts[1:]))
        sampled = Each([rows - start for rows, start in zip(parts, starts, strict=True)])
        seen = self.first_pass(
            "Finding roles", _excerpt, sampled, options, schema, self.source.array_format
        )
        whole = reduce(lambda a, b: a.joined(b, options), (excerpt for *_, excerpt in seen))
        with about_file(self.path):
            outline: Table = whole.outline(sample, options, schema)
        return outline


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


def _count_columns(_: int, cells: Any) -> int:
    return (
        (len(cells.dtype.names or ()) or cells[0].size)
        if isinstance(cells, np.ndarray)
        else cells.frame.width
    )


def _excerpt(
    _: int, cells: Any, rows: Integers, options: TableOptions, schema: Schema | None, format: str
) -> Excerpt | ArrayExcerpt:
    return excerpt_of(as_cells(cells, options, schema, format), rows, options, format)
