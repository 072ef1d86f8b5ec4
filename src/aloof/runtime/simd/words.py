"""*Words*: 32-bit lanes that hold two or four integers, and multiply so many times faster.

Only x86 gains. For pairs, AVX2 has a spare unit for the addition that follows each multiplication,
and VNNI fuses the two. Bytes need VNNI, since AVX2's product of bytes saturates.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from aloof.runtime.simd.lanes import CPU_FEATURES, LANES, LanesType, as_lanes, lane_numbers
from aloof.runtime.simd.operations import call_llvm

MULTIPLIES_BYTES = {16: "+avxvnni", 32: "+avx512vnni"}[LANES] in CPU_FEATURES
MULTIPLIES_PAIRS = {16: "+avx2", 32: "+avx512vnni"}[LANES] in CPU_FEATURES

_WORDS = LanesType(types.int32)
_REGISTER = ir.VectorType(ir.IntType(32), LANES // 2)


def _by_register(right: Any, multiply_add: Any) -> Any:
    """The signature and code of an operation on words whose instruction takes one register."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = values[0], as_lanes(context, builder, values[1], right, _WORDS), values[2]
        registers = []
        for start in (0, _REGISTER.count):
            chosen = lane_numbers(range(start, start + _REGISTER.count))
            parts = (builder.shuffle_vector(vector, vector, chosen) for vector in operands)
            registers.append(multiply_add(builder, *parts))
        return builder.shuffle_vector(*registers, lane_numbers(range(LANES)))

    return _WORDS(_WORDS, right, _WORDS), emit


@intrinsic
def multiply_add_pairs(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`addend` plus the dot product of two signed 16-bit integers in each word, modulo 2 ** 32.

    `right` may be one word. It needs `MULTIPLIES_PAIRS`. The instruction is `vpmaddwd`, which LLVM
    fuses with the addition into VNNI's `vpdpwssd`.
    """
    name = {16: "llvm.x86.avx2.pmadd.wd", 32: "llvm.x86.avx512.pmaddw.d.512"}[LANES]

    def multiply_add(builder: Any, one: Any, other: Any, total: Any) -> Any:
        halves = (
            builder.bitcast(part, ir.VectorType(ir.IntType(16), LANES)) for part in (one, other)
        )
        return builder.add(total, call_llvm(builder, name, _REGISTER, *halves))

    return _by_register(right, multiply_add)


@intrinsic
def multiply_add_bytes(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """The same for four bytes, unsigned in `left` and signed in `right`: VNNI's `vpdpbusd`.

    It needs `MULTIPLIES_BYTES`.
    """
    name = f"llvm.x86.avx512.vpdpbusd.{16 * LANES}"
    return _by_register(
        right,
        lambda builder, one, other, total: call_llvm(builder, name, _REGISTER, total, one, other),
    )


@intrinsic
def to_integer(typing: Any, lanes: Any) -> Any:
    """Float lanes of whole numbers as 32-bit integers."""
    return _WORDS(lanes), lambda context, builder, signature, values: builder.fptosi(
        values[0], context.get_value_type(_WORDS)
    )
