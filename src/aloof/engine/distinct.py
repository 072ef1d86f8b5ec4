"""Sorts rows by their values and merges the identical ones.

Everything above works on these *distinct rows*, numbered in lexicographic order. That is why the
order of a table's rows cannot change a result, and how ties are cut.
"""

from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element, prefetch
from aloof.runtime.threads import Workers, slices

_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF
_INFINITY = 0x7FF0_0000_0000_0000
_SHORT_RUN = 32  # Up to here, an insertion sort is faster than a call to NumPy.
_BISECTED_ROWS = 4096  # that are worth another thread
_AHEAD = 32  # Rows in sorted order lie all over memory, so they are fetched so many before.
_PIECE_ROWS = 2**15
_SMALLEST_SHARE = 2**15  # rows that are worth another thread


class Distinct(NamedTuple):
    distinct_rows: Floats
    copies: Integers  # the number of rows at each distinct row
    inverse: Integers  # the distinct row of each row


def merge_copies(rows: Floats, workers: Workers) -> Distinct:
    """Zeros of either sign are equal, and so are all gaps, which sort last."""
    if len(rows) < 4 * _PIECE_ROWS:
        return _merge(rows, workers)
    alone = Workers(1)
    trial = _merge(rows[-_PIECE_ROWS // 8 :], alone)
    if len(trial.distinct_rows) > 0.6 * len(trial.inverse):
        return _merge(rows, workers)
    # Where copies abound, most of them can be merged in pieces that fit the cache, on all threads.
    pieces = workers.map(lambda part: _merge(rows[part], alone), slices(len(rows), _PIECE_ROWS))
    whole = _merge(np.concatenate([piece.distinct_rows for piece in pieces]), workers)
    ends = np.cumsum([len(piece.distinct_rows) for piece in pieces[:-1]])
    renumbered = zip(np.split(whole.inverse, ends), pieces, strict=True)
    inverse = np.concatenate([numbers.take(piece.inverse) for numbers, piece in renumbered])
    copies = np.bincount(whole.inverse, np.concatenate([piece.copies for piece in pieces]))
    return Distinct(whole.distinct_rows, copies.astype(np.int32), inverse)


def _merge(rows: Floats, workers: Workers) -> Distinct:
    order, is_first = _sort_rows(rows.view(np.int64), workers)
    starts = is_first.nonzero()[0]
    count = len(starts) - 1
    distinct = Distinct(
        np.empty((count, rows.shape[1])), np.empty(count, np.int32), np.empty(len(rows), np.int32)
    )
    workers.map_slices(
        lambda part: _gather(rows, order, starts, part.start, part.stop, distinct),
        count,
        2**18 // rows.shape[1],
    )
    return distinct


def find_rows(distinct_rows: Floats, rows: Floats, workers: Workers, least: int = -1) -> Integers:
    """The distinct row that equals each row, or -1."""
    found = np.empty(len(rows), np.int64)
    if len(rows) <= _BISECTED_ROWS:  # For one row, slicing would take most of the time.
        _bisect(distinct_rows, rows, least, found)
    else:
        workers.map_slices(
            lambda part: _bisect(distinct_rows, rows[part], least, found[part]),
            len(rows),
            _BISECTED_ROWS,
        )
    return found


def bisect_rows(distinct_rows: Floats, rows: Floats, workers: Workers) -> Integers:
    """The distinct row that equals each row, or else `~n` if `n` distinct rows come before it."""
    return find_rows(distinct_rows, rows, workers, least=~len(distinct_rows))


def _sort_rows(bits: Integers, workers: Workers) -> tuple[Integers, Flags]:
    """The sorted row numbers, and which of them differ from the one before (plus a final True).

    NumPy sorts plain integers far faster than it sorts rows. So each *run* of rows that tie so
    far is sorted as integers: the leading bits of the first column that varies, then the row.
    """
    order = np.arange(len(bits))
    is_first = np.zeros(len(bits) + 1, bool)
    is_first[0] = is_first[-1] = True
    row_bits = len(bits).bit_length()

    def refine(runs: Integers) -> Integers:
        span = runs.item(-1, 1) - runs.item(0, 0)
        keys = np.empty(span, np.int64)
        _attach_keys(bits, runs, row_bits, keys, order)
        for start, stop, column in runs.tolist():
            if column < bits.shape[1]:
                order[start:stop].sort()
        tied = np.empty((span // _SHORT_RUN + 1, 3), np.int64)
        return tied[: _split_runs(bits, runs, row_bits, order, is_first, tied)]

    runs = np.array([[0, len(bits), 0]])
    while len(runs) and len(bits) < _SMALLEST_SHARE:
        runs = refine(runs)
    while len(runs):
        size = max(len(bits) // (8 * workers.count), _SMALLEST_SHARE)
        share = np.cumsum(runs[:, 1] - runs[:, 0]) // size
        parts = np.split(runs, np.flatnonzero(share[1:] != share[:-1]) + 1)
        runs = np.concatenate(workers.map(refine, parts))
    return order, is_first


@inline
def _sort_key(bits: Integers, row: int, column: int) -> int:
    """An integer that sorts as the float does."""
    value = element(bits, (row, column))
    magnitude = value & _MAGNITUDE
    return _INFINITY + 1 if magnitude > _INFINITY else -magnitude if value < 0 else magnitude


@inline
def _compare(left: Integers, left_row: int, right: Integers, right_row: int, first: int) -> int:
    for column in range(first, left.shape[1]):
        one, other = _sort_key(left, left_row, column), _sort_key(right, right_row, column)
        if one != other:
            return -1 if one < other else 1
    return 0


@kernel
def _attach_keys(
    bits: Integers, runs: Integers, row_bits: int, keys: Integers, order: Integers
) -> None:
    """Move each run on to a column that varies, and put its keys above the row numbers."""
    for run in range(len(runs)):
        rows = order[runs[run, 0] : runs[run, 1]]
        column = runs[run, 2] = _first_varying(bits, rows, runs[run, 2])
        if column == bits.shape[1]:
            continue
        low, high = _MAGNITUDE, -_MAGNITUDE
        for position in range(len(rows)):
            key = keys[position] = _sort_key(bits, rows[position], column)
            low, high = min(low, key), max(high, key)
        shift = 0
        while (high >> shift >> 1) - (low >> shift >> 1) >> (61 - row_bits):
            shift += 1
        for position in range(len(rows)):
            rows[position] |= ((keys[position] >> shift) - (low >> shift)) << row_bits


@inline
def _first_varying(bits: Integers, rows: Integers, first: int) -> int:
    """The first column from `first` on in which the rows differ; past the last if none."""
    varying = bits.shape[1]
    for row in rows:
        for column in range(first, varying):
            if _sort_key(bits, row, column) != _sort_key(bits, rows[0], column):
                varying = column
                break
        if varying == first:
            break
    return varying


@kernel
def _split_runs(
    bits: Integers, runs: Integers, row_bits: int, order: Integers, is_first: Flags, tied: Integers
) -> int:
    """Take the keys off again, finish the short ties, and list the long ones in `tied`."""
    count = 0
    for run in range(len(runs)):
        start, end, column = runs[run, 0], runs[run, 1], runs[run, 2]
        while start < end and column < bits.shape[1]:
            key, stop = order[start] >> row_bits, start
            while stop < end and order[stop] >> row_bits == key:
                order[stop] &= (1 << row_bits) - 1
                stop += 1
            is_first[start] = True
            if stop - start > _SHORT_RUN:
                tied[count, 0], tied[count, 1], tied[count, 2] = start, stop, column
                count += 1
            else:
                for position in range(start + 1, stop):
                    row, place, verdict = order[position], position, 1
                    while place > start:
                        verdict = _compare(bits, row, bits, order[place - 1], column)
                        if verdict >= 0:
                            break
                        order[place], is_first[place] = order[place - 1], is_first[place - 1]
                        place -= 1
                    order[place], is_first[place] = row, verdict != 0
            start = stop
    return count


@kernel
def _gather(
    rows: Floats, order: Integers, starts: Integers, first: int, last: int, distinct: Distinct
) -> None:
    for distinct_row in range(first, last):
        start, stop = starts[distinct_row], starts[distinct_row + 1]
        later = element(order, min(start + _AHEAD, len(order) - 1))
        prefetch(rows, (later, 0))
        prefetch(distinct.inverse, later)
        distinct.copies[distinct_row] = stop - start
        for column in range(rows.shape[1]):
            distinct.distinct_rows[distinct_row, column] = (
                element(rows, (order[start], column)) + 0.0
            )
        for position in range(start, stop):
            distinct.inverse[order[position]] = distinct_row


@kernel
def _bisect(table: Floats, sought: Floats, least: int, found: Integers) -> None:
    distinct_rows, rows = table.view(np.int64), sought.view(np.int64)
    for row in range(len(rows)):
        low, high = 0, len(distinct_rows)
        while low < high:
            middle = (low + high) >> 1
            verdict = _compare(rows, row, distinct_rows, middle, 0)
            if verdict == 0:
                low = ~middle
                break
            low, high = (low, middle) if verdict < 0 else (middle + 1, high)
        found[row] = max(~low, least)
