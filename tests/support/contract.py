"""What the suites that cover every method need to know about single methods."""

import numpy as np

from aloof.methods import METHODS

# Options without which a method cannot run on `sample_rows`, whose columns are x0, x1 and x2.
REQUIRED_OPTIONS: dict[str, dict] = {
    "spatial": {"coordinates": "x1,x2"},
}

EVERY_METHOD = [(name, REQUIRED_OPTIONS.get(name, {})) for name in METHODS]


def sample_rows(seed=0):
    """Two clusters on a coarse grid, so with ties; some copies; and last, one far row."""
    random = np.random.default_rng(seed)
    clusters = np.r_[random.normal(0, 1, (90, 3)), random.normal(9, 2, (70, 3))]
    rows = np.round(clusters * 4) / 4
    return np.r_[rows, rows[:5], rows[:5], [[60.25, -45.5, 70.75]]]
