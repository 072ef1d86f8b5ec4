"""LOF's variants and the statistical, deviation and spatial methods, as slowly as they read.

Nothing here comes from aloof. Every function works on rows, and knows nothing of merged copies.
The neighbour methods score the table's rows, or new rows at the distances `new` from them.
"""

from itertools import combinations

import numpy as np
from scipy import special, stats

from reference.naive import k_distances, neighbourhoods


def _queries(distances, rows, k, new):
    table = distances if new is None else new
    return table, neighbourhoods(table, rows, k, fitted=new is None)


def _over_neighbours_mean(value_of, distances, rows, k, new):
    fitted = value_of(*_queries(distances, rows, k, None))
    table, members = _queries(distances, rows, k, new)
    return value_of(table, members) / ((members * fitted).sum(axis=1) / members.sum(axis=1))


def cof(distances, rows, k, new=None):
    by_value = np.lexsort(rows.T[::-1])

    def average_chaining_distance(from_query, members):
        waiting = by_value[members[by_value]]  # so that the first of a tie is the earliest
        gaps, links = from_query[waiting], []
        while len(waiting):
            nearest = gaps.argmin()
            links.append(gaps[nearest])
            gaps = np.delete(np.minimum(gaps, distances[waiting[nearest], waiting]), nearest)
            waiting = np.delete(waiting, nearest)
        r = len(links) + 1
        return sum(2 * (r - i) / (r * (r - 1)) * link for i, link in enumerate(links, start=1))

    def chaining(table, members):
        return np.array(list(map(average_chaining_distance, table, members)))

    return _over_neighbours_mean(chaining, distances, rows, k, new)


def loop(distances, rows, k, new=None, extent=3):
    def pdist(table, members):
        return extent * np.sqrt(np.where(members, table**2, 0).sum(axis=1) / members.sum(axis=1))

    fitted, plof = (_over_neighbours_mean(pdist, distances, rows, k, d) - 1 for d in (None, new))
    return np.maximum(0, special.erf(plof / (extent * np.sqrt(np.mean(fitted**2)) * np.sqrt(2))))


def inflo(distances, rows, k, new=None):
    radii = k_distances(distances, rows, k)
    table, members = _queries(distances, rows, k, new)
    space = members | (members.T if new is None else new <= radii)
    return (space / radii).sum(axis=1) / space.sum(axis=1) * k_distances(table, rows, k)


def ldof(distances, rows, k, new=None):
    def factor(from_query, members):
        among = distances[np.ix_(members, members)][~np.eye(members.sum(), dtype=bool)]
        return from_query[members].mean() / among[np.isfinite(among)].mean()

    return np.array(list(map(factor, *_queries(distances, rows, k, new))))


def esd(values, steps, alpha=0.05):
    """Which values Rosner's test rejects."""
    left, removed, count = list(np.argsort(values)), [], 0
    for i in range(1, steps + 1):
        n, sample = len(values), values[left] - np.median(values[left])
        if np.ptp(sample) == 0:
            break
        deviates = np.abs(sample - sample.mean()) / sample.std(ddof=1)
        removed.append(left.pop(deviates.argmax()))
        t = stats.t.ppf(1 - alpha / (2 * (n - i + 1)), n - i - 1)
        critical = (n - i) * t / np.sqrt((n - i - 1 + t**2) * (n - i + 1))
        if deviates.max() > critical and values[removed[-1]] not in values[left]:
            count = i
    return np.isin(np.arange(len(values)), removed[:count])


def mahalanobis(rows):
    """Under the reweighted minimum covariance determinant, found by trying every half."""
    count, columns = rows.shape

    def squares(members, share):
        consistency = share / stats.chi2.cdf(stats.chi2.ppf(share, columns), columns + 2)
        centred, covariance = rows - members.mean(axis=0), np.cov(members.T, ddof=0) * consistency
        return (centred * np.linalg.solve(covariance, centred.T).T).sum(axis=1)

    size = int(np.ceil((count + columns + 1) / 2))
    halves = (rows[list(half)] for half in combinations(range(count), size))
    raw = squares(min(halves, key=lambda half: np.linalg.det(np.cov(half.T))), size / count)
    return np.sqrt(squares(rows[raw < stats.chi2.ppf(0.975, columns)], 0.975))


def smoothing_factor(rows, removed):
    rest = np.delete(rows, removed, axis=0)
    return len(rest) * (rows.var(axis=0).sum() - rest.var(axis=0).sum())


def deviation(rows, most, alpha=0.001):
    """The scores and the threshold."""

    def heads(centre):
        """The sets of up to `most` rows farthest from a centre, with copies kept together."""
        squares = np.square(rows - centre).sum(axis=1)
        order = np.lexsort((*rows.T[::-1], -squares))
        sizes = (n for n in range(1, most + 1) if (rows[order[n - 1]] != rows[order[n]]).any())
        return [order[:size] for size in sizes]

    median = np.median(rows, axis=0)
    core = np.delete(rows, [[], *heads(median)][-1], axis=0)
    variances, n = np.linalg.eigvalsh(np.atleast_2d(np.cov(core.T))), len(core)
    degrees = variances.sum() ** 2 / np.square(variances).sum()
    limit = stats.f.isf(alpha, degrees, degrees * (n - 1)) * (n + 1) / (n - 1)

    def deviates(removed):
        rest = np.delete(rows, removed, axis=0)
        return np.square(rows[removed[-1]] - rest.mean(axis=0)).sum() > limit * rest.var(0).sum()

    def best(sets):
        return max([[], *filter(deviates, sets)], key=lambda found: smoothing_factor(rows, found))

    tried = heads(median) + heads(rows.mean(axis=0))
    tried += heads(np.delete(rows, best(tried), axis=0).mean(axis=0))
    rest = np.delete(rows, best(tried), axis=0)
    at_limit = rest.mean(axis=0) + np.eye(rows.shape[1])[0] * np.sqrt(limit * rest.var(0).sum())
    *scores, threshold = (smoothing_factor(np.r_[rest, [row]], [-1]) for row in (*rows, at_limit))
    return np.array(scores), threshold


def great_circles(left, right):
    """Haversine distances between rows of longitude and latitude, on a sphere of radius 1."""
    (east, north), (other_east, other_north) = np.radians(left).T[..., None], np.radians(right).T
    along = np.cos(north) * np.cos(other_north) * np.sin((east - other_east) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(np.sin((north - other_north) / 2) ** 2 + along))


def spatial(values, members, aggregate=np.mean, new_values=None, new_members=None):
    """`members[i]` says which rows are the neighbours of row i."""

    def differences(own, members):
        return own - np.array([aggregate(values[row], axis=0) for row in members])

    fitted = differences(values, members)
    asked = fitted if new_values is None else differences(new_values, new_members)
    centred, covariance = asked - fitted.mean(axis=0), np.atleast_2d(np.cov(fitted.T, ddof=0))
    return np.sqrt((centred * np.linalg.solve(covariance, centred.T).T).sum(axis=1))
