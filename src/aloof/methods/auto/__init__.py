"""The default method: several checks, each for one kind of fault, on one scale.

`method` learns them from a sample and scores a table, and `in_time` does that for a series. `check`
is their interface, `registry` lists them, and `suite` runs them in order and joins their scores.
They share `groups` (for `by`), `durations` and `roles`. Every other module or package is a check,
or a part of one, and is named after its kind.
"""
