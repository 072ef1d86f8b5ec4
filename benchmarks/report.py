"""What the report adds to a large run, and the size of its page. All tables are generated.

python benchmarks/report.py
python benchmarks/report.py --cpu --repeats 1   # processor time on one thread, on a busy machine
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

import aloof
from harness import normal_rows, print_header, print_row

HOURS = 10_000  # of each meter


def with_far_values(rows: int, share: float) -> np.ndarray:
    table, random = normal_rows(rows, 10), np.random.default_rng(1)
    odd = random.choice(rows, int(share * rows), replace=False)
    table[odd, random.integers(10, size=len(odd))] = random.uniform(8, 30, len(odd))
    return table


def ledger(rows: int) -> pl.DataFrame:
    """One total in 1,000 is wrong, and one weight in 100 is -999."""
    random = np.random.default_rng(0)
    quantity, price = random.integers(1, 30, rows), random.uniform(2, 90, rows).round(2)
    return pl.DataFrame(
        {
            "order": pl.select(pl.format("A-{}", pl.int_range(rows))).to_series(),
            "day": np.datetime64("2024-01-01") + random.integers(0, 700, rows),
            "city": random.choice(["Boston", "Denver", "Austin"], rows),
            "weight": np.where(
                random.random(rows) < 0.01, -999, random.uniform(5, 40, rows).round(1)
            ),
            "quantity": quantity,
            "price": price,
            "total": (quantity * price * np.where(random.random(rows) < 0.001, 7, 1)).round(2),
        }
    )


def fleet(rows: int) -> pl.DataFrame:
    """One hourly reading in 1,000 is doubled."""
    random, meters = np.random.default_rng(0), max(rows // HOURS, 1)
    daily = 100 + 30 * np.sin(np.arange(HOURS) * np.pi / 12)
    values = random.uniform(1, 5, (meters, 1)) * daily * random.normal(1, 0.02, (meters, HOURS))
    hours = np.datetime64("2024-01-01", "ms") + np.arange(HOURS) * np.timedelta64(1, "h")
    return pl.DataFrame(
        {
            "meter": np.repeat([f"m{number}" for number in range(meters)], HOURS),
            "time": np.tile(hours, meters),
            "kWh": (values * (1 + (random.random(values.shape) < 0.001))).round(2).ravel(),
        }
    )


def cases(rows: int, folder: Path) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    yield "10 numbers, 0.1% far", with_far_values(rows, 0.001), {}
    yield "10 numbers, contamination 0.03", normal_rows(rows, 10), {"contamination": 0.03}
    for name, make in (("ledger", ledger), ("fleet", fleet)):
        make(rows).write_csv(path := folder / f"{name}.csv")
        yield f"{name}, CSV", path, {}
        yield f"{name}, CSV on disk", path, {"memory": max(rows * 60, 10_000_000)}


def seconds(data: Any, options: dict, page: Path, clock: Callable[[], float]) -> list[float]:
    """For the run with the findings that its summary shows, and then for the page."""
    times = [clock()]
    result = aloof.detect(data, **options)
    result._repr_html_()
    times.append(clock())
    result.report(page)
    return np.diff([*times, clock()]).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()
    clock, common = (time.process_time, {"threads": 1}) if given.cpu else (time.perf_counter, {})
    print_header("Table", "Run (s)", "Report (s)", "Added", "MB")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        for _, data, options in cases(3 * HOURS, Path(folder)):  # Compiles.
            seconds(data, options | common, page, clock)
        for name, data, options in cases(given.rows, Path(folder)):
            runs = [seconds(data, options | common, page, clock) for _ in range(given.repeats)]
            run, report = map(median, zip(*runs, strict=True))
            print_row([name, run, report, f"{report / run:.0%}", page.stat().st_size / 1e6])
