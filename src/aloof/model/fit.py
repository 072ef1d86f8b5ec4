"""The pipeline that fits: read, choose the columns, fit each group, and cut the scores."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.errors import AloofError, AloofWarning
from aloof.messages import Message, Row, count_of, merge_notes
from aloof.methods import Fit, Method
from aloof.methods.dataset import Context, Dataset
from aloof.model.columns import resolve_columns, schema_to_keep
from aloof.model.detector import Detector, require_two_rows
from aloof.model.distance import ColumnTraits, build_metric, lacks_direction, no_direction
from aloof.model.drift import DriftBaseline
from aloof.model.events import Events
from aloof.model.fitted import FittedModel, cannot_refit
from aloof.model.groups import CommonScale, map_groups
from aloof.model.kept_sample import draw_kept_sample
from aloof.model.known import KnownFindings, ReviewOptions
from aloof.model.normal_rows import draw_normal_rows, holding_only
from aloof.model.options import DEFAULT_METHOD, Options, RowOptions
from aloof.model.prepare import GroupKey, Selection
from aloof.model.run import Run, flagged_share
from aloof.model.series import with_series_named
from aloof.model.storage import fitting_needs, open_batches
from aloof.model.tables import PreparedTable, RawTable
from aloof.model.whole_table import WholeTable
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import pick
from aloof.stats.columns import ColumnStatistics
from aloof.stats.thresholds import Cut
from aloof.table import TableOptions, read_table, source_name


class _Group(NamedTuple):
    method: Method  # as it suits the group
    data: Dataset[Any]
    fit: Fit[Any]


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

    needs = fitting_needs(options, row_options, uses, storage.has_cluster)
    if not (batches := open_batches(data, storage, reading, needs, None)):
        return in_memory()
    from aloof.model.batched_table import BatchedTable

    with batches.closed_on_failure():
        batches.announce(options.method)
        run = fit_table(BatchedTable.to_fit(batches, reading), options, row_options)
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
    by, smallest = selection.by_places, selection.row_options.min_group_size

    def describe(statistics: ColumnStatistics, row_count: int) -> Context:
        metric = build_metric(statistics, options.distance, layout)
        return Context(columns, row_count, metric, options.search, by, smallest)

    def fit_group(key: GroupKey) -> _Group:
        data = prepared.dataset(key, describe)
        _require_directions(data)
        method = options.method.for_size(len(data), options.given)
        if method != options.method and not key:
            _warn_of_small_table(method)
        method = prepared.method_for(key, method)
        return _Group(method, data, method.fit(data))

    groups = map_groups(fit_group, prepared.group_sizes)
    scale = CommonScale.of([group.fit for group in groups.values()])
    scored = prepared.with_scores(
        {key: scale.apply(fit.scores, fit.threshold) for key, (_, _, fit) in groups.items()}
    )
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
    with_detectors = partial(_with_detectors, groups=groups, columns=outlines)
    first = next(iter(groups.values()))
    if options.cut.fdr and (obstacle := options.method.why_no_refit(first.fit.state)):
        raise cannot_refit(obstacle)  # now, since such a model could score no table
    run = Run(
        model=with_detectors(model),
        scored=scored,
        threshold=threshold,
        remarks=[*notes, *prepared.notes, *_notes_on_groups(options, groups, scale)],
        method_details=shared_details(
            [g.data.details | g.fit.details for g in groups.values()], bool(selection.split_by)
        ),
        events=Events.in_table(first.fit.events, first.data.table_rows),
        series=first.fit.series,
        cut=options.cut,
        ranks=_ranks(groups.values()),
        recut=with_detectors,
    )
    return with_series_named(run)


def _with_detectors(
    model: FittedModel, groups: Mapping[GroupKey, _Group], columns: list[Any]
) -> FittedModel:
    """Of a table that is not in memory, a detector holds only some normal rows, for reasons."""
    detectors, members = {}, {}
    for key, (method, data, fit) in groups.items():
        context, normal = replace(data.context, columns=columns), None
        if data.is_in_memory:
            index, members[key] = data.index(), data.all_table_rows()
        else:
            normal = draw_normal_rows(data, fit.scores, model.normal_cut, model.selection.judged)
            index = Index(normal.rows, context.metric)
            members[key] = data.table_rows(normal.positions)
            if method.row_wise and not model.sample:
                model = replace(model, sample=draw_kept_sample(data))
        detector = Detector(
            method=method,
            context=context,
            index=index,
            fit=replace(fit, events=(), series=None) if fit.events or fit.series else fit,
            details=data.details | fit.details,
            is_fitted_here=True,
        )
        detectors[key] = holding_only(normal, detector) if normal else detector
    return replace(model, detectors=detectors, members=members)


def shared_details(details: list[dict[str, Any]], are_groups: bool) -> dict[str, Any]:
    """Only what holds for all groups."""
    first, *others = details or [{}]
    shared = (item for item in first.items() if all(item in other.items() for other in others))
    return ({"groups": len(details)} if are_groups else {}) | dict(shared)


def _ranks(groups: Collection[_Group]) -> tuple[Integers, Integers] | None:
    listed = [data.table_rows(fit.ranked) for _, data, fit in groups if fit.ranked is not None]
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


def _require_directions(data: Dataset[Any]) -> None:
    if (metric := data.context.metric).family == "cosine":
        for positions in data.over_chunks(_first_without_direction, None, metric):
            if len(positions):
                raise no_direction(
                    Message("row", "row {row}", row=Row(data.table_rows(positions)[0]))
                )


def _first_without_direction(rows: Floats, start: int, _: None, metric: Metric) -> Integers:
    return start + np.flatnonzero(lacks_direction(rows, metric))[:1]


def _warn_of_small_table(method: Method) -> None:
    template = "The table is small, so `n_neighbors` is {count}."
    warning = AloofWarning("small-table", template, count=vars(method)["n_neighbors"])
    warnings.warn(warning, stacklevel=2)


def _notes_on_groups(
    options: Options, groups: Mapping[GroupKey, _Group], scale: CommonScale
) -> list[Message]:
    method, notes = options.method, merge_notes(n for g in groups.values() for n in g.fit.notes)
    sizes = (len(group.data) for key, group in groups.items() if key)
    if small := sum(method.for_size(size, options.given) != method for size in sizes):
        notes.append(
            Message(
                "fewer-neighbours",
                "In {groups}, `n_neighbors` is half the rows, or at least 3.",
                groups=count_of(small, "small group"),
            )
        )
    too_small = sum(len(group.data) < method.fewest_rows_to_flag for group in groups.values())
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
