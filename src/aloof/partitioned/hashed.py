"""Shuffles records by their hashes, so that equal ones meet."""

from collections.abc import Callable

import numpy as np

from aloof.methods.dataset import Records, Summary
from aloof.partitioned.backends import Each, Inbox, Outbox
from aloof.partitioned.pages import Pages, read_page
from aloof.runtime.arrays import Integers

_BYTES_FOR_A_RECORD = 400  # It is copied and sorted, and freed memory is not reused at once.


def over_hashes(
    pages: Pages,
    emit: Callable[..., Records],
    values: Pages | None,
    merge: Callable[..., Summary],
    count: int,
) -> list[Summary]:
    """As `Dataset.over_hashes`."""
    backend, records = pages.backend, pages.backend.shuffle()
    buckets = -(-count * _BYTES_FOR_A_RECORD // max(backend.task_bytes, 2**20)) or 1
    filled = backend.run(
        "Going through rows",
        _send,
        pages.partitions,
        pages.shuffle,
        None if values is None else values.shuffle,
        Each(pages.starts),
        emit,
        buckets,
        records.out,
    )
    used = np.unique(np.concatenate(filled)).tolist()
    return backend.run("Finding copies", _merge, used, records, merge)


def _send(
    _: int,
    page: Inbox,
    values: Inbox | None,
    start: int,
    emit: Callable[..., Records],
    buckets: int,
    send: Outbox,
) -> Integers:
    """Returns the buckets that it sent to. The first gets a message even if it is empty."""
    records = emit(read_page(page), start, None if values is None else read_page(values)[:, 0])
    homes = (records[0] % np.uint64(buckets)).astype(np.min_scalar_type(buckets))
    sizes = np.bincount(homes, minlength=1)
    parts = np.split(np.argsort(homes, kind="stable"), np.cumsum(sizes)[:-1])
    filled = np.union1d(0, np.flatnonzero(sizes))
    for bucket in filled.tolist():
        send(bucket, *(field[parts[bucket]] for field in records))
    return filled


def _merge(_: int, inbox: Inbox, merge: Callable[..., Summary]) -> Summary:
    return merge(*map(np.concatenate, zip(*(message for _, message in inbox), strict=True)))
