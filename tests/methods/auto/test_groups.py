"""The default method with `by`."""

import numpy as np
import polars as pl
import pytest

import aloof


def flagged(result):
    return np.flatnonzero(result.is_outlier).tolist()


def payments(groups, size, seed=0):
    """Each vendor has amounts within a fifth of its own level, and the levels lie far apart."""
    random = np.random.default_rng(seed)
    vendor = np.arange(groups * size) % groups
    amount = np.geomspace(10, 1e4, groups)[vendor] * random.uniform(0.8, 1.2, len(vendor))
    return pl.DataFrame({"vendor": [f"V{number}" for number in vendor], "amount": amount.round(2)})


@pytest.mark.parametrize("checks", ["row", None])
def test_a_worse_fault_scores_higher_in_any_group(checks):
    amounts = [51.29] * 7 + [51.3, 76.95, 218, 300, 250, 270, 240, 290, 230, 260, 121_930]
    frame = pl.DataFrame({"vendor": ["A"] * 9 + ["B"] * 9, "amount": amounts}, strict=False)
    result = aloof.detect(frame, by="vendor", checks=checks)
    assert set(flagged(result)) <= {8, 17}
    assert result.scores[17] > 2 * result.scores[8] > 2 * np.delete(result.scores, [8, 17]).max()


@pytest.mark.parametrize("checks", ["row", None])
@pytest.mark.parametrize(("groups", "size"), [(4, 100), (2000, 20)])
def test_a_row_is_judged_within_its_group(groups, size, checks):
    frame = payments(groups, size)
    frame[1, "amount"] *= 10
    result = aloof.detect(frame, by="vendor", checks=checks)
    assert flagged(result) == [1]
    assert result.details["groups"] == groups


@pytest.mark.parametrize("checks", ["row", None])
def test_a_small_or_unseen_group_is_judged_against_the_whole_table(checks):
    others = pl.DataFrame({"vendor": ["new", "new", None], "amount": [90.0, 9e7, 110]})
    frame = payments(8, 50)
    frame = frame.with_columns(payment_id=pl.int_range(400) + 1000)
    others = others.with_columns(payment_id=pl.int_range(3) + 997)
    fitted = aloof.detect(pl.concat([others, frame]), by="vendor", checks=checks)
    later = aloof.detect(frame, by="vendor", checks=checks).model.score(others)
    for result in (fitted, later):
        assert np.isfinite(result.scores).all()
        assert flagged(result) == [1]


def test_min_group_size_says_which_groups_are_small():
    frame = payments(30, 12)
    frame[15, "amount"] *= 10
    assert flagged(aloof.detect(frame, by="vendor", checks="row")) == [15]
    assert flagged(aloof.detect(frame, by="vendor", checks="row", min_group_size=13)) == []


def test_groups_of_two_columns():
    frame = payments(6, 80).with_columns(
        region=pl.Series(np.arange(480) % 2 + 1), kind=pl.Series(np.arange(480) % 3).cast(str)
    )
    frame[2, "amount"] = frame[4, "amount"]
    assert flagged(aloof.detect(frame.drop("vendor"), by=["region", "kind"])) == [2]
