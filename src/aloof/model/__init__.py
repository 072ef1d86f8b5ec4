"""Between the methods and the user: prepare, fit, cut and score.

Arrays only, shared with the estimators and free of file libraries:

- `recipe`    the options of one run, sorted into the dataclasses that declare them
- `distance`  from those options and the rows to a `Metric`
- `detector`  a method fitted to rows, which scores new ones

Tables. `fitting` holds `detect` (and `top`, `top_outliers`), which takes a table through these:

- `settling`    which columns are compared, and the options that follow from them
- `prepare`     those columns as one array, and its usable rows in groups
- `places`      coordinates and graphs, for the method that needs to know where rows are
- `groups`      a detector for each group in turn, and one scale for their scores
- `model`       the detectors and all that was frozen with them; it scores later tables
- `saving`      a model as plain data, and back
- `result`      scores and flags beside their table; `outcome` is what any result says of itself
- `explaining`  the normal rows of each group, and the reasons that they give

Tables that are not in memory:

- `storage`        whether a run stays in memory, goes to disk or goes to a cluster
- `batches`        passes over the input, and its columns' roles
- `paged_fitting`  `detect` and `score` on it; `paged_model` and `paged_result` are what they give
"""
