"""What a page holds, without a browser."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import aloof
from aloof.cli import run
from aloof.methods.findings import KINDS
from aloof.report import words
from support.birds import birds, with_cell
from support.contract import EVERY_METHOD, sample_rows
from support.ledger import ledger
from support.reports import MARKUP, faulty_fleet, faulty_ledger, page_data, page_text

MASS = "Mass (g)"


@pytest.fixture(scope="module")
def table():
    return with_cell(with_cell(birds(), 0, "Flipper (mm)", 240.0), 4, MASS, 37_500.0)


def test_the_page_has_the_findings_and_every_cell_of_their_rows(tmp_path):
    table = faulty_ledger()
    result = aloof.detect(table)
    data, output = page_data(result, tmp_path), result.to_frame()
    listed = [(f["number"], f["kind"], f["column"], f["rows"]) for f in data["findings"]]
    assert listed == result.findings.select("finding", "kind", "column", "rows").rows()
    assert {row["number"] - 1 for row in data["rows"]} == set(np.flatnonzero(result.is_outlier))
    for row in data["rows"]:
        assert tuple(row["cells"]) == table.cast(pl.String).row(row["number"] - 1)
        added = output.row(row["number"] - 1, named=True)
        assert all(
            row[name] == added[f"outlier_{name}"] for name in ("reason", "finding", "expected")
        )


def test_a_row_stands_beside_the_similar_rows_of_its_explanation(table, tmp_path):
    result = aloof.detect(table, "knn", top=12)
    data, place = page_data(result, tmp_path), table.columns.index(MASS)
    assert [row["number"] - 1 for row in data["rows"]] == result.ranked(12).tolist()
    for row in data["rows"]:
        explanation, values = result.explain(row["number"] - 1), data["columns"][place]["values"]
        assert [number - 1 for number in row["similar"]["numbers"]] == explanation.similar_rows
        entries = row["similar"]["cells"][str(place)]
        assert [values[entry] for entry in entries] == explanation.similar_values[MASS]


def test_each_distinct_problem_shows_however_many_rows_another_has(tmp_path):
    rows = np.random.default_rng(0).normal(size=(100_000, 3)).clip(-3, 3)
    rows[:1600, 0], rows[5000:5003, 2] = 1000, 5
    result = aloof.detect(rows, "zscore", top=1603)
    assert set(result.ranked(1600)) == set(range(1600))
    data = page_data(result, tmp_path)
    assert len(data["findings"]) < 1600
    assert {5001, 5002, 5003} <= {row["number"] for row in data["rows"]}
    assert [problem["findings"] for problem in data["problems"]] == [1600, 3]


def test_known_findings_are_counted_but_not_listed(tmp_path):
    table = faulty_ledger()
    known = aloof.detect(table).findings.filter(pl.col("kind") != "typo")
    result = aloof.detect(table, known=known)
    data, text = page_data(result, tmp_path), page_text(result, tmp_path)
    assert [(f["kind"], f["row"]) for f in data["findings"]] == [("typo", 22)]
    assert [row["number"] for row in data["rows"]] == [22] and "A-00007" not in text
    assert f"{len(known)} findings are known, and are not listed" in text
    assert "typo" in result._repr_html_() and "-999 " not in result._repr_html_().split("Note")[0]
    all_known = aloof.detect(table, known=result.findings)
    assert page_data(all_known, tmp_path)["rows"] == []


def test_a_finding_without_rows_is_listed(tmp_path):
    later = ledger(400, seed=1).with_columns(weight=pl.lit(None, pl.Float64))
    result = aloof.detect(ledger(1000)).model.score(later)
    first = page_data(result, tmp_path)["findings"][0]
    assert (first["kind"], first["column"], first["row"]) == ("drift", "weight", None)


def test_every_kind_has_words():
    assert set(words.KINDS) == set(KINDS)


@pytest.mark.parametrize(
    ("make", "method"), [(faulty_ledger, "auto"), (faulty_ledger, "knn"), (faulty_fleet, "auto")]
)
def test_a_table_on_disk_has_the_page_that_it_has_in_memory(make, method, tmp_path):
    (make(6000) if make is faulty_ledger else make()).write_parquet(
        path := tmp_path / "table.parquet", row_group_size=500
    )
    options = {"top": 20} if method == "knn" else {}
    on_disk = aloof.detect(
        path, method, memory="1MB" if make is faulty_ledger else "2MB", **options
    )
    assert on_disk.details["backend"] == "disk"
    assert page_data(on_disk, tmp_path) == page_data(
        aloof.detect(path, method, **options), tmp_path
    )


@pytest.mark.parametrize(("method", "options"), EVERY_METHOD)
def test_every_method_has_a_report_for_fitted_and_for_new_rows(method, options, tmp_path):
    table = pl.DataFrame(sample_rows(), ["x0", "x1", "x2"])
    fitted = aloof.detect(table, method, top=1, **options)
    for result in (fitted, fitted.model.score(table[-20:] + 0.125).with_threshold(top=1)):
        row = page_data(result, tmp_path)["rows"][0]
        assert row["number"] == result.ranked(1)[0] + 1
        assert not row["finding"] or row["reason"] == result.explain(row["number"] - 1).text


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [5.0] * 9},
        {"x": [1.0, 2.5]},
        {"x": [0.5, 1, 2, 3, 4, 1e308, -1e308], "y": [1e-300, 0, 0, 0, None, 2e-300, 3e-300]},
        {"a": ["u", "v"] * 30 + ["w"], "b": ["p", "q"] * 30 + ["p"]},
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_awkward_tables_have_reports(columns, tmp_path):
    result = aloof.detect(pl.DataFrame(columns, strict=False))
    assert page_data(result, tmp_path)["rows"][0]["number"] == result.ranked(1)[0] + 1


def test_tables_without_a_scored_row_have_reports(table, tmp_path):
    model = aloof.detect(table, "knn", by="Species").model
    result = model.score(with_cell(table[:1], 0, "Species", "?!"))
    assert page_data(result, tmp_path)["rows"] == []
    assert "the model does not know the group" in result._repr_html_()
    assert "None of the 0 rows" in page_text(model.score(table[:0]), tmp_path)


def test_the_page_of_a_wide_table_with_many_outliers_is_bounded(tmp_path):
    rows = np.random.default_rng(0).normal(size=(600, 520))
    rows[:200:2, 519] += 500
    data = page_data(aloof.detect(rows, "zscore", contamination=0.5), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    for row in data["rows"]:
        assert data["columns"][row["blamed"][0]]["name"] == row["column"]


def test_long_texts_shorten_the_list_and_not_the_limit(tmp_path):
    texts = [f"{row} <&> " * 130 for row in range(2000)]
    table = ledger(2000).with_columns(pl.Series(name, texts) for name in ("memo", "note"))
    data = page_data(aloof.detect(table, "zscore", columns="price", top=900), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10e6
    assert 100 < len(data["rows"]) < 900 == data["counts"]["new_rows"]


def test_a_notebook_shows_the_findings_without_scripts(table):
    shown = aloof.detect(table.rename({MASS: MARKUP}), top=2)._repr_html_()
    assert "2 of the 300 rows stand out." in shown
    assert "&lt;/script&gt;&lt;b&gt;x&lt;/b&gt;" in shown and "script>" not in shown


def test_the_command_line_writes_reports_and_never_over_a_table(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.write_csv("birds.csv")
    table[1:4].write_csv("later.csv")
    assert run(["detect", "birds.csv", "--top", "2", "--report", "a.html", "--save", "m"]) == 0
    assert run(["score", "m", "later.csv", "--report", "b.html"]) == 0
    assert "2 of the 300 rows in birds.csv stand out." in (tmp_path / "a.html").read_text("utf-8")
    assert "None of the 3 rows in later.csv stands out." in (tmp_path / "b.html").read_text("utf-8")
    assert run(["detect", "birds.csv", "--report", "later.csv"]) == 2
    assert pl.read_csv("later.csv").height == 3


def test_nothing_of_the_report_is_imported_unless_it_is_asked_for():
    code = "import sys, aloof.cli.display, aloof.model.fit, aloof.model.explaining"
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True
    )
    assert not {"aloof.report.rendering", "jinja2", "plotly"} & set(loaded.split())
