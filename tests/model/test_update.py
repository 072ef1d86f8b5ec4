import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import aloof
from aloof import AloofError
from aloof.cli.commands import aloof as command


def rows(seed, count=300, centre=0):
    return np.random.default_rng(seed).normal(centre, size=(count, 2))


def orders(seed, sites, colours, count=300):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "site": random.choice(sites, count),
            "colour": random.choice(colours, count),
            "price": random.normal(20, 2, count),
        }
    )


@pytest.mark.parametrize("method", ["auto", "lof", "mahalanobis"])
@pytest.mark.parametrize("keep_last", [None, 450, 100])
def test_an_update_equals_a_fit_to_the_joined_rows(method, keep_last, tmp_path):
    aloof.detect(rows(0), method).model.save(tmp_path / "model")
    model = aloof.load(tmp_path / "model")
    for seed in (1, 2):
        assert model.update(rows(seed, centre=1), keep_last=keep_last, keep_flagged=True) is model
    joined = np.r_[rows(0), rows(1, centre=1), rows(2, centre=1)][-(keep_last or 900) :]
    expected = aloof.detect(joined, method).model
    assert_array_equal(model.score(rows(3)).scores, expected.score(rows(3)).scores)
    assert model.threshold == expected.threshold


def test_like_incidents_do_not_hide_the_next():
    incidents = 9 + rows(1, 26) / 10
    for keep_flagged in (False, True):
        model = aloof.detect(rows(0), "lof").model
        model.update(np.r_[rows(2), incidents[:25]], keep_flagged=keep_flagged)
        assert model.score(incidents[25:]).is_outlier[0] != keep_flagged


@pytest.mark.parametrize("by", [None, "site"])
def test_new_categories_and_groups_join_the_model(by):
    first = orders(0, ["north", "south"], ["green", "red"])
    later = orders(1, ["north", "west"], ["amber", "red", "white"])
    model = aloof.detect(first, "knn", by=by).model.update(later, keep_flagged=True)
    expected, probe = aloof.detect(pl.concat([first, later]), "knn", by=by).model, later[::-1]
    probe = probe.with_columns(pl.col("price") + 0.5)
    np.testing.assert_allclose(model.score(probe).scores, expected.score(probe).scores)
    assert model.score(probe).notes == expected.score(probe).notes


def test_a_category_of_flagged_rows_stays_unknown():
    later = orders(1, ["north", "south"], ["green", "red"])
    later[0, "colour"] = "amber"
    model = aloof.detect(orders(0, ["north", "south"], ["green", "red"]), "lof").model
    assert model.score(later).is_outlier[0]
    assert any("amber" in note for note in model.update(later).score(later).notes)


def test_a_cut_by_share_does_not_sink():
    model = aloof.detect(rows(0, 1000), "lof", contamination=0.05).model
    for seed in range(1, 9):
        model.update(rows(seed, 200))
    assert 0.03 < model.score(rows(99, 2000)).is_outlier.mean() < 0.1


def test_a_sample_keeps_its_share(tmp_path):
    np.save(tmp_path / "first.npy", rows(0, 60_000))
    model = aloof.detect(tmp_path / "first.npy", "zscore", memory="1MB").model
    model.update(rows(1, 20_000, centre=4), keep_flagged=True)
    assert "on 80,000 rows" in repr(model)
    assert model.score([[1, 1]]).scores[0] < 0.03  # the mean of all the rows
    model.update(rows(2, 3000, centre=8), keep_last=2000, keep_flagged=True)
    expected = aloof.detect(rows(2, 3000, centre=8)[-2000:], "zscore").model
    assert_array_equal(model.score(rows(3)).scores, expected.score(rows(3)).scores)


def test_the_command_replaces_the_model(tmp_path):
    path, later = tmp_path / "model", tmp_path / "later.npy"
    aloof.detect(rows(0), "lof").model.save(path)
    np.save(later, np.r_[rows(1), [[9, 9]]])
    arguments = ["score", str(path), str(later), "--keep-last", "400"]
    assert "Give --update" in CliRunner().invoke(command, arguments).exception.message.spell(True)

    expected = aloof.load(path).update(later, keep_last=400)
    assert CliRunner().invoke(command, [*arguments, "--update"]).exit_code == 0
    assert "on 400 rows" in repr(aloof.load(path))
    assert_array_equal(aloof.load(path).score(rows(2)).scores, expected.score(rows(2)).scores)


def test_a_refused_update_changes_nothing():
    model = aloof.detect(rows(0), "lof").model
    with pytest.raises(AloofError, match="keep_last must be"):
        model.update(rows(1), keep_last=0)
    assert "on 300 rows" in repr(model)
