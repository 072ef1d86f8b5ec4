"""The variance, over pairs of neighbours, of how a row sees them; pair by pair.

From a remote row all neighbours look alike, and what differs is lost when their products are
rounded. So each neighbour's vector u is kept as `w = u - m`, where m is the farthest one's. Then
`<u_B, u_C> = |m|^2 + a_B + a_C + <w_B, w_C>` with `a = <m, w>`, and the constant is left out.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods
from aloof.runtime.arrays import Floats, Integers, aligned_empty
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    Mask,
    absolute,
    count_lanes,
    element,
    first_lane,
    lane,
    leading_lanes,
    load,
    maximum,
    multiply_add,
    repeat,
    square_root,
    store,
    sum_lanes,
    where,
)

_HIGHEST_SCORE = -math.log(1e-300)
_LOG_TWO = math.log(2)
_ROUNDING = 1e-13  # Values that differ by this part of their size are equal but for rounding.
_NEARLY_PARALLEL = 1 - 1e-4  # Beyond this cosine, its arc cosine loses digits.


class Factor(IntEnum):
    WEIGHTED = 0
    COSINE = 1
    ANGLE = 2


class Viewpoint(NamedTuple):
    """One thread's room for the neighbours of a row, which run along the last axis."""

    factor: int
    weights: Floats  # of the columns
    vectors: Floats  # w, column by column; then a; then 1 for a neighbour and 0 for a spare place
    lengths: Floats
    multipliers: Floats
    members: Integers  # distinct rows
    angles: Floats  # for one block

    @classmethod
    def of(cls, factor: Factor, weights: Floats, neighbours: int) -> "Viewpoint":
        width = -(-neighbours // LANES) * LANES
        # An odd number of cache lines to a row keeps the rows from crowding into a few cache sets.
        vectors = aligned_empty((len(weights) + 2, width + 8), np.float64)
        vectors[:, width:] = 0
        lengths, multipliers = np.empty((2, width))
        return cls(
            int(factor),
            weights,
            vectors,
            lengths,
            multipliers,
            np.empty(width, np.int32),
            np.empty(LANES),
        )


@kernel
def score_neighbourhoods(
    view: Viewpoint,
    batch: Neighbourhoods,
    most: int,
    queries: Floats,
    distinct_rows: Floats,
    scores: Floats,
) -> None:
    """Judge each query by its first `most` other distinct rows, which cuts ties by their values."""
    for query in range(len(scores)):
        count = 0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            if batch.distances[entry] > 0 and count < most:
                view.members[count] = batch.neighbours[entry]
                count += 1
        for first in range(0, count, LANES):
            rows = where(leading_lanes(count - first), load(view.members, first), view.members[0])
            for column in range(distinct_rows.shape[1]):
                store(view.vectors, (column, first), element(distinct_rows, (rows, column)))
        exponent, _ = look(view, queries[batch.queries[query]], view.vectors, count)
        scores[query] = as_score(enumerate_pairs(view), exponent)


@kernel
def as_score(variance: float, exponent: int) -> float:
    """Minus the logarithm of the factor, whose lengths were in units of `2 ** exponent`."""
    if not variance > 0:
        return _HIGHEST_SCORE
    return min(4 * exponent * _LOG_TWO - math.log(variance), _HIGHEST_SCORE)


@kernel
def look(view: Viewpoint, query: Floats, others: Floats, count: int) -> tuple[int, int]:
    """Fill the view with `count` rows, given column by column; one equal to the query is spare.

    Returns the binary exponent of the unit of length, and the number of neighbours.
    """
    _measure(view, query, others, count)
    nearest = second = math.inf
    farthest = present = 0
    for place in range(count):
        length = view.lengths[place]
        if length > 0:
            nearest, second = min(nearest, length), min(second, max(nearest, length))
            farthest = place if length > view.lengths[farthest] else farthest
            present += 1
    exponent = 0
    if view.factor == Factor.WEIGHTED:
        # In this unit no product of two vectors is much above 1, so no square overflows.
        exponent = (math.frexp(nearest)[1] + math.frexp(second)[1]) // 2
        unit = math.ldexp(1.0, exponent)
        for place in range(count):
            view.multipliers[place] *= unit / view.lengths[place]
    _centre(view, farthest)
    return exponent, present


@inline
def _measure(view: Viewpoint, query: Floats, others: Floats, count: int) -> None:
    """The vectors to the others, their lengths, and the multipliers that bring them to length 1."""
    zero = repeat(0, view.vectors)
    for first in range(0, len(view.lengths), LANES):
        used = leading_lanes(max(count - first, 0))
        largest, squares = zero + 1e-300, zero
        for column in range(len(query)):
            difference = where(used, load(others, (column, first)) - query[column], 0)
            difference = difference * view.weights[column]
            store(view.vectors, (column, first), difference)
            largest = maximum(absolute(difference), largest)
        inverse = (zero + 1) / largest  # It keeps the squares in range.
        for column in range(len(query)):
            shrunk = load(view.vectors, (column, first)) * inverse
            store(view.vectors, (column, first), shrunk)
            squares = multiply_add(shrunk, shrunk, squares)
        roots = square_root(squares)
        store(view.lengths, first, largest * roots)
        store(view.multipliers, first, (zero + 1) / roots)


@inline
def _centre(view: Viewpoint, farthest: int) -> None:
    zero, columns = repeat(0, view.vectors), len(view.weights)
    blocks = len(view.lengths) // LANES
    # The farthest neighbour's block goes last, since every block reads it.
    for block in range(farthest // LANES + 1, farthest // LANES + 1 + blocks):
        first = block % blocks * LANES
        present = load(view.lengths, first) > 0
        multipliers, own_terms = load(view.multipliers, first), zero
        for column in range(columns):
            origin = element(view.vectors, (column, farthest)) * view.multipliers[farthest]
            if view.factor == Factor.ANGLE:
                origin = 0.0
            moved = where(present, load(view.vectors, (column, first)) * multipliers - origin, 0)
            store(view.vectors, (column, first), moved)
            # Between unit vectors <m, w> is -|w|^2 / 2, which does not cancel.
            other = moved * -0.5 if view.factor == Factor.COSINE else zero + origin
            own_terms = multiply_add(moved, other, own_terms)
        store(view.vectors, (columns, first), own_terms)
        store(view.vectors, (columns + 1, first), where(present, zero + 1, 0))


@kernel
def enumerate_pairs(view: Viewpoint) -> float:
    """The variance over all pairs of the neighbours in the view."""
    vectors, columns = view.vectors, len(view.weights)
    total = squares = zero = repeat(0, vectors)
    shift, count = math.nan, 0
    # A block of neighbours stays in the cache, and meets the later ones two at a time.
    for block in range(0, len(view.lengths), LANES):
        present = load(view.lengths, block) > 0
        count += count_lanes(present)
        for second in range(len(view.lengths) - 1, block, -2):
            has_first, has_second = view.lengths[second - 1] > 0, view.lengths[second] > 0
            if not (has_first or has_second):
                continue
            one = load(vectors, (columns, block)) + element(vectors, (columns, second - 1))
            two = load(vectors, (columns, block)) + element(vectors, (columns, second))
            for column in range(columns):
                others = load(vectors, (column, block))
                one = multiply_add(others, element(vectors, (column, second - 1)), one)
                two = multiply_add(others, element(vectors, (column, second)), two)

            for place, values, is_there in (
                (second - 1, one, has_first),
                (second, two, has_second),
            ):
                pairs = present & leading_lanes(place - block) if is_there else 0
                if view.factor == Factor.ANGLE:
                    values = _angles(view, place, block, values, pairs)
                if pairs and math.isnan(shift):  # Sums about any one of the values cancel little.
                    shift = lane(values, first_lane(pairs))
                values = where(pairs, values - shift, zero)
                total, squares = total + values, multiply_add(values, values, squares)

    share = 2 / (count * (count - 1.0))
    variance = sum_lanes(squares) * share - (sum_lanes(total) * share) ** 2
    return variance if variance > (_ROUNDING * shift) ** 2 else 0.0


@inline
def _angles(view: Viewpoint, place: int, block: int, cosines: Lanes, pairs: Mask) -> Lanes:
    store(view.angles, 0, cosines)
    while pairs:
        number = first_lane(pairs)
        pairs &= pairs - 1
        if abs(view.angles[number]) < _NEARLY_PARALLEL:
            view.angles[number] = math.acos(view.angles[number])
            continue
        apart = together = 0.0
        for column in range(len(view.weights)):
            one, other = view.vectors[column, place], view.vectors[column, block + number]
            apart, together = apart + (one - other) ** 2, together + (one + other) ** 2
        view.angles[number] = 2 * math.atan2(math.sqrt(apart), math.sqrt(together))
    return load(view.angles, 0)
