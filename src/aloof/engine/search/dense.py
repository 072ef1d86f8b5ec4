"""Compares every block of queries with every block of rows, for tables that no tree can prune."""

import math
from collections.abc import Iterator
from itertools import islice
from threading import RLock
from typing import Any, TypeAlias

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.distance.estimates import Estimate
from aloof.engine.search.blocks import Blocks, offer_keys
from aloof.engine.search.filtered import Doubtful, scan_filtered
from aloof.engine.search.quantised import QuantisedBlocks
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import kernel
from aloof.runtime.progress import current_watcher
from aloof.runtime.simd import LANES, first_lane, load, load_column, minimum, repeat, store
from aloof.runtime.threads import Workers, slices
from aloof.stats.sampling import mixed_order

DenseBlocks: TypeAlias = Blocks | QuantisedBlocks

_PANEL_VALUES = 2**18  # A panel of blocks stays in the cache, and is worth a call from Python.
_PAIRS_FOR_EACH_THREAD = 32  # of panels, between two reports of progress


def panel_blocks(columns: int) -> int:
    return min(max(_PANEL_VALUES // (columns * LANES), 4), 2048 // LANES)


def search_all(
    estimate: Estimate, rows: DenseBlocks, queries: DenseBlocks, collector: Collector
) -> None:
    """Offer the collector every row within its limits."""
    # Rows come in tree order. Taken so, each block could be nearer than all before it; taken in
    # long strides, the first few already give good limits.
    visits = mixed_order(len(rows.values))
    for panel in slices(len(queries.values), panel_blocks(rows.values.shape[1])):
        _compare(estimate, queries, panel, rows, visits, False, collector)


def search_pairs(
    estimate: Estimate, rows: DenseBlocks, collector: Collector, workers: Workers, task: str
) -> None:
    """The same where the rows are the queries. Each pair is estimated once, and serves both."""
    count = len(rows.values)
    size = min(panel_blocks(rows.values.shape[1]), max(count // (8 * workers.count), 16))
    panels = slices(count, size)

    locks = [RLock() for _ in panels]

    def compare(pair: tuple[int, int]) -> None:
        left, right = panels[pair[0]], panels[pair[1]]
        visits = np.arange(right.start, right.stop)
        # One round runs into the next, so that no thread waits for the last pair of each.
        with locks[pair[0]], locks[pair[1]]:
            _compare(estimate, rows, left, rows, visits, True, collector)

    pairs, done, total = _pairs(len(panels)), 0, math.comb(len(panels) + 1, 2)
    while some := list(islice(pairs, _PAIRS_FOR_EACH_THREAD * workers.count)):
        workers.map(compare, some)
        current_watcher().advance(task, done := done + len(some), total)


def _pairs(panels: int) -> Iterator[tuple[int, int]]:
    """Every pair of panels once, the lower first, in rounds in which no two pairs share a panel.

    Numbers that differ in low bits come first. They are close in the tree, and so tighten the
    limits early.
    """
    for difference in range(1 << (panels - 1).bit_length()):
        pairs = ((left, left ^ difference) for left in range(panels))
        yield from ((left, right) for left, right in pairs if left <= right < panels)


def _compare(
    estimate: Estimate,
    queries: DenseBlocks,
    groups: slice,
    rows: DenseBlocks,
    visits: Integers,
    both_ways: bool,
    collector: Any,
) -> None:
    """Some groups of queries with the blocks `visits`; `both_ways`, with those not before them."""
    first, last = groups.start, groups.stop
    if isinstance(queries, QuantisedBlocks) and isinstance(rows, QuantisedBlocks):
        scan_filtered(queries, first, last, rows, visits, both_ways, collector, Doubtful.empty())
    elif isinstance(queries, Blocks) and isinstance(rows, Blocks):
        keys, mirrored = aligned_empty((2, LANES, LANES), rows.lengths.dtype)
        _scan(estimate, queries, first, last, rows, visits, both_ways, collector, keys, mirrored)


@kernel
def _scan(
    estimate: Estimate,
    queries: Blocks,
    first_group: int,
    last_group: int,
    rows: Blocks,
    visits: Integers,
    both_ways: bool,
    collector: Collector,
    keys: Approximate,
    mirrored: Approximate,
) -> None:
    for block in visits:
        any_active = False
        for group in range(first_group, min(last_group, block + 1) if both_ways else last_group):
            limits = collector.limits
            is_mirrored = both_ways and group != block
            members = load(queries.members, (group, 0))
            active = members >= 0 if is_mirrored else load(limits, (group, 0)) >= 0
            any_active |= active != 0
            found = queries.estimate_keys(estimate, group, active, rows, block, limits, keys)
            offer_keys(collector, group, found, rows.members, block, keys)
            if not is_mirrored:
                continue
            # Only the last block has spare lanes, and it is never a mirrored group.
            smallest = repeat(math.inf, keys)
            for lane in range(LANES):
                smallest = minimum(smallest, load(keys, (lane, 0)))
            found = waiting = smallest <= load(limits, (block, 0))
            while waiting:
                column = first_lane(waiting)
                waiting &= waiting - 1
                store(mirrored, (column, 0), load_column(keys, column))
            offer_keys(collector, block, found, queries.members, group, mirrored)
        if not (any_active or both_ways):
            return
