import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import aloof
from aloof import KNN, AloofError, AloofWarning, DBOutlier, top_outliers
from aloof.cli import run
from reference import naive
from support.awkward import KINDS, seeded, tables

PLANS = ["auto", "cell", "nested-loop", "tree", "dense"]
EXAMPLE = [[0, 0], [1, 0], [0, 1], [1, 1], [2, 1], [4, 1], [9, 9]]
NORMAL = np.random.default_rng(0).normal(size=(1000, 2))


@pytest.mark.parametrize("algorithm", PLANS)
def test_the_worked_example(algorithm):
    fitted = DBOutlier(2, fraction=0.7, algorithm=algorithm).fit(EXAMPLE)
    assert fitted.scores_.tolist() == [0, 0, 0, 0, 0, 0.5, 1]
    assert (fitted.threshold_, fitted.details_["max_count"]) == (0, 2)
    counts = 7 - 6 * DBOutlier(2, max_count=6, algorithm=algorithm).fit(EXAMPLE).scores_
    assert counts.round().tolist() == [4, 5, 5, 5, 5, 2, 1]
    # A new row counts itself: alone, beside (9, 9), and in the crowd.
    assert fitted.outlier_score([[20, 20], [9, 8], [0.5, 0.5]]).tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(("rows", "most"), [(10, 1), (100, 10)])
def test_the_fraction_is_exact(rows, most):
    assert DBOutlier(1, fraction=0.9).fit(NORMAL[:rows]).details_["max_count"] == most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 0}, "radius must be a finite number above 0"),
        ({"radius": np.nan}, "radius must be"),
        ({"fraction": 1}, "fraction must be .* below 1"),
        ({"fraction": 0.9999}, "allows 0 rows"),
        ({"max_count": 0}, "can flag nothing"),
        ({"max_count": 2.5}, "whole number"),
        ({"max_count": 3, "fraction": 0.9}, "only one"),
        ({"buffer": 0}, "buffer"),
        ({"buffer": 101}, "buffer"),
        ({"algorithm": "cell", "metric": "cosine"}, "cosine"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(AloofError, match=message):
        DBOutlier(**options).fit(NORMAL)


def test_other_methods_refuse_the_algorithms_for_counts():
    with pytest.raises(AloofError, match="For the method knn, algorithm must be"):
        KNN(algorithm="cell").fit(NORMAL)


def test_details_give_the_reads_and_the_colours():
    details = DBOutlier(0.01, buffer=50).fit(NORMAL).details_
    assert (details["algorithm"], details["block_reads"]) == ("nested-loop", 10)
    cells = DBOutlier(1.1, algorithm="cell").fit(NORMAL).details_["cells"]
    assert list(cells) == ["red", "pink", "yellow", "white"]
    assert min(cells.values()) > 0


@pytest.mark.parametrize("options", [{}, {"fraction": 0.6}, {"algorithm": "cell"}])
def test_a_derived_radius_finds_far_rows_and_can_be_given_back(options):
    rows = np.r_[NORMAL, [[30, 0], [0, -30]]]
    fitted = DBOutlier(**options).fit(rows)
    assert fitted.is_outlier_[-2:].all()
    assert fitted.is_outlier_.sum() <= 20
    assert_array_equal(DBOutlier(**options).fit(rows[::-1]).scores_, fitted.scores_[::-1])
    again = DBOutlier(fitted.details_["radius"], **options).fit(rows)
    assert_array_equal(again.scores_, fitted.scores_)


def test_a_derived_radius_suits_a_table_of_copies():
    rows = np.r_[np.zeros(500), np.ones(499), 7.0][:, None]
    assert np.flatnonzero(DBOutlier().fit(rows).is_outlier_).tolist() == [999]


@pytest.mark.parametrize(("cut", "count"), [({"top": 37}, 37), ({"contamination": 0.2}, 200)])
def test_a_derived_radius_meets_a_cut_by_rank(cut, count):
    assert DBOutlier(**cut).fit(NORMAL).is_outlier_.sum() == count


@pytest.mark.filterwarnings("ignore::aloof.AloofWarning", "ignore:Skipping check")
def test_check_estimator_with_a_radius():
    check_estimator(DBOutlier(radius=1.6))  # It flags under a tenth, so no tie is cut.


def test_categories_and_gaps_are_compared_by_gower_distance():
    random = np.random.default_rng(1)
    size = np.r_[random.normal(0, 1, 150), random.normal(20, 1, 150), 20.0]
    size[5] = np.nan
    frame = pl.DataFrame({"size": size, "kind": ["a"] * 150 + ["b"] * 150 + ["a"]})
    for algorithm in ("auto", "nested-loop"):
        result = aloof.detect(frame, "db", algorithm=algorithm)
        assert result.details["metric"] == "gower"
        assert result.scores.argmax() == 300


def expected_top(rows, distances, n, k, aggregate="kth"):
    scores = naive.knn(distances, k, aggregate)
    order = np.lexsort((*rows.T[::-1], -scores))[:n]
    return order.tolist(), scores[order].tolist()


@pytest.mark.parametrize("order", [1, 2, np.inf])
@seeded(25)
@given(table=tables(most_rows=900, most_columns=8, least_rows=25))
def test_top_equals_brute_force(order, table):
    rows, random = table
    n, k = int(random.choice([1, 7, 25])), int(random.choice([1, 5, 20]))
    found = top_outliers(rows, n, k, p=order)
    expected = expected_top(rows, naive.minkowski(rows, rows, order), n, k)
    assert (found[0].tolist(), found[1].tolist()) == expected


@pytest.mark.parametrize("aggregate", ["kth", "mean"])
@pytest.mark.parametrize("kind", [*KINDS, "gaps"])
def test_top_equals_a_full_search_of_a_larger_table(kind, aggregate):
    random = np.random.default_rng(2)
    rows = KINDS.get(kind, KINDS["normal"])(random, (20_000, 3))
    if kind == "gaps":
        rows[random.integers(len(rows), size=50), 0] = np.nan
    scores = aloof.detect(rows, "knn", aggregate=aggregate, scale="none").scores
    found, distances = top_outliers(rows, 60, aggregate=aggregate)
    assert found.tolist() == np.lexsort((*rows.T[::-1], -scores))[:60].tolist()
    assert_array_equal(distances, scores[found])


def test_top_keeps_rows_whose_mean_is_rounded_above_their_kth_distance():
    # Each far row has three others at exactly 0.1, and (0.1 + 0.1 + 0.1) / 3 > 0.1.
    far = [[place, x, y] for place in range(1, 60) for x in (0, 0.1) for y in (0, 0.1)]
    rows = np.r_[far, np.random.default_rng(0).uniform(-5.01, -5, (2000, 3))]
    found, distances = top_outliers(rows, 5, 3, aggregate="mean", metric="chebyshev")
    assert (found.tolist(), distances.tolist()) == ([0, 1, 2, 3, 4], [(0.1 + 0.1 + 0.1) / 3] * 5)


def test_top_of_a_small_table_lists_every_row():
    with pytest.warns(AloofWarning, match="only 3 rows"):
        assert top_outliers([0, 1, 5], n=9, n_neighbors=1)[0].tolist() == [2, 0, 1]


def test_top_on_the_command_line(tmp_path, capsys):
    rows = np.random.default_rng(3).normal(size=(5000, 2)) * [1, 100]
    np.save(tmp_path / "rows.npy", rows)
    assert run(["top", str(tmp_path / "rows.npy"), "-n", "15", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert [row["row"] - 1 for row in summary["highest"]] == top_outliers(rows, 15)[0].tolist()
    assert summary["details"]["rows_measured"] < len(rows) / 5

    pl.DataFrame(rows, schema=["a", "b"]).write_csv(tmp_path / "rows.csv")
    assert run(["top", str(tmp_path / "rows.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    flags = aloof.detect(tmp_path / "rows.csv", "knn", top=10).is_outlier
    assert pl.read_csv(tmp_path / "out.csv")["is_outlier"].to_list() == flags.tolist()
    assert run(["top", str(tmp_path / "rows.csv"), "-n", "0"]) == 2
