"""These tests run on the GPU if there is one, and otherwise in Triton's interpreter."""

import math
import os
from importlib.util import find_spec

import pytest

from aloof.engine import SearchSettings

if find_spec("torch") and find_spec("triton"):
    import torch

    # Triton reads this when it is imported.
    if not torch.cuda.is_available():
        os.environ.setdefault("TRITON_INTERPRET", "1")


@pytest.fixture
def search():
    """Asking for the dense search keeps small tables from going to the CPU."""
    pytest.importorskip("torch", reason="needs the extra aloof[gpu]")
    pytest.importorskip("triton", reason="needs the extra aloof[gpu]")
    return SearchSettings(algorithm="dense", threads=2, device="cuda")


@pytest.fixture
def is_interpreted(search):
    return os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture
def tall_tiles(is_interpreted, monkeypatch):
    """With a thousand rows, the interpreter's time would go on the number of its operations."""
    from aloof.engine.gpu import projected_rows, sweeps

    if is_interpreted:
        monkeypatch.setattr(projected_rows, "PADDED_TO", 1024)
        monkeypatch.setattr(sweeps, "tile_for", lambda *_: sweeps.Tile(1024, 256, warps=4))


@pytest.fixture
def decide_on(is_interpreted, monkeypatch):
    """Chooses who measures the survivors, which the size of the search would do otherwise."""
    if is_interpreted:
        monkeypatch.setattr("aloof.engine.gpu.decider.TILE_PAIRS", 2**13)

    def choose(device):
        least = 0 if device == "cuda" else math.inf
        monkeypatch.setattr("aloof.engine.gpu.search._LEAST_DECIDED_QUERIES", least)

    return choose


def watch(name, monkeypatch):
    """The arguments of each launch of a kernel."""
    from aloof.engine.gpu import kernels

    kernel = getattr(kernels, name)
    seen, run = [], kernel.run

    def note_and_run(*arguments, **keywords):
        seen.append(keywords)
        return run(*arguments, **keywords)

    monkeypatch.setattr(kernel, "run", note_and_run)
    return seen


@pytest.fixture
def launches(search, monkeypatch):
    return watch("sweep", monkeypatch)


@pytest.fixture
def measurements(search, monkeypatch):
    return watch("measure", monkeypatch)
