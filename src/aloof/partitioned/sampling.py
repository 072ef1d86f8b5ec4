"""Rows at given positions in the order of their values, as an `Index` has them."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.distinct import bisect_rows, merge_copies
from aloof.partitioned.backends import Backend, Each, Inbox, Outbox
from aloof.partitioned.pages import Pages, add_counts, by_page
from aloof.partitioned.parts import Job, Parts, plan_parts
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.simd import element
from aloof.runtime.threads import Workers

_MOST_BUCKETS = 2**20
_FEW_ROWS = 2**18  # The caller sorts these sooner than tasks could.


class _Buckets(NamedTuple):
    """Equal steps of the first column that sorts. A row in a later bucket is a later row."""

    column: int
    low: float
    per_unit: float
    last: int  # The gaps go here.

    @classmethod
    def of(cls, pages: Pages, metric: Metric, count: int) -> "_Buckets":
        column = int((metric.weights != 0).argmax())
        values = metric.place(pages.small_sample)[:, column]
        values = np.sort(np.nan_to_num(values))
        low, high = values[len(values) // 500], values[-1 - len(values) // 500]
        with np.errstate(all="ignore"):
            per_unit = np.nan_to_num(count / 1.4 / (high - low), posinf=0.0)
            return cls(column, float(np.nan_to_num(low - (high - low) / 5)), float(per_unit), count)


class _Choice(NamedTuple):
    """The rows in some buckets. By default, all."""

    metric: Metric
    buckets: _Buckets = _Buckets(0, 0.0, 0.0, 0)
    wanted_bits: np.ndarray = np.packbits([True])


class _Ranges(NamedTuple):
    """Routes rows by their lexicographic order."""

    splitters: Floats

    @property
    def part_count(self) -> int:
        return len(self.splitters) + 1

    def parts_of(self, rows: Floats) -> Integers:
        found = bisect_rows(np.array(self.splitters), rows, Workers(1))
        return np.where(found < 0, ~found, found).astype(np.int32)


def draw_by_value(pages: Pages, metric: Metric, positions: Integers) -> Floats:
    """The placed rows at these few ascending positions.

    Only few rows need to be sorted: a histogram of the first column tells which can be wanted.
    """
    choice, kept = _Choice(metric), len(pages)
    if 4 * len(positions) < len(pages):
        buckets = _Buckets.of(pages, metric, min(int(pages.sizes.max()), _MOST_BUCKETS))
        counts = pages.total("Drawing a sample", _count, add_counts, metric, buckets)
        ends, is_wanted = np.cumsum(counts), np.zeros(len(counts), bool)
        found = np.searchsorted(ends, positions, "right")
        is_wanted[found] = True
        kept_ends = np.cumsum(counts[found] * (np.diff(found, prepend=-1) > 0))
        choice, kept = _Choice(metric, buckets, np.packbits(is_wanted)), kept_ends[-1]
        positions = positions - ends[found] + kept_ends
    starts = Each(pages.starts)
    if kept <= min(_sorting_job(pages.backend, pages.width + 1).capacity, _FEW_ROWS):
        keyed = np.concatenate([*pages.map("Drawing a sample", _keep, choice, starts)])
        keyed = merge_copies(keyed, Workers(1)).distinct_rows[positions]
    else:
        keyed = np.concatenate(
            _sort(pages.remade("Drawing a sample", _keep, choice, starts), positions, _pick)
        )
    return keyed[:, :-1].copy()


def thin_by_value(pages: Pages, metric: Metric, step: int) -> Pages:
    """Every `step`-th row in the order of the values."""
    keyed = pages.remade("Choosing rows", _keep, _Choice(metric), Each(pages.starts))
    requests = pages.backend.shuffle()
    _sort(keyed, range(0, len(pages), step), _request, requests.out, pages.starts)
    return pages.remade("Choosing rows", _serve, requests)


def _sorting_job(backend: Backend, width: int) -> Job:
    return Job.on(backend, Metric.minkowski(width), SearchSettings(), 0)


def _sort(
    keyed: Pages, positions: Integers | range, task: Callable[..., Any], *given: Any
) -> list[Any]:
    """Split distinct rows into ranges, and give each range's task the positions within it."""
    job = _sorting_job(keyed.backend, keyed.width)
    sample, most = plan_parts(keyed, job)
    splitters = merge_copies(sample, job.workers).distinct_rows[most::most].copy()
    parts = Parts.split(keyed, _Ranges(splitters), job)
    starts = (np.cumsum(parts.sizes) - parts.sizes).tolist()
    edges = pairwise([*(bisect_left(positions, start) for start in starts), len(positions)])
    wanted = [_moved(positions[a:b], -start) for (a, b), start in zip(edges, starts, strict=True)]
    return parts.run("Sorting", task, parts.pieces, Each(wanted), job.workers, *given)


def _moved(positions: Integers | range, shift: int) -> Any:
    if isinstance(positions, range):
        return range(positions.start + shift, positions.stop + shift, positions.step)
    return positions + shift


def _bucketed(rows: Floats, metric: Metric, buckets: _Buckets) -> tuple[Floats, Integers]:
    """The placed rows and their buckets."""
    rows = np.ascontiguousarray(metric.place(rows))
    found = np.empty(len(rows), np.int32)
    _find_buckets(rows, *buckets, found)
    return rows, found


@kernel
def _find_buckets(
    rows: Floats, column: int, low: float, per_unit: float, last: int, found: Integers
) -> None:
    for row in range(len(rows)):
        value = element(rows, (row, column))
        step = (value - low) * per_unit if per_unit else value * 0.0
        found[row] = int(max(step, 0.0)) if step < last else last


@kernel
def _add_counts(found: Integers, counts: Integers) -> None:
    for bucket in found:
        counts[np.uint32(bucket)] += 1


def _count(rows: Floats, metric: Metric, buckets: _Buckets) -> Integers:
    counts = np.zeros(buckets.last + 1, np.int32)
    _add_counts(_bucketed(rows, metric, buckets)[1], counts)
    return counts


def _keep(rows: Floats, choice: _Choice, start: int) -> Floats:
    """The chosen rows, placed, and each with its number as a last column."""
    metric, buckets, wanted_bits = choice
    rows, found = _bucketed(rows, metric, buckets)
    kept = np.flatnonzero(np.unpackbits(wanted_bits, count=buckets.last + 1).view(bool).take(found))
    return np.column_stack([rows.take(kept, axis=0), start + kept])


def _pick(_: int, pieces: Inbox, positions: Sequence[int], threads: Workers) -> Floats:
    rows = np.concatenate([message[0] for _, message in pieces])
    return merge_copies(rows, threads).distinct_rows[np.asarray(positions, np.int64)]


def _request(
    part: int,
    pieces: Inbox,
    positions: Sequence[int],
    threads: Workers,
    send: Outbox,
    starts: Integers,
) -> None:
    """Tell each page which of its rows are picked."""
    numbers = np.sort(_pick(part, pieces, positions, threads)[:, -1]).astype(np.int64)
    for page, _, places in by_page(starts, numbers):
        send(page, places)


def _serve(rows: Floats, requests: Inbox) -> Floats:
    return rows[np.concatenate([np.empty(0, np.int64), *(message[0] for _, message in requests)])]
