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
PEERS, MIDDLE, LOWER_SPREAD, UPPER_SPREAD, OWN_SHARE, OTHER_SHARE, TOP_SHARE = range(7)
POOLED_LINES = 7

STEP_IN_SPREADS = 0.4  # No spread is less than this much of the step between values.
STUDENT_3, _STUDENT_7 = 0.367553, 0.384991  # the densities at 0, by degrees of freedom
_FIRM_SHARE = 1 / 8  # A smaller share counts for less, lest two like errors vouch for each other.
_OTHER_SIDE = 0.15  # how much of each side's spread is taken from the other side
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


@kernel
def pool(
    summaries: Singles, leaves: Integers, codes: Integers, itself: int, pooled: Floats
) -> None:
    """Average the summaries that each row reaches. `itself` is 1 if they count the row too."""
    trees = len(leaves)
    for row in range(len(codes)):
        peers = middle = squares = below = above = own = listed = top = 0.0
        for tree in range(trees):
            leaf = np.uint32(leaves[tree, row])
            count, centre = summaries[leaf, COUNT] - itself, float(summaries[leaf, CENTRE])
            peers, middle, squares = peers + count, middle + centre, squares + centre * centre
            below, above = below + summaries[leaf, BELOW], above + summaries[leaf, ABOVE]
            each, largest = 1 / count if count > 0 else 0.0, 0.0
            for mode in range(MODES):
                is_own = summaries[leaf, MODE_CODES + mode] == codes[row]
                share = (summaries[leaf, MODE_COUNTS + mode] - itself * is_own) * each
                share *= share / _FIRM_SHARE if share < _FIRM_SHARE else 1.0
                own, listed = own + share * is_own, listed + share
                largest = share if share > largest else largest
            top += largest
        each = 1 / trees
        middle, exchanged = middle * each, _OTHER_SIDE * (above - below)
        disagreement = abs(squares * each - middle * middle)
        pooled[PEERS, row], pooled[MIDDLE, row] = peers * each, middle
        pooled[LOWER_SPREAD, row] = math.sqrt(((below + exchanged) * each) ** 2 + disagreement)
        pooled[UPPER_SPREAD, row] = math.sqrt(((above - exchanged) * each) ** 2 + disagreement)
        pooled[OWN_SHARE, row], pooled[TOP_SHARE, row] = own * each, top * each
        pooled[OTHER_SHARE, row] = 1 - listed * each if listed < trees else 0.0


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
        height = STUDENT_3 * shares[place] / widths[place]
        for row in range(len(values)):
            base = square / (square + (values[row] - centre) * (values[row] - centre))
            densities[row] += height * base * base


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
        relative, own = chances[:, rows] / as_errors[rows], weights[:, stratum]
        for _ in range(_ROUNDS):
            counts = own * (relative @ (1 / (own @ relative + 1)))
            own = (counts + prior) / (counts + prior).sum()
        counts = np.maximum(counts - _ITSELF, 0) + prior
        weights[:, stratum] = counts / counts.sum()
    return weights
