"""A user's program. `make lint` has mypy check it, and nothing runs it.

mypy reports an ignore that is not needed, so each of those lines must be refused for that reason.
"""

from pathlib import Path
from typing import assert_type

import numpy as np

import aloof


def following_the_docs(X: np.ndarray) -> None:
    result = aloof.detect(Path("meters.csv"), "lof", n_neighbors=10, by="site", weights={"kwh": 2})
    assert_type(result, aloof.Result)
    assert_type(result.threshold, float)
    result.with_threshold(top=20).write("flagged.xlsx")
    print(result.explain(int(result.ranked(1)[0])).text, result.scores[result.is_outlier])
    result.model.save("meters.aloof")
    print(aloof.load("meters.aloof", threads=2).score("later.csv").to_frame())
    rows, distances = aloof.top_outliers(X, n=5, metric="manhattan")
    print(X[rows], distances.max())

    estimator = aloof.LOF(20, metric="cosine", contamination=0.01).fit(X)
    assert_type(estimator, aloof.LOF)
    estimator.threshold_ = 3
    print(estimator.scores_[estimator.is_outlier_], estimator.predict(X), estimator.n_neighbors)
    print(aloof.DensityPeaks(n_clusters=3).fit(X).clusters_, aloof.ABOD("all").fit(X).factors_)
    print(estimator.p_values(X), estimator.with_threshold(fdr=0.1).explain(0).reasons)
    print(result.model.update(X, keep_last=100).score(X, fdr=0.05).p_values.min())

    distances, rows = aloof.NearestNeighbors(5, metric="cosine").fit(X).kneighbors(X)
    print(X[rows], distances.mean(), aloof.KNeighborsTransformer(mode="distance").fit_transform(X))
    print(aloof.scorer("f1")(estimator, X, [0, 1]), aloof.detect("a.parquet", vectors="embedding"))


def with_slips(X: np.ndarray) -> None:
    aloof.LOF(n_neighbours=20)  # type: ignore[call-arg]
    aloof.LOF(n_neighbors="x")  # type: ignore[arg-type]
    aloof.LOF(metric="cosin")  # type: ignore[arg-type]
    aloof.detect(X, "lfo")  # type: ignore[arg-type]
    aloof.detect(X, contamnation=0.1)  # type: ignore[call-arg]
    aloof.top_outliers(X, top=3)  # type: ignore[call-arg]
    aloof.LFO()  # type: ignore[attr-defined]
