"""Moves rows to where cosine, haversine and Mahalanobis distance follow from the Euclidean."""

import math

import numpy as np

from aloof.errors import AloofError
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import inline, kernel


def no_direction(row: int, fault: str) -> AloofError:
    return AloofError(
        "no-direction",
        "Row {row} (counting from 0) {fault}, so it has no direction for cosine distance. Remove "
        "the row, or choose another `metric`.",
        row=row,
        fault=fault,
    )


def as_directions(rows: Floats) -> Floats:
    """The same array, with each row brought to length 1."""
    if (row := _normalise_rows(rows)) >= 0:
        raise no_direction(row, "has a gap" if np.isnan(rows[row]).any() else "is all zeros")
    return rows


def first_past_the_pole(latitudes: Floats, radians_per_unit: float) -> int | None:
    # A pole in radians that were once float32 is a little over.
    beyond = np.abs(latitudes) * radians_per_unit > math.pi / 2 + 1e-7
    return int(beyond.argmax()) if beyond.any() else None


def on_sphere(rows: Floats, radians_per_unit: Floats) -> Floats:
    """Latitudes and longitudes as points on the unit sphere."""
    if (row := first_past_the_pole(rows[:, 0], radians_per_unit[0])) is not None:
        raise AloofError(
            "past-the-pole",
            "The latitude in row {row} (counting from 0) is {value:g}, which is past the pole. "
            "Estimators take latitude and then longitude in radians: convert degrees with "
            "numpy.radians, or give them to aloof.detect.",
            row=row,
            value=float(rows[row, 0]),
        )
    latitudes, longitudes = (rows[:, column] * radians_per_unit[column] for column in (0, 1))
    radii = np.cos(latitudes)
    return np.column_stack(
        [radii * np.cos(longitudes), radii * np.sin(longitudes), np.sin(latitudes)]
    )


def whitened(rows: Floats, whitening: Floats) -> Floats:
    """A matrix product would give a row other last digits alone than in a batch."""
    placed = np.zeros(rows.shape)
    _add_product(rows, whitening, placed)
    return placed


@kernel
def _add_product(rows: Floats, matrix: Floats, total: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            for axis in range(matrix.shape[1]):
                total[row, axis] += value * matrix[column, axis]


@kernel
def _normalise_rows(rows: Floats) -> int:
    """In place. Stops at a row that has no direction, and returns its number; else -1."""
    for row in range(len(rows)):
        if not normalise_row(rows[row]):
            return row
    return -1


@inline
def normalise_row(values: Floats) -> bool:
    """Bring a row to length 1, in place. False if it has a gap or is all zeros."""
    largest, has_gap = 0.0, False
    for value in values:
        largest = max(largest, abs(value))
        has_gap |= math.isnan(value)
    if has_gap or largest == 0:
        return False
    # A power of two keeps the squares in range and changes no digit. For the smallest rows it
    # is itself out of range, so it is applied in two steps.
    exponent = -math.frexp(largest)[1]
    first, second = math.ldexp(1.0, min(exponent, 1000)), math.ldexp(1.0, max(exponent - 1000, 0))
    total = 0.0
    for column in range(len(values)):
        value = values[column] = values[column] * first * second
        total += value * value
    length = math.sqrt(total)
    for column in range(len(values)):
        values[column] /= length
    return True
