"""The pipeline that scores a later table, the way that the first one was scored."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from aloof.methods import Fit
from aloof.model.events import NO_EVENTS, Events
from aloof.model.fit import shared_details
from aloof.model.fitted import FittedModel
from aloof.model.known import KnownFindings, ReviewOptions
from aloof.model.run import Run
from aloof.model.series import with_series_named
from aloof.model.storage import open_batches, scoring_needs
from aloof.model.tables import RawTable
from aloof.model.vectors import as_vector_column
from aloof.model.whole_table import WholeTable
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.options import option_names, pick, refuse_unknown
from aloof.table import TableOptions, read_table

# The reading options that belong to a file. Those that decide roles are frozen in the model.
FROZEN_OPTIONS = frozenset({"columns", "ignore", "roles", "ordinal", "asymmetric", "match_case"})
FILE_OPTIONS = frozenset(option_names(TableOptions, StorageOptions, ReviewOptions) - FROZEN_OPTIONS)


def score_data(model: FittedModel, data: Any, **given: Any) -> Run:
    """Read and score, in memory if that is allowed."""
    refuse_unknown(given, FILE_OPTIONS)
    data = as_vector_column(data, model.selection)
    model, reading = model.able_to_score(), pick(TableOptions, given)

    known = KnownFindings.given(given)

    def in_memory() -> Run:
        table = WholeTable(read_table(data, reading, model.schema))
        return replace(
            score_table(model, table), known=known, rescore=partial(score_table, raw=table)
        )

    needs = scoring_needs(model.options, model.held_cells)
    if not (
        batches := open_batches(data, pick(StorageOptions, given), reading, needs, model.schema)
    ):
        return in_memory()
    from aloof.model.batched_table import BatchedTable

    with batches.closed_on_failure():
        batches.announce(model.method, among=next(iter(model.detectors.values())).index)
        run = score_table(model, BatchedTable.to_score(batches, reading, model.schema))
    return replace(
        run,
        known=known,
        in_memory=cache(in_memory) if batches.may_fit else None,
        rescore=partial(score_data, data=data, **given),
    )


def score_table(model: FittedModel, raw: RawTable) -> Run:
    if layout := next(iter(model.detectors.values())).details.get("series"):
        for name in (*layout["time"], *layout["entity"]):
            raw.table.column(name)  # which refuses a table that lacks it
    prepared, is_split = raw.prepare(model.for_later_tables), bool(model.selection.split_by)
    parts, notes, events = {}, [*model.notes, *prepared.notes], NO_EVENTS
    series = None
    if prepared.group_sizes:
        context = model.context_for(prepared.table, is_later=True)
        data = prepared.dataset(None, lambda statistics, row_count: context)
        if is_split:
            fit = Fit(data.score_rows(model.scorer_of_groups), model.scale.threshold)
        else:
            fit = model.detectors[()].judge(data)
        parts, events = {None: fit.scores}, Events.in_table(fit.events, data.table_rows)
        notes += fit.notes
        series = fit.series
    run = Run(
        model=model,
        scored=prepared.with_scores(parts),  # type: ignore[arg-type]
        threshold=model.threshold,
        remarks=notes,
        method_details=shared_details([d.details for d in model.detectors.values()], is_split),
        events=events,
        series=series,
    )
    return with_series_named(run)
