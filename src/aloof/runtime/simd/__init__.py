"""Explicit vector operations for kernels, several times faster than the loops LLVM vectorises."""

from aloof.runtime.simd.lanes import ALL_LANES, LANES, Lanes, Mask
from aloof.runtime.simd.memory import element, load, load_column, prefetch, store, store_chosen
from aloof.runtime.simd.operations import (
    absolute,
    count_lanes,
    first_lane,
    lane,
    largest_lane,
    leading_lanes,
    maximum,
    minimum,
    multiply_add,
    ramp,
    repeat,
    square_root,
    sum_lanes,
    to_single,
    where,
)

__all__ = [
    "ALL_LANES",
    "LANES",
    "Lanes",
    "Mask",
    "absolute",
    "count_lanes",
    "element",
    "first_lane",
    "lane",
    "largest_lane",
    "leading_lanes",
    "load",
    "load_column",
    "maximum",
    "minimum",
    "multiply_add",
    "prefetch",
    "ramp",
    "repeat",
    "square_root",
    "store",
    "store_chosen",
    "sum_lanes",
    "to_single",
    "where",
]
