"""The `batch` check: many cells of a column that are wrong in one way.

`units` finds values in another unit, and `stats.missing_codes` finds codes for "missing". `groups`
says whether the rest of their rows explains them. `check` joins these.
"""

from aloof.methods.auto.batches.check import BatchCheck

__all__ = ["BatchCheck"]
