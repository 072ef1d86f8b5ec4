"""How a crew of border queries gets its true neighbourhoods, and runs stages on them.

The parts answer with lists, and the crew merges those. The locations in them are a small table of
the crew's own. It fetches their rows only where the method reads them, or where their order has to
cut a tie: neighbours then come as in a whole table, and every sum has the same last bit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods
from aloof.engine.distinct import merge_copies
from aloof.partitioned.backends import Backend, Box, Inbox, Outbox
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.nearest import borders
from aloof.partitioned.nearest import merge as lists
from aloof.partitioned.nearest.merge import Lists
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.parts import PartIndex, Parts
from aloof.runtime.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class CrewBoxes:
    members: Box
    at_home: Box  # the lists from their own part, each parcel with its queries' copies
    graphs: Box  # for later stages: each crew's `_Graph`
    loans: Box  # for those too: which of each part's locations are in a crew's table

    @classmethod
    def on(cls, backend: Backend) -> "CrewBoxes":
        return cls(*(backend.box() for _ in range(4)))


def settle(
    parts: Parts, wave: list[int], tables: Box, boxes: CrewBoxes, returned: Box, work: Work
) -> None:
    """Run the first stage for these crews, and send its values home by `returned`."""
    backend = parts.pages.backend
    asked = borders.ask(backend, wave, boxes.members, parts.bounds, work.job.exact)
    answers, merged, wishes, rows = (backend.box() for _ in range(4))
    backend.run("Answering other parts", _answer, parts.addresses, tables, asked, answers.out, work)
    given: tuple = boxes.at_home, answers, merged.out, wishes.out, work
    lenders = sorted(set().union(*backend.run("Merging answers", _merge, wave, *given)))
    del asked, answers, given  # They are the largest of all.
    backend.run("Lending rows", _lend_rows, lenders, tables, wishes, rows.out)
    given = merged, rows, boxes.graphs.out, boxes.loans.out, returned.out, work
    backend.run("Settling borders", _settle, wave, *given)


def _answer(part: int, table: Inbox, asked: Inbox, send: Outbox, work: Work) -> None:
    index = None

    def send_lists(batch: Neighbourhoods) -> None:
        sizes = lists.useful_sizes(batch, questions.radii[batch.queries], work.most_entries)
        useful = np.flatnonzero(sizes)
        useful = useful[np.argsort(batch.queries[useful])]  # which is by crew
        for crew, places in borders.grouped(questions.crews[batch.queries[useful]], useful):
            numbers = questions.numbers[batch.queries[places]]
            send(crew, *Lists.of(batch, part, places, numbers, sizes[places]))

    for questions in borders.questions_in(asked, work.job.capacity // 4):
        if index is None:
            locations, copies = only(table)
            index = PartIndex.of_locations(locations, copies, work.job)
        index.nearest(work.n_neighbors, questions.queries).visit(send_lists)


def _merge(
    crew: int, at_home: Inbox, answers: Inbox, keep: Outbox, wish: Outbox, work: Work
) -> list[int]:
    """Merge the lists, and number their locations by owner. Returns the parts that must lend."""
    *home, own_copies = map(np.concatenate, zip(*(parcel for _, parcel in at_home), strict=True))
    order, parcels = np.argsort(home[0]), chain([tuple(home)], (parcel for _, parcel in answers))
    found = lists.merge(home[0][order], parcels, work.n_neighbors, work.room)
    own = np.add(found.queries, borders.home_of(crew) << 32, dtype=np.int64)
    owners, numbers = np.unique(np.concatenate([own, found.owners]), return_inverse=True)
    copies = np.empty(len(owners), np.int32)
    copies[numbers] = np.concatenate([own_copies[order], found.copies])
    members, neighbours = np.split(numbers.astype(np.int32), [len(own)])
    offsets = np.append(0, np.cumsum(found.sizes, dtype=np.int64))
    graph = _Graph(members, offsets, neighbours, found.distances, copies, owners)

    is_needed = np.full(len(owners), work.reads_rows)
    is_needed[neighbours[graph.tied_entries()]] = True
    keep(crew, is_needed, *graph)
    return _send_to_owners(owners[is_needed], wish)


class _Graph(NamedTuple):
    """A crew's neighbourhoods, as in `Neighbourhoods`, and the owners of its table's locations."""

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
        """With the locations in the order of `old`, by which ties are then cut."""
        new = np.empty(len(old), np.int32)
        new[old] = np.arange(len(old))
        neighbours, tied = new[self.neighbours], self.tied_entries()
        ties = np.cumsum(~self._follows_its_equal()[tied])
        neighbours[tied] = np.sort(ties << 32 | neighbours[tied]).astype(np.int32)
        table = self.copies[old], self.owners[old]
        return _Graph(new[self.members], self.offsets, neighbours, self.distances, *table)

    def run_stage(
        self, crew: int, rows: Floats, earlier: list[Floats], send_home: Outbox, work: Work
    ) -> None:
        index = PartIndex.of_locations(rows, self.copies, work.job)
        batch = Neighbourhoods(self.members, *self[:5], index.row_count > len(self.copies))
        values = work.run_stage(index, earlier, lambda consume: consume(batch))
        numbers = self.owners[self.members].astype(np.int32)
        send_home(borders.home_of(crew), numbers, values[self.members])


def _send_to_owners(owners: Integers, send: Outbox) -> list[int]:
    """Send each part its locations among these ascending ones. Returns those parts."""
    parts = []
    for part, own in borders.grouped(owners >> 32, owners):
        send(part, own.astype(np.int32))
        parts.append(part)
    return parts


def _lend_rows(_: int, table: Inbox, wishes: Inbox, send: Outbox) -> None:
    lend(only(table)[0], wishes, send)


def lend(values: Floats, wishes: Inbox, send: Outbox) -> None:
    """Send each crew what a part has at the locations that it asked for."""
    for crew, (locations,) in wishes:
        send(crew, values.take(locations, axis=0))


def _borrowed(lent: Inbox) -> Iterator[Floats]:
    return (parcel[0] for _, parcel in lent)


def _settle(
    crew: int, merged: Inbox, lent: Inbox, keep: Outbox, loan: Outbox, send_home: Outbox, work: Work
) -> None:
    is_fetched, *arrays = only(merged)
    graph, rows = _Graph(*arrays), np.empty((0, len(work.job.metric.weights)))
    if work.stage_count > 1:
        _send_to_owners(graph.owners, loan)
    order = np.arange(len(is_fetched))
    if len(fetched := np.flatnonzero(is_fetched)):
        in_order, _, places = merge_copies(np.concatenate([*_borrowed(lent)]), work.job.workers)
        order[fetched[places]] = fetched
        graph, rows = graph.renumbered(order), in_order if work.reads_rows else rows
    graph.run_stage(crew, rows, [], send_home, work)
    if work.stage_count > 1:
        keep(crew, rows, order, *graph)


def later_stage(crew: int, work: Work, kept: Inbox, send_home: Outbox, *lent: Inbox) -> None:
    """Each of `lent` has an earlier stage's values for the crew's table, by owner."""
    rows, order, *arrays = only(kept)
    earlier = [np.concatenate([*_borrowed(stage)])[order] for stage in lent]
    _Graph(*arrays).run_stage(crew, rows, earlier, send_home, work)
