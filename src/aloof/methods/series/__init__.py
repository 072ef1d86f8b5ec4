"""Readings in time: one series, or a fleet. `auto` runs this; docs/internals/series.md explains it.

- `recognition`  which columns are the time, the entity and the measures: a `layout`; `options`
- `panels`       rows on regular grids, from `cohorts`, `readings` and the `clock`
- `baseline`     what each reading should have been: `level`, `seasons`, `peers`, `shared`, `noise`
- `verdicts`     which readings are wrong, by `faults` and `shapes`; `gaps` for those not there
- `events`       what to report, with `lesser`, `merging`, `sentences` and `description`
- `view`         each series' `curves`, for drawing
- `history`      what a model keeps

`analysis` runs the steps on one cohort. All series of a panel are worked on together, as the lines
of one array, with the statistics of `robust`. Shapes and peers ask the engine through `nearest`.
"""

from aloof.methods.series.analysis import Settings
from aloof.methods.series.layout import SeriesLayout
from aloof.methods.series.options import TimeOptions
from aloof.methods.series.recognition import recognise

__all__ = ["SeriesLayout", "Settings", "TimeOptions", "recognise"]
