"""A made-up export of daily meter readings.

It has what real exports have: a title line, IDs, dates, categories, a currency sign, thousands
marks, empty cells and a comment column.
"""

import calendar
import csv
import random
from datetime import date
from pathlib import Path
from typing import Any

YEAR = 2026
METERS_PER_SITE = 8
PRICE_PER_KWH = 0.21
# kWh on a working day, the share of that at a weekend, and mean load as a share of peak load.
SITES = {
    "Office": (420, 0.45, 0.50),
    "Bakery": (760, 0.90, 0.55),
    "Cold store": (1450, 0.97, 0.80),
    "Workshop": (980, 0.40, 0.42),
}
# For each fault: the kind of site, the column, and the factor by which the value is wrong.
FAULTS = {
    "a slipped decimal point": ("Office", "Energy (kWh)", 10),
    "a voltage sag": ("Bakery", "Voltage (V)", 0.85),
    "a peak that is ordinary only for a larger site": ("Office", "Peak (kW)", 2.8),
    "a failed capacitor bank": ("Workshop", "Power factor", 0.65),
    "a day billed twice": ("Cold store", "Cost", 2),
}
# For each slip of the keyboard: the kind of site, the column, and what was typed.
SLIPS = {
    "a letter O for a zero": ("Workshop", "Voltage (V)", "23O.4"),
    "a misspelled category": ("Bakery", "Site type", "Bakrey"),
}
NO_READING, READINGS_LOST = "-999", 14


def readings(month: int, chance: random.Random) -> list[dict[str, Any]]:
    """One ordinary reading for each meter and day."""
    sizes = random.Random(0)  # A meter keeps its size from month to month.
    meters = [(site, sizes.uniform(0.8, 1.2)) for site in SITES for _ in range(METERS_PER_SITE)]
    rows: list[dict[str, Any]] = []
    for day_of_month in range(1, calendar.monthrange(YEAR, month)[1] + 1):
        day = date(YEAR, month, day_of_month)
        for site, size in meters:
            usual, at_weekend, load_factor = SITES[site]
            energy = usual * size * (at_weekend if day.weekday() > 4 else 1) * chance.gauss(1, 0.05)
            rows.append(
                {
                    "Reading ID": f"R{month:02}-{len(rows) + 1:05}",
                    "Date": day.isoformat(),
                    "Site type": site,
                    "Energy (kWh)": energy,
                    "Peak (kW)": energy / 24 / load_factor * chance.gauss(1, 0.04),
                    "Voltage (V)": chance.gauss(231, 1.6),
                    "Power factor": chance.uniform(0.90, 0.97),
                    "Cost": energy * PRICE_PER_KWH,
                }
            )
    return rows


def as_exported(row: dict[str, Any], chance: random.Random) -> dict[str, str]:
    """A reading as a billing system would print it."""
    visited = chance.random() < 0.02
    return row | {
        "Energy (kWh)": f"{row['Energy (kWh)']:,.1f}",
        "Peak (kW)": f"{row['Peak (kW)']:.1f}",
        "Voltage (V)": f"{row['Voltage (V)']:.1f}",
        "Power factor": f"{row['Power factor']:.2f}",
        "Cost": f"€{row['Cost']:,.2f}",
        "Comment": f"Read on site, see work order {chance.randint(1000, 9999)}" if visited else "",
    }


def write_export(path: Path, month: int) -> dict[str, str]:
    """Write the file, and return the fault that was planted in each faulty reading."""
    chance = random.Random(month)
    rows = readings(month, chance)
    planted = {}
    for fault, (site, column, factor) in FAULTS.items():
        row = chance.choice([row for row in rows if row["Site type"] == site])
        row[column] *= factor
        planted[row["Reading ID"]] = f"{fault}, in {column}"
    exported = [as_exported(row, chance) for row in rows]
    sound = [row for row in exported if row["Reading ID"] not in planted]
    chance.shuffle(sound)
    for slip, (site, column, typed) in SLIPS.items():
        sound.remove(row := next(row for row in sound if row["Site type"] == site))
        row[column], planted[row["Reading ID"]] = typed, f"{slip}, in {column}"
    for row in (sound.pop() for _ in range(READINGS_LOST)):
        row["Power factor"] = NO_READING
        planted[row["Reading ID"]] = f"{NO_READING} for no reading, in Power factor"
    exported.append(sound.pop())
    planted[exported[-1]["Reading ID"]] = "a reading exported twice"
    for row in sound[:12]:
        row[chance.choice(["Voltage (V)", "Power factor"])] = chance.choice(["", "n/a"])

    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[f"Meter readings for {calendar.month_name[month]}"], []])
        writer = csv.DictWriter(file, list(exported[0]))
        writer.writeheader()
        writer.writerows(exported)
    return planted


def write_example(path: Path, is_later: bool) -> list[str]:
    """January, or else February."""
    faults, lines = write_export(path, month=2 if is_later else 1), []
    for fault in dict.fromkeys(faults.values()):
        first, *more = sorted(reading for reading in faults if faults[reading] == fault)
        lines.append(f"{first}  {fault}" + (f", and in {len(more)} more" if more else ""))
    return lines
