"""A table's latitudes and longitudes, for haversine distance."""

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Listing, Message, Option
from aloof.methods.spatial.globe import degree_columns
from aloof.runtime.arrays import Floats
from aloof.table import Column

_MOST_SEARCHED = 200  # columns


def latitude_and_longitude(numbers: Sequence[Column], notes: list[Message]) -> list[Column]:
    """By their names; or else the only two columns of numbers, in their order."""
    pairs = [
        list(pair)
        for pair in permutations(numbers[:_MOST_SEARCHED], 2)
        if degree_columns([column.name for column in pair], None) == (1, 0)
    ]
    if len(pairs) != 1 and len(numbers) != 2:
        raise AloofError(
            "haversine-columns",
            "Haversine distance takes one latitude and one longitude, and the columns of numbers "
            "are {names}. Name the two, as in {option}.",
            names=Listing([column.name for column in numbers]),
            option=Option("columns", "lat,lon"),
        )
    chosen = pairs[0] if pairs else list(numbers)
    notes.append(
        Message(
            "haversine",
            "Rows are compared by the kilometres between them alone, with {latitude!r} as the "
            "latitude and {longitude!r} as the longitude, in degrees.",
            latitude=chosen[0].name,
            longitude=chosen[1].name,
        )
    )
    return chosen


def require_on_earth(
    rows: Floats, names: Sequence[str], name_row: Callable[[int], Message]
) -> None:
    # Infinity is refused, or left unscored, as under any other metric.
    if (is_beyond := np.isfinite(rows) & (np.abs(rows) > (90, 360))).any():
        row, place = divmod(int(is_beyond.argmax()), 2)
        raise AloofError(
            "degrees-out-of-range",
            "{column!r} is {value:g} in {row}, which is {where}. Correct it, or check that the "
            "latitude comes first or is named lat.",
            column=names[place],
            value=float(rows[row, place]),
            row=name_row(row),
            where=("past the pole", "beyond 360 degrees")[place],
        )
