"""All that was frozen when a table was fitted. `aloof.Model` is its public face."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.methods import Method
from aloof.methods.dataset import Context, Scorer
from aloof.methods.in_memory import InMemory
from aloof.methods.sampling import Sample
from aloof.model.detector import Detector
from aloof.model.drift import DriftBaseline
from aloof.model.groups import CommonScale, map_groups, numbered_groups
from aloof.model.kept_sample import draw_kept_sample
from aloof.model.normal_rows import NormalRows, draw_normal_rows, holding_only
from aloof.model.options import Options
from aloof.model.prepare import GroupKey, Selection
from aloof.runtime.arrays import Floats, Integers
from aloof.table import Schema, Table


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    selection: Selection
    schema: Schema
    detectors: dict[GroupKey, Detector]
    scale: CommonScale
    threshold: float
    flagged_share: float  # of the fitted rows
    baseline: DriftBaseline
    # For each group, the position in the fitted table of each of its detector's rows.
    members: dict[GroupKey, Integers] = field(default_factory=dict)
    sample: Sample | None = None  # a fair one, if the detector has only some normal rows
    inputs: tuple[Any, ...] = ()  # the files that were fitted, which no output may replace
    notes: tuple[Message, ...] = ()  # for every table that it scores
    path: str | None = None  # the file that it was loaded from, which only `save` may replace
    # Fits the table again in memory, if nobody asked for the disk and it may fit; not saved.
    refit: Callable[[], "FittedModel"] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}

    @property
    def options(self) -> Options:
        return self.selection.options

    @property
    def method(self) -> Method:
        return self.options.method

    @cached_property
    def row_count(self) -> int:
        """How many rows were fitted."""
        return sum(detector.context.row_count for detector in self.detectors.values())

    @cached_property
    def held_cells(self) -> tuple[int, int]:
        """The rows and columns that its detectors hold."""
        return sum(len(d.index.rows) for d in self.detectors.values()), len(self.selection.names)

    @cached_property
    def for_later_tables(self) -> Selection:
        metrics = {key: detector.index.metric for key, detector in self.detectors.items()}
        return replace(self.selection, known_groups=metrics)

    @cached_property
    def references(self) -> dict[GroupKey, Any]:
        """What an `Explainer` has built on each group's normal rows."""
        return {}

    @cached_property
    def derived(self) -> dict[str, Any]:
        """What later layers have worked out from it, such as its calibration."""
        return {}

    @property
    def normal_cut(self) -> float:
        """A strict cut, such as the top 1, must not turn the other outliers into examples."""
        return min(self.threshold, self.scale.threshold)

    def normal_rows(self, key: GroupKey) -> NormalRows:
        detector = self.detectors[key]
        rows = detector.index.rows
        if detector.is_sample:
            return NormalRows(rows, np.arange(len(rows)))
        scores = self.scale.apply(detector.fit.scores, detector.fit.threshold)
        data = InMemory(rows, detector.context)
        return draw_normal_rows(data, scores, self.normal_cut, self.selection.judged)

    @cached_property
    def _later_context(self) -> Context:
        return replace(self.detectors[()].context, is_later=True)

    def context_for(self, table: Table, is_later: bool) -> Context:
        """The context with a table's own columns, if those can name values that it cannot."""
        context = next(iter(self.detectors.values())).context
        if not self.method.takes_every_column:
            return context
        context = self._later_context if is_later else context
        columns = self.selection.columns_in(table)
        pairs = zip(columns, context.columns, strict=True)
        if all(
            own.levels == known.levels and not getattr(own, "repeats", False)
            for own, known in pairs
        ):
            return context  # for which a scorer may be ready
        return replace(context, columns=columns)

    def with_threads(self, threads: int | None) -> "FittedModel":
        """The same model, for a task that has so many threads."""
        if threads == self.options.search.threads:
            return self
        options = replace(self.options, search=replace(self.options.search, threads=threads))
        detectors = {key: d.with_search(options.search) for key, d in self.detectors.items()}
        return replace(
            self, selection=replace(self.selection, options=options), detectors=detectors
        )

    def able_to_score(self) -> "FittedModel":
        """The same model with every row, if it needs them and has only a sample."""
        if all(detector.can_score for detector in self.detectors.values()):
            return self
        if not self.refit:
            raise AloofError(
                "model-needs-rows",
                "A model of {method} holds every row, and this table was not in memory. Fit auto, "
                "whose model is small, or fit a sample.",
                method=self.method.name,
            )
        whole = self.refit()
        return replace(self, detectors=whole.detectors, members=whole.members)

    def for_saving(self) -> "FittedModel":
        """A method that is given a table's IDs and texts must not take them along."""
        if not self.method.takes_every_column or self.detectors[()].is_sample:
            return self.able_to_score()
        normal, detector = self.normal_rows(()), self.detectors[()]
        return replace(
            self,
            detectors={(): holding_only(normal, detector)},
            sample=draw_kept_sample(
                InMemory(detector.index.rows, detector.context, self.members.get(()))
            ),
            members={key: members[normal.positions] for key, members in self.members.items()},
        )

    def scorer_of_groups(self, context: Context) -> Scorer:
        """For rows whose last column is the place of their group."""
        model = self.with_threads(context.search.threads)
        keys = list(model.detectors)

        def score(rows: Floats) -> Floats:
            scores = np.empty(len(rows))
            groups = {keys[number]: members for number, members in numbered_groups(rows)}

            def score_group(key: GroupKey) -> None:
                detector = model.detectors[key]
                own = detector.score(rows[groups[key], :-1])
                scores[groups[key]] = model.scale.apply(own, detector.fit.threshold)

            map_groups(score_group, {key: len(members) for key, members in groups.items()})
            return scores

        return score


def cannot_refit(obstacle: Message) -> AloofError:
    return AloofError(
        "cannot-refit",
        "Updates, p-values and `fdr` fit a model again, to other rows. This one {why}.",
        why=obstacle,
    )
