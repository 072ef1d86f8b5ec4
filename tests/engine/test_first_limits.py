"""The limits that a table's own rows start from, and steps of a few queries with long lists."""

import numpy as np
import pytest
from hypothesis import given

from aloof.engine import Index, SearchSettings
from aloof.engine.collectors.nearest import start_nearest
from aloof.engine.distance import Metric
from aloof.engine.queries import nearest
from aloof.engine.search.first_limits import set_first_limits
from reference import naive
from support.awkward import expected_lists, listed, seeded, tables, with_metric

TREE = SearchSettings(algorithm="tree", threads=2)


def check_nearest(name, rows, random, wanted):
    rows, metric, distance = with_metric(name, rows, random)
    index = Index(rows, metric, TREE)
    distinct_rows = rows[index.first_rows]
    others = np.where(np.diag(index.copies == 1), np.inf, naive.among(distinct_rows, distance))
    limits = naive.k_distances(others, distinct_rows, wanted)
    assert listed(index.nearest(wanted)) == expected_lists(others, limits)


@pytest.mark.parametrize("name", ["euclidean", "euclidean with gaps", "gower"])
@seeded(15)
@given(table=tables(least_rows=40, most_rows=400, most_columns=4))
def test_answers_from_first_limits_equal_brute_force(name, table):
    check_nearest(name, *table, wanted=int(table[1].choice([1, 4, 12])))


def test_first_limits_hold_the_neighbours_and_few_more():
    rows, wanted = np.random.default_rng(0).normal(size=(2000, 2)), 10
    index = Index(rows, Metric.minkowski(2), TREE)
    space = index.space(index.own_queries)
    leaves, (estimate, margins) = space.tree.leaves, space.projection.direct
    lists = start_nearest(leaves.members, leaves.lengths, margins, wanted, 66, np.inf)
    set_first_limits(estimate, leaves, 0, lists)

    is_row = leaves.members >= 0
    radii = np.sqrt(lists.limits[is_row].astype(float)) / space.projection.scale
    own = index.distinct_rows[leaves.members[is_row]]
    others = (np.linalg.norm(own[:, None] - rows, axis=2) <= radii[:, None]).sum(axis=1) - 1
    assert others.min() >= wanted
    assert np.median(others) < 1.5 * wanted


def test_long_lists_are_filled_a_few_queries_at_a_time(monkeypatch):
    monkeypatch.setattr(nearest, "_STEP_CANDIDATES", 200)
    random = np.random.default_rng(0)
    check_nearest("euclidean with gaps", random.normal(size=(300, 3)), random, wanted=5)
