"""The definitions, in plain NumPy and as slowly as they read. Nothing here comes from aloof."""

import numpy as np


def minkowski(left, right, order=2.0, weights=None, nominal=()):
    """All distances, summed from left to right; infinite where two rows share no column."""
    weights = np.ones(left.shape[1]) if weights is None else weights
    total, shared = np.zeros((2, len(left), len(right)))
    for column in np.flatnonzero(weights):
        term = np.abs(left[:, None, column] - right[None, :, column])
        present = ~np.isnan(term)
        term = np.where(present, term != 0 if column in nominal else term, 0) * weights[column]
        shared += present
        if order == np.inf:
            total = np.maximum(total, term)
        else:
            total += (
                term if order == 1 else term * term if order == 2 else np.float_power(term, order)
            )
    if order != np.inf:
        total = total * (np.count_nonzero(weights) / np.maximum(shared, 1))
        total = np.sqrt(total) if order == 2 else np.float_power(total, 1 / order)
    return np.where(shared > 0, total, np.inf)


def unit_rows(rows):
    total = np.zeros(len(rows))
    for column in rows.T:
        total += column * column
    return rows / np.sqrt(total)[:, None]


def cosine(left, right):
    total = np.zeros((len(left), len(right)))
    for one, other in zip(unit_rows(left).T, unit_rows(right).T, strict=True):
        total += np.square(one[:, None] - other[None, :])
    return total / 2


def gower(left, right, ranges, weights=None, nominal=(), asymmetric=()):
    weights = np.ones(left.shape[1]) if weights is None else weights
    total, shared = np.zeros((2, len(left), len(right)))
    for column, weight in enumerate(weights):
        one, other = left[:, None, column], right[None, :, column]
        comparable = ~np.isnan(one - other)
        if column in asymmetric:
            comparable &= (one != 0) | (other != 0)
        term = one != other if column in nominal else np.abs(one - other) / ranges[column]
        total += np.where(comparable, term * weight, 0)
        shared += comparable * weight
    return np.where(shared > 0, total / np.where(shared > 0, shared, 1), 1.0)


def same_rows(left, right):
    """Which rows are identical, a gap being equal to a gap."""
    one, other = left[:, None, :], right[None, :, :]
    return ((one == other) | (np.isnan(one) & np.isnan(other))).all(axis=2)


def among(rows, distance):
    """The distances within a table, in which identical rows are always at 0."""
    return np.where(same_rows(rows, rows), 0.0, distance(rows, rows))


def _without_self(distances):
    return np.where(np.eye(len(distances), dtype=bool), np.inf, distances)


def knn(distances, k, aggregate="kth", fitted=True):
    nearest = np.sort(_without_self(distances) if fitted else distances, axis=1)[:, :k]
    return nearest[:, -1] if aggregate == "kth" else nearest.mean(axis=1)


def k_distances(distances, rows, k):
    """Over distinct rows at a positive distance; the farthest if there are fewer than k."""
    is_first = same_rows(rows, rows).argmax(axis=1) == np.arange(len(rows))
    positive = [np.sort(row[(row > 0) & (row < np.inf)]) for row in distances[:, is_first]]
    return np.array([row[:k][-1] if len(row) else 0.0 for row in positive])


def neighbourhoods(distances, rows, k, fitted=True):
    """For each query, which other rows are within its k-distance."""
    others = _without_self(distances) if fitted else distances
    return others <= k_distances(distances, rows, k)[:, None]


def lof(distances, rows, k, new_distances=None):
    """Of the table's rows, or of new rows at `new_distances` from them."""
    k_distance = k_distances(distances, rows, k)

    def density(table, members):
        return members.sum(axis=1) / np.where(members, np.maximum(k_distance, table), 0).sum(axis=1)

    members = neighbourhoods(distances, rows, k)
    own = fitted = density(distances, members)
    if new_distances is not None:
        members = neighbourhoods(new_distances, rows, k, fitted=False)
        own = density(new_distances, members)
    return (members * fitted).sum(axis=1) / members.sum(axis=1) / own
