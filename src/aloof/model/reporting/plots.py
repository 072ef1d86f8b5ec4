"""The numbers behind the scatter plot, the histogram and the method's own picture."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from aloof.methods.pictures import PICTURES, Fitted
from aloof.model.prepare import name_group
from aloof.model.reporting.rows import RowRequest, Seen, finding_numbers, look_at
from aloof.model.run import Run
from aloof.report import data
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.sampling import sample_positions
from aloof.table import Column

_FLAGGED_SHARE = 6  # Further flagged rows get one dot in so many, however rare they are.
_MOST_GROUPS, _MOST_CATEGORIES, _TICKS = 20, 20, 5
_BARS = 60
_LARGEST = 1e300  # so that differences of scores stay finite
_SECONDS_OF_A_DAY = 86_400


def rows_to_draw(run: Run, listed: Integers, most: int, among: Integers | None = None) -> Integers:
    """The listed rows, and then a sample of the others."""
    flagged = run.findings.of_rows[0]
    if among is None:
        sample = _some(run.row_count, most)
    else:
        listed, flagged = listed[np.isin(listed, among)], flagged[np.isin(flagged, among)]
        sample = among[_some(len(among), most)]
    sample = np.append(sample, flagged[_some(len(flagged), most // _FLAGGED_SHARE)])
    return np.append(listed, np.setdiff1d(sample, listed))


def _some(total: int, most: int) -> Integers:
    return sample_positions(total, most) if total and most else np.empty(0, np.int64)


def dots_of(
    run: Run, request: RowRequest, seen: Seen, listed: Mapping[int, data.ListedRow], out_of: int
) -> data.Dots:
    numbers = np.array(finding_numbers(run, seen.rows), np.int64)
    return data.Dots(
        numbers=seen.rows + 1,
        scores=seen.scores,
        is_flagged=numbers > 0,
        is_known=np.append(False, run.is_known)[numbers],
        variables=[
            _variable(run.table.column(name), values)
            for name, values in zip(request.axes, seen.values.T, strict=True)
        ],
        groups=_groups(request, seen, listed) if request.groups else None,
        listed=listed,
        out_of=out_of,
    )


def _variable(column: Column, values: Floats) -> data.Variable:
    values = np.where(np.isfinite(values), values, np.nan)
    if column.kind == "date":
        return data.Variable(column.name, values * _SECONDS_OF_A_DAY, "date")
    if column.kind == "number" and not column.levels:
        return data.Variable(
            column.name, values, "category" if column.role == "binary" else "number"
        )
    ticks = np.unique(values[~np.isnan(values)])
    ticks = ticks[:: -(-len(ticks) // (_MOST_CATEGORIES if column.levels else _TICKS)) or 1]
    kind = {"duration": "number", "time": "time"}.get(column.kind, "category")
    return data.Variable(column.name, values, kind, {t: column.show(t) for t in ticks.tolist()})


def _groups(request: RowRequest, seen: Seen, listed: Mapping[int, data.ListedRow]) -> data.Variable:
    """Numbered from 0, those with the most listed rows first. The rest share the last number."""
    with_rows = {number for number, row in listed.items() if row.finding}
    pairs = zip((seen.rows + 1).tolist(), seen.groups, strict=True)
    counts = Counter(group for number, group in pairs if number in with_rows)
    names = [name for name, _ in counts.most_common()]
    if request.private.isdisjoint(request.groups):
        names += [name for name, _ in Counter(seen.groups).most_common() if name not in counts]
    numbers = {name: number for number, name in enumerate(names[:_MOST_GROUPS])}
    values = np.array([numbers.get(name, len(numbers)) for name in seen.groups], float)
    ticks = {float(number): name or "" for name, number in numbers.items()}
    return data.Variable(" / ".join(request.groups), values, "category", ticks)


def method_picture(
    run: Run, request: RowRequest, listed: Mapping[int, data.ListedRow], most: int
) -> data.PictureData | None:
    """Of the group of the oddest row. It needs the table in memory."""
    name, explainer = run.model.method.picture, run.scored.explainer(run.view)
    if name is None or explainer is None or not listed:
        return None
    (key,) = explainer.group_keys(np.array([next(iter(listed)) - 1]))
    assert key is not None
    members, detector = explainer.prepared.groups[key], run.model.detectors[key]
    if detector.is_sample:
        return None
    fitted, picture = Fitted(detector.method, detector.index, detector.fit), PICTURES[name]
    rows = rows_to_draw(run, request.listed, most, among=members)
    if run.is_fitted:
        rows = np.append(rows, np.setdiff1d(members[picture.landmarks(fitted)], rows))
    request = replace(request, listed=rows[:0], compared=rows[:0], groups=())
    seen = look_at(run, request, rows)
    own = np.searchsorted(members, seen.rows) if run.is_fitted else None
    if (values := picture.values(fitted, explainer.prepared.rows[seen.rows], own)) is None:
        return None
    first = next(iter(listed.values()))
    is_named = key and (first.finding or request.private.isdisjoint(run.model.selection.split_by))
    return data.PictureData(
        name=name,
        group=name_group(key) if is_named else "one group" if key else None,
        dots=dots_of(run, request, seen, listed, out_of=len(members)),
        values=values,
        columns=run.model.selection.names,
    )


def histogram_of(run: Run) -> data.Histogram:
    ranking, threshold = run.scored.ranking, run.threshold
    lowest = highest = 0.0
    if len(ranking):
        lows, highs = zip(*ranking.over_chunks(_extent), strict=True)
        lowest, highest = max(min(lows), -_LARGEST), min(max(highs), _LARGEST)
        lowest, highest = min(lowest, _LARGEST), max(highest, -_LARGEST)
    cut = threshold if abs(threshold) < _LARGEST else None
    edge = (highest if threshold > 0 else lowest) if cut is None else cut
    # A wild score would leave room for one bar of all the others.
    end = min(highest, edge + 4 * (edge - lowest)) if edge > lowest else highest
    width = (max(end, edge) - min(lowest, edge)) / _BARS or 1.0
    first = min(int(np.ceil((lowest - edge) / width)), 0)
    counts = np.zeros(_BARS + 3, np.int64)
    for part in ranking.over_chunks(_count_bars, threshold, (lowest, end), edge, width, first):
        counts[: len(part)] += part
    return data.Histogram(
        np.trim_zeros(counts, "b"), first, edge, width, cut, highest, end < highest
    )


def _extent(scores: Floats) -> tuple[float, float]:
    return np.fmin.reduce(scores, initial=np.inf), np.fmax.reduce(scores, initial=-np.inf)


def _count_bars(
    scores: Floats,
    threshold: float,
    extent: tuple[float, float],
    edge: float,
    width: float,
    first: int,
) -> Integers:
    bars = scores[~np.isnan(scores)]  # In place from here: new arrays would take most of the time.
    flagged = np.flatnonzero(bars > threshold)
    bars.clip(*extent, out=bars)
    bars -= edge
    bars /= width
    np.ceil(bars, out=bars)
    higher = np.maximum(bars[flagged], 1)
    np.minimum(bars, 0, out=bars)
    bars[flagged] = higher
    bars -= first
    return np.bincount(bars.astype(np.int64))
