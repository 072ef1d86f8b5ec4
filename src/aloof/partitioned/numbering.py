"""Pages hold only the rows that can be scored. This leads back to the rows of the table."""

from dataclasses import dataclass

import numpy as np

from aloof.partitioned.backends import Each, Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.pages import Pages, read_page
from aloof.runtime.arrays import Integers


@dataclass(frozen=True, eq=False)
class Numbering:
    pages: Pages
    dropped: Shuffle  # for each batch, the positions of the other rows
    sizes: Integers  # of the batches

    def in_table(self, positions: Integers) -> Integers:
        """The table's positions for these of the pages' rows."""
        if len(self.pages) == self.sizes.sum() or not len(positions):
            return positions
        order, found = np.argsort(positions), np.empty_like(positions)
        wanted = {page: places for page, _, places in self.pages.by_page(positions[order])}
        starts = Each(np.cumsum(self.sizes) - self.sizes)
        parts = self.pages.backend.run(
            "Numbering", _skip, wanted, self.dropped, Each(wanted), starts
        )
        found[order] = np.concatenate(parts)
        return found

    def spread(self, scores: Pages | None) -> Pages:
        """The scores with NaN for the other rows. There are none if no row could be scored."""
        if scores is not None and len(self.pages) == self.sizes.sum():
            return scores
        backend = self.pages.backend
        spread = Pages(backend, backend.shuffle(), self.sizes, 1)
        backend.run(
            "Numbering",
            _spread,
            spread.partitions,
            None if scores is None else scores.shuffle,
            self.dropped,
            Each(self.pages.sizes),
            spread.shuffle.out,
        )
        return spread


def _skip(_: int, dropped: Inbox, places: Integers, start: int) -> Integers:
    (gaps,) = only(dropped)
    return start + places + np.searchsorted(gaps - np.arange(len(gaps)), places, "right")


def _spread(partition: int, scores: Inbox, dropped: Inbox, size: int, send: Outbox) -> None:
    (gaps,) = only(dropped)
    values = read_page(scores) if size else np.empty((0, 1))
    send(partition, np.insert(values, gaps - np.arange(len(gaps)), np.nan, axis=0))
