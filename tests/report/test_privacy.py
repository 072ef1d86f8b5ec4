"""A page names only flagged rows: no ID, label or free text of any other is in its bytes."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import aloof
from support.reports import faulty_fleet, page_text

COUNT = 500


def marked(pattern, count=COUNT, every=COUNT):
    return [pattern.format(f"zq{row % every}zq") for row in range(count)]


def named_on_the_page(result, folder):
    return {int(row) for row in re.findall(r"zq(\d+)zq", page_text(result, folder))}


@pytest.fixture(scope="module")
def patients():
    values = np.random.default_rng(0).uniform(10, 20, (COUNT, 2)).round(2)
    values[[5, 50, 400], 0] = 90, 120, 150
    return pl.DataFrame(values, ["dose", "level"]).with_columns(
        patient=pl.Series(marked("P-{}")),
        remark=pl.Series(marked("Seen at home, and is said to be {} for now")),
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "lof", "top": 3},
        {"method": "peaks", "top": 3},
        {"label": "remark"},
        {"memory": "40kB", "method": "knn", "top": 3},
        {
            "method": "spatial",
            "edges": list(zip(marked("P-{}"), marked("P-{}")[1:], strict=False)),
            "top": 3,
        },
        {"threshold": 1e9},
    ],
    ids=lambda options: "-".join(options),
)
def test_only_flagged_rows_are_named(patients, options, tmp_path):
    result = aloof.detect(patients, **options)
    assert result.is_outlier.sum() == (0 if "threshold" in options else 3)
    assert named_on_the_page(result, tmp_path) == set(np.flatnonzero(result.is_outlier))


def test_neither_an_index_nor_the_fitted_table_is_named(patients, tmp_path):
    frame = pd.DataFrame(patients.select("dose", "level").to_dict(as_series=False), marked("{}"))
    assert named_on_the_page(aloof.detect(frame), tmp_path) == {5, 50, 400}
    later = aloof.detect(patients[100:], "knn").model.score(patients[:100])
    assert named_on_the_page(later.with_threshold(top=2), tmp_path) == {5, 50}


def test_a_label_that_is_compared_and_a_group_that_is_an_id_are_not_named(patients, tmp_path):
    table = patients.select("dose", "level", ward=pl.Series(marked("{}", every=10)))
    result = aloof.detect(table, "knn", label="ward", top=3)
    assert named_on_the_page(result, tmp_path) == set(np.flatnonzero(result.is_outlier) % 10)

    table = table.with_columns(pl.Series("ward", [*marked("{}", COUNT - 1, 10), "zq77zq"]))
    result = aloof.detect(table, "knn", by="ward", roles={"ward": "id"}, top=3)
    assert "zq77zq" in " ".join(result.notes)
    assert named_on_the_page(result, tmp_path) == set(np.flatnonzero(result.is_outlier) % 10)


def test_notes_give_the_numbers_of_the_rows_that_they_quote(patients, tmp_path):
    lines = patients.write_csv().splitlines()
    lines[11] = "ask zq10zq," + lines[11].partition(",")[2]
    lines[21] = "zq20zq"
    (tmp_path / "in.csv").write_text("\n".join(lines))
    result = aloof.detect(tmp_path / "in.csv", "knn", top=3)
    assert "zq10zq" in " ".join(result.notes) and "zq20zq" in " ".join(result.notes)
    assert named_on_the_page(result, tmp_path) == {5, 50, 400}
    assert "row 11" in page_text(result, tmp_path)


def test_a_fleet_names_only_the_series_that_have_findings(tmp_path):
    text = page_text(aloof.detect(faulty_fleet()), tmp_path)
    assert set(re.findall(r"meter-m(\d+)-x", text)) == {"3", "5", "8"}


def test_no_folder_is_named(patients, tmp_path):
    (folder := tmp_path / "zq999zq").mkdir()
    patients.write_csv(folder / "in.csv")
    ends = patients["patient"]
    pl.DataFrame({"from": ends[:-1], "to": ends[1:]}).write_csv(folder / "edges.csv")
    result = aloof.detect(folder / "in.csv", "spatial", edges=folder / "edges.csv", top=3)
    assert named_on_the_page(result, tmp_path) == {5, 50, 400}
