"""The public search and sparse LOF beside scikit-learn's: `python benchmarks/search.py DATA`."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.feature_extraction.text import TfidfTransformer

import aloof
from harness import (
    geometric_mean,
    in_new_process,
    median_seconds,
    print_header,
    print_row,
    run_parts,
)
from neighbours import CAP_SECONDS, INPUTS, NEIGHBOURS, load

SEARCHES = {
    "NearestNeighbors": lambda search, rows: search.fit(rows).kneighbors(rows)[0],
    "KNeighborsTransformer": lambda search, rows: search.fit_transform(rows).data,
}


def run_scikit_learn(data: Path, name: str, kind: str) -> tuple[float, np.ndarray]:
    """The seconds, and a sample of the distances."""
    rows, search = load(data, name), getattr(theirs, kind)(n_neighbors=NEIGHBOURS, n_jobs=-1)
    start = time.perf_counter()
    distances = SEARCHES[kind](search, rows)
    return time.perf_counter() - start, distances.reshape(-1)[::101]


def compare_search(data: Path, name: str, kind: str) -> tuple[float, float | None]:
    rows, search = load(data, name), getattr(aloof, kind)(n_neighbors=NEIGHBOURS)
    distances = SEARCHES[kind](search, rows).reshape(-1)[::101]
    seconds = median_seconds(lambda: SEARCHES[kind](search, rows))
    if not (peer := in_new_process(run_scikit_learn, data, name, kind, cap=CAP_SECONDS + 3)):
        return seconds, None
    np.testing.assert_allclose(distances, peer[1], atol=1e-5)  # Their brute force cancels digits.
    return seconds, peer[0]


def dense(data: Path) -> None:
    print_header("Table", *(n for kind in SEARCHES for n in (f"`{kind}`", "scikit-learn", "Ratio")))
    ratios: dict[str, list[float]] = {kind: [] for kind in SEARCHES}
    for name in INPUTS.split():
        cells: list[object] = [name]
        for kind in SEARCHES:
            ours, peer = compare_search(data, name, kind)
            cells += [ours, peer, peer / ours] if peer else [ours, f"over {CAP_SECONDS}", ""]
            ratios[kind] += [peer / ours] if peer else []
        print_row(cells)
    for kind, measured in ratios.items():
        print(f"{kind}: mean ratio {geometric_mean(measured):.1f}, lowest {min(measured):.1f}")


def tfidf_rows(count: int, words: int = 60, vocabulary: int = 50_000) -> sparse.csr_matrix:
    """Texts on 100 subjects. Words follow Zipf's law, and the commonest are not taken out."""
    random = np.random.default_rng(0)
    lengths = random.poisson(words, count) + 1
    owners = np.repeat(np.arange(count), lengths)
    ranks = (vocabulary ** random.random(len(owners))).astype(int)
    shifts = random.integers(100, size=count)[owners] * 499 * (random.random(len(owners)) < 0.3)
    cells = np.ones(len(owners)), (owners, (ranks + shifts) % vocabulary)
    return TfidfTransformer().fit_transform(sparse.csr_matrix(cells))


def sparse_lof(data: Path) -> None:
    rows = tfidf_rows(50_000)
    stored = (rows.data.nbytes + rows.indices.nbytes) / 1e6
    print(f"{rows.shape[0]:,} x {rows.shape[1]:,}, with {rows.nnz:,} values in {stored:.0f} MB\n")
    print_header("Metric", "`LOF`", "scikit-learn", "Ratio", "`LOF`'s peak, MB")
    aloof.LOF(metric="cosine").fit(rows[:100])  # which compiles
    for metric in ("cosine", "euclidean"):
        ours = aloof.LOF(metric=metric)
        peer = theirs.LocalOutlierFactor(metric=metric, n_jobs=-1)
        seconds = [median_seconds(lambda one=one: one.fit(rows), 1) for one in (ours, peer)]
        np.testing.assert_allclose(ours.scores_, -peer.negative_outlier_factor_, rtol=1e-6)
        tracemalloc.start()
        ours.fit(rows)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print_row([metric, seconds[0], seconds[1], seconds[1] / seconds[0], peak])


if __name__ == "__main__":
    run_parts(__doc__, {"dense": dense, "sparse": sparse_lof}, "holds labelled/")
