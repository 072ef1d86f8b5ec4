"""Angle-based factors, pair by pair. Nothing here comes from aloof."""

from decimal import Decimal, localcontext
from itertools import combinations

import numpy as np

from reference import naive


def factor(row, neighbours, kind):
    vectors = neighbours - row
    lengths = np.sqrt(np.square(vectors).sum(axis=1))[:, None]
    vectors = vectors / lengths / (lengths if kind == "weighted" else 1)
    one, other = (vectors[side] for side in np.triu_indices(len(vectors), 1))
    if kind == "angle":  # Unlike the arc cosine, this holds for parallel vectors too.
        apart, together = np.linalg.norm(one - other, axis=1), np.linalg.norm(one + other, axis=1)
        return np.var(2 * np.arctan2(apart, together))
    return np.var((one * other).sum(axis=1))


def precise_factor(row, neighbours, kind):
    """In 60 digits, for the rows on which float64 itself would be no reference."""
    with localcontext(prec=60):
        vectors = []
        for neighbour in neighbours:
            vector = np.array(
                [Decimal(b) - Decimal(a) for a, b in zip(row, neighbour, strict=True)]
            )
            square = vector @ vector
            vectors.append(vector / (square if kind == "weighted" else square.sqrt()))
        values = np.array([one @ other for one, other in combinations(vectors, 2)])
        return float(((values - values.mean()) ** 2).mean())


def factors(rows, k, kind="weighted", queries=None, order=2.0):
    """Over the k nearest distinct rows, or all for None. Ties go to the earlier in value."""
    points, found = np.unique(rows, axis=0), []
    queries = rows if queries is None else queries
    for query, away in zip(queries, naive.minkowski(queries, points, order), strict=True):
        nearest = [place for place in np.argsort(away, kind="stable") if away[place] > 0]
        found.append(factor(query, points[nearest[:k]], kind))
    return np.array(found)


def gap_rule(scores, gap, most):
    falling = sorted(scores, reverse=True)
    counts = [
        i for i in range(1, min(most, len(scores) - 1) + 1) if falling[i - 1] - falling[i] >= gap
    ]
    return scores >= falling[max(counts) - 1] if counts else np.zeros(len(scores), bool)
