"""Density peaks from a full table of distances, step by step. Nothing here comes from aloof."""

import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np


def merge(rows):
    """Distinct rows in lexicographic order with gaps last, each row's place, and their copies."""
    keys = np.where(np.isnan(rows), np.inf, rows) + 0.0
    _, first, inverse, copies = np.unique(
        keys, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    return rows[first], inverse.ravel(), copies


def reached(start, passable):
    """Which rows a walk from `start` can get to."""
    seen = frontier = np.arange(len(passable)) == start
    while frontier.any():
        frontier = passable[frontier].any(axis=0) & ~seen
        seen = seen | frontier
    return seen


def tenth(distances):
    finite = np.sort(distances[distances < np.inf])
    return finite[:10][-1] if len(finite) else 0.0


def peaks(
    rows,
    distance,
    fraction=0.02,
    cutoff=None,
    sigmas=3,
    n_clusters=None,
    min_cluster_size=None,
    density="count",
):
    """Needs two distinct rows, and that any two rows share a column."""
    points, inverse, copies = merge(rows)
    count = len(points)
    table = distance(points, points)
    np.fill_diagonal(table, 0)
    others = np.where(np.eye(count, dtype=bool), np.inf, table)
    smallest = min_cluster_size or max(12, math.ceil(math.sqrt(len(rows))))

    if cutoff is None:
        pairs = np.sort(table[np.triu(table > 0)])
        cutoff = pairs[math.ceil(Fraction(str(fraction)) * len(pairs)) - 1]
    if density == "count":
        rho = ((table <= cutoff) @ copies - 1).astype(float)
    else:
        terms = np.exp(-np.square(np.minimum(others, 4 * cutoff) / cutoff)) * (others <= 3 * cutoff)
        rho = np.array(
            [
                math.fsum([*np.repeat(row, copies), own - 1])
                for row, own in zip(terms, copies, strict=True)
            ]
        )

    reach = np.array([tenth(row) for row in others])
    order = sorted(range(count), key=lambda i: (-rho[i], -copies[i] if count == 2 else reach[i], i))
    top, parent, delta = order[0], {}, table.max(axis=1)
    for place, row in enumerate(order[1:], 1):
        parent[row] = order[int(np.argmin(table[row, order[:place]]))]
        delta[row] = table[row, parent[row]]
    linked = others <= reach[:, None]
    linked |= linked.T

    if n_clusters:
        centres = set(sorted(order, key=lambda i: -rho[i] * delta[i])[:n_clusters])
    else:
        centres, size = {top}, copies.copy()
        for place in range(count - 1, 0, -1):
            row = order[place]
            if (
                size[row] >= smallest
                and delta[row] > cutoff
                and not reached(row, linked & (10 * rho >= 9 * rho[row]))[order[:place]].any()
            ):
                centres.add(row)
            else:
                size[parent[row]] += size[row]
    cluster = np.empty(count, int)
    for row in order:
        cluster[row] = row if row in centres else cluster[parent[row]]
    inside = cluster == top
    dissolved = not n_clusters and len(centres) > 1 and copies[inside].sum() < smallest
    if dissolved:
        outward = np.where(inside, np.inf, table)
        cluster[inside] = cluster[outward[inside].argmin(axis=1)]
        delta[top] = outward[top].min()
        centres.remove(top)

    limit, exempt = np.zeros(count), np.zeros(count, bool)
    for centre in centres:
        members = cluster == centre
        values = delta[members & (np.arange(count) != centre) & (delta > 0)]
        if members.sum() < 12:
            exempt |= members & (copies >= smallest)
        if len(values):
            values = values[values <= 20 * np.median(values)]
            if members.sum() < 12:
                values = np.r_[values, np.zeros((copies[members] - 1).sum())]
            limit[members] = (values.mean() + sigmas * values.std()) * (1 + 1e-9)

    for row, above in parent.items():
        linked[row, above] = linked[above, row] = True
    lengths = np.where(linked, table, np.inf)
    hop = np.where(np.isin(np.arange(count), list(centres)), 0, np.inf)
    while (shorter := np.maximum(lengths, hop).min(axis=1).clip(max=hop)).tolist() != hop.tolist():
        hop = shorter
    scores = np.where(exempt, 0, hop / np.where(limit > 0, limit, np.inf))
    for row in np.flatnonzero((scores > 1) & (scores <= 3)):
        if copies[reached(row, lengths <= limit[row])].sum() >= 12:
            scores[row] = 1

    numbers = {centre: n for n, centre in enumerate(i for i in order if i in centres)}

    def score_new(row):
        away = distance(row[None], points)[0]
        own_limit = limit[away.argmin()] or cutoff
        score = np.maximum(away, hop)[away <= tenth(away)].min() / own_limit
        is_normal = ((away <= own_limit) & (scores <= 1)).any()
        return min(score, 1) if is_normal else score, numbers[cluster[away.argmin()]]

    return SimpleNamespace(
        cutoff=cutoff,
        rho=rho[inverse],
        delta=delta[inverse],
        clusters=np.array([numbers[centre] for centre in cluster])[inverse],
        scores=scores[inverse],
        dissolved=dissolved,
        score_new=score_new,
    )
