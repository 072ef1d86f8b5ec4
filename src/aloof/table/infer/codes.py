"""Whether whole numbers measure something, or only name it.

A measurement's neighbouring values are about equally common, and it thins out towards its ends.
Codes have no such order. The values are the evidence, and the name says how much of it is needed.
Every test allows for a few wrong values, or the fault that we look for would change the role.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Floats
from aloof.table.infer.names import DATE_PARTS, YEARS, Sign, mentions, names_a_counter, sign_of
from aloof.table.infer.sample import RoleSample

WRONG_SHARE = 0.015  # At either end of a column, so many of its values may be anything.


class CodeGuess(NamedTuple):
    """What whole numbers are taken for."""

    is_code: bool
    reason: str = "it holds numbers"
    doubtful: bool = False  # If so, the user is told.
    by_values_alone: bool = False  # If so, other columns may overturn it.


def trimmed(ordered: Floats) -> Floats:
    """Sorted values without the few at either end."""
    edge = int(WRONG_SHARE * len(ordered))
    return ordered[edge : len(ordered) - edge]


def is_whole(values: Floats) -> bool:
    """Whether nearly no value has a fraction."""
    return bool(np.count_nonzero(values != np.floor(values)) <= 2 * WRONG_SHARE * len(values))


def are_years(ordered: Floats) -> bool:
    core = trimmed(ordered)
    return bool(len(core) and 1500 <= core[0] <= core[-1] <= 2100 and is_whole(core))


class Shape:
    """How sorted whole numbers are spread."""

    def __init__(self, ordered: Floats) -> None:
        self.ordered = ordered
        self.distinct, self.counts = np.unique(ordered, return_counts=True)

    @property
    def rows_a_value(self) -> float:
        return len(self.ordered) / len(self.distinct)

    @cached_property
    def step(self) -> float:
        """The distance between neighbours: 1, or about 28 for grams that were once ounces."""
        repeated = self.distinct[self.counts > 1]
        gaps = np.diff(repeated if len(repeated) > 4 else self.distinct)
        usual = float(np.sort(gaps)[len(gaps) // 2]) if len(gaps) else 1.0
        is_regular = 2 * np.count_nonzero(np.abs(gaps - usual) <= (usual > 4)) > len(gaps)
        return usual if is_regular else 1.0

    @cached_property
    def is_round(self) -> bool:
        """Whether the numbers end as prices and estimates do."""
        is_round = (self.distinct % 5 == 0) | (self.distinct % 100 >= 98)
        return bool(2 * np.count_nonzero(is_round) > max(len(is_round), 3) + 1)

    @cached_property
    def is_ragged(self) -> bool:
        """Whether values repeat while their neighbours don't occur."""
        if self.is_round:
            return False
        touches = np.diff(self.distinct) <= 1.5 * self.step
        below, above = self.counts[:-1] * touches, self.counts[1:] * touches
        beside = np.maximum(np.r_[0, below], np.r_[above, 0])
        # The commonest value may be a default, or a code for "missing".
        counts = np.delete(self.counts, commonest := self.counts.argmax())
        alone = counts[(counts > 1) & (counts > 3 * np.delete(beside, commonest))]
        return bool(len(alone) >= 4 and 2 * alone.sum() > counts.sum())

    @cached_property
    def is_clumped(self) -> bool:
        """Whether the values come in runs, as codes with a prefix for each region do."""
        gaps = np.diff(self.distinct)
        windows = gaps[: len(gaps) // 16 * 16].reshape(-1, 16)
        # Between random points, the median gap is 0.7 of the mean.
        evenness = np.median(windows, axis=1) / windows.mean(axis=1) if len(windows) else [1.0]
        return bool(np.median(evenness) < 0.25)

    @cached_property
    def thins_out(self) -> bool:
        """The middle half of an even spread takes half of its range, and of a bell a third."""
        if len(self.distinct) < 3 or self.is_clumped:
            return False
        # Each value stands for the stretch around it, or a few values would give a coarse answer.
        ranks = np.arange(len(self.ordered)) - np.repeat(self.counts.cumsum(), self.counts)
        spread = self.ordered + self.step * ranks / np.repeat(self.counts, self.counts)
        lowest, low, high, highest = np.quantile(spread, [0.02, 0.25, 0.75, 0.98])
        return bool(high - low < 0.41 * (highest - lowest))

    def is_bell(self) -> bool:
        """Whether enough different values thin out to leave no doubt."""
        return len(self.distinct) >= 30 and Shape(self.distinct).thins_out


def judge(name: str, ordered: Floats, sample: RoleSample, is_padded: bool) -> CodeGuess:
    """`ordered` is a sample of a column of whole numbers. `is_padded` means zeros in front."""
    ordered = ordered.clip(-1e30, 1e30)  # So that no difference overflows.
    sign, core = sign_of(name), trimmed(ordered)
    if not len(core):
        return CodeGuess(sign in (Sign.ID, Sign.CODE), "its name says so")
    is_year = mentions(name, YEARS) and are_years(ordered)
    if sign is Sign.ID and not is_year and core[-1] >= 0:
        return CodeGuess(True, "its name says so", doubtful=Shape(ordered).is_bell())
    if _counts_rows(name, ordered, sample):
        is_amount = sign is Sign.MEASURE and not mentions(name, YEARS | DATE_PARTS | {"time"})
        return CodeGuess(True, "it counts the rows", doubtful=is_amount)
    if is_year or sign is Sign.MEASURE or core[0] < -1:
        return CodeGuess(False)
    if sign is Sign.CODE:
        return CodeGuess(
            True, "its name says that it holds codes", doubtful=Shape(ordered).is_bell()
        )
    width = _usual_width(ordered)
    if is_padded:
        shape = Shape(ordered)
        is_code = sign is not Sign.NONE or len(shape.distinct) <= 12 or not shape.thins_out
        return CodeGuess(
            is_code, "its digits are padded with zeros" if is_code else "it holds numbers"
        )
    if sign is Sign.TELEPHONE:
        is_long = ordered[len(ordered) // 2] >= 1e6 and width != 0
        return CodeGuess(True, "it holds telephone numbers") if is_long else CodeGuess(False)
    if sign is Sign.NONE:
        return _by_values(ordered, width)
    return _by_name_and_values(sign, Shape(ordered), width)


def _by_values(ordered: Floats, width: int) -> CodeGuess:
    if width < 4 or are_years(ordered):
        return CodeGuess(False)
    shape = Shape(ordered)
    if shape.is_ragged and shape.is_bell():
        return CodeGuess(False, doubtful=True)  # Such as each town's income, on all of its rows.
    if shape.is_ragged:
        reason = "its numbers have one length, and repeat while their neighbours don't occur"
    elif not shape.is_round and (
        width >= 6 if shape.is_clumped else width >= 9 and not shape.thins_out
    ):
        if width < 8 and shape.rows_a_value < 1.5:
            return CodeGuess(False)  # The registers of several meters come in runs too.
        reason = "its numbers are long, have one length, and are not spread as measurements are"
    else:
        return CodeGuess(False)
    return CodeGuess(True, reason, doubtful=True, by_values_alone=True)


def _by_name_and_values(sign: Sign, shape: Shape, width: int) -> CodeGuess:
    repeats, median = shape.rows_a_value >= 2, shape.ordered[len(shape.ordered) // 2]
    unordered = shape.is_ragged or not shape.thins_out
    if sign is Sign.KIND:
        is_code = repeats or (width >= 4 and unordered)
    elif sign is Sign.NUMBERED:  # But `item_num` may count items.
        is_code = unordered or median >= 100
    else:
        is_serial = len(shape.distinct) >= 20 and np.median(np.diff(shape.distinct)) == 1
        is_code = unordered and (repeats or is_serial or width >= 5 or median >= 1e7)
    if is_code:
        return CodeGuess(True, "its name and values say that it holds codes", doubtful=True)
    return CodeGuess(False, doubtful=sign is not Sign.HINT or (unordered and width >= 3))


def _usual_width(ordered: Floats) -> int:
    """The number of digits that nearly all have, or 0."""
    median = ordered[len(ordered) // 2]
    if median < 1:
        return 0
    width = len(f"{median:.0f}")
    first, last = np.searchsorted(ordered, [10.0 ** (width - 1), 10.0**width])
    return width if last - first >= 0.85 * len(ordered) else 0


def _counts_rows(name: str, ordered: Floats, sample: RoleSample) -> bool:
    """Whether the numbers are all different, and leave few out."""
    core = trimmed(ordered)
    count, span = len(core) / sample.share, core[-1] - core[0] + 1
    if names_a_counter(name):  # The rows may have been filtered since they were numbered.
        is_dense = core[0] >= 0 and (name.lower() != "index" or span <= 3 * count)
    elif count < 20:
        is_dense = span == count >= 5 and core[0] in (0, 1)
    else:
        is_dense = 0.95 * count <= span <= count / 0.9
    if not is_dense:
        return False
    # Both rows of a pair are in the sample only for a share of the pairs.
    copies = np.count_nonzero(core[1:] == core[:-1])
    return bool(copies <= WRONG_SHARE * len(core) * sample.share)


def follows(values: Floats, others: list[Floats]) -> bool:
    """Whether rows with higher values are higher, or lower, in one of the other columns."""
    for other in others:
        both = np.isfinite(values) & np.isfinite(other)
        distinct, places, counts = np.unique(values[both], return_inverse=True, return_counts=True)
        if len(distinct) < 5:
            continue
        ranks = _ranks(np.bincount(places, _ranks(other[both])) / counts)
        if np.ptp(ranks):
            correlation = abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1])
            if correlation > min(max(0.5, 3.5 / np.sqrt(len(ranks))), 0.99):
                return True
    return False


def _ranks(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (counts.cumsum() - counts / 2)[places]
    return ranks
