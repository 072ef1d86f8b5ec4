"""A table in batches becomes pages of numbers, in one pass."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Listing, Message, merge_notes
from aloof.methods.in_memory import without_infinity
from aloof.model.batched_output import ScoredBatches
from aloof.model.batches import Batches, Typing
from aloof.model.drift import profile_positions
from aloof.model.prepare import GroupKey, Selection, prepare
from aloof.model.tables import Describe, PreparedTable, RawTable
from aloof.partitioned import forecast
from aloof.partitioned.backends import Outbox
from aloof.partitioned.dataset import Partitioned
from aloof.partitioned.numbering import Numbering
from aloof.partitioned.pages import Made, Pages, rows_to_draw
from aloof.partitioned.statistics import PagedStatistics
from aloof.reasons import reference_size
from aloof.runtime.arrays import Floats
from aloof.runtime.memory import SPARE_BYTES, show_size
from aloof.stats.sampling import sample_of
from aloof.table import Schema, Table, TableOptions, arrange_notes, source_name

_COPIES_OF_A_SAMPLE = 9  # in the model, in its index, and for finding reasons
_COPIES_TO_LEARN = 3
_BYTES_FOR_A_GROUP = 8000
_MOST_NEW_LEVELS = 100_000
# The schema holds what these options chose.
_IN_SCHEMA: dict[str, Any] = dict.fromkeys(("columns", "ignore", "roles", "ordinal", "asymmetric"))


class _Page(NamedTuple):
    """What a task tells of the batch that it has read."""

    made: Made
    unscored: dict[str, int]
    outline: Table  # with its notes
    notes: tuple[Message, ...]  # from preparing it
    has_gaps: bool
    has_infinity: bool


@dataclass
class BatchedTable(RawTable):
    batches: Batches
    typing: Typing
    table: Table

    @classmethod
    def to_fit(cls, batches: Batches, reading: TableOptions) -> "BatchedTable":
        outline = batches.find_roles(reading)
        return cls(batches, Typing(replace(reading, **_IN_SCHEMA), outline, batches.path), outline)

    @classmethod
    def to_score(cls, batches: Batches, reading: TableOptions, schema: Schema) -> "BatchedTable":
        outline = batches.find_roles(reading, schema)
        return cls(batches, Typing(reading, outline, batches.path), outline)

    def prepare(self, selection: Selection) -> "PreparedPages":
        if selection.known_groups is None:
            self.require_room_for_samples(selection)
        prepared = PreparedPages(self, selection)
        if selection.known_groups is None:
            prepared.require_known_levels()
        if not (prepared.new_levels and selection.options.method.takes_every_column):
            return prepared
        # Such a method reads the names of new categories, so all batches must number them alike.
        columns = [
            replace(
                column, levels=(*column.levels, *sorted(prepared.new_levels.get(column.name, ())))
            )
            for column in self.table.columns
        ]
        outline = replace(self.table, columns=columns)
        widened = BatchedTable(self.batches, replace(self.typing, outline=outline), outline)
        again = PreparedPages(widened, selection)
        again.table = replace(again.table, notes=prepared.table.notes)
        return again

    def require_room_for_samples(self, selection: Selection, groups: Collection[int] = ()) -> None:
        """Reasons, and some methods, hold rows of the table, which are large if it is wide.

        Each of the `groups`, which are given by their sizes, has its own rows for reasons.
        """
        backend, rows, width = self.batches.backend, self.batches.source.rows, len(selection.names)
        held = _COPIES_OF_A_SAMPLE * min(reference_size(width), 2 * rows)
        held += (
            _COPIES_TO_LEARN * selection.options.method.rows_to_learn(rows, width) * (not groups)
        )
        size = 8 * width * held + sum(
            16 * (width + 1) * min(own, reference_size(width)) + _BYTES_FOR_A_GROUP
            for own in groups
        )
        budget = backend.task_bytes * backend.slots
        if not self.batches.may_fit and budget / 2 + SPARE_BYTES < size < np.inf:
            raise AloofError(
                "over-budget",
                "The rows of {width:,} columns that {method} must hold at once{each} take about "
                "{size}. Raise `memory` to {needed} or more, or {cure}.",
                each=f", for {len(groups):,} groups," if groups else "",
                cure="use auto" if groups else "compare fewer columns",
                method=selection.options.method.name,
                width=width,
                size=show_size(size),
                needed=show_size(2.1 * (size - SPARE_BYTES)),
            )


class PreparedPages(PreparedTable[Pages]):
    """Each batch's usable rows are a page."""

    def __init__(self, raw: BatchedTable, selection: Selection) -> None:
        self._raw, self._selection, self.notes = raw, selection, ()
        batches, backend = raw.batches, raw.batches.backend
        kept, dropped = backend.shuffle(), backend.shuffle()
        drawn = rows_to_draw(backend, len(batches.readers), len(selection.names))
        shared = backend.share(_same, selection)
        sizes, made = np.zeros(len(batches.readers), np.int64), {}
        unscored, notes = Counter[str](), list[Message]()
        self.new_levels: dict[str, set[str]] = {}
        self._has_gaps = self._has_infinity = False
        for partition, start, rows, page in batches.first_pass(
            "Reading rows", _read, raw.typing, shared, drawn, kept.out, dropped.out
        ):
            sizes[partition], made[partition] = rows, page.made
            unscored.update(page.unscored)
            notes = merge_notes(
                [*notes, *(n.renumbered(start.__add__) for n in page.outline.notes)]
            )
            self.notes = merge_notes(
                [*self.notes, *(n.renumbered(start.__add__) for n in page.notes)]
            )
            self._has_gaps |= page.has_gaps
            self._has_infinity |= page.has_infinity
            self._note_new_levels(page.outline)
        self._numbering = Numbering(Pages.of(backend, kept, made, len(sizes)), dropped, sizes)
        notes = arrange_notes([*raw.table.notes, *notes], raw.table.columns)
        self.table = replace(raw.table, notes=notes, source=source_name(batches.path))
        self.row_count, self.unscored_counts = int(sizes.sum()), dict(unscored)
        usable = len(self._numbering.pages)
        self.group_sizes = {(): usable} if usable else {}

    @property
    def pages(self) -> Pages:
        return self._numbering.pages

    def require_known_levels(self) -> None:
        """The roles were found from every category, unless a column has too many."""
        for name, levels in self.new_levels.items():
            raise AloofError(
                "too-many-categories",
                "{column!r} has too many categories for a table that is read in pieces, such as "
                "{levels}. Leave it out with `ignore`.",
                column=name,
                levels=Listing(sorted(map(repr, levels)), most=3),
            )

    def _note_new_levels(self, outline: Table) -> None:
        known = {column.name: len(column.levels) for column in self._raw.table.columns}
        for column in outline.columns:
            if column.name in self._selection.names and len(column.levels) > known[column.name]:
                levels = self.new_levels.setdefault(column.name, set())
                levels.update(column.levels[known[column.name] :][: _MOST_NEW_LEVELS - len(levels)])

    def dataset(self, key: GroupKey | None, describe: Describe) -> Partitioned:
        pages, source = self.pages, self._raw.batches.source
        finite = pages.remade("Checking rows", without_infinity) if self._has_infinity else pages
        statistics, method = PagedStatistics(finite), self._selection.options.method
        seconds = forecast.least_seconds(method, self.row_count, source.width, not source.is_typed)
        forecast.announce(pages.backend, seconds)
        return Partitioned(
            pages,
            describe(statistics, len(pages)),
            statistics,
            has_gaps=self._has_gaps,
            in_table=self._numbering.in_table,
            least_seconds=seconds,
        )

    def sample(self) -> Floats:
        pages = self.pages
        return sample_of(pages.small_sample, len(profile_positions(len(pages), pages.width)))

    def with_scores(self, parts: Mapping[GroupKey | None, Pages]) -> ScoredBatches:
        scores = self._numbering.spread(next(iter(parts.values()), None))
        raw = self._raw
        return ScoredBatches(raw.batches, raw.typing, self.table, scores, self.unscored_counts)


def _same(selection: Selection) -> Selection:
    return selection


def _read(
    partition: int,
    cells: Any,
    typing: Typing,
    selection: Selection,
    drawn: int,
    keep: Outbox,
    keep_dropped: Outbox,
) -> _Page:
    table = typing.table_of(cells)
    prepared = prepare(table, selection)
    rows = prepared.usable(selection)[1]
    keep(partition, rows)
    dropped = np.concatenate([np.empty(0, np.int64), *prepared.unscored.values()])
    keep_dropped(partition, np.sort(dropped))
    return _Page(
        made=Made.of(partition, rows, drawn),
        unscored={reason: len(numbers) for reason, numbers in prepared.unscored.items()},
        outline=table.outline(),
        notes=prepared.notes,
        has_gaps=not prepared.is_finite and bool(np.isnan(rows).any()),
        has_infinity=not prepared.is_finite and bool(np.isinf(rows).any()),
    )
