"""Findings, the worklist, and recognising the findings of an earlier run."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import aloof
from support.ledger import ledger, with_cells

COLUMNS = "finding kind column rows row group start end score known text"


@pytest.fixture(scope="module")
def orders():
    faults = {(row, "weight"): -200.0 for row in range(100, 160)}
    return with_cells(ledger(1000), {(3, "total"): 77777.0, (9, "weight"): 480.0, **faults})


def test_each_problem_is_one_finding_and_the_worst_is_first(orders):
    result = aloof.detect(orders)
    findings, output = result.findings, result.to_frame()
    assert findings.columns == COLUMNS.split()
    assert findings["finding"].to_list() == [1, 2, 3]
    assert findings["score"].is_sorted(descending=True)
    by_kind = {line["kind"]: line for line in findings.iter_rows(named=True)}
    assert {kind: (own["column"], own["rows"]) for kind, own in by_kind.items()} == {
        "rule": ("total", 1),
        "value": ("weight", 1),
        "batch": ("weight", 60),
    }
    assert by_kind["rule"]["row"] == 3
    assert by_kind["rule"]["text"].startswith("A-00003: ")
    assert float(output["outlier_expected"][3]) == pytest.approx(ledger(1000)["total"][3])
    for line in findings.iter_rows(named=True):
        own = output.filter(outlier_finding=line["finding"])
        assert (own.height, own["outlier_score"].max()) == (line["rows"], line["score"])
        assert set(own["outlier_kind"]) == {line["kind"]}
    assert (output["outlier_finding"].is_not_null() == output["is_outlier"]).all()


@pytest.mark.parametrize("method", ["knn", "zscore", "peaks"])
def test_other_methods_give_a_finding_for_each_flagged_row(method):
    result = aloof.detect(with_cells(ledger(300), {(9, "weight"): 480.0}), method, top=3)
    assert result.findings["row"].to_list() == result.ranked(result.is_outlier.sum()).tolist()
    assert set(result.findings["kind"]) == {"row"}
    row = result.to_frame().row(9, named=True)
    assert (row["outlier_column"], row["outlier_finding"]) == ("weight", 1)
    assert 5 < float(row["outlier_expected"]) < 35


def test_a_clean_table_has_no_findings_but_the_same_columns():
    findings = aloof.detect(ledger(300)).findings
    assert (findings.height, findings.columns) == (0, COLUMNS.split())


@pytest.mark.parametrize("storage", [{}, {"memory": "200kB"}])
def test_the_worklist_has_the_flagged_rows_worst_first(orders, tmp_path, storage):
    result = aloof.detect(orders, **storage)
    result.write(tmp_path / "list.csv", only_flagged=True)
    listed = pl.read_csv(tmp_path / "list.csv")
    assert (listed["row"] - 1).to_list() == result.ranked(62).tolist()
    assert listed["order"].to_list() == orders["order"].gather(listed["row"] - 1).to_list()


@pytest.mark.parametrize("name", ["seen.csv", "seen.xlsx", "seen.parquet", None])
@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("order")])
def test_known_findings_are_recognised_in_a_reordered_longer_table(orders, tmp_path, name, columns):
    earlier = aloof.detect(orders.select(columns))
    known = earlier.findings if name is None else tmp_path / name
    if name:
        earlier.write_findings(known)
    more = with_cells(ledger(1300)[1000:], {(5, "weight"): 470.0, (6, "weight"): -200.0})
    later = pl.concat([orders, more]).reverse().select(columns)
    result = aloof.detect(later, known=known)
    assert result.findings.filter("known").height == 3
    assert result.findings.filter(~pl.col("known"))["row"].to_list() == [1299 - 1005]
    result.write(tmp_path / "list.csv", only_flagged=True)
    assert pl.read_csv(tmp_path / "list.csv")["weight"].to_list() == [470]


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("order")])
@pytest.mark.parametrize("count", [1, 8])
def test_a_known_rule_does_not_hide_a_further_row_that_breaks_it(count, columns):
    old = {(row, "total"): 7000.0 + row for row in range(count)}
    known = aloof.detect(with_cells(ledger(900), old).select(columns), checks="rule").findings
    later = with_cells(ledger(900), old | {(40, "total"): 77777.0}).reverse().select(columns)
    findings = aloof.detect(later, known=known, checks="rule").findings
    assert sorted(findings.select("known", "rows").rows()) == [(False, 1), (True, count)]
    assert findings.filter(~pl.col("known"))["row"].item() == 899 - 40


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("order")])
@pytest.mark.parametrize("old", [[5], [5, 6, 6]])
def test_a_known_copy_does_not_hide_another(old, columns):
    rows = ledger(400).select(columns)
    known = aloof.detect(pl.concat([rows, rows[old]])).findings
    assert known["kind"].to_list() == ["duplicate"]
    findings = aloof.detect(pl.concat([rows, rows[[77]]]), known=known).findings
    assert findings["known"].to_list() == [False]
    findings = aloof.detect(
        pl.concat([rows[old], rows[[77]], rows]).reverse(), known=known
    ).findings
    assert sorted(findings.select("known", "rows").rows()) == [(False, 1), (True, len(old))]


def test_a_findings_file_may_be_edited_in_a_spreadsheet(orders, tmp_path):
    kept = aloof.detect(orders).findings.filter(pl.col("kind") != "rule").reverse()
    edited = kept.drop("score", "finding").with_columns(comment=pl.lit("checked; fine"))
    lines = edited.rename(str.title).write_csv(separator=";")
    (tmp_path / "seen.csv").write_text(f"Reviewed in May\n\n{lines}")
    findings = aloof.detect(orders, known=tmp_path / "seen.csv").findings
    assert findings.filter(~pl.col("known"))["kind"].to_list() == ["rule"]


@pytest.mark.parametrize("storage", [{}, {"memory": "200kB"}])
def test_findings_open_in_the_spreadsheet_that_saved_the_input(orders, tmp_path, storage):
    source, seen = tmp_path / "orders.csv", tmp_path / "seen.csv"
    text = orders.rename({"weight": "Größe"}).write_csv(separator=";", decimal_comma=True)
    source.write_text(text, encoding="cp1252")
    result = aloof.detect(source, **storage)
    result.write_findings(seen)
    assert seen.read_bytes().startswith(b"\xef\xbb\xbffinding;kind;")
    written = pl.read_csv(seen, separator=";", decimal_comma=True)
    assert written.select("score", "text").equals(result.findings.select("score", "text"))
    assert aloof.detect(source, known=seen).findings["known"].all()


def test_a_long_known_finding_does_not_vouch_for_another_month():
    def month(rows):
        cells = {(row, "total"): 7000.0 + row for row in rows}
        return with_cells(ledger(6000), cells)

    known = aloof.detect(month(range(130)), checks="rule").findings
    findings = aloof.detect(month([known["row"].item(), 500]), checks="rule", known=known).findings
    assert findings.filter(~pl.col("known"))["row"].to_list() == [500]


def test_without_labels_a_known_value_vouches_only_for_a_row_that_is_blamed_for_it():
    rows = ledger(600).drop("order", "total")
    known = aloof.detect(rows, "knn", contamination=0.3).findings
    assert aloof.detect(rows, "knn", contamination=0.3, known=known).findings["known"].all()
    known = pl.DataFrame({"kind": "value", "column": "quantity", "text": "quantity 7; usually 9"})
    later = with_cells(rows, {(4, "quantity"): 7, (4, "weight"): 480.0})
    assert aloof.detect(later, known=known).findings["known"].to_list() == [False]


def hourly(count):
    hours = np.arange(count)
    load = 50 + 20 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(0, 0.5, count)
    load[[114, 714][: 1 + (count > 714)]] += 25  # from the day's low to an ordinary value
    return pd.Series(load.round(2), pd.date_range("2024-02-01", periods=count, freq="h"), name="kw")


@pytest.mark.parametrize("spelling", ["%-m/%-d/%y %-I:%M %p", "%d.%m.%Y %H:%M"])
def test_an_event_is_known_after_a_spreadsheet_has_respelled_its_times(spelling):
    known = aloof.detect(hourly(600)).findings
    known = known.with_columns(pl.col("start", "end").str.to_datetime().dt.strftime(spelling))
    known = known.with_columns(pl.col("text") + " (as another run put it)")
    findings = aloof.detect(hourly(900), known=known).findings
    assert sorted(findings.select("row", "known").rows()) == [(114, True), (714, False)]


@pytest.mark.parametrize("name", ["kw", None])
def test_the_index_of_a_pandas_series_is_its_time(tmp_path, name):
    series = hourly(600).rename(name)
    result = aloof.detect(series)
    assert result.findings.select("kind", "row").rows() == [("spike", 114)]
    assert result.to_frame().index.equals(series.index)
    assert result.model.score(hourly(900).rename(name)[600:]).findings["row"].to_list() == [114]
    result.write(tmp_path / "all.parquet")
    result.write(tmp_path / "list.csv", only_flagged=True)
    assert pd.read_parquet(tmp_path / "all.parquet").shape[0] == 600
    assert pl.read_csv(tmp_path / "list.csv").width == 3 + 7
    of_numbers = aloof.detect(series.to_numpy(), "zscore").model
    assert (of_numbers.score(series).scores == aloof.detect(series, "zscore").scores).all()


def test_a_series_is_not_fitted_with_a_cut_that_it_could_never_use():
    with pytest.raises(aloof.AloofError, match="time=False"):
        aloof.detect(hourly(600), fdr=0.1)


@pytest.mark.parametrize("name", ["none.jsonl", "none.csv", "none.xlsx"])
def test_no_findings_are_known_after_a_clean_table(orders, tmp_path, name):
    aloof.detect(ledger(300)).write_findings(tmp_path / name)
    result = aloof.detect(orders, known=tmp_path / name)
    assert result.findings["known"].to_list() == [False] * 3
    with pytest.raises(aloof.AloofError, match="never overwritten"):
        result.write(tmp_path / name)


@pytest.mark.parametrize("storage", [{}, {"memory": "200kB"}])
def test_a_model_of_several_files_knows_a_single_one_by_its_name(tmp_path, storage):
    paths = [tmp_path / "light.csv", tmp_path / "heavy.csv"]
    for path, city in zip(paths, ["Boston", "Denver"], strict=True):
        ledger(400).filter(city=city).drop("city").write_csv(path)
    model = aloof.detect(paths, by="file").model
    later = ledger(40, seed=1).filter(city="Boston").drop("city")
    with_cells(later, {(2, "weight"): 31.0}).write_csv(paths[0])
    findings = model.score(paths[0], **storage).findings.filter(pl.col("rows") > 0)
    assert findings.select("row", "group").rows() == [(2, "light.csv")]


def test_another_table_is_not_taken_for_findings(orders):
    with pytest.raises(aloof.AloofError, match="no column kind or column or text"):
        aloof.detect(orders, known=orders)
    with pytest.raises(aloof.AloofError, match="takes one file"):
        aloof.detect(orders, known=["may.csv", "june.csv"])


@pytest.mark.parametrize("method", ["auto", "lof", "mahalanobis"])
@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("price", pl.lit(None, pl.Float64), "gone empty"),
        ("weight", pl.lit(10.0), "in every row"),
        ("weight", pl.col("weight") * 2.2, "moved"),
    ],
)
def test_a_saved_model_finds_a_column_that_has_drifted(tmp_path, method, column, change, words):
    aloof.detect(ledger(600), method).model.save(tmp_path / "model.aloof")
    model, healthy = aloof.load(tmp_path / "model.aloof"), ledger(300, seed=1)
    assert "drift" not in model.score(healthy).findings["kind"]
    worst = model.score(healthy.with_columns(change.alias(column))).findings.row(0, named=True)
    assert (worst["kind"], worst["column"], worst["rows"]) == ("drift", column, 0)
    assert words in worst["text"]


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_a_column_that_was_constant_is_still_checked(method):
    fitted = ledger(300).with_columns(rate=pl.lit(0.2))
    later = with_cells(fitted[:20], {(2, "rate"): 20.0})
    assert "rate" in aloof.detect(fitted, method).model.score(later).findings["column"]


def test_one_unusable_row_does_not_fail_its_batch():
    rows = np.random.default_rng(0).normal(5, 1, (100, 3))
    model = aloof.detect(rows, "knn", metric="cosine", scale="none").model
    result = model.score([[5, 5, 5], [np.inf, 5, 5], [0, 0, 0], [5, -5, 5]])
    assert np.isnan(result.scores).tolist() == [False, True, True, False]
    assert result.is_outlier[3]
    assert [rows.tolist() for rows in result.unscored.values()] == [[1], [2]]


@pytest.mark.parametrize("method", ["auto", "lof"])
def test_an_empty_batch_is_an_empty_result(tmp_path, method):
    model = aloof.detect(ledger(200), method).model
    ledger(200)[:0].write_csv(tmp_path / "none.csv")
    (tmp_path / "none.jsonl").touch()
    for empty in (ledger(200)[:0], [], tmp_path / "none.csv", tmp_path / "none.jsonl"):
        result = model.score(empty, memory="1MB").with_threshold(top=3)
        assert (len(result.scores), result.findings.height, result.to_frame().height) == (0, 0, 0)
        assert result.summary()["rows"] == 0
    assert model.score(ledger(2)).with_threshold(top=3).is_outlier.all()
    assert not len(aloof.detect(np.eye(9), method).model.score(np.empty((0, 9))).scores)


def test_a_repair_that_the_column_cannot_hold_is_not_proposed():
    random = np.random.default_rng(0)
    quantity, price = random.integers(1, 30, 500), random.uniform(2, 90, 500).round(2)
    orders = pl.DataFrame({"quantity": quantity, "price": price, "total": quantity * price})
    orders = with_cells(orders, {(7, "total"): quantity[7] * price[7] + 100})
    row = aloof.detect(orders.with_columns(pl.col("total").round(2))).to_frame().row(7, named=True)
    row[row["outlier_column"]] = float(row["outlier_expected"])
    assert row["quantity"] * row["price"] == pytest.approx(row["total"])
