"""Chooses between the tree and the dense search by trying the tree on a few queries.

The number of columns is a poor guide: what counts is how many of them vary independently. The
probe counts work instead of timing it, so the same table always gets the same plan.
"""

from collections.abc import Callable

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.search.blocks import Blocks
from aloof.engine.space import Route, Space
from aloof.runtime.simd import LANES

UNPROBED = "too few rows to be worth a probe"

_CYCLE_SECONDS = 3e-10
_QUERY_CYCLES = 1500  # collecting and deciding, which both searches pay
_DROPPED_CYCLES = 150
_MOST_PROBED_GROUPS = 12


def plan(
    space: Space,
    queries: Blocks,
    start: Callable[[Route, Blocks], Collector],
    algorithm: str,
    *,
    pairs_serve_both: bool = False,
    may_expand: bool = True,
    wanted: int = 0,
    dense_share: Callable[[], float] = lambda: 1.0,
) -> Route:
    """`start` makes the collector that the real search will use; `algorithm` is the user's."""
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
    dense_cycles = scans_in_all * (20 + per_column * columns * (0.8 if expanded else 1))
    dense_cycles *= 0.55 if pairs_serve_both else dense_share()  # A count can stop early.
    # The tree meets the nearest rows first. The dense search collects many that it later drops.
    dense_cycles += LANES * wanted * _DROPPED_CYCLES

    share = scans / scans_in_all
    reason = f"in a probe, the tree compared a query with {share:.2%} of the rows"
    if algorithm != "auto":
        reason = "it was asked for"
    elif tree_cycles > dense_cycles:
        algorithm, reason = "dense", f"{reason}, which saves too little"
    if algorithm == "dense":
        return route("dense", reason, dense_cycles, expanded)
    return route("tree", reason, tree_cycles)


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
