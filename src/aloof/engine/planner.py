"""Chooses between the tree and the dense search by trying the tree on a few queries.

The number of columns is a poor guide: what counts is how many of them vary independently. The
probe counts work instead of timing it, so the same table always gets the same plan.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.search.blocks import Blocks
from aloof.engine.search.quantised import MOST_COLUMNS, quantised_margins, usual_error
from aloof.engine.space import Route, Space
from aloof.runtime.simd import LANES, MULTIPLIES_PAIRS

UNPROBED = "too few rows to be worth a probe"

_CYCLE_SECONDS = 3e-10
_QUERY_CYCLES = 1500  # collecting and deciding, which both searches pay
_DROPPED_CYCLES = 150
_MOST_PROBED_GROUPS = 12

_LEAST_QUANTISED_COLUMNS = 32
_LEAST_QUANTISED_QUERIES = 512  # Fewer would not repay quantising the table.
_LEAST_QUANTISED_WORK = 2**30  # queries times rows times columns
_WIDEST_QUANTISED_MARGIN = 0.15  # of a distance, over the square root of the columns


def plan(
    space: Space,
    queries: Blocks,
    start: Callable[[Route, Blocks], Collector],
    algorithm: str,
    *,
    pairs_serve_both: bool = False,
    may_expand: bool = True,
    may_quantise: bool = False,
    wanted: int = 0,
    dense_share: Callable[[], float] = lambda: 1.0,
) -> Route:
    """`start` makes the collector that the real search will use; `algorithm` is the user's.

    A caller that `may_quantise` must pass its queries through `Route.prepare`.
    """
    projection = space.projection
    groups, (leaves, columns, _) = len(queries.values), space.tree.leaves.values.shape
    per_column, scan_cycles = _costs(space)
    scans_in_all = len(space.tree.shape.order) / 4

    def route(name: str, reason: str, cycles: float, expanded: bool = False) -> Route:
        estimate, margins = projection.fastest if expanded else projection.direct
        seconds = (cycles + LANES * _QUERY_CYCLES) * _CYCLE_SECONDS
        return Route(space, name, estimate, margins, reason, seconds)

    tree = route("tree", UNPROBED, scans_in_all * scan_cycles / 2)
    if algorithm != "dense" and (groups < 8 or groups * leaves * columns < 20_000):
        return tree

    probed = min(max(groups // 256, 2), _MOST_PROBED_GROUPS, groups)
    sample = queries.part((2 * np.arange(probed) + 1) * groups // (2 * probed))
    collector = start(tree, sample)
    tree_cycles, scans = _probe(space, sample, collector)

    # The expanded estimate is faster, but useless where its noise rivals the distances sought.
    margins, is_open = projection.fastest[1], collector.limits >= 0
    noise = margins.noise * margins.key_of(sample.lengths[is_open].astype(np.float64))
    expanded = may_expand and projection.can_expand
    expanded &= int(np.count_nonzero(noise > 0.02 * collector.limits[is_open])) <= len(noise) // 16
    quantised = may_quantise and expanded and _is_worth_quantising(space, groups * LANES)
    quantised = quantised and _survives_quantising(space, sample, collector)
    column_cycles = per_column * (0.5 if quantised else 0.8 if expanded else 1)
    dense_cycles = scans_in_all * (20 + column_cycles * columns)
    dense_cycles *= 0.55 if pairs_serve_both else dense_share()  # A count can stop early.
    # The tree meets the nearest rows first. The dense search collects many that it later drops.
    dense_cycles += LANES * wanted * _DROPPED_CYCLES

    share = scans / scans_in_all
    reason = f"in a probe, the tree compared a query with {share:.2%} of the rows"
    if algorithm != "auto":
        reason = "it was asked for"
    elif tree_cycles > dense_cycles:
        algorithm, reason = "dense", f"{reason}, which saves too little"
    if algorithm != "dense":
        return route("tree", reason, tree_cycles)
    dense = route("dense", reason, dense_cycles, expanded)
    if not quantised:
        return dense
    margins = quantised_margins(projection.direct[1], space.quantising_error)
    reason = f"{reason}; rows were filtered in 16-bit integers"
    return replace(dense, margins=margins, reason=reason, is_quantised=True)


def _is_worth_quantising(space: Space, queries: int) -> bool:
    projection, rows = space.projection, len(space.tree.shape.order)
    columns = space.tree.leaves.values.shape[1]
    return (
        MULTIPLIES_PAIRS
        and projection.exact.order == 2
        and projection.precision is np.float32
        and _LEAST_QUANTISED_COLUMNS <= columns <= MOST_COLUMNS
        and queries >= _LEAST_QUANTISED_QUERIES
        and queries * rows * columns >= _LEAST_QUANTISED_WORK
    )


def _survives_quantising(space: Space, probed: Blocks, collector: Collector) -> bool:
    """Whether the margins would let few more rows through, at the distances that the probe found.

    They grow with the query's length, so tight clusters far from the centre fail. And the more
    columns there are, the more rows lie at nearly the same distance.
    """
    columns, is_open = probed.values.shape[1], collector.limits >= 0
    margins = quantised_margins(space.projection.direct[1], usual_error(columns))
    distances: Any = np.sqrt(collector.limits[is_open], dtype=np.float64)
    widened = np.sqrt(margins.highest_key(distances, probed.lengths[is_open].astype(np.float64)))
    is_tight = widened <= distances * (1 + _WIDEST_QUANTISED_MARGIN / math.sqrt(columns))
    return bool(np.count_nonzero(is_tight) >= np.count_nonzero(probed.members >= 0) * 7 / 8)


def probe_seconds(space: Space, queries: Blocks, collector: Collector) -> float:
    """Roughly how long a group of such queries takes to walk the tree."""
    return _probe(space, queries, collector)[0] * _CYCLE_SECONDS


def _probe(space: Space, queries: Blocks, collector: Collector) -> tuple[float, float]:
    """Search the tree, and return the mean cycles and scans of a group."""
    (groups, columns, _), (per_column, scan_cycles) = queries.values.shape, _costs(space)
    nodes, scans = space.tree.search(space.projection.direct[0], queries, collector)
    return (nodes * (60 + per_column * columns) + scans * scan_cycles) / groups, scans / groups


def _costs(space: Space) -> tuple[int, int]:
    """Rough cycles for a column, and for a whole scan, of four queries against a block.

    A group against two boxes costs as much for each column.
    """
    projection = space.projection
    per_column = 5 * (1 + projection.has_gaps) * (1 if projection.exact.order in (1, 2) else 8)
    return per_column, 40 + per_column * space.tree.leaves.values.shape[1]
