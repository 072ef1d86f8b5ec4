"""How much memory a run may use, and the options that say where a large table goes."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aloof.errors import AloofError
from aloof.runtime.options import option

SPARE_BYTES = 64_000_000  # The margin over a budget covers a model, or a row group, of this size.

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# The files of a control group, in version 2 and 1: its limit, its use, and the cache in that use.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", ("inactive_file", "active_file")),
    (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
)


@dataclass(frozen=True)
class StorageOptions:
    memory: str | None = option(
        None,
        "Keep the table and the search within this much memory, such as 512MB or 4GB, and the "
        "rest on disk. By default, what is free. On a cluster it is for each task.",
    )
    scratch: str | None = option(
        None, "The folder for scratch data. By default the system's temporary folder."
    )
    scheduler: str | None = option(
        None, "Run on the Dask cluster whose scheduler has this address, such as tcp://host:8786."
    )
    client: Any = option(None, "Run on the cluster of this distributed.Client.")  # noqa: RUF009

    def __post_init__(self) -> None:
        if self.memory is not None:
            parse_size(self.memory)
        if self.client is not None and self.scheduler is not None:
            raise AloofError(
                "two-clusters",
                "`client` and `scheduler` each name a cluster. Give only one of them.",
            )
        if self.scratch is not None and not Path(self.scratch).is_dir():
            raise AloofError(
                "no-scratch-folder",
                "There is no folder {folder} for scratch data. Create it.",
                folder=str(self.scratch),
            )
        if self.scratch is not None and self.has_cluster:
            raise AloofError(
                "scratch-on-cluster",
                "A cluster's workers have their own scratch folders. Leave `scratch` out.",
            )

    @property
    def has_cluster(self) -> bool:
        return self.client is not None or self.scheduler is not None

    @property
    def budget(self) -> int | None:
        """The bytes that the user allows, if they said."""
        return None if self.memory is None else parse_size(self.memory)


def parse_size(size: object) -> int:
    """Bytes, from a number of them or from text such as 512MB or 1.5 GiB."""
    if isinstance(size, int | float) and not isinstance(size, bool) and 1 <= size < 2**63:
        return int(size)
    # Text needs its unit: `--memory 512` is more likely a slip than a wish for 512 bytes.
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?)b?|b)", str(size).strip().lower())
    if parts:
        power = " kmgt".index(parts[2] or " ")
        if count := int(float(parts[1]) * (1024 if parts[3] else 1000) ** power):
            return count
    raise AloofError(
        "bad-option-value",
        "`memory` must be a size with its unit, such as 512MB or 4GB, not {value!r}.",
        value=size,
    )


def show_size(count: float) -> str:
    """As `memory` would be given."""
    power = min((len(str(int(count * 1.001))) - 1) // 3, 4)
    return f"{count / 1000**power:.3g}{('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def index_bytes(width: int) -> int:
    """The most memory that an index takes for each row while it is built, with the row itself."""
    return 40 * width + 100


def free_memory() -> int:
    """The bytes that this process could still take, within a container's limit if it has one."""
    import psutil

    return int(min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> list[int]:
    """A limit may be set on the process's own group or on any above it."""
    rooms = []
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    paths = {kinds: path for _, kinds, path in (line.split(":", 2) for line in lines)}
    for kind, limit_file, use_file, caches in _CGROUP_FILES:
        own = Path(paths.get(kind, os.sep).lstrip(os.sep))
        for folder in (_CGROUPS / kind / group for group in (own, *own.parents)):
            with suppress(OSError, ValueError):  # No such group, or its limit is "max".
                limit, use = (int((folder / name).read_text()) for name in (limit_file, use_file))
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                rooms.append(max(limit - use + sum(int(counts.get(n, 0)) for n in caches), 0))
    return rooms
