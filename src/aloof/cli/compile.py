"""`aloof compile`: fill the compile cache by doing what users do, on generated tables.

It knows no kernel by name, so a new kernel is covered as soon as an interface reaches it.
"""

import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import click

import aloof
from aloof.errors import AloofError, AloofWarning

_ROWS = 3000  # enough for a planned search
_FEW_ROWS, _MANY_ROWS = (100, 600), 40_000  # Every pair is measured; samples are drawn.
_ON_DISK = ("auto", "knn", "lof", "db")
_NEEDED_OPTIONS: dict[str, dict[str, Any]] = {"spatial": {"coordinates": ["x", "y"]}}


@click.command("compile")
@click.option("--method", "methods", metavar="NAME", multiple=True, help="Only this method.")
@click.option("--metric", "metrics", metavar="NAME", multiple=True, help="This distance too.")
def compile_kernels(methods: Sequence[str], metrics: Sequence[str]) -> None:
    """Compile now, so that no first run has to.

    Run it after installing, or while building a container. Both options can be repeated.
    """
    from aloof.methods import METHODS
    from aloof.model.distance import METRICS
    from aloof.runtime.cache import cache_folders
    from aloof.runtime.options import require_choice

    for name in methods:
        require_choice("method", name, METHODS)
    for name in metrics:
        require_choice("metric", name, METRICS)
    if (cache := next(filter(_is_writable, cache_folders()), None)) is None:
        raise AloofError(
            "no-cache-folder",
            "There is no folder where compiled code can be kept. Set NUMBA_CACHE_DIR to a "
            "writable one.",
        )
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(prefix="aloof-") as folder:
        warnings.simplefilter("ignore", AloofWarning)
        for method in methods or METHODS:
            began = time.monotonic()
            _exercise(method, metrics, Path(folder))
            click.echo(f"{method}: {time.monotonic() - began:.0f} s")
    click.echo(f"The compiled code is in {cache}.")


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _exercise(method: Any, metrics: Sequence[str], folder: Path) -> None:
    """Fit, explain and score again: on each kind of table, by each route that a plan may take."""
    from aloof.methods import METHODS

    needed = _NEEDED_OPTIONS.get(method, {})
    distances: list[dict[str, Any]] = [{}]
    if "metric" not in METHODS[method].unused_options:
        distances += [{"metric": name, "p": 3 if name == "minkowski" else None} for name in metrics]
    if not METHODS[method].takes_categories:
        distances = [distance for distance in distances if distance.get("metric") != "gower"]
    for options in (needed | distance for distance in distances):
        for table in _tables(_ROWS):
            aloof.detect(table, method, top=5, **options).report(folder / "report.html")
            for rows in _FEW_ROWS:
                _use(aloof.detect(table[:rows], method, **options), table, folder)
            for algorithm in ("auto", "tree", "dense"):
                _use(aloof.detect(table, method, algorithm=algorithm, **options), table, folder)
        for table in islice(_tables(_MANY_ROWS), 4 if method in _ON_DISK else 0):
            table.write_csv(path := folder / "table.csv")
            _use(aloof.detect(path, method, **options), table, folder)
            aloof.detect(path, method, memory="2MB", **options).write(folder / "flagged.csv")


def _use(result: Any, table: Any, folder: Path) -> None:
    result.with_threshold(top=5).write(folder / "flagged.csv")
    for count in (1, 20, _ROWS // 2):
        result.model.score(table.tail(count).with_columns(table["x"].tail(count) + 0.001))


def _tables(rows: int) -> Iterator[Any]:
    """Numbers alone and with a category, each whole and with gaps; then other shapes."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    x, y, noise = random.normal(size=(3, rows))
    numbers = pl.DataFrame({"x": x, "y": y, "size": np.exp(x + noise / 4), "level": y + noise})
    mixed = numbers.with_columns(kind=random.choice(["north", "south", "west"], rows))
    is_present = pl.Series(random.random(rows) > 0.05)
    for table in (numbers, mixed):
        yield table
        yield table.with_columns(pl.when(is_present).then(pl.exclude("x", "y", "size")))
    yield numbers.drop("size")
    yield numbers.hstack(pl.DataFrame(random.normal(size=(rows, 36))))
    meters, hours = np.divmod(np.arange(rows), -(-rows // 5))
    yield pl.DataFrame(
        {
            "meter": [f"m{meter}" for meter in meters],
            "time": np.datetime64("2024-01-01", "ms") + hours * np.timedelta64(1, "h"),
            "x": 10 + 3 * np.sin(hours * np.pi / 12) + noise,
        }
    )
