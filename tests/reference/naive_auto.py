"""The default detector, row by row as docs/methods/auto.md words it, for tables up to 512 rows."""

import numpy as np


def lower(values, share):
    values = np.sort(np.asarray(values, float))
    values = values[~np.isnan(values)]
    return values[int(share * (len(values) - 1))] if len(values) else np.nan


def place_column(values):
    deviations = values - lower(values, 0.5)
    for side in (-1, 1):
        tail = side * deviations > 0
        sizes = side * deviations[tail]
        if len(sizes) >= 20:
            depths = [(0.451, 0.770), (0.576, 0.890), (0.683, 0.954)]
            pairs = [(lower(sizes, inner), lower(sizes, outer)) for inner, outer in depths]
            bend = min(
                (outer / inner - 2 - 2 / len(sizes) ** 0.5) / inner for inner, outer in pairs
            )
            bend = min(bend, 1.5 / lower(sizes, 0.576))
            if bend > 0:
                deviations[tail] = side * np.log1p(bend * sizes) / bend
    sizes = np.abs(deviations[np.abs(deviations) > 0])
    unit = lower(sizes, 0.85) / (5 if len(sizes) == 1 else 1)
    return np.rint(np.clip(deviations / unit, -(2**40), 2**40) * 2**30) / 2**30


def place_levels(codes):
    common = [code for code in np.unique(codes) if (codes == code).sum() >= 5]
    levels = [common.index(code) if code in common else len(common) for code in codes]
    return np.where(np.isnan(codes), np.nan, levels)


def differences(point, others, nominal):
    gaps = np.abs(others - point)
    return np.where(nominal, np.minimum(gaps, 1), gaps)


def by_distance(point, others, nominal):
    """The comparable rows of `others`, nearest first, and their distances."""
    gaps = differences(point, others, nominal)
    shared = (~np.isnan(gaps)).sum(axis=1)
    distances = np.nansum(gaps, axis=1) * (len(point) / np.maximum(shared, 1))
    order = np.array([row for row in np.argsort(distances, kind="stable") if shared[row]], int)
    return order, distances[order]


def distinct(points):
    keys, copies = np.unique(np.nan_to_num(points, nan=1e300), axis=0, return_counts=True)
    return np.where(keys == 1e300, np.nan, keys), copies


def fill_gaps(points, nominal):
    filled, distinct_rows = points.copy(), distinct(points)[0]
    for row, column in zip(*np.nonzero(np.isnan(points)), strict=True):
        order, _ = by_distance(points[row], distinct_rows, nominal)
        choices = (
            lower(distinct_rows[order[:11], column], 0.5),
            lower(distinct_rows[:, column], 0.5),
            0,
        )
        filled[row, column] = next(value for value in choices if not np.isnan(value))
    return filled


def mean_distances(points, core, nominal, one_in, usual_cells):
    means = []
    for point in points:
        distances = by_distance(point, core, nominal)[1]
        nearest = distances[int(distances[0] == 0) :][: max(len(core) // one_in, 2)]
        share = min((~np.isnan(point)).sum(), usual_cells) / len(point)
        means.append(nearest.mean() * share if len(nearest) else 0)
    return np.array(means)


def remoteness(points, peers, nominal, usual_cells):
    core = peers
    for one_in in (10, 32):
        distances = mean_distances(peers, core, nominal, one_in, usual_cells)
        core = peers[distances <= lower(distances, 0.7)]
    distances = mean_distances(points, core, nominal, 32, usual_cells)
    allowances = np.ones(len(points))
    for levels in np.nan_to_num(points[:, nominal], nan=-1).T:
        for level in np.unique(levels):
            if (members := levels == level).sum() >= 5:
                allowance = (1 + lower(distances[members], 0.5)) / (1 + lower(distances, 0.5))
                allowances[members] = np.maximum(allowances[members], allowance)
    return (1 + distances) / allowances


def local_signs(points, peers, observed, nominal):
    steps = [np.diff(np.unique(column[~np.isnan(column)])) for column in points.T]
    two_valued = np.array([len(step) < 2 for step in steps])
    floors = np.array([min(lower(step, 0.5), 1) / 2 for step in steps])
    two_valued_floor = min(0.2 + 0.02 * (two_valued & ~nominal).sum(), 1)
    floors = np.where(nominal, 0.15, np.where(two_valued, two_valued_floor, floors))
    numbers, count = ~(nominal | two_valued), min(20, max(len(peers) // 4, 2))
    distinct_rows, copies = distinct(peers)

    def compare(point):
        order, distances = by_distance(point, distinct_rows, nominal)
        own_copies = copies[order[0]] - 1 if distances[0] == 0 else 0
        neighbours = order[int(distances[0] == 0) :][:count]
        cells = differences(point, distinct_rows[neighbours], nominal).mean(axis=0)
        cells = np.maximum(np.where(numbers, cells, cells * np.minimum(cells, 1)), floors)
        return neighbours, cells, max(1 - own_copies / count, 0)

    theirs = np.array([compare(distinct_row)[1] for distinct_row in distinct_rows])
    seen, firsts = np.unique(np.c_[peers, observed], axis=0, return_index=True)
    seen_cells = np.array([compare(peers[row])[1] for row in firsts])
    seen_cells[~observed[firsts]] = np.nan
    seen_kinds = np.where(nominal, seen[:, : len(nominal)], np.sign(seen[:, : len(nominal)]))

    def usual(column, kind):
        cells = seen_cells[seen_kinds[:, column] == kind, column]
        own = lower(cells, 0.9) / 1.5 if (~np.isnan(cells)).sum() >= 5 else 1
        at_median = kind == 0 and not nominal[column]
        return max(own, min(usual(column, -1), usual(column, 1))) if at_median else own

    def geometric_mean(values):
        return np.exp(np.log(values).mean(axis=0))

    signs = []
    for point in points:
        neighbours, cells, novelty = compare(point)
        kinds = np.where(nominal, point, np.sign(point))
        floor = [usual(column, kind) for column, kind in enumerate(kinds)]
        worst = np.nanmax(cells / np.maximum(geometric_mean(theirs[neighbours]), floor))
        isolation = 0
        if numbers.sum() > 1 and not np.isnan(cells[numbers]).all():
            spreads = theirs[neighbours][:, numbers].mean(axis=1)
            isolation = np.nanmean(cells[numbers]) / geometric_mean(spreads)
        signs.append([novelty * isolation, novelty * worst])
    return np.array(signs)


def auto(rows, nominal):
    """No column may be constant, and no row empty."""
    placers = [place_levels if is_nominal else place_column for is_nominal in nominal]
    points = np.column_stack([place(values) for place, values in zip(placers, rows.T, strict=True)])
    filled = (~np.isnan(points)).sum(axis=1)
    usual_cells = lower(filled, 0.5)
    drawn = points[2 * filled >= usual_cells]
    peers = fill_gaps(drawn, nominal)
    signs = np.c_[
        remoteness(points, peers, nominal, usual_cells),
        local_signs(points, peers, ~np.isnan(drawn), nominal),
    ]
    count = len(rows)
    middle = (count - 1) // 2
    high = max(min(int(0.9 * (count - 1)), count - 4), middle)
    ordered = np.sort(np.c_[signs, np.nansum(np.abs(points[:, ~nominal]), axis=1)], axis=0)
    ways = ordered[high] - ordered[middle]
    margins = [max(3 * ways[0], 1.75 * ways[3], 2), max(3 * ways[1], 1.3), max(3.5 * ways[2], 2.75)]
    evidence = (signs - ordered[middle, :3]) / margins / (1 + 8 / count)
    local = evidence[:, 1:].max(axis=1)
    return np.maximum(evidence[:, 0], np.where(local > 1, 1 + (local - 1) / 4, 2 * local - 1))
