"""Blocks of projected rows in 8 or 16 bits, which rule out most pairs of a dense Euclidean search.

A row `a` becomes `A`: whole multiples of a *step* of its own, so that a wild row coarsens no other.
Two such rows give a lower bound on their key. Only where that is within a limit is the key worked
out, in float32, so a collector never sees an integer's error.

**The products are exact.** The step is long enough for each value to fit and, even if rounding
adds half a step in each column, for the row to be at most 46,340 steps long. By the Cauchy-Schwarz
inequality no dot product then passes 46,340^2, which is less than 2^31.

**The bound holds.** Let `e = |a - A|`, as measured, and `m = |a| + e`; and likewise `f` and `n`
for a row `b`. Then `ab - AB = (a - A)b + A(b - B)` is at most `en + mf`, and for any positive
`usual`, `2en` is at most `e^2 / usual + usual * n^2`. So the key `|a|^2 + |b|^2 - 2ab` is at least

    |a|^2 - doubt(a) + |b|^2 - doubt(b) - 2AB,   where   doubt(a) = usual * m^2 + e^2 / usual.

That is tightest where `e = usual * m`. Fewer than 16 roundings of `m^2 + n^2` go into working it
out, so the doubt has 32 more.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aloof.engine.distance.projection import ProjectedRows
from aloof.engine.search.blocks import Blocks
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import compiled_methods, inline, kernel
from aloof.runtime.simd import (
    LANES,
    MULTIPLIES_BYTES,
    MULTIPLIES_PAIRS,
    Lanes,
    absolute,
    element,
    lane,
    load,
    maximum,
    multiply_add,
    multiply_add_bytes,
    multiply_add_pairs,
    repeat,
    round_lanes,
    square_root,
    store,
    to_integer,
    where,
)
from aloof.runtime.threads import Workers

MOST_COLUMNS = 2**16  # Up to here, a sum of squares in float32 is right to within 0.4%.

_LONGEST_ROW = 46_339  # in steps; 1 short, which covers the rounding of lengths and of steps
_SHORTEST_ROW = 2.0**-60  # A shorter one gets no bound, so that no step underflows.
_UNIT = 2.0**-24  # one rounding of a float32


@compiled_methods
class Bytes(NamedTuple):
    per_word: int = 4  # columns
    largest: int = 127
    offset: int = 128  # added to the values of one side, which the instruction reads as unsigned

    def add_products(self, rows: Lanes, query: Any, totals: Lanes) -> Lanes:
        return multiply_add_bytes(rows, query, totals)


@compiled_methods
class Pairs(NamedTuple):
    per_word: int = 2
    largest: int = 32_766
    offset: int = 0

    def add_products(self, rows: Lanes, query: Any, totals: Lanes) -> Lanes:
        return multiply_add_pairs(rows, query, totals)


Packing: TypeAlias = Bytes | Pairs
PACKINGS: tuple[Packing, ...] = (Bytes(),) * MULTIPLIES_BYTES + (Pairs(),) * MULTIPLIES_PAIRS


class Quantiser(NamedTuple):
    """Two sets of blocks can be compared only if they were made by the same one."""

    packing: Packing
    usual_error: float  # how far a row is moved, as a share of its length

    @classmethod
    def for_rows(cls, packing: Packing, sample: ProjectedRows) -> "Quantiser":
        peaks = np.abs(sample.values).max(axis=1) / (sample.lengths + _SHORTEST_ROW)
        step = max(float(np.median(peaks)) / packing.largest, 1 / _LONGEST_ROW)
        # Rounding has a variance of 1/12.
        return cls(packing, step * math.sqrt(sample.values.shape[1] / 12))

    def quantise(self, blocks: Blocks, workers: Workers) -> "QuantisedBlocks":
        count, columns, _ = blocks.values.shape
        words = -(-columns // self.packing.per_word)
        doubts, floors, steps = np.empty((3, count, LANES), np.float32)
        quantised = QuantisedBlocks(
            packing=self.packing,
            values=aligned_empty((count, words, LANES), np.int32),
            lengths=blocks.lengths,
            squares=blocks.own_terms,
            doubts=doubts,
            floors=floors,
            members=blocks.members,
            steps=steps,
            by_row=np.empty((count, LANES, words), np.int32),
            corrections=np.empty((count, LANES), np.int32),
            floats=aligned_empty((count, LANES, -(-columns // LANES) * LANES), np.float32),
        )
        workers.map_slices(
            lambda part: _quantise_blocks(
                blocks, part.start, part.stop, self.usual_error, quantised
            ),
            count,
            2**14 // columns + 1,
        )
        return quantised


@compiled_methods
class QuantisedBlocks(NamedTuple):
    packing: Packing
    values: Integers  # block, word, lane; with the packing's offset
    lengths: Approximate
    squares: Approximate  # of the lengths
    doubts: Approximate  # what a lower bound takes off them
    floors: Approximate  # and what that leaves
    members: Integers
    steps: Approximate  # block, lane
    by_row: Integers  # block, lane, word; without the offset
    corrections: Integers  # block, lane: takes away what the other row's offset adds to a product
    floats: Approximate  # block, lane, column; with zeros up to whole `LANES`

    def products(
        self, group: int, first: int, rows: Integers, block: int
    ) -> tuple[Lanes, Lanes, Lanes, Lanes]:
        """Of four of a group's rows with each row of a block of other `values`."""
        one = repeat(element(self.corrections, (group, first)), rows)
        two = repeat(element(self.corrections, (group, first + 1)), rows)
        three = repeat(element(self.corrections, (group, first + 2)), rows)
        four = repeat(element(self.corrections, (group, first + 3)), rows)
        packing, own = self.packing, self.by_row
        for word in range(rows.shape[1]):
            theirs = load(rows, (block, word, 0))
            one = packing.add_products(theirs, element(own, (group, first, word)), one)
            two = packing.add_products(theirs, element(own, (group, first + 1, word)), two)
            three = packing.add_products(theirs, element(own, (group, first + 2, word)), three)
            four = packing.add_products(theirs, element(own, (group, first + 3, word)), four)
        return one, two, three, four


@kernel
def _quantise_blocks(
    blocks: Blocks, first: int, last: int, usual_error: float, quantised: QuantisedBlocks
) -> None:
    columns, zero = blocks.values.shape[1], repeat(0, blocks.values)
    longest = _LONGEST_ROW - math.sqrt(columns) / 2
    for block in range(first, last):
        largest, lengths = zero, load(blocks.lengths, (block, 0))
        for column in range(columns):
            largest = maximum(absolute(load(blocks.values, (block, column, 0))), largest)
        is_bounded = (lengths >= _SHORTEST_ROW) & (lengths < math.inf)
        steps = maximum(lengths / longest, largest / quantised.packing.largest)
        lost = _round_block(blocks, block, where(is_bounded, repeat(1, zero) / steps, 0), quantised)

        # The values were rounded twice on their way to being measured in steps.
        errors = square_root(lost) * steps * 1.01 + lengths * (3 * _UNIT)
        farthest = lengths + errors
        doubt = farthest * (usual_error + 32 * _UNIT) * farthest + errors / usual_error * errors
        doubt = where(is_bounded, doubt, math.inf)
        store(quantised.doubts, (block, 0), doubt)
        store(quantised.floors, (block, 0), load(quantised.squares, (block, 0)) - doubt)
        store(quantised.steps, (block, 0), where(is_bounded, steps, 0))
        _transpose(blocks.values[block], quantised.floats[block])


@inline
def _round_block(blocks: Blocks, block: int, factors: Lanes, quantised: QuantisedBlocks) -> Lanes:
    """Fill in a block's words. Returns each row's sum of squared errors, in steps."""
    packing, columns = quantised.packing, blocks.values.shape[1]
    bits = 32 // packing.per_word
    lost, sums = repeat(0, factors), repeat(0, quantised.values)
    for word in range(quantised.values.shape[1]):
        signed = shifted = repeat(0, sums)
        for place in range(packing.per_word):
            column = word * packing.per_word + place
            if column < columns:
                values = load(blocks.values, (block, column, 0)) * factors
                whole = round_lanes(values)
                lost = multiply_add(values - whole, values - whole, lost)
                sums = sums + to_integer(whole)
                signed = signed + _in_place(to_integer(whole), place, bits)
                shifted = shifted + _in_place(to_integer(whole) + packing.offset, place, bits)
        store(quantised.values, (block, word, 0), shifted)
        for number in range(LANES):
            quantised.by_row[block, number, word] = lane(signed, number)
    store(quantised.corrections, (block, 0), sums * -packing.offset)
    return lost


@inline
def _in_place(numbers: Lanes, place: int, bits: int) -> Lanes:
    """In two's complement, at that place of a word."""
    return where(numbers < 0, numbers + (1 << bits), numbers) * (1 << bits * place)


@inline
def _transpose(block: Approximate, rows: Approximate) -> None:
    for first in range(0, rows.shape[1], LANES):
        for number in range(LANES):
            for column in range(first, first + LANES):
                value = element(block, (column, number)) if column < len(block) else 0
                rows[np.uint64(number), np.uint64(column)] = value
