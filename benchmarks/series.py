"""Series in time: what the default finds in them, and how fast.

python benchmarks/series.py DATA labelled sound holidays seasons   # quality
python benchmarks/series.py DATA speed shapes disk                 # needs pyod and stumpy
"""

import lzma
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from dateutil.easter import easter

import aloof
from aloof.engine import SearchSettings
from aloof.methods.series.shapes import odd_shapes
from harness import (
    in_new_process,
    median_seconds,
    peak_megabytes,
    print_header,
    print_row,
    run_parts,
)
from series_inputs import FAULTS, fleet, sound_series, with_fault
from series_measures import measure, summarise

OUTSIDE, PLANTED = ("nab", "cloud", "kpi", "ucr", "skab"), ("load", "stores")
SEEDS = range(100, 120)  # which played no part in choosing a constant


def labelled(data: Path) -> None:
    """On every second series of each source. Constants were chosen on the others."""
    print_header("Source", "VUS-PR", "Average precision", "Event recall", "Event precision")
    figures = {}
    for source in (*OUTSIDE, *PLANTED):
        table = pl.read_parquet(data / "series" / f"{source}.parquet").drop("kind", strict=False)
        # Some of ucr's series are copies of one recording, and would give each other away.
        parts = table.partition_by("entity") if source == "ucr" else [table]
        results = [aloof.detect(part.drop("label"), time="time", by="entity") for part in parts]
        scored = pl.concat(
            part.with_columns(score=result.scores, flag=result.is_outlier)
            for part, result in zip(parts, results, strict=True)
        )
        figures[source] = summarise(map(measure, scored.partition_by("entity")[1::2]))
        print_row([source, *(f"{figure:.2f}" for figure in figures[source])])
    for title, sources in (("Mean of the first five", OUTSIDE), ("Mean of all", figures)):
        means = np.mean([figures[source] for source in sources], axis=0)
        print_row([title, *(f"{figure:.2f}" for figure in means)])


def sound(_: Path) -> None:
    alarms: dict[str, int] = {}
    for seed in SEEDS:
        for name, table in sound_series(np.random.default_rng(seed)):
            alarms[name] = alarms.get(name, 0) + bool(len(aloof.detect(table).findings))
    print_header("Sound series", f"With any finding, of {len(SEEDS)}")
    for row in (*alarms.items(), ("All", f"{np.mean([*alarms.values()]) / len(SEEDS):.1%}")):
        print_row(row)
    print()
    print_header("Fault", f"Found, of {len(SEEDS)}")
    for name in FAULTS:
        found = 0
        for seed in SEEDS:
            table, rows = with_fault(name, np.random.default_rng(seed))
            result = aloof.detect(table)
            found += result.is_outlier[rows].any() if rows else "missing" in result.findings["kind"]
        print_row([name, found])


def holidays(data: Path) -> None:
    result = aloof.detect(path := data / "tables" / "opsd_germany_daily.csv")
    days = pl.read_csv(path, columns=["Date"])["Date"].to_numpy().astype("M8[D]")
    years = range(2006, 2018)
    fixed = [f"{y}-{day}" for y in years for day in ("01-01", "05-01", "10-03", "12-25", "12-26")]
    moving = [np.datetime64(easter(y)) + after for y in years for after in (-2, 1, 39, 50)]
    is_holiday = np.isin(days, np.array([*fixed, *moving], "M8[D]")) & np.is_busday(days)
    print_header("Weekday holidays", "Flagged", "All flags")
    print_row([is_holiday.sum(), result.is_outlier[is_holiday].sum(), result.is_outlier.sum()])


def seasons(data: Path) -> None:
    with lzma.open(data / "known_faults" / "eia_demand_2016.csv.xz") as file:
        year = pl.read_csv(file.read(), infer_schema=False)
    april, july = (year.filter(pl.col("date_time").str.slice(5, 2) == m) for m in ("04", "07"))
    print_header("A model of April", "Share of July that is flagged")
    for title, options in (("as a fleet", {}), ("`time=False`", {"time": False})):
        print_row(
            [title, f"{aloof.detect(april, **options).model.score(july).is_outlier.mean():.2%}"]
        )


def speed(_: Path) -> None:
    from pyod.models.iforest import IForest

    def findings(table: pl.DataFrame) -> pl.DataFrame:
        return aloof.detect(table).findings

    findings(fleet(20_000, 10))
    print_header("Series", "100,000 readings, s", "1,000,000", "10,000,000", "IForest, 1,000,000")
    for count in (1, 100, 10_000):
        # A large fleet grows by its number of series, since 10 readings are too few to judge.
        sizes = [(10**5, min(count, 1000)), (10**6, count), (10**7, count)]
        times = [median_seconds(partial(findings, fleet(*size)), 3) for size in sizes]
        numbers = fleet(10**6, count).select(pl.col("time").to_physical(), "kWh").to_numpy()
        print_row([f"{count:,}", *times, median_seconds(partial(IForest().fit, numbers), 3)])


def shapes(_: Path) -> None:
    """aloof's search is not a matrix profile: it compares windows in 16 numbers, and fewer."""
    import stumpy

    noise = np.random.default_rng(0).normal(0, 0.1, 65_536)
    print_header("Window", "aloof, s", "STUMPY, s", "Ratio", "Both find the odd cycle")
    for window in (24, 168):
        values = np.sin(np.arange(len(noise)) * 2 * np.pi / window) + noise
        odd = 30_000 // window * window
        values[odd : odd + window] = np.abs(values[odd : odd + window])
        search = partial(odd_shapes, values[None], window, SearchSettings(), is_waveform=True)
        ours = search()[0].argmax()
        stumpy.stump(values[:2000], window)
        start = time.perf_counter()
        theirs = stumpy.stump(values, window)[:, 0].argmax() + window // 2
        peer, own = time.perf_counter() - start, median_seconds(search)
        is_found = all(abs(place - odd - window / 2) < 1.5 * window for place in (ours, theirs))
        print_row([window, own, peer, peer / own, "yes" if is_found else "no"])


def disk(_: Path, meters: int = 10_000, readings: int = 10_000) -> None:
    from distributed import Client, LocalCluster

    print_header("Readings", "`memory`", "To findings, s", "Peak MB", "Copying the file, s")
    with tempfile.TemporaryDirectory() as folder:
        (parts := Path(folder, "fleet")).mkdir()
        for first in range(0, meters, 500):
            fleet(500 * readings, 500, first).write_parquet(parts / f"{first:05}.parquet")
        seconds, peak, findings = in_new_process(_on_disk, parts)
        copy = partial(pl.scan_parquet(parts).sink_parquet, Path(folder, "copy.parquet"))
        print_row([f"{meters * readings:,}", "1GB", seconds, round(peak), median_seconds(copy, 1)])
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
            Client(cluster) as client,
        ):
            start = time.perf_counter()
            assert aloof.detect(parts, client=client, memory="1GB").findings.equals(findings)
            seconds = time.perf_counter() - start
        print(f"\nTwo workers give the same {len(findings):,} findings in {seconds:.0f} s.")


def _on_disk(path: Path) -> tuple[float, float, pl.DataFrame]:
    start = time.perf_counter()
    result = aloof.detect(path, memory="1GB")
    assert "series" in result.details and len(result.findings)
    return time.perf_counter() - start, peak_megabytes(), result.findings


if __name__ == "__main__":
    PARTS = (labelled, sound, holidays, seasons, speed, shapes, disk)
    run_parts(
        __doc__,
        {part.__name__: part for part in PARTS},
        "a folder with series/, tables/ and known_faults/",
    )
