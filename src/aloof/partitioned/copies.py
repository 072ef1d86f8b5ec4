"""The rows that repeat an earlier one. Their hashes are shuffled so that equal ones meet."""

import numpy as np

from aloof.methods.row_hashes import further_copies, hash_rows, salts_of
from aloof.partitioned.backends import Each, Inbox, Outbox
from aloof.partitioned.pages import Pages, read_page
from aloof.runtime.arrays import Integers

_BYTES_FOR_A_ROW = 64  # its hash and position, and room to sort them


def find_further_copies(pages: Pages, columns: Integers) -> tuple[Integers, Integers]:
    """As `Dataset.further_copies`."""
    backend, hashes = pages.backend, pages.backend.shuffle()
    buckets = -(-len(pages) * _BYTES_FOR_A_ROW // max(backend.task_bytes, 2**20))
    salts, starts = salts_of(columns, pages.width), Each(pages.starts)
    backend.run(
        "Hashing rows", _send, pages.partitions, pages.shuffle, starts, salts, buckets, hashes.out
    )
    found = backend.run("Finding copies", _compare, range(buckets), hashes)
    copies, firsts = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(copies)
    return copies[order], firsts[order]


def _send(_: int, page: Inbox, start: int, salts: Integers, buckets: int, send: Outbox) -> None:
    hashes = hash_rows(read_page(page), salts)
    homes = (hashes % np.uint64(buckets)).astype(np.min_scalar_type(buckets))
    order = np.argsort(homes, kind="stable")
    for bucket, places in enumerate(np.split(order, np.cumsum(np.bincount(homes))[:-1])):
        if len(places):
            send(bucket, hashes[places], start + places)


def _compare(_: int, inbox: Inbox) -> tuple[Integers, Integers]:
    messages = [(np.empty(0, np.uint64), np.empty(0, np.int64))]
    messages += [(hashes, positions) for _, (hashes, positions) in inbox]
    return further_copies(*map(np.concatenate, zip(*messages, strict=True)))
