"""The default detector, which docs/methods/auto.md describes.

`auto_sample` draws rows by their values, `auto_ruler` turns them into points on one scale, and
`auto_geometry` says how points are compared. `auto_core` and `auto_peers` measure three signs of
oddness, and `auto_reference` makes one score of them.
"""

from dataclasses import dataclass
from typing import Any

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.methods.auto.reference import THRESHOLD, Reference, sample_size
from aloof.methods.base import Learned, RowMethod
from aloof.methods.dataset import (
    Context,
    Dataset,
    Scorer,
    State,
)
from aloof.methods.sampling import draw_sample
from aloof.runtime.arrays import as_rows
from aloof.stats.weighted_sample import Sample


@dataclass(frozen=True)
class Auto(RowMethod):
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

    def rows_to_learn(self, rows: float, width: int) -> float:
        return min(rows, sample_size(width))

    def row_seconds(self, width: int) -> float:
        return 8e-7

    def learn(self, data: Dataset[Any]) -> Learned:
        metric, search = data.context.metric, data.context.search
        index = Index(draw_sample(data, sample_size(len(metric.weights))).rows, metric, search)
        reference = Reference.learn(Sample(index.distinct_rows, index.copies), metric, search)[0]
        return Learned(reference.to_state(), THRESHOLD, self.details(reference, metric))

    def details(self, reference: Reference, metric: Metric) -> dict[str, Any]:
        details = {
            "reference_rows": len(reference.peers.index.rows),
            **reference.peers.index.details,
        }
        details.pop("distinct_rows", None)  # Those are the reference's.
        if metric.family == "gower":
            details |= {"metric": "manhattan", "scale": "adaptive"}
        return details

    def scorer(self, state: State, context: Context) -> Scorer:
        reference = Reference.from_state(state, context.search)
        if not reference.fits(len(context.columns)):
            raise ValueError("its arrays do not fit together")
        return lambda rows: reference.score(as_rows(context.metric.place(rows)))
