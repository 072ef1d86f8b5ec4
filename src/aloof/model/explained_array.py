"""Reasons for an estimator's rows, from the machinery that gives a table's."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from aloof.model.detector import Detector
from aloof.model.drift import DriftBaseline
from aloof.model.events import NO_EVENTS
from aloof.model.explaining import Explainer, View, require_row
from aloof.model.fitted import FittedModel
from aloof.model.groups import CommonScale
from aloof.model.options import Options, RowOptions
from aloof.model.prepare import Prepared, Selection
from aloof.reasons import Explanation
from aloof.runtime.arrays import Floats
from aloof.table import Column, ColumnSchema, Schema, Table
from aloof.table.column import Parsed


class ExplainedArray:
    def __init__(
        self,
        detector: Detector,
        options: Options,
        names: Sequence[str],
        threshold: float,
        is_vector: bool,
    ) -> None:
        self._detector = detector
        self._model = FittedModel(
            selection=Selection(options, RowOptions(vectors=is_vector), tuple(names)),
            schema=Schema(tuple(ColumnSchema(name, "numeric") for name in names)),
            detectors={(): detector},
            scale=CommonScale(detector.fit.threshold, "none"),
            threshold=threshold,
            flagged_share=float(np.mean(detector.fit.scores > threshold)),
            baseline=DriftBaseline(np.empty((0, len(names))), 0, ()),  # No drift is looked for.
            members={(): np.arange(len(detector.fit.scores))},
        )
        self._fitted = self._explainer(detector.index.rows, detector.fit.scores, is_fitted=True)

    def fitted_row(self, row: int) -> Explanation:
        position = require_row(row, len(self._detector.fit.scores))
        return self._fitted.explanations(np.array([position]))[0]

    def new_row(self, row: Floats) -> Explanation:
        """`row` has the shape of a table of one."""
        explainer = self._explainer(row, self._detector.score(row), is_fitted=False)
        return explainer.explanations(np.array([0]))[0]

    def _explainer(self, rows: Floats, scores: Floats, is_fitted: bool) -> Explainer:
        model = self._model
        columns = [
            Column(**vars(spec), load=partial(Parsed, values))
            for spec, values in zip(model.schema.columns, rows.T, strict=True)
        ]
        table = Table(len(rows), columns, [], {}, model.schema, rows)
        prepared = Prepared(table, rows, {(): np.arange(len(rows))}, {}, is_finite=True)
        return Explainer(View(model, model.threshold, is_fitted, NO_EVENTS), prepared, scores)
