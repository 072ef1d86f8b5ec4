"""The `row` check: rows that are far from the others as a whole.

`inputs` says what is compared, and `space` puts it on one scale. `oddness` ranks every row, with
the help of `marginals`, and flags none. `isolation` flags a row that is alone in its region, and
`remoteness` one that lies beyond all the rest. `levels` excuses what a category explains, and
`check` makes one score of them. Their loops are in `kernels`, and their definition is in
docs/internals/row-check.md.
"""
