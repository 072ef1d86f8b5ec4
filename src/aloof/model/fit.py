"""`detect`: read a table, fit a detector to each group, and cut the scores."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from aloof.methods.neighbours.base import UsesNeighbours
from aloof.methods.spatial.method import Spatial
from aloof.model.columns import settle, suit_small_table
from aloof.model.detector import Detector, require_two_rows
from aloof.model.distance import build_metric
from aloof.model.groups import (
    CommonScale,
    Group,
    map_groups,
    notes_on_groups,
    without_small_groups,
)
from aloof.model.model import Model
from aloof.model.options import DEFAULT_METHOD, Recipe, RowOptions
from aloof.model.outcome import flagged_share
from aloof.model.places import require_one_row_a_node
from aloof.model.prepare import GroupKey, prepare, require_enough_rows
from aloof.model.result import Result
from aloof.model.storage import Needs, open_batches, why_not_in_pieces
from aloof.partitioned.backends import StorageOptions
from aloof.runtime.arrays import Integers
from aloof.runtime.options import pick
from aloof.table import Table, TableOptions, read_table, source_name

if TYPE_CHECKING:
    from aloof.model.paged_result import PagedResult


def detect(data: Any, method: str = DEFAULT_METHOD, **options: Any) -> "Result | PagedResult":
    """Find the odd rows of a file, a pandas, Polars or Arrow table, or an array.

    `options` are the method's own and the common ones; `aloof detect --help` lists them all.

    >>> result = detect([0, 1, 2, 3, 50], "knn", n_neighbors=1, scale="none", top=1)
    >>> result.scores.tolist(), result.is_outlier.nonzero()[0].tolist()
    ([1.0, 1.0, 1.0, 1.0, 47.0], [4])
    """
    return detect_for((), data, method, **options)


def detect_for(
    uses: Collection[str], data: Any, method: str = DEFAULT_METHOD, **options: Any
) -> "Result | PagedResult":
    """`detect`, which refuses at once if the result could not serve these uses: model, report."""
    recipe = Recipe.from_options(method, options, (TableOptions, RowOptions, StorageOptions))
    return fit_data(data, recipe, options, uses)


def fit_data(
    data: Any, recipe: Recipe, options: Mapping[str, Any], uses: Collection[str] = ()
) -> "Result | PagedResult":
    """Read and fit, in memory if that is allowed."""
    reading, rows = pick(TableOptions, options), pick(RowOptions, options)
    storage, method = pick(StorageOptions, options), recipe.method
    obstacle = why_not_in_pieces(recipe, rows, uses, is_local=not storage.has_cluster)
    # Methods of several stages keep each neighbour's number and distance.
    keeps_graph = isinstance(method, UsesNeighbours) and method.name not in ("knn", "angle", "top")
    needs = Needs(
        recipe.search.threads, 14 * vars(method)["n_neighbors"] if keeps_graph else 0, obstacle
    )

    def in_memory() -> Result:
        return fit_table(read_table(data, reading), recipe, rows)

    if batches := open_batches(data, storage, reading, needs, None):
        from aloof.model.paged_fitting import fit_batches

        with batches.closed_on_failure():
            return fit_batches(batches, reading, recipe, rows, in_memory)
    return in_memory()


def fit_table(table: Table, recipe: Recipe, options: RowOptions) -> Result:
    require_two_rows(table.row_count)
    notes: list[str] = []
    recipe, options, layout = settle(table, recipe, options, notes)
    method, distance, by = recipe.method, recipe.distance, options.by

    prepared = prepare(table, layout.names, recipe, options)
    if by:
        prepared = without_small_groups(prepared, options.min_group_size, notes)
    usable = sum(map(len, prepared.groups.values()))
    require_enough_rows(usable, table.row_count, prepared.unscored, recipe)
    if isinstance(method, Spatial) and method.edges:
        require_one_row_a_node(table, method, prepared.rows, prepared.groups.values())
    scored = np.concatenate(list(prepared.groups.values())) if by else prepared.groups[()]

    def fit_group(key: GroupKey, members: Integers) -> Group:
        rows = prepared.take(members)
        if isinstance(table.cells, np.ndarray) and np.may_share_memory(rows, table.cells):
            rows = rows.copy()  # The caller may go on to change the array.
        metric = build_metric(rows, distance, layout)
        prepared.require_directions(members, metric)
        suited = suit_small_table(recipe, len(rows), warn=not by)
        suited = suited.for_rows(members, scored)
        return Group(key, members, Detector.train(suited, rows, metric, recipe.search))

    groups = map_groups(fit_group, prepared.groups)
    detectors = {group.key: group.detector for group in groups}
    scale = CommonScale.of(detectors.values())
    if by:
        notes += notes_on_groups(method, groups, scale)
    scores = scale.gather(table.row_count, groups, [group.detector.fit.scores for group in groups])
    threshold = recipe.cut.place(scores, scale.threshold, method.has_plateaus)
    model = Model(
        recipe,
        options,
        table.schema,
        tuple(layout.names),
        detectors,
        scale,
        threshold,
        flagged_share(scores, threshold),
        (table.source, source_name(getattr(method, "edges", None))),
        {group.key: group.members for group in groups},
    )
    return Result(model, prepared, groups, scores, threshold, notes, recipe.cut, fitted=True)
