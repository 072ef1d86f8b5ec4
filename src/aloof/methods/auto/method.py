"""The default detector, which docs/methods/auto.md describes.

`auto_sample` draws rows by their values, `auto_ruler` turns them into points on one scale, and
`auto_geometry` says how points are compared. `auto_core` and `auto_peers` measure three signs of
oddness, and `auto_reference` makes one score of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods.auto.reference import THRESHOLD, Reference, sample_size
from aloof.methods.base import Fit, Method, State
from aloof.runtime.arrays import Floats
from aloof.stats.weighted_sample import Sample


@dataclass(frozen=True)
class Auto(Method):
    name = "auto"
    finds = "rows far from the rest, alone in their region, or with one value out of line"
    cost = "linear: each row meets a bounded sample"
    citation = (
        "our own blend; a sampled reference: Sugiyama and Borgwardt (2013); "
        "local ratios: Breunig et al. (2000)"
    )

    default_scale = "robust"
    default_metric = "manhattan"
    scales_itself = True
    scores_any_row = True

    def fit(self, index: Index) -> Fit:
        if len(index.rows) < 2:
            raise AloofError("auto compares rows with each other, so it needs at least 2.")
        table = Sample(index.distinct_rows, index.copies)
        size = sample_size(index.rows.shape[1])
        if len(index.rows) <= size:
            reference, scores = Reference.learn(table, index.metric, index.settings)
        else:
            reference, scores = _learn_from_part(table, size, index)
        details = self.details(reference, index.metric) | {"distinct_rows": len(table.rows)}
        return Fit(scores.take(index.inverse), THRESHOLD, reference.to_state(), details)

    def details(self, reference: Reference, metric: Metric) -> dict[str, Any]:
        details = {
            "reference_rows": len(reference.peers.index.rows),
            **reference.peers.index.details,
        }
        details.pop("distinct_rows", None)  # Those are the reference's.
        if metric.family == "gower":
            details |= {"metric": "manhattan", "scale": "adaptive"}
        return details

    def fits(self, index: Index, state: State) -> bool:
        return index.remember(state, _restore).fits(index.rows.shape[1])

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        return index.remember(state, _restore).score(index.place(rows))


def _learn_from_part(table: Sample, size: int, index: Index) -> tuple[Reference, Floats]:
    """The reference of a sample, and the scores of the whole table."""
    chosen, sample = table.draw(size)
    reference, known = Reference.learn(sample, index.metric, index.settings)
    if 16 * len(chosen) < len(table.rows):  # too few to be worth a copy of the rest
        return reference, reference.score(table.rows)
    scores, is_new = np.empty(len(table.rows)), np.ones(len(table.rows), bool)
    scores[chosen], is_new[chosen] = known, False
    scores[is_new] = reference.score(table.rows.compress(is_new, axis=0))
    return reference, scores


def _restore(index: Index, state: State) -> Reference:
    return Reference.from_state(state, index.settings)
