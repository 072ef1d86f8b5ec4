import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from aloof import AloofError, KNeighborsTransformer, NearestNeighbors

FORMS = ["euclidean", "cityblock", "cosine", "haversine", "sparse", "sparse cosine", "precomputed"]


@st.composite
def searches(draw):
    """Fitted rows and queries, with ties and copies, and the distances between them."""
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    form, count = draw(st.sampled_from(FORMS)), draw(st.sampled_from([2, 9, 70, 400]))
    shape = count + 20, 2 if form == "haversine" else draw(st.integers(1, 4))
    pool = random.integers(1, 4, shape) / 2 if draw(st.booleans()) else random.random(shape)
    metric = {"sparse": "euclidean", "sparse cosine": "cosine"}.get(form, form)
    if "sparse" in form:
        pool, values = np.zeros((len(pool), 100)), pool
        np.put_along_axis(pool, random.integers(0, 12, shape) * 9, values, axis=1)
    pool = pool[random.integers(0, draw(st.sampled_from([3, len(pool)])), len(pool))]
    table = pairwise_distances(pool, pool[:count], metric.replace("precomputed", "cityblock"))
    if form == "precomputed":
        pool = table
    elif "sparse" in form:
        pool = sparse.csr_matrix(pool)
    asked = draw(st.sampled_from([None, slice(count), slice(count - 2, None)]))
    queries = None if asked is None else pool[asked]
    return metric, pool[:count], queries, table[asked or slice(count)]


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(searches(), st.sampled_from([1, 3, 40, 1000]), st.sampled_from([0.0007, 0.3141, 1.2345]))
def test_it_equals_scikit_learn(search, count, radius):
    metric, rows, queries, table = search
    count = min(count, rows.shape[0] - (queries is None))
    ours, peer = (
        kind(n_neighbors=count, radius=radius, metric=metric).fit(rows)
        for kind in (NearestNeighbors, theirs.NearestNeighbors)
    )
    distances, numbers = ours.kneighbors(queries)
    # Rows that tie may be listed in another order, so the numbers are checked by their distances.
    assert_allclose(distances, peer.kneighbors(queries)[0], atol=1e-7)
    assert_allclose(distances, np.take_along_axis(table, numbers, axis=1), atol=1e-7)
    assert (np.diff(np.sort(numbers)) > 0).all()
    if queries is None:
        assert (numbers != np.arange(len(numbers))[:, None]).all()

    distances, numbers = ours.radius_neighbors(queries)
    for query, expected in enumerate(peer.radius_neighbors(queries, return_distance=False)):
        assert sorted(numbers[query]) == sorted(expected)
        assert np.allclose(distances[query], table[query, numbers[query]], atol=1e-7)


@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_the_graphs_of_a_larger_table_equal_scikit_learns(metric, algorithm):
    rows = np.random.default_rng(0).uniform(-1.5, 1.5, (3000, 2)) * [1, 2]
    ours = NearestNeighbors(radius=0.05, metric=metric, algorithm=algorithm).fit(rows)
    peer = theirs.NearestNeighbors(radius=0.05, metric=metric).fit(rows)
    for name in ("kneighbors_graph", "radius_neighbors_graph"):
        for queries, mode in [(None, "distance"), (rows, "connectivity"), (-rows[:7], "distance")]:
            found, expected = (getattr(one, name)(queries, mode=mode) for one in (ours, peer))
            assert type(found) is type(expected)
            assert found.nnz == expected.nnz
            assert abs(found - expected).max() < 1e-12


@pytest.mark.filterwarnings("ignore:Skipping check")
@pytest.mark.parametrize(
    "estimator",
    [NearestNeighbors(), NearestNeighbors(metric="precomputed"), KNeighborsTransformer()],
    ids=repr,
)
def test_check_estimator(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_transformer_equals_scikit_learns(mode):
    rows, new = np.random.default_rng(0).normal(size=(2, 100, 3))
    ours, peer = KNeighborsTransformer(mode=mode), theirs.KNeighborsTransformer(mode=mode)
    found, expected = ours.fit_transform(rows), peer.fit_transform(rows)
    assert_array_equal(found.indices, expected.indices)
    assert_allclose(found.data, expected.data)
    again = pickle.loads(pickle.dumps(ours))
    assert abs(again.transform(new) - peer.transform(new)).max() < 1e-12
    assert_array_equal(ours.get_feature_names_out(), peer.get_feature_names_out())


def test_a_row_comes_before_its_copies():
    graph = KNeighborsTransformer(n_neighbors=2).fit_transform(np.ones((9, 2)))
    assert graph.indices[::3].tolist() == list(range(9))
    assert graph.data.tolist() == [0] * 27


@pytest.mark.filterwarnings("error")  # such as the one for a graph that is not sorted
def test_it_feeds_dbscan_and_tsne():
    rows = np.random.default_rng(0).normal(size=(60, 3)) + np.repeat([[0], [20]], 30, axis=0)
    graph = NearestNeighbors(radius=1.5).fit(rows).radius_neighbors_graph(rows, mode="distance")
    labels = DBSCAN(1.5, metric="precomputed").fit_predict(graph)
    assert_array_equal(labels, DBSCAN(1.5).fit_predict(rows))

    layout = TSNE(perplexity=5, metric="precomputed", init="random", random_state=0, max_iter=250)
    points = make_pipeline(KNeighborsTransformer(n_neighbors=16), layout).fit_transform(rows)
    nearest = theirs.NearestNeighbors(n_neighbors=1).fit(points).kneighbors()[1][:, 0]
    assert np.mean(nearest // 30 == np.arange(60) // 30) > 0.9


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda search: search.kneighbors(n_neighbors=3), "only 2 neighbours"),
        (lambda search: search.kneighbors(n_neighbors=0), "n_neighbors must be a whole number"),
        (lambda search: search.radius_neighbors(radius=np.nan), "radius must be a number"),
        (lambda search: search.kneighbors_graph(mode="far"), "connectivity, distance"),
        (lambda search: search.set_params(n_jobs=2), "threads"),
    ],
)
def test_bad_questions_are_refused(ask, message):
    with pytest.raises(AloofError, match=message):
        ask(NearestNeighbors().fit([[0], [1], [2]]))
