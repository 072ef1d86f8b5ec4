"""Whether a run stays in memory, goes to disk or goes to a cluster. It is decided at once."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.methods.base import ONE_MACHINE
from aloof.model.distance import UNSCALED_METRICS
from aloof.model.options import Options
from aloof.partitioned.backends import Backend, StorageOptions
from aloof.runtime.atomic import as_path
from aloof.runtime.memory import SPARE_BYTES, free_memory, index_bytes, show_size
from aloof.runtime.threads import available_cores
from aloof.table import Schema, TableOptions, about_file, paths_of
from aloof.table.forks import require_working_polars

if TYPE_CHECKING:
    from aloof.model.batches import Batches
    from aloof.table.read.source import Source

# An input this small needs no look at the memory, nor does one that could swell so much and fit.
_SMALL_INPUT, _MOST_SWELLING = 2**20, 200
_LARGEST_OWN_BUDGET = 2_000_000_000  # More makes nothing faster, and is better left to the cache.
_FEWEST_ROWS, _MOST_ROWS, _MOST_BATCHES = 16, 2**20, 8192
_BATCHES_FOR_EACH_THREAD, _WORTH_A_TASK = 2, 50_000


@dataclass(frozen=True)
class Needs:
    """What a run asks of memory, besides its table."""

    threads: int | None
    row_bytes: int = 0  # for each row, on top of an index
    obstacle: Message | None = None  # why it cannot work on a table in pieces, with the cure
    model_bytes: int = 0  # of a fitted model that scores the table


def fitting_needs(options: Options, uses: Collection[str], on_cluster: bool) -> Needs:
    method = options.method
    obstacle = method.why_whole_table(on_cluster)
    if not obstacle and options.distance.metric in UNSCALED_METRICS:
        obstacle = Message(
            "needs-whole-table",
            "the metric {metric} needs the whole table. Use another `metric`, or a sample",
            metric=options.distance.metric,
        )
    if not obstacle and "model" in uses and not method.row_wise:
        obstacle = Message(
            "needs-whole-table",
            "a model of {method} holds every row. Save one of auto, or of a sample",
            method=method.name,
        )
    if not obstacle and on_cluster and options.search.algorithm == "nested-loop":
        obstacle = ONE_MACHINE
    return Needs(options.search.threads, method.row_bytes(), obstacle)


def scoring_needs(options: Options, held_cells: tuple[int, int]) -> Needs:
    rows, width = held_cells
    return Needs(options.search.threads, model_bytes=index_bytes(width) * rows)


def open_batches(
    data: Any, storage: StorageOptions, reading: TableOptions, needs: Needs, schema: Schema | None
) -> "Batches | None":
    """The input in batches on a back end, or None if the whole run fits in memory."""
    is_asked = storage.has_cluster or storage.memory is not None
    if not is_asked and not _is_dask_frame(data):
        size = _bytes_of(data) * (_MOST_SWELLING + needs.row_bytes // 8)
        if size < _SMALL_INPUT * _MOST_SWELLING or size < free_memory():
            return None

    from aloof.model.batches import Batches, Guard

    require_working_polars()
    if storage.has_cluster:
        _refuse_on_cluster(needs.obstacle)
        backend: Backend = _join_cluster(storage)
        source = _open(data, storage, reading, schema, backend)
        if source is None:
            raise AloofError(
                "not-for-a-cluster",
                "A cluster cannot read this {kind}. Give it the path of Parquet "
                "files that the workers can reach, or a Dask frame.",
                kind=type(data).__name__,
            )
        _refuse_on_cluster(source.obstacle)
    else:
        source = _open(data, storage, reading, schema, None)
        budget = source and _disk_budget(source, _compared(source, reading), storage.budget, needs)
        if not (source and budget):
            return None
        from aloof.partitioned.backends.disk import Disk

        threads = needs.threads or available_cores()
        in_turn = needs.model_bytes > 0 or source.least_bytes * threads > budget / 2
        backend = Disk(budget, threads, storage.scratch, in_turn)
    with about_file(source.path):
        batches = source.batches(rows := _batch_rows(source, backend))
    original = None if _is_dask_frame(data) else data
    # The size of a Dask frame's partitions is not known.
    page_bytes = math.inf if _is_dask_frame(data) else rows * (source.row_bytes + 16)
    together = max(int(backend.task_bytes / page_bytes), 1)
    may_fit = not is_asked and _table_bytes(source, _compared(source, reading)) <= free_memory()
    guard = Guard(source) if backend.is_local else None  # A cluster supervises its own workers.
    return Batches(backend, batches, source, original, together, may_fit, guard)


def _is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "iloc")


def _bytes_of(data: Any) -> int:
    """Roughly; 0 where that cannot be told, as for a pipe."""
    if (paths := paths_of(data)) is None:
        return 8 * math.prod(data.shape) if hasattr(type(data), "shape") else 0
    try:
        return sum(
            file.stat().st_size
            for path in map(as_path, filter(None, paths))
            for file in (path.rglob("*") if path.is_dir() else [path])
        )
    except (OSError, ValueError):
        return 0  # The reader will say what is wrong.


def _open(
    data: Any, storage: StorageOptions, reading: TableOptions, schema: Schema | None, backend: Any
) -> "Source | None":
    from aloof.table.read.batches import open_file
    from aloof.table.read.source import DaskSource, FrameSource

    if _is_dask_frame(data):
        if backend is None:
            raise AloofError(
                "needs-cluster",
                "A Dask frame needs its cluster. Pass `client`, or call its compute.",
            )
        return DaskSource(data, backend.client)
    if (paths := paths_of(data)) is None:
        return FrameSource(data) if _bytes_of(data) and len(data.shape) in (1, 2) else None
    with about_file(paths):
        return open_file(paths, reading, schema, storage.scratch)


def _join_cluster(storage: StorageOptions) -> Backend:
    from aloof.partitioned.backends.dask import Cluster, connect

    if storage.scheduler is None:
        return Cluster(storage.client, storage.budget)
    return Cluster(connect(storage.scheduler), storage.budget, owns_client=True)


def _compared(source: "Source", reading: TableOptions) -> int:
    """At most so many columns enter the distance."""
    named = sum(str(name).count(",") + 1 for name in reading.columns or ())
    return min(named or source.width, source.width)


def _table_bytes(source: "Source", compared: int) -> float:
    return source.rows * (source.row_bytes + 8 * compared)


def _disk_budget(source: "Source", compared: int, allowed: int | None, needs: Needs) -> int | None:
    """The memory for a run on disk, or None if it stays in memory."""
    room = allowed or free_memory()
    table = _table_bytes(source, compared)
    whole = table + source.rows * (index_bytes(compared) + needs.row_bytes)
    if (model := needs.model_bytes * (needs.model_bytes > SPARE_BYTES)) > 0.8 * room and allowed:
        raise AloofError(
            "over-budget",
            "The model's own rows take about {size} with their index, which leaves "
            "too little of {room}. Raise `memory`, or fit the model to fewer rows.",
            size=show_size(model),
            room=show_size(room),
        )
    if whole + model <= room:
        return None
    if obstacle := needs.obstacle or source.obstacle:
        if not allowed and (table <= room or source.obstacle):
            return None  # The estimate errs on the high side, so the run may yet fit.
        size = f"about {show_size(whole)}, which is " if whole < math.inf else "perhaps "
        raise AloofError(
            "needs-whole-table",
            "This run would take {size}more than the {room} that it may, but {why}, or "
            "allow more `memory`.",
            size=size,
            room=show_size(room),
            why=obstacle,
        )
    if allowed and source.least_bytes > allowed / 2 + SPARE_BYTES:
        raise AloofError(
            "over-budget",
            "The file's row groups take about {size} each, and are read whole. Raise `memory` to "
            "{needed}, or write the file with smaller row groups.",
            size=show_size(source.least_bytes),
            needed=show_size(2 * source.least_bytes),
        )
    return (allowed or min(room // 2, _LARGEST_OWN_BUDGET) + model) - model


def _refuse_on_cluster(obstacle: Message | str | None) -> None:
    if obstacle:
        raise AloofError(
            "needs-whole-table", "A cluster works on a table in pieces, but {why}.", why=obstacle
        )


def _batch_rows(source: "Source", backend: Backend) -> int:
    """A power of two, which seldom cuts through a Parquet row group."""
    rows = backend.task_bytes / (3 * source.row_bytes + 16 * source.width + 40)
    if backend.is_local and source.rows < math.inf and source.rows / rows > _MOST_BATCHES:
        needed = backend.task_bytes * backend.slots * source.rows / rows / _MOST_BATCHES
        raise AloofError(
            "over-budget",
            "The budget is too small for about {rows:,.0f} rows. Raise `memory` to {needed} or "
            "more.",
            rows=source.rows,
            needed=show_size(1.1 * needed),
        )
    even = max(source.rows / (_BATCHES_FOR_EACH_THREAD * backend.slots), _WORTH_A_TASK)
    return 2 ** int(math.log2(max(min(rows, even, _MOST_ROWS), _FEWEST_ROWS)))
