"""Searches on the GPU. See docs/gpu.md.

`projected_rows` puts rows on the device, `sweeps` finds the pairs that `bounds` cannot rule out,
and `deciding` measures those. `kernels` holds their Triton code, and `memory` their transfers.
These need PyTorch and Triton, so only a search that was asked to use the GPU imports them, after
`engine.devices` has found that it can.
"""
