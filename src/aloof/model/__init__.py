"""Between the methods and the user: one pipeline, for memory, disk and a cluster alike.

`fit` and `score` are the pipeline. In the order that a table meets them:

- `options`      the options of one run, sorted into the dataclasses that declare them
- `storage`      whether the run stays in memory, goes to disk or goes to a cluster
- `tables`       what the pipeline asks of an input: `whole_table` answers in memory, and `batches`,
                 `batched_table`, `batched_groups` and `batched_output` for a table in pieces
- `columns`      which columns are compared; `places` for coordinates and graphs
- `prepare`      those columns as one matrix, and its usable rows in groups
- `distance`     from the options and the columns' statistics to a `Metric`
- `group_fit`    the method fitted to one group
- `detector`     a method fitted to rows, which the estimators use too; `groups` for several
- `fitted`       all that was frozen; `saving`, `migrations` and `archive` keep it in a file
- `run`          the scores under a cut
- `explaining`   what is wrong with a row, from the method, the `events` or the `normal_rows`
- `findings`     flagged rows by their problem; `output` and `reporting` pass them on
- `known`        the findings that an earlier run had; `drift` for columns that have changed
- `held_rows`    fitting a model again, for `update` and `p_values`; `kept_sample` for large ones
- `vectors`      embeddings, with `vector_reasons`; `latitudes` and `whole_row_metrics` for others
- `choices`      the options' types, `parameters` their docstrings, `foreign_options` those we lack
- `series`       the names of a fleet's series
- `public`       `Result` and `Model`, which show a run and a fitted model to users
"""
