"""Takes turns on the device, and moves arrays to it and back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from aloof.errors import AloofError
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers, slices

_PIECE_BYTES = 2**22
_INTERPRETER_BYTES = 2**32

# One thread at a time: each may use all the free memory, and the interpreter is not thread-safe.
_DEVICE_LOCK = threading.Lock()


@contextmanager
def using(device: torch.device) -> Iterator[None]:
    """Running out of memory is an error here only once there is nothing left to shrink."""
    # The caller's thread may have chosen another stream, which the workers would not wait for.
    stream = torch.cuda.default_stream(device) if device.type == "cuda" else None
    with _DEVICE_LOCK, torch.cuda.stream(stream):
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise AloofError(
                "gpu-memory",
                "The GPU has too little free memory for this table. End other programs that use "
                "it, or leave `device` out to use the CPU, which gives the same answers.",
            ) from error


def free_bytes(device: torch.device) -> int:
    """What PyTorch holds or could get, within any limit that it was set, and is not using."""
    if device.type != "cuda":
        return _INTERPRETER_BYTES
    free, total = torch.cuda.mem_get_info(device)
    allowed = total * torch.cuda.get_per_process_memory_fraction(device)
    within_reach = min(free + torch.cuda.memory_reserved(device), allowed)
    return max(int(within_reach) - torch.cuda.memory_allocated(device), 0)


def upload(values: Any, dtype: Any, device: torch.device) -> torch.Tensor:
    """A few numbers for each row or column."""
    return torch.from_numpy(np.array(values, dtype)).to(device)


def upload_rows(
    rows: Floats, numbers: Integers, device: torch.device, workers: Workers
) -> torch.Tensor:
    """`rows[numbers]`, through pinned memory and on all threads. The driver would copy on one."""
    uploaded = torch.empty((len(numbers), rows.shape[1]), dtype=torch.float64, device=device)

    def send(part: slice) -> None:
        staged = torch.empty(uploaded[part].shape, dtype=torch.float64, pin_memory=uploaded.is_cuda)
        rows.take(numbers[part], axis=0, out=staged.numpy(), mode="clip")  # "raise" would buffer
        uploaded[part].copy_(staged, non_blocking=True)

    workers.map(send, slices(len(numbers), max(_PIECE_BYTES // rows[0].nbytes, 1)))
    return uploaded


def download(values: torch.Tensor) -> NDArray[Any]:
    """Into pinned memory, which is quick but scarce: copy what is to be kept."""
    pinned = torch.empty(values.shape, dtype=values.dtype, pin_memory=values.is_cuda)
    return np.asarray(pinned.copy_(values))
