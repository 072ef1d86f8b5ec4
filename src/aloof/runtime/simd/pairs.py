"""*Pairs*: two 16-bit integers in each 32-bit lane, which multiply at twice the rate of float32.

Only x86 gains: AVX2 has a spare unit for the addition that follows each multiplication, and VNNI
fuses the two. AVX-512 without VNNI has neither, and Arm takes no more of them at once than floats.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from aloof.runtime.simd.lanes import CPU_FEATURES, LANES, LanesType, as_lanes, lane_numbers
from aloof.runtime.simd.operations import call_llvm

_FEATURE, _INSTRUCTION = {
    16: ("+avx2", "llvm.x86.avx2.pmadd.wd"),
    32: ("+avx512vnni", "llvm.x86.avx512.pmaddw.d.512"),
}[LANES]
MULTIPLIES_PAIRS = _FEATURE in CPU_FEATURES

_PAIRS = LanesType(types.int32)
_REGISTER = LANES // 2  # lanes


@intrinsic
def to_pairs(typing: Any, first: Any, second: Any) -> Any:
    """From float lanes of whole numbers that fit 16 bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(_PAIRS)
        low, high = (builder.fptosi(value, kind) for value in values)
        return builder.or_(
            builder.and_(low, kind([0xFFFF] * LANES)), builder.shl(high, kind([16] * LANES))
        )

    return _PAIRS(first, second), emit


@intrinsic
def multiply_add_pairs(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`addend` plus the product of the first halves plus that of the second, modulo 2 ** 32.

    `right` may be one pair. It needs `MULTIPLIES_PAIRS`. The instruction is `vpmaddwd`, which LLVM
    fuses with the addition into VNNI's `vpdpwssd`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = values[0], as_lanes(context, builder, values[1], right, _PAIRS)
        halves = ir.VectorType(ir.IntType(16), 2 * _REGISTER)
        sums = ir.VectorType(ir.IntType(32), _REGISTER)
        registers = []
        for start in (0, _REGISTER):
            chosen = lane_numbers(range(start, start + _REGISTER))
            parts = (builder.shuffle_vector(vector, vector, chosen) for vector in operands)
            factors = (builder.bitcast(part, halves) for part in parts)
            registers.append(call_llvm(builder, _INSTRUCTION, sums, *factors))
        products = builder.shuffle_vector(*registers, lane_numbers(range(LANES)))
        return builder.add(values[2], products)

    return _PAIRS(_PAIRS, right, _PAIRS), emit
