"""How a border batch of border queries gets its true neighbourhoods, and runs stages on them.

The parts answer with lists, and the border batch merges those. The distinct rows in them are a
small table of the border batch's own. It fetches their rows only where the method reads them, or
where their order has to cut a tie: neighbours then come as in a whole table, and every sum has the
same last bit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods
from aloof.engine.distinct import merge_copies
from aloof.partitioned.backends import Backend, Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.nearest import borders
from aloof.partitioned.nearest import merge as lists
from aloof.partitioned.nearest.merge import Lists
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.parts import PartIndex, Parts
from aloof.runtime.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class BorderShuffles:
    members: Shuffle
    at_home: Shuffle  # the lists from their own part, each message with its queries' copies
    graphs: Shuffle  # for later stages: each border batch's `_Graph`
    fetches: (
        Shuffle  # for those too: which of each part's distinct rows are in a border batch's table
    )

    @classmethod
    def on(cls, backend: Backend) -> "BorderShuffles":
        return cls(*(backend.shuffle() for _ in range(4)))


def refine(
    parts: Parts,
    fetch_round: list[int],
    tables: Shuffle,
    shuffles: BorderShuffles,
    returned: Shuffle,
    work: Work,
) -> None:
    """Run the first stage for these border batches, and send its values home by `returned`."""
    backend = parts.pages.backend
    asked = borders.ask(backend, fetch_round, shuffles.members, parts.bounds, work.job.exact)
    answers, merged, requests, rows = (backend.shuffle() for _ in range(4))
    backend.run(
        "Answering other parts", _answer, parts.partitions, tables, asked, answers.out, work
    )
    inboxes, outboxes = (shuffles.at_home, answers), (merged.out, requests.out)
    owners = backend.run("Merging answers", _merge, fetch_round, *inboxes, *outboxes, work)
    owners_asked = sorted(set().union(*owners))
    del asked, answers, inboxes  # They are the largest of all.
    backend.run("Lending rows", _serve_rows, owners_asked, tables, requests, rows.out)
    backend.run(
        "Settling borders",
        _refine,
        fetch_round,
        merged,
        rows,
        shuffles.graphs.out,
        shuffles.fetches.out,
        returned.out,
        work,
    )


def _answer(part: int, table: Inbox, asked: Inbox, send: Outbox, work: Work) -> None:
    index = None

    def send_lists(batch: Neighbourhoods) -> None:
        sizes = lists.useful_sizes(batch, questions.radii[batch.queries], work.most_entries)
        useful = np.flatnonzero(sizes)
        useful = useful[np.argsort(batch.queries[useful])]  # which is by border batch
        for border_batch, places in borders.grouped(
            questions.border_batches[batch.queries[useful]], useful
        ):
            numbers = questions.numbers[batch.queries[places]]
            send(border_batch, *Lists.of(batch, part, places, numbers, sizes[places]))

    for questions in borders.questions_in(asked, work.job.capacity // 4):
        if index is None:
            distinct_rows, copies = only(table)
            index = PartIndex.of_distinct_rows(distinct_rows, copies, work.job)
        index.nearest(work.n_neighbors, questions.queries).visit(send_lists)


def _merge(
    border_batch: int, at_home: Inbox, answers: Inbox, keep: Outbox, request: Outbox, work: Work
) -> list[int]:
    """Merge the lists, and number their distinct rows by owner. Returns the parts that must
    serve."""
    *home, own_copies = map(np.concatenate, zip(*(message for _, message in at_home), strict=True))
    order, messages = np.argsort(home[0]), chain([tuple(home)], (message for _, message in answers))
    found = lists.merge(home[0][order], messages, work.n_neighbors, work.room)
    own = np.add(found.queries, borders.home_of(border_batch) << 32, dtype=np.int64)
    owners, numbers = np.unique(np.concatenate([own, found.owners]), return_inverse=True)
    copies = np.empty(len(owners), np.int32)
    copies[numbers] = np.concatenate([own_copies[order], found.copies])
    members, neighbours = np.split(numbers.astype(np.int32), [len(own)])
    offsets = np.append(0, np.cumsum(found.sizes, dtype=np.int64))
    graph = _Graph(members, offsets, neighbours, found.distances, copies, owners)

    is_needed = np.full(len(owners), work.needs.neighbour_rows)
    is_needed[neighbours[graph.tied_entries()]] = True
    keep(border_batch, is_needed, *graph)
    return _send_to_owners(owners[is_needed], request)


class _Graph(NamedTuple):
    """A border batch's neighbourhoods, as in `Neighbourhoods`, and the owners of its table's
    distinct rows."""

    members: Integers
    offsets: Integers
    neighbours: Integers
    distances: Floats
    copies: Integers
    owners: Integers

    def _follows_its_equal(self) -> Flags:
        """For each entry, and for one past the last."""
        follows = np.zeros(len(self.distances) + 1, bool)
        np.equal(self.distances[1:], self.distances[:-1], out=follows[1:-1])
        follows[self.offsets] = False
        return follows

    def tied_entries(self) -> Integers:
        follows = self._follows_its_equal()
        return np.flatnonzero(follows[:-1] | follows[1:])

    def renumbered(self, old: Integers) -> "_Graph":
        """With the distinct rows in the order of `old`, by which ties are then cut."""
        new = np.empty(len(old), np.int32)
        new[old] = np.arange(len(old))
        neighbours, tied = new[self.neighbours], self.tied_entries()
        ties = np.cumsum(~self._follows_its_equal()[tied])
        neighbours[tied] = np.sort(ties << 32 | neighbours[tied]).astype(np.int32)
        table = self.copies[old], self.owners[old]
        return _Graph(new[self.members], self.offsets, neighbours, self.distances, *table)

    def run_stage(
        self, border_batch: int, rows: Floats, earlier: list[Floats], send_home: Outbox, work: Work
    ) -> None:
        index = PartIndex.of_distinct_rows(rows, self.copies, work.job)
        batch = Neighbourhoods(self.members, *self[:5], index.row_count > len(self.copies))
        values = work.run_stage(index, earlier, lambda consume: consume(batch))
        numbers = self.owners[self.members].astype(np.int32)
        send_home(borders.home_of(border_batch), numbers, values[self.members])


def _send_to_owners(owners: Integers, send: Outbox) -> list[int]:
    """Send each part its distinct rows among these ascending ones. Returns those parts."""
    parts = []
    for part, own in borders.grouped(owners >> 32, owners):
        send(part, own.astype(np.int32))
        parts.append(part)
    return parts


def _serve_rows(_: int, table: Inbox, requests: Inbox, send: Outbox) -> None:
    serve(only(table)[0], requests, send)


def serve(values: Floats, requests: Inbox, send: Outbox) -> None:
    """Send each border batch what a part has at the distinct rows that it asked for."""
    for border_batch, (distinct_rows,) in requests:
        send(border_batch, values.take(distinct_rows, axis=0))


def _borrowed(served: Inbox) -> Iterator[Floats]:
    return (message[0] for _, message in served)


def _refine(
    border_batch: int,
    merged: Inbox,
    served: Inbox,
    keep: Outbox,
    fetch: Outbox,
    send_home: Outbox,
    work: Work,
) -> None:
    is_fetched, *arrays = only(merged)
    graph, rows = _Graph(*arrays), np.empty((0, len(work.job.metric.weights)))
    if work.stage_count > 1:
        _send_to_owners(graph.owners, fetch)
    order = np.arange(len(is_fetched))
    if len(fetched := np.flatnonzero(is_fetched)):
        in_order, _, places = merge_copies(np.concatenate([*_borrowed(served)]), work.job.workers)
        order[fetched[places]] = fetched
        graph, rows = graph.renumbered(order), in_order if work.needs.neighbour_rows else rows
    graph.run_stage(border_batch, rows, [], send_home, work)
    if work.stage_count > 1:
        keep(border_batch, rows, order, *graph)


def later_stage(
    border_batch: int, work: Work, kept: Inbox, send_home: Outbox, *served: Inbox
) -> None:
    """Each of `served` has an earlier stage's values for the border batch's table, by owner."""
    rows, order, *arrays = only(kept)
    earlier = [np.concatenate([*_borrowed(stage)])[order] for stage in served]
    _Graph(*arrays).run_stage(border_batch, rows, earlier, send_home, work)
