import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.methods import sampling
from aloof.methods.in_memory import InMemory
from aloof.methods.sampling import Strata, draw_sample
from aloof.partitioned.backends.disk import Disk
from aloof.partitioned.dataset import Partitioned
from aloof.partitioned.pages import Pages
from aloof.partitioned.statistics import PagedStatistics
from support.awkward import seeded, tables


def dataset(rows):
    return InMemory.of(Index(np.ascontiguousarray(rows), Metric.minkowski(rows.shape[1])))


@seeded(25)
@given(tables(most_rows=400, most_columns=5, least_rows=30))
def test_the_order_of_the_rows_changes_nothing(table):
    rows, random = table
    sample = draw_sample(dataset(rows), 20)
    assert_array_equal(sample.rows, rows[sample.positions])
    assert len(set(sample.positions.tolist())) == len(sample.positions)
    assert_array_equal(draw_sample(dataset(random.permutation(rows)), 20).rows, sample.rows)


def test_the_order_of_the_columns_and_one_row_fewer_change_next_to_nothing():
    rows = np.random.default_rng(0).normal(size=(20_000, 6))
    drawn = draw_sample(dataset(rows), 1000).positions
    assert 900 < len(drawn) < 1100
    assert_array_equal(draw_sample(dataset(rows[:, ::-1]), 1000).positions, drawn)
    assert len(np.setxor1d(draw_sample(dataset(rows[:-1]), 1000).positions, drawn)) <= 2


@pytest.mark.parametrize("share", [0.01, 0.5])
def test_copies_keep_their_share_in_the_sample_and_in_its_first_rows(share):
    rows = np.random.default_rng(1).normal(size=(40_000, 2))
    rows[: int(share * len(rows))] = 0
    is_copy = draw_sample(dataset(rows), 2000).rows[:, 0] == 0
    assert is_copy.sum() == pytest.approx(2000 * share, abs=1)
    assert is_copy[:500].mean() == pytest.approx(share, abs=0.07)


def test_a_rare_category_is_not_missed_and_high_scores_are_left_out():
    random = np.random.default_rng(2)
    rows = np.c_[np.arange(50_000) < 20, random.normal(size=50_000)]
    scores = (np.arange(50_000) == 3) * 9.0
    strata = Strata([[0]], rows_each=24, most_rows=500)
    drawn = draw_sample(dataset(rows), 500, scores, at_most=1, strata=strata).positions
    assert sorted(drawn[drawn < 20]) == [row for row in range(20) if row != 3]


@seeded(25)
@given(tables(most_rows=200, most_columns=3))
def test_further_copies_are_those_of_the_definition(table):
    rows, first = table[0], {}
    firsts = [first.setdefault(tuple(row + 0.0), number) for number, row in enumerate(rows)]
    expected = [(number, own) for number, own in enumerate(firsts) if own != number]
    found = dataset(rows).further_copies(range(rows.shape[1]))
    assert list(zip(*map(np.ndarray.tolist, found), strict=True)) == expected


def test_only_the_drawn_rows_leave_the_tasks(tmp_path, monkeypatch):
    """In a long table, nearly every row might have enough copies in other pages to be drawn."""
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    rows[::10] = rows[:20].repeat(1000, axis=0)
    monkeypatch.setattr(sampling, "_MOST_BUCKETS", 16)
    backend = Disk(2**20, 1, str(tmp_path), in_turn=True)
    shuffle, pieces = backend.shuffle(), np.split(rows, 20)
    for page, piece in enumerate(pieces):
        shuffle.write(page, page, piece)
    pages = Pages(backend, shuffle, np.full(20, 10_000), 2)
    data = Partitioned(pages, dataset(rows).context, PagedStatistics(pages), False, np.asarray)
    expected = draw_sample(dataset(rows), 2000).positions
    tracemalloc.start()
    drawn = draw_sample(data, 2000).positions
    data.further_copies([0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(drawn, expected)
    assert peak < rows.nbytes
