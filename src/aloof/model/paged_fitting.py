"""`detect` and `Model.score` for a table in batches."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aloof.arrays import Floats, Integers
from aloof.backends import Outbox
from aloof.errors import AloofError
from aloof.metrics import Metric
from aloof.model.batches import Batches, Notes, Typing
from aloof.model.detector import require_two_rows
from aloof.model.distance import build_metric, lacks_direction, no_direction
from aloof.model.groups import CommonScale
from aloof.model.model import Model
from aloof.model.outcome import flagged_share
from aloof.model.paged_model import Numbering, PagedTraining
from aloof.model.paged_result import PagedResult
from aloof.model.prepare import prepare, require_enough_rows
from aloof.model.recipe import Recipe, RowOptions
from aloof.model.settling import settle, suit_small_table
from aloof.streamed.fitting import Paged, fit_pages
from aloof.streamed.pages import Made, PagedRanking, PagedStatistics, Pages, rows_to_draw
from aloof.table import Table, TableOptions
from aloof.table.spellings import listing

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
    has_gaps: bool


def _sum_up(batches: Batches, pages: Iterable[tuple[int, int, int, _Page]], general: Any) -> _Read:
    sizes, made = np.zeros(len(batches.readers), np.int64), {}
    unscored, notes, has_gaps = Counter[str](), Notes(), False
    for address, start, rows, page in pages:
        sizes[address], made[address], outline = rows, page.made, page.outline
        unscored.update(page.unscored)
        notes.add(outline.notes, start, rows)
        has_gaps |= page.has_gaps
    outline = replace(outline, notes=notes.merged(general))
    return _Read(sizes, made, dict(unscored), outline, has_gaps)


def fit_batches(
    batches: Batches, reading: TableOptions, recipe: Recipe, options: RowOptions
) -> PagedResult:
    backend, outline, remarks = batches.backend, batches.find_roles(reading), list[str]()
    recipe, options, layout = settle(outline, recipe, options, remarks)
    names = tuple(layout.names)
    typing = Typing(
        replace(reading, **_SETTLED), outline.schema, batches.array_format, batches.path
    )
    box, dropped = backend.box(), backend.box()
    drawn = rows_to_draw(backend, len(batches.readers), len(names))
    given = typing, names, recipe, options, drawn, box.out, dropped.out
    read = _sum_up(batches, batches.first_pass("Reading rows", _read, *given), outline.notes)
    pages = Pages.of(backend, box, read.made, len(read.sizes))
    require_two_rows(int(read.sizes.sum()))
    require_enough_rows(len(pages), int(read.sizes.sum()), read.unscored, recipe)

    metric = build_metric(PagedStatistics(pages), recipe.distance, layout)
    table = Paged(pages, metric, recipe.search, read.has_gaps)
    numbering = Numbering(pages, dropped, read.sizes)
    _require_directions(table, numbering)
    fit = fit_pages(suit_small_table(recipe, len(pages)), table)
    scores = numbering.spread(fit.scores)
    ranking = PagedRanking(scores)
    threshold = recipe.cut.place(ranking, fit.threshold, recipe.method.has_plateaus)
    scale, share = CommonScale(fit.threshold, "none"), flagged_share(ranking, threshold)
    model = Model(
        recipe, options, outline.schema, names, {}, scale, threshold, share, (outline.source,)
    )
    training = PagedTraining(table, fit, numbering, ranking)
    return PagedResult(
        training.complete(model),
        batches,
        typing,
        replace(outline, notes=read.outline.notes),
        ranking,
        read.unscored,
        fit.details,
        threshold,
        remarks,
        recipe.cut,
        training,
    )


def _read(
    address: int,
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
    keep(address, rows)
    keep_dropped(address, np.sort(np.concatenate([np.empty(0, int), *prepared.unscored.values()])))
    unscored = {reason: len(numbers) for reason, numbers in prepared.unscored.items()}
    has_gaps = bool(np.isnan(rows.min(initial=0)))
    return _Page(Made.of(address, rows, drawn), unscored, table.outline(), has_gaps)


def _require_directions(table: Paged, numbering: Numbering) -> None:
    if table.metric.family == "cosine":
        pages = table.pages
        found = pages.map("Checking rows", _first_without_direction, table.metric)
        for start, rows in zip(pages.starts[pages.addresses], found, strict=True):
            if len(rows):
                raise no_direction(f"row {numbering.in_table(start + rows)[0] + 1}")


def _first_without_direction(rows: Floats, metric: Metric) -> Integers:
    return np.flatnonzero(lacks_direction(rows, metric))[:1]


def score_batches(batches: Batches, reading: TableOptions, model: Model) -> PagedResult:
    backend, box = batches.backend, batches.backend.box()
    typing = Typing(reading, model.schema, batches.array_format, batches.path)
    shared = backend.share(Model.with_threads, model, backend.task_threads)
    read = _sum_up(batches, batches.first_pass("Scoring rows", _score, typing, shared, box.out), ())
    ranking = PagedRanking(Pages(backend, box, read.sizes, 1))
    first, *others = model.detectors.values()
    details = {} if others else first.details
    return PagedResult(
        model, batches, typing, read.outline, ranking, read.unscored, details, model.threshold, []
    )


def _score(address: int, cells: Any, typing: Typing, model: Model, keep: Outbox) -> _Page:
    result = model.score_table(typing.table_of(cells))
    keep(address, result.scores[:, None])
    outline = replace(result.table.outline(), notes=[*result.table.notes, *result.remarks])
    return _Page(Made.of(address, result.scores, 0), result.unscored_counts, outline)
