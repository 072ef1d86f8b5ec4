"""Text as floats that are equal where the texts are.

Polars' own hash may change with its release, and a saved model must outlast that.
"""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aloof.runtime.arrays import Floats, Integers
from aloof.table.column import FIRST_HASH

_BASE = 0x9E3779B97F4A7C15
_BLOCK_BYTES = 2**16  # Few enough for the work to stay in the cache.


def hash_texts(texts: pl.Series | list[str]) -> Floats:
    """A hash of each text, or NaN for null."""
    # With a mark at its end no text is empty, and trailing zero bytes count.
    if isinstance(texts, list):
        encoded = [f"{text}|".encode() for text in texts]
        return _hashes(b"".join(encoded), np.array(list(map(len, encoded))))
    filled = texts.fill_null("") + "|"
    joined = filled.str.join("").cast(pl.Binary).item()
    hashes = _hashes(joined, filled.str.len_bytes().to_numpy())
    hashes[texts.is_null().to_numpy()] = np.nan
    return hashes


def _hashes(joined: bytes, lengths: NDArray[Any]) -> Floats:
    """A polynomial in each text's bytes, modulo 2**64, mixed and cut to 52 bits."""
    data, edges = np.frombuffer(joined, np.uint8), np.r_[0, np.cumsum(lengths, dtype=np.int64)]
    cuts = np.unique(np.r_[np.searchsorted(edges, range(0, len(data), _BLOCK_BYTES)), len(lengths)])
    longest = int(np.diff(edges[cuts]).max(initial=0))
    powers, inverses = _powers(_BASE, longest), _powers(pow(_BASE, -1, 2**64), longest)
    sums = np.empty(len(lengths), np.uint64)
    for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        block, starts = data[edges[first] : edges[last]], edges[first:last] - edges[first]
        sums[first:last] = np.add.reduceat(block * powers[: len(block)], starts) * inverses[starts]
    mixed = (sums ^ (sums >> 32)) * np.uint64(_BASE)
    return ((mixed >> 12) + FIRST_HASH).astype(np.float64)


class TextFinder:
    """Finds the text that has a hash."""

    def __init__(self, hashes: Floats, texts: pl.Series | list[str]) -> None:
        self._hashes, self._texts = hashes, texts

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self._hashes)

    def __call__(self, value: float) -> str | None:
        place = int(np.searchsorted(self._hashes, value, sorter=self._order))
        rows = self._order[place : place + 1].tolist()
        return self._texts[rows[0]] if rows and self._hashes[rows[0]] == value else None


def _powers(base: int, count: int) -> NDArray[np.uint64]:
    return np.cumprod(np.r_[np.uint64(1), np.full(count, base, np.uint64)], dtype=np.uint64)
