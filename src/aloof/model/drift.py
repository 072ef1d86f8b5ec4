"""A later table's columns beside the fitted table's. The tests are in `methods.drift`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aloof.methods.drift import Profile
from aloof.methods.findings import Event
from aloof.methods.series.layout import SeriesLayout
from aloof.model.prepare import Selection
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.sampling import sample_positions
from aloof.table import Table

_SAMPLE_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**18, 512, 4096


def profile_positions(rows: int, width: int) -> Integers:
    """The rows that stand for a table."""
    size = min(max(_SAMPLE_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)
    return sample_positions(rows, size) if rows else np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class DriftBaseline:
    """The fitted columns' profile, which is worked out only once a model is saved or used."""

    sample: Floats
    row_count: int
    columns: Any

    @cached_property
    def profile(self) -> Profile:
        sample = self.sample.copy()
        for values, column in zip(sample.T, self.columns, strict=True):
            if column.role in ("id", "text") and not column.repeats:
                # Only whether they differ matters, and a model must not give IDs away.
                values[:] = np.where(
                    np.isnan(values), np.nan, np.searchsorted(np.sort(values), values)
                )
        return Profile.learn(sample, self.row_count, self.columns)

    @classmethod
    def of(cls, profile: Profile) -> "DriftBaseline":
        baseline = cls(np.empty((0, 0)), profile.row_count, ())
        vars(baseline)["profile"] = profile
        return baseline


def find_drift(
    baseline: DriftBaseline,
    selection: Selection,
    table: Table,
    sample: Floats,
    series: SeriesLayout | None,
) -> list[Event]:
    """The worst first. `sample` has the later table's rows at `profile_positions`."""
    columns = selection.columns_in(table)
    # These say where, when or in which file a row is, and are meant to change.
    exempt = {*range(selection.judged.start), *(series.time + series.calendar if series else ())}
    exempt |= {place for place, column in enumerate(columns) if column.names_files}
    if table.reading["format"] in ("array", "npy"):  # It may have the compared columns alone.
        exempt |= set(range(selection.judged.stop, len(columns)))
    changes = baseline.profile.compare(sample, columns, seasonal=series.measures if series else ())
    events = [event for event in changes if event.column not in exempt]
    if not selection.options.method.takes_every_column:  # It is not given a constant column.
        events += [
            Event("drift", str(note), 1.0, name=note.values["column"])
            for note in table.notes
            if note.code == "no-longer-constant"
        ]
    return sorted(events, key=lambda event: -event.score)
