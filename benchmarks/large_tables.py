"""Times large tables from file to file: on disk, and on a Dask cluster of this machine.

    python benchmarks/large_tables.py FOLDER [db] [neighbours] [wide] [cluster]

The inputs are generated into FOLDER, which needs 10 GB of room and also takes the scratch data.
Every run's output is checked before its time is printed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

import aloof
from harness import in_new_process, median_seconds, print_header, print_row

MEMORY, WIDE_MEMORY = "256MB", "64MB"
FILE_ROWS = 1_000_000
COPY = "import polars, sys; polars.scan_parquet(sys.argv[1]).sink_parquet(sys.argv[2])"
DB = {"radius": 2.0, "max_count": 20, "scale": "none"}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def frames(rows: int) -> Iterator[pl.DataFrame]:
    random = np.random.default_rng(0)
    for start in range(0, rows, FILE_ROWS):
        values = random.normal(50, 10, (3, min(FILE_ROWS, rows - start)))
        yield pl.DataFrame(dict(zip("xyz", values, strict=True)))


def write_table(path: Path, rows: int) -> None:
    if path.suffix:
        schema = dict.fromkeys("xyz", pl.Float64)
        register_io_source(lambda *_: frames(rows), schema=schema).sink_parquet(path)
    else:
        for number, frame in enumerate(frames(rows)):
            frame.write_parquet(path / f"part.{number}.parquet", mkdir=True)


def table(folder: Path, rows: int, suffix: str = ".parquet") -> Path:
    """normal(50, 10) in three columns: one file or, without a suffix, a folder of them."""
    if not (path := folder / f"normal-{rows}{suffix}").exists():
        in_new_process(write_table, path, rows)  # A child's peak starts from this process's.
    return path


def python(*arguments: Any) -> Run:
    """Time a new process, and take its peak resident memory."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        printed = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, printed)


def detect(source: Path, output: Path, method: str, **options: Any) -> Run:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    remove(output)
    return python(
        "-m", "aloof", "detect", source, "--method", method, "--json", "-o", output, *flags
    )


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def digest(output: Path) -> Any:
    """Of every added cell and its row number."""
    rows = pl.scan_parquet(output).select("^.*outlier.*$").with_row_index()
    return rows.select(pl.struct(pl.all()).hash().sum()).collect(engine="streaming").item()


def check_counts(source: Path, output: Path) -> None:
    """Count by brute force for some flagged rows and some rows near the edge that are not."""
    written = pl.scan_parquet(output)
    is_far = pl.sum_horizontal((pl.col("x", "y", "z") - 50) ** 2) > 38**2
    asked = [written.filter(chosen).head(10) for chosen in ("is_outlier", is_far)]
    rows = pl.concat(asked).collect(engine="streaming")
    radius, most = DB["radius"], DB["max_count"]
    within = [
        (sum((pl.col(name) - row[name]) ** 2 for name in "xyz") <= radius**2).sum().alias(str(n))
        for n, row in enumerate(rows.iter_rows(named=True))
    ]
    counts = np.array(pl.scan_parquet(source).select(within).collect(engine="streaming").row(0))
    expected = (most + 1 - np.minimum(counts, most + 1)) / most
    np.testing.assert_array_equal(rows["outlier_score"], expected)


def time_db(folder: Path, rows: int, _: str | None) -> None:
    source, output = table(folder, rows), folder / "out.parquet"
    remove(output)
    copy = python("-c", COPY, source, output)
    run = detect(source, output, "db", memory=MEMORY, **DB)
    in_new_process(check_counts, source, output)
    summary = json.loads(run.printed)
    print_header("db, rows", "Plan", "Passes", "Flagged", "Seconds", "Copy", "Ratio", "Peak MB")
    plan = [summary["details"][name] for name in ("algorithm", "passes")]
    times = run.seconds, copy.seconds, run.seconds / copy.seconds
    print_row([f"{rows:,}", *plan, f"{summary['outliers']:,}", *times, round(run.megabytes)])


def compare_with_memory(source: Path, memory: str, title: str, methods: list[str]) -> None:
    output = source.with_name("out.parquet")
    print_header(title, "In memory", "Peak MB", "On disk", "Peak MB", "Ratio")
    for method in methods:
        whole, expected = detect(source, output, method), in_new_process(digest, output)
        paged = detect(source, output, method, memory=memory)
        assert in_new_process(digest, output) == expected
        cells = [cell for run in (whole, paged) for cell in (run.seconds, round(run.megabytes))]
        print_row([method, *cells, paged.seconds / whole.seconds])


def time_neighbours(folder: Path, rows: int, only: str | None) -> None:
    methods = [only] if only else ["lof", "auto"]
    compare_with_memory(table(folder, rows), MEMORY, f"{rows:,} rows", methods)


def write_wide(path: Path, rows: int) -> None:
    np.save(path, np.random.default_rng(0).normal(size=(rows, 128)))


def time_wide(folder: Path, rows: int, only: str | None) -> None:
    if not (source := folder / f"wide-{rows}.npy").exists():
        in_new_process(write_wide, source, rows)
    compare_with_memory(source, WIDE_MEMORY, f"{rows:,} x 128", [only or "lof"])


def time_cluster(folder: Path, rows: int, only: str | None) -> None:
    """All in a process that is running, with the cluster started and each method run once."""
    from distributed import Client, LocalCluster

    source, output = table(folder, rows, ""), folder / "out.parquet"
    methods: dict[str, dict[str, Any]] = {"db": DB, "knn": {}, "lof": {}, "auto": {}}
    methods = {only: methods[only]} if only else methods
    seconds, digests = {method: [] for method in methods}, {}

    def time_all(**where: Any) -> None:
        for method, options in methods.items():

            def work(path: Path = source, method: str = method, options: Any = options) -> None:
                remove(output)
                aloof.detect(path, method, **options, **where).write(output)

            work(source / "part.0.parquet")
            seconds[method].append(median_seconds(work, repeats=3, budget=60))
            assert digests.setdefault(method, found := digest(output)) == found

    time_all(threads=2)
    for workers in (2, 1):
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
        settings["scheduler_kwargs"] = {"dashboard": False}
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **settings) as cluster,
            Client(cluster) as client,
        ):
            time_all(client=client)
    print_header(f"{rows:,} rows", "Two threads", "Two workers", "Ratio", "One worker", "Speed-up")
    for method, (threads, two, one) in seconds.items():
        print_row([method, threads, two, two / threads, one, one / two])


JOBS = {"db": (time_db, 10**8), "neighbours": (time_neighbours, 2 * 10**7)}
JOBS |= {"wide": (time_wide, 60_000), "cluster": (time_cluster, 10**7)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="|".join(JOBS))
    parser.add_argument("--shrink", type=float, default=1, help="Divide the rows by this.")
    parser.add_argument("--only", metavar="METHOD", help="Time this method alone.")
    arguments = parser.parse_args()
    os.environ["TMPDIR"] = str(arguments.folder)
    # The cluster goes last, because a child's peak memory starts from this process's.
    for name in sorted(arguments.jobs or JOBS, key=list(JOBS).index):
        job, rows = JOBS[name]
        job(arguments.folder, round(rows / arguments.shrink), arguments.only)
        print()
    remove(arguments.folder / "out.parquet")


if __name__ == "__main__":
    main()
