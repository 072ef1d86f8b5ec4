"""A generated ledger in which nothing is wrong."""

import numpy as np
import polars as pl


def ledger(count, seed=0):
    """A longer one begins with the rows of a shorter one."""
    draws = np.random.default_rng(seed).random((count, 4))
    quantity, price = 1 + (draws[:, 0] * 30).astype(int), (2 + 88 * draws[:, 1]).round(2)
    is_far = draws[:, 2] < 0.4
    return pl.DataFrame(
        {
            "order": [f"A-{number:05}" for number in range(count)],
            "city": np.where(is_far, "Denver", "Boston"),
            "weight": (10 + 20 * is_far + 3 * draws[:, 3]).round(2),
            "quantity": quantity,
            "price": price,
            "total": (quantity * price).round(2),
        }
    )


def with_cells(frame, cells):
    frame = frame.clone()
    for (row, name), value in cells.items():
        frame[row, name] = value
    return frame
