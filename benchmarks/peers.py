"""Other libraries' exact searches for nearest rows, each at its best settings."""

import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from aloof.runtime.threads import available_cores
from harness import in_new_process, steady_seconds

Search = Callable[[np.ndarray, int], object]

_TRIAL_QUERIES = 1024


def _pykdtree(rows: np.ndarray, order: float) -> Search:
    from pykdtree.kdtree import KDTree

    return KDTree(rows).query


def _napf(rows: np.ndarray, order: float) -> Search:
    import napf

    return napf.KDT(rows, int(order), leaf_size=16, nthread=available_cores()).knn_search


def _scipy(rows: np.ndarray, order: float) -> Search:
    tree = cKDTree(rows, balanced_tree=False)
    return lambda queries, count: tree.query(queries, count, p=order, workers=-1)


def _faiss(rows: np.ndarray, order: float) -> Search:
    import faiss

    named = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}
    index = faiss.IndexFlat(rows.shape[1], named.get(order, faiss.METRIC_Lp))
    index.metric_arg = min(order, 1e9)
    index.add(rows.astype(np.float32))
    return lambda queries, count: index.search(queries.astype(np.float32), count)


def _scikit_learn(rows: np.ndarray, order: float) -> Search:
    metric = {"metric": "chebyshev"} if order == np.inf else {"p": order}
    return NearestNeighbors(algorithm="brute", n_jobs=-1, **metric).fit(rows).kneighbors


def _intelex(rows: np.ndarray, order: float) -> Search:
    from sklearnex.neighbors import NearestNeighbors

    index = NearestNeighbors(algorithm="brute", n_jobs=available_cores())
    index.fit(rows.astype(np.float32))
    return lambda queries, count: index.kneighbors(queries.astype(np.float32), count)


def _peers(
    columns: int, order: float, with_trees: bool
) -> dict[str, Callable[[np.ndarray, float], Search]]:
    peers = {"faiss": _faiss, "scikit-learn": _scikit_learn}
    if order == 2 and find_spec("sklearnex"):  # It is made only for x86.
        peers["intelex"] = _intelex
    if not with_trees:
        return peers
    peers["SciPy"] = _scipy
    if order in (1, 2):
        peers["napf"] = _napf
    if order == 2 and columns < 128:  # It takes no more.
        peers["pykdtree"] = _pykdtree
    return peers


def best_peer(
    rows: np.ndarray, count: int, order: float = 2, cap: float = 40, with_trees: bool = True
) -> tuple[str, float | None]:
    """The fastest peer at the `count` nearest other rows of every row, and its seconds.

    Each is first tried on a few queries. Those that may be fastest are then timed in full, unless
    the trial says that they would take more than `cap` seconds; if all would, the time is None.
    """
    peers = _peers(rows.shape[1], order, with_trees)
    estimates = {
        name: _run(name, _estimate, build, rows, count, order) for name, build in peers.items()
    }
    # A trial overstates: its queries are far apart, and its batch is small.
    limit = min(3 * min(estimates.values()) + 0.02, 2 * cap)
    seconds = {
        name: _run(name, _time_in_full, build, rows, count, order)
        for name, build in peers.items()
        if estimates[name] <= limit
    }
    best = min(seconds or estimates, key=(seconds or estimates).__getitem__)
    return best, seconds.get(best)


def _run(name: str, measure: Callable[..., float], *arguments: object) -> float:
    # Importing faiss halves the speed of scikit-learn's search, and intelex brings threads too.
    needs_process = name in ("faiss", "intelex")
    return in_new_process(measure, *arguments) if needs_process else measure(*arguments)


def _estimate(build: Callable[..., Search], rows: np.ndarray, count: int, order: float) -> float:
    build(rows[:64], order)(rows[:64], 1)  # imports, and starts its threads
    trial = rows[:: max(len(rows) // _TRIAL_QUERIES, 1)].copy()
    start = time.perf_counter()
    search = build(rows, order)
    built = time.perf_counter()
    search(trial, count + 1)
    return built - start + (time.perf_counter() - built) * len(rows) / len(trial)


def _time_in_full(
    build: Callable[..., Search], rows: np.ndarray, count: int, order: float
) -> float:
    return steady_seconds(lambda: build(rows, order)(rows, count + 1))
