"""The tensor cores' keys must keep the margins, on this device and on the worst one allowed."""

from functools import partial

import numpy as np
import pytest

from aloof.engine import Index
from aloof.engine.devices import find_device
from aloof.engine.distance import Metric
from aloof.engine.gpu import bounds
from aloof.engine.gpu.request import Request
from reference import naive


def rounding_apart(random, columns):
    """Pairs of almost equal rows, each value of which float16 rounds a whole step apart."""
    signs = random.choice([-1.0, 1.0], (15, columns))
    midway = signs * (1 + 2.0**-11)
    pairs = np.concatenate([midway * (1 - 1e-6), midway * (1 + 1e-6)])
    return np.concatenate([pairs, -pairs, np.zeros((1, columns))])


def rounding_together(random, columns):
    """Rows a whole step apart, which float16 makes equal."""
    signs = random.choice([-1.0, 1.0], (15, columns))
    pairs = np.concatenate([signs * (1 + 2.0**-10 + side * 0.99 * 2.0**-11) for side in (-1, 1)])
    return np.concatenate([pairs, -pairs, np.zeros((1, columns))])


def small_positive_terms(random, columns):
    """One large product, then many that an adder which truncates loses, all in one direction."""
    rows = 2.0 ** -random.uniform(10, 14, (15, 1)) * random.uniform(0.9, 1, (15, columns))
    rows[:, 0] = 1
    return np.concatenate([rows, -rows, np.zeros((1, columns))])


TABLES = {
    "small positive terms": small_positive_terms,
    "normal": lambda random, columns: random.normal(size=(32, columns)),
    "rounding apart": rounding_apart,
    "rounding together": rounding_together,
    "many magnitudes": lambda random, columns: (
        random.normal(size=(32, columns)) * 10 ** random.uniform(-12, 6, (32, 1))
    ),
    "one large column": lambda random, columns: (
        random.normal(size=(32, columns)) * np.where(np.arange(columns), 5e-4, 1)
    ),
}


def device_keys(table):
    """With all rows but eight passed over, the smallest key of each lane is that of one row."""
    from aloof.engine.gpu.sweeps import Sweeper

    sweeper, rows, keys = Sweeper(table, Request(table.size - 1, np.inf), 0, 0), table.rows, []
    for first in range(0, table.size, 8):
        terms = rows.terms + np.inf
        terms[first : first + 8] = rows.terms[first : first + 8]
        table.rows = rows._replace(terms=terms)
        keys.append(sweeper._scout(rows, table.size, {})[0].double().cpu().numpy())
    return np.concatenate(keys).T[: table.size, : table.size]


def truncated_keys(table):
    """From an adder that cuts every term and every sum down to 24 bits, and flushes subnormals."""
    halves = table.rows.values[: table.size].double().cpu().numpy()
    halves[np.abs(halves) < 2.0**-14] = 0
    total = np.zeros((table.size, table.size))

    def cut(values, largest):
        step = np.ldexp(1.0, np.frexp(largest)[1] - 24)
        return np.trunc(values / step) * step

    for block in halves.T.reshape(-1, 4, table.size):
        terms = np.concatenate([total[None], block[:, :, None] * block[:, None, :]])
        total = cut(terms, np.abs(terms).max(axis=0)).sum(axis=0)
        total = cut(total, total)
    own = table.rows.terms[: table.size].cpu().numpy()
    return (own[None, :] - 2 * total.astype(np.float32) + own[:, None]).astype(np.float64)


def halves_of(rows):
    """The table on the device, and its rows in the order that they have there."""
    from aloof.engine.gpu.memory import upload_rows
    from aloof.engine.gpu.projected_rows import DeviceTable

    index = Index(rows, Metric.minkowski(rows.shape[1]))
    rows, projection = index.distinct_rows, index.unrotated(index.own_queries)
    device = find_device()
    fetch = partial(upload_rows, rows, device=device, workers=index.workers)
    table = DeviceTable(projection, True, fetch, index.copies, device)
    return table, rows[table.distinct_row_at.cpu().numpy()]


@pytest.fixture(params=[2, 100, 4096])
def columns(request, search):
    return request.param


@pytest.mark.parametrize("kind", ["normal", "one large column", "small positive terms"])
def test_the_tensor_cores_add_as_well_as_is_assumed(is_interpreted, kind, columns):
    if is_interpreted:
        pytest.skip("needs a GPU")
    table, _ = halves_of(TABLES[kind](np.random.default_rng(0), columns))
    halves = table.rows.values[: table.size].double().cpu().numpy()
    errors = np.abs(device_keys(table) - naive.minkowski(halves, halves) ** 2)
    lengths = np.linalg.norm(halves, axis=1)
    # Of the dot product, and of rounding the own terms and adding them.
    allowed = 2 * columns * 2.0**-22 * np.outer(lengths, lengths)
    allowed += 3 * 2.0**-24 * np.add.outer(lengths, lengths) ** 2
    assert (errors <= allowed).all()


@pytest.mark.parametrize("keys_of", [device_keys, truncated_keys])
@pytest.mark.parametrize("kind", TABLES)
def test_keys_of_halves_keep_their_margins(is_interpreted, kind, columns, keys_of):
    if is_interpreted and keys_of is device_keys:
        columns = min(columns, 129)  # The interpreter is slow, and has no adder of its own to test.
    table, rows = halves_of(TABLES[kind](np.random.default_rng(0), columns))
    keys, margins, lengths = keys_of(table), table.bounds.margins, table.rows.lengths
    distances = table.projection.projected_row_distance(naive.minkowski(rows, rows)) * table.scale

    served = np.flatnonzero(lengths <= bounds.LONGEST_QUERY)
    assert len(served) > len(rows) / 2
    for query in served:
        for key, distance in zip(keys[query], distances[query], strict=True):
            assert key <= margins.highest_key(distance, lengths[query])
            if key <= bounds.TRUSTED_KEY:
                assert distance <= margins.longest_distance(key, lengths[query])
