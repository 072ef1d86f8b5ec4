"""What the benchmarks share: inputs, timing and Markdown tables."""

import argparse
import compileall
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config


def labelled_set(data: Path, name: str) -> np.ndarray:
    """One of ADBench's tables, z-scored and without its constant columns."""
    rows = np.load(data / "labelled" / f"{name}.npz")["X"].astype(np.float64)
    rows = rows[:, np.ptp(rows, axis=0) > 0]
    return np.ascontiguousarray((rows - rows.mean(axis=0)) / rows.std(axis=0))


def normal_rows(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(rows, columns))


def median_seconds(work: Callable[[], Any], repeats: int = 5, budget: float = 5.0) -> float:
    """The median of `repeats` runs, or of as many as start within `budget` seconds."""
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < budget:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def steady_seconds(work: Callable[[], Any]) -> float:
    """The median of many runs after a first, which may compile; or the better of two long ones."""
    first = median_seconds(work, 1)
    time.sleep(0.05)  # The threads of whatever ran before spin for a while.
    later = median_seconds(work, 200, budget=0.5)
    return min(first, later) if later > 0.5 else later


def compile_bytecode() -> None:
    """As pip does on installing, and has done for the peers. It matters when timing a process."""
    compileall.compile_dir(Path(find_spec("aloof").origin).parent, quiet=1)


def in_new_process(work: Callable[..., Any], *arguments: Any, cap: float | None = None) -> Any:
    """The result of a top-level function, or None if it takes more than `cap` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_on_every_core, (work, *arguments)).get(cap)
        except multiprocessing.TimeoutError:
            return None


def _on_every_core(work: Callable[..., Any], *arguments: Any) -> Any:
    # In a pool's worker, joblib's default would quietly hold scikit-learn to one core.
    with parallel_config("threading"):
        return work(*arguments)


def peak_megabytes() -> float:
    """The most memory that this process has held, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def geometric_mean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(list(values))


@cache  # once in a run
def print_machine() -> None:
    """Peers that multiply matrices can be twice as fast with one BLAS kernel as with another."""
    from llvmlite.binding import get_host_cpu_name
    from threadpoolctl import threadpool_info

    from aloof.runtime.simd.lanes import CPU_FEATURES
    from aloof.runtime.threads import available_cores

    vectors = [name for name in ("avx2", "avx512f", "avx512vnni") if f"+{name}" in CPU_FEATURES]
    kernels = {
        f"{pool['internal_api']} {pool.get('architecture', '')}, {pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    processor = ", ".join([get_host_cpu_name(), *vectors])
    print(f"{available_cores()} cores ({processor}). BLAS: {'; '.join(sorted(kernels))}.\n")


def print_header(*names: str) -> None:
    print_machine()
    print_row(names)
    print("|" + "---|" * len(names), flush=True)


def print_row(cells: Sequence[Any]) -> None:
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def run_parts(description: str, parts: dict[str, Callable[[Path], None]], data_help: str) -> None:
    """The command line of a benchmark: a data folder, then the parts to run, by default all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help=data_help)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)
        print()
