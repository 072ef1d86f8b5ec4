"""Whether the GPU can be used. Importing this file does not import PyTorch."""

from typing import TYPE_CHECKING

from aloof.engine.distance.exact import Exact
from aloof.errors import AloofError
from aloof.messages import Message

if TYPE_CHECKING:
    import torch

_OLDEST_CAPABILITY = (8, 0)  # Triton's own limit
_OR_THE_CPU = Message(
    "or-the-cpu", "or leave `device` out to use the CPU, which gives the same answers."
)


def find_device() -> "torch.device":
    """PyTorch's current GPU; or the CPU, if Triton was told to interpret its kernels there."""
    try:
        import torch
        import triton
    except ImportError as error:
        raise AloofError(
            "gpu-libraries",
            "The device cuda needs PyTorch and Triton, which run on Linux ({cause}). "
            "Install them from aloof's folder with pip install '.[gpu]', {otherwise}",
            cause=str(error),
            otherwise=_OR_THE_CPU,
        ) from error
    if triton.knobs.runtime.interpret:
        return torch.device("cpu")
    if torch.version.cuda is None:
        raise AloofError(
            "gpu-build",
            "The device cuda needs a CUDA build of PyTorch, which {version} is not. "
            "Install one with: pip install --force-reinstall torch, {otherwise}",
            version=str(torch.__version__),
            otherwise=_OR_THE_CPU,
        )
    if not torch.cuda.is_available():
        raise AloofError(
            "no-gpu",
            "The device cuda needs an NVIDIA GPU, and PyTorch finds none. Check that nvidia-smi "
            "lists one and that CUDA_VISIBLE_DEVICES does not hide it, {otherwise}",
            otherwise=_OR_THE_CPU,
        )
    if torch.cuda.get_device_capability() < _OLDEST_CAPABILITY:
        raise AloofError(
            "old-gpu",
            "The {name} is too old for Triton. Choose a GPU of compute "
            "capability 8.0 or later with CUDA_VISIBLE_DEVICES, {otherwise}",
            name=torch.cuda.get_device_name(),
            otherwise=_OR_THE_CPU,
        )
    return torch.device("cuda", torch.cuda.current_device())


def require_distance(exact: Exact) -> None:
    if exact.order not in (1, 2) or exact.sphere_radius:
        name = "chebyshev" if exact.order == float("inf") else f"minkowski with p={exact.order:g}"
        raise AloofError(
            "gpu-distance",
            "The device cuda lacks the distance {name}. "
            "Use euclidean, manhattan, cosine or gower, {otherwise}",
            name="haversine" if exact.sphere_radius else name,
            otherwise=_OR_THE_CPU,
        )
