"""Reaches a Dask cluster, and waits for its first worker."""

import warnings
from typing import Any

from aloof.errors import AloofError, AloofWarning

try:
    import distributed
except ImportError as error:
    raise AloofError(
        "dask-missing", "A cluster needs Dask. In aloof's folder, run: pip install '.[dask]'"
    ) from error

_PATIENCE = 4  # seconds, for the scheduler to answer and again for its first worker
_MIGHT_GROW, _WILL_GROW = 60, 1800  # more seconds for the worker; job queues can be slow


def connect(address: str) -> Any:
    """A client of the scheduler at `address`."""
    try:
        return distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise AloofError(
            "scheduler-unreachable",
            "Cannot reach a Dask scheduler at {address} ({cause}). Start one with the command "
            "'dask scheduler', and give the address that it prints.",
            address=address,
            cause=str(error),
        ) from error


def require_running(client: Any) -> None:
    if not isinstance(client, distributed.Client):
        raise AloofError(
            "not-a-client",
            "`client` must be a distributed.Client, not a {kind}. For an address, use `scheduler`.",
            kind=type(client).__name__,
        )
    if client.status != "running":
        raise AloofError("client-closed", "The Dask client is closed. Connect a new one.")


def hold_a_worker(client: Any) -> Any:
    """Wait for a worker, and return a future that an adaptive cluster keeps one for.

    Such a cluster starts a worker only when a task is waiting.
    """
    future = client.submit(int, pure=False)
    if _has_worker_within(client, _PATIENCE):
        return future
    if seconds := _seconds_to_grow(client):
        waiting = AloofWarning(
            "waiting-for-workers",
            "The Dask cluster has no workers yet. Waiting up to {seconds:,} seconds for one.",
            seconds=seconds,
        )
        warnings.warn(waiting, stacklevel=2)
        if _has_worker_within(client, seconds):
            return future
    future.cancel()
    raise AloofError(
        "no-workers", "The Dask cluster has no workers. Start some with 'dask worker ADDRESS'."
    )


def _has_worker_within(client: Any, seconds: float) -> bool:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        return False
    return True


def _seconds_to_grow(client: Any) -> int:
    """Only a cluster's manager knows if it adapts. A scheduler knows only whether it has one."""
    if getattr(client.cluster, "_adaptive", None):
        return _WILL_GROW
    if isinstance(client.cluster, distributed.LocalCluster):
        return 0
    return _MIGHT_GROW if client.get_metadata("cluster-manager-info", None) else 0
