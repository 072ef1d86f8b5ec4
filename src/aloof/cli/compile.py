"""`aloof compile`: fill the compile cache by doing what users do, on generated tables.

It knows no kernel by name, so a new kernel is covered as soon as an interface reaches it.
"""

import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

import click

from aloof.errors import AloofError, AloofWarning

_ROWS = 3000  # enough for a planned search
_FEW_ROWS, _MANY_ROWS = 100, 40_000  # Every pair is measured; samples are drawn.
_LARGE_TABLES = {"auto": 1, "knn": 4, "lof": 4, "db": 4}  # how many kinds need kernels of their own
_SEARCHES: tuple[Any, ...] = "tree", "dense"
_ALGORITHMS: tuple[Any, ...] = "auto", *_SEARCHES
_NEEDED_OPTIONS: dict[str, dict[str, Any]] = {"spatial": {"coordinates": ["x", "y"]}}


@click.command("compile")
@click.option("--method", "methods", metavar="NAME", multiple=True, help="Only this method.")
@click.option("--metric", "metrics", metavar="NAME", multiple=True, help="This distance too.")
def compile_kernels(methods: Sequence[str], metrics: Sequence[str]) -> None:
    """Compile now, so that no first run has to.

    Run it after installing, or while building a container. Both options can be repeated.
    """
    from aloof.methods import METHODS
    from aloof.model.distance import METRICS, UNSCALED_METRICS
    from aloof.runtime.cache import cache_folders
    from aloof.runtime.options import require_choice

    for name in methods:
        require_choice("method", name, METHODS)
    for name in metrics:
        require_choice("metric", name, METRICS)
    # These need no kernels of their own.
    metrics = [name for name in metrics if name not in UNSCALED_METRICS]
    if (cache := next(filter(_is_writable, cache_folders()), None)) is None:
        raise AloofError(
            "no-cache-folder",
            "There is no folder where compiled code can be kept. Set NUMBA_CACHE_DIR to a "
            "writable one.",
        )
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(prefix="aloof-") as folder:
        warnings.simplefilter("ignore", AloofWarning)
        _search_for_similar_rows(Path(folder))
        _search_many_columns()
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
    from aloof.api import detect
    from aloof.methods import METHODS

    needed = _NEEDED_OPTIONS.get(method, {})
    distances: list[dict[str, Any]] = [{}]
    if "metric" not in METHODS[method].unused_options:
        distances += [{"metric": name, "p": 3 if name == "minkowski" else None} for name in metrics]
    if not METHODS[method].takes_categories:
        distances = [distance for distance in distances if distance.get("metric") != "gower"]
    for options in (needed | distance for distance in distances):
        for table in _tables(_ROWS):
            _use(detect(table[:_FEW_ROWS], method, **options), table, folder)
            for algorithm in _ALGORITHMS:
                result = detect(table, method, algorithm=algorithm, **options)
                _use(result, table, folder)
            result.with_threshold(top=100).report(folder / "report.html")
        for table in islice(_tables(_MANY_ROWS), _LARGE_TABLES.get(method, 0)):
            table.write_csv(path := folder / "table.csv")
            _use(detect(path, method, **options), table, folder)
            detect(path, method, memory="2MB", **options).write(folder / "flagged.csv")
        if method == "knn":
            _search_for_neighbours(options)
    if method == "auto":
        for table in _series():
            for algorithm in _SEARCHES:
                _use(detect(table, algorithm=algorithm), table, folder)


def _search_for_similar_rows(folder: Path) -> None:
    """Reasons search by these distances, by a route that depends on how many rows are flagged."""
    from aloof.api import detect

    metrics: tuple[Any, ...] = "manhattan", "gower"
    for table, metric in product(islice(_tables(_ROWS), 4), metrics):
        _use(detect(table[:_FEW_ROWS], "lof", metric=metric), table, folder)
        for algorithm in _SEARCHES:
            _use(detect(table, "lof", metric=metric, algorithm=algorithm), table, folder)


def _search_for_neighbours(options: dict[str, Any]) -> None:
    from aloof.api import top_outliers
    from aloof.estimators import NearestNeighbors

    for table in _tables(_ROWS):
        top_outliers(table, n=5, **options)
    rows = next(_tables(_ROWS)).to_numpy()
    search = NearestNeighbors(radius=0.01).fit(rows)
    search.kneighbors(rows)
    search.radius_neighbors(rows)


def _search_many_columns() -> None:
    """A table that is wide and long enough to be filtered in integers."""
    import numpy as np

    from aloof.api import detect

    detect(np.random.default_rng(0).normal(size=(_ROWS, 128)), "knn")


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
    is_present = pl.Series(np.arange(rows) % 19 > 0)
    for table in (numbers, mixed):
        yield table
        yield table.with_columns(pl.when(is_present).then(pl.exclude("x", "y", "size")))
    yield numbers.drop("size")
    yield numbers.hstack(pl.DataFrame(random.normal(size=(rows, 36))))


def _series() -> Iterator[Any]:
    """Hourly readings of several meters, and years of daily ones with gaps."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    for meter_count, unit, period, missing in [(5, "h", 24, 0), (1, "D", 7, 0.05)]:
        steps, meters = np.divmod(np.arange(_ROWS), meter_count)
        x, y = 10 + 3 * np.sin(2 * np.pi * steps / period) + random.normal(size=(2, _ROWS))
        y[random.random(_ROWS) < missing] = np.nan
        times = np.datetime64("2020-01-01", "ms") + steps.astype(f"timedelta64[{unit}]")
        yield pl.DataFrame({"meter": [f"m{n}" for n in meters], "time": times, "x": x, "y": y})
