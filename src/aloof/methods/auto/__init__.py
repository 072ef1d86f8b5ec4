"""The default method: several checks, each for one kind of fault, on one scale.

`method` learns them from a sample and scores a table. `check` is their interface, `registry` lists
them, and `suite` runs them in order and joins their scores. `groups` serves `by`, and `roles` says
which columns a check understands. Every other module or package is a check, named after its kind.
"""
