"""A made-up export of hourly readings from a fleet of meters."""

import csv
import math
import random
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

START = datetime(2026, 1, 5)  # a Monday
WEEK = 7 * 24
# For each kind of site: kWh when closed and when open, its hours, and its open days in a week.
SITES = {
    "Office": (12, 55, range(8, 18), 5),
    "Bakery": (20, 90, range(3, 13), 6),
    "Shop": (15, 48, range(9, 20), 7),
}
METERS = [f"{site} {number}" for site in SITES for number in range(1, 9)]

Readings = list[float | None]
# For each fault: its meters, its first hour in the file, its length, and what it does.
FAULTS: dict[str, tuple[list[str], int, int, Callable[[list[float]], Readings]]] = {
    "a midday load at night": (["Office 3"], 9 * 24 + 3, 1, lambda kwh: [4 * kwh[0]]),
    "a stuck meter": (["Bakery 5"], 15 * 24 + 10, 60, lambda kwh: [kwh[0]] * len(kwh)),
    "a heater left on": (["Shop 2"], 18 * 24 + 20, 80, lambda kwh: [each + 9 for each in kwh]),
    "a timer five hours late": (["Bakery 1"], 23 * 24, 24, lambda kwh: [*kwh[-5:], *kwh[:-5]]),
    "a modem that was offline": (["Office 7"], 11 * 24 + 6, 50, lambda kwh: [None] * len(kwh)),
    "a power cut": (METERS, 24 * 24 + 11, 2, lambda kwh: [each / 10 for each in kwh]),
}


def readings(hours: range, chance: random.Random) -> dict[str, list[float]]:
    """Ordinary ones. All meters share the weather, and the days grow milder."""
    sizes, cold, weather = random.Random(0), 0.0, []
    for hour in hours:
        cold = 0.97 * cold + chance.gauss(0, 0.015)
        weather.append(1 + cold + 0.2 * math.cos(2 * math.pi * hour / (52 * WEEK)))
    found = {}
    for meter in METERS:
        closed, opened, times, days = SITES[meter.split()[0]]
        size = sizes.uniform(0.7, 1.4)
        usual = [opened if h % 24 in times and h // 24 % 7 < days else closed for h in hours]
        found[meter] = [
            size * kwh * factor * chance.gauss(1, 0.03)
            for kwh, factor in zip(usual, weather, strict=True)
        ]
    return found


def write_export(path: Path, hours: range) -> list[str]:
    """Write the file, and return a line on each fault."""
    sound = readings(hours, random.Random(hours.start))
    faulty: dict[str, Readings] = {meter: list(kwh) for meter, kwh in sound.items()}
    planted = []
    for fault, (meters, first, length, spoil) in FAULTS.items():
        for meter in meters:
            faulty[meter][first : first + length] = spoil(sound[meter][first : first + length])
        where = meters[0] if len(meters) == 1 else "every meter"
        planted.append(f"{START + timedelta(hours=hours[first]):%Y-%m-%d %H:%M}  {where}: {fault}")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Date", "Time", "Meter", "kWh"])
        for place, hour in enumerate(hours):
            when = START + timedelta(hours=hour)
            for meter in METERS:
                if (kwh := faulty[meter][place]) is not None:
                    writer.writerow([f"{when:%Y-%m-%d}", f"{when:%H:%M}", meter, f"{kwh:.1f}"])
    return sorted(planted)


def write_example(path: Path, is_later: bool) -> list[str]:
    """Eight weeks, or else the four that follow."""
    return write_export(path, range(8 * WEEK, 12 * WEEK) if is_later else range(8 * WEEK))
