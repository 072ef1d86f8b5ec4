"""Longitude and latitude: recognising them, checking them, and placing them on a sphere."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Message, Option
from aloof.runtime.arrays import Floats
from aloof.runtime.threads import Workers

_LONGITUDE = {"lon", "lng", "long", "longitude"}
_LATITUDE = {"lat", "latitude"}


def degree_columns(names: Sequence[str], geographic: bool | None) -> tuple[int, int] | None:
    """Which coordinate is the longitude and which the latitude; None in the plane."""
    if geographic is False or len(names) != 2:
        return None
    words = [{word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)} for name in names]
    for longitude, latitude in ((0, 1), (1, 0)):
        if words[longitude] & _LONGITUDE and words[latitude] & _LATITUDE:
            return longitude, latitude
    return (0, 1) if geographic else None


def require_degrees(
    rows: Floats,
    columns: tuple[int, int],
    names: Sequence[str],
    name_row: Callable[[int], str | Message],
) -> None:
    for column, what, limit in zip(columns, ("longitude", "latitude"), (360, 90), strict=True):
        if (beyond := np.abs(rows[:, column]) > limit).any():
            row = int(beyond.argmax())
            raise AloofError(
                "degrees-out-of-range",
                "The {what} {column!r} is {value:g} in {row}, which is beyond {limit} degrees. "
                "Correct it, check that longitude and latitude are not swapped, or give {plane} "
                "if these are coordinates in a plane.",
                what=what,
                column=names[column],
                value=float(rows[row, column]),
                row=name_row(row),
                limit=limit,
                plane=Option("geographic", False),
            )


def unit_vectors(longitudes: Floats, latitudes: Floats, workers: Workers) -> Floats:
    """Points on a sphere, whose straight-line distances rank as their great circles do."""
    # These are exact at right angles, so a pole is one point and -180 is 180.
    from scipy.special import cosdg, sindg

    points = np.empty((len(longitudes), 3))

    def place(part: slice) -> None:
        radii = cosdg(latitudes[part])
        points[part, 0] = radii * cosdg(longitudes[part])
        points[part, 1] = radii * sindg(longitudes[part])
        points[part, 2] = sindg(latitudes[part])

    workers.map_slices(place, len(points), 8192)
    return points
