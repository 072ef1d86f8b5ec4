"""The filter in integers: its bound, its guesses, its answers, and when the planner takes it."""

import numpy as np
import pytest
from hypothesis import given

from aloof.engine import Index, SearchSettings, planner
from aloof.engine.distance import Metric
from aloof.engine.search import guesses
from aloof.engine.search.quantised import PACKINGS, Quantiser
from aloof.engine.space import Space
from reference import naive
from support.awkward import KINDS, expected_lists, listed, seeded, tables, with_metric

pytestmark = pytest.mark.skipif(not PACKINGS, reason="This processor filters in floats.")

DENSE = SearchSettings(algorithm="dense", threads=2)
each_packing = pytest.mark.parametrize("packing", PACKINGS, ids=lambda each: type(each).__name__)


def is_quantised(index):
    return "-bit integers" in index.details["reason"]


@pytest.fixture
def at_any_size(monkeypatch):
    for least in ("COLUMNS", "QUERIES", "WORK"):
        monkeypatch.setattr(planner, f"_LEAST_QUANTISED_{least}", 0)


@pytest.fixture
def always(monkeypatch, at_any_size):
    monkeypatch.setattr(planner, "_DOUBTFUL_PER_KEPT", 0)


def by_row(blocks, values):
    members = blocks.members.reshape(-1)
    return values.reshape(len(members), -1)[members >= 0][np.argsort(members[members >= 0])]


def whole_numbers(blocks):
    return by_row(blocks, blocks.by_row.view(f"i{4 // blocks.packing.per_word}")).astype(np.int64)


def quantised_space(rows, packing):
    index = Index(rows, Metric.minkowski(rows.shape[1]), DENSE)
    space = Space(index.unrotated(index.own_queries), index.distinct_rows, index.workers)
    return space, Quantiser.for_rows(packing, space.sample(100))


def check_bound(rows, new_rows, packing):
    space, quantiser = quantised_space(rows, packing)
    table = space.quantised_blocks(quantiser)
    queries = quantiser.quantise(space.arrange(new_rows), space.workers)

    products = whole_numbers(queries) @ whole_numbers(table).T
    assert np.abs(products).max() < 2**31
    products = products.astype("f4") * by_row(table, table.steps).T * by_row(queries, queries.steps)
    theirs, own = (by_row(each, each.floors) for each in (table, queries))
    theirs_exactly, own_exactly = (
        by_row(each, each.floats).astype("f8") for each in (table, queries)
    )
    assert (
        theirs.T + own - 2 * products <= naive.minkowski(own_exactly, theirs_exactly) ** 2
    ).all()


@each_packing
@seeded(40)
@given(table=tables(most_rows=60, most_columns=300, least_rows=4))
def test_no_bound_is_above_its_key(packing, table):
    rows, _ = table
    check_bound(rows[::2], rows, packing)


@each_packing
@pytest.mark.parametrize("columns", [2, 33, 1024])
def test_the_bound_holds_where_every_value_rounds_the_same_way(columns, packing):
    """Such rows move as far as any can, all along one line, and their sums are the largest."""
    sizes = np.linspace(-1, 1, 41)[:, None]
    flat = sizes * np.ones(columns)
    # The first value sets the step, and the others fall just short of half a step.
    peaked = sizes * np.append(packing.largest, np.full(columns - 1, 0.499))
    check_bound(flat, np.concatenate([flat, peaked]), packing)
    bare = peaked * np.append(1, np.zeros(columns - 1))
    check_bound(np.concatenate([peaked, bare]), peaked, packing)


def check_answers(rows, metric, distance, k):
    rows, new_rows = rows[len(rows) // 4 :], rows[: len(rows) // 4]
    index = Index(rows, metric, DENSE)
    distinct_rows = rows[index.first_rows]
    own = naive.among(distinct_rows, distance)
    own[np.diag(index.copies == 1)] = np.inf
    new = distance(new_rows, distinct_rows)
    for queries, table in ((None, own), (index.new_queries(new_rows), new)):
        limits = naive.k_distances(table, distinct_rows, k)
        assert listed(index.nearest(k, queries)) == expected_lists(table, limits)
        radius = np.median(limits)
        assert listed(index.within(radius, queries)) == expected_lists(table, [radius] * len(table))
        copies = index.copies - (queries is None) * np.eye(*table.shape, dtype=int)
        for found, distances, counts in zip(
            index.kth_distances(k, queries), table, copies, strict=True
        ):
            assert found == np.sort(distances.repeat(counts))[:k].max(initial=0)
    return index


@each_packing
@pytest.mark.parametrize("name", ["euclidean", "cosine"])
@pytest.mark.usefixtures("always")
@seeded(25)
@given(table=tables(most_rows=250, most_columns=150, least_rows=8))
def test_answers_equal_brute_force_however_loose_the_bound(name, packing, table):
    rows, random = table
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner, "PACKINGS", [packing])
        check_answers(*with_metric(name, rows, random), k=int(random.choice([1, 5, 20])))


@pytest.mark.parametrize("kind", ["normal", "ties", "copies", "wild value"])
@pytest.mark.parametrize("share", [0.0, 0.7, 1.0])
@pytest.mark.usefixtures("always")
def test_answers_equal_brute_force_however_low_the_guesses(kind, share, monkeypatch):
    guess, made = guesses._guess_limits, []

    def lowered(*arguments):
        made.append(guess(*arguments) * share)
        return made[-1]

    monkeypatch.setattr(guesses, "_guess_limits", lowered)
    monkeypatch.setattr(guesses, "_LARGEST_SHARE", 0.25)
    rows = KINDS[kind](np.random.default_rng(7), (900, 24))
    check_answers(rows, Metric.minkowski(24), naive.minkowski, k=5)
    assert made


@each_packing
def test_guesses_are_seldom_too_low_and_never_far_too_high(packing):
    rows = np.random.default_rng(8).normal(size=(2000, 48))
    space, quantiser = quantised_space(rows, packing)
    table = space.quantised_blocks(quantiser)
    sample = space.quantised_sample(quantiser, guesses.sample_size(len(rows), 20))
    limits = by_row(table, guesses._guess_limits(table, sample, space.workers))
    floats = by_row(table, table.floats).astype("f8")
    within = (naive.minkowski(floats, floats) ** 2 <= limits).sum(axis=1)
    assert np.mean(within <= 20) < 0.01
    assert np.median(within) < 160


@pytest.mark.parametrize("kind", ["normal", "ties", "offset", "tiny units", "wild value"])
def test_the_planner_takes_integers_for_ordinary_tables(kind):
    index = Index(KINDS[kind](np.random.default_rng(1), (12_000, 65)), Metric.minkowski(65), DENSE)
    index.kth_distances(5)
    assert is_quantised(index)


@each_packing
def test_a_wild_value_coarsens_no_other_row(packing):
    rows = np.random.default_rng(2).normal(size=(300, 64))
    doubts = []
    for rows[7, 3] in (0.0, 1e12):
        space, quantiser = quantised_space(rows, packing)
        table = space.quantised_blocks(quantiser)
        doubts.append(np.quantile(table.doubts / table.squares, 0.99))
    assert doubts[1] < 1.1 * doubts[0]


@pytest.mark.parametrize("remote", [1e-40, 1e12, 1e30, 1e140])
@pytest.mark.usefixtures("always")
def test_new_rows_far_outside_the_table(remote):
    random = np.random.default_rng(3)
    index = Index(random.normal(size=(200, 40)), Metric.minkowski(40), DENSE)
    new_rows = random.normal(size=(100, 40))
    new_rows[::25] *= remote
    expected = np.sort(naive.minkowski(new_rows, index.distinct_rows), axis=1)[:, 4]
    assert index.kth_distances(5, index.new_queries(new_rows)).tolist() == expected.tolist()
    assert is_quantised(index)


@pytest.mark.usefixtures("always")
def test_the_nearest_outranking_row():
    random = np.random.default_rng(4)
    index = Index(random.normal(size=(400, 40)), Metric.minkowski(40), DENSE)
    ranks = random.permutation(400)
    distances = naive.minkowski(index.distinct_rows, index.distinct_rows)
    expected = np.where(ranks < ranks[:, None], distances, np.inf).min(axis=1)
    assert index.nearest_outranking(ranks)[1].tolist() == expected.tolist()
    assert is_quantised(index)


@pytest.mark.parametrize(
    ("spread", "expected"), [(0.5, PACKINGS[:1]), (0.1, PACKINGS[-1:]), (0.003, ())]
)
def test_tighter_clusters_are_filtered_more_finely(spread, expected):
    random = np.random.default_rng(5)
    rows = random.normal(size=(2, 8)).repeat(4000, axis=0) + spread * random.normal(size=(8000, 8))
    index = Index(rows @ random.normal(size=(8, 200)), Metric.minkowski(200), DENSE)
    index.kth_distances(5)
    taken = [each for each in PACKINGS if f" {32 // each.per_word}-bit" in index.details["reason"]]
    assert taken == list(expected)


@pytest.mark.parametrize(
    ("shape", "expected"), [((6000, 128), True), ((1000, 128), False), ((20_000, 6), False)]
)
def test_only_wide_and_long_tables_are_quantised(shape, expected):
    index = Index(np.random.default_rng(6).normal(size=shape), Metric.minkowski(shape[1]), DENSE)
    index.kth_distances(5)
    assert is_quantised(index) == expected
