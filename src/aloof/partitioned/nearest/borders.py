"""Queries that their own part cannot settle, and the way from them to the parts that they reach.

The queries travel, and the rows stay where they are. So a far outlier, whose radius takes in whole
parts, costs each of them one query. They go in *border batches*, which are so small that a task has
room for their answers.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from threading import Lock
from typing import NamedTuple

import numpy as np

from aloof.engine import Queries
from aloof.engine.distance.exact import Exact
from aloof.partitioned.backends import Backend, Inbox, Outbox, Shuffle
from aloof.partitioned.regions import PartBounds, Surroundings, near_boxes
from aloof.runtime.arrays import Floats, Integers

_HEAVIEST_BORDER_BATCH = 2**18  # Larger ones leave the cache.
_PART_BITS = 24  # A border batch's partition has its part's in the lower bits.


def home_of(border_batch: int) -> int:
    return border_batch & (1 << _PART_BITS) - 1


class BorderQueries(NamedTuple):
    """Queries of one part."""

    numbers: Integers  # in their part
    rows: Floats
    radii: Floats

    @classmethod
    def of(cls, border_batch: Inbox) -> "BorderQueries":
        return cls(
            *map(np.concatenate, zip(*(message for _, message in border_batch), strict=True))
        )


class Batcher:
    """Forms one part's border batches, from any thread. A border batch is full when its members
    weigh `room`."""

    def __init__(
        self, part: int, bounds: PartBounds, exact: Exact, room: int, send: Outbox
    ) -> None:
        self._part, self._around = part, Surroundings(bounds, exact, part)
        self._room, self._send = min(room, _HEAVIEST_BORDER_BATCH), send
        self._weight, self._lock = 0, Lock()
        # For each border batch: its members, and the pairs of one of them and a part that it
        # reaches.
        self.sizes, self.questions = Counter[int](), Counter[int]()

    def count_questions(self, rows: Floats, radii: Floats) -> Integers:
        """How many other parts each of these rows reaches."""
        questions = np.zeros(len(rows), np.int64)
        for pairs in self._around.reach(rows, radii):
            np.add.at(questions, pairs[:, 0], 1)
        return questions

    def assign(self, queries: BorderQueries, weights: Integers) -> list[tuple[int, Integers]]:
        """Put the queries that reach another part into border batches. Returns each border batch's
        places."""
        questions = self.count_questions(queries.rows, queries.radii)
        if not len(reaching := np.flatnonzero(questions)):
            return []
        ends, enlisted = np.cumsum(weights[reaching]), []
        with self._lock:
            numbers = (self._weight + ends - weights[reaching]) // self._room
            self._weight += int(ends[-1])
            for number, places in grouped(numbers, reaching):
                border_batch = number << _PART_BITS | self._part
                self._send(border_batch, *(array[places] for array in queries))
                self.sizes[border_batch] += len(places)
                self.questions[border_batch] += int(questions[places].sum())
                enlisted.append((border_batch, places))
        return enlisted


def grouped(keys: Integers, values: Integers) -> Iterator[tuple[int, Integers]]:
    """The values of each run of equal keys."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return zip(keys[starts].tolist(), np.split(values, starts[1:]), strict=False)


def fetch_rounds(costs: Mapping[int, int], most: int) -> Iterator[list[int]]:
    """The border batches in sets that cost at most `most`.

    In many columns every query reaches every part. Asking all at once would take scratch space
    that grows with the square of the table.
    """
    fetch_round: list[int] = []
    spent = 0
    for border_batch, cost in costs.items():
        if fetch_round and spent + cost > most:
            yield fetch_round
            fetch_round, spent = [], 0
        fetch_round.append(border_batch)
        spent += cost
    if fetch_round:
        yield fetch_round


def ask(
    backend: Backend,
    fetch_round: list[int],
    border_batches: Shuffle,
    bounds: PartBounds,
    exact: Exact,
) -> Shuffle:
    """Send the queries of these border batches to the parts that they reach."""
    asked = backend.shuffle()
    backend.run("Crossing borders", _ask, fetch_round, border_batches, asked.out, bounds, exact)
    return asked


def _ask(border_batch: int, members: Inbox, send: Outbox, bounds: PartBounds, exact: Exact) -> None:
    queries = BorderQueries.of(members)
    for pairs in Surroundings(bounds, exact, home_of(border_batch)).reach(
        queries.rows, queries.radii
    ):
        pairs = pairs[np.argsort(pairs[:, 1], kind="stable")]
        for part, places in grouped(pairs[:, 1], pairs[:, 0]):
            send(part, *(array[places] for array in queries))


class Questions(NamedTuple):
    """The queries of several messages. Those of the `i`-th end at `ends[i]`."""

    border_batches: Integers  # of each query
    numbers: Integers  # of each query in its own part
    queries: Queries
    radii: Floats
    ends: Integers

    def rows_in_reach(self, exact: Exact, rows: Floats) -> Integers:
        """Those of a part's rows that may matter, often few enough to spare most of an index."""
        starts, queries = np.append(0, self.ends[:-1]), self.queries.rows
        lows, highs = np.minimum.reduceat(queries, starts), np.maximum.reduceat(queries, starts)
        return near_boxes(exact, rows, lows, highs, np.maximum.reduceat(self.radii, starts))


def questions_in(inbox: Inbox, most: int) -> Iterator[Questions]:
    """A part's questions, about `most` at a time."""
    waiting, count = [], 0
    for border_batch, message in inbox:
        waiting.append((border_batch, *message))
        if (count := count + len(message[0])) >= most:
            yield _join(waiting)
            waiting, count = [], 0
    if waiting:
        yield _join(waiting)


def _join(messages: list[tuple]) -> Questions:
    border_batches, *arrays = zip(*messages, strict=True)
    numbers, rows, radii = map(np.concatenate, arrays)
    sizes, queries = list(map(len, arrays[0])), Queries(rows, np.full(len(rows), -1, np.int32))
    return Questions(np.repeat(border_batches, sizes), numbers, queries, radii, np.cumsum(sizes))
