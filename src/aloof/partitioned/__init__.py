"""The methods on a table that is not in memory. The same code runs on disk and on a cluster.

- `pages`       the table as pages of numbers; `statistics` and ranks are passes over them
- `regions`     a kd-tree that cuts space into parts, and the bounds of those
- `parts`       the split of pages into parts, and the merge of their scores
- `borders`     queries that must ask other parts
- `neighbours`  the stages of `knn`, `lof` and their kin, across parts. `border_batches` runs them
  for the border queries, from the `lists` that the parts answer with; `stages` serves both
- `probes`      a few rows against every part, to derive a radius or to prune `top`
- `counting`    the plans for `db`, of which `cells` has FindAllOutsD; `prefilter` thins the table
                first where that has too many cells, and `window` serves both
- `by_value`    samples that depend on the rows' values alone
- `fitting`     which of these each method takes
- `forecast`    roughly how long that will be
"""
