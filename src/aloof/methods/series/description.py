"""What was recognised, as details and as notes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from aloof.messages import Message, Option, count_of
from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock
from aloof.methods.series.curves import Curves
from aloof.methods.series.layout import SeriesLayout, is_dated
from aloof.methods.series.panels import FEWEST_READINGS
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.memory import show_size

NOT_A_SERIES = Message(
    "not-a-series",
    "All the `checks` are for a series, and this table was not read as one, so nothing was "
    "checked. Name its column of `time`.",
)


class Census(NamedTuple):
    """The series of one cohort."""

    members: Integers  # the position in the dataset of one row of each
    is_judged: Flags
    steps: Floats
    periods: Integers  # of the first measure, in steps

    @classmethod
    def of(cls, curves: Curves, is_row_judged: Flags, positions: Integers) -> Self:
        readings = curves.readings
        rows = np.maximum.reduceat(readings.rows, readings.bounds[:-1]) - curves.history
        rows = rows.clip(0)  # A series may have nothing but history and a mistyped year.
        return cls(positions[rows], is_row_judged[rows], readings.steps, curves.periods[0])


def describe(
    columns: Sequence[ColumnInfo],
    layout: SeriesLayout,
    censuses: Sequence[Census],
    timezone: str | None,
) -> tuple[dict[str, Any], list[Message]]:
    """No details if no series could be judged."""
    is_judged = np.concatenate([census.is_judged for census in censuses])
    time, notes = _names(columns, layout.time), []
    if not is_judged.all() or not len(is_judged):
        short = int(np.count_nonzero(~is_judged))
        notes.append(
            Message(
                "short-series",
                "{which} fewer than {fewest} readings in {time}, which is too few to judge in "
                "time, so those rows get only the checks of a table.",
                which=f"{short:,} of {len(is_judged):,} series {'have' if short > 1 else 'has'}"
                if layout.entity
                else "The series has",
                fewest=FEWEST_READINGS,
                time=time,
            )
        )
    if not is_judged.any():
        return {}, notes
    steps = np.concatenate([census.steps for census in censuses])[is_judged]
    periods = np.concatenate([census.periods for census in censuses])[is_judged]
    step = Counter(steps.tolist()).most_common(1)[0][0]
    lag = Counter(periods[steps == step].tolist()).most_common(1)[0][0]
    dated = is_dated(layout.time, columns)
    spelled = clock.spell_duration(step) if dated else f"{step:g}"
    cycle = clock.spell_duration(lag * step) if dated else count_of(lag, "reading")
    details = {
        "time": [columns[place].name for place in layout.time],
        "entity": [columns[place].name for place in layout.entity],
        "measures": [columns[place].name for place in layout.measures],
        "count": len(steps),
        "step": spelled,
        "period": cycle if lag else None,
    }
    what = f"{len(steps):,} series, one for each {_names(columns, layout.entity)},"
    recognised = Message(
        "series",
        "Read as {what} in {time}{zone}, {mostly}with a step of {step}{cycle}. For a plain table, "
        "give {option}.",
        what=what if len(steps) > 1 else "a series",
        time=time,
        zone=f" (shown in {timezone})" if timezone and dated else "",
        mostly="mostly " * bool((steps != step).any()),
        step=spelled,
        cycle=f" and a cycle of {cycle}" if lag else "",
        option=Option("time", False),
    )
    return {"series": details}, [recognised, *notes]


def too_large(columns: Sequence[ColumnInfo], layout: SeriesLayout, size: int) -> Message:
    return Message(
        "series-over-budget",
        "This is a series in {time}, but judging it in time takes about {size} at once, so it got "
        "only the checks of a table. Raise `memory` to that.",
        time=_names(columns, layout.time),
        size=show_size(size),
    )


def _names(columns: Sequence[ColumnInfo], places: Sequence[int]) -> str:
    return " and ".join(repr(columns[place].name) for place in places)
