"""The default's checks for batches and rules, and drift: what they find and what they cost.

python benchmarks/checks.py batches
python benchmarks/checks.py drift DATA   # DATA holds wrong_values/*.parquet
python benchmarks/checks.py cost
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import aloof
from aloof.methods.drift import Profile
from aloof.table import read_table
from harness import median_seconds, print_header, print_row

CHECKS = "unreadable,batch,typo,rule,duplicate"
SHAPES = {
    "normal, 20 ± 2": lambda random, rows: random.normal(20, 2, rows).round(1),
    "normal, 100 ± 25": lambda random, rows: random.normal(100, 25, rows).round(),
    "uniform, 10 to 50": lambda random, rows: random.uniform(10, 50, rows).round(1),
    "lognormal, sigma 1": lambda random, rows: random.lognormal(4, 1, rows).round(2),
}
FAULTS = {
    "-999": lambda values: -999,
    "9999": lambda values: 9999,
    "0": lambda values: 0,
    "x 1,000": lambda values: values * 1000,
    "x 100": lambda values: values * 100,
    "Fahrenheit": lambda values: (1.8 * values + 32).round(1),
    "pounds": lambda values: (2.2046 * values).round(1),
}
SHARES = (0.03, 0.1, 0.3)
DRIFT_SIZES = ((20, 20), (100, 10), (100, 500), (500, 30), (400, 400))


def batches(rows: int = 1000, repeats: int = 5) -> None:
    random = np.random.default_rng(1)
    print_header("Column", *FAULTS)
    for name, draw in SHAPES.items():
        cells = []
        for spoil in FAULTS.values():
            scores = []
            for count in [round(share * rows) for share in SHARES] * repeats:
                values = draw(random, rows)
                values[:count] = spoil(values[:count])
                flags = aloof.detect(pl.DataFrame({"value": values}), checks="batch").is_outlier
                scores.append(2 * flags[:count].sum() / (count + flags.sum()))
            cells.append(f"{np.mean(scores):.2f}")
        print_row([name, *cells])


def drift(data: Path, repeats: int = 20) -> None:
    random = np.random.default_rng(1)
    tables = [read_table(path) for path in sorted((data / "wrong_values").glob("*.parquet"))]
    print_header("Fitted rows", "Later rows", "Files", "With drift")
    for fitted, later in DRIFT_SIZES:
        alarms = 0
        for table in tables:
            rows = np.column_stack([column.values for column in table.columns])
            for _ in range(repeats):
                drawn = rows[random.permutation(len(rows))[: fitted + later]]
                profile = Profile.learn(drawn[:fitted], fitted, table.columns)
                alarms += bool(profile.compare(drawn[fitted:], table.columns))
        print_row([fitted, later, repeats * len(tables), alarms])


def ledger(rows: int, width: int) -> pl.DataFrame:
    """A product, a sum, a lookup and a code for missing, among unrelated columns."""
    random = np.random.default_rng(0)
    quantity, town = random.integers(1, 30, rows), random.integers(0, 40, rows)
    price, postage = random.lognormal(3, 1, (2, rows)).round(2)
    total = (quantity * price).round(2)
    columns = {"quantity": quantity, "price": price, "total": total, "postage": postage}
    columns |= {"due": (total + postage).round(2)}
    columns |= {"town": np.char.add("town ", town.astype(str))}
    columns |= {"county": np.char.add("county ", (town // 5).astype(str))}
    columns |= {"temp": np.where(town == 0, -999, random.normal(20, 2, rows).round(1))}
    return pl.DataFrame(columns | {f"x{i}": random.normal(size=rows) for i in range(width - 8)})


def cost() -> None:
    print_header("Rows", "Columns", "All five, ms", "`unreadable` alone, ms")
    for rows, width in ((200, 10), (10_000, 100), (5000, 1000), (1_000_000, 10)):
        detect = partial(aloof.detect, ledger(rows, width), threads=1)
        times = [median_seconds(partial(detect, checks=c), 3) for c in (CHECKS, "unreadable")]
        print_row([f"{rows:,}", f"{width:,}", *(f"{1000 * each:.0f}" for each in times)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["batches", "drift", "cost"])
    parser.add_argument("data", type=Path, nargs="?")
    arguments = parser.parse_args()
    if arguments.part == "drift" and arguments.data is None:
        parser.error("drift needs DATA")
    {"batches": batches, "drift": partial(drift, arguments.data), "cost": cost}[arguments.part]()
