"""Chooses between the tree and the dense search by trying the tree on a few queries.

The number of columns is a poor guide: what counts is how many of them vary independently. The
probe counts work instead of timing it, so the same table always gets the same plan.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.search.blocks import Blocks
from aloof.engine.search.quantised import MOST_COLUMNS, PACKINGS, Packing, Quantiser
from aloof.engine.space import Route, Space
from aloof.runtime.arrays import Approximate, Floats
from aloof.runtime.simd import LANES
from aloof.runtime.threads import serial_blas, slices

UNPROBED = "too few rows to be worth a probe"

_CYCLE_SECONDS = 3e-10
_QUERY_CYCLES = 1500  # collecting and deciding, which both searches pay
_DROPPED_CYCLES = 150
_GUESSED_SHARE = 0.5  # of those, where a search starts from guessed limits
_MOST_PROBED_GROUPS = 12

_SHARED_PROBE_VALUES = 2**20  # In a smaller table, a probe is too short for a second thread.

_LEAST_QUANTISED_COLUMNS = 8
_LEAST_QUANTISED_QUERIES = 512  # Fewer would not repay quantising the table.
_LEAST_QUANTISED_WORK = 2**30  # queries times rows times columns
_SAMPLED_ROWS = 512
_DOUBTFUL_PER_KEPT = 3  # Limits start higher than they end.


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
    tree_cycles, scans, limits = _shared_probe(space, sample, lambda part: start(tree, part))

    def dense_cycles(scan_cycles: float, dropped_share: float = 1.0) -> float:
        cycles = scans_in_all * scan_cycles
        cycles *= 0.55 if pairs_serve_both else dense_share()  # A count can stop early.
        # The tree meets the nearest rows first. The dense search collects many that it later drops.
        return cycles + LANES * wanted * _DROPPED_CYCLES * dropped_share

    # The expanded estimate is faster, but useless where its noise rivals the distances sought.
    margins, is_open = projection.fastest[1], limits >= 0
    noise = margins.noise * margins.key_of(sample.lengths[is_open].astype(np.float64))
    expanded = may_expand and projection.can_expand
    expanded &= int(np.count_nonzero(noise > 0.02 * limits[is_open])) <= len(noise) // 16
    cycles = dense_cycles(20 + per_column * (0.8 if expanded else 1) * columns)

    quantiser = None
    if may_quantise and _is_worth_quantising(space, groups * LANES):
        for packing in PACKINGS:
            product_cycles = 25 + per_column / packing.per_word * columns
            best = cycles if algorithm == "dense" else min(cycles, tree_cycles)
            if dense_cycles(product_cycles, _GUESSED_SHARE) >= best:
                continue
            candidate, share = _doubtful_share(space, packing, sample, limits)
            pairs = 4 * LANES * min(share * _DOUBTFUL_PER_KEPT, 1)
            filtered = dense_cycles(product_cycles + pairs * (40 + columns / 5), _GUESSED_SHARE)
            if filtered < cycles:
                quantiser, cycles = candidate, filtered

    share = scans / scans_in_all
    reason = f"in a probe, the tree compared a query with {share:.2%} of the rows"
    if algorithm != "auto":
        reason = "it was asked for"
    elif tree_cycles > cycles:
        algorithm, reason = "dense", f"{reason}, which saves too little"
    if algorithm != "dense":
        return route("tree", reason, tree_cycles)
    if quantiser is None:
        return route("dense", reason, cycles, expanded)
    reason = f"{reason}; rows were filtered in {32 // quantiser.packing.per_word}-bit integers"
    return replace(route("dense", reason, cycles), quantiser=quantiser)


def _is_worth_quantising(space: Space, queries: int) -> bool:
    projection, rows = space.projection, len(space.tree.shape.order)
    columns = space.tree.leaves.values.shape[1]
    return (
        projection.can_expand
        and projection.exact.order == 2
        and projection.precision is np.float32
        and _LEAST_QUANTISED_COLUMNS <= columns <= MOST_COLUMNS
        and queries >= _LEAST_QUANTISED_QUERIES
        and queries * rows * columns >= _LEAST_QUANTISED_WORK
    )


def _doubtful_share(
    space: Space, packing: Packing, probed: Blocks, limits: Approximate
) -> tuple[Quantiser, float]:
    """The share of pairs that its lower bounds would leave within the limits that the probe found.

    They loosen with the rows' lengths, so tight clusters far from the centre fail. And the more
    columns there are, the more rows lie at nearly the same distance.
    """
    rows, is_open = space.sample(_SAMPLED_ROWS), limits >= 0
    quantiser = Quantiser.for_rows(packing, rows)
    squares = probed.own_terms[is_open][:, None] + rows.own_terms
    with serial_blas(), np.errstate(all="ignore"):
        products = probed.values.transpose(0, 2, 1)[is_open] @ rows.values.T
        bounds = squares * (1 - 2 * quantiser.usual_error) - 2 * products
    return quantiser, np.count_nonzero(bounds <= limits[is_open][:, None]) / max(bounds.size, 1)


def _shared_probe(
    space: Space, queries: Blocks, start: Callable[[Blocks], Collector]
) -> tuple[float, float, Approximate]:
    """As `_probe`, with the limits that the queries end with."""
    groups = len(queries.values)

    def probe(part: slice) -> tuple[Floats, Approximate]:
        collector = start(blocks := queries.part(part))
        return np.multiply(_probe(space, blocks, collector), len(blocks.values)), collector.limits

    threads = space.workers.count if space.tree.leaves.values.size > _SHARED_PROBE_VALUES else 1
    work, limits = zip(
        *space.workers.map(probe, slices(groups, -(-groups // threads))), strict=True
    )
    cycles, scans = np.sum(work, axis=0) / groups
    return float(cycles), float(scans), np.concatenate(limits)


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
