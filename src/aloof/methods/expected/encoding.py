"""Cells in the forms that the models read: as codes, as bins, and on a logarithmic scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.densities import locate
from aloof.methods.expected.growing import BIN_COUNT, FIRST_CODE, GAP_CODE, RARE_CODE, Bytes
from aloof.methods.row_hashes import Hashes, hash_rows
from aloof.runtime.arrays import Flags, Floats, Integers

_DIGITS = 11  # Beyond these, a difference is a computer's rounding, as in 0.1 + 0.2.
_LARGEST = 1e100  # so that no square overflows
_EDGES, _GAP_EDGES = 120, 8
# A value is far if it is beyond the bulk by this many times the bulk's width, and this factor.
_FAR_WIDTHS, _FAR_FACTOR = 3.0, 5.0
_OUTSIDE_BULK = 0.025


@dataclass(frozen=True)
class Coding:
    """How one column's values are encoded."""

    resolution: float  # A number is rounded to a multiple of one over this. 0 for a category.
    knee: float  # where the logarithmic scale turns linear, so that it can cross zero
    repeated: Floats  # The values that recur, rising. Their codes begin at FIRST_CODE.
    counts: Integers  # how many sampled rows have each code
    edges: Floats  # of a number's bins
    is_bounded: bool  # If so, a value outside the edges says nothing about other columns.

    @classmethod
    def learn(cls, values: Floats, resolution: float, is_bounded: bool) -> Self:
        """`values` have been rounded, and are in the order of their rows' hashes."""
        filled, is_nominal = values[~np.isnan(values)], not resolution
        distinct, first_rows, counts = np.unique(filled, return_index=True, return_counts=True)
        is_repeated, knee, edges = counts > 1, 1.0, distinct[:0]
        if not is_nominal and len(filled):
            ordered = np.repeat(distinct, counts)
            lowest = ordered[len(ordered) // 100]
            knee = lowest / 1000 if lowest > 0 else typical_size(ordered) / 2
            is_repeated &= ~is_far(distinct, ordered, knee)
            # Unlike quantiles, the first values stay as they are when a row is added or removed.
            edges = distinct[np.sort(np.argsort(first_rows)[:_EDGES])]
            if len(edges) < len(distinct):  # No bin may hold both sides of a wide gap.
                edges = np.union1d(edges, distinct[np.argsort(np.diff(distinct))[-_GAP_EDGES:]])
            if is_bounded:
                edges = np.union1d(edges, [np.nextafter(distinct[0], -np.inf), distinct[-1]])
        by_code = [len(values) - len(filled), counts[~is_repeated].sum()], counts[is_repeated]
        return cls(
            resolution=resolution,
            knee=float(knee),
            repeated=distinct[is_repeated],
            counts=np.concatenate(by_code),
            edges=edges,
            is_bounded=is_bounded,
        )

    @property
    def is_nominal(self) -> bool:
        return not self.resolution

    @property
    def dominant(self) -> float:
        """The value that nearly all rows have, or NaN."""
        values = self.repeated[self.counts[FIRST_CODE:] > 0.95 * self.counts[RARE_CODE:].sum()]
        return float(values[0]) if len(values) else math.nan

    def codes(self, values: Floats, out: Integers) -> None:
        if len(self.repeated):
            locate(self.repeated[:-1], values, out)
            is_repeated = self.repeated.take(out) == values
            out[:] = RARE_CODE + is_repeated * (out + (FIRST_CODE - RARE_CODE))
        else:
            out[:] = RARE_CODE
        out[np.isnan(values)] = GAP_CODE

    def bins(self, values: Floats, codes: Integers) -> Integers:
        if self.is_nominal:
            return self._bins_by_code.take(codes)
        places = np.empty(len(values), np.int32)
        locate(self.edges, values, places)
        if self.is_bounded:
            return np.where(places < len(self.edges), places, 0)
        return places + (codes != GAP_CODE)

    @cached_property
    def _bins_by_code(self) -> Integers:
        """The commonest levels get bins, and a gap is one more level."""
        counts = self.counts.copy()
        counts[RARE_CODE] = 0
        kept = np.sort(np.argsort(-counts, kind="stable")[: BIN_COUNT - 1])
        bins = np.zeros(len(counts), np.int64)
        bins[kept] = np.arange(1, len(kept) + 1)
        return bins * (counts > 0)

    @cached_property
    def level_bins(self) -> int:
        """How many bins a category can fall in."""
        return min(len(self.counts) + 1, BIN_COUNT) if self.is_nominal else 1

    def to_state(self) -> State:
        return {
            "resolution": self.resolution,
            "knee": self.knee,
            "repeated": self.repeated,
            "counts": self.counts,
            "edges": self.edges,
            "bounded": self.is_bounded,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        repeated = saved_array(state["repeated"], np.float64, -1)
        edges = saved_array(state["edges"], np.float64, -1)
        require(len(edges) < BIN_COUNT - 1)
        return cls(
            resolution=float(state["resolution"]),
            knee=float(state["knee"]),
            repeated=repeated,
            counts=saved_array(state["counts"], np.int64, FIRST_CODE + len(repeated)),
            edges=edges,
            is_bounded=bool(state["bounded"]),
        )


class EncodedRows(NamedTuple):
    """Some rows, with a line of each array for each column."""

    codings: Sequence[Coding]
    nominal: Flags
    values: Floats
    logs: Floats
    codes: Integers
    bins: Bytes
    folds: Bytes  # Bit t says which half of the sample a row belongs to, for the trees numbered t.
    # With groups: the centre and the spread of each column in each row's group.
    group_centres: Floats | None = None
    group_spreads: Floats | None = None

    @classmethod
    def encode(cls, codings: Sequence[Coding], rows: Floats) -> "EncodedRows":
        rows = rounded(rows, np.array([coding.resolution for coding in codings]))
        values, hashes = np.ascontiguousarray(rows.T), hash_values(rows)
        logs, codes = np.empty(values.shape), np.empty(values.shape, np.int32)
        bins = np.empty(values.shape, np.uint8)
        for column, coding in enumerate(codings):
            coding.codes(values[column], out=codes[column])
            bins[column] = coding.bins(values[column], codes[column])
            if not coding.is_nominal:
                logs[column] = to_logs(values[column], coding.knee)
        nominal = np.array([coding.is_nominal for coding in codings])
        return cls(codings, nominal, values, logs, codes, bins, hashes.astype(np.uint8))

    def take(self, rows: Integers) -> "EncodedRows":
        arrays: list[Any] = [
            None if part is None else part.take(rows, axis=-1) for part in self[2:]
        ]
        return EncodedRows(self.codings, self.nominal, *arrays)

    def filled(self, column: int) -> Integers:
        return np.flatnonzero(self.codes[column] != GAP_CODE)

    def in_groups(self, column: int, is_log: bool) -> tuple[Floats, Floats]:
        """The centre and the spread of each row's group, on either scale. NaN if it has none."""
        if self.group_centres is None or self.group_spreads is None:
            return np.full(len(self.folds), np.nan), np.ones(len(self.folds))
        centres = self.group_centres[column].clip(-_LARGEST, _LARGEST)
        spreads = self.group_spreads[column].clip(1 / self.codings[column].resolution, _LARGEST)
        if not is_log:
            return centres, spreads
        knee = self.codings[column].knee
        return to_logs(centres, knee), np.log(1 + spreads / (np.abs(centres) + knee)).clip(1e-15)


def resolution_of(values: Floats) -> float:
    size = min(max(typical_size(values[~np.isnan(values)]), 1 / _LARGEST), _LARGEST)
    if size < 10.0**-_DIGITS and np.mean(values == 0) > 0.5:  # what a subtraction left over
        size = 1.0
    return 10.0 ** (_DIGITS - math.floor(math.log10(size)))


def rounded(rows: Floats, resolutions: Floats) -> Floats:
    """Without the last digits, or the sign of a zero. Codes, of resolution 0, stay as they are."""
    factors = np.where(resolutions > 0, resolutions, 1.0)
    numbers = np.rint(np.clip(rows, -_LARGEST, _LARGEST) * factors) / factors + 0.0
    if not resolutions.all():
        numbers[:, resolutions == 0] = rows[:, resolutions == 0]
    return numbers


def hash_values(rows: Floats) -> Hashes:
    """A hash of each row that is the same in any order of the columns."""
    return hash_rows(rows, salts=np.ones(rows.shape[1], np.int64))


def typical_size(filled: Floats) -> float:
    sizes = np.abs(filled[filled != 0])
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) if len(sizes) else 1.0


def to_logs(values: Any, knee: float) -> Any:
    return np.copysign(np.log(np.abs(values) / knee + 1), values)


def from_logs(logs: Any, knee: float) -> Any:
    return np.copysign(np.expm1(np.minimum(np.abs(logs), 400)) * knee, logs)


def is_far(values: Floats, ordered: Floats, knee: float) -> Flags:
    """Which values are so far beyond the bulk of the `ordered` ones that copies don't excuse them.

    Zero is never far and is no part of the bulk, since it often stands for "none".
    """
    ordered = ordered[ordered != 0]
    if len(ordered) < 2:
        return values != 0
    strays = max(int(_OUTSIDE_BULK * len(ordered)), min(len(ordered) // 10, 2))
    low, high = to_logs(ordered[[strays, -1 - strays]], knee)
    margin = max(_FAR_WIDTHS * (high - low), math.log(_FAR_FACTOR))
    logs = to_logs(values, knee)
    far: Flags = ((logs < low - margin) | (logs > high + margin)) & (values != 0)
    return far


def require(condition: Any) -> None:
    if not condition:
        raise ValueError("the arrays of a column's model do not fit each other")


def saved_array(saved: Any, dtype: type, *shape: int) -> Any:
    """A saved array as kernels take it. A length of -1 may be any."""
    array: Any = np.array(saved, dtype, order="C")
    require(array.ndim == len(shape))
    require(all(wanted in (-1, length) for wanted, length in zip(shape, array.shape, strict=True)))
    return array
