"""Kernels that turn summaries of peers into probabilities, and mix them."""

import math

import numpy as np

from aloof.methods.expected.growing import (
    ABOVE,
    BELOW,
    CENTRE,
    COUNT,
    MODE_CODES,
    MODE_COUNTS,
    MODES,
    Singles,
)
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel

# The lines that `pool` fills.
PEERS, MIDDLE, LOWER_SPREAD, UPPER_SPREAD, OTHER_SHARE, TOP_SHARE, OWN_SHARE = range(7)
POOLED_LINES = 7
# A node's entries are the same up to the last, which comes from its modes' codes and shares.
_CODES, _OWN_SHARES = OWN_SHARE, OWN_SHARE + MODES

STEP_IN_SPREADS = 0.4  # No spread is less than this much of the step between values.
_STUDENT_3, _STUDENT_7 = 0.367553, 0.384991  # the densities at 0, by degrees of freedom
_FIRM_SHARE = 1 / 8  # A smaller share counts for less, lest two like errors vouch for each other.
_OTHER_SIDE = 0.15  # how much of each side's spread is taken from the other side
_WILD_SIGMAS = 2.5  # the spread of a wild value's logarithm
_WILD_POSITIVE, _WILD_NEGATIVE, _WILD_NEARBY = 0.55, 0.15, 0.2
_NINES = 30.0
_ROUNDS = 16
_ITSELF = 1.0  # rows taken from each component at the end, so that none vouches for itself


@kernel
def locate(ordered: Floats, values: Floats, places: Integers) -> None:
    """`np.searchsorted`, without its unpredictable branches. A NaN gets 0."""
    for row in range(len(values)):
        places[row] = 0
    size = len(ordered) + 1
    while size > 1:
        half = size // 2
        for row in range(len(values)):
            places[row] += half * (ordered[np.uint32(places[row] + half - 1)] < values[row])
        size -= half


def node_table(summaries: Singles, itself: int) -> Singles:
    """What `pool` adds up for each node. `itself` is 1 if a summary counts the row that asks."""
    peers = np.maximum(summaries[:, [COUNT]] - itself, 0)
    counts, each = summaries[:, MODE_COUNTS:], (peers > 0) / np.maximum(peers, 1)
    shares, own_shares = (
        share * np.minimum(share / _FIRM_SHARE, 1)
        for share in (counts * each, np.maximum(counts - itself, 0) * each)
    )
    exchanged = _OTHER_SIDE * (summaries[:, ABOVE] - summaries[:, BELOW])
    table = np.empty((len(summaries), _OWN_SHARES + MODES), np.float32)
    table[:, PEERS], table[:, MIDDLE] = peers[:, 0], summaries[:, CENTRE]
    table[:, LOWER_SPREAD] = summaries[:, BELOW] + exchanged
    table[:, UPPER_SPREAD] = summaries[:, ABOVE] - exchanged
    table[:, OTHER_SHARE] = np.maximum(1 - shares.sum(axis=1), 0)
    table[:, TOP_SHARE] = shares[:, 0]  # for a row that has another value
    table[:, _CODES:_OWN_SHARES] = summaries[:, MODE_CODES:MODE_COUNTS]
    table[:, _OWN_SHARES:] = own_shares
    return table


@kernel
def pool(table: Singles, leaves: Integers, codes: Integers, pooled: Floats) -> None:
    """Average the nodes that each row reaches. Where they disagree, the spreads widen."""
    each = 1 / len(leaves)
    for row in range(len(codes)):
        peers = middle = squares = lower = upper = own = other = top = 0.0
        for tree in range(len(leaves)):
            node, code = table[np.uint32(leaves[tree, row])], np.float32(codes[row])
            centre = np.float64(node[MIDDLE])  # Its square must not be rounded.
            peers, middle, squares = peers + node[PEERS], middle + centre, squares + centre * centre
            lower, upper = lower + node[LOWER_SPREAD], upper + node[UPPER_SPREAD]
            other += node[OTHER_SHARE]
            top += node[_OWN_SHARES if node[_CODES] == code else TOP_SHARE]
            for mode in range(MODES):
                own += node[_OWN_SHARES + mode] * np.float32(node[_CODES + mode] == code)
        middle *= each
        disagreement = abs(squares * each - middle * middle)
        pooled[PEERS, row], pooled[MIDDLE, row] = peers * each, middle
        pooled[LOWER_SPREAD, row] = math.sqrt((lower * each) * (lower * each) + disagreement)
        pooled[UPPER_SPREAD, row] = math.sqrt((upper * each) * (upper * each) + disagreement)
        pooled[OTHER_SHARE, row], pooled[TOP_SHARE, row] = other * each, top * each
        pooled[OWN_SHARE, row] = own * each


@kernel
def skewed_student(
    values: Floats, steps: Floats, pooled: Floats, widenings: Floats, chances: Floats
) -> None:
    """The probability of each value's step, under Student's t with a spread for each side."""
    middles, lowers, uppers = pooled[MIDDLE], pooled[LOWER_SPREAD], pooled[UPPER_SPREAD]
    for line in range(len(widenings)):
        widening, out = widenings[line], chances[line]
        for row in range(len(values)):
            least, offset = STEP_IN_SPREADS * steps[row], values[row] - middles[row]
            lower, upper = widening * lowers[row], widening * uppers[row]
            lower, upper = (lower if lower > least else least), (upper if upper > least else least)
            spread = upper if offset > 0 else lower
            base = 7 * spread * spread / (7 * spread * spread + offset * offset)
            out[row] = 2 * _STUDENT_7 * steps[row] / (lower + upper) * (base * base) * (base * base)


@kernel
def kernel_density(
    values: Floats, centres: Floats, widths: Floats, shares: Floats, densities: Floats
) -> None:
    """A sum of Student's t densities, with 3 degrees of freedom, added to `densities`."""
    for place in range(len(centres)):
        centre, square = centres[place], 3 * widths[place] * widths[place]
        height = _STUDENT_3 * shares[place] / widths[place]
        for row in range(len(values)):
            base = square / (square + (values[row] - centre) * (values[row] - centre))
            densities[row] += height * base * base


@kernel
def wild_density(
    values: Floats, log_sizes: Floats, least: float, middle: float, reach: float, densities: Floats
) -> None:
    """An error of any magnitude, or one within some `reach` of the column's middle.

    A row of nines, as is typed for "unknown", is likelier than the values beside it.
    """
    for row in range(len(values)):
        base = 3 / (3 + log_sizes[row] * log_sizes[row] / (_WILD_SIGMAS * _WILD_SIGMAS))
        side = _WILD_NEGATIVE if values[row] < 0 else _WILD_POSITIVE
        anywhere = side * (_STUDENT_3 / _WILD_SIGMAS) * base * base / (abs(values[row]) + least)
        offset = values[row] - middle
        nearby = _WILD_NEARBY / math.pi * reach / (reach * reach + offset * offset)
        size = abs(values[row])
        is_nines = (size == 999) | (size == 9999) | (size == 99_999)
        densities[row] = (anywhere + nearby) * (_NINES if is_nines else 1.0)


@kernel
def mix(chances: Floats, weights: Floats, strata: Integers, mixed: Floats) -> None:
    """Add the components' chances to `mixed`, with the weights of each row's stratum."""
    for component in range(len(chances)):
        own, line = weights[component], chances[component]
        for row in range(len(mixed)):
            mixed[row] += own[np.uint32(strata[row])] * line[row]


def fit_weights(
    chances: Floats, as_errors: Floats, strata: Integers, stratum_count: int, prior: float
) -> Floats:
    """The components' weights in each stratum, by expectation maximisation.

    Errors are a further component, of fixed weight, so that they don't pass for a long tail.
    """
    weights = np.full((len(chances), stratum_count), 1 / len(chances))
    for stratum in np.flatnonzero(np.bincount(strata)):
        rows = np.flatnonzero(strata == stratum)
        relative, own = chances.take(rows, axis=1) / as_errors[rows], weights[:, stratum]
        for _ in range(_ROUNDS):
            counts = own * (relative @ (1 / (own @ relative + 1)))
            own = (counts + prior) / (counts + prior).sum()
        counts = np.maximum(counts - _ITSELF, 0) + prior
        weights[:, stratum] = counts / counts.sum()
    return weights
