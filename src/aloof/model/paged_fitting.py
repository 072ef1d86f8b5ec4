"""`detect` and `Model.score` for a table in batches."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods import Method
from aloof.methods.auto.reference import sample_size
from aloof.methods.neighbours.base import UsesNeighbours
from aloof.model.batches import Batches, Notes, Typing
from aloof.model.columns import settle, suit_small_table
from aloof.model.detector import require_two_rows
from aloof.model.distance import build_metric, lacks_direction, no_direction
from aloof.model.groups import CommonScale
from aloof.model.model import Model
from aloof.model.options import Recipe, RowOptions
from aloof.model.outcome import flagged_share
from aloof.model.paged_model import Numbering, PagedTraining
from aloof.model.paged_result import PagedResult
from aloof.model.prepare import prepare, require_enough_rows
from aloof.model.result import Result
from aloof.partitioned import forecast
from aloof.partitioned.backends import Outbox
from aloof.partitioned.dataset import Paged, fit_pages
from aloof.partitioned.pages import Made, Pages, rows_to_draw
from aloof.partitioned.statistics import PagedRanking, PagedStatistics
from aloof.reasons import reference_size
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.memory import SPARE_BYTES, show_size
from aloof.table import Table, TableOptions
from aloof.table.spellings import listing

_COPIES_OF_A_SAMPLE = 9  # in the model, in its index, and for finding reasons
# The schema holds what these options chose.
_SETTLED: dict[str, Any] = dict.fromkeys(("columns", "ignore", "roles", "ordinal", "asymmetric"))


class _Page(NamedTuple):
    """What a task tells of the batch that it has read."""

    made: Made
    unscored: dict[str, int]
    outline: Table  # with the notes
    has_gaps: bool = False


class _Read(NamedTuple):
    sizes: Integers  # of the batches
    made: dict[int, Made]
    unscored: dict[str, int]
    outline: Table
    notes: Notes
    has_gaps: bool


def _sum_up(batches: Batches, pages: Iterable[tuple[int, int, int, _Page]]) -> _Read:
    sizes, made = np.zeros(len(batches.readers), np.int64), {}
    unscored, notes, has_gaps = Counter[str](), Notes(), False
    for partition, start, rows, page in pages:
        sizes[partition], made[partition], outline = rows, page.made, page.outline
        unscored.update(page.unscored)
        notes.add(list(map(str, outline.notes)), start, rows)
        has_gaps |= page.has_gaps
    return _Read(sizes, made, dict(unscored), outline, notes, has_gaps)


def fit_batches(
    batches: Batches,
    reading: TableOptions,
    recipe: Recipe,
    options: RowOptions,
    in_memory: Callable[[], Result],
) -> PagedResult:
    """`in_memory` does the same run there, should the user come to need the whole table."""
    backend, remarks = batches.backend, list[str]()
    forecast.announce(backend, _least_seconds(batches, recipe.method))
    outline = batches.find_roles(reading)
    recipe, options, layout = settle(outline, recipe, options, remarks)
    _require_room_for_samples(batches, recipe.method, len(layout.names))
    typing = batches.typing(replace(reading, **_SETTLED), outline.schema)
    reader = _PageReader(batches, typing, tuple(layout.names), recipe, options)
    numbering, read = reader.read()
    pages, rows = numbering.pages, int(read.sizes.sum())
    require_two_rows(rows)
    require_enough_rows(len(pages), rows, read.unscored, recipe)

    metric = build_metric(PagedStatistics(pages), recipe.distance, layout)
    table = Paged(pages, metric, recipe.search, read.has_gaps)
    _require_directions(table, numbering)
    seconds = _least_seconds(batches, recipe.method, rows)
    if recipe.method.name not in ("auto", "db", "top"):
        seconds += forecast.search_seconds(pages.small_sample, metric, len(pages), len(pages))
    forecast.announce(backend, seconds)
    fit = fit_pages(suit_small_table(recipe, len(pages)), table)

    ranking = PagedRanking(numbering.spread(fit.scores))
    threshold = recipe.cut.place(ranking, fit.threshold, recipe.method.has_plateaus)
    cut = CommonScale(fit.threshold, "none"), threshold, flagged_share(ranking, threshold)
    refit = cache(in_memory) if batches.may_fit else None
    model = Model(
        recipe, options, outline.schema, reader.names, {}, *cut, (outline.source,), refit=refit
    )
    training = PagedTraining(
        metric, reader.pages, fit, replace(numbering, pages=fit.scores), ranking
    )
    return PagedResult(
        training.complete(model, pages),
        batches,
        typing,
        replace(outline, notes=read.notes.merged(list(map(str, outline.notes)))),
        ranking,
        read.unscored,
        fit.details,
        threshold,
        remarks,
        recipe.cut,
        training,
        refit,
    )


def _require_room_for_samples(batches: Batches, method: Method, width: int) -> None:
    """Reasons, and `auto`, hold a sample of the rows, which is large where the columns are many."""
    rows = reference_size(width) + (sample_size(width) // 4 if method.name == "auto" else 0)
    size = _COPIES_OF_A_SAMPLE * 8 * width * min(rows, 2 * batches.source.rows)
    budget = batches.backend.task_bytes * batches.backend.slots
    if batches.backend.is_local and not batches.may_fit and size > budget / 2 + SPARE_BYTES:
        raise AloofError(
            f"A sample of {width:,} columns takes about {show_size(size)} with its index. Raise "
            f"memory to {show_size(2.1 * (size - SPARE_BYTES))} or more, or compare fewer columns."
        )


def _least_seconds(batches: Batches, method: Method, rows: int | None = None) -> float:
    source = batches.source
    return forecast.least_seconds(method, rows or source.rows, source.width, not source.is_typed)


@dataclass(frozen=True)
class _PageReader:
    batches: Batches
    typing: Typing
    names: tuple[str, ...]
    recipe: Recipe
    options: RowOptions

    def read(self) -> tuple[Numbering, _Read]:
        """One pass, which turns each batch's usable rows into a page."""
        batches, backend = self.batches, self.batches.backend
        shuffle, dropped = backend.shuffle(), backend.shuffle()
        drawn = rows_to_draw(backend, len(batches.readers), len(self.names))
        given = self.typing, self.names, self.recipe, self.options, drawn, shuffle.out, dropped.out
        read = _sum_up(batches, batches.first_pass("Reading rows", _read, *given))
        pages = Pages.of(backend, shuffle, read.made, len(read.sizes))
        return Numbering(pages, dropped, read.sizes), read

    def pages(self) -> Pages:
        return self.read()[0].pages


def _read(
    partition: int,
    cells: Any,
    typing: Typing,
    names: tuple[str, ...],
    recipe: Recipe,
    options: RowOptions,
    drawn: int,
    keep: Outbox,
    keep_dropped: Outbox,
) -> _Page:
    table = typing.table_of(cells)
    assert typing.schema
    for column, known in zip(table.columns, typing.schema.columns, strict=True):
        if column.name in names and (late := column.levels[len(known.levels) :]):
            raise AloofError(
                f"{column.name!r} has too many categories for a table that is read in pieces, "
                f"such as {listing(late, 3)}. Leave it out with ignore."
            )
    prepared = prepare(table, names, recipe, options)
    rows = prepared.take(prepared.groups.get((), np.empty(0, np.int64)))
    keep(partition, rows)
    keep_dropped(
        partition, np.sort(np.concatenate([np.empty(0, int), *prepared.unscored.values()]))
    )
    unscored = {reason: len(numbers) for reason, numbers in prepared.unscored.items()}
    has_gaps = bool(np.isnan(rows.min(initial=0)))
    return _Page(Made.of(partition, rows, drawn), unscored, table.outline(), has_gaps)


def _require_directions(table: Paged, numbering: Numbering) -> None:
    if table.metric.family == "cosine":
        pages = table.pages
        found = pages.map("Checking rows", _first_without_direction, table.metric)
        for start, rows in zip(pages.starts[pages.partitions], found, strict=True):
            if len(rows):
                raise no_direction(f"row {numbering.in_table(start + rows)[0] + 1}")


def _first_without_direction(rows: Floats, metric: Metric) -> Integers:
    return np.flatnonzero(lacks_direction(rows, metric))[:1]


def score_batches(
    batches: Batches, reading: TableOptions, model: Model, in_memory: Callable[[], Result]
) -> PagedResult:
    backend, shuffle = batches.backend, batches.backend.shuffle()
    first, *others = model.detectors.values()
    seconds, index = _least_seconds(batches, model.recipe.method), first.index
    if isinstance(model.recipe.method, UsesNeighbours):
        rows = batches.source.rows, len(index.rows)
        seconds += forecast.search_seconds(index.rows, index.metric, *rows)
    forecast.announce(backend, seconds)

    typing = batches.typing(reading, model.schema)
    shared = backend.share(Model.with_threads, model, backend.task_threads)
    read = _sum_up(batches, batches.first_pass("Scoring rows", _score, typing, shared, shuffle.out))
    return PagedResult(
        model,
        batches,
        typing,
        replace(read.outline, notes=read.notes.merged()),
        PagedRanking(Pages(backend, shuffle, read.sizes, 1)),
        read.unscored,
        {} if others else first.details,
        model.threshold,
        [],
        in_memory=cache(in_memory) if batches.may_fit else None,
    )


def _score(partition: int, cells: Any, typing: Typing, model: Model, keep: Outbox) -> _Page:
    result = model.score_table(typing.table_of(cells))
    keep(partition, result.scores[:, None])
    outline = replace(result.table.outline(), notes=[*result.table.notes, *result.remarks])
    return _Page(Made.of(partition, result.scores, 0), result.unscored_counts, outline)
