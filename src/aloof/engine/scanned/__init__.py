"""Indexes of rows that no tree can hold, in which each query looks at every row that it could meet.

- `index`        what the two share: running a source of shortlists through the `Decider`
- `rows`         sparse matrices, and matrices of distances, in the form that kernels take
- `sparse`       rows of a sparse matrix, under Euclidean or cosine distance
- `products`     its kernel
- `precomputed`  distances that the user has worked out: a matrix, or a neighbour graph
"""
