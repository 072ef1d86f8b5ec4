"""The default method as a whole: what it leaves alone, what it must not depend on, its options."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import aloof
from aloof import AloofError, AutoDetector

ROWS = 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def flagged(result):
    return np.flatnonzero(result.is_outlier).tolist()


def orders(count, seed=1):
    """Numbers with ties, gaps and a long tail, a category, and a few faults of every size."""
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=count)
    weight = random.standard_t(4, count) + 20 + 5 * kind
    fee = 3 * weight + random.standard_t(3, count)
    amount = np.where(random.random(count) < 0.1, np.nan, random.lognormal(3, 1, count))
    fee[:12] *= random.uniform(1.2, 10, 12)
    columns = {"weight": weight.round(1), "fee": fee.round(1), "amount": amount.round(2)}
    return pl.DataFrame(columns | {"kind": np.array(["parcel", "pallet", "crate"])[kind]})


@pytest.fixture(scope="module")
def long_table():
    """Long enough for every sample to be a part of it."""
    frame = orders(20_000)
    return frame, aloof.detect(frame, threads=1)


def test_clean_tables_get_next_to_no_flags(random):
    shapes = [
        random.normal,
        random.uniform,
        random.lognormal,
        lambda size: random.poisson(2, size),
        lambda size: random.lognormal(3, 1, size) * (random.random(size) < 0.1),
    ]
    tables = [draw(size=(ROWS, width)) for draw in shapes for width in (1, 2, 10)]
    assert np.mean([aloof.detect(rows).is_outlier.mean() for rows in tables]) <= 0.0005


def test_a_column_that_is_seldom_filled_raises_no_flood(random):
    rows = random.normal(50, 5, (40_000, 3))
    is_filled = random.random(len(rows)) < 0.01
    rows[~is_filled, 2] = np.nan
    assert aloof.detect(rows).is_outlier[is_filled].sum() <= 1


def test_a_segment_that_its_category_explains_is_not_odd(random):
    count = 20_000
    kind = np.where(np.arange(count) < 40, "wholesale", random.choice(["retail", "web"], count))
    amount = random.lognormal(4, 0.5, count) * np.where(kind == "wholesale", 50, 1)
    frame = pl.DataFrame({"amount": amount.round(2), "temp": random.normal(20, 2, count).round(1)})
    assert not aloof.detect(frame.with_columns(kind=kind)).is_outlier[:40].any()


def test_a_huge_payment_is_found_among_large_ones(random):
    large = [31_400_250.5, 2.8e6, 1.2e6, 9e5, 6e5, 4.5e5, 4e5, 3e5, 2e5]
    result = aloof.detect(np.r_[large, random.lognormal(6, 1.2, 53).round(2)])
    assert result.is_outlier[0]
    assert result.scores.argmax() == 0


def test_a_worse_fault_scores_higher(random):
    result = aloof.detect(np.r_[26e6, -2500, random.lognormal(5, 1.3, 998).round(2)])
    assert result.scores[0] > result.scores[1] > max(result.scores[2:].max(), 1)


def test_the_order_of_rows_and_the_threads_change_no_score(long_table, random):
    frame, result = long_table
    order = random.permutation(len(frame))
    assert_array_equal(aloof.detect(frame[order], threads=3).scores, result.scores[order])


def test_the_order_of_columns_changes_no_flag(long_table):
    frame, result = long_table
    assert len(flagged(result)) >= 10
    assert flagged(aloof.detect(frame.select(frame.columns[::-1]))) == flagged(result)


def test_one_normal_row_less_changes_few_flags(long_table):
    frame, result = long_table
    assert not result.is_outlier[-1]
    changed = set(flagged(aloof.detect(frame[:-1]))) ^ set(flagged(result))
    assert len(changed) < len(flagged(result)) / 10


def test_a_saved_model_scores_any_piece_as_the_fit_did(long_table, tmp_path):
    frame, result = long_table
    result.model.save(tmp_path / "model.aloof")
    model = aloof.load(tmp_path / "model.aloof")
    for piece in (slice(0, 1), slice(1, 50), slice(50, 3000)):
        assert_array_equal(model.score(frame[piece]).scores, result.scores[piece])


def test_a_value_that_is_wrong_only_for_its_kind_of_row(random):
    species = np.arange(330) % 3
    means = np.array([[39, 18.3, 190, 3700], [49, 18.4, 196, 3730], [47, 15, 217, 5070]])
    sizes = random.normal(size=(330, 1)) * 0.6 + random.normal(size=(330, 4)) * 0.8
    values = means[species] + sizes * [2.7, 1.1, 6.5, 450]
    values[0] = [39.1, 18.7, 230, 3750]
    frame = pl.DataFrame(values, ["bill", "depth", "flipper", "mass"], orient="row")
    result = aloof.detect(frame.with_columns(species=np.array(["A", "C", "G"])[species]))
    assert flagged(result) == [0]


def test_an_error_in_one_column_of_fifty_is_not_diluted(random):
    rows = random.normal(50, 5, (ROWS, 50))
    rows[0, 3], rows[1, 20] = 95, 5
    assert flagged(aloof.detect(rows)) == [0, 1]


def test_a_lone_value_is_found_even_if_the_sample_misses_it(random):
    rows = np.c_[random.uniform(1, 2, 60_000), np.full(60_000, 9.99)]
    rows[:3, 1] = 99.9, 999, 9990
    assert flagged(aloof.detect(rows)) == [0, 1, 2]


def test_below_the_cut_both_odd_rows_and_suspect_cells_rank_high(random):
    rows = random.normal(size=(ROWS, 1)) + random.normal(0, 0.3, (ROWS, 2))
    rows = np.c_[rows, random.normal(size=(ROWS, 6))]
    rows[0], rows[1] = [-0.9, 0.9, *[0.1] * 6], 1.9
    result = aloof.detect(rows)
    assert not result.is_outlier[:2].any()
    assert result.scores[:2].min() > np.quantile(result.scores, 0.97)


def test_the_most_specific_kind_names_the_fault(random):
    quantity, price = random.integers(1, 20, 500), random.uniform(5, 50, 500).round(2)
    total = (quantity * price).round(2)
    total[3] *= 1000
    frame = pl.DataFrame({"quantity": quantity, "price": price, "total": total})
    for checks, kind in [(None, "rule"), ("value,row", "value"), (["row"], "row")]:
        result = aloof.detect(frame, checks=checks)
        assert result.scores.argmax() == 3
        assert result.to_frame()[3].select("outlier_kind", "outlier_column").row(0) == (
            kind,
            "total",
        )


def test_checks_that_find_nothing_to_look_at_flag_nothing(random):
    result = aloof.detect(np.r_[random.normal(size=50), 99, np.inf], checks="typo")
    assert not result.is_outlier.any()
    assert result.findings.is_empty()


@pytest.mark.parametrize("checks", ["rows", [], ["row", 3]])
def test_unknown_checks_are_refused(checks):
    with pytest.raises(AloofError, match="checks"):
        aloof.detect([1, 2, 3], checks=checks)


def test_new_rows(random):
    frame = pl.DataFrame({"x": random.uniform(size=300), "kind": ["a", "b"] * 150})
    new = pl.DataFrame({"x": [0.5, None, 9.0], "kind": ["a", "b", "a"]})
    assert flagged(aloof.detect(frame).model.score(new)) == [2]


def test_the_estimator_gives_the_scores_of_detect(random):
    rows = random.standard_t(3, (300, 3))
    detector = AutoDetector(checks=["value", "row"]).fit(rows)
    assert_array_equal(detector.scores_, aloof.detect(rows, checks="row,value").scores)
    assert_array_equal(detector.outlier_score(rows[:9]), detector.scores_[:9])


def test_a_column_of_weight_zero_is_not_judged(random):
    frame = pl.DataFrame({name: random.uniform(size=99) for name in "abc"})
    frame[0, "a"] = frame[1, "c"] = 500
    assert flagged(aloof.detect(frame, weights={"c": 0})) == [0]


def test_it_imports_no_slow_library():
    code = (
        "import sys, aloof; aloof.detect([[1, 2], [2, 3], [3, 5], [90, 1]]);"
        "sys.exit('sklearn' in sys.modules or 'scipy.stats' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_far_group_is_one_finding(random):
    rows = random.normal(size=(ROWS, 5))
    rows[:80] = random.normal(7, 1, (80, 5))
    findings = aloof.detect(rows).findings
    assert findings.select("kind", "rows").rows() == [("row", 80)]


def test_a_prediction_that_would_make_a_row_odd_raises_no_flag(random):
    centres = random.uniform(-100, 100, (200, 6))
    rows = centres[random.integers(200, size=40_000)] + random.normal(size=(40_000, 6))
    rows[0, 0] += 60
    assert len(flagged(aloof.detect(rows, checks="value"))) > 1
    assert flagged(aloof.detect(rows)) == [0]


def test_impossible_durations_do_not_vouch_for_each_other(random):
    start = np.datetime64("2024-03-01T00:00") + random.integers(0, 40_000, ROWS)
    minutes = random.lognormal(2.4, 0.6, ROWS).round().astype(int) + 1
    fare = (3 + minutes * random.uniform(0.6, 1.2, ROWS)).round(2)
    minutes[:30] = random.integers(1380, 1440, 30)
    result = aloof.detect(
        pl.DataFrame(
            {
                "start": start.astype("M8[ms]"),
                "end": (start + minutes).astype("M8[ms]"),
                "fare": fare,
            }
        )
    )
    assert result.is_outlier[:30].all()
    assert result.is_outlier.sum() <= 32
    assert result.explain(0).reasons[0].column == "end"


def test_no_rule_is_stated_about_the_files_that_were_read_together(random, tmp_path):
    for month in (1, 2):
        days = np.datetime64(f"2024-0{month}-01") + random.integers(0, 20, 200)
        frame = pl.DataFrame({"day": days, "amount": random.uniform(size=200)})
        frame.write_csv(tmp_path / f"{month}.csv")
    assert not aloof.detect(sorted(tmp_path.iterdir())).details.get("rules")
