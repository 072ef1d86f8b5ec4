"""On disk, with budgets so small that copies and ties straddle every page and part."""

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import aloof
from aloof.model.top import find_top
from aloof.runtime.progress import Watcher, watching
from support.awkward import seeded, tables

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")

DISTANCES = [
    {},
    {"scale": "none"},
    {"scale": "robust", "metric": "manhattan"},
    {"scale": "minmax", "metric": "chebyshev"},
    {"p": 3},
]


def quick(examples):
    """Shrinking a failure would take minutes, and a seed does not get simpler."""
    return settings(seeded(examples), phases=[Phase.generate])


def assert_same(data, method, memory, **options):
    whole = aloof.detect(data, method, **options)
    paged = aloof.detect(data, method, memory=memory, **options)
    assert paged.details["backend"] == "disk"
    np.testing.assert_array_equal(paged.scores, whole.scores)
    assert paged.threshold == whole.threshold
    assert paged.to_frame().equals(whole.to_frame())
    assert paged.findings.equals(whole.findings)
    return paged


def tiny_budget(rows, random):
    """Room for a few dozen rows at a time."""
    return int(random.integers(20, 70)) * (40 * rows.shape[1] + 100)


def skewed(rows, random):
    """Sorted, so that pages differ, and sometimes with one row as half of the table."""
    if random.random() < 0.3:
        rows[random.random(len(rows)) < 0.5] = rows[0]
    return rows[np.argsort(rows[:, 0])] if random.random() < 0.5 else rows


@quick(20)
@given(
    tables(most_rows=300, most_columns=6, least_rows=40),
    st.sampled_from(["knn", "lof", "loop", "cof", "ldof", "angle"]),
    st.sampled_from(DISTANCES),
)
def test_neighbour_methods(table, method, distance):
    rows, random = table
    rows = skewed(np.vstack([rows, rows[::-1] * random.choice([1, 2])]), random)
    if method == "angle":
        distance = {"scale": distance.get("scale", "zscore")}
    neighbours = int(random.integers(1, 12))
    assert_same(rows, method, tiny_budget(rows, random), n_neighbors=neighbours, **distance)


@quick(24)
@given(
    tables(most_rows=400, most_columns=4, least_rows=40),
    st.sampled_from(["auto", "cell", "nested-loop", "tree"]),
    st.sampled_from(DISTANCES),
)
def test_counts(table, algorithm, distance):
    rows, random = table
    rows = skewed(np.vstack([rows, rows[::-1]]), random)
    options = {"radius": random.choice([0.1, 0.5, 1.0, 2.0]), "max_count": random.integers(1, 30)}
    assert_same(rows, "db", tiny_budget(rows, random), algorithm=algorithm, **options, **distance)


@quick(15)
@given(st.integers(0, 2**32))
def test_cells_read_no_page_more_than_three_times(seed):
    random = np.random.default_rng(seed)
    rows = np.round(random.normal(size=(6000, random.integers(1, 3))), random.integers(1, 4))
    rows[random.integers(len(rows))] = random.choice([9, 1e12])
    options = {"radius": 1.0, "max_count": int(random.integers(2, 40)), "scale": "none"}
    details = assert_same(skewed(rows, random), "db", "200kB", algorithm="cell", **options).details
    assert details["algorithm"] == "cell"
    assert details["most_reads_of_a_block"] in (2, 3)
    assert 1 < details["blocks"] < details["block_reads"] <= 3 * details["blocks"]
    assert details["passes"] == details["block_reads"] / details["blocks"]


def test_cells_skip_the_pages_that_cannot_matter():
    rows = np.append(np.linspace(0, 10, 8000), 10.9)
    options = {"radius": 1.0, "max_count": 200, "scale": "none", "algorithm": "cell"}
    details = assert_same(rows, "db", "100kB", **options).details
    assert details["algorithm"] == "cell"
    assert details["passes"] < 1.5


@pytest.mark.parametrize(
    ("radius", "max_count", "cause"), [(0.01, 5, "table of cells"), (2.0, 2500, "undecided rows")]
)
def test_cells_give_way_when_they_outgrow_the_budget(radius, max_count, cause):
    rows = np.random.default_rng(0).normal(size=(3000, 2))
    options = {"radius": radius, "max_count": max_count, "algorithm": "cell"}
    details = assert_same(rows, "db", "100kB", **options).details
    assert details["algorithm"] == "partition"
    assert cause in details["reason"]


@quick(10)
@given(st.integers(0, 2**32))
def test_the_prefilter_sets_aside_only_rows_that_cannot_matter(seed):
    random = np.random.default_rng(seed)
    rows = np.round(random.uniform(0, 10, (9000, 2)), 2)
    rows = rows[np.abs(rows - random.uniform(2, 8, 2)).max(axis=1) > 1]  # with a hole
    rows[:30] = np.round(random.uniform(-3, 13, (30, 2)), 2)
    options = {"radius": 0.8, "max_count": int(random.integers(8, 18)), "scale": "none"}
    details = assert_same(rows, "db", "100kB", **options).details
    assert details["rows_set_aside"] > len(rows) / 10
    assert details["most_reads_of_a_block"] <= 3


def test_the_nested_loop_reads_blocks_as_in_memory():
    rows = np.random.default_rng(0).normal(size=(1000, 2))
    options = {"radius": 0.01, "max_count": 5, "buffer": 50}
    details = assert_same(rows, "db", "150kB", **options).details
    assert (details["block_reads"], details["passes"]) == (10, 2.5)
    with pytest.raises(aloof.AloofError, match="buffer of 50%"):
        aloof.detect(rows, "db", memory="20kB", **options)


@pytest.mark.parametrize("options", [{}, {"top": 7}, {"max_count": 600}, {"contamination": 0.1}])
def test_a_radius_is_derived_as_in_memory(options):
    rows = np.round(np.random.default_rng(1).normal(size=(1500, 2)), 2)
    assert_same(rows, "db", "100kB", **options)


def test_a_radius_for_a_table_of_copies():
    rows = np.append(np.repeat([0.0, 1.0, 3.0], 300), 7.0)
    assert assert_same(rows, "db", "30kB").is_outlier.sum() == 1


@quick(6)
@given(tables(most_rows=400, most_columns=5, least_rows=40), st.sampled_from(DISTANCES))
def test_auto(table, distance):
    rows, random = table
    rows = skewed(np.vstack([rows, rows]), random)
    assert_same(rows, "auto", tiny_budget(rows, random), **distance)


@pytest.mark.parametrize("first_column", ["smooth", "few values", "constant"])
def test_samples_of_a_long_table_are_those_of_memory(first_column):
    rows = np.random.default_rng(2).standard_t(5, size=(140_000, 2))
    rows[:, 0] = {"smooth": rows[:, 0], "few values": np.round(rows[:, 0]), "constant": 1}[
        first_column
    ]
    assert assert_same(rows, "auto", "4MB").is_outlier.sum()


@quick(12)
@given(st.integers(0, 2**32), st.sampled_from(["knn", "lof", "db", "auto"]))
def test_gaps_and_categories(seed, method):
    random, count = np.random.default_rng(seed), 250
    numbers = np.round(random.normal(size=(count, 2)), 1)
    numbers[random.random(numbers.shape) < random.choice([0, 0.03, 0.3])] = np.nan
    frame = pl.DataFrame(numbers, schema=["a", "b"], orient="row", nan_to_null=True)
    options = {"missing": random.choice(["compare", "drop"])}
    if random.random() < 0.6:
        frame = frame.with_columns(
            colour=random.choice(["red", "green", "blue"], count), ill=random.random(count) < 0.2
        )
        options |= {"asymmetric": "ill", "metric": "gower"}
    if method == "db":
        options |= {"radius": 0.1, "max_count": 4}
    assert_same(frame, method, "12kB", **options)


def test_rows_with_nothing_to_compare_count_their_copies():
    frame = pl.DataFrame({"a": [0] * 300 + [1, 1, 0], "b": [0] * 300 + [1, 0, 1]})
    options = {"asymmetric": "a,b", "metric": "gower"}
    assert (
        assert_same(frame, "db", "8kB", radius=0.2, max_count=200, **options).is_outlier.sum() == 3
    )
    assert_same(frame, "lof", "8kB", n_neighbors=2, **options)


def test_cosine():
    rows = np.random.default_rng(3).normal(size=(300, 3))
    assert_same(rows, "lof", "15kB", metric="cosine", scale="none", n_neighbors=5)
    rows[5], rows[250] = np.nan, 0
    with pytest.raises(aloof.AloofError, match="row 251 is all zeros"):
        aloof.detect(rows, "lof", memory="15kB", metric="cosine", scale="none")


@pytest.mark.parametrize(
    "cut", [{"top": 9}, {"contamination": 0.3}, {"threshold": 0.01}, {"gap": 0.2}]
)
def test_cuts(cut):
    rows = np.round(np.random.default_rng(4).standard_t(3, size=(2000, 2)), 1)
    whole = aloof.detect(rows, "knn", **cut)
    paged = assert_same(rows, "knn", "120kB", **cut)
    assert paged.notes == whole.notes
    again, expected = paged.with_threshold(top=300), whole.with_threshold(top=300)
    assert again.to_frame().equals(expected.to_frame())
    for row in (0, 1999, int(whole.ranked(1)[0])):
        assert again.explain(row) == expected.explain(row)


@quick(10)
@given(tables(most_rows=300, most_columns=4, least_rows=40), st.sampled_from(["kth", "mean"]))
def test_top(table, aggregate):
    rows, random = table
    rows = skewed(np.vstack([rows, rows]), random)
    options = {"n": int(random.integers(1, 30)), "n_neighbors": 4, "aggregate": aggregate}
    found = aloof.top_outliers(rows, memory=tiny_budget(rows, random), **options)
    np.testing.assert_array_equal(found, aloof.top_outliers(rows, **options))


def test_a_far_outlier_asks_each_part_once():
    rows = np.random.default_rng(5).uniform(size=(4000, 2))
    calm = aloof.detect(rows, "lof", memory="150kB", scale="none", n_neighbors=3).details
    rows[0] = 1e6
    wild = assert_same(rows, "lof", "150kB", scale="none", n_neighbors=3).details
    assert wild["border_queries"] < 1.2 * calm["border_queries"] < len(rows) / 2


def test_top_dismisses_most_rows_unmeasured():
    rows = np.round(np.random.default_rng(6).standard_t(3, size=(20_000, 2)), 2)
    for aggregate in ("kth", "mean"):
        options = {"n": 7, "n_neighbors": 5, "aggregate": aggregate}
        paged, whole = find_top(rows, memory="600kB", **options), find_top(rows, **options)
        assert paged.to_frame().equals(whole.to_frame())
        assert paged.details["rows_measured"] < len(rows) / 20


@pytest.mark.parametrize("method", ["knn", "lof", "cof"])
def test_ties_across_parts_in_many_columns(method):
    rows = np.random.default_rng(7).integers(0, 2, (500, 12)).astype(float)
    options = {"aggregate": "mean"} if method == "knn" else {}
    rows = np.vstack([rows, rows[:100]])
    details = assert_same(rows, method, "30kB", n_neighbors=6, scale="none", **options).details
    assert details["border_queries"] > 5 * len(rows)


class Steps(Watcher):
    def __init__(self):
        self.seen = set()

    def advance(self, task, done, total):
        self.seen.add(task)


def test_a_tie_that_outgrows_the_budget_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr("aloof.partitioned.nearest.stages.SPARE_BYTES", 0)
    rows = np.random.default_rng(8).normal(size=(3000, 2))
    rows[1234, 0] = 1e30  # from which all others are equally far
    with watching(steps := Steps()), pytest.raises(aloof.AloofError, match="2,999 neighbours"):
        aloof.detect(rows, "lof", memory="100kB", scale="none")
    assert "Finding neighbours" not in steps.seen
    assert_same(rows, "knn", "100kB", scale="none", aggregate="mean")
    rows[:30, 0] = 1e30  # Now they have each other.
    assert_same(rows, "lof", "100kB", scale="none")


def test_a_tie_that_only_the_search_reveals(monkeypatch):
    rows = np.random.default_rng(9).choice([-1.0, 1.0], (3000, 16))
    rows[0] = 0  # the centre of a cube
    assert_same(rows, "lof", "200kB", scale="none", n_neighbors=3)
    monkeypatch.setattr("aloof.partitioned.nearest.stages.SPARE_BYTES", 0)
    with pytest.raises(aloof.AloofError, match="tie in distance"):
        aloof.detect(rows, "lof", memory="200kB", scale="none", n_neighbors=3)
