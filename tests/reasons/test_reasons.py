"""Reasons name the cell that is wrong, in the file's own terms. All data here is generated."""

import json
import re

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.cli import run
from aloof.engine import SearchSettings
from aloof.engine.distance import Metric
from aloof.reasons import Reference, similar
from aloof.reasons.cells import usual_range
from aloof.reasons.scaler import RobustScaler
from support.birds import birds, with_cell
from support.contract import EVERY_METHOD, sample_rows

FLIPPER, MASS = "Flipper (mm)", "Mass (g)"


@pytest.fixture(scope="module")
def long_flipper():
    """A small bird with a flipper that is ordinary for the large species, on a rare island."""
    return with_cell(with_cell(birds(), 0, FLIPPER, 222.0), 0, "Island", "Rock")


def test_a_value_that_is_wrong_for_its_kind_is_blamed_and_not_the_rare_island(long_flipper):
    result = aloof.detect(long_flipper, "knn", top=3)
    explanation = result.explain(0)
    first = explanation.reasons[0]
    assert explanation.is_outlier
    assert (first.column, first.value) == (FLIPPER, 222)
    assert 180 < first.low <= first.typical <= first.high < 200
    assert explanation.text == f"{FLIPPER} 222; similar rows have {first.low:g} to {first.high:g}"
    assert result.to_frame()["outlier_reason"][0] == explanation.text == str(first)

    others = long_flipper[explanation.similar_rows]
    assert set(others["Species"]) == {"Small"}
    assert not result.is_outlier[explanation.similar_rows].any()
    assert explanation.similar_values == others.to_dict(as_series=False)
    assert sorted(others[FLIPPER])[1::9] == [first.low, first.high]


@pytest.mark.parametrize("wild", [1e4, 1e12, -1e300])
def test_a_wild_value_chooses_no_similar_rows_and_spoils_no_other_reason(long_flipper, wild):
    result = aloof.detect(with_cell(long_flipper, 3, FLIPPER, wild), "knn", top=2)
    explanation = result.explain(3)
    assert [reason.column for reason in explanation.reasons] == [FLIPPER]
    assert set(explanation.similar_values["Species"]) == {"Small"}
    assert explanation.reasons[0].high < 200
    assert result.explain(0).reasons[0].column == FLIPPER


def test_a_wrong_category_is_blamed_when_the_measurements_agree():
    explanation = aloof.detect(with_cell(birds(), 2, "Species", "Small"), "knn").explain(2)
    assert explanation.text == "Species Small; similar rows have Large"
    assert (explanation.reasons[0].typical, explanation.reasons[0].low) == ("Large", None)


def test_two_wrong_cells_are_both_named():
    table = with_cell(with_cell(birds(), 3, MASS, 37_000.0), 3, FLIPPER, 19.0)
    explanation = aloof.detect(table, "knn").explain(3)
    assert {reason.column for reason in explanation.reasons} == {MASS, FLIPPER}
    assert ". Also " in explanation.text


@pytest.mark.parametrize(("method", "options"), EVERY_METHOD)
def test_every_method_gives_a_reason_for_each_flagged_row_and_no_other(method, options):
    rows = sample_rows()[:-1]
    rows[17, 0] = 400
    result = aloof.detect(pl.DataFrame(rows, ["x0", "x1", "x2"]), method, **options)
    reasons = result.to_frame()["outlier_reason"]
    assert reasons.is_not_null().to_list() == result.is_outlier.tolist()
    assert re.match(r"x0 400(\.0+)?; ", reasons[17])


def test_similar_rows_come_from_the_same_group(long_flipper):
    result = aloof.detect(long_flipper, "knn", by="Species")
    explanation = result.explain(0)
    assert explanation.reasons[0].column == FLIPPER
    assert set(long_flipper[explanation.similar_rows]["Species"]) == {"Small"}
    assert result.explainer.lines([5, 0, 1]) == [result.explain(row).text for row in (5, 0, 1)]


def test_gaps_are_no_reason_and_nearly_empty_rows_are_not_similar(long_flipper):
    emptied = pl.int_range(pl.len()).is_between(30, 90)
    measured = pl.col(FLIPPER, MASS, "Bill (mm)")
    table = long_flipper.with_columns(pl.when(~emptied).then(measured).name.keep())
    explanation = aloof.detect(with_cell(table, 0, MASS, None), "knn").explain(0)
    assert [reason.column for reason in explanation.reasons] == [FLIPPER]
    assert explanation.values[MASS] is None
    assert None not in explanation.similar_values[FLIPPER]


def test_a_loaded_model_explains_new_rows_by_the_fitted_ones(tmp_path):
    fitted = birds()
    aloof.detect(fitted, "knn", by="Island").model.save(tmp_path / "birds.aloof")
    new = with_cell(with_cell(birds(seed=1)[:3], 0, FLIPPER, 222.0), 1, "Species", "Unheard of")
    result = aloof.load(tmp_path / "birds.aloof").score(new)
    explanation = result.explain(0)
    assert explanation.reasons[0].column == FLIPPER
    assert fitted[explanation.similar_rows][MASS].to_list() == explanation.similar_values[MASS]
    assert result.explain(1).text.startswith("Species Unheard of; similar rows have Middle")


def test_reasons_follow_the_weights_and_the_units_that_the_scores_did():
    rows = np.random.default_rng(0).normal(size=(300, 2)) * [1000, 1]
    rows[0] = 6000, 12
    table = pl.DataFrame(rows, ["wide", "narrow"])

    def blamed(**options):
        return aloof.detect(table, "knn", **options).explain(0).reasons[0].column

    assert blamed() == "narrow"
    assert blamed(scale="none") == blamed(weights={"narrow": 0}) == "wide"


def test_a_row_between_clusters_is_held_to_the_nearer_one():
    centres = np.repeat([[0, 0], [20, 0]], 150, axis=0)
    rows = np.vstack([[7, 0], centres + np.random.default_rng(0).normal(size=(300, 2))])
    first = aloof.detect(rows, "knn").explain(0).reasons[0]
    assert first.value == 7 and first.high < 4


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] * 999 + [1e6], "x 1000000; similar rows have 0"),
        ([1, 2, 3, 50], "x 50; similar rows have 2 to 3"),
        ([5, 5, 5, 5], "No single value stands out from the similar rows"),
        ([1.0] * 20 + [1.0000002], "x 1.0000002; similar rows have 1.0"),
    ],
)
def test_one_column(values, expected):
    table = pl.DataFrame({"x": np.array(values, float)})
    result = aloof.detect(table, "knn", n_neighbors=2, top=1, roles={"x": "numeric"})
    assert result.explain(-1).text == expected


def test_any_row_can_be_explained_and_is_not_its_own_neighbour():
    result = aloof.detect(with_cell(birds(), 1, MASS, None), missing="drop")
    assert not result.explain(7).is_outlier
    assert len(set(result.explain(7).similar_rows) - {7}) == 12
    assert result.explain(1).text == "Not scored: a cell is empty"
    for bad in (300, "7", 1.5):
        with pytest.raises(aloof.AloofError, match="from 0 to 299"):
            result.explain(bad)


def test_neither_row_order_nor_company_changes_a_reason():
    random = np.random.default_rng(0)
    rows = random.integers(0, 4, size=(6000, 16)).astype(float)[random.integers(6000, size=6000)]
    rows[:, 0] += random.integers(0, 2, 6000) * 0.5
    order, asked = random.permutation(len(rows)), np.arange(400)
    result, shuffled = aloof.detect(rows, "knn"), aloof.detect(rows[order], "knn")
    lines = result.explainer.lines(order[asked])
    assert lines == shuffled.explainer.lines(asked)
    assert lines[:5] == [result.explain(row).text for row in order[:5]]


@pytest.mark.parametrize("few", [0, 2**40])
def test_the_lookup_equals_brute_force(monkeypatch, few):
    monkeypatch.setattr(similar, "_FEW_CELL_PAIRS", few)
    random = np.random.default_rng(0)
    points, queries = (random.integers(0, 5, (count, 3)).astype(float) for count in (200, 50))
    queries[::2, 1] = np.nan
    lookup = similar.NearestRows(points, Metric.minkowski(3, 1.0), SearchSettings())
    itself = np.where(np.arange(50) < 25, np.arange(50), -1)
    queries[:25:3] = points[:25:3]
    for query, own, found in zip(queries, itself, lookup.nearest(queries, 12, itself), strict=True):
        distances = np.nansum(np.abs(points - query), axis=1)
        order = np.lexsort((*points.T[::-1], distances))
        order = order[order != own]
        last = distances[order[11]]
        nearer, tied = order[distances[order] < last], order[distances[order] == last]
        places = (np.arange(12 - len(nearer)) + 0.5) * len(tied) // (12 - len(nearer))
        assert found.tolist() == [*nearer, *tied[places.astype(int)]]


@pytest.mark.parametrize("count", [200, 1100])
def test_a_column_can_be_left_out_of_each_search(count):
    random = np.random.default_rng(0)
    points, queries = random.normal(size=(count, 4)), random.normal(size=(30, 4))
    columns, weights = random.integers(4, size=30), np.array([1, 0.5, 0.2, 1])
    lookup = similar.NearestRows(points, Metric("minkowski", weights, 1.0), SearchSettings())
    found = lookup.nearest_without(queries, columns, 12, np.full(30, -1))
    for query, column, rows in zip(queries, columns, found, strict=True):
        distances = np.delete(np.abs(points - query) * weights, column, axis=1).sum(axis=1)
        assert rows.tolist() == np.argsort(distances)[:12].tolist()


def test_the_core_needs_only_arrays():
    base = np.random.default_rng(0).uniform(0, 100, (500, 1))
    normal = base * [1, 2, 3] + np.random.default_rng(1).normal(size=(500, 3))
    odd = np.array([[80.0, 40, 60], [20, 160, 60], [20, 40, 240]])
    found = Reference(normal, np.zeros(3, bool)).explain(odd)
    assert found.columns.tolist() == [[0, -1, -1], [1, -1, -1], [2, -1, -1]]


def test_the_command_line_prints_reasons(long_flipper, tmp_path, capsys):
    long_flipper.write_csv(tmp_path / "birds.csv")
    line = aloof.detect(long_flipper).explain(0).text
    for flags in ([], ["--json"]):
        assert run(["detect", str(tmp_path / "birds.csv"), *flags]) == 0
        printed = capsys.readouterr().out
        assert line in (json.loads(printed)["highest"][0]["reason"] if flags else printed)


@pytest.mark.parametrize("by_edges", [False, True])
def test_a_spatial_outlier_is_held_to_its_neighbours(by_edges, tmp_path):
    east = np.arange(60.0)
    level = east + np.random.default_rng(0).uniform(0, 0.4, 60).round(2)
    level[10] = 50  # ordinary at the other end
    table = pl.DataFrame({"Site ID": [f"s{site}" for site in range(60)], "level": level})
    if by_edges:
        pairs = pl.DataFrame({"from": table["Site ID"][:-1], "to": table["Site ID"][1:]})
        pairs.write_csv(tmp_path / "edges.csv")
        result = aloof.detect(table, "spatial", edges=tmp_path / "edges.csv")
    else:
        table = table.with_columns(east=east)
        result = aloof.detect(table, "spatial", coordinates="east", n_neighbors=2)
    assert sorted(result.explain(10).similar_rows) == [9, 11]
    assert (
        result.explain(10).text == f"level 50.00; neighbours have {level[9]:.2f} to {level[11]:.2f}"
    )
    assert (
        result.explain(11).text
        == f"level {level[11]:.2f}; neighbours have {level[12]:.2f} to 50.00"
    )
    assert result.explain(0).similar_values["level"] == level[1 : 2 if by_edges else 3].tolist()


def test_a_reason_admits_when_either_of_two_columns_could_be_wrong():
    energy = np.linspace(100, 900, 400)
    table = pl.DataFrame({"energy": energy, "cost": (energy / 5).round()})
    explanation = aloof.detect(with_cell(table, 100, "cost", 140.0), "knn").explain(100)
    (reason,) = explanation.reasons
    assert {reason.column, explanation.or_else} == {"energy", "cost"}
    assert explanation.text == f"{reason.text} (or else {explanation.or_else} is off)"


def test_of_three_cells_that_disagree_the_likeliest_error_is_blamed():
    """Any of them could be the wrong one. Blaming the one that is farthest off gets 45% right."""
    random = np.random.default_rng(0)
    parts = random.lognormal(0, 0.6, (3000, 2))
    rows = np.c_[parts, parts.prod(axis=1)]
    normal, odd, wrong = rows[:2000], rows[2000:].copy(), np.arange(1000) % 3
    odd[np.arange(1000), wrong] = normal[np.arange(1000), wrong]
    is_broken = np.abs(np.log(odd) @ [1, 1, -1]) > 1.2
    blamed = Reference(normal, np.zeros(3, bool)).explain(odd[is_broken]).columns[:, 0]
    assert (blamed == wrong[is_broken]).mean() > 0.52


@pytest.mark.parametrize("count", [1, 4, 12, 32])
def test_usual_ranges_equal_those_of_sorted_lists(count):
    random = np.random.default_rng(count)
    lists = random.integers(20, size=(600, count)).astype(float)
    lists[random.random(lists.shape) < random.random((600, 1))] = np.nan
    for values, found in zip(lists, usual_range(lists).T, strict=True):
        ordered = np.sort(values[~np.isnan(values)])
        ranks = [len(ordered) // 10, (len(ordered) - 1) // 2, -1 - len(ordered) // 10]
        np.testing.assert_array_equal(found, ordered[ranks] if len(ordered) else np.nan)


def test_the_scaler_makes_a_long_tail_about_normal_and_keeps_gaps_and_levels():
    normal = np.random.default_rng(0).normal(size=4000)
    rows = np.c_[5 + 3 * normal, np.exp(normal), np.resize([7.0, 2.0], 4000), np.ones(4000)]
    scaler = RobustScaler.learn(rows, np.array([False, False, True, False]), compress_tails=True)
    points = scaler.place(np.array([[14, np.exp(3), 7, 1], [np.nan, np.nan, 3, 0]]))
    assert points[0] == pytest.approx([3 / 1.44, 2.5, 1, 0], rel=0.25)
    np.testing.assert_array_equal(points[1], [np.nan, np.nan, 2, -5])


def test_the_default_shows_similar_rows_beside_its_own_reason():
    table = with_cell(birds(), 0, MASS, 37_000.0)
    explanation = aloof.detect(table).explain(0)
    assert explanation.text.startswith(f"{MASS} 37000; expected ")
    assert explanation.reasons[0].low < explanation.reasons[0].typical < 4200
    assert table[explanation.similar_rows][MASS].to_list() == explanation.similar_values[MASS]
    assert set(explanation.similar_values["Species"]) == {"Small"}


def test_a_row_that_is_odd_only_as_a_whole_is_explained_by_a_rare_cell():
    common = np.random.default_rng(0).choice(["a", "b"], (4000, 3), p=[0.85, 0.15])
    explanation = aloof.detect(pl.DataFrame(common, ["x", "y", "z"]), "knn", top=30).explain(
        (common == "b").all(axis=1).argmax()
    )
    assert explanation.reasons[0].text in (
        "x b; similar rows have a",
        "x b; similar rows have mostly a",
    )


def test_a_category_too_rare_for_the_sample_still_has_its_own_similar_rows():
    table = birds(30_000)
    giants = birds(30, seed=1).with_columns(pl.col(MASS) + 9000, Species=pl.lit("Giant"))
    table = with_cell(pl.concat([giants, table]), 0, FLIPPER, 19.0)
    explanation = aloof.detect(table, "lof", n_neighbors=5).explain(0)
    assert [reason.column for reason in explanation.reasons] == [FLIPPER]
    assert set(explanation.similar_values["Species"]) == {"Giant"}


def test_rows_that_tie_as_similar_speak_for_the_whole_tie():
    test = np.repeat(["potassium", "sodium"], 200)
    level = np.r_[np.linspace(3, 5, 200), np.linspace(130, 150, 200)]
    level[100] = 42
    (reason,) = aloof.detect({"test": test, "level": level}, "knn").explain(100).reasons
    assert [reason.low, reason.typical, reason.high] == pytest.approx([3.25, 3.9, 4.75], abs=0.05)
