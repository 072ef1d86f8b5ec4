"""`by` with the methods that fit each group apart, on disk and on a cluster."""

import numpy as np
import polars as pl
import pytest

import aloof
from partitioned.test_same_reasons import assert_same
from support.reports import page_data

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")


def readings(seed=0):
    """Sites of very different sizes, in mixed order and spelling, with gaps and wrong values."""
    random = np.random.default_rng(seed)
    sizes = {"North": 2600, "NORTH": 40, "South 2": 300, "South 10": 12, "Tiny": 3, None: 30}
    site = random.permutation(np.repeat(np.arange(len(sizes)), list(sizes.values())))
    values = random.normal(size=(len(site), 2)) * (1 + site[:, None] // 2) + 50 * (
        site[:, None] // 2
    )
    values[random.random(values.shape) < 0.004] *= 9
    values[random.random(values.shape) < 0.01] = np.nan
    values[5] = np.nan
    return pl.DataFrame(
        {"site": [list(sizes)[own] for own in site], "a": values[:, 0], "b": values[:, 1]},
        nan_to_null=True,
    )


@pytest.fixture
def source(tmp_path):
    readings().write_csv(path := tmp_path / "in.csv")
    return path


@pytest.mark.parametrize("method", ["lof", "loop", "db", "angle", "zscore"])
def test_groups_on_disk_are_those_in_memory(source, method):
    whole = aloof.detect(source, method, by="site")
    paged = aloof.detect(source, method, by="site", memory="100kB")
    assert whole.details["groups"] == 4 and len(whole.unscored) >= 2
    assert_same(paged, whole)
    assert_same(paged.with_threshold(top=40), whole.with_threshold(top=40))


def test_groups_on_a_cluster_and_in_the_report(client, source, tmp_path):
    whole = aloof.detect(source, "lof", by="site")
    spread = aloof.detect(source, "lof", by="site", memory="100kB", client=client)
    assert_same(spread, whole)
    assert page_data(spread, tmp_path) == page_data(whole, tmp_path)


def test_the_top_rows_of_each_group(source):
    whole = aloof.top_outliers(source, n=2, by="site")
    np.testing.assert_array_equal(aloof.top_outliers(source, n=2, by="site", memory="100kB"), whole)


def test_a_model_of_groups_on_disk_scores_a_later_table(source, tmp_path):
    aloof.detect(source, "zscore", by="site", memory="100kB").model.save(tmp_path / "model.aloof")
    expected = aloof.detect(source, "zscore", by="site").model.score(readings(1))
    later = aloof.load(tmp_path / "model.aloof").score(readings(1))
    assert later.to_frame().equals(expected.to_frame())


def test_an_error_names_its_group_and_its_row_in_the_table():
    table = readings().drop_nulls()
    table[3, "a"], table[3, "b"], table[2000, "a"], table[2000, "b"] = None, None, 0, 0
    errors = []
    for storage in ({}, {"memory": "100kB"}):
        with pytest.raises(
            aloof.AloofError, match=r"In the group .* row 2001 is all zeros"
        ) as error:
            aloof.detect(table, "knn", by="site", metric="cosine", scale="none", **storage)
        errors.append(str(error.value))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    ("groups", "message"), [(1, "The group 0 takes about"), (10_000, "for 10,000 groups")]
)
def test_groups_that_outgrow_the_budget_are_refused(groups, message):
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    table = pl.DataFrame(rows, schema=["a", "b"]).with_columns(
        site=pl.int_range(len(rows)) % groups
    )
    with pytest.raises(aloof.AloofError, match=message):
        aloof.detect(table, "lof", by="site", memory="4MB")
