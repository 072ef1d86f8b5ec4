"""The groups of `by` in a table that is in batches, for a method that fits each of them apart.

Rows are shuffled so that a group meets. A task then fits a *cohort* of whole groups in memory.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods.dataset import Context, Grouping
from aloof.methods.in_memory import InMemory
from aloof.model.batched_output import ScoredBatches
from aloof.model.batched_table import BatchedTable, PreparedPages
from aloof.model.batches import Typing
from aloof.model.fitted import FittedModel
from aloof.model.group_fit import GroupFit, GroupFitter, fit_group
from aloof.model.groups import CommonScale, map_groups, numbered_groups
from aloof.model.normal_rows import NormalRows, draw_normal_rows
from aloof.model.prepare import (
    GroupKey,
    Selection,
    folded_key,
    large_groups,
    name_group,
    prepare_every_group,
)
from aloof.model.tables import Held, PreparedTable, RawTable
from aloof.partitioned import forecast
from aloof.partitioned.groups import score_groups
from aloof.partitioned.pages import Pages
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.runtime.memory import SPARE_BYTES, index_bytes, show_size
from aloof.stats.columns import ColumnStatistics
from aloof.table.categories import natural_order

_COHORTS_FOR_EACH_THREAD = 4

# What a task does with a group's number, rows and positions. It gives scores, and a summary.
_GroupWork = Callable[[int, Floats, Integers, Context], tuple[Floats, Any]]


class GroupedBatches(RawTable):
    def __init__(self, raw: BatchedTable) -> None:
        self._raw, self.table = raw, raw.table

    def prepare(self, selection: Selection) -> PreparedTable[Any]:
        sizes, notes = large_groups(self._count(selection), selection.row_options.min_group_size)
        self._raw.require_room_for_samples(selection, sizes.values())
        # From here on the groups are known, as they are for a later table.
        known = dict.fromkeys(sizes, Metric.minkowski(len(selection.names)))
        prepared = _PagedGroups(self._raw, replace(selection, known_groups=known, is_fitted=True))
        prepared.require_known_levels()
        prepared.group_sizes, prepared.notes = sizes, (*prepared.notes, *notes)
        return prepared

    def _count(self, selection: Selection) -> dict[GroupKey, int]:
        """The groups in order, each under the spelling that has the most rows."""
        batches, counts = self._raw.batches, Counter[GroupKey]()
        for *_, sizes in batches.first_pass("Finding groups", _sizes, self._raw.typing, selection):
            counts.update(sizes)
        cased = [self.table.column(name).match_case for name in selection.split_by]
        spellings, totals = dict[GroupKey, GroupKey](), Counter[GroupKey]()
        for key in sorted(counts, key=lambda key: (-counts[key], name_group(key))):
            totals[spellings.setdefault(folded_key(key, cased), key)] += counts[key]
        return {spellings[key]: totals[spellings[key]] for key in sorted(spellings, key=_order)}


def _sizes(_: int, cells: Any, typing: Typing, selection: Selection) -> dict[GroupKey, int]:
    groups = prepare_every_group(typing.table_of(cells), selection).groups
    return {key: len(members) for key, members in groups.items()}


def _order(key: GroupKey) -> list[Any]:
    return [(-np.inf, "") if part is None else natural_order(part) for part in key]


class _PagedGroups(PreparedPages):
    """The last column of the pages has each row's group, by its number."""

    _scored: Pages  # the same with the scores, in a column before that one

    def fit_groups(self, fitter: GroupFitter) -> dict[GroupKey, GroupFit]:
        pages, source, options = self.pages, self._raw.batches.source, self._selection.options
        seconds = forecast.least_seconds(
            options.method, len(pages), source.width, not source.is_typed
        )
        forecast.announce(pages.backend, seconds)
        scores, fits = self._map(pages, partial(_fit, fitter, list(self.group_sizes)))
        self._scored = pages.with_column(scores, before=-1)
        ranked = self._in_table({k: g.ranked for k, g in fits.items() if g.ranked is not None})
        return {key: group._replace(ranked=ranked.get(key)) for key, group in fits.items()}

    def scored(self, groups: Mapping[GroupKey, GroupFit], scale: CommonScale) -> ScoredBatches:
        cuts = np.array([group.fit.threshold for group in groups.values()])
        return self.with_scores({None: self._scored.scored("Scaling scores", _scaled, scale, cuts)})

    def held_rows(
        self, groups: Mapping[GroupKey, GroupFit], model: FittedModel
    ) -> dict[GroupKey, Held]:
        fits = [(group.context.metric, group.fit.threshold) for group in groups.values()]
        draw = partial(_draw, fits, model.scale, model.normal_cut, model.selection.judged)
        drawn = self._map(self._scored, draw)[1]
        members = self._in_table({key: positions for key, (_, positions) in drawn.items()})
        return {key: Held(normal, members[key]) for key, (normal, _) in drawn.items()}

    def sample(self) -> Floats:
        return super().sample()[:, :-1]

    def _map(self, pages: Pages, work: _GroupWork) -> tuple[Pages, dict[GroupKey, Any]]:
        """Each row's score, and each group's summary."""
        keys, columns = list(self.group_sizes), self._selection.columns_in(self.table)
        metric, search = Metric.minkowski(len(columns)), self._selection.options.search
        context = Context(columns, len(pages), metric, search)
        try:
            scores, cohorts = score_groups(
                pages, context, self._cohorts(), partial(_for_cohort, keys, work)
            )
        except AloofError as error:
            in_table = self._numbering.in_table
            message = error.message.renumbered(lambda row: in_table(np.array([row]))[0])
            raise type(error).of(message) from None
        found = {key: summary for cohort in cohorts for key, summary in cohort.items()}
        return scores, {key: found[key] for key in keys}

    def _cohorts(self) -> Grouping:
        backend, sizes = self.pages.backend, np.array(list(self.group_sizes.values()))
        row_bytes = index_bytes(self.pages.width) + self._selection.options.method.row_bytes()
        budget = backend.task_bytes * (backend.slots if backend.is_local else 1)
        size = int(sizes.max()) * row_bytes
        if size > budget + SPARE_BYTES and not self._raw.batches.may_fit:
            raise AloofError(
                "over-budget",
                "The group {group} takes about {size} at once. Raise `memory` to that, use auto, "
                "or run that group's rows on their own, without `by`.",
                group=name_group(list(self.group_sizes)[sizes.argmax()]),
                size=show_size(size),
            )
        # The last group of a cohort may double it.
        even = int(sizes.sum()) // (_COHORTS_FOR_EACH_THREAD * backend.slots)
        rows = max(min(backend.task_bytes // (2 * row_bytes), even), 1)
        cohorts = np.unique((sizes.cumsum() - sizes) // rows, return_inverse=True)[1]
        return Grouping(partial(_cohort_of, cohorts), int(cohorts[-1]) + 1, row_bytes)

    def _in_table(self, positions: Mapping[GroupKey, Integers]) -> dict[GroupKey, Integers]:
        """For all groups in one pass."""
        rows = self._numbering.in_table(np.concatenate([np.empty(0, int), *positions.values()]))
        ends = np.cumsum([len(own) for own in positions.values()], dtype=int)
        return dict(zip(positions, np.split(rows, ends), strict=False))


def _cohort_of(cohorts: Integers, rows: Floats) -> Integers:
    return cohorts[rows[:, -1].astype(np.intp)]


def _for_cohort(keys: list[GroupKey], work: _GroupWork, context: Context) -> Callable[..., Any]:
    return partial(_work_through, keys, work, context)


def _work_through(
    keys: list[GroupKey], work: _GroupWork, context: Context, rows: Floats, positions: Integers
) -> tuple[Floats, dict[GroupKey, Any]]:
    scores = np.empty(len(rows))
    groups = {keys[number]: (number, places) for number, places in numbered_groups(rows)}

    def one(key: GroupKey) -> Any:
        number, places = groups[key]
        scores[places], summary = work(number, rows[places, :-1], positions[places], context)
        return summary

    return scores, map_groups(one, {key: len(places) for key, (_, places) in groups.items()})


def _fit(
    fitter: GroupFitter,
    keys: list[GroupKey],
    number: int,
    rows: Floats,
    positions: Integers,
    in_task: Context,
) -> tuple[Floats, GroupFit]:
    statistics = ColumnStatistics(rows := as_rows(rows))
    context = fitter.describe(statistics, len(rows))
    data = InMemory(rows, replace(context, search=in_task.search), positions, statistics)
    group = fit_group(fitter.method_for(keys[number], len(rows)), data)
    # Nothing that grows with the group leaves the task. The scale needs one negative score at most.
    scores, state = group.fit.scores, group.fit.state
    if not group.method.row_wise:
        state = {name: value for name, value in state.items() if np.ndim(value) == 0}
    fit = replace(group.fit, scores=scores[scores < 0][:1].copy(), state=state)
    return scores, group._replace(context=context, fit=fit, data=None)


def _scaled(rows: Floats, scale: CommonScale, cuts: Floats) -> Floats:
    scores = np.empty(len(rows))
    for number, places in numbered_groups(rows):
        scores[places] = scale.apply(rows[places, -2], cuts[number])
    return scores


def _draw(
    fits: list[tuple[Metric, float]],
    scale: CommonScale,
    cut: float,
    judged: slice,
    number: int,
    rows: Floats,
    positions: Integers,
    in_task: Context,
) -> tuple[Floats, tuple[NormalRows, Integers]]:
    metric, own_cut = fits[number]
    data = InMemory(as_rows(rows[:, :-1]), replace(in_task, metric=metric))
    normal = draw_normal_rows(data, scale.apply(rows[:, -1].copy(), own_cut), cut, judged)
    return rows[:, -1], (normal, positions[normal.positions])
