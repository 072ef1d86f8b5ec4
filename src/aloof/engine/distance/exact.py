"""The one distance that decides: float64, summed over the columns from left to right."""

import math
import sys
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.distance.metric import ColumnKind, Metric
from aloof.runtime.arrays import Flags, Floats
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    Mask,
    absolute,
    count_lanes,
    element,
    first_lane,
    four_lanes,
    lane,
    load,
    maximum,
    minimum,
    repeat,
    square_root,
    store,
    where,
)

# A sum of powers outside this range may have overflowed, or lost digits to underflow.
_SAFE_LOW, _SAFE_HIGH = 1e-290, 1e290
# A distance that overflows stops here, since an infinite one means "not a neighbour".
_LONGEST = sys.float_info.max
_LEAST_WIDE_COLUMNS = 32  # From here on, reading along rows beats gathering each column.


class Exact(NamedTuple):
    """A `Metric` in the form that kernels take. It compares rows that `Metric.place` returned."""

    order: float
    weights: Floats
    ranges: Floats
    nominal: Flags
    asymmetric: Flags
    columns_used: int
    is_plain: bool  # Minkowski distance over numbers alone
    is_simple: bool  # and of order 1, 2 or infinity, in a flat space
    is_gower: bool
    is_cosine: bool
    sphere_radius: float  # above 0 for haversine: the arc over the Euclidean chord

    @classmethod
    @lru_cache(4)  # Several small indexes often share a metric.
    def of(cls, metric: Metric) -> "Exact":
        is_haversine = metric.family == "haversine"
        ones = np.ones(3 if is_haversine else len(metric.weights))
        nominal = asymmetric = np.zeros(len(ones), bool)
        if has_kinds := metric.kinds is not None and bool(np.count_nonzero(metric.kinds)):
            nominal = metric.columns_of(ColumnKind.NOMINAL)
            asymmetric = metric.columns_of(ColumnKind.ASYMMETRIC)
        is_gower, is_cosine = metric.family == "gower", metric.family == "cosine"
        order = 1.0 if is_gower else 2.0 if is_cosine else float(metric.order)
        is_plain = not (is_gower or (has_kinds and (nominal | asymmetric).any()))
        return cls(
            order=order,
            weights=ones if metric.needs_whole_rows else np.abs(metric.weights, dtype=np.float64),
            ranges=ones
            if metric.ranges is None
            else np.where(metric.ranges > 0, metric.ranges, 1.0),
            nominal=nominal,
            asymmetric=asymmetric,
            columns_used=len(ones)
            if metric.needs_whole_rows
            else int(np.count_nonzero(metric.weights)),
            is_plain=is_plain,
            is_simple=is_plain and order in (1, 2, math.inf) and not is_haversine,
            is_gower=is_gower,
            is_cosine=is_cosine,
            sphere_radius=float(metric.sphere_radius),
        )


@inline
def distance(exact: Exact, left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    """The distance between two rows; infinite if they are not neighbours at any distance."""
    if exact.is_simple:
        total = _simple_total(exact, left, left_row, right, right_row, 0.0)
        if exact.is_cosine:
            return total / 2
        if _SAFE_LOW < total < _SAFE_HIGH:  # A gap makes a sum NaN, which fails this too.
            return math.sqrt(total) if exact.order == 2 else total
    return _general_distance(exact, left[left_row], right[right_row])


@inline
def store_distances(
    exact: Exact,
    left: Floats,
    left_row: int,
    right: Floats,
    right_rows: Lanes,
    needed: Mask,
    distances: Floats,
    position: int,
) -> None:
    """The same to many rows at once, all of which must exist, stored from `position` on."""
    are_many = count_lanes(needed) > LANES // 6
    if exact.is_gower and are_many:
        store(distances, position, _gower_distances(exact, left, left_row, right, right_rows))
        return
    is_wide = left.shape[1] >= _LEAST_WIDE_COLUMNS
    if exact.is_simple and (are_many or is_wide):
        if is_wide:
            _store_totals(exact, left[left_row], right, right_rows, needed, distances[position:])
            totals = load(distances, position)
        else:
            totals = _simple_total(exact, left, left_row, right, right_rows, repeat(0, distances))
        if exact.is_cosine:
            store(distances, position, totals * 0.5)
            return
        store(distances, position, square_root(totals) if exact.order == 2 else totals)
        needed &= ~((totals > _SAFE_LOW) & (totals < _SAFE_HIGH))
    while needed:
        number = first_lane(needed)
        needed &= needed - 1
        right_row = int(lane(right_rows, number))
        distances[position + number] = distance(exact, left, left_row, right, right_row)


@inline
def total_at(exact: Exact, length: float) -> float:
    """The sum that gives this distance, to within rounding."""
    return 2 * length if exact.is_cosine else length * length if exact.order == 2 else length


@inline
def add_term(exact: Exact, total: Any, difference: Any, column: int) -> Any:
    """A step of the sum in `_general_distance` without its cases, for one pair or for `Lanes`."""
    term = difference * element(exact.weights, column)
    if exact.order == 2:
        return total + term * term
    return total + absolute(term) if exact.order == 1 else maximum(absolute(term), total)


@inline
def _simple_total(
    exact: Exact, left: Floats, left_row: int, right: Floats, right_rows: Any, total: Any
) -> Any:
    for column in range(left.shape[1]):
        difference = element(right, (right_rows, column)) - element(left, (left_row, column))
        total = add_term(exact, total, difference, column)
    return total


@inline
def _store_totals(
    exact: Exact, own: Floats, right: Floats, right_rows: Lanes, needed: Mask, totals: Floats
) -> None:
    """Four rows at once, since each step of a sum waits for the one before."""
    while needed:
        first, second, third, fourth, needed = four_lanes(needed)
        rows = (
            lane(right_rows, first),
            lane(right_rows, second),
            lane(right_rows, third),
            lane(right_rows, fourth),
        )
        one = two = three = four = 0.0
        for column, value in enumerate(own):
            one = add_term(exact, one, element(right, (rows[0], column)) - value, column)
            two = add_term(exact, two, element(right, (rows[1], column)) - value, column)
            three = add_term(exact, three, element(right, (rows[2], column)) - value, column)
            four = add_term(exact, four, element(right, (rows[3], column)) - value, column)
        totals[first], totals[second], totals[third], totals[fourth] = one, two, three, four


@inline
def _gower_distances(
    exact: Exact, left: Floats, left_row: int, right: Floats, right_rows: Lanes
) -> Lanes:
    """The steps of `_general_distance`, in the same order, without a branch for each gap."""
    total = shared = repeat(0, left)
    for column in range(left.shape[1]):
        own, weight = element(left, (left_row, column)), element(exact.weights, column)
        if math.isnan(own) or weight == 0:
            continue
        theirs = element(right, (right_rows, column))
        terms = absolute(theirs - own)
        comparable = terms <= math.inf
        if exact.asymmetric[column] and own == 0:
            comparable = terms > 0
        if exact.nominal[column]:
            terms = minimum(terms, 1.0)
        total = where(comparable, total + terms / element(exact.ranges, column) * weight, total)
        shared = where(comparable, shared + weight, shared)
    return where(shared > 0, minimum(total / shared, _LONGEST), 1.0)


@kernel
def _general_distance(exact: Exact, left: Floats, right: Floats) -> float:
    unit = 1.0
    while True:
        total = largest = shared = 0.0
        for column in range(len(left)):
            weight = exact.weights[column]
            term = abs(left[column] - right[column])
            both_absent = exact.asymmetric[column] and left[column] == 0 and right[column] == 0
            if math.isnan(term) or weight == 0 or both_absent:
                continue
            if exact.nominal[column]:
                term = min(term, 1.0)
            if exact.is_gower:
                term /= exact.ranges[column]
            term *= weight
            shared += weight if exact.is_gower else 1.0
            largest = max(largest, term)
            if exact.order != math.inf:
                total += _raise(term / unit, exact.order)
        if exact.is_gower:
            return min(total / shared, _LONGEST) if shared > 0 else 1.0
        if shared == 0:
            return math.inf if exact.columns_used > 0 else 0.0
        if exact.order == math.inf or largest == 0 or largest == math.inf:
            return min(largest, _LONGEST)
        if _SAFE_LOW < total < _SAFE_HIGH:
            length = _raise(total * (exact.columns_used / shared), 1 / exact.order)
            if exact.sphere_radius:
                return 2 * exact.sphere_radius * math.asin(min(length * unit / 2, 1.0))
            return min(length * unit, _LONGEST)
        unit = largest  # In this unit the sum is between 1 and the number of columns.


@inline
def _raise(base: float, exponent: float) -> float:
    """`base ** exponent`. The special cases are faster, and correctly rounded."""
    if exponent == 1:
        return base
    if exponent == 2:
        return base * base
    return math.sqrt(base) if exponent == 0.5 else base**exponent


def distance_table(exact: Exact, left: Floats, right: Floats) -> Floats:
    """The distance from each row of `left` to each row of `right`."""
    table = np.empty((len(left), len(right)))
    _fill_table(exact, left, right, table)
    return table


@kernel
def _fill_table(exact: Exact, left: Floats, right: Floats, table: Floats) -> None:
    for left_row in range(len(left)):
        for right_row in range(len(right)):
            table[left_row, right_row] = distance(exact, left, left_row, right, right_row)
