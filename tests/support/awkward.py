"""Generated tables of the kinds that break neighbour searches."""

from functools import partial

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from aloof.engine.distance import ColumnKind, Metric
from reference import naive

ORDERS = {"manhattan": 1, "euclidean": 2, "chebyshev": np.inf, "cubic": 3, "order 1.5": 1.5}


def seeded(examples):
    """Property tests that try the same examples on every run."""
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def _with_wild_value(rows, random, value):
    rows[random.integers(len(rows)), random.integers(rows.shape[1])] = value
    return rows


KINDS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "ties": lambda random, shape: random.integers(1, 7, shape).astype(float),
    "tenths": lambda random, shape: random.integers(1, 30, shape) * 0.1,
    "copies": lambda random, shape: random.normal(size=shape)[
        random.integers(0, shape[0] // 4 + 1, shape[0])
    ],
    "offset": lambda random, shape: 1e9 + random.normal(size=shape),
    "tiny units": lambda random, shape: 1e-12 * random.normal(size=shape),
    "wild value": lambda random, shape: _with_wild_value(random.normal(size=shape), random, 1e12),
    "float32 limit": lambda random, shape: _with_wild_value(
        random.normal(size=shape), random, 3e38
    ),
    "far clusters": lambda random, shape: (
        random.normal(size=shape) + 1e9 * random.integers(-1, 2, (shape[0], 1))
    ),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape) ** 3,
    "correlated": lambda random, shape: (
        random.normal(size=(shape[0], 2)) @ random.normal(size=(2, shape[1]))
        + 0.01 * random.normal(size=shape)
    ),
}


@st.composite
def tables(draw, most_rows=400, most_columns=20, least_rows=2):
    """A table, and the generator that made it."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    kind = draw(st.sampled_from(sorted(KINDS)))
    # Left to Hypothesis, nearly all sizes would be tiny, and fit one block.
    rows = int(random.integers(least_rows, draw(st.sampled_from([most_rows, most_rows, 40])) + 1))
    columns = int(random.integers(1, draw(st.sampled_from([3, most_columns])) + 1))
    return KINDS[kind](random, (rows, columns)), random


def with_metric(name, rows, random):
    """The rows, changed to suit the metric; the metric; and its naive version."""
    columns = rows.shape[1]
    weights = random.uniform(0.1, 3, columns) if random.random() < 0.5 else np.ones(columns)
    if name == "cosine":
        return rows, Metric("cosine", np.ones(columns)), naive.cosine
    gaps = random.random(rows.shape) < random.choice([0.02, 0.3])
    if name == "gower":
        kinds = random.choice(3, columns, p=[0.5, 0.25, 0.25])
        kinds[0] = ColumnKind.NUMERIC
        rows = np.where(kinds == ColumnKind.NOMINAL, random.integers(0, 4, rows.shape), rows)
        rows = np.where(kinds == ColumnKind.ASYMMETRIC, random.random(rows.shape) < 0.3, rows)
        # From a part of the rows, as new rows may lie outside the range.
        ranges = np.ptp(rows[: len(rows) // 2], axis=0)
        ranges = np.where((kinds == ColumnKind.NUMERIC) & (ranges > 0), ranges, 1)
        nominal, asymmetric = (np.flatnonzero(kinds == kind) for kind in (1, 2))
        return (
            np.where(gaps, np.nan, rows),
            Metric("gower", weights, kinds=kinds, ranges=ranges),
            partial(
                naive.gower, ranges=ranges, weights=weights, nominal=nominal, asymmetric=asymmetric
            ),
        )
    order = ORDERS[name.removesuffix(" with gaps")]
    rows = np.where(gaps, np.nan, rows) if name.endswith("gaps") else rows
    distance = partial(naive.minkowski, order=order, weights=weights)
    return rows, Metric("minkowski", weights, order), distance


def listed(graph):
    """Each query's neighbours and distances."""
    found = {}

    def consume(batch):
        for query, start, stop in zip(
            batch.queries, batch.offsets, batch.offsets[1:], strict=False
        ):
            assert query not in found
            found[query] = (
                batch.neighbours[start:stop].tolist(),
                batch.distances[start:stop].tolist(),
            )

    graph.visit(consume)
    return [found[query] for query in range(len(found))]


def expected_lists(distances, limits):
    lists = []
    for row, limit in zip(distances, limits, strict=True):
        order = np.argsort(row, kind="stable")
        order = order[row[order] <= limit]
        lists.append((order.tolist(), row[order].tolist()))
    return lists
