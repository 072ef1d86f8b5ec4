"""From any input to its `Cells`.

`files` reads a path whole and `batches` in pieces; both hand it to the reader of its format, and
`several` joins files. Text and sheets share the search for the table: `layout` finds its top,
`rows` its end, and `totals` the sums among its rows. `frames` takes what is in memory.
"""
