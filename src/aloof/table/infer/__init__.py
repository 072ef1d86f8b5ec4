"""From cells as typed to columns with roles and values.

`table` runs the steps. Each file in `kinds` recognises and parses one kind of column, `roles`
weighs those guesses against each other and the user's options, and `labels` picks the columns that
name a row. `names` and `codes` tell codes from measurements. All of them judge a `RawColumn` by its
`sample`, and `excerpt` gathers the same evidence from a table on disk. `arrays` types bare
numbers without Polars.
"""
