"""Checks the GPU back end against the CPU, and times it beside PyTorch, culof and the CPU.

    python benchmarks/gpu.py [--rows N] [lof] [methods] [planner]

Every time runs from an array on the host to results on the host, after a run to warm up. aloof gets
float64, and the peers the same numbers already in float32. The PyTorch baseline only finds the
neighbours. Each answer is checked against the CPU before it is timed.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import aloof
from aloof.engine import Index, Neighbourhoods, SearchSettings
from aloof.engine.devices import find_device
from aloof.engine.distance import Metric
from aloof.runtime.threads import available_cores
from aloof.stats.sampling import sample_of
from harness import geometric_mean, median_seconds, normal_rows, print_header, print_row

SHAPES = [(204_800, 8), (204_800, 128), (1_024_000, 32)]
NEIGHBOURS = 20
WARMING_ROWS = 10_000  # for the CPU and the peers, which take long over a whole table
SECONDS_FOR_REPEATS = 0.5
CHECKED_QUERIES = 2000  # of each timed table
ON_GPU = {"device": "cuda", "algorithm": "dense"}


def clusters(count: int, columns: int, spread: float) -> np.ndarray:
    """A hundred clusters of unequal widths, with centres `spread` times as far apart."""
    random = np.random.default_rng(0)
    cluster = random.integers(0, 100, count)
    widths, centres = random.uniform(0.5, 2, (100, 1)), random.normal(size=(100, columns))
    return widths[cluster] * random.normal(size=(count, columns)) + spread * centres[cluster]


def correlated(count: int, columns: int) -> np.ndarray:
    """Three independent columns, mixed into many and with a little noise."""
    mixing = np.random.default_rng(1).normal(size=(3, columns))
    return normal_rows(count, 3) @ mixing + 0.01 * np.random.default_rng(2).normal(
        size=(count, columns)
    )


def with_wild_value(count: int, columns: int) -> np.ndarray:
    rows = normal_rows(count, columns)
    rows[count // 2, 3] = 1e12
    return rows


TABLES: dict[str, Callable[[int, int], np.ndarray]] = {
    "normal": normal_rows,
    "clusters": partial(clusters, spread=1),
    "far clusters": partial(clusters, spread=1e4),
    "correlated": correlated,
    "whole numbers": lambda count, columns: normal_rows(count, columns).round(),
    "wild value": with_wild_value,
}


def scores(name: str, rows: np.ndarray, **options: Any) -> np.ndarray:
    return getattr(aloof, name)(**options).fit(rows).scores_


JOBS: dict[str, Callable[..., Any]] = {
    "lof": partial(scores, "LOF"),
    "lof, k = 256": partial(scores, "LOF", n_neighbors=256),
    "lof, cosine": partial(scores, "LOF", metric="cosine"),
    "lof, manhattan": partial(scores, "LOF", metric="manhattan"),
    "db": partial(scores, "DBOutlier"),
    "peaks": partial(scores, "DensityPeaks"),
    "angle": partial(scores, "ABOD"),
    "top": partial(aloof.top_outliers, n=30),
    "auto": partial(scores, "AutoDetector"),
}
METHOD_CASES = [
    *[(job, "clusters", 200_000, 32) for job in JOBS],
    *[("lof", table, 200_000, 32) for table in ("far clusters", "whole numbers", "wild value")],
    ("lof, cosine", "clusters", 50_000, 768),
    ("lof", "normal", 10_000, 4096),
]
PLANNER_CASES = [
    (job, table, count, columns)
    for job in ("lof", "lof, manhattan")
    for table, columns in [("normal", 2), ("normal", 5), ("correlated", 20), ("clusters", 12)]
    for count in (3000, 30_000, 500_000)
]


def check_neighbours(rows: np.ndarray) -> None:
    """The CPU would take minutes over all of a timed table, so it checks a sample."""
    on_gpu, on_cpu = (
        Index(rows, Metric.minkowski(rows.shape[1]), SearchSettings(**options))
        for options in (ON_GPU, {"algorithm": "dense"})
    )
    sample = sample_of(np.arange(len(on_cpu.distinct_rows)), CHECKED_QUERIES)
    found = on_gpu.nearest(NEIGHBOURS).map(sum_of_distances)[sample]
    expected = on_cpu.nearest(NEIGHBOURS, on_cpu.distinct_row_queries(sample)).map(sum_of_distances)
    require_equal(found, expected, f"the neighbours in {rows.shape}")


def sum_of_distances(batch: Neighbourhoods) -> np.ndarray:
    return np.add.reduceat(batch.distances, batch.offsets[:-1])


def require_equal(found: np.ndarray, expected: np.ndarray, what: str) -> None:
    if not np.array_equal(found, expected):
        sys.exit(f"The GPU differs from the CPU: {what}.")


def torch_neighbours(rows: np.ndarray) -> Any:
    import torch

    table = torch.from_numpy(rows).cuda()
    batches = table.split(max(2**30 // len(table), 256))
    nearest = (torch.cdist(batch, table).topk(NEIGHBOURS + 1, largest=False) for batch in batches)
    return torch.cat([found.values for found in nearest]).cpu()


def timed(
    work: Callable[[np.ndarray], Any], rows: np.ndarray, warming_rows: int | None = None
) -> tuple[float, Any]:
    """The seconds and the answer. All work ends in a copy to the host, which waits for the GPU."""
    answers = [work(rows[:warming_rows])]
    seconds = median_seconds(lambda: answers.append(work(rows)), budget=SECONDS_FOR_REPEATS)
    return seconds, answers[-1]


def time_lof(most_rows: int) -> None:
    import torch

    peers: dict[str, Callable[[np.ndarray], Any]] = {"cdist + topk": torch_neighbours}
    if find_spec("culof"):
        import culof

        peers["culof"] = partial(culof.lof, k=NEIGHBOURS)
    ratios: dict[str, list[float]] = {name: [] for name in peers}
    titles = [title for name in peers for title in (f"{name}, s", "times aloof")]
    print_header("Table", "Device chosen", "aloof, s", *titles)
    for count, columns in SHAPES:
        rows = normal_rows(min(count, most_rows), columns)
        check_neighbours(rows)
        estimator = aloof.LOF(n_neighbors=NEIGHBOURS, device="cuda")
        ours, _ = timed(estimator.fit, rows)
        cells = [f"{len(rows):,} x {columns}", estimator.details_["device"], ours]
        for name, peer in peers.items():
            theirs, _ = timed(peer, rows.astype(np.float32), WARMING_ROWS)
            torch.cuda.empty_cache()
            ratios[name].append(theirs / ours)
            cells += [theirs, theirs / ours]
        print_row(cells)
    for name, values in ratios.items():
        print(f"\nOn average, {name} takes {geometric_mean(values):.3g} times as long as aloof.")


def compare_devices(cases: list[tuple[str, str, int, int]], most_rows: int) -> None:
    """The CPU, the GPU when it is insisted on, and whichever of them the planner chooses."""
    print_header("Method", "Table", "CPU, s", "GPU, s", "Planner's choice, s", "CPU / choice")
    for job, table, count, columns in cases:
        rows = TABLES[table](min(count, most_rows), columns)
        on_cpu, expected = timed(JOBS[job], rows, warming_rows=WARMING_ROWS)
        seconds = [on_cpu]
        for options in ON_GPU, {"device": "cuda"}:
            taken, found = timed(partial(JOBS[job], **options), rows)
            require_equal(found, expected, f"{job} on {table}")
            seconds.append(taken)
        print_row([job, f"{table}, {len(rows):,} x {columns}", *seconds, seconds[0] / seconds[2]])


def main() -> None:
    parts = {
        "lof": time_lof,
        "methods": partial(compare_devices, METHOD_CASES),
        "planner": partial(compare_devices, PLANNER_CASES),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--rows", type=int, help="use at most so many rows, for a quick run")
    arguments = parser.parse_args()
    try:
        device = find_device()
    except aloof.AloofError as error:
        sys.exit(str(error))
    if device.type != "cuda":
        sys.exit("Times in Triton's interpreter would mean nothing. Unset TRITON_INTERPRET.")

    import torch

    print(f"{torch.cuda.get_device_name()}, with {available_cores()} CPU cores\n")
    for part in arguments.parts:
        parts[part](arguments.rows or sys.maxsize)
        print()


if __name__ == "__main__":
    main()
