"""The split and the merge: rows go from their pages to parts, and their scores come back."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.distance.exact import Exact
from aloof.engine.distinct import Distinct, merge_copies
from aloof.errors import AloofError
from aloof.partitioned.backends import Backend, Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import Summary, only
from aloof.partitioned.pages import Pages, read_page
from aloof.partitioned.regions import PartBounds, Regions, Router
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.memory import index_bytes, show_size
from aloof.runtime.simd import element
from aloof.runtime.threads import Workers

_FEWEST_ROWS = 16  # in a part, however small the budget
_LARGEST_PART = 2**20  # Larger parts gain nothing, and leave the cache.
_PARTS_FOR_EACH_THREAD, _WORTH_A_TASK = 4, 50_000
# Parts are planned from so many sampled rows each, and with a margin for that sample's error.
_SAMPLED, _FEWEST_SAMPLED, _FILL = 1024, 32, 0.8
_MOST_PARTS = 4096  # The list of messages grows with the square of this.


@dataclass(frozen=True, eq=False)
class Job:
    """What every task of a search knows."""

    metric: Metric
    settings: SearchSettings
    task_bytes: int
    capacity: int  # the rows that a task has room for
    kept_bytes: int  # what a part leaves behind for each row

    @classmethod
    def on(cls, backend: Backend, metric: Metric, search: SearchSettings, row_bytes: int) -> "Job":
        """For tasks that need `row_bytes` for each row, besides an index."""
        width = len(metric.weights)
        capacity = backend.task_bytes // (index_bytes(width) + row_bytes)
        settings = replace(search, threads=backend.task_threads)
        sizes = backend.task_bytes, max(capacity, _FEWEST_ROWS), 8 * width + row_bytes
        return cls(metric, settings, *sizes)

    @property
    def exact(self) -> Exact:
        return Exact.of(self.metric)

    @property
    def workers(self) -> Workers:
        return Workers(self.settings.threads or 1)


class PartIndex(Index):
    """An index of rows that are already placed. Given `weights`, each stands for that many."""

    def __init__(self, rows: Floats, job: Job, weights: Integers | None = None) -> None:
        super().__init__(rows, job.metric, job.settings)
        self.weights = weights
        if weights is not None:
            self.row_count = int(weights.sum())

    @classmethod
    def of_distinct_rows(cls, distinct_rows: Floats, copies: Integers, job: Job) -> "PartIndex":
        """Of rows that are distinct and sorted already."""
        index = cls(distinct_rows, job, copies)
        index._distinct = Distinct(distinct_rows, copies, np.arange(len(copies), dtype=np.int32))
        return index

    @classmethod
    def gather(cls, pieces: Inbox, job: Job) -> tuple["PartIndex", Integers]:
        """The index of a part, and the page and size of each of its pieces."""
        pages, messages = zip(*pieces, strict=True)
        rows, *weights = map(np.concatenate, zip(*messages, strict=True))
        origins = np.array([pages, [len(message[0]) for message in messages]])
        return cls(rows, job, *weights), origins

    def place(self, rows: Floats) -> Floats:
        return rows

    @cached_property
    def _distinct(self) -> Distinct:
        merged = merge_copies(self.rows, self.workers)
        if self.weights is None:
            return merged
        return merged._replace(copies=np.bincount(merged.inverse, self.weights).astype(np.int32))


@dataclass(eq=False)
class Parts:
    pages: Pages
    router: Router
    pieces: Shuffle  # for each part, from each page: rows, and their weights if copies were merged
    returns: Shuffle  # for each page: where each of its rows is among the pieces that it sent
    sizes: Integers
    lows: Floats
    highs: Floats
    together: int  # as in `Backend.stream`

    @classmethod
    def split(cls, pages: Pages, router: Router, job: Job, merges: bool = False) -> "Parts":
        """With `merges`, a page sends each distinct row once, so that copies cannot fill a part."""
        backend, shape = pages.backend, (router.part_count, pages.width)
        pieces, returns = backend.shuffle(), backend.shuffle()
        sizes, lows, highs = (
            np.zeros(shape[0], int),
            np.full(shape, np.inf),
            np.full(shape, -np.inf),
        )
        for counts, low, high in backend.stream(
            "Splitting rows",
            _split,
            pages.partitions,
            pages.shuffle,
            pieces.out,
            returns.out,
            router,
            job,
            merges,
        ):
            sizes, lows, highs = sizes + counts, np.minimum(lows, low), np.maximum(highs, high)
        together = max(backend.task_bytes // int(sizes.max() * job.kept_bytes), 1)
        return cls(pages, router, pieces, returns, sizes, lows, highs, together)

    @property
    def partitions(self) -> list[int]:
        return np.flatnonzero(self.sizes).tolist()

    @cached_property
    def bounds(self) -> PartBounds:
        assert isinstance(self.router, Regions)
        return PartBounds.of(self.router, self.lows, self.highs)

    def stream(self, title: str, task: Callable[..., Summary], *given: Any) -> Iterator[Summary]:
        """A step for every part that has rows."""
        backend = self.pages.backend
        return backend.stream(title, task, self.partitions, *given, together=self.together)

    def run(self, title: str, task: Callable[..., Summary], *given: Any) -> list[Summary]:
        return list(self.stream(title, task, *given))

    def merge(self, delivered: Shuffle) -> Pages:
        """The numbers that the parts have sent with `deliver`, in the order of the table."""
        backend, shuffle = self.pages.backend, self.pages.backend.shuffle()
        backend.run("Merging", _merge, self.pages.partitions, delivered, self.returns, shuffle.out)
        return self.pages.beside(shuffle)


def plan_parts(pages: Pages, job: Job) -> tuple[Floats, float]:
    """A sample of the rows as the engine compares them, and how many of those fill a part."""
    count, backend = len(pages), pages.backend
    parts = math.ceil(count / min(_FILL * job.capacity, _LARGEST_PART))
    # A cluster would only run the spare parts together again.
    even = backend.slots * (_PARTS_FOR_EACH_THREAD if backend.is_local else 1)
    parts = max(parts, min(even, count // _WORTH_A_TASK))
    if parts > _MOST_PARTS and backend.is_local:
        needed = backend.task_bytes * backend.slots * parts / _MOST_PARTS
        raise AloofError(
            "over-budget",
            "The budget would cut these {count:,} rows into {parts:,} parts, and the limit is "
            "{limit:,}. Raise `memory` to {needed} or more.",
            count=count,
            parts=parts,
            limit=_MOST_PARTS,
            needed=show_size(1.1 * needed),
        )
    parts = -(-parts // backend.slots) * backend.slots if parts > 1 else 1
    sample = pages.sample(max(min(_SAMPLED * parts, job.capacity), _FEWEST_SAMPLED * parts))
    return job.metric.place(sample), math.ceil(len(sample) / parts) + 1


def split_by_space(pages: Pages, job: Job) -> Parts:
    sample, most = plan_parts(pages, job)
    regions, is_crowded = Regions.learn(sample, job.metric, most)
    return Parts.split(pages, regions, job, merges=is_crowded)


def deliver(values: Floats, origins: Integers, send: Outbox) -> None:
    """Send a number for each row of a part back to the page that the row came from."""
    for page, piece in zip(origins[0], np.split(values, np.cumsum(origins[1])[:-1]), strict=True):
        send(int(page), piece)


def _split(
    partition: int, page: Inbox, send: Outbox, keep: Outbox, router: Router, job: Job, merges: bool
) -> tuple[Integers, Floats, Floats]:
    rows = np.ascontiguousarray(job.metric.place(read_page(page)))
    merged = merge_copies(rows, job.workers) if merges else None
    rows = merged.distinct_rows if merged else rows
    parts = router.parts_of(rows)
    counts = np.bincount(parts, minlength=router.part_count)
    ends = np.cumsum(counts)
    lows = np.full((len(counts), rows.shape[1]), np.inf)
    highs, places, ordered = -lows, np.empty_like(parts), np.empty_like(rows)
    _scatter(rows, parts, ends - counts, ordered, places, lows, highs)
    arrays = [ordered]
    if merged:
        arrays.append(np.empty_like(merged.copies))
        arrays[1][places] = merged.copies
    for part in np.flatnonzero(counts).tolist():
        send(part, *(array[ends[part] - counts[part] : ends[part]] for array in arrays))
    keep(partition, places[merged.inverse] if merged else places)
    return counts, lows, highs


@kernel
def _scatter(
    rows: Floats,
    parts: Integers,
    next_places: Integers,
    ordered: Floats,
    places: Integers,
    lows: Floats,
    highs: Floats,
) -> None:
    for row in range(len(rows)):
        part = np.uint32(parts[row])
        place = np.uint64(next_places[part])
        places[row] = place
        next_places[part] += 1
        for column in range(rows.shape[1]):
            ordered[place, column] = value = element(rows, (row, column))
            # Seldom true after the first rows, and always true for a gap.
            if not lows[part, column] <= value <= highs[part, column]:
                is_gap = math.isnan(value)
                lows[part, column] = -math.inf if is_gap else min(lows[part, column], value)
                highs[part, column] = math.inf if is_gap else max(highs[part, column], value)


def _merge(partition: int, delivered: Inbox, returns: Inbox, send: Outbox) -> None:
    values = np.concatenate([message[0] for _, message in delivered])
    send(partition, values.take(only(returns)[0])[:, None])
