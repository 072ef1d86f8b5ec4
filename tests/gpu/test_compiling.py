"""Compiles the kernels for real GPUs, since the interpreter accepts code that the compiler refuses.

That needs no device. It does need a process in which Triton does not interpret, so this file also
runs as a script: it reads launches, and prints what the compiler made of them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np

# The smallest limit for a block among GPUs of compute capability 8.0 and later: 8.6, 8.9 and 12.0.
MOST_SHARED_BYTES = 99 * 1024
# Each generation's own instruction, with the sums in float32 that the margins assume.
TENSOR_INSTRUCTIONS = {80: r"mma\..*\.f32\.f16\.f16\.f32", 90: r"wgmma\..*\.f32\.f16\.f16"}
ROUNDED_STEPS = {f"{step}.rn.f64" for step in ("add", "sub", "mul", "sqrt")}


def launch_each_variant(search):
    """Each question with each estimate, through the engine, so that the arguments are real."""
    from aloof.engine import Index
    from aloof.engine.distance import Metric

    def numbers(columns, order):
        rows = np.random.default_rng(0).normal(size=(8, columns))
        return Index(rows, Metric.minkowski(columns, order), search)

    def with_categories_and_gaps(order, code):
        rows = np.column_stack([np.arange(8.0), np.full(8, code), [np.nan, *range(7)]])
        return Index(rows, Metric("minkowski", np.ones(3), order, np.array([0, 1, 0])), search)

    # The launcher makes a constant of the number 1. A code beyond 2^24 calls for float64.
    for index in (
        numbers(129, 2),
        numbers(1, 1),
        with_categories_and_gaps(1, 5),
        with_categories_and_gaps(2, 2**30),
    ):
        index.nearest(2).visit(len)
    for index in numbers(128, 2), numbers(3, 1):
        radii = index.nearest(2).map(lambda batch: batch.distances[batch.offsets[1:] - 1])
        index.count_within(radii[0])  # A pair at the very radius has to be marked.
        index.nearest_outranking(np.arange(8))


def describe(launch):
    """The arguments as JSON, with the name of its type in place of each tensor."""
    tensors = {name: str(value.dtype) for name, value in launch.items() if hasattr(value, "dtype")}
    return json.dumps({**launch, **tensors, "grid": None, "warmup": True})


def compile_launch(launch, capability):
    """Triton's own launcher specialises the arguments and calls `triton.compile`, then stops."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import MockTensor

    from aloof.engine.gpu import kernels

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    triton.runtime.driver.set_active(driver)
    tensors = {name: MockTensor(value) for name, value in launch.items() if isinstance(value, str)}
    kernel = kernels.measure if "distances" in launch else kernels.sweep
    compiled = kernel.run(**launch | tensors)
    with tempfile.NamedTemporaryFile() as cubin:
        cubin.write(compiled.asm["cubin"])
        cubin.flush()
        tool = triton.knobs.nvidia.cuobjdump.path
        usage = subprocess.check_output([tool, "--dump-resource-usage", cubin.name], text=True)
    return {
        "shared_bytes": compiled.metadata.shared,
        "spilled_bytes": int(re.search(r"STACK:(\d+)", usage)[1]),
        "float64_steps": sorted(
            set(re.findall(r"\b(?:add|sub|mul|fma|sqrt)\S*\.f64", compiled.asm["ptx"]))
        ),
        "products": sorted(
            set(re.findall(r"\b(?:wgmma\.mma_async|mma)\.sync\S+", compiled.asm["ptx"]))
        ),
    }


def test_every_variant_compiles_fits_and_uses_the_tensor_cores(
    search, launches, measurements, monkeypatch
):
    monkeypatch.setattr("aloof.engine.gpu.search._LEAST_DECIDED_QUERIES", 0)
    launch_each_variant(search)
    seen = [*launches, *measurements[:2]]
    variants = [json.loads(text) for text in sorted(set(map(describe, seen)))]
    assert {variant["rows"] for variant in variants} == {f"torch.float{n}" for n in (16, 32, 64)}

    def compile_all(capability):
        environment = {**os.environ, "TRITON_INTERPRET": "0"}
        command = [sys.executable, __file__, str(capability)]
        output = subprocess.check_output(
            command, input=json.dumps(variants), text=True, env=environment
        )
        return json.loads(output)

    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(compile_all, TENSOR_INSTRUCTIONS))
    for report, expected in zip(reports, TENSOR_INSTRUCTIONS.values(), strict=True):
        for variant, compiled in zip(variants, report, strict=True):
            assert compiled["shared_bytes"] <= MOST_SHARED_BYTES, variant
            uses_halves = variant["rows"] == "torch.float16"
            assert bool(compiled["products"]) == uses_halves, variant
            assert all(re.fullmatch(expected, name) for name in compiled["products"]), compiled
            assert not (uses_halves and compiled["spilled_bytes"]), variant
            if "distances" in variant:  # Steps that name their rounding are never fused.
                assert {"sub.rn.f64"} <= set(compiled["float64_steps"]) <= ROUNDED_STEPS, compiled


if __name__ == "__main__":
    print(json.dumps([compile_launch(launch, int(sys.argv[1])) for launch in json.load(sys.stdin)]))
