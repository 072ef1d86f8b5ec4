"""The pipeline that fits: read, choose the columns, fit each group, and cut the scores."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Message, count_of, merge_notes
from aloof.model.columns import resolve_columns, schema_to_keep
from aloof.model.detector import require_two_rows
from aloof.model.distance import ColumnTraits
from aloof.model.drift import DriftBaseline
from aloof.model.fitted import FittedModel, cannot_refit
from aloof.model.group_fit import GroupFit, GroupFitter
from aloof.model.groups import CommonScale
from aloof.model.kept_sample import draw_kept_sample
from aloof.model.known import KnownFindings, ReviewOptions
from aloof.model.options import DEFAULT_METHOD, Options, RowOptions
from aloof.model.prepare import GroupKey, Selection
from aloof.model.run import Run, flagged_share
from aloof.model.series import with_series_named
from aloof.model.storage import fitting_needs, open_batches
from aloof.model.tables import PreparedTable, RawTable
from aloof.model.whole_table import WholeTable
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.arrays import Integers
from aloof.runtime.options import pick
from aloof.stats.thresholds import Cut
from aloof.table import TableOptions, read_table, source_name


def detect(
    data: Any, method: str = DEFAULT_METHOD, uses: Collection[str] = (), **given: Any
) -> Run:
    """It refuses at once if the run could not serve these `uses`: model."""
    options = Options.from_keywords(
        method, given, (TableOptions, RowOptions, StorageOptions, ReviewOptions)
    )
    known = KnownFindings.given(given)
    return replace(fit_data(data, options, given, uses), known=known)


def fit_data(
    data: Any, options: Options, given: Mapping[str, Any], uses: Collection[str] = ()
) -> Run:
    """Read and fit, in memory if that is allowed."""
    reading, row_options = pick(TableOptions, given), pick(RowOptions, given)
    storage = pick(StorageOptions, given)

    def in_memory() -> Run:
        return fit_table(WholeTable(read_table(data, reading)), options, row_options)

    needs = fitting_needs(options, uses, storage.has_cluster)
    if not (batches := open_batches(data, storage, reading, needs, None)):
        return in_memory()
    from aloof.model.batched_groups import GroupedBatches
    from aloof.model.batched_table import BatchedTable

    with batches.closed_on_failure():
        batches.announce(options.method)
        raw = BatchedTable.to_fit(batches, reading)
        is_split = row_options.by and not options.method.takes_every_column
        run = fit_table(GroupedBatches(raw) if is_split else raw, options, row_options)
    if not batches.may_fit:
        return run
    whole = cache(in_memory)
    return replace(run, model=replace(run.model, refit=lambda: whole().model), in_memory=whole)


def fit_table(raw: RawTable, options: Options, row_options: RowOptions) -> Run:
    if raw.table.row_count:  # A table in batches has not been counted yet.
        require_two_rows(raw.table.row_count)
    selection, layout, notes = resolve_columns(raw.table, options, row_options)
    return fit_prepared(raw.prepare(selection), selection, layout, notes)


def fit_prepared(
    prepared: PreparedTable[Any],
    selection: Selection,
    layout: ColumnTraits,
    notes: Iterable[Message] = (),
) -> Run:
    options, table = selection.options, prepared.table
    _require_enough_rows(prepared, options)
    columns = selection.columns_in(table)
    outlines = [column.outline() for column in columns]  # A model must not keep the table alive.
    groups = prepared.fit_groups(GroupFitter(selection, layout, columns))
    scale = CommonScale.of([group.fit for group in groups.values()])
    scored = prepared.scored(groups, scale)
    threshold = options.cut.place(scored.ranking, scale.threshold, options.method.has_plateaus)
    model = FittedModel(
        selection=selection,
        schema=schema_to_keep(table.schema, selection),
        detectors={},
        scale=scale,
        threshold=threshold,
        flagged_share=flagged_share(scored.ranking, threshold),
        baseline=DriftBaseline(prepared.sample(), prepared.row_count, outlines),
        inputs=(table.source, source_name(options.method.places and options.method.places.edges)),
    )
    with_detectors = partial(_with_detectors, prepared=prepared, groups=groups, columns=outlines)
    first = next(iter(groups.values()))
    if options.cut.fdr and (obstacle := options.method.why_no_refit(first.fit.state)):
        raise cannot_refit(obstacle)  # now, since such a model could score no table
    run = Run(
        model=with_detectors(model),
        scored=scored,
        threshold=threshold,
        remarks=[*notes, *prepared.notes, *_notes_on_groups(options, groups, scale)],
        method_details=shared_details(
            [group.details for group in groups.values()], bool(selection.split_by)
        ),
        events=first.events,
        series=first.fit.series,
        cut=options.cut,
        ranks=_ranks(groups.values()),
        recut=with_detectors,
    )
    return with_series_named(run)


def _with_detectors(
    model: FittedModel,
    prepared: PreparedTable[Any],
    groups: Mapping[GroupKey, GroupFit],
    columns: list[Any],
) -> FittedModel:
    """Of a table that is not in memory, a detector holds only some normal rows, for reasons."""
    held, data = prepared.held_rows(groups, model), next(iter(groups.values())).data
    if data and not data.is_in_memory and model.method.row_wise and not model.sample:
        model = replace(model, sample=draw_kept_sample(data))
    return replace(
        model,
        detectors={key: groups[key].detector(own.rows, columns) for key, own in held.items()},
        members={key: own.members for key, own in held.items()},
    )


def shared_details(details: list[dict[str, Any]], are_groups: bool) -> dict[str, Any]:
    """Only what holds for all groups."""
    first, *others = details or [{}]
    shared = (item for item in first.items() if all(item in other.items() for other in others))
    return ({"groups": len(details)} if are_groups else {}) | dict(shared)


def _ranks(groups: Collection[GroupFit]) -> tuple[Integers, Integers] | None:
    listed = [group.ranked for group in groups if group.ranked is not None]
    if not listed:
        return None
    return np.concatenate(listed), np.concatenate([np.arange(len(rows)) + 1 for rows in listed])


def _require_enough_rows(prepared: PreparedTable[Any], options: Options) -> None:
    require_two_rows(prepared.row_count)
    usable = sum(prepared.group_sizes.values())
    if usable < 2:
        raise AloofError(
            "too-few-rows",
            "Only {usable} of {rows:,} rows can be scored; in the others {why}. Leave out the "
            "emptiest columns with `ignore`.",
            usable=usable,
            rows=prepared.row_count,
            why=" or ".join(prepared.unscored_counts),
        )
    options.cut.count(usable)  # refuses a `top` beyond the table before the search


def _notes_on_groups(
    options: Options, groups: Mapping[GroupKey, GroupFit], scale: CommonScale
) -> list[Message]:
    method, notes = options.method, merge_notes(n for g in groups.values() for n in g.fit.notes)
    sizes = (group.size for key, group in groups.items() if key)
    if small := sum(method.for_size(size, options.given) != method for size in sizes):
        notes.append(
            Message(
                "fewer-neighbours",
                "In {groups}, `n_neighbors` is half the rows, or at least 3.",
                groups=count_of(small, "small group"),
            )
        )
    too_small = sum(group.size < method.fewest_rows_to_flag for group in groups.values())
    if too_small and options.cut == Cut():
        notes.append(
            Message(
                "cannot-flag",
                "The own cut of {method} can flag nothing among fewer than {fewest} rows, as in "
                "{where}. Give `top`, or use another method.",
                method=method.name,
                fewest=method.fewest_rows_to_flag,
                where="this table" if () in groups else count_of(too_small, "group"),
            )
        )
    if scale.change != "none":
        notes.append(
            Message(
                "relative-scores",
                "Each group has its own cut, so scores are given relative to it: 1 is the cut.",
            )
        )
    return notes
