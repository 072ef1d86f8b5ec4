"""The words that options take, as types. A test holds each to the list that the code checks."""

from typing import Literal, TypeAlias

MethodName: TypeAlias = Literal[
    "auto",
    "knn",
    "lof",
    "cof",
    "loop",
    "inflo",
    "ldof",
    "db",
    "zscore",
    "esd",
    "mahalanobis",
    "deviation",
    "spatial",
    "peaks",
    "angle",
]
MetricName: TypeAlias = Literal[
    "manhattan",
    "euclidean",
    "chebyshev",
    "minkowski",
    "cosine",
    "gower",
    "haversine",
    "mahalanobis",
    "precomputed",
    # SciPy's and scikit-learn's names for the first four
    "cityblock",
    "l1",
    "l2",
    "infinity",
    "chebychev",
    "p",
]
ScaleName: TypeAlias = Literal[
    "none", "center", "maxabs", "sum", "zscore", "minmax", "decimal", "robust", "trimmed"
]
AlgorithmName: TypeAlias = Literal["auto", "tree", "dense", "cell", "nested-loop", "hypersphere"]
DeviceName: TypeAlias = Literal["cpu", "cuda"]
