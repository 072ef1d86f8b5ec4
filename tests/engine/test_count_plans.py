"""Every plan for the count must give what brute force gives."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given

from aloof import AloofError
from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.distance.exact import Exact
from aloof.engine.grid.colouring import Colour, colour_cells, grid_for, measure_layer_two
from aloof.engine.grid.grid import merge_cells, sort_by_cell, tally
from aloof.engine.queries.count_by_cells import CellMap
from aloof.engine.queries.nested_loop import NestedLoop, blocks_for
from aloof.engine.search.counter import CountQuestion
from aloof.runtime.threads import Workers
from reference import naive
from support.awkward import KINDS, seeded, tables, with_metric

PLANS = ["auto", "cell", "nested-loop", "tree", "dense"]
WORKERS = Workers(2)


def question(columns, radius, enough, order=2):
    return CountQuestion(Exact.of(Metric.minkowski(columns, order)), radius, enough, WORKERS)


def check_counts(rows, metric, distance, algorithm, random):
    distances = naive.among(rows, distance)
    positive = distances[(distances > 0) & (distances < np.inf)]
    # The radius is one of the distances, so in coarse data many pairs lie exactly on it.
    radius = np.quantile(positive, random.random() ** 3, method="lower") if len(positive) else 1
    enough = int(random.choice([2, 4, 21, 90]))
    buffer = random.choice([100, 50, 29]) if algorithm == "nested-loop" else None
    index = Index(rows, metric, SearchSettings(algorithm, threads=2))
    expected = np.minimum((distances <= radius).sum(axis=1), enough)
    assert index.count_rows(radius, enough, buffer).tolist() == expected.tolist()
    assert index.details["algorithm"] == algorithm or algorithm == "auto"


@pytest.mark.parametrize("algorithm", PLANS)
@pytest.mark.parametrize("name", ["manhattan", "euclidean", "cubic", "chebyshev"])
@seeded(60)
@given(table=tables(most_rows=250, most_columns=8))
def test_plans_equal_brute_force(algorithm, name, table):
    rows, random = table
    check_counts(*with_metric(name, rows, random), algorithm, random)


@pytest.mark.parametrize("algorithm", ["auto", "nested-loop"])
@pytest.mark.parametrize("name", ["cosine", "euclidean with gaps", "gower"])
@seeded(40)
@given(table=tables(most_rows=250, most_columns=6, least_rows=4))
def test_distances_that_have_no_grid(algorithm, name, table):
    rows, random = table
    check_counts(*with_metric(name, rows, random), algorithm, random)


@pytest.mark.parametrize("algorithm", ["auto", "cell", "nested-loop"])
@pytest.mark.parametrize("kind", KINDS)
def test_tables_large_enough_for_windows_and_stages(algorithm, kind):
    random = np.random.default_rng(4)
    rows = KINDS[kind](random, (1500, 2))
    check_counts(*with_metric("euclidean", rows, random), algorithm, random)


@pytest.mark.parametrize("algorithm", ["tree", "dense", "nested-loop"])
@pytest.mark.parametrize("name", ["euclidean", "gower"])
@pytest.mark.parametrize("share", [0.002, 0.05, 1])
def test_rows_are_dismissed_early_and_the_rest_regrouped(algorithm, name, share):
    random = np.random.default_rng(3)
    rows, metric, distance = with_metric(name, KINDS["copies"](random, (9000, 5)), random)
    some = rows[:150]
    distances = np.where(naive.same_rows(some, rows), 0, distance(some, rows))
    radius = np.quantile(distances, share, method="lower")
    index = Index(rows, metric, SearchSettings(algorithm))
    expected = np.minimum((distances <= radius).sum(axis=1), 21)
    assert index.count_rows(radius, 21)[:150].tolist() == expected.tolist()
    assert index.details["algorithm"] == algorithm


@pytest.mark.parametrize("kind", ["normal", "copies", "far clusters"])
def test_cells_hand_a_crowded_layer_two_to_the_tree(kind):
    rows = KINDS[kind](np.random.default_rng(7), (30_000, 2))
    assert CellMap.of(question(2, 0.5, 1500), rows).colouring.pairs > 1e6 + 100 * len(rows)
    counts = Index(rows, Metric.minkowski(2), SearchSettings("cell")).count_rows(0.5, 1500)
    expected = (naive.minkowski(rows[:100], rows) <= 0.5).sum(axis=1)
    assert counts[:100].tolist() == np.minimum(expected, 1500).tolist()


def test_cells_refuse_a_sweep_that_would_take_minutes():
    rows = np.random.default_rng(8).normal(size=(60_000, 50))
    with pytest.raises(AloofError, match="60,000 cells"):
        Index(rows, Metric.minkowski(50), SearchSettings("cell")).count_rows(8.0, 21)


@pytest.mark.parametrize(
    ("shape", "radius", "expected"),
    [
        ((200_000, 2), 0.2, "cell"),
        ((200_000, 2), 1e-9, "tree"),
        ((20_000, 50), 10.0, "nested-loop"),
        ((20_000, 4), 0.2, "tree"),
    ],
)
def test_the_planner_goes_by_size_columns_and_concentration(shape, radius, expected):
    index = Index(np.random.default_rng(9).normal(size=shape), Metric.minkowski(shape[1]))
    index.count_rows(radius, 21)
    assert index.details["algorithm"] == expected
    assert index.details["reason"] != "it was asked for"


@pytest.mark.parametrize("order", [1, 2, 3, np.inf])
@pytest.mark.parametrize("columns", [1, 2, 3, 4])
def test_colours_follow_their_definition(columns, order):
    rows = np.random.default_rng(columns).normal(size=(900, columns)) ** 3
    cell_map = CellMap.of(question(columns, 1.0, 7, order), rows)
    colouring, diagonal = cell_map.colouring, columns ** (1 / order)
    assert cell_map.grid.factors == pytest.approx(2 * diagonal, rel=1e-5)
    assert colouring.reach == math.floor(2 * diagonal) + 1

    of_rows = np.floor((rows - cell_map.grid.origin) * cell_map.grid.factors)
    assert np.array_equal(colouring.cells.coordinates[cell_map.cell_of_row], of_rows)
    apart = naive.minkowski(np.unique(of_rows, axis=0), of_rows, np.inf)
    own, near, most = ((apart <= reach).sum(axis=1) for reach in (0, 1, colouring.reach))
    colours = [Colour.RED, Colour.PINK, Colour.YELLOW]
    expected = np.select([own > 6, near > 6, most <= 6], colours, Colour.WHITE)
    assert colouring.colours.tolist() == expected.tolist()
    assert len(set(expected)) >= 3


def test_cells_can_be_tallied_and_measured_in_chunks():
    rows = KINDS["wild value"](np.random.default_rng(5), (3000, 2))
    exact, chunks = question(2, 0.2, 9).exact, np.array_split(rows, 5)
    grid, reach = grid_for(exact, 0.2, chunks[0])
    cells, _ = merge_cells([tally(grid, chunk, WORKERS)[0] for chunk in chunks], WORKERS)
    colouring = colour_cells(cells, reach, 9, WORKERS)

    def by_cell(chunk, wanted):
        own, cell_of_row = tally(grid, chunk, WORKERS)
        return sort_by_cell(chunk, cells.find(own, WORKERS)[cell_of_row], wanted, WORKERS)

    queries = by_cell(rows, colouring.is_undecided)
    found = np.repeat(colouring.sure_counts, np.diff(queries.offsets))
    for chunk in chunks:
        others = by_cell(chunk, colouring.is_needed)
        measure_layer_two(colouring, exact, 0.2, queries, others, found, WORKERS)
    counts = np.full(len(rows), 9)
    counts[queries.numbers] = np.minimum(found, 9)
    assert counts.tolist() == np.minimum((naive.minkowski(rows, rows) <= 0.2).sum(1), 9).tolist()


def run_loop(rows, buffer, enough):
    """The loop, and the blocks that it compared, as letters."""
    blocks, compared = blocks_for(len(rows), buffer), []
    loop = NestedLoop(question(1, 0.5, enough), blocks, rows.__getitem__)
    count_in = loop.count_in

    def note(asked, block, queries, counts):
        compared.append(chr(65 + [rows[part][0, 0] for part in blocks].index(block[0, 0])))
        return count_in(asked, block, queries, counts)

    loop.count_in = note
    for _ in loop.rounds():
        compared.append(" ")
    return loop, "".join(compared).split()


def test_four_blocks_go_in_the_order_of_the_paper():
    loop, rounds = run_loop(np.arange(40.0)[:, None], buffer=50, enough=2)
    assert rounds == ["ABCD", "DABC", "CDAB", "BCAD"]
    assert "".join("ABCD"[block] for block in loop.reads) == "ABCDBCABAD"
    assert loop.details() == {"blocks": 4, "block_reads": 10, "passes": 2.5}


@pytest.mark.parametrize("buffer", [100, 70, 50, 40, 33.4, 25, 12.5])
def test_the_number_of_reads_follows_the_formula(buffer):
    loop, rounds = run_loop(np.arange(48.0)[:, None], buffer, enough=2)
    n = math.ceil(200 / buffer)
    assert len(loop.reads) == n + (n - 2) * (n - 1)
    assert sorted(map(sorted, rounds)) == [sorted(chr(65 + block) for block in range(n))] * n


def test_a_round_that_ends_early_reads_only_the_next_first_block():
    loop, rounds = run_loop(np.arange(40.0)[:, None] / 100, buffer=50, enough=2)
    assert (loop.reads, rounds) == ([0, 3, 2, 1], ["A", "D", "C", "B"])


@pytest.mark.parametrize(
    ("name", "cause"), [("cosine", "cosine"), ("gower", "Gower"), ("euclidean with gaps", "empty")]
)
def test_cells_explain_a_distance_that_they_cannot_serve(name, cause):
    random = np.random.default_rng(0)
    rows, metric, _ = with_metric(name, random.normal(size=(200, 3)), random)
    with pytest.raises(AloofError, match=cause):
        Index(rows, metric, SearchSettings("cell")).count_rows(0.1, 5)


@pytest.mark.parametrize("algorithm", ["auto", "cell"])
def test_extreme_radii_and_widths_work_or_are_refused(algorithm):
    random = np.random.default_rng(6)
    for columns, radius in itertools.product([2, 50], [1e-300, 1e-12, 9.0, 1e300]):
        rows = random.normal(size=(300, columns))
        index = Index(rows, Metric.minkowski(columns), SearchSettings(algorithm))
        if algorithm == "cell" and radius in (1e-300, 1e300):
            with pytest.raises(AloofError, match="too small or too large"):
                index.count_rows(radius, 5)
        else:
            expected = np.minimum((naive.minkowski(rows, rows) <= radius).sum(axis=1), 5)
            assert index.count_rows(radius, 5).tolist() == expected.tolist()
