"""A bounded sample of a group's normal rows, which reasons are measured against."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import ColumnKind
from aloof.engine.distinct import merge_copies
from aloof.methods.dataset import Dataset, PerRow
from aloof.methods.sampling import Strata, draw_sample
from aloof.model.detector import Detector
from aloof.reasons import reference_size
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.runtime.threads import Workers

_ROWS_OF_A_CATEGORY = 24


class NormalRows(NamedTuple):
    """In the order of their values, so that the table's order changes no reason."""

    rows: Floats
    positions: Integers  # in their dataset


def draw_normal_rows(
    data: Dataset[PerRow], scores: PerRow, cut: float, judged: slice
) -> NormalRows:
    ranking = data.ranking(scores)
    if len(ranking) - ranking.around(cut).above < 2:
        (cut,) = ranking.at(min(max((len(ranking) - 1) // 2, 1), len(ranking) - 1))
    size, context = reference_size(judged.stop - judged.start), data.context
    # Without some rows of each rare category, what is ordinary for it would be given as a reason.
    categories = np.flatnonzero(context.metric.columns_of(ColumnKind.NOMINAL))[:, None].tolist()
    column_sets = [*categories, context.by] if context.by else categories
    strata = Strata(column_sets, _ROWS_OF_A_CATEGORY, most_rows=size) if column_sets else None
    rows, positions = draw_sample(data, size, scores, at_most=cut, strata=strata)
    rows[np.isinf(rows)] = np.nan
    order = np.lexsort(
        (positions, merge_copies(as_rows(rows[:, : judged.stop]), Workers(1)).inverse)
    )
    return NormalRows(rows[order], positions[order])


def holding_only(normal: NormalRows, detector: Detector) -> Detector:
    """The detector with these rows in the place of its own, and without their IDs and texts."""
    rows, context = normal.rows.copy(), detector.context
    for place, column in enumerate(context.columns):
        if column.role in ("id", "text") and place not in context.by:
            rows[:, place] = np.nan
    index = Index(rows, context.metric, context.search)
    # All that anyone needs to know of their scores is that they are normal.
    fit = replace(detector.fit, scores=np.full(len(rows), -np.inf), columns={})
    return replace(detector, index=index, fit=fit, is_sample=True)
