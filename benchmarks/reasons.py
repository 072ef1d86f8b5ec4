"""How often the first reason names a corrupted cell, and what reasons and the report cost.

python benchmarks/reasons.py accuracy DATA   # DATA holds tables/penguins_raw.csv and the rest
python benchmarks/reasons.py cost
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import aloof
from aloof.table import TableOptions, read_table
from harness import normal_rows, print_header, print_row

TABLES = {
    "penguins_raw.csv": {},
    "credit-g.arff": {},
    "AirQualityUCI.csv": {"na_values": ["-200"]},
    "opsd_germany_daily.csv": {},
    "china_province_gdp_gbk.csv": {},
    "columbus.csv": {},
}
FAULTS = ("slipped decimal point", "wrong for its kind")
CORRUPTED_SHARE = 0.005  # of the rows in one run, and at least one
FLAGGED_SHARE = 0.05  # Many more than a method's own cut, so that subtle errors are among them.
CELLS = 200  # for each table and fault
FEWEST_VALUES = 10  # A column with fewer distinct numbers holds counts or codes.


def clean_table(
    path: Path, method: str, options: dict
) -> tuple[pl.DataFrame, list[str], np.ndarray]:
    """The compared columns, those that hold measurements, and the rows that are not flagged."""
    result = aloof.detect(path, method, contamination=FLAGGED_SHARE, **options)
    table = read_table(path, TableOptions(**options))
    columns = [column for column in table.columns if column.used]
    frame = pl.DataFrame(
        pl.Series(column.name, column.values, nan_to_null=True)
        if column.is_number
        else pl.Series(column.name, table.text(column.name))
        for column in columns
    )
    measured = [c.name for c in columns if c.is_number and len(set(c.values)) >= FEWEST_VALUES]
    return frame, measured, np.flatnonzero(result.scores <= result.threshold)


def wrong_for_its_kind(values: np.ndarray, row: int, random: np.random.Generator) -> float:
    """Another row's value from the middle 90% of the column, at least 40 percentiles away."""
    ordered = np.sort(values[~np.isnan(values)])
    ranks = np.arange(len(ordered)) / len(ordered)
    own = np.mean(ordered < values[row])
    return random.choice(ordered[(abs(ranks - own) >= 0.4) & (abs(ranks - 0.5) <= 0.45)])


def corrupted_runs(
    frame: pl.DataFrame, measured: list[str], normal: np.ndarray, fault: str, seed: int
) -> Iterator[tuple[pl.DataFrame, dict[int, str]]]:
    """Copies of the table, each with the column that was corrupted in a few of its rows."""
    random, done = np.random.default_rng(seed), 0
    while done < CELLS:
        columns, truth = {name: frame[name].to_numpy().copy() for name in measured}, {}
        for row in random.choice(normal, max(1, int(CORRUPTED_SHARE * len(frame))), replace=False):
            usable = [name for name in measured if abs(columns[name][row]) > 0]
            if not usable:
                continue
            truth[int(row)] = name = random.choice(usable)
            if fault == FAULTS[0]:
                columns[name][row] *= random.choice([0.1, 10])
            else:
                columns[name][row] = wrong_for_its_kind(frame[name].to_numpy(), row, random)
        done += len(truth)
        changed = (pl.Series(name, values, nan_to_null=True) for name, values in columns.items())
        yield frame.with_columns(changed), truth


def accuracy(data: Path, method: str, seed: int) -> None:
    print_header("Table", "Fault", "Cells", "Flagged", "First reason right", "Or else")
    totals = {fault: np.zeros(4, int) for fault in FAULTS}

    def show(table: str, fault: str, cells: int, flagged: int, right: int, rival: int) -> None:
        share = f"{right} ({right / flagged:.0%})" if flagged else "-"
        print_row([table, fault, cells, f"{flagged} ({flagged / cells:.0%})", share, rival])

    for name, options in TABLES.items():
        table = clean_table(data / "tables" / name, method, options)
        for fault in FAULTS:
            counts = np.zeros(4, int)
            for frame, truth in corrupted_runs(*table, fault, seed):
                result = aloof.detect(frame, method, contamination=FLAGGED_SHARE)
                flagged = [row for row in truth if result.is_outlier[row]]
                found = [result.explain(row) for row in flagged]
                right = sum(one.reasons[0].column == truth[one.row] for one in found if one.reasons)
                rival = sum(one.or_else == truth[one.row] for one in found)
                counts += len(truth), len(flagged), right, rival
            totals[fault] += counts
            show(name, fault, *counts)
    for fault, counts in totals.items():
        show("all", fault, *counts)
    show("all", "both", *sum(totals.values()))


def cost(rows: int, repeats: int) -> None:
    """On normal rows. One far value is the easy case, since it leaves no doubt where to look."""
    print_header("Outliers", "Flagged", "detect (s)", "Reasons (s)", "Report (s)", "Added", "MB")
    cases = [
        ("one far value in 0.1% of the rows", with_far_values(rows, 0.001), {}),
        ("one far value in 3% of the rows", with_far_values(rows, 0.03), {}),
        ("none; contamination 0.03", normal_rows(rows, 10), {"contamination": 0.03}),
    ]
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        stage_seconds(cases[-1][1][:100_000], cases[-1][2], page)  # Compiles.
        for name, table, options in cases:
            runs = [stage_seconds(table, options, page) for _ in range(repeats)]
            flagged, detect, reasons, report = map(median, zip(*runs, strict=True))
            added, size = f"{(reasons + report) / detect:.0%}", page.stat().st_size / 1e6
            print_row([name, f"{flagged:,.0f}", detect, reasons, report, added, size])


def with_far_values(rows: int, share: float) -> np.ndarray:
    table, random = normal_rows(rows, 10), np.random.default_rng(1)
    odd = random.choice(rows, int(share * rows), replace=False)
    table[odd, random.integers(10, size=len(odd))] = random.uniform(8, 30, len(odd))
    return table


def stage_seconds(table: np.ndarray, options: dict, page: Path) -> tuple[float, ...]:
    """How many rows are flagged; then the time for that, for all their reasons and for the page."""
    times = [time.perf_counter()]
    result = aloof.detect(table, **options)
    times.append(time.perf_counter())
    flagged = len(result.explainer.lines(np.flatnonzero(result.is_outlier)))
    times.append(time.perf_counter())
    result.report(page)
    return flagged, *np.diff([*times, time.perf_counter()]).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    corrupting = commands.add_parser("accuracy")
    corrupting.add_argument("data", type=Path)
    corrupting.add_argument("--method", default="knn")
    corrupting.add_argument("--seed", type=int, default=0)
    timing = commands.add_parser("cost")
    timing.add_argument("--rows", type=int, default=1_000_000)
    timing.add_argument("--repeats", type=int, default=3)
    arguments = vars(parser.parse_args())
    warnings.simplefilter("ignore", aloof.AloofWarning)
    {"accuracy": accuracy, "cost": cost}[arguments.pop("command")](**arguments)
