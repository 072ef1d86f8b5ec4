"""Memory, disk and a cluster give the same output, reasons, findings and notes."""

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import aloof
from support.awkward import seeded
from support.reports import page_data

pytestmark = pytest.mark.filterwarnings("ignore::aloof.AloofWarning")


def messy_export(path, seed, count=1500):
    """Mixed columns, with gaps, unreadable cells, wrong values, a typo and a repeated row."""
    random = np.random.default_rng(seed)
    kind = random.choice(3, count, p=[0.6, 0.38, 0.02])
    quantity, price = random.integers(1, 30, count), random.uniform(2, 90, count).round(2)
    columns = {
        "order": [f"A-{number:05}" for number in range(count)],
        "city": np.array(["Boston", "Denver", "Memphis"])[kind].tolist(),
        "weight": (10 + 20 * kind + random.normal(size=count)).round(2).tolist(),
        "quantity": quantity.tolist(),
        "price": price.tolist(),
        "total": (quantity * price).round(2).tolist(),
    }
    faults = [("weight", "2O.5"), ("price", "see row 7"), ("weight", ""), ("total", "12345.67")]
    faults += [("city", "Bostno"), ("weight", "480"), ("city", "")]
    for name, cell in faults * int(random.integers(1, 3)):
        columns[name][random.integers(count)] = cell
    frame = pl.DataFrame({name: list(map(str, cells)) for name, cells in columns.items()})
    pl.concat([frame, frame[int(random.integers(count))]]).write_csv(path, quote_style="never")
    return path


def assert_same(paged, whole):
    assert type(paged) is aloof.Result
    assert paged.details["backend"] in ("disk", "dask")
    assert paged.to_frame().equals(whole.to_frame())
    assert paged.findings.equals(whole.findings)
    assert paged.notes == whole.notes
    assert str(paged.unscored) == str(whole.unscored)
    rows = [*whole.ranked(3), 0]
    assert paged.explainer.lines(rows) == whole.explainer.lines(rows)
    assert repr(paged.explain(rows[0])) == repr(whole.explain(rows[0]))


@settings(seeded(6), phases=[Phase.generate])
@given(st.integers(0, 10**6), st.sampled_from(["auto", "lof", "zscore", "mahalanobis"]))
def test_mixed_tables_with_bad_cells(client, tmp_path_factory, seed, method):
    folder = tmp_path_factory.mktemp("messy")
    source, later = messy_export(folder / "a.csv", seed), messy_export(folder / "b.csv", seed + 1)
    whole = aloof.detect(source, method)
    assert whole.is_outlier.any()
    for storage in ({"memory": "300kB"}, {"memory": "300kB", "client": client}):
        assert_same(aloof.detect(source, method, **storage), whole)
        assert_same(whole.model.score(later, **storage), whole.model.score(later))


@pytest.mark.parametrize("method", ["auto", "zscore", "esd", "mahalanobis", "deviation"])
def test_a_method_that_scores_a_row_alone_runs_on_disk_and_saves_a_model(tmp_path, method):
    source = messy_export(tmp_path / "a.csv", 0)
    paged, whole = aloof.detect(source, method, memory="300kB"), aloof.detect(source, method)
    assert_same(paged, whole)
    paged.model.save(tmp_path / "model.aloof")
    later = messy_export(tmp_path / "b.csv", 1)
    scored = aloof.load(tmp_path / "model.aloof").score(later)
    np.testing.assert_array_equal(scored.scores, whole.model.score(later).scores)


def test_on_disk_a_reason_spares_what_is_ordinary_for_a_rare_category():
    random, is_rare = np.random.default_rng(0), np.arange(60_000) % 2000 == 7
    volts = random.normal(230, 2, 60_000)
    volts[7] = 260
    load = np.where(is_rare, 500, 10) + random.normal(size=60_000)
    frame = pl.DataFrame({"kind": np.where(is_rare, "mill", "home"), "load": load, "volts": volts})
    result = aloof.detect(frame, "lof", n_neighbors=5, memory="4MB")
    assert result.details["backend"] == "disk"
    assert [reason.column for reason in result.explain(7).reasons] == ["volts"]


def test_a_cluster_gives_the_page_that_memory_does(client, tmp_path):
    source = messy_export(tmp_path / "a.csv", 0)
    spread = aloof.detect(source, memory="300kB", client=client)
    assert page_data(spread, tmp_path) == page_data(aloof.detect(source), tmp_path)
