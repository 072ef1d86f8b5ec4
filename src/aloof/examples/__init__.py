"""Generated exports with faults planted in them, which `aloof example` writes for the tutorial.

- `meters`  a table of daily readings, with the slips that a billing export has
- `fleet`   hourly series, with one event of each kind

Each has a `write_example`, which returns a line on each fault. They need no other library.
"""
