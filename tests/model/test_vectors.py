import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import aloof
from aloof import AloofError

STRAYS = [3, 50, 211, 399]


def embeddings(seed=0, count=400, strays=STRAYS):
    """Like sentences on one subject: they share some directions, and near ones are 0.5 apart."""
    subject, random = np.random.default_rng(99).normal(size=(13, 96)), np.random.default_rng(seed)
    rows = 2 * subject[0] + random.normal(size=(count, 12)) @ subject[1:]
    rows += 2.5 * random.normal(size=rows.shape)
    rows[strays] = random.normal(size=(len(strays), 96))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def table(rows):
    counter = np.arange(len(rows)) ** 2 % 1009
    return pl.DataFrame({"n": counter, "topic": counter % 2 == 0, "embedding": rows})


def saved(frame, path):
    aloof.detect(frame, "knn").write(path)
    return path


def printed(rows, path):
    pd.DataFrame({"embedding": list(rows)}).to_csv(path)  # without commas, and over many lines
    return path


FORMS = {
    "array": lambda rows, folder: rows,
    "polars": lambda rows, folder: table(rows),
    "lists in pandas": lambda rows, folder: pd.DataFrame({"embedding": rows.tolist()}),
    "arrays in pandas": lambda rows, folder: pd.DataFrame({"embedding": list(rows)}),
    "arrow": lambda rows, folder: pa.table({"embedding": rows.tolist()}),
    "records": lambda rows, folder: [{"embedding": row} for row in rows.tolist()],
    "parquet": lambda rows, folder: saved(table(rows), folder / "a.parquet"),
    "jsonl": lambda rows, folder: saved(table(rows), folder / "a.jsonl"),
    "csv": lambda rows, folder: saved(table(rows), folder / "a.csv"),
    "csv from NumPy": lambda rows, folder: printed(rows, folder / "a.csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_default_flags_the_strays_in_any_form(form, tmp_path):
    result = aloof.detect(FORMS[form](embeddings(), tmp_path))
    assert set(STRAYS) <= set(np.flatnonzero(result.is_outlier))
    assert result.is_outlier.sum() <= len(STRAYS) + 1
    assert_allclose(result.scores, aloof.AutoDetector().fit(embeddings()).scores_, atol=1e-5)
    assert (result.details["metric"], result.details["scale"]) == ("cosine", "none")


def test_the_scores_follow_their_definition():
    rows = embeddings(count=60, strays=[3]).astype(float)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    remoteness = np.sort(cdist(rows, rows, "cosine"))[:, 20]

    def from_core(core):
        ridge = 0.3 * rows[core].var(axis=0).mean() * core.sum() * np.eye(96)
        for row in range(60):
            others = rows[core & (np.arange(60) != row)]
            offset, centred = rows[row] - others.mean(axis=0), others - others.mean(axis=0)
            yield np.sqrt(offset @ np.linalg.solve(centred.T @ centred + ridge, offset))

    def in_spreads(values, among=slice(None)):
        median, high = np.quantile(values[among], [0.5, 0.9])
        return (values - median) / (high - median)

    first = np.array([*from_core(remoteness <= np.quantile(remoteness, 0.9))])
    second = np.array([*from_core(in_spreads(first) <= 2.2)])
    usual, odds = in_spreads(second) <= 2.2, remoteness / np.maximum(1 - remoteness, 0.05)
    expected = np.maximum(in_spreads(second, usual) / 2.55, in_spreads(np.log(odds), usual) / 3.1)
    assert_allclose(aloof.detect(rows).scores, expected, atol=1e-9)


@pytest.mark.parametrize("method", ["knn", "lof"])
def test_the_cuts_of_other_methods_work_under_cosine_distance(method):
    result = aloof.detect(table(embeddings()), method, vectors="embedding")
    assert result.is_outlier[STRAYS].all() and result.is_outlier.mean() < 0.02
    kind = {"knn": aloof.KNN, "lof": aloof.LOF}[method]
    assert_array_equal(result.scores, kind(metric="cosine").fit(embeddings()).scores_)


def test_a_reason_names_the_nearest_rows(tmp_path):
    rows = embeddings()
    result, distances = aloof.detect(table(rows)), cdist(rows[50:51], rows, "cosine")[0]
    nearest, explanation = np.argsort(distances)[1:], result.explain(50)
    assert explanation.similar_rows == nearest[:10].tolist()
    assert f"similarity: {nearest[0] + 1} ({1 - distances[nearest[0]]:.2f}), " in explanation.text
    assert result.to_frame()["outlier_reason"][50] == explanation.text
    assert aloof.AutoDetector().fit(rows).explain(50).text == explanation.text
    assert result.summary()["compared"] == ["embedding"]
    assert any("not compared: n, topic" in note for note in result.notes)
    result.report(tmp_path / "report.html")


def test_a_saved_model_scores_calibrates_and_updates(tmp_path):
    fitted = aloof.detect(table(embeddings(strays=[])))
    fitted.model.save(tmp_path / "model")
    model, later = aloof.load(tmp_path / "model"), table(embeddings(1)).select("embedding")
    assert_array_equal(model.score(table(embeddings(strays=[]))).scores, fitted.scores)
    result = model.score(later)
    assert result.is_outlier[STRAYS].all() and "fitted rows" in result.explain(3).text
    assert_array_equal(model.score(embeddings(1)).scores, result.scores)
    assert result.p_values[STRAYS].max() < 0.01 and 0.4 < result.p_values.mean() < 0.6
    assert model.update(later).score(later).is_outlier[STRAYS].all()
    with pytest.raises(AloofError, match="have 96 numbers, but that in row 1 has 50"):
        model.score(table(embeddings()[:, :50]))


def test_on_disk_as_in_memory(tmp_path):
    rows = embeddings(count=3000)
    table(rows).write_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", rows)
    for name in ("a.parquet", "a.npy"):
        result = aloof.detect(tmp_path / name, memory="2MB")
        assert_array_equal(result.scores, aloof.detect(rows).scores)
        assert "nearest rows" in result.explain(3).text


def test_a_vector_with_the_wrong_label_is_odd_in_its_group():
    rows = np.r_[embeddings(strays=[]), np.roll(embeddings(1, strays=[]), 1, axis=1)]
    labels = np.repeat(["a", "b"], 400)
    labels[7] = "b"
    result = aloof.detect(pl.DataFrame({"label": labels, "embedding": rows}), by="label")
    assert result.ranked(1).tolist() == [7] and result.is_outlier[7]
    assert min(result.explain(7).similar_rows) >= 400


def test_empty_cells_copies_and_tiny_tables():
    cells = embeddings().tolist()
    cells[1], cells[2], cells[100:200] = None, [], [cells[0]] * 100
    result = aloof.detect(pl.DataFrame({"embedding": cells}))
    assert np.flatnonzero(np.isnan(result.scores)).tolist() == [1, 2]
    assert result.is_outlier[STRAYS].all() and not result.is_outlier[100]
    for few in ([cells[0]] * 5, cells[4:6], cells[4:7]):
        assert not aloof.detect(pl.DataFrame({"embedding": few})).is_outlier.any()


def test_a_short_list_among_other_columns_needs_naming():
    frame = pl.DataFrame(embeddings()[:, :4]).with_columns(place=embeddings()[:, 4:6])
    assert "place" not in aloof.detect(frame, "knn").summary()["compared"]
    assert aloof.detect(frame, "knn", vectors="place").summary()["compared"] == ["place"]
    assert aloof.detect(table(embeddings()), vectors=False).summary()["compared"] == ["n", "topic"]
    assert aloof.detect(frame.drop("place"), vectors=True).details["metric"] == "cosine"


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ({"v": [[0.5, 1, 2], [1, 2], [2, 1, 0]]}, {}, "have 3 numbers, but that in row 2 has 2"),
        ({"v": np.eye(9), "w": np.eye(9)}, {}, "Name one, as in vectors='v'"),
        ({"v": np.eye(9), "x": range(9)}, {"vectors": "x"}, "does not hold for 'x'"),
        ({"v": np.eye(9)}, {"metric": "manhattan"}, "Leave metric out, or use knn"),
        ({"v": np.eye(9), "x": range(9)}, {"weights": {"x": 2}}, "as a whole"),
        ({"v": np.eye(9)}, {"vectors": "v", "checks": "value"}, "checks does not apply"),
        ({"v": np.eye(9, k=1)}, {}, "row 9 is all zeros"),
    ],
)
def test_bad_vectors_are_refused(cells, options, message):
    with pytest.raises(AloofError, match=message):
        aloof.detect(pl.DataFrame(cells, strict=False), **options)
