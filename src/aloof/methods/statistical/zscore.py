"""The largest z-score among a row's values."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aloof.methods.base import Learned, RowMethod, require_one_for_each_column
from aloof.methods.dataset import (
    Context,
    Dataset,
    Scorer,
    State,
)
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.threads import Workers
from aloof.stats.scaling import fit_scaling

SHARED_ROWS = 2**16  # One pass over fewer rows is over before another thread can start.


@dataclass(frozen=True)
class ZScore(RowMethod):
    name = "zscore"
    finds = "a value more than 3 standard deviations from its column's mean"
    cost = "linear"
    citation = "the three-sigma rule"

    default_scale = None
    takes_categories = False
    fewest_rows_to_flag = 11  # None of n values is over root (n - 1) sigmas from their mean.
    unused_options = ("metric", "p", "weights")

    def learn(self, data: Dataset[Any]) -> Learned:
        scaling = fit_scaling("zscore", data.statistics())
        return Learned({"means": scaling.centre, "weights": scaling.weights}, 3.0, {})

    def scorer(self, state: State, context: Context) -> Scorer:
        return deviation_scorer(state["means"], state["weights"], state["weights"], context)


def deviation_scorer(centres: Floats, below: Floats, above: Floats, context: Context) -> Scorer:
    require_one_for_each_column(context, centres, below, above)
    return partial(
        largest_deviations, centres=centres, below=below, above=above, workers=context.workers
    )


def largest_deviations(
    rows: Floats, centres: Floats, below: Floats, above: Floats, workers: Workers
) -> Floats:
    """Each row's largest distance from a column's centre, times the weight for that side of it."""
    scores = np.empty(len(rows))
    if len(rows) < SHARED_ROWS:
        _largest(rows, centres, below, above, scores)
    else:
        workers.map_slices(
            lambda part: _largest(rows[part], centres, below, above, scores[part]), len(rows)
        )
    return scores


@kernel
def _largest(rows: Floats, centres: Floats, below: Floats, above: Floats, scores: Floats) -> None:
    for row in range(len(rows)):
        largest = 0.0
        for column in range(len(centres)):
            half = rows[row, column] / 2 - centres[column] / 2  # Halves cannot overflow.
            deviation = max(half * above[column], -half * below[column])
            largest = deviation if deviation > largest else largest  # A gap fails the test.
        scores[row] = 2 * largest
