"""Readings in time: one series, or a fleet. `auto` runs this; docs/internals/series.md explains it.

| Step | Modules |
|---|---|
| Which columns are the time, the entity and the measures | `options`, `recognition`, `layout` |
| From rows to regular grids | `cohorts`, `readings`, `panels`, `clock` |
| What each reading should have been | `baseline`, of `seasons`, `peers` and `noise` |
| Which readings are wrong | `verdicts`, of `faults` and `shapes`; `gaps` |
| What to tell the user | `events`, `merging`, `sentences`, `description`, `curves`, `view` |
| What a model keeps | `history` |

`analysis` runs the steps on one cohort. All series of a panel are worked on together, as the lines
of one array, with the statistics of `robust`.
"""

from aloof.methods.series.analysis import Settings
from aloof.methods.series.layout import Layout
from aloof.methods.series.options import TimeOptions
from aloof.methods.series.recognition import recognise

__all__ = ["Layout", "Settings", "TimeOptions", "recognise"]
