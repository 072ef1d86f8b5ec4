"""`detect` and `Model.score`: columns, distances, gaps, cuts and groups."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import aloof
from aloof import AloofError
from support.contract import sample_rows

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")


def nearest(data, **options):
    return aloof.detect(data, "knn", n_neighbors=1, **options)


def noted(result, words):
    return any(words in note for note in result.notes)


FINDING_COLUMNS = ["outlier_kind", "outlier_column", "outlier_expected", "outlier_finding"]


@pytest.fixture
def mixed():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "size": random.normal(10, 1, 60),
            "mass": random.normal(500, 50, 60),
            "colour": random.choice(["red", "green", "blue"], 60),
        }
    )


@pytest.fixture
def sites():
    """Two sites far apart. Row 0 is ordinary overall, but wrong for its site."""
    random = np.random.default_rng(0)
    site = np.tile(["north", "south"], 80)
    load = np.where(site == "north", random.uniform(9, 11, 160), random.uniform(900, 1100, 160))
    load[0] = 1000
    return pl.DataFrame({"site": site, "load": load})


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, {"metric": "euclidean"}),
        ({"metric": "manhattan"}, {"metric": "cityblock"}),
        ({"metric": "chebyshev"}, {"metric": "chebyshev"}),
        ({"p": 3}, {"metric": "minkowski", "p": 3}),
        ({"metric": "cosine"}, {"metric": "cosine"}),
    ],
)
def test_columns_are_z_scored_under_each_metric(options, peer):
    rows = np.random.default_rng(0).normal(size=(50, 3)) * [1, 10, 100] + 5
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    expected = np.sort(cdist(scaled, scaled, **peer), axis=1)[:, 1]
    assert_allclose(nearest(rows, **options).scores, expected, rtol=1e-9)


@pytest.mark.parametrize("weights", [None, {"colour": 0.25, "mass": 3}, "colour=0.25, mass=3"])
def test_categories_bring_gower_distance(mixed, weights):
    size, mass, colour = (series.to_numpy() for series in mixed)
    parts = [abs(v[:, None] - v) / np.ptp(v) for v in (size, mass)] + [colour[:, None] != colour]
    distances = np.average(parts, axis=0, weights=weights and [1, 3, 0.25])
    result = nearest(mixed, weights=weights)
    assert result.details["metric"] == "gower"
    assert_allclose(result.scores, np.sort(distances, axis=1)[:, 1])


def test_gower_on_ordinal_and_asymmetric_columns_with_a_gap():
    frame = pl.DataFrame(
        {
            "age": [20, 30, 60, None],
            "kind": ["a", "b", "a", "b"],
            "level": ["low", "high", "mid", "high"],
            "fever": [0, 0, 1, 1],
        }
    )
    result = nearest(
        frame,
        roles={"age": "numeric", "kind": "categorical"},
        ordinal={"level": ["low", "mid", "high"]},
        asymmetric=["fever"],
    )
    assert_allclose(result.scores, [0.625, 1 / 3, 0.5, 1 / 3])


@pytest.mark.parametrize("options", [{"scale": "zscore"}, {"metric": "euclidean"}, {"p": 2}])
def test_fixed_units_leave_categories_out_by_name(mixed, options):
    result = nearest(mixed, **options)
    assert_array_equal(result.scores, nearest(mixed.drop("colour")).scores)
    assert noted(result, "colour")
    with pytest.raises(AloofError, match="No numeric column"):
        nearest(mixed.select("colour"), **options)


def test_a_tie_at_the_cut_is_flagged_whole_and_explained():
    result = nearest([-100, 0, 1, 2, 3, 4, 5, 6, 7, 107], scale="none", contamination=0.1)
    assert np.flatnonzero(result.is_outlier).tolist() == [0, 9]
    assert noted(result, "2 rows tie")


def test_a_new_cut_moves_the_models_threshold_too():
    rows = sample_rows()
    first = aloof.detect(rows, "lof")
    second = first.with_threshold(top=20)
    assert second.scores is first.scores
    assert_array_equal(second.is_outlier, aloof.detect(rows, "lof", top=20).is_outlier)
    assert_array_equal(second.model.score(rows).is_outlier, second.is_outlier)
    assert second.with_threshold().threshold == first.threshold == first.model.threshold


def test_gaps_are_compared_dropped_or_refused():
    frame = pl.DataFrame({"a": [0.5, 1.5, 3.5, 7.5, None], "b": [1.0, None, 5.0, 5.5, None]})
    compared = nearest(frame, scale="none")
    assert compared.scores[1] == pytest.approx(2**0.5)
    assert np.isnan(compared.scores).tolist() == [False, False, False, False, True]

    dropped = nearest(frame, missing="drop")
    assert_array_equal(dropped.scores[[0, 2, 3]], nearest(frame.drop_nulls()).scores)
    output = dropped.to_frame()
    assert output["outlier_score"].is_null().to_list() == [False, True, False, False, True]
    assert output["outlier_reason"][1] == "Not scored: a cell is empty"
    assert not output["is_outlier"][1]

    with pytest.raises(AloofError, match="'b' is empty in row 2"):
        nearest(frame, missing="error")


def test_a_zero_row_under_cosine_is_named_by_its_place_in_the_table():
    rows = np.array([[np.nan, 1], [1, 2], [2, 1.5], [0, 0], [3, 1]])
    with pytest.raises(AloofError, match="row 4 is all zeros"):
        nearest(rows, metric="cosine", scale="none")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lfo"}, "method must be one of"),
        ({"method": "lof", "n_neighbours": 5}, "Did you mean n_neighbors"),
        ({"method": "lof", "aggregate": "mean"}, "not an option of the method lof.*knn"),
        ({"scale": "z"}, "scale must be one of"),
        ({"p": 0.5}, "at least 1"),
        ({"metric": "cosine", "p": 3}, "only one of metric and p"),
        ({"metric": "gower", "scale": "zscore"}, "Leave scale out"),
        ({"missing": "fill"}, "missing must be one of"),
        ({"weights": {"size": -1}}, "at least 0"),
        ({"weights": {"sise": 2}}, "sise"),
        ({"weights": {"size": 2}, "ignore": "size"}, "not among the columns that are compared"),
        ({"by": "shape"}, "shape"),
        ({"by": "size", "method": "lof"}, "No group has 5"),
    ],
)
def test_senseless_options_are_refused(mixed, options, message):
    with pytest.raises(AloofError, match=message):
        aloof.detect(mixed, **options)


def test_changing_the_array_afterwards_does_not_change_the_model(tmp_path):
    rows = sample_rows()
    result = aloof.detect(rows, "lof")
    expected = result.scores.copy()
    rows[:] = 0
    result.scores[:] = 0
    result.model.save(tmp_path / "model.aloof")
    assert_array_equal(aloof.load(tmp_path / "model.aloof").score(sample_rows()).scores, expected)


def test_a_frame_comes_back_with_its_index(mixed):
    frame = mixed.to_pandas().set_index(pd.RangeIndex(100, 160))
    result = nearest(frame)
    output = result.to_frame()
    assert list(output) == [
        *frame,
        "outlier_score",
        "is_outlier",
        "outlier_reason",
        *FINDING_COLUMNS,
    ]
    assert nearest(mixed).to_frame()["outlier_reason"].dtype == pl.String
    assert output.loc[130, "outlier_score"] == result.scores[30]


def test_new_columns_are_matched_by_name(mixed):
    result = nearest(mixed)
    assert_array_equal(result.model.score(mixed["colour", "mass", "size"]).scores, result.scores)
    with pytest.raises(AloofError, match="mass"):
        result.model.score(mixed.drop("mass"))


def test_an_unseen_category_differs_from_all_and_is_reported(mixed):
    later = nearest(mixed).model.score(mixed[:1].with_columns(colour=pl.lit("mauve")))
    assert later.scores[0] == pytest.approx(1 / 3)
    assert noted(later, "mauve")


def test_a_sharp_change_in_the_flagged_share_is_reported():
    random = np.random.default_rng(0)
    model = aloof.detect(random.normal(size=(1000, 2)), "knn", contamination=0.1).model
    later = random.normal(size=(1000, 2))
    assert not noted(model.score(later), "are flagged")
    assert not noted(model.score([[50.0, 50.0]]), "are flagged")
    assert noted(model.score(later * 1000), "100% of these rows are flagged, against 10%")
    assert noted(model.score(later / 10), "0% of these rows are flagged, against 10%")


@pytest.mark.parametrize("method", ["knn", "lof"])
def test_each_group_is_judged_as_if_alone(sites, method):
    result = aloof.detect(sites, method, by="site")
    assert result.is_outlier[0]
    assert not aloof.detect(sites.drop("site"), method).is_outlier[0]
    assert_array_equal(result.is_outlier, result.scores > result.threshold)
    for start in (0, 1):
        alone = aloof.detect(sites[start::2].drop("site"), method)
        assert_array_equal(result.is_outlier[start::2], alone.is_outlier)
        assert_allclose(result.scores[start::2] / result.threshold, alone.scores / alone.threshold)
    assert result.findings["group"][0] == "north"


def test_small_and_unknown_groups_are_left_unscored_and_named(sites, tmp_path):
    frame = pl.concat([sites, pl.DataFrame({"site": ["west"] * 2, "load": [1.0, 2.0]})])
    result = aloof.detect(frame, "knn", by="site")
    assert np.flatnonzero(np.isnan(result.scores)).tolist() == [160, 161]
    assert noted(result, "too small to judge: west")

    result.model.save(tmp_path / "model.aloof")
    later = aloof.load(tmp_path / "model.aloof").score(frame.reverse())
    assert_array_equal(later.scores, result.scores[::-1])
    assert noted(later, "does not know these groups: west")
    assert np.isnan(result.model.score(frame[-2:]).scores).all()


@pytest.mark.parametrize("method", ["knn", "lof"])
@pytest.mark.parametrize("size", [5, 10, 21, 22])
def test_a_wild_value_does_not_hide_in_a_small_group(method, size, tmp_path):
    load = np.random.default_rng(0).uniform(9, 11, 3 * size)
    load[0] = 100
    frame = pl.DataFrame({"meter": np.repeat(["a", "b", "c"], size), "load": load})
    result = aloof.detect(frame, method, by="meter")
    assert result.ranked(1)[0] == 0
    assert result.is_outlier[0]

    result.model.save(tmp_path / "model.aloof")
    later = frame.with_columns(pl.col("load") + 0.01)
    loaded = aloof.load(tmp_path / "model.aloof")
    assert_array_equal(loaded.score(later).scores, result.model.score(later).scores)


def test_groups_of_several_columns_and_of_empty_cells(sites):
    frame = sites.with_columns(shift=pl.Series(["day"] * 80 + [None] * 80))
    result = aloof.detect(frame, "lof", by="site,shift")
    assert {key: rows[0] for key, rows in result._run.model.members.items()} == {
        ("north", "day"): 0,
        ("south", "day"): 1,
        ("north", None): 80,
        ("south", None): 81,
    }


@pytest.mark.parametrize("options", [{}, {"columns": "load"}, {"roles": {"site": "id"}}])
def test_a_later_files_groups_are_matched_despite_their_spelling(sites, options):
    result = aloof.detect(sites, "lof", by="Site", **options)
    later = sites.with_columns(" " + pl.col("site").str.to_uppercase())
    assert_array_equal(result.model.score(later).scores, result.scores)
    with pytest.raises(AloofError, match="site"):
        result.model.score(sites.drop("site"))


def test_a_model_never_replaces_the_file_that_it_was_fitted_to(sites, tmp_path):
    sites.write_csv(tmp_path / "sites.csv")
    with pytest.raises(AloofError, match="is the input"):
        aloof.detect(tmp_path / "sites.csv").model.save(tmp_path / "sites.csv")


def test_infinity_is_refused_by_row_and_column(sites):
    with pytest.raises(AloofError, match="Row 3 of column 'load' is infinite"):
        aloof.detect(sites.with_columns(sites["load"].clone().scatter(2, np.inf)), "lof")


def test_options_that_only_look_like_earlier_ones_are_checked():
    rows = np.arange(40.0)
    assert aloof.detect(rows, "zscore", top=1).is_outlier.sum() == 2  # The two ends tie.
    for top in (True, 1.0):
        with pytest.raises(AloofError, match="whole number"):
            aloof.detect(rows, "zscore", top=top)


def test_a_sentinel_is_pointed_out_in_any_row_of_a_long_array():
    rows = np.random.default_rng(0).normal(20, 3, (5000, 2)).astype(np.float32)
    rows[1, 1] = -9999
    assert "-9999 may mean 'no value'" in aloof.detect(rows, "zscore").notes[0]


def test_a_row_of_a_pandas_frame_is_scored_as_a_row():
    frame = pd.DataFrame(sample_rows(), columns=list("xyz")).assign(kind=["a", "b", "c"] * 57)
    result = aloof.detect(frame, "knn")
    assert result.model.score(frame.iloc[7]).scores.tolist() == [result.scores[7]]


def test_a_number_with_an_exponent_has_no_thousands_mark(tmp_path):
    path = tmp_path / "lab.tsv"
    path.write_text("a\tb\n1.186e-01\t1.5\n5\t2\n2.500e+00\t3.5\n3.100e-01\t2.5\n4.100e-01\t7\n")
    assert not [note for note in aloof.detect(path, "zscore").notes if "mark" in note]
