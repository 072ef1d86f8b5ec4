"""A fitted model: it scores later tables the way that the first one was scored."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from aloof.engine import Index
from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.model.archive import read_archive, write_archive
from aloof.model.detector import Detector
from aloof.model.groups import CommonScale, Group, map_groups, name_group
from aloof.model.options import Recipe, RowOptions
from aloof.model.prepare import GroupKey, Prepared, prepare
from aloof.model.result import Result
from aloof.model.saving import from_plain, to_plain
from aloof.model.storage import Needs, open_batches, why_not_in_pieces
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.memory import index_bytes
from aloof.runtime.messages import some_of
from aloof.runtime.options import option_names, pick, refuse_unknown
from aloof.table import Schema, Table, TableOptions, check_destination, read_table, source_name

if TYPE_CHECKING:
    from aloof.model.paged_result import PagedResult

# The reading options that belong to a file. Those that decide roles are frozen in the model.
FROZEN_OPTIONS = frozenset({"columns", "ignore", "roles", "ordinal", "asymmetric", "match_case"})
FILE_OPTIONS = frozenset(option_names(TableOptions, StorageOptions) - FROZEN_OPTIONS)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The frozen roles, scaling and threshold, and the fitted rows themselves."""

    recipe: Recipe
    row_options: RowOptions
    schema: Schema
    columns: tuple[str, ...]  # those that enter the distance, in the order of a detector's rows
    detectors: dict[GroupKey, Detector]
    scale: CommonScale
    threshold: float
    flagged_share: float  # of the fitted rows
    inputs: tuple[str | None, ...] = ()  # the files that were fitted, which no output may replace
    # For each group, the number in the fitted table of each of its detector's rows.
    members: dict[GroupKey, Integers] = field(default_factory=dict)
    # If the table was not in memory: its rows, of which the detector has only a sample.
    sampled_from: int | None = None
    # Fits that table again in memory, if nobody asked for the disk and it may fit; not saved.
    refit: Callable[[], Result] | None = None
    path: str | None = None  # the file that it was loaded from, which only `save` may replace

    def __repr__(self) -> str:
        return (
            f"<aloof.Model: {self.recipe.method.name} on {self.row_count:,} rows and "
            f"{len(self.columns):,} columns, threshold {self.threshold:.6g}>"
        )

    @property
    def row_count(self) -> int:
        return self.sampled_from or self._held_rows

    @cached_property
    def _held_rows(self) -> int:
        return sum(len(detector.fit.scores) for detector in self.detectors.values())

    @cached_property
    def references(self) -> dict[GroupKey, Any]:
        """Each group's normal rows, once an `Explainer` has drawn them."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}

    def with_threads(self, threads: int) -> "Model":
        """The same model, for a task that has so many threads."""
        search = replace(self.recipe.search, threads=threads)
        detectors = {
            key: replace(detector, index=Index(detector.index.rows, detector.index.metric, search))
            for key, detector in self.detectors.items()
        }
        return replace(self, recipe=replace(self.recipe, search=search), detectors=detectors)

    def score(self, data: Any, **options: Any) -> "Result | PagedResult":
        """Score another table. `options` say how to read it (`sheet`, `encoding` and so on) and
        where a large one goes (`memory`, `client`)."""
        return self.score_for((), data, **options)

    def score_for(self, uses: Collection[str], data: Any, **options: Any) -> "Result | PagedResult":
        """`score`, which refuses at once if the result could not serve these uses: report."""
        refuse_unknown(options, FILE_OPTIONS)
        if whole := self._whole():
            return whole.score_for(uses, data, **options)
        reading, size = (
            pick(TableOptions, options),
            index_bytes(len(self.columns)) * self._held_rows,
        )
        needs = Needs(self.recipe.search.threads, 0, why_not_in_pieces(None, None, uses), size)

        def in_memory() -> Result:
            return self.score_table(read_table(data, reading, self.schema))

        storage = pick(StorageOptions, options)
        if batches := open_batches(data, storage, reading, needs, self.schema):
            from aloof.model.paged_fitting import score_batches

            with batches.closed_on_failure():
                return score_batches(batches, reading, self, in_memory)
        return in_memory()

    def _whole(self) -> "Model | None":
        """The same model with every row, if it needs them and has only a sample."""
        if not self.sampled_from or self.detectors[()].fit.state:
            return None
        if not self.refit:
            raise AloofError(
                f"A model of {self.recipe.method.name} holds every row, and this table was not in "
                "memory. Fit auto, whose model is small, or fit a sample."
            )
        whole = self.refit().model
        return replace(self, detectors=whole.detectors, members=whole.members, sampled_from=None)

    def arrange(self, table: Table) -> tuple[Prepared, list[Group], list[str]]:
        """A table's rows, the detector for each group of them, and notes."""
        prepared = prepare(table, self.columns, self.recipe, self.row_options)
        prepared = prepared.spelled_as(self.detectors, self.row_options.by or ())
        notes = []
        if unseen := [key for key in prepared.groups if key not in self.detectors]:
            notes.append(
                f"The model does not know {len(unseen):,} of {len(prepared.groups):,} groups: "
                f"{some_of([name_group(key) for key in unseen])}. Fit it again to include them."
            )
            prepared = prepared.without(unseen, "the model does not know the group")
        groups = [Group(key, rows, self.detectors[key]) for key, rows in prepared.groups.items()]
        return prepared, groups, notes

    def score_table(self, table: Table) -> Result:
        prepared, groups, notes = self.arrange(table)

        def score_group(key: GroupKey, members: Integers) -> Floats:
            prepared.require_directions(members, self.detectors[key].index.metric)
            return self.detectors[key].score(prepared.take(members))

        parts = map_groups(score_group, prepared.groups)
        scores = self.scale.gather(table.row_count, groups, parts)
        return Result(self, prepared, groups, scores, self.threshold, notes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which contains the fitted rows."""
        check_destination(path, *self.inputs, is_table=False)
        write_archive(path, to_plain(self._whole() or self))


def load(path: str | os.PathLike[str], **options: Any) -> Model:
    """Read a saved model. `options` steer its searches: `threads`, `algorithm` and so on."""
    refuse_unknown(options, option_names(SearchSettings))
    search = pick(SearchSettings, options)
    return read_archive(
        path, lambda plain: Model(**from_plain(plain, search), path=source_name(path))
    )
