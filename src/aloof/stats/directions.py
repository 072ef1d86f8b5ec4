"""Recognises an array of embeddings."""

from typing import Any

import numpy as np

# From here on, even near rows are a good part of the way to unrelated ones by cosine distance.
FEWEST_VECTOR_COLUMNS = 32
_TOLERANCE = 2e-3  # enough for float16


def are_unit_rows(rows: Any) -> bool:
    """Whether long rows have length 1, as embeddings mostly do. One-hot rows are no such thing."""
    if rows.shape[1] < FEWEST_VECTOR_COLUMNS or not len(rows):
        return False
    sample = np.asarray(rows[:: -(-len(rows) // 256)], np.float64)
    with np.errstate(over="ignore"):
        is_unit = np.abs(np.linalg.norm(sample, axis=1) - 1) < _TOLERANCE
    return bool(np.mean(is_unit & (np.count_nonzero(sample, axis=1) > 1)) > 0.9)
