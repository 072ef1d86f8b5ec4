"""A table of numbers that lies in pages, and the passes over them."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aloof.partitioned.backends import Backend, Each, Inbox, Outbox, Shuffle, ShuffleMessage
from aloof.partitioned.backends.tasks import Fold, Summary, only
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.sampling import sample_of

_SMALLEST_SAMPLE, _LARGEST_SAMPLE = 256, 2**14


class Made(NamedTuple):
    """What a task tells of a page that it has made."""

    size: int
    drawn: Floats  # some of its rows, in random order

    @classmethod
    def of(cls, partition: int, rows: Floats, count: int) -> "Made":
        random = np.random.default_rng(partition)
        return cls(len(rows), rows[random.choice(len(rows), min(count, len(rows)), replace=False)])


def rows_to_draw(backend: Backend, pages: int, width: int) -> int:
    """The `count` for `Made.of`."""
    rows = min(max(backend.task_bytes // (128 * width), _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
    return -(-rows // pages)


def read_page(page: Inbox) -> Floats:
    rows, *sparse = only(page)
    if not sparse:
        return rows
    whole = np.zeros((sparse[1][0], 1))
    whole[sparse[0], 0] = rows
    return whole


def send_sparse_page(send: Outbox, page: int, size: int, places: Integers, values: Floats) -> None:
    """A page of one column that is 0 except at these places, as most scores of `db` are."""
    send(page, values, places, np.array([size]))


@dataclass(frozen=True, eq=False)
class Pages:
    """Page `i` is the one message at partition `i`. `read_page` gives its `sizes[i]` float64
    rows."""

    backend: Backend
    shuffle: Shuffle
    sizes: Integers
    width: int
    small_sample: Floats = field(default_factory=lambda: np.empty((0, 1)))  # a small random sample

    @classmethod
    def of(
        cls, backend: Backend, shuffle: Shuffle, made: Mapping[int, Made], count: int
    ) -> "Pages":
        """`count` pages, of which those that were not made are empty."""
        sizes = np.zeros(count, np.int64)
        sizes[list(made)] = [page.size for page in made.values()]
        share = min((len(drawn) / size for size, drawn in made.values() if size), default=0)
        small_sample = np.concatenate(
            [drawn[: math.ceil(share * size)] for size, drawn in made.values()]
        )
        return cls(backend, shuffle, sizes, small_sample.shape[1], small_sample)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    @property
    def partitions(self) -> list[int]:
        """Those of the pages that have rows."""
        return np.flatnonzero(self.sizes).tolist()

    @property
    def starts(self) -> Integers:
        """The number of each page's first row."""
        return np.cumsum(self.sizes) - self.sizes

    def map(self, title: str, function: Callable[..., Summary], *given: Any) -> Iterator[Summary]:
        """`function(rows, *given)` for each page."""
        return self.backend.stream(title, _look, self.partitions, self.shuffle, function, *given)

    def total(self, title: str, function: Callable[..., Any], fold: Fold, *given: Any) -> Any:
        """The same, folded into one."""
        return self.backend.total(
            title, _look, fold, self.partitions, self.shuffle, function, *given
        )

    def scored(self, title: str, function: Callable[..., Floats], *given: Any) -> "Pages":
        """Pages of one column, which `function(rows, *given)` gives."""
        shuffle = self.backend.shuffle()
        self.backend.run(
            title, _score, self.partitions, self.shuffle, shuffle.out, function, *given
        )
        return self.beside(shuffle)

    def remade(self, title: str, function: Callable[..., Floats], *given: Any) -> "Pages":
        """Other pages in the place of these, which `function(rows, *given)` gives."""
        backend, partitions, shuffle = self.backend, self.partitions, self.backend.shuffle()
        count = rows_to_draw(backend, len(partitions), self.width)
        made = backend.run(
            title, _remake, partitions, self.shuffle, shuffle.out, count, function, *given
        )
        return Pages.of(backend, shuffle, dict(zip(partitions, made, strict=True)), len(self.sizes))

    def with_column(self, values: "Pages", before: int) -> "Pages":
        """These pages, with one more column."""
        out = (shuffle := self.backend.shuffle()).out
        self.backend.run(
            "Noting scores", _insert, self.partitions, self.shuffle, values.shuffle, before, out
        )
        return Pages(self.backend, shuffle, self.sizes, self.width + 1)

    def beside(self, shuffle: Shuffle) -> "Pages":
        """The pages of a shuffle that holds one number for each of these rows."""
        return Pages(self.backend, shuffle, self.sizes, 1)

    def sample(self, size: int) -> Floats:
        """About `size` rows drawn at random, the same every time. A small sample takes no pass."""
        if len(self.small_sample) >= min(size, len(self)):
            return sample_of(self.small_sample, size)
        return np.concatenate(
            self.backend.run("Sampling", _draw, self.partitions, self.shuffle, size / len(self))
        )

    def by_page(self, numbers: Integers) -> Iterator[tuple[int, slice, Integers]]:
        """For ascending row numbers: each page, which of them are on it, and their places there."""
        return by_page(self.starts, numbers)

    def take(self, numbers: Integers) -> Floats:
        """The rows of these ascending numbers."""
        wanted = {page: places for page, _, places in self.by_page(numbers)}
        taken = self.backend.run("Fetching rows", _take, wanted, self.shuffle, Each(wanted))
        return np.concatenate([np.empty((0, self.width)), *taken])


def add_counts(total: Integers | None, counts: Integers) -> Integers:
    """A `Fold`."""
    return counts.astype(np.int64) if total is None else np.add(total, counts, out=total)


def by_page(starts: Integers, numbers: Integers) -> Iterator[tuple[int, slice, Integers]]:
    edges = np.append(np.searchsorted(numbers, starts), len(numbers))
    for page in np.flatnonzero(np.diff(edges)).tolist():
        part = slice(edges[page], edges[page + 1])
        yield page, part, numbers[part] - starts[page]


def _remake(
    partition: int, page: Inbox, send: Outbox, count: int, function: Callable[..., Any], *given: Any
) -> Made:
    send(partition, rows := function(read_page(page), *given))
    return Made.of(partition, rows, count)


def _insert(partition: int, page: Inbox, values: Inbox, before: int, send: Outbox) -> None:
    send(partition, np.insert(read_page(page), [before], read_page(values), axis=1))


def _look(_: int, page: Inbox, function: Callable[..., Summary], *given: Any) -> Summary:
    return function(read_page(page), *given)


def _score(
    partition: int, page: Inbox, send: Outbox, function: Callable[..., Floats], *given: Any
) -> None:
    send(partition, function(read_page(page), *given)[:, None])


def _draw(partition: int, page: Inbox, share: float) -> Floats:
    rows = read_page(page)
    return Made.of(partition, rows, math.ceil(share * len(rows))).drawn


def _take(_: int, page: Inbox, numbers: Integers) -> Floats:
    return read_page(page)[numbers]


class Patches:
    """One number for each row, of which the caller sets some and the rest are 0."""

    def __init__(self, pages: Pages) -> None:
        self._pages, self._shuffle = pages, pages.backend.shuffle()

    def set(self, numbers: Integers, values: Floats) -> None:
        """The row `numbers` ascend."""
        messages = {
            page: (places, values[part]) for page, part, places in self._pages.by_page(numbers)
        }
        self._pages.backend.run("Noting scores", _post, messages, Each(messages), self._shuffle.out)

    def finish(self) -> Pages:
        pages, shuffle = self._pages, self._pages.backend.shuffle()
        pages.backend.run(
            "Noting scores", _patch, pages.partitions, self._shuffle, shuffle.out, Each(pages.sizes)
        )
        return pages.beside(shuffle)


def _post(partition: int, message: ShuffleMessage, send: Outbox) -> None:
    send(partition, *message)


def _patch(partition: int, patches: Inbox, send: Outbox, size: int) -> None:
    messages = [(np.empty(0, np.int64), np.empty(0)), *(message for _, message in patches)]
    send_sparse_page(send, partition, size, *map(np.concatenate, zip(*messages, strict=True)))
