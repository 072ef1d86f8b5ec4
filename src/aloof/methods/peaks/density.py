"""The cutoff distance of density peaks, and the density that it defines."""

import math

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.engine.distance.exact import distance_table
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.sampling import sample_of
from aloof.stats.thresholds import count_of_share

_MOST_EXACT_ROWS = 4096  # Beyond this, the cutoff is that of a sample, of at least half as many.
_PILOT_ROWS = 192


def densities(index: Index, cutoff: float, density: str) -> Floats:
    """The rho of each distinct row."""
    if density == "gaussian":
        return index.kernel_sums(cutoff)
    return (index.count_within(cutoff) - 1).astype(np.float64)


def choose_cutoff(index: Index, fraction: float) -> float:
    """The distance within which `fraction` of the pairs of distinct rows lie; 0 if none differ."""
    count = len(index.distinct_rows)
    if count > _MOST_EXACT_ROWS:
        count = min(max(count // 8, _MOST_EXACT_ROWS // 2), _MOST_EXACT_ROWS)
    sample = index if count == len(index.rows) else index.subset(_some_distinct_rows(index, count))
    pairs = count * (count - 1) // 2
    if np.isnan(sample.distinct_rows).any():  # Rows that share no column are no pair.
        pairs = (int(sample.count_within(math.inf).sum()) - count) // 2

    for radius in _growing_radii(sample, fraction):
        distances = _pair_distances(sample, radius)
        zeros = len(distances) - int(np.count_nonzero(distances))
        place = zeros + count_of_share(fraction, pairs - zeros) - 1
        if zeros < len(distances) > place:
            return float(np.partition(distances, place)[place])
    return 0.0


def _some_distinct_rows(index: Index, most: int) -> Integers:
    """Distinct rows are sorted by value, so the choice depends on neither row order nor units."""
    count = len(index.distinct_rows)
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False, shuffle=False))


def _growing_radii(index: Index, fraction: float) -> list[float]:
    """Guesses, from a few rows, at a radius that holds a little more than `fraction` of pairs."""
    pilot = sample_of(index.distinct_rows, min(len(index.distinct_rows) // 12 + 24, _PILOT_ROWS))
    distances = distance_table(index.exact, pilot, pilot)[np.tri(len(pilot), k=-1, dtype=bool)]
    distances = np.sort(distances[(distances > 0) & (distances < math.inf)])
    first = int(1.25 * fraction * len(distances)) + 10
    places = first * 2 ** np.arange(16)
    return [*dict.fromkeys(distances[places[places < len(distances)]].tolist()), math.inf]


def _pair_distances(index: Index, radius: float) -> Floats:
    found = []

    def keep_each_pair_once(batch: Neighbourhoods) -> None:
        queries = np.repeat(batch.queries, np.diff(batch.offsets))
        found.append(batch.distances[batch.neighbours < queries])

    index.within(radius).visit(keep_each_pair_once)
    return np.concatenate(found)
