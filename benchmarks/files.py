"""Time reading, typing and writing a generated CSV file, beside a plain Polars read and write.

python benchmarks/files.py [--rows 1000000] [--repeats 5]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from aloof.table import read_table, write_table

READ_TABLE = "import aloof.table; aloof.table.read_table(sys.argv[1])"
FIRST_READ = """
import sys, time, numpy, polars
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def generate(rows: int) -> dict[str, tuple[pl.DataFrame, bool]]:
    """Tables of 10 columns, and whether each is saved with semicolons and decimal commas."""
    random = np.random.default_rng(0)
    numbers = pl.DataFrame(random.normal(50, 10, (rows, 10)), schema=[f"x{n}" for n in range(10)])
    rounded = numbers.select(pl.all().round(2))
    mixed = rounded[:, :4].with_columns(
        id=pl.format("M{}", pl.int_range(rows)),
        time=pl.Series(1_700_000_000_000 + 60_000 * np.arange(rows)).cast(pl.Datetime("ms")),
        site=pl.Series(random.choice([f"site {letter}" for letter in "ABCDEFGH"], rows)),
        checked=pl.Series(random.choice(["yes", "no"], rows)),
        count=pl.Series(random.poisson(30, rows)),
        gappy=pl.when(pl.Series(random.random(rows) > 0.1)).then(rounded["x9"]),
    )
    return {
        "numbers, all digits": (numbers, False),
        "numbers, 2 decimals": (rounded, False),
        "IDs, times, categories, gaps": (mixed, False),
        "semicolons, decimal commas": (rounded, True),
    }


def with_polars(source: Path, target: Path, european: bool) -> None:
    """Polars is told the dialect, and writes no more columns than it read."""
    separator = ";" if european else ","
    frame = pl.read_csv(source, separator=separator, decimal_comma=european)
    frame.write_csv(target, separator=separator, decimal_comma=european)


def with_aloof(source: Path, target: Path, added: dict[str, object]) -> None:
    """Everything that `aloof detect -o` does apart from scoring."""
    table = read_table(source)
    table.matrix([column.name for column in table.columns if column.used])
    write_table(table, added, target)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def first_read(code: str, path: Path, repeats: int) -> float:
    """The least time that `code` takes in a new process which has imported Polars."""
    command = [sys.executable, "-c", FIRST_READ.format(code), str(path)]
    return min(float(subprocess.check_output(command)) for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    scores = np.random.default_rng(1).random(arguments.rows)
    added = {
        "outlier_score": scores,
        "is_outlier": scores > 0.999,
        "outlier_reason": pl.Series(np.where(scores > 0.999, "x0 is high", "")),
    }
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.csv"), Path(folder, "out.csv")
        print(f"| {arguments.rows:,} x 10 | Polars | aloof | Ratio |\n|---|---|---|---|")
        for name, (frame, european) in generate(arguments.rows).items():
            style = {"separator": ";", "decimal_comma": True} if european else {}
            frame.write_csv(source, datetime_format="%Y-%m-%d %H:%M:%S", **style)
            times = []
            for _ in range(arguments.repeats):
                # Both write a new file, since replacing a large one makes some disks wait.
                times.append(seconds(with_polars, source, target, european))
                target.unlink()
                times.append(seconds(with_aloof, source, target, added))
                target.unlink()
            plain, ours = min(times[::2]), min(times[1::2])
            print(f"| {name} | {plain:.2f} s | {ours:.2f} s | {ours / plain:.1f} |")

        print("\n| 300 x 10, first read | Polars | aloof, with its imports |\n|---|---|---|")
        for name, (frame, european) in generate(300).items():
            if not european:
                frame.write_csv(source, datetime_format="%Y-%m-%d %H:%M:%S")
                plain = first_read("polars.read_csv(sys.argv[1])", source, arguments.repeats)
                ours = first_read(READ_TABLE, source, arguments.repeats)
                print(f"| {name} | {1000 * plain:.0f} ms | {1000 * ours:.0f} ms |")

        print("\n| Parquet | Polars | aloof, first read | aloof, later reads |\n|---|---|---|---|")
        for rows in (300, arguments.rows):
            generate(rows)["numbers, all digits"][0].write_parquet(
                path := Path(folder, "in.parquet")
            )
            plain = min(seconds(pl.read_parquet, path) for _ in range(arguments.repeats))
            later = min(seconds(read_table, path) for _ in range(arguments.repeats))
            times = [plain, first_read(READ_TABLE, path, arguments.repeats), later]
            print(f"| {rows:,} x 10 |", *(f"{1000 * time:.0f} ms |" for time in times))


if __name__ == "__main__":
    main()
