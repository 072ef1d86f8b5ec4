"""Text as floats that are equal where the texts are.

Polars' own hash may change with its release, and a saved model must outlast that.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aloof.runtime.arrays import Floats
from aloof.table.column import FIRST_HASH

_BASE = 0x9E3779B97F4A7C15
_BLOCK_BYTES = 2**16  # Few enough for the work to stay in the cache.


def hash_texts(texts: pl.Series) -> Floats:
    """A polynomial in each text's bytes, modulo 2**64, mixed and cut to 52 bits. Null is NaN."""
    filled = texts.fill_null("") + "|"  # No text is empty, and trailing zero bytes count.
    edges = np.r_[0, np.cumsum(filled.str.len_bytes().to_numpy(), dtype=np.int64)]
    data = np.frombuffer(filled.str.join("").cast(pl.Binary).item(), np.uint8)
    cuts = np.unique(np.r_[np.searchsorted(edges, range(0, len(data), _BLOCK_BYTES)), len(texts)])
    longest = int(np.diff(edges[cuts]).max(initial=0))
    powers, inverses = _powers(_BASE, longest), _powers(pow(_BASE, -1, 2**64), longest)
    sums = np.empty(len(texts), np.uint64)
    for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        block, starts = data[edges[first] : edges[last]], edges[first:last] - edges[first]
        sums[first:last] = np.add.reduceat(block * powers[: len(block)], starts) * inverses[starts]
    mixed = (sums ^ (sums >> 32)) * np.uint64(_BASE)
    hashes = ((mixed >> 12) + FIRST_HASH).astype(np.float64)
    hashes[texts.is_null().to_numpy()] = np.nan
    return hashes


def _powers(base: int, count: int) -> NDArray[np.uint64]:
    return np.cumprod(np.r_[np.uint64(1), np.full(count, base, np.uint64)], dtype=np.uint64)
