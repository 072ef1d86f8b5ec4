"""The distances of the `row` check, one pair at a time, as docs/internals/row-check.md has them."""

import numpy as np


def distances(point, references, order, weights=1.0, most=np.inf):
    differences = np.minimum(np.nan_to_num(np.abs(references - point)) * weights, most)
    return np.linalg.norm(differences, order, axis=1)


def mean_nearest(point, references, subsets, order, most):
    found = distances(point, references, order, most=most)
    nearest = sorted(found[subset::subsets].min() for subset in range(subsets))
    return np.mean(nearest[int(nearest[0] == 0) :] or [0])


def resolution(values):
    deviations = np.abs(values - np.quantile(values, 0.5, method="lower"))
    spread = np.quantile(deviations[deviations > 0], 0.85, method="lower")
    equal_pairs = (values[:, None] == values).sum() - len(values)
    return max(equal_pairs / len(values) ** 2, 1e-6) * spread


def isolations(sample, points, order, support):
    """For a sample in which no two distances tie, other than those of copies."""
    peers, width = np.unique(sample, axis=0), sample.shape[1]
    between = np.array([distances(peer, peers, order) for peer in peers])
    neighbours = np.argsort(between)[:, :21]
    own_radii = np.sort(between)[:, 1:21].mean(axis=1) / width ** (1 / order)
    radii = np.median(own_radii[neighbours], axis=1)
    usual = np.maximum(radii[:, None], [resolution(column) for column in sample.T])
    weights = 1 / (usual * width ** (1 / order))
    own = []
    for peer, its_weights in zip(peers, weights, strict=True):
        supporter = sample[np.argsort(distances(peer, sample, order))[support]]
        own.append(distances(peer, supporter[None], order, its_weights)[0])
    return [np.maximum(distances(point, peers, order, weights), own).min() for point in points]
