"""The model of a table that is not in memory. It holds a sample of the normal rows, for reasons."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.methods import Fit
from aloof.model.detector import Detector
from aloof.model.model import Model
from aloof.partitioned.backends import Each, Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.dataset import PagedFit
from aloof.partitioned.pages import Pages, read_page
from aloof.partitioned.sampling import Below, draw_by_value
from aloof.partitioned.statistics import PagedRanking
from aloof.reasons import reference_size
from aloof.runtime.arrays import Integers
from aloof.stats.sampling import sample_positions


@dataclass(frozen=True, eq=False)
class Numbering:
    """Pages hold only the rows that can be scored. This leads back to the rows of the table."""

    pages: Pages  # Only their sizes matter.
    dropped: Shuffle  # for each batch, the places of the other rows
    sizes: Integers  # of the batches

    def in_table(self, numbers: Integers) -> Integers:
        """The table's numbers for these of the pages' rows."""
        if len(self.pages) == self.sizes.sum() or not len(numbers):
            return numbers
        order, found = np.argsort(numbers), np.empty_like(numbers)
        wanted = {page: places for page, _, places in self.pages.by_page(numbers[order])}
        given = self.dropped, Each(wanted), Each(np.cumsum(self.sizes) - self.sizes)
        found[order] = np.concatenate(self.pages.backend.run("Numbering", _skip, wanted, *given))
        return found

    def spread(self, scores: Pages) -> Pages:
        """The scores with NaN for the other rows."""
        if len(self.pages) == self.sizes.sum():
            return scores
        backend, shuffle = scores.backend, scores.backend.shuffle()
        spread = Pages(backend, shuffle, self.sizes, 1)
        given = scores.shuffle, self.dropped, Each(scores.sizes), shuffle.out
        backend.run("Numbering", _spread, spread.partitions, *given)
        return spread


def _skip(_: int, dropped: Inbox, places: Integers, start: int) -> Integers:
    (gaps,) = only(dropped)
    return start + places + np.searchsorted(gaps - np.arange(len(gaps)), places, "right")


def _spread(partition: int, scores: Inbox, dropped: Inbox, size: int, send: Outbox) -> None:
    (gaps,) = only(dropped)
    values = read_page(scores) if size else np.empty((0, 1))
    send(partition, np.insert(values, gaps - np.arange(len(gaps)), np.nan, axis=0))


@dataclass(frozen=True, eq=False)
class PagedTraining:
    metric: Metric
    read_again: Callable[[], Pages]  # The rows are not kept, since only a lower cut needs them.
    fit: PagedFit
    numbering: Numbering
    ranking: PagedRanking

    def complete(self, model: Model, pages: Pages) -> Model:
        """The model with the rows that `draw_normal_rows` would take from the whole table."""
        metric, ranking = self.metric, self.ranking
        cut = min(model.threshold, model.scale.threshold)
        if len(ranking) - ranking.around(cut).above < 2:
            (cut,) = ranking.at((len(ranking) - 1) // 2)
        normal = len(ranking) - ranking.around(cut).above
        positions = sample_positions(normal, reference_size(pages.width))
        rows, numbers = draw_by_value(pages, metric, positions, Below(self.fit.scores.shuffle, cut))
        rows, numbers = rows[np.argsort(numbers)], np.sort(numbers)
        if metric.changes_rows:
            rows = pages.take(numbers)

        method, index = model.recipe.method, Index(rows, metric, model.recipe.search)
        state = self.fit.state
        # A model that cannot score needs to know only that these rows are normal.
        scores = method.score(index, state, rows) if state else np.full(len(rows), -np.inf)
        fit = Fit(scores, self.fit.threshold, state or {}, self.fit.details)
        return replace(
            model,
            detectors={(): Detector(method, index, fit, self.fit.details)},
            members={(): self.numbering.in_table(numbers)},
            sampled_from=len(pages),
        )
