"""The reason for a vector names its nearest rows, since its single numbers mean nothing."""

import numpy as np

from aloof.engine.row_lists import RowLister
from aloof.model.fitted import FittedModel
from aloof.model.prepare import GroupKey
from aloof.runtime.arrays import Floats, Integers

_NAMED, _LISTED = 3, 10


def nearest_rows(
    model: FittedModel, key: GroupKey, vectors: Floats, own: Integers | None
) -> list[tuple[str, list[int]]]:
    """For each vector, its reason and its nearest rows' positions in the fitted table.

    `own` has the vectors' own positions, if they are of that table.
    """
    index, members = model.detectors[key].index, model.members[key]
    if key not in model.references:
        model.references[key] = RowLister(index)
    count = min(_LISTED + 1, len(members))
    lists = model.references[key].nearest(count, index.new_queries(vectors), with_self=False)
    positions, distances = (
        members[lists.rows].reshape(-1, count),
        lists.distances.reshape(-1, count),
    )
    is_cosine, found = index.metric.family == "cosine", []
    for place, (rows, lengths) in enumerate(zip(positions, distances, strict=True)):
        others = np.flatnonzero(rows != (-1 if own is None else own[place]))[:_LISTED]
        named = ", ".join(
            f"{rows[other] + 1} ({1 - lengths[other]:z.2f})"
            if is_cosine
            else f"{rows[other] + 1} ({lengths[other]:.3g})"
            for other in others[:_NAMED]
        )
        which = "fitted rows" if own is None else "rows"
        measure = "cosine similarity" if is_cosine else "distance"
        found.append((f"nearest {which}, with their {measure}: {named}", rows[others].tolist()))
    return found
