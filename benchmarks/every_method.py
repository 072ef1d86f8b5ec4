"""Every method and interface, and awkward inputs, beside the peers.

python benchmarks/every_method.py [inputs settings methods mixed growth] [--largest ROWS]
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import aloof
import method_peers
from aloof.methods import METHODS
from harness import compile_bytecode, print_header, print_row, steady_seconds
from method_peers import peer_of
from neighbours import check_by_brute_force
from peers import best_peer
from shapes import SHAPES, make

ESTIMATORS = {
    kind._method: kind
    for kind in (getattr(aloof, name) for name in aloof.__all__)
    if hasattr(kind, "_method")
}
ESTIMATORS["spatial"] = partial(ESTIMATORS["spatial"], coordinates=[0, 1])
NEW_ROWS = 100_000
SLOWEST_PEER = 30  # seconds, beyond which a peer is not run
under_twice: list[tuple[float, str]] = []


def milliseconds(span: float) -> str:
    return f"{span * 1000:,.0f}" if span >= 0.1 else f"{span * 1000:.3g}"


def beside(case: str, ours: float, theirs: float | None, peer: str = "") -> str:
    if theirs is None:
        return milliseconds(ours)
    if theirs < 2 * ours:
        under_twice.append((theirs / ours, case))
    return f"{milliseconds(ours)} ({theirs / ours:.1f}{peer and ', '}{peer})"


def search_cell(
    case: str, rows: np.ndarray, count: int = 20, order: float = 2, **options: Any
) -> str:
    ours = steady_seconds(lambda: aloof.KNN(count, **(options or {"p": order})).fit(rows))
    if options.get("metric") == "cosine":
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    name, theirs = best_peer(rows, count, order, cap=SLOWEST_PEER / 2)
    return beside(f"{case}, {len(rows):,} rows", ours, theirs, name)


def inputs(sizes: list[int]) -> None:
    print_header("`KNN().fit`", *(f"{size:,} rows" for size in sizes))
    for shape in SHAPES:
        cells = []
        for size in sizes:
            # Where no tree prunes, a million rows take every library many minutes.
            if size > 100_000 and make(shape, 100).shape[1] > 8:
                cells.append("")
                continue
            rows = make(shape, size)
            check_by_brute_force(rows)
            cells.append(search_cell(shape, rows))
        print_row([f"{shape}, {rows.shape[1]} wide", *cells])


def settings(sizes: list[int]) -> None:
    shapes = ("integer grid", "heavy tails", "uniform")
    print_header(f"`KNN().fit`, {sizes[1]:,} rows", *shapes)
    for label, options in {
        "k = 1": {"count": 1},
        "k = 200": {"count": 200},
        "Manhattan": {"order": 1},
        "Chebyshev": {"order": np.inf},
        "order 3": {"order": 3},
        "cosine": {"metric": "cosine"},
    }.items():
        tables = {f"{shape}, {label}": make(shape, sizes[1]) + 1 for shape in shapes}
        print_row([label, *(search_cell(case, rows, **options) for case, rows in tables.items())])


def sensors(rows: int, seed: int = 11) -> np.ndarray:
    """Three skewed, related readings."""
    random = np.random.default_rng(seed)
    level = random.gamma(2, size=(rows, 1))
    return level * [1, 0.5, -2] + random.standard_t(4, (rows, 3))


def methods(sizes: list[int]) -> None:
    compile_bytecode()
    interfaces = "Estimator", "`detect`", "Command", "1 new row", f"{NEW_ROWS:,} new"
    print_header("Method", "Rows", *interfaces)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "sensors.csv"
            pl.DataFrame(sensors(size), schema=["x", "y", "z"]).write_csv(path)
            for method in METHODS:
                ours, details = time_method(method, size, path)
                settings = (details["max_count"], details["radius"]) if method == "db" else ()
                # Methods that share a peer share its timings.
                first = next(name for name in METHODS if peer_of(name) is peer_of(method))
                theirs = time_peer(first, size, path, settings)
                cases = (f"{method}, {size:,} rows, {name}" for name in interfaces)
                print_row([f"`{method}`", f"{size:,}", *map(beside, cases, ours, theirs)])


def time_method(method: str, size: int, path: Path) -> tuple[list[float], dict[str, Any]]:
    rows, new_rows, is_spatial = sensors(size), sensors(NEW_ROWS, seed=12), method == "spatial"
    table = pl.DataFrame(rows, schema=["x", "y", "z"]) if is_spatial else rows
    options = {"coordinates": ["x", "y"]} if is_spatial else {}
    command = ["-m", "aloof", "detect", path, "--method", method]
    estimator = ESTIMATORS[method]()
    works = [
        partial(estimator.fit, rows),
        partial(aloof.detect, table, method, **options),
        partial(run_python, *command, *["--coordinates", "x,y"] * is_spatial),
        partial(estimator.outlier_score, new_rows[:1]),
        partial(estimator.outlier_score, new_rows),
    ]
    return list(map(steady_seconds, works)), estimator.details_


@cache
def time_peer(method: str, size: int, path: Path, settings: tuple[float, ...]) -> list[Any]:
    peer = peer_of(method)
    if peer is None or (method == "mahalanobis" and size > 100_000):  # That takes minutes.
        return [None] * 5
    rows, new_rows, fitted = sensors(size), sensors(NEW_ROWS, seed=12), deque(maxlen=1)
    fit = steady_seconds(lambda: fitted.append(peer(rows, *settings)))
    command = steady_seconds(partial(run_python, method_peers.__file__, method, path, *settings))
    scoring = (steady_seconds(partial(fitted[0], new)) for new in (new_rows[:1], new_rows))
    return [fit, fit, command, *scoring]


def run_python(*arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def payments(rows: int) -> pd.DataFrame:
    """Three numbers and two categories, with a twentieth of the cells empty."""
    random = np.random.default_rng(13)
    shop = np.minimum(random.geometric(0.4, rows), 6)
    table = pd.DataFrame(sensors(rows) * shop[:, None], columns=["amount", "fee", "balance"])
    table["shop"] = np.array(list("-abcdef"))[shop]
    table["card"] = random.choice(["debit", "credit", "gift"], rows, p=[0.6, 0.3, 0.1])
    return table.mask(random.random(table.shape) < 0.05)


def encode(table: pd.DataFrame) -> np.ndarray:
    """As one must for the peers: fill the gaps, scale, and give each category a column."""
    numbers = table.select_dtypes("number")
    scaled = (numbers.fillna(numbers.median()) - numbers.mean()) / numbers.std()
    categories = pd.get_dummies(table.select_dtypes(exclude="number"))
    return np.hstack([scaled.to_numpy(), categories.to_numpy(float)])


def mixed(sizes: list[int]) -> None:
    print_header("`detect` on a pandas frame", *(f"{size:,} rows" for size in sizes))
    for method in ("auto", "knn", "lof"):
        cells = []
        for table in map(payments, sizes):
            ours = steady_seconds(partial(aloof.detect, table, method))
            rows, name, theirs = encode(table), "", None
            if method == "knn":
                name, theirs = best_peer(rows, 20, cap=SLOWEST_PEER / 2)
            elif method == "auto" or len(rows) <= 100_000:  # LOF takes minutes on more.
                theirs = steady_seconds(partial(peer_of(method), rows))
            theirs = theirs and theirs + steady_seconds(partial(encode, table))
            cells.append(beside(f"{method}, {len(rows):,} mixed rows", ours, theirs, name))
        print_row([f"`{method}`", *cells])


def growth(sizes: list[int]) -> None:
    small, large = sensors(sizes[-1] // 10), sensors(sizes[-1])
    print_header(f"From {len(small):,} to {len(large):,} rows", "Time", "Memory")
    for method, kind in ESTIMATORS.items():
        times = [steady_seconds(partial(kind().fit, rows)) for rows in (small, large)]
        peaks = [peak_bytes(partial(kind().fit, rows)) for rows in (small, large)]
        print_row([f"`{method}`", times[1] / times[0], peaks[1] / peaks[0]])


def peak_bytes(work: Callable[[], Any]) -> int:
    """Kernels allocate nothing, so Python's tracer sees all the memory that is used."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    parts = {part.__name__: part for part in (inputs, settings, methods, mixed, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--largest", type=int, default=1_000_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("Milliseconds and, in brackets, how many times as long the peer takes.")
    for name in arguments.parts:
        print()
        parts[name](
            [size for size in (300, 30_000) if size < arguments.largest] + [arguments.largest]
        )
    print("\nUnder twice the peer:")
    for ratio, case in sorted(under_twice):
        print(f"- {ratio:.2f}: {case}")
