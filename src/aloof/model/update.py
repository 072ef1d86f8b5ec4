"""Appends a scored table to the rows that a model holds, and fits it again."""

from dataclasses import replace

import numpy as np

from aloof.errors import AloofError
from aloof.methods.in_memory import InMemory
from aloof.methods.sampling import draw_sample
from aloof.model.fitted import FittedModel
from aloof.model.held_rows import HeldRows, fit_rows, held_rows
from aloof.model.kept_sample import kept_size, without_names
from aloof.model.prepare import UNKNOWN_GROUP, GroupKey, Prepared, split_rows
from aloof.model.run import Run
from aloof.runtime.arrays import Integers
from aloof.runtime.options import require_count
from aloof.stats.thresholds import Cut
from aloof.table import Column, Schema


def updated(
    model: FittedModel, run: Run, keep_last: int | None = None, keep_flagged: bool = False
) -> FittedModel:
    """`run` is the later table as this model scored it, under the cut that is to hold."""
    if keep_last is not None:
        require_count("keep_last", keep_last, minimum=2)
    prepared = _prepared(run)
    if continued := _continued(model, run, prepared, keep_last, keep_flagged):
        return continued
    held = held_rows(model)
    start = max(model.row_count, *(int(group.positions.max()) + 1 for group in held.values()))
    added = {
        key: HeldRows(prepared.rows[rows], start + rows)
        for key, members in _groups(prepared, model).items()
        if len(rows := members if keep_flagged else members[~run.is_outlier[members]])
    }
    schema = _with_new_levels(model, prepared, added)
    if keep_last is not None:
        held, added = _last_rows(keep_last, held, added)
    groups = {key: _joined(model, held.get(key), added.get(key)) for key in held | added}
    fewest = model.selection.row_options.min_group_size if model.selection.split_by else 2
    if not (groups := {key: own for key, own in groups.items() if len(own.rows) >= fewest}):
        raise AloofError(
            "too-few-rows", "Too few rows are left to fit the model again. Raise `keep_last`."
        )
    fitted = fit_rows(replace(model, schema=schema), groups)
    fitted = replace(fitted, inputs=(*model.inputs, prepared.table.source))
    return _with_cut_of(model, fitted)


def _continued(
    model: FittedModel, run: Run, prepared: Prepared, keep_last: int | None, keep_flagged: bool
) -> FittedModel | None:
    """For a method that goes on from where it was, as `auto` does with a series."""
    if not (detector := model.detectors.get(())):
        return None
    members = prepared.groups.get((), np.empty(0, np.int64))
    members = members if keep_flagged else members[~run.is_outlier[members]]
    added = HeldRows(prepared.rows[members], members)
    schema = _with_new_levels(model, prepared, {(): added})
    specs = {spec.name: spec for spec in schema.columns}
    columns = [Column.empty(specs[name]) for name in model.selection.names]
    context = replace(detector.context, columns=columns)
    if not (state := model.method.continued(detector.fit.state, context, added.rows, keep_last)):
        return None
    detector = replace(detector, context=context, fit=replace(detector.fit, state=state))
    inputs = (*model.inputs, prepared.table.source)
    return replace(model, schema=schema, detectors={(): detector}, inputs=inputs)


def _prepared(run: Run) -> Prepared:
    if explainer := run.scored.explainer(run.view):
        return explainer.prepared
    if run.in_memory:
        return _prepared(run.in_memory())
    raise AloofError(
        "update-needs-memory",
        "The table is not in memory, so the model cannot take in its rows. Update it with a "
        "sample of them, or fit the whole afresh.",
    )


def _groups(prepared: Prepared, model: FittedModel) -> dict[GroupKey, Integers]:
    """Those that the model does not know have no scores, and join it whole."""
    unknown = prepared.unscored.get(UNKNOWN_GROUP, np.empty(0, np.int64))
    return prepared.groups | split_rows(prepared.table, model.selection.split_by, unknown)


def _with_new_levels(
    model: FittedModel, prepared: Prepared, added: dict[GroupKey, HeldRows]
) -> Schema:
    """The schema with the categories that the added rows bring, whose codes are changed to suit.

    One that only flagged rows have, such as a typo, stays unknown.
    """
    specs = {spec.name: spec for spec in model.schema.columns}
    for place, column in enumerate(model.selection.columns_in(prepared.table)):
        known = specs[column.name].levels
        if len(column.levels) <= len(known) or not added:
            continue
        codes = [group.rows[:, place] for group in added.values()]
        seen = np.unique(np.concatenate(codes))
        seen = seen[(seen >= len(known)) & (seen < len(column.levels))]
        for own in codes:
            is_new = np.isin(own, seen)
            own[is_new] = len(known) + np.searchsorted(seen, own[is_new])
        levels = (*known, *(column.levels[int(code)] for code in seen))
        specs[column.name] = replace(specs[column.name], levels=levels)
    for place, name in enumerate(model.selection.split_by):
        known, named = specs[name].levels, {key[place] for key in added}
        if specs[name].used:
            seen_levels = prepared.table.column(name).levels[len(known) :]
            levels = (*known, *(level for level in seen_levels if level in named))
            specs[name] = replace(specs[name], levels=levels)
    return replace(model.schema, columns=tuple(specs.values()))


def _last_rows(
    count: int, held: dict[GroupKey, HeldRows], added: dict[GroupKey, HeldRows]
) -> tuple[dict[GroupKey, HeldRows], dict[GroupKey, HeldRows]]:
    """Those that stand for the last `count` rows of all groups together."""
    groups = [*held.values(), *added.values()]
    positions = np.concatenate([group.positions for group in groups])
    weights = np.concatenate([np.full(len(group.rows), group.weight) for group in groups])
    newest = np.argsort(-positions)
    first = positions[newest[np.cumsum(weights[newest]) <= count]].min(initial=positions.max())

    def recent(some: dict[GroupKey, HeldRows]) -> dict[GroupKey, HeldRows]:
        return {key: own.take(np.flatnonzero(own.positions >= first)) for key, own in some.items()}

    return recent(held), recent(added)


def _joined(model: FittedModel, old: HeldRows | None, new: HeldRows | None) -> HeldRows:
    """If the old rows are a sample, the new ones are thinned alike, unless there is room."""
    parts = [part for part in (old, new) if part is not None]
    total = sum(len(part.rows) * part.weight for part in parts)
    if old and new:
        context = next(iter(model.detectors.values())).context
        if model.method.takes_every_column:
            without_names(new.rows, context)  # as the old rows are
        room = kept_size(old.rows.shape[1]) - len(old.rows)
        size = max(round(len(new.rows) / old.weight), room, 1)
        if size < len(new.rows) and len(old.rows):
            parts[1] = new.take(np.sort(draw_sample(InMemory(new.rows, context), size).positions))
    rows = np.concatenate([part.rows for part in parts])
    positions = np.concatenate([part.positions for part in parts])
    return HeldRows(rows, positions, total / max(len(rows), 1))


def _with_cut_of(old: FittedModel, new: FittedModel) -> FittedModel:
    """A cut by rank was turned into a threshold, which moves only as the method's own cut does.

    Placed afresh among rows that had passed it, it would sink with every update.
    """
    cut = old.options.cut
    new = replace(new, selection=replace(new.selection, options=old.options))
    if replace(cut, fdr=None) == Cut():
        return new
    threshold, own_cuts = old.threshold, (old.scale.threshold, new.scale.threshold)
    if cut.threshold is None and min(own_cuts) > 0:
        threshold *= own_cuts[1] / own_cuts[0]
    return replace(new, threshold=threshold, flagged_share=old.flagged_share)
