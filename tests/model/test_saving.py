"""Saved models: what they hold, old ones, and damaged ones."""

import hashlib
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import aloof
from aloof import AloofError
from aloof.methods import METHODS
from aloof.model import archive as store
from support.ledger import ledger

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = np.random.default_rng(0).normal(size=(30, 2))
# Set ALOOF_EXAMPLES for a longer search.
EXAMPLES = int(os.environ.get("ALOOF_EXAMPLES", 150))
quick = settings(max_examples=EXAMPLES, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model's bytes, its scores for ROWS + 0.1, and a path for damaged copies."""
    path = tmp_path_factory.mktemp("models") / "model.aloof"
    model = aloof.detect(ROWS, "lof", n_neighbors=3).model
    model.save(path)
    return path.read_bytes(), model.score(ROWS + 0.1).scores, path


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def test_arrays_and_values_come_back_as_they_were(tmp_path):
    arrays = [ROWS.T, ROWS[:0], np.arange(3, dtype=np.int32), ROWS > 0, np.array(2.5)]
    store.write_archive(tmp_path / "a", {"arrays": arrays, "cut": np.inf, "k": np.int64(3)})
    content = store.read_archive(tmp_path / "a", lambda content, version: content)
    assert (content["cut"], content["k"]) == (np.inf, 3)
    for loaded, original in zip(content["arrays"], arrays, strict=True):
        assert_array_equal(loaded, original, strict=True)


def test_a_model_is_json_and_plain_arrays(saved):
    contents = members(saved[0])
    assert json.loads(contents.pop("model.json"))["version"] == store.VERSION
    del contents["sha256.txt"]
    pools = {name: np.load(io.BytesIO(data), allow_pickle=False) for name, data in contents.items()}
    assert np.isin(ROWS, pools["float64.npy"]).all()


def saved_models():
    """Each fixture with what it gave for the later table when it was saved."""
    for listing in sorted(FIXTURES.glob("version-*/expected.json")):
        for name, expected in json.loads(listing.read_text()).items():
            path = listing.with_name(f"{name}.aloof")
            yield pytest.param(path, expected, id=f"{path.parent.name}-{name}")


@pytest.mark.parametrize(("path", "expected"), list(saved_models()))
def test_models_saved_by_earlier_versions_still_score(path, expected, tmp_path):
    later, scores = path.with_name("later.csv"), np.array(expected["scores"], float)
    if path.match("version-1/auto*"):  # The method has changed, so only its verdicts can last.
        with pytest.warns(aloof.AloofWarning, match="fitted again"):
            model = aloof.load(path)
        result = model.score(later)
        assert_array_equal(np.isnan(result.scores), np.isnan(scores))
    else:
        model = aloof.load(path)
        result = model.score(later)
        assert_allclose(result.scores, scores, rtol=1e-9)
    assert np.flatnonzero(result.is_outlier).tolist() == expected["flagged"]
    assert result.to_frame().height == len(result.scores)
    model.save(tmp_path / "again.aloof")
    assert_array_equal(aloof.load(tmp_path / "again.aloof").score(later).scores, result.scores)


def test_a_newer_model_asks_for_an_upgrade(saved):
    data, _, path = saved
    repack(path, {"model.json": json.dumps({"format": store.FORMAT, "version": 99})})
    with pytest.raises(AloofError, match=r"newer aloof, in version 99 .* Upgrade"):
        aloof.load(path)
    assert np.isfinite(aloof.load(repack(path, members(data))).threshold)


def test_an_edited_model_is_refused(saved):
    contents = members(saved[0])
    contents["model.json"] = contents["model.json"].replace(
        b'"n_neighbors": 3', b'"n_neighbors": 9'
    )
    with pytest.raises(AloofError, match="changed after it was saved"):
        aloof.load(repack(saved[2], contents))


@pytest.mark.parametrize(
    "header", [{"descr": "|O", "shape": (1,)}, {"descr": "<f8", "shape": (10**13,)}]
)
def test_an_array_header_is_not_believed(saved, header):
    array = io.BytesIO()
    np.lib.format.write_array_header_1_0(array, header | {"fortran_order": False})
    contents = members(saved[0]) | {"float64.npy": array.getvalue() + bytes(8)}
    with pytest.raises(AloofError, match="does not hold what its header says"):
        aloof.load(repack(saved[2], contents))


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_JSON_BYTES"])
def test_size_limits(saved, monkeypatch, limit):
    data, _, path = saved
    model = aloof.load(repack(path, members(data)))
    monkeypatch.setattr(store, limit, 100)
    with pytest.raises(AloofError, match="the limit is 100"):
        aloof.load(path)
    with pytest.raises(AloofError, match="too large"):
        model.save(path)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    with pytest.raises(AloofError, match="not an aloof model"):
        aloof.load(tmp_path / "table.csv")
    with pytest.raises(AloofError, match="No such file"):
        aloof.load(tmp_path / "absent.aloof")


def test_a_failed_save_leaves_the_earlier_model(saved, monkeypatch):
    data, _, path = saved
    path.write_bytes(data)
    model = aloof.load(path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(store.npy, "write_array_header_1_0", full_disk)
    with pytest.raises(AloofError, match="No space left"):
        model.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [data]


@quick
@given(st.data())
def test_damaged_bytes_give_a_clear_error_or_the_same_model(saved, data):
    original, scores, path = saved
    start = data.draw(st.integers(0, len(original) - 1))
    stop = start + data.draw(st.sampled_from([0, 1, 4, len(original)]))
    path.write_bytes(original[:start] + data.draw(st.binary(max_size=4)) + original[stop:])
    try:
        model = aloof.load(path)
    except AloofError as error:
        assert str(path) in str(error)
    else:
        assert_array_equal(model.score(ROWS + 0.1).scores, scores)


@quick
@given(st.data())
def test_sealed_nonsense_never_gives_a_traceback_on_loading(saved, data):
    original, _, path = saved
    contents = members(original)
    described = json.loads(contents["model.json"])
    parent, key = described, "content"
    while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 5)):
        parent = parent[key]
        key = data.draw(
            st.sampled_from(list(parent if isinstance(parent, dict) else range(len(parent))))
        )
    parent[key] = data.draw(st.sampled_from([None, -1, 10**30, "x", [], {}, [[1]], 1e400]))
    contents["model.json"] = json.dumps(described).encode()
    seal = hashlib.sha256(contents["model.json"])
    for name in sorted(name for name in contents if name.endswith(".npy")):
        seal.update(np.load(io.BytesIO(contents[name])).data)
    contents["sha256.txt"] = seal.hexdigest()
    try:
        assert isinstance(aloof.load(repack(path, contents)), aloof.Model)
    except AloofError as error:
        assert "changed after" not in str(error)


def arrays_in(value):
    """Each array of a method's state, as its container and its key there."""
    for key in value if isinstance(value, dict) else range(len(value)):
        if isinstance(value[key], np.ndarray):
            yield value, key
        elif isinstance(value[key], dict | list):
            yield from arrays_in(value[key])


@pytest.mark.parametrize("method", METHODS)
def test_a_state_array_that_is_cut_short_is_refused(tmp_path, method):
    options = {"coordinates": ["x0"]} if method == "spatial" else {}
    aloof.detect(np.r_[ROWS, ROWS + 9], method, **options).model.save(tmp_path / "whole")
    assert "on 60 rows" in repr(aloof.load(tmp_path / "whole"))
    content = store.read_archive(tmp_path / "whole", lambda content, version: content)
    for holder, key in arrays_in(content["groups"][0]["fit"]["state"]):
        whole = holder[key]
        is_free = key in ("core", "edges", "roots")  # These of `auto`'s may have any length.
        if whole.size and not is_free:
            holder[key] = whole[:-1]
            store.write_archive(tmp_path / "short", content)
            holder[key] = whole
            with pytest.raises(AloofError, match="damaged"):
                aloof.load(tmp_path / "short")


@pytest.mark.parametrize(
    ("method", "options", "has_regulars"),
    [
        ("auto", {}, True),
        ("auto", {"ignore": "email"}, False),
        ("auto", {"columns": ["weight"]}, False),
        ("lof", {}, False),
    ],
)
def test_a_model_holds_only_the_ids_that_repeat_and_that_it_uses(
    tmp_path, method, options, has_regulars
):
    emails = ["once@example.org", *(f"regular{row % 200}@example.org" for row in range(999))]
    orders = ledger(1000).with_columns(email=pl.Series(emails))
    result = aloof.detect(orders, method, **options)
    result.model.save(tmp_path / "model.aloof")
    with zipfile.ZipFile(tmp_path / "model.aloof") as archive:
        text = archive.read("model.json").decode()
    assert ("regular7@" in text, "once@" in text, "A-000" in text) == (has_regulars, False, False)
    assert np.array_equal(aloof.load(tmp_path / "model.aloof").score(orders).scores, result.scores)


@pytest.mark.parametrize("method", ["auto", "lof"])
def test_a_model_of_a_frame_with_ids_scores_an_array_of_its_compared_columns(method):
    orders = ledger(300).drop("city")
    model = aloof.detect(orders, method).model
    later = ledger(20, seed=1).drop("city")
    later[3, "total"] = 9e4
    result = model.score(later.drop("order").to_numpy())
    assert_allclose(result.scores, model.score(later).scores, rtol=1e-5)
    assert result.findings["row"].to_list() == [3]
    assert result.to_frame().height == 20
